"""A Dask worker's side: it runs a batch of items, and hands back their results and cache entries.

A worker needs neither the client's disk nor a route to it. It is told which entries the client
has. An item that needs one of those stops, and the client sends it again with that entry.
"""

import asyncio
import functools
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from distributed import Reschedule, WorkerPlugin, get_worker

from cosim.cache import MemoryCache, Store, file_stem
from cosim.cluster.pickling import pack
from cosim.cluster.versions import Versions, require_same, versions
from cosim.places import Place, one_blas_thread, working_at
from netlists.spice.session import WorkerError, stop_idle_workers

Slot = tuple[bool, str]
"""Whether an entry belongs to the cache or only to this run, and its name."""

# How long ngspice and a run's data are kept after its last task, if the client left without a word.
_LINGER_S = 20.0
# An item that has run for longer than this makes an entry itself, rather than start again.
_MOST_LOST_S = 5.0


def mark(stem: str) -> bytes:
    """What stands for an entry in a list of them. A chance match costs only a journey."""
    return bytes.fromhex(stem[:16])


class _Stop(BaseException):
    """An item cannot go on for now. This passes every handler of failed simulations."""


@dataclass
class Outcome:
    """What comes back from a batch. Its items are known by their places in the whole map."""

    results: dict[int, Any] = field(default_factory=dict)
    wanted: dict[int, Slot] = field(default_factory=dict)
    made: dict[Slot, bytes] = field(default_factory=dict)
    error: Exception | None = None


class RunState(WorkerPlugin):
    """What a worker keeps from task to task of a run. Dask hands it to those that join later."""

    def __init__(self, name: str) -> None:
        self.name = name

    def setup(self, worker: Any) -> None:
        self._worker = worker
        self._timer: asyncio.TimerHandle | None = None
        self._forget()

    def _forget(self) -> None:
        self.memory = MemoryCache()
        # As in a local run, the threads share one copy of a function, and so its tables.
        self.function = functools.lru_cache(32)(lambda _tag, packed: pickle.loads(packed))

    def _tidy(self) -> None:
        self._forget()
        stop_idle_workers()

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if str(key).startswith(self.name):
            if self._timer:
                self._timer.cancel()
            if not self._worker.state.executing:
                self._timer = asyncio.get_running_loop().call_later(_LINGER_S, self._tidy)

    async def teardown(self, worker: Any) -> None:
        await asyncio.to_thread(self._tidy)


class _Task(Place):
    """One batch's view of the client's cache. Maps within it run in its own thread."""

    def __init__(
        self, run: RunState, clients: Versions, held: bytes, sent: Mapping[Slot, bytes | None]
    ) -> None:
        self.outcome, self.started, self.is_abandoned = Outcome(), time.monotonic(), False
        self._run, self._clients, self._held, self._sent = run, clients, held, sent
        for slot, entry in sent.items():
            if entry:
                run.memory.write(str(slot), entry)

    def cores(self, jobs: int | None) -> int:
        return 1

    def store(self, cache: bool) -> Store:
        return _Side(self, cache)

    def read(self, slot: Slot) -> bytes | None:
        if _is_abandoned():
            raise _Stop
        if (entry := self._run.memory.read(str(slot))) or slot in self._sent:
            return entry or self._sent[slot]
        is_held = mark(stem(slot, self._clients)) in self._held
        if is_held and time.monotonic() - self.started < _MOST_LOST_S:
            raise _Stop(slot)
        return None

    def write(self, slot: Slot, entry: bytes) -> None:
        self._run.memory.write(str(slot), entry)
        self.outcome.made[slot] = entry


@dataclass
class _Side:
    task: _Task
    cache: bool

    def read(self, name: str) -> bytes | None:
        return self.task.read((self.cache, name))

    def write(self, name: str, entry: bytes) -> None:
        self.task.write((self.cache, name), entry)


def stem(slot: Slot, clients: Versions) -> str:
    """The name of an entry's file in the client's cache, or its own name if it has no file."""
    cache, name = slot
    return file_stem(name, clients.get("ngspice", "")) if cache else name


def _is_abandoned() -> bool:
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"


async def own_versions() -> Versions:
    """This runs on the worker's event loop, and must not block it."""
    return await asyncio.to_thread(versions)


def _run_items(function: Callable[[Any], Any], items: Mapping[int, Any], task: _Task) -> None:
    one_blas_thread()  # Never undone, for other tasks are running.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    for index, item in items.items():
        task.started = time.monotonic()
        try:
            task.outcome.results[index] = function(item)
        except _Stop as stop:
            if not stop.args:
                task.is_abandoned = True
                return
            task.outcome.wanted[index] = stop.args[0]
        except WorkerError:
            raise  # It is this machine's fault, so Dask tries again.
        except Exception as error:
            error.add_note(f"On the worker at {get_worker().address}:\n{traceback.format_exc()}")
            task.outcome.error = error
            return


def run_batch(
    name: str, clients: Versions, tag: str, work: bytes, function: bytes, held: bytes
) -> bytes:
    """The packed `Outcome` of the items in `work`. `held` marks the entries of the cache."""
    run = get_worker().plugins[name]
    require_same(get_worker().address, versions(), clients)  # It may have joined late.
    items, made_since, sent = pickle.loads(work)
    task = _Task(run, clients, held + made_since, sent)
    with working_at(task, this_thread_only=True):
        _run_items(run.function(tag, function), items, task)
    if task.is_abandoned or _is_abandoned():
        stop_idle_workers()
        raise Reschedule
    return pack(task.outcome)
