"""Where work runs and its results are kept: on this machine, unless `on_cluster` says otherwise."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import netlists
from cosim.cache import DiskCache, Store

Results = Generator[tuple[int, Any], None, None]
"""Each item's index and result, in any order."""
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@functools.lru_cache(1)
def _blas(_modules_loaded: int) -> Any:
    """The thread pools of the loaded libraries. Finding them is slow, and only imports add any."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def one_blas_thread() -> contextlib.AbstractContextManager:
    """From now until the result is left. More threads would change the rounding."""
    return _blas(len(sys.modules)).limit(limits=1)


def in_threads(function: Callable[[Any], Any], items: Sequence[Any], threads: int) -> Results:
    """For work that is in ngspice's processes or in numba, free of the GIL."""
    if (threads := min(threads, len(items))) <= 1:
        with one_blas_thread():
            yield from ((index, function(item)) for index, item in enumerate(items))
        return
    import joblib

    parallel = joblib.Parallel(threads, prefer="threads", return_as="generator_unordered")
    call = joblib.delayed(lambda index, item: (index, function(item)))
    with one_blas_thread():
        yield from parallel(call(index, item) for index, item in enumerate(items))


class Place:
    """This machine. A cluster and its workers replace what they do differently."""

    reports = True
    """Whether progress may be shown from here."""

    def cores(self, jobs: int | None) -> int:
        if jobs:
            return jobs
        import joblib

        return joblib.cpu_count()

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int | None
    ) -> Results:
        return in_threads(function, items, self.cores(jobs) if len(items) > 1 else 1)

    def _forked(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int | None
    ) -> Results | None:
        """None where there is no use for copies of this process, or there can be none."""
        from cosim import forking

        def alone(item: Any) -> Any:
            with working_at(_Forked()):
                return function(item)

        def results() -> Results:
            with one_blas_thread():
                yield from forking.in_forks(alone, items, count)

        count = min(self.cores(jobs), len(items))
        return results() if count > 1 and forking.can_fork() else None

    def map_forked(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int | None
    ) -> Results:
        return self._forked(function, items, jobs) or self.map(function, items, jobs)

    def drive_forked(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int | None
    ) -> Results:
        return self._forked(function, items, jobs) or self.drive(function, items)

    def drive(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Results:
        return in_threads(function, items, 1)

    @contextlib.contextmanager
    def pool(self, jobs: int | None) -> Iterator[Map]:
        from multiprocessing.pool import ThreadPool

        # Unlike an executor, it does not make Ctrl-C wait for the jobs in hand.
        with one_blas_thread(), ThreadPool(self.cores(jobs)) as pool:
            yield pool.imap

    def store(self, cache: bool) -> Store | None:
        return DiskCache(netlists.ngspice_version()) if cache else None

    def task_keys(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[str] | None:
        """A cache key for each item's task, where tasks are packed whole and so can be named."""
        return None


class _Forked(Place):
    """A copy of this process, whose siblings have the other cores."""

    reports = False

    def cores(self, jobs: int | None) -> int:
        return 1


_places = [Place()]
_thread = threading.local()


def current_place() -> Place:
    return getattr(_thread, "place", None) or _places[-1]


@contextlib.contextmanager
def working_at(place: Place, *, this_thread_only: bool = False) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if this_thread_only:
            _thread.place = place
            undo.callback(delattr, _thread, "place")
        else:
            _places.append(place)
            undo.callback(_places.remove, place)
        yield
