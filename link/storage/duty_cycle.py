"""The compiled loops that follow a duty-cycled node's store from event to event.

Over a window the harvested power is constant, so the energy obeys dE/dt = power - leakage · E. The
time to each threshold then has a closed form, and a window may hold any number of reports.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.fading.power import Array
from link.kernels import inlined, kernel
from link.storage.ledger import charge_cold

_SLACK = 1 - 1e-9
_FIRST_CYCLE, _LAST_SEND, _LAST_START = 2, 8, 32
"""Once a window has repeated a cycle this often, the rest of it goes at the rate of these."""


class Node(NamedTuple):
    """The constants of a run. Levels are whole energies."""

    packet_j: float
    interval_s: float
    """0 for a node that sends whenever it can."""
    sleep_w: float
    empty_j: float
    on_j: float
    full_j: float
    leakage_per_s: float
    capacitance_f: float
    charged_f: float
    start_v: float
    """Of a converter that needs a cold start; else 0."""
    stop_j: float


class Walk(NamedTuple):
    """How windows step through a trace, which repeats."""

    window_s: float
    samples: int
    """Those that a window averages."""
    jumps: NDArray[np.int64]
    """How far each window, in turn, is moved along the trace."""


@inlined
def _grown(energy: float, power: float, leakage: float, time: float) -> float:
    x = leakage * time
    return energy + (power - leakage * energy) * time * (-math.expm1(-x) / x if x > 1e-9 else 1.0)


@inlined
def _time_to(level: float, energy: float, power: float, leakage: float, sign: float) -> float:
    """Until the energy rises (`sign` 1) or falls (-1) to `level`; infinite if it never does."""
    rate = power - leakage * level
    if sign * rate <= 0:
        return math.inf
    time = max((level - energy) / rate, 0.0)
    x = leakage * time
    return math.log1p(x) / leakage if x > 1e-9 else time


@inlined
def _ticks(due_s: float, time: float, interval_s: float) -> tuple[float, float]:
    """How many reports fall due within `time`, and how long after it the next does."""
    if not interval_s:
        return 0.0, 0.0
    count = np.ceil((time - due_s) / interval_s) if time > due_s else 0.0
    return count, min(max(due_s + count * interval_s - time, 0.0), interval_s)


@kernel
def _window(
    node: Node, state: Array, power: float, left: float, cold_a: Array, log_power: Array
) -> tuple[float, float, float, float]:
    """The packets sent, the reports missed, the time off, and the time left at the first packet.

    `state` holds the energy, whether the node is on, whether the converter runs, and the time to
    the next report. It is brought up to date.
    """
    energy, is_on, runs, due_s = state[0], state[1] > 0, state[2] > 0, state[3]
    leakage, interval, packet = node.leakage_per_s, node.interval_s, node.packet_j
    ready_j, net = node.empty_j + packet * _SLACK, power - node.sleep_w
    sent = missed = off_s = 0.0
    first, starts, sends = -1.0, 0, 0
    at_start = at_send = (0.0, 0.0, 0.0, 0.0)
    while left > 0:
        passed, was_on, starts_before, sends_before = left, is_on, starts, sends
        if not runs:
            gained, rest = charge_cold(
                node.capacitance_f, node.charged_f, node.start_v, cold_a, log_power, energy, left
            )
            energy, passed, runs = energy + gained, left - rest, rest > 0
            starts += runs
        elif not is_on:
            up = 0.0 if energy >= node.on_j else _time_to(node.on_j, energy, power, leakage, 1)
            down = _time_to(node.stop_j, energy, power, leakage, -1) if node.start_v else math.inf
            passed = min(up, down, left)
            energy = max(_grown(energy, power, leakage, passed), 0.0)
            is_on, runs = up <= passed, up <= passed or down > passed
            starts += is_on
        else:
            wait = 0.0
            if energy < ready_j:
                wait = _time_to(node.empty_j + packet, energy, net, leakage, 1)
            skipped = 0.0
            if interval and wait < math.inf:
                skipped = _ticks(due_s, wait, interval)[0]
                wait = due_s + skipped * interval
            dies = _time_to(node.empty_j, energy, net, leakage, -1)
            passed = min(wait, dies, left)
            energy = min(_grown(energy, net, leakage, passed), node.full_j)
            is_on = dies > passed or wait <= passed
            if wait <= passed:
                left, missed, due_s, passed = left - wait, missed + skipped, interval, 0.0
                if energy < ready_j and interval:
                    missed += 1
                    continue
                first = max(first, left)
                if interval:
                    # From one report to the next, the store moves as under a steady drain.
                    drained = net - packet / _grown(0.0, 1.0, leakage, interval)
                    energy -= packet
                    safe = _time_to(node.empty_j, energy, drained, leakage, -1)
                    more = np.floor(min(left, safe) / interval)
                    energy = _grown(energy, drained, leakage, more * interval)
                    energy = min(energy, node.full_j - packet)
                    sent, left, sends = sent + 1 + more, left - more * interval, sends + 1
                else:
                    burst = max(np.floor((energy - node.empty_j) / (packet * _SLACK)), 1.0)
                    energy, sent = max(energy - burst * packet, node.empty_j), sent + burst
                    wait = _time_to(node.empty_j + packet, energy, net, leakage, 1)
                    if wait <= left:
                        period = _time_to(node.empty_j + packet, node.empty_j, net, leakage, 1)
                        more = np.floor((left - wait) / period)
                        rest = max(left - wait - more * period, 0.0)
                        energy = _grown(node.empty_j, net, leakage, rest)
                        sent, left = sent + 1 + more, 0.0
        count, due_s = _ticks(due_s, passed, interval)
        missed, left, off_s = missed + count, left - passed, off_s + passed * (not was_on)

        now, has_started = (left, sent, off_s, energy), starts > starts_before
        sends *= not has_started
        if has_started and starts == _FIRST_CYCLE:
            at_start = now
        if sends > sends_before and sends == _FIRST_CYCLE:
            at_send = now
        if left > 0 and (starts >= _LAST_START or sends >= _LAST_SEND):
            then = at_start if starts >= _LAST_START else at_send
            cycles = left / max(then[0] - left, 1e-300)
            more = max(sent - then[1] + (energy - then[3]) / packet * (sends > 0), 0.0) * cycles
            count, due_s = _ticks(due_s, left, interval)
            sent, missed = sent + more, missed + (count - more) * (interval > 0)
            off_s, left = off_s + (off_s - then[2]) * cycles, 0.0
    state[0], state[1], state[2], state[3] = energy, is_on, runs, due_s
    return sent, missed, off_s, first


@inlined
def _power(walk: Walk, index: int, offset: int, summed_w: Array) -> tuple[int, float]:
    """Where a window starts in the trace, and its mean power."""
    length = len(summed_w) - 1
    start = (offset + index * walk.samples + walk.jumps[index % len(walk.jumps)]) % length
    wraps, end = divmod(start + walk.samples, length)
    return start, (summed_w[end] + wraps * summed_w[-1] - summed_w[start]) / walk.samples


@kernel
def follow(
    node: Node,
    state: Array,
    walk: Walk,
    windows: tuple[int, int],
    summed_w: Array,
    log_power: Array,
    cold_a: Array,
) -> Array:
    """For each of a range of windows: the packets sent, the reports missed and the time off.

    `summed_w` is the running sum of the trace's net powers, from 0.
    """
    out = np.empty((3, windows[1] - windows[0]))
    for index in range(windows[0], windows[1]):
        start, power = _power(walk, index, 0, summed_w)
        sent, missed, off_s, _ = _window(
            node, state, power, walk.window_s, cold_a, log_power[start]
        )
        at = index - windows[0]
        out[0, at], out[1, at], out[2, at] = sent, missed, off_s
    return out


@kernel
def first_packets_s(
    node: Node, walk: Walk, trials: int, most: int, summed_w: Array, log_power: Array, cold_a: Array
) -> Array:
    """From an empty store, at that many places in the trace; infinite if not in `most` windows.

    It gives up once more than half of the trials have failed.
    """
    out, failed = np.full(trials, math.inf), 0
    for trial in range(trials):
        state = np.array([0.0, 0.0, 0.0 if node.start_v else 1.0, 0.0])
        for index in range(most):
            start, power = _power(walk, index, trial * len(log_power) // trials, summed_w)
            left = _window(node, state, power, walk.window_s, cold_a, log_power[start])[3]
            if left >= 0:
                out[trial] = (index + 1) * walk.window_s - left
                break
        failed += out[trial] == math.inf
        if 2 * failed > trials:
            break
    return out
