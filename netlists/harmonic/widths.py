"""A MOSFET whose width follows a parameter, as a sum of the same MOSFET at fixed values of it.

Those values lie on a ladder, so a sweep or a search needs a few tables however many widths it
tries. The deck gives each rung its own junctions and resistances, and the model its narrow-width
terms. A rung outside the MOSFET's bin keeps the bin's card, so that the ladder has no step.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netlists.circuit import Circuit, Origin
from netlists.harmonic.devices import Device, Placement, split
from netlists.syntax import join_assignments, number, split_assignments

RUNGS = 5
_RATIO = 1.6
# Where five rungs start, from the one below the value. Near its limits a deck has no others.
_FIRST_RUNGS = (-1, -2, -3, 0)
_SIZE_TOLERANCE = 3e-3
_GROWS_WITH_WIDTH = {"w": 1, "ad": 1, "as": 1, "pd": 1, "ps": 1, "nrd": -1, "nrs": -1}


class Ladder(NamedTuple):
    """Five rungs, of which the nearest four make the device and the fifth tests them."""

    rungs: tuple[Device, ...]
    weights: tuple[float, ...]
    """How many of each rung in parallel."""


def width_m(device: Device) -> float:
    return _sizes(device.element.rest)["w"]


@functools.lru_cache(1024)
def _sizes(rest: str) -> dict[str, float]:
    return {name: number(text) for name, text in split_assignments(rest)[1].items() if name != "m"}


def _ladder(device: Device, rests: list[str], place: float) -> Ladder | None:
    """None unless the cubic at `place` among the `rests` also gives the device's own sizes."""
    own, sizes = _sizes(device.element.rest), [_sizes(rest) for rest in rests]
    if any(one.keys() != own.keys() for one in sizes) or len({one["w"] for one in sizes}) < RUNGS:
        return None
    used = range(1, RUNGS) if place > 2 else range(RUNGS - 1)
    shares = [
        math.prod((place - j) / (i - j) for j in used if j != i) * (i in used) for i in range(RUNGS)
    ]
    scales = np.array([own["w"] / one["w"] for one in sizes])
    if abs(shares @ np.log(scales)) > _SIZE_TOLERANCE:
        return None
    for name, value in own.items():
        values = np.array([one[name] for one in sizes])
        found = shares @ (values * scales ** _GROWS_WITH_WIDTH.get(name, 0))
        tolerance = _SIZE_TOLERANCE if name in _GROWS_WITH_WIDTH else 1e-9
        if abs(found - value) > abs(value) * tolerance:
            return None
    head = device.element.rest.partition(" ")[0]
    texts = [join_assignments(head, {n: f"{v:.15g}" for n, v in one.items()}) for one in sizes]
    rungs = tuple(replace(device, element=replace(device.element, rest=text)) for text in texts)
    return Ladder(rungs, tuple((scales * shares).tolist()))


def _ladder_in(origin: Origin, place: Placement, name: str, value: float) -> Ladder | None:
    assert origin.mosfets_at and isinstance(place.device, Device)
    # A narrow bin's card does not hold far outside it.
    low_m, high_m = place.device.bin_m
    ratio = min(_RATIO, (high_m / low_m) ** (1 / 3)) if 0 < low_m < high_m else _RATIO
    below = math.floor(rung := math.log(value, ratio))
    rests: dict[int, str] = {}
    for first in (below + offset for offset in _FIRST_RUNGS):
        for i in (below, below + 1, *range(first, first + RUNGS)):
            rests[i] = origin.mosfets_at(name, ratio**i).get(place.name, "")
            if i == below + 1 and _sizes(rests[below]) == _sizes(rests[i]):
                return None
        if all(five := [rests[first + i] for i in range(RUNGS)]):
            return _ladder(place.device, five, rung - first)
    return None


def ladders(circuit: Circuit) -> dict[Device, Ladder]:
    """For each MOSFET whose sizes follow just one of the circuit's given parameters."""
    origin, found = circuit.origin, dict[Device, Ladder]()
    if not origin or not origin.mosfets_at or origin.netlist != circuit.netlist_digest:
        return found
    for place in split(circuit)[1]:
        if not isinstance(device := place.device, Device) or device.element.kind != "m":
            continue
        for name, value in circuit.parameters.items():
            is_wanted = device not in found and value > 0 and "w" in _sizes(device.element.rest)
            if is_wanted and (ladder := _ladder_in(origin, place, name, value)):
                found[device] = ladder
    return found
