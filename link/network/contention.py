"""The fixed point at which every UAV's attempts agree with the channel that they make."""

import numpy as np

from link.kernels import inlined, kernel
from link.network import channel, station
from link.network.model import Array
from link.network.radio import Chances
from link.network.station import ChannelState, Mac

MOST_ROUNDS, TOLERANCE = 400, 1e-4
ROUNDS_PER_STEP = 50
"""After so many rounds the steps shorten, which damps an oscillation."""
MOST_SWING = 0.1
"""How much the total throughput may still vary over the last eighth of the rounds."""
SLOW_ROUNDS, SLOW_STEP, SLOW_EIFS_STEP = 2000, 0.3, 0.02
"""For a second try. Crowds' EIFS drive a cycle that no common step damps, unless they lag."""


@inlined
def _between(table: Array, level: float) -> float:
    low = int(level)
    return table[low] + (level - low) * (table[low + 1] - table[low])


@inlined
def _between_both(table: Array, row: float, column: float) -> float:
    low, left = int(row), int(column)
    down, right = row - low, column - left
    upper = table[low, left] * (1 - right) + table[low, left + 1] * right
    lower = table[low + 1, left] * (1 - right) + table[low + 1, left + 1] * right
    return upper + down * (lower - upper)


@inlined
def _towards(old: float, new: float, step: float) -> float:
    """A part of the way, alike for a rise and a fall by the same factor."""
    return old * (old + new + step * (new - old)) / (old + new - step * (new - old))


@inlined
def _start(
    tables: Chances, groups: np.ndarray, pairs: np.ndarray, of_uav: np.ndarray, levels: Array
) -> None:
    """Put the relay in place, on a crowded channel: if a quiet state exists too, it won't last."""
    for group in groups:
        group.level = group.sensed = group.ack_decoded = group.rival_response = 0.0
        group.alone = group.frame_share = group.counting = 1.0
        group.free, group.unspoiled, group.hidden_survival = 1 / (1 + len(levels)), 0.5, 0.5
    for uav, level in enumerate(levels):
        group = groups[of_uav[uav]]
        group.level += level / group.members
        group.sensed += _between(tables.sensed, level) / group.members
        group.ack_decoded += _between(tables.ack_decoded, level) / group.members
    for i, me in enumerate(groups):
        for j, other in enumerate(groups):
            pairs[i, j].spoiled = _between_both(tables.spoiled, me.level, other.level)
            pairs[i, j].preempted = _between_both(tables.preempted, me.level, other.level)


@inlined
def _update_stations(
    mac: Mac,
    tables: Chances,
    groups: np.ndarray,
    of_uav: np.ndarray,
    levels: Array,
    out: Array,
    cycles_s: Array,
) -> float:
    """Let every UAV respond to its group's channel. Returns the largest relative change."""
    change = 0.0
    for group in groups:
        group.attempts = group.received = group.zero_backoff = 0.0
        group.gap = group.repeat_overlap = group.served = 0.0
        group.elasticity = group.rate_variance = group.idle_backoff = 0.0
    for uav, level in enumerate(levels):
        group = groups[of_uav[uav]]
        received = _between(tables.decoded, level) * group.unspoiled
        answered, idle = _between(tables.ack_decoded, level), group.free * group.counting
        state = ChannelState(received, answered, idle, group.hidden_survival, group.rival_response)
        statistics = station.station_statistics(mac, state, out[0, uav], cycles_s[uav])
        change = max(change, abs(statistics.attempts_per_s / out[0, uav] - 1))
        attempts, cycles_s[uav] = statistics.attempts_per_s, statistics.cycle_s
        out[0, uav], out[1, uav], out[2, uav] = attempts, statistics.loss, statistics.delay_s
        # Running means, weighted by attempts.
        group.attempts += attempts / group.members
        weight = attempts / (group.members * group.attempts)
        group.received += weight * (statistics.received - group.received)
        group.zero_backoff += weight * (statistics.zero_backoff - group.zero_backoff)
        group.gap += weight * (statistics.gap - group.gap)
        group.repeat_overlap += weight * (statistics.repeat_overlap - group.repeat_overlap)
        group.elasticity += weight * (statistics.elasticity - group.elasticity)
        group.rate_variance += weight * (statistics.rate_variance - group.rate_variance)
        group.idle_backoff += weight * (statistics.idle_backoff - group.idle_backoff)
        group.served += weight * (statistics.served - group.served)
    return change


