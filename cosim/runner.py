"""How work is run: on how many cores, with or without the cache, and who hears of progress."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import netlists
from cosim.cache import Arrays, DiskCache

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int | None], None]
"""Hears the name of a stage, the steps done, and their total where that is known."""


@functools.lru_cache(1)
def _blas(_modules_loaded: int) -> Any:
    """The thread pools of the loaded libraries. Finding them is slow, and only imports add any."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


@dataclass(frozen=True)
class Runner:
    """The settings that change how long a result takes and never the result itself."""

    jobs: int | None = None
    """Cores to use; all by default."""
    cache: bool = True
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise ValueError(f"jobs must be at least 1, got {self.jobs}")

    def report(self, stage: str, done: int, total: int | None = None) -> None:
        if self.progress is not None:
            self.progress(stage, done, total)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str | None = None
    ) -> list[Result]:
        """`function` of each item, in order, with progress reported under `stage`.

        Threads suffice: the work is in ngspice's processes or in numba, free of the GIL.
        """
        import joblib

        jobs = max(1, min(self.jobs or joblib.cpu_count(), len(items)))
        parallel = joblib.Parallel(jobs, prefer="threads", return_as="generator")
        results = []
        if stage:
            self.report(stage, 0, len(items))
        with _blas(len(sys.modules)).limit(limits=1):  # Its threads would change the rounding.
            for result in parallel(joblib.delayed(function)(item) for item in items):
                results.append(result)
                if stage:
                    self.report(stage, len(results), len(items))
        return results

    def remember(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The cached result of a simulation. `key` must spell out all that it depends on."""
        if not self.cache:
            return compute()
        store = DiskCache(netlists.ngspice_version())
        if (arrays := store.get(key)) is None:
            arrays = store[key] = compute()
        return arrays
