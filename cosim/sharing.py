"""A runner for work that meets the same simulations many times, with or without the cache."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cosim.cache import Arrays
from cosim.runner import Item, Result, Runner

_MOST_BYTES = 256 * 2**20


@dataclass
class _Memory:
    """Results by key. The oldest go when they hold too many bytes."""

    entries: dict[str, Arrays] = field(default_factory=dict)
    locks: dict[str, threading.Lock] = field(default_factory=dict)
    held_bytes: int = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A cluster's workers keep their own."""
        return type(self), ()

    def keep(self, key: str, arrays: Arrays) -> None:
        self.entries[key] = arrays
        self.held_bytes += _size(key, arrays)
        for oldest in list(self.entries) if self.held_bytes > _MOST_BYTES else ():
            if self.held_bytes > _MOST_BYTES / 2:
                self.held_bytes -= _size(oldest, self.entries.pop(oldest, {}))


def _size(key: str, arrays: Arrays) -> int:
    return len(key) + sum(array.nbytes for array in arrays.values())


@dataclass(frozen=True)
class SharingRunner(Runner):
    """Keeps results in memory too. Its copies with other settings share them."""

    memory: _Memory = field(default_factory=_Memory, repr=False, compare=False)

    def remember(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        memory = self.memory
        with memory.locks.setdefault(key, threading.Lock()):
            if (arrays := memory.entries.get(key)) is None:
                memory.keep(key, arrays := super().remember(key, compute))
        memory.locks.pop(key, None)
        return arrays

    def drive_forked(
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str | None = None
    ) -> list[Result]:
        """As `drive` with `forked`, and what the copies of this process simulate is kept here."""
        known = self.memory.entries

        def with_news(item: Item) -> tuple[Result, dict[str, Arrays]]:
            before, result = set(known), function(item)
            return result, {key: one for key, one in known.copy().items() if key not in before}

        found = self.drive(with_news, items, stage, forked=True)
        for _, news in found:
            for key in news.keys() - known.keys():
                self.memory.keep(key, news[key])
        return [result for result, _ in found]