@inlined
def _update_channel(
    mac: Mac, groups: np.ndarray, pairs: np.ndarray, scratch: Array, step: float, eifs_step: float
) -> float:
    """Bring each group's channel up to date, all from the same state. Returns the most change."""
    free, counting, unspoiled, alone, frame_share = (
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
        scratch[6],
    )
    hidden_survival = scratch[7]
    for i in range(len(groups)):
        free[i] = channel.free_share(mac, groups, pairs, i, scratch)
        counting[i] = channel.counting_share(groups, pairs, i)
    for i in range(len(groups)):
        unspoiled[i], alone[i], frame_share[i] = channel.survive_same_slot(groups, pairs, i)
        hidden_survival[i] = channel.survive_hidden(mac, groups, pairs, i, scratch)
        unspoiled[i] *= hidden_survival[i]
    change = 0.0
    for i, group in enumerate(groups):
        change = max(change, abs(free[i] / group.free - 1), abs(unspoiled[i] - group.unspoiled))
        group.free = _towards(group.free, free[i], step)
        group.counting = _towards(group.counting, counting[i], eifs_step)
        group.unspoiled += step / 2 * (unspoiled[i] - group.unspoiled)
        group.hidden_survival += step / 2 * (hidden_survival[i] - group.hidden_survival)
        group.rival_response += (
            step / 2 * (channel.rival_response_to(groups, pairs, i) - group.rival_response)
        )
        group.alone += step * (alone[i] - group.alone)
        group.frame_share += step * (frame_share[i] - group.frame_share)
    return change


@inlined
def _settle(
    mac: Mac,
    tables: Chances,
    groups: np.ndarray,
    pairs: np.ndarray,
    of_uav: np.ndarray,
    levels: Array,
    out: Array,
) -> bool:
    """Fill `out` for one position of the relay. Returns whether the throughput has settled."""
    scratch = np.empty((8, len(groups)))
    for rounds in (MOST_ROUNDS, SLOW_ROUNDS):
        _start(tables, groups, pairs, of_uav, levels)
        out[0] = groups[0].free / station.attempt_s(mac, 1.0)
        cycles_s = np.zeros(len(of_uav))  # Of no effect until `rival_response` has a value.
        least, most = np.inf, 0.0
        for done in range(rounds):
            step = eifs_step = 1 / (1 + done // ROUNDS_PER_STEP)
            if rounds == SLOW_ROUNDS:
                step, eifs_step = SLOW_STEP, SLOW_EIFS_STEP
            sent = _update_stations(mac, tables, groups, of_uav, levels, out, cycles_s)
            if max(sent, _update_channel(mac, groups, pairs, scratch, step, eifs_step)) < TOLERANCE:
                return True
            if done >= rounds - rounds // 8:
                delivered = 1 - out[1].mean()
                least, most = min(least, delivered), max(most, delivered)
        if most - least <= MOST_SWING * most + TOLERANCE:
            return True
    return False


@kernel
def solve(
    mac: Mac,
    tables: Chances,
    groups: np.ndarray,
    pairs: np.ndarray,
    of_uav: np.ndarray,
    levels: Array,
) -> Array:
    """Attempts per second, loss and delay, of shape (positions, 3, UAVs).

    They are NaN where the throughput does not settle.
    """
    out = np.empty((len(levels), 3, len(of_uav)))
    for position, level in enumerate(levels):
        if not _settle(mac, tables, groups, pairs, of_uav, level, out[position]):
            out[position] = np.nan
    return out
