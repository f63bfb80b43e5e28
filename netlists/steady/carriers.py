"""Several carriers: the frequencies that they mix to, and a period that they share."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

MOST_CARRIERS = 4
# Carriers count as unrelated if no mix up to this order falls on DC, by the number of carriers.
_UNRELATED_ORDER = {2: 12, 3: 7, 4: 5}
_MOST_CYCLES = 200
_NEAR = 0.015


class Tone(NamedTuple):
    """A further carrier from the same source, whose phase drifts against the others."""

    frequency_hz: float
    input_w: float
    """Power available at that frequency."""


@functools.cache
def mixes(carriers: int, order: int) -> np.ndarray:
    """The multiples of each carrier in every line of a spectrum, shape (lines, carriers).

    DC comes first, then each carrier, then the other orders in turn. Of two lines that mirror
    each other there is one.
    """
    if carriers == 1:
        return np.arange(order + 1)[:, None]
    every = np.indices([2 * order + 1] * carriers).reshape(carriers, -1).T[::-1] - order
    half = every[: len(every) // 2 + 1]
    orders = np.abs(half).sum(axis=1)
    return half[np.argsort(orders, kind="stable")[: np.count_nonzero(orders <= order)]]


def _are_unrelated(cycles: np.ndarray) -> bool:
    return bool((mixes(len(cycles), _UNRELATED_ORDER[len(cycles)])[1:] @ cycles).all())


@functools.lru_cache(64)
def shared_period(carriers_hz: tuple[float, ...]) -> tuple[int, ...] | None:
    """Each carrier's cycles in a period of them all, if that is short and hides their phases."""
    if len(carriers_hz) == 1:
        return (1,)
    exact = np.outer(np.arange(1, _MOST_CYCLES + 1), carriers_hz) / max(carriers_hz)
    whole = np.rint(exact[np.abs(exact - np.rint(exact)).max(axis=1) < 1e-9]).astype(int)
    return tuple(whole[0].tolist()) if len(whole) and _are_unrelated(whole[0]) else None


@functools.lru_cache(64)
def nearby_carriers(carriers_hz: tuple[float, ...]) -> tuple[float, ...] | None:
    """Carriers that share a shorter period: the same first one, and the others within 1.5 %."""
    ratios = np.divide(carriers_hz, carriers_hz[0])
    for count in range(1, int(_MOST_CYCLES / ratios.max()) + 1):
        sides = [(int(exact), int(exact) + 1) for exact in count * ratios[1:]]
        for others in itertools.product(*sides):
            cycles = np.array([count, *others])
            if np.abs(cycles / count / ratios - 1).max() <= _NEAR and _are_unrelated(cycles):
                return tuple((cycles / count * carriers_hz[0]).tolist())
    return None
