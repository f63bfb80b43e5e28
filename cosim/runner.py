"""How work is run: on how many cores, with or without the cache, and who hears of progress."""

import contextlib
import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from cosim.cache import Arrays, load, save
from cosim.cache_code import code_of
from cosim.errors import InputError
from cosim.places import Map, Results, current_place
from cosim.progress import Bar, checked, listening
from cosim.progress import Progress as Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_OWN_BAR = Bar(ends_with_stage=True)
"""For a runner that is used by itself, outside any exported function."""


@dataclass(frozen=True)
class Runner:
    """How work is run. No setting changes a result, only how long it takes.

    Every function that takes `jobs`, `cache` and `progress` also takes one `runner=` in their
    place.

    Parameters
    ----------
    jobs : int, optional
        How many of this machine's cores to use; all by default.
    cache : bool
        Whether to keep simulations on disk, and to use those that were kept.
    progress : bool or callable, optional
        By default a bar shows in a notebook when a function works for over a second, and a script
        prints nothing. True shows a bar anywhere, and False nowhere. A function is called as
        ``progress(stage, done, total)``, with a `total` of None where that is not known.

    Examples
    --------
    >>> import cosim
    >>> cosim.Runner(jobs=1).map(abs, [-1, 2])
    [1, 2]
    """

    jobs: int | None = None
    cache: bool = True
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, got {self.jobs}")
        checked(self.progress)

    @property
    def keywords(self) -> dict[str, Any]:
        """`jobs`, `cache` and `progress`, to hand on to an exported function."""
        return {"jobs": self.jobs, "cache": self.cache, "progress": self.progress}

    def report(self, stage: str, done: int, total: int | None = None) -> None:
        """Tell `progress` how far a stage has come.

        :meta private:
        """
        if not current_place().reports:
            return
        if self.progress is True:
            _OWN_BAR(stage, done, total)
        elif self.progress:
            self.progress(stage, done, total)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        stage: str | None = None,
        *,
        resume: bool = False,
        forked: bool = False,
    ) -> list[Result]:
        """Spread your own work over the cores, or over the workers inside `cosim.on_cluster`.

        Parameters
        ----------
        function : callable
            Of one item. On a cluster it is copied to the workers, with the items, so it must
            return all that it makes and read none of your files.
        items : sequence
            One task each.
        stage : str, optional
            The name under which progress is reported. Without one, none is.
        resume : bool
            Whether a cluster run caches each result, which must then be made of lists, dicts,
            text, integers and 64-bit floats.
        forked : bool
            This machine's cores are used through threads. For a `function` that is mostly Python,
            True uses copies of this process instead, on Linux, and the results are then pickled.

        Returns
        -------
        list
            `function` of each item, in order.
        """
        place = current_place()
        spread = functools.partial(place.map_forked if forked else place.map, jobs=self.jobs)
        return self._collect(spread, function, list(items), stage, resume)

    def drive(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        stage: str | None = None,
        *,
        resume: bool = False,
        forked: bool = False,
    ) -> list[Result]:
        """As `map`, for a `function` that spreads its own work, and so stays on this machine.

        The items take turns on this machine's cores, unless they are `forked`. Several at once keep
        a cluster's busy.

        :meta private:
        """
        place = current_place()
        spread = functools.partial(place.drive_forked, jobs=self.jobs) if forked else place.drive
        return self._collect(spread, function, list(items), stage, resume)

    def pool(self) -> contextlib.AbstractContextManager[Map]:
        """A map for many short rounds, which shares one set of threads among them.

        :meta private:
        """
        return current_place().pool(self.jobs)

    def _collect(
        self,
        spread: Callable[[Callable[[Any], Any], list[Any]], Results],
        function: Callable[[Item], Result],
        items: list[Item],
        stage: str | None,
        resume: bool,
    ) -> list[Result]:
        place, results = current_place(), {}
        keys = place.task_keys(function, items) if resume and self.cache else None
        store = place.store(True) if keys else None
        for index, key in enumerate(keys or ()):
            if store and (entry := load(store, key)):
                results[index] = json.loads(entry["json"].item())
        missing = [index for index in range(len(items)) if index not in results]
        if stage:
            self.report(stage, len(results), len(items))
        with contextlib.closing(spread(function, [items[index] for index in missing])) as arriving:
            for at, result in arriving:
                results[missing[at]] = result
                if keys and store:
                    text = json.dumps(result, default=np.generic.item)
                    save(store, keys[missing[at]], {"json": np.array(text)})
                if stage:
                    self.report(stage, len(results), len(items))
        return [results[index] for index in range(len(items))]

    def remember(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Keep the result of a slow computation in the cache.

        Parameters
        ----------
        key : str
            It must spell out all that the result depends on, but for this package's own code.
        compute : callable
            Of no arguments. It returns a dict of NumPy arrays, and is called only if the cache is
            off or has no such entry.

        Returns
        -------
        dict of str to ndarray
            What `compute` returned, now or in an earlier run.
        """
        if (store := current_place().store(self.cache)) is None:
            return compute()
        key = f"{code_of(compute, store, inert=Runner).digest} {key}"
        if (arrays := load(store, key)) is None:
            save(store, key, arrays := compute())
        return arrays


def accepts_runner(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function of `jobs`, `cache` and `progress` take one `runner=` in their place.

    It also turns `progress` into a bar where one is due, so the function sees a listener or None.
    """

    @functools.wraps(function)
    def call(*arguments: Any, runner: Runner | None = None, **keywords: Any) -> Result:
        keywords = dict(**(runner.keywords if runner else {}), **keywords)
        with listening(keywords.get("progress")) as listener:
            keywords["progress"] = listener
            return function(*arguments, **keywords)

    return cast(Callable[Arguments, Result], call)
