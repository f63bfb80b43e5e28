"""A map over copies of this process, for work that is mostly Python and gains nothing in threads.

A fork starts in milliseconds with all that was loaded, where a new interpreter takes seconds.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from cosim.errors import RunError


def can_fork() -> bool:
    """macOS's libraries, a GPU in use and JAX's threads do not survive a fork."""
    torch = sys.modules.get("torch")
    return (
        sys.platform == "linux"
        and threading.current_thread() is threading.main_thread()
        and not multiprocessing.current_process().daemon
        and not (torch and torch.cuda.is_initialized())
        and "jax" not in sys.modules
    )


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _serve(function: Callable[[Any], Any], items: Sequence[Any], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cleans up.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        index = pipe.recv()
        try:
            pipe.send((index, function(items[index]), None))
        except Exception as error:
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            pipe.send((index, None, error))


def in_forks(
    function: Callable[[Any], Any], items: Sequence[Any], count: int
) -> Generator[tuple[int, Any], None, None]:
    """Each item's index and result, as they come. Only the results are copied."""
    context, waiting = multiprocessing.get_context("fork"), iter(range(len(items)))
    workers, busy = [], []
    try:
        for _, index in zip(range(count), waiting, strict=False):
            pipe, theirs = context.Pipe()
            worker = context.Process(target=_serve, args=(function, items, theirs), daemon=True)
            with warnings.catch_warnings():
                # The other threads are idle: those of BLAS, and of a progress bar.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                worker.start()
            workers.append((worker, pipe))
            theirs.close()
            pipe.send(index)
            busy.append(pipe)
        while busy:
            for pipe in [pipe for ready in [wait(busy)] for pipe in busy if pipe in ready]:
                try:
                    index, result, error = pipe.recv()
                    if (following := next(waiting, None)) is None:
                        busy.remove(pipe)
                    else:
                        pipe.send(following)
                except (EOFError, OSError):
                    raise RunError(
                        "a worker process ended, perhaps for lack of memory; try fewer jobs"
                    ) from None
                if error:
                    raise error
                yield index, result
    finally:
        for worker, pipe in workers:
            worker.kill()
            worker.join()
            pipe.close()
