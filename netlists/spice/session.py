"""Running decks in ngspice workers, which are reused while healthy and replaced otherwise."""

import atexit
import contextlib
import functools
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from netlists.errors import RunError, SimulationError
from netlists.spice.library import INSTALL_HINT, NgspiceMissingError, find_library

TIME_LIMIT_S = 300.0
# ngspice leaks a little on every run, so a worker is retired after this many.
_RUNS_PER_WORKER = 4000
# ngspice runs the first `.spiceinit` that it finds, so this one also keeps out the user's.
# OpenMP only slows small circuits down. No compatibility mode is set: the loader writes cards that
# need none. Without `xtrtol`, an XSPICE part overrides the equal time steps that solvers ask for.
_SPICEINIT = "set num_threads=1\nset xtrtol=1000000000\n"
# Exit statuses that are the deck's doing: ngspice's own exit, then an abort and a bad address on
# POSIX and on Windows.
_CRASHES = (1, -6, -11, 3, 0xC0000005)
_FAILURE = re.compile(r"^\w+ (.*\b(error|fatal)\b|doAnalyses|.*simulation\(s\) aborted)", re.I)

Vectors = dict[str, np.ndarray]


class SpiceError(SimulationError):
    """ngspice rejected a deck or gave up on an analysis. `log` holds what it said."""

    def __init__(self, message: str, log: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.log = list(log)


class WorkerError(RunError):
    """A worker was killed or ran out of time, which says nothing about the deck."""


class TimeLimitError(WorkerError):
    """A worker ran out of time."""


@dataclass(frozen=True)
class Output:
    """What one command printed, and the vectors that it made, by their lower-case names."""

    log: list[str]
    vectors: Vectors


class _Worker:
    def __init__(self, script: str = "worker.py") -> None:
        library = find_library()
        self.runs, self.is_late = 0, False
        self.folder = tempfile.mkdtemp(prefix="cosim-ngspice-")
        Path(self.folder, ".spiceinit").write_text(_SPICEINIT)
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name(script), "--own-folder", self.folder],
            cwd=self.folder,
            env=os.environ
            | {
                "NGSPICE_LIBRARY_PATH": library,
                "SPICE_USERINIT_DIR": self.folder,
                "OPENBLAS_NUM_THREADS": "1",
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Windows' way to keep Ctrl-C from the worker, which elsewhere sees to that itself.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        _pool().living.add(self)
        self.version = self.exchange(None, TIME_LIMIT_S)
        if isinstance(self.version, OSError):
            self.close()
            raise NgspiceMissingError(f"ngspice cannot be loaded from {library}. {INSTALL_HINT}")

    def _give_up(self) -> None:
        self.is_late = True
        self.process.kill()

    def exchange(self, request: object, time_limit_s: float) -> Any:
        """The reply to `request`. Whatever interrupts the wait ends the worker."""
        deadline = threading.Timer(time_limit_s, self._give_up)
        deadline.daemon = True
        try:
            if request is not None:
                self.process.stdin.write(pickle.dumps(request))
                self.process.stdin.flush()
            deadline.start()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)  # For its own status.
            self.close()
            if self.is_late:
                raise TimeLimitError(
                    f"ngspice did not finish a run within {time_limit_s:g} s"
                ) from None
            if (status := self.process.returncode) in _CRASHES:
                raise SpiceError("ngspice crashed on this circuit") from None
            raise WorkerError(f"the ngspice worker was killed (status {status})") from None
        except BaseException:
            self.close()
            raise
        finally:
            deadline.cancel()

    def close(self) -> None:
        _pool().living.discard(self)
        with contextlib.suppress(OSError), self.process:  # A request may be left unsent.
            self.process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass
class _Pool:
    living: set[_Worker] = field(default_factory=set)
    idle: list[_Worker] = field(default_factory=list)


_pools: dict[int, _Pool] = {}


def _pool() -> _Pool:
    """This process's workers. A forked child must not use its parent's."""
    return _pools.setdefault(os.getpid(), _Pool())


def _borrow() -> _Worker:
    while True:
        try:
            worker = _pool().idle.pop()
        except IndexError:
            return _Worker()
        if worker.process.poll() is None:
            return worker
        worker.close()


def stop_idle_workers() -> None:
    """End the ngspice workers that are between runs."""
    with contextlib.suppress(IndexError):
        while True:
            _pool().idle.pop().close()


@atexit.register
def stop_workers() -> None:
    """End the ngspice processes now.

    They otherwise end with Python. A later simulation starts new ones.
    """
    _pool().idle.clear()
    for worker in list(_pool().living):
        worker.close()


@functools.cache
def ngspice_version() -> str:
    """The version of the ngspice library in use.

    Returns
    -------
    str
        Such as ``"39"``.

    Raises
    ------
    NgspiceMissingError
        If the library cannot be found or loaded.
    """
    if not _pool().idle:
        # Whatever keeps the short script from answering, a worker explains.
        with (
            contextlib.suppress(SpiceError, WorkerError),
            contextlib.closing(_Worker("version.py")) as asked,
        ):
            return asked.version
    worker = _borrow()
    _pool().idle.append(worker)
    return worker.version


def run(
    cards: Sequence[str],
    commands: Sequence[str],
    vectors: Sequence[str] | None = None,
    *,
    time_limit_s: float = TIME_LIMIT_S,
) -> list[Output]:
    """Load a deck and run `commands` on it. Safe to call from several threads.

    Parameters
    ----------
    cards
        The deck, without title and `.end`. It is run as it is, so it may hold only the product's
        own text and cards that have been through the loader.
    commands
        ngspice commands, such as `tran 1p 1n`. They never hold a user's text.
    vectors
        The names to return from each analysis (`out`, `v1#branch`, `time`); all by default.

    Returns
    -------
    list of Output
        One for loading the deck, then one for each command.
    """
    worker = _borrow()
    replies = worker.exchange((list(cards), list(commands), vectors), time_limit_s)
    worker.runs += 1
    outputs = [Output([line[7:].strip() for line in log], found) for log, found in replies]
    for (log, _), output in zip(replies, outputs, strict=True):
        if failed := next((i for i, line in enumerate(log, 1) if _is_failure(line)), None):
            worker.close()  # A failed deck can poison the next one.
            raise SpiceError(f"ngspice: {' '.join(output.log[failed - 1 :][:3])}", output.log)
    if worker.runs < _RUNS_PER_WORKER:
        _pool().idle.append(worker)
    else:
        worker.close()
    return outputs


def _is_failure(line: str) -> bool:
    # Standard output also carries listings, where `error` may be the name of a user's node.
    return bool(_FAILURE.match(line)) and line.startswith(
        ("stderr", "stdout Error", "stdout Fatal")
    )


def analyse(
    cards: Sequence[str],
    command: str,
    vectors: Sequence[str] | None = None,
    *,
    time_limit_s: float = TIME_LIMIT_S,
) -> Vectors:
    """The vectors of one analysis. One that ngspice abandons raises `SpiceError`."""
    output = run(cards, [command], vectors, time_limit_s=time_limit_s)[1]
    if missing := set(vectors or ()) - set(output.vectors):
        raise SpiceError(f"ngspice gave no result for {', '.join(sorted(missing))}", output.log)
    return output.vectors
