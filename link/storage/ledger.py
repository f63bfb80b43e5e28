"""The compiled loops that follow the relay's energy from slot to slot."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.fading.power import Array
from link.kernels import inlined, kernel

POLICIES = ("spend-at-once", "accumulate", "battery-assisted")
_AT_ONCE, _ACCUMULATE, _ASSISTED = range(3)
ENERGIES = ("harvested", "battery", "amplifier", "electronics", "leaked", "spilled")
"""What comes in, twice, and where it goes. The balance is stored."""

LOG_POWERS = np.linspace(-80, 40, 60_001)
"""The natural logarithms of the RF powers at which a harvester is tabulated."""
COLD_STRIDE = 10
"""A cold start is tabulated at every tenth of them."""
_LOWEST, _PER_NEPER = LOG_POWERS[0], 1 / (LOG_POWERS[1] - LOG_POWERS[0])
_LAST = len(LOG_POWERS) - 1.001


class Terms(NamedTuple):
    """The constants of a run. Levels are energies above the reserve."""

    policy: int
    reserve_j: float
    full_j: float
    leaked_share: float
    charge_efficiency: float
    sleep_j: float
    awake_j: float
    send_j: float
    """What the amplifier takes in a slot, unless the relay spends at once."""
    harvest_s: float
    capacitance_f: float
    charged_f: float
    """The store, and all that a cold start charges with it."""
    start_v: float
    stop_j: float


class Tables(NamedTuple):
    """A supply, as the loops read it."""

    harvest: Array
    """At `LOG_POWERS`, the steady energy that RF brings in a slot. Where the rectifier settles
    there follow the terms of `Settling.response`, what `load` leaves of the steady energy, and the
    steady voltage squared.
    """
    load: Array
    """A slot's energy over the square of the voltage, at even steps; empty without settling."""
    load_steps_per_v: float
    cold_a: Array


@inlined
def _place(log_power: float) -> float:
    return min(max((log_power - _LOWEST) * _PER_NEPER, 0.0), _LAST)


@inlined
def _between(table: Array, at: int, column: int, share: float) -> float:
    return table[at, column] + share * (table[at + 1, column] - table[at, column])


@kernel
def harvest_slots(tables: Tables, log_power: Array, volts: Array) -> tuple[Array, float]:
    """For `log_power` (slots, rectifiers): each slot's energy, and the steady state's total.

    The rectifiers' `volts` are brought up to date.
    """
    table, load, out, total = tables.harvest, tables.load, np.zeros(len(log_power)), 0.0
    for slot in range(len(log_power)):
        for rectifier in range(len(volts)):
            place = _place(log_power[slot, rectifier])
            at, v = int(place), volts[rectifier]
            share = place - at
            joules = _between(table, at, 0, share)
            total += joules
            out[slot] += min(joules, 0.0)
            if len(load):
                square = _between(table, at, 2, share) + v * _between(table, at, 3, share)
                square = _between(table, at, 1, share) + v * square
                volts[rectifier] = _between(table, at, 4, share) + v * _between(table, at, 5, share)
                step = min(math.sqrt(square) * tables.load_steps_per_v, len(load) - 1.001)
                joules = square * _between(load, int(step), 0, step - int(step))
                steady = _between(table, at, 7, share)
                joules += _between(table, at, 6, share) * (
                    square / steady if square < steady else 1
                )
            out[slot] += max(joules, 0.0)
    return out, total


@kernel
def charge_cold(
    capacitance_f: float,
    charged_f: float,
    start_v: float,
    cold_a: Array,
    log_power: Array,
    held_j: float,
    left_s: float,
) -> tuple[float, float]:
    """The energy gained before the converter starts, and the harvest time that is then left."""
    top = cold_a.shape[1] - 1
    step_v = start_v / top
    first_v = volts = math.sqrt(2 * max(held_j, 0) / capacitance_f)
    for level in range(min(int(volts / step_v), top), top):
        # Between two levels the current is a straight line, so the voltage is an exponential.
        low_a = high_a = 0.0
        for rectifier in range(len(log_power)):
            place = _place(log_power[rectifier]) / COLD_STRIDE
            at = int(place)
            for row, weight in ((at, 1 + at - place), (at + 1, place - at)):
                low_a += weight * cold_a[row, level]
                high_a += weight * cold_a[row, level + 1]
        slope_s, rest_v = (high_a - low_a) / step_v, (level + 1) * step_v - volts
        amps = high_a - slope_s * rest_v
        if amps <= 0:
            left_s = 0.0
            break
        x = slope_s * left_s / charged_f
        rise_v = amps * left_s / charged_f * (math.expm1(x) / x if x else 1.0)
        if rise_v < rest_v or high_a <= 0:
            volts, left_s = volts + min(rise_v, rest_v), 0.0
            break
        y = slope_s * rest_v / amps
        left_s -= charged_f * rest_v / amps * (math.log1p(y) / y if y else 1.0)
        volts += rest_v
    return capacitance_f * (volts - first_v) * (volts + first_v) / 2, max(left_s, 0.0)


@kernel
def run_slots(
    terms: Terms,
    state: Array,
    offered_j: Array,
    wanted: NDArray[np.bool_],
    log_power: Array,
    cold_a: Array,
) -> tuple[Array, Array, Array, int]:
    """Each slot's energy for the amplifier and closing level, the `ENERGIES`, and the cold slots.

    `state` holds the level and whether the converter runs, and is brought up to date. `wanted` is
    whether the relay has anything to forward.
    """
    sent_j, levels_j = np.empty(len(offered_j)), np.empty(len(offered_j))
    level, running, cold_slots = state[0], state[1] > 0, 0
    harvested = battery = electronics = leaked = spilled = 0.0
    for slot in range(len(offered_j)):
        lost = (level + terms.reserve_j) * terms.leaked_share
        level -= lost
        gained = offered_j[slot]
        if not running or level < terms.stop_j:
            charged, left_s = charge_cold(
                terms.capacitance_f,
                terms.charged_f,
                terms.start_v,
                cold_a,
                log_power[slot],
                level + terms.reserve_j,
                terms.harvest_s,
            )
            gained, running = charged + gained * left_s / terms.harvest_s, left_s > 0
            cold_slots += 1
        # A converter may draw on the reserve, and on no more than there is.
        gained = max(gained, -max(level + terms.reserve_j, 0.0))
        wasted = max(gained, 0.0) * (1 - terms.charge_efficiency)
        harvested += gained
        leaked += lost + wasted
        level += gained - wasted
        spilled += max(level - terms.full_j, 0.0)
        level = min(level, terms.full_j)

        used, sent = terms.sleep_j + terms.awake_j, terms.send_j * wanted[slot]
        if terms.policy == _AT_ONCE:
            used = min(used, max(level, 0.0))
            sent = max(level - used, 0.0)
        elif terms.policy == _ACCUMULATE and level < used + terms.send_j:
            used, sent = min(terms.sleep_j, max(level, 0.0)), 0.0
        level -= used + sent
        if terms.policy == _ASSISTED:
            battery += max(-level, 0.0)
            level = max(level, 0.0)
        electronics += used
        sent_j[slot], levels_j[slot] = sent, level
    state[0], state[1] = level, running
    energies = np.array([harvested, battery, sent_j.sum(), electronics, leaked, spilled])
    return sent_j, levels_j, energies, cold_slots
