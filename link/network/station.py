"""One UAV's backoff, retries and queue, given what the channel does to it.

numba compiles these into `contention.py`: see `link.kernels` on its cache.
"""

import math
from typing import NamedTuple

from link.kernels import inlined
from link.network.radio import ACK_TIMEOUT_S, DIFS_S, LEAST_WINDOW, MOST_WINDOW, SIFS_S, SLOT_S

TINY = 1e-12
_WINDOWS = tuple(float(min(((LEAST_WINDOW + 1) << k) - 1, MOST_WINDOW)) for k in range(18))
_INVERSES = tuple(1 / window for window in _WINDOWS)
_ZEROS = tuple(1 / (window + 1) for window in _WINDOWS)


class Mac(NamedTuple):
    """The settings that the compiled code needs."""

    data_s: float
    ack_s: float
    arrivals_per_s: float
    attempts: int
    queue_packets: int


class ChannelState(NamedTuple):
    """What the channel does to a UAV's attempts."""

    received: float
    """The chance that the relay decodes one, made at a time that owes nothing to the others'."""
    answered: float
    """The chance that the UAV decodes the answer."""
    idle: float
    """The share of time in which it counts slots."""
    hidden_survival: float
    """The factor of `received` that is due to hidden UAVs."""
    rival_response: float
    """How far their rate of attempts falls as its own rises, both relative to their means."""


class Backoff(NamedTuple):
    """Means over the stages of the backoff, and `StationStatistics` of a UAV with a backlog."""

    tries: float
    dropped: float
    cycle_s: float
    received: float
    zero_backoff: float
    gap: float
    repeat_overlap: float
    elasticity: float
    rate_variance: float


class StationStatistics(NamedTuple):
    """How a UAV sends. The shares are of its attempts, but `served` is of its packets."""

    attempts_per_s: float
    cycle_s: float
    """The mean time of an attempt and its backoff."""
    received: float
    zero_backoff: float
    """The share with a backoff of zero, which no other UAV's count can match."""
    gap: float
    """The mean of min(the pause after a frame / a frame's time, 1)."""
    repeat_overlap: float
    """The chance that the retry overlaps that of a hidden UAV whose frame overlapped this one."""
    elasticity: float
    """The elasticity of its rate of attempts with respect to their chance of success."""
    rate_variance: float
    """The variance in time of that rate, over its squared mean, as the stage changes."""
    idle_backoff: float
    """The share of its backoff that neighbours leave idle."""
    served: float
    loss: float
    delay_s: float


@inlined
def attempt_s(mac: Mac, acknowledged: float) -> float:
    """How long an attempt holds its sender, up to the first slot of its next backoff."""
    answer_s = acknowledged * (SIFS_S + mac.ack_s) + (1 - acknowledged) * ACK_TIMEOUT_S
    return mac.data_s + answer_s + DIFS_S


@inlined
def _received_at(state: ChannelState, pace: float) -> float:
    """For attempts at `pace` times their mean rate. The odds of a hit follow the rivals' rate."""
    rivals = max(1 - state.rival_response * (pace - 1), TINY)
    return min(state.received / (state.hidden_survival + (1 - state.hidden_survival) * rivals), 1.0)


@inlined
def _backoff(mac: Mac, state: ChannelState, own_s: float, slot_s: float, cycle_s: float) -> Backoff:
    """`cycle_s` is the last estimate of itself.

    Giving a packet up does not reset the window: the failure after that does (802.11-2020,
    10.23.2.2), so the window has one stage more than a packet has attempts.
    """
    reached, missed = 1.0, 1.0
    stages = spent_s = rates = ranks = ranked_s = received = zero_backoff = gap = repeat_overlap = (
        0.0
    )
    idle_slots, busy_slots = mac.data_s / SLOT_S, mac.data_s / slot_s
    for stage in range(mac.attempts + 1):
        tries, dropped = stages, missed
        stage_s = own_s + slot_s * _WINDOWS[stage] / 2
        rate = 1 / stage_s
        chance = _received_at(state, cycle_s * rate)
        stages += reached
        spent_s += reached * stage_s
        rates += reached * rate
        ranks += reached * stage
        ranked_s += reached * stage * stage_s
        received += reached * chance
        zero_backoff += reached * _ZEROS[stage]
        frame = idle_slots * _INVERSES[stage]
        gap += reached * (1 - frame / 2 if frame < 1 else 0.5 / frame)
        if stage < mac.attempts - 1:
            # Two starts differ by a uniform part of a frame and by two uniform backoffs.
            frame = busy_slots * _INVERSES[stage + 1]
            repeat_overlap += reached * (
                frame * (2 - 4 / 3 * frame) if frame < 0.5 else 1 - 1 / (6 * frame)
            )
        missed *= 1 - chance
        reached *= 1 - chance * state.answered
    each, successes = 1 / stages, received * state.answered
    return Backoff(
        tries,
        dropped,
        spent_s * each,
        received * each,
        zero_backoff * each,
        gap * each,
        repeat_overlap * each,
        (ranked_s / spent_s - ranks * each) * successes / (stages - successes + TINY),
        max(rates * spent_s * each**2 - 1, 0.0),
    )


@inlined
def _service(mac: Mac, failure: float, own_s: float, slot_s: float) -> tuple[float, float]:
    """From the least window: E[S²] / 2E[S]², and E[S] of a packet that succeeds over E[S]."""
    reached, elapsed, variance = 1.0, 0.0, 0.0
    mean, square, tries, succeeded = 0.0, 0.0, 0.0, 0.0
    for stage in range(mac.attempts):
        span_s = _WINDOWS[stage] * slot_s
        elapsed += own_s + span_s / 2
        variance += span_s**2 * (1 / 12)
        ends = reached * (1 - failure if stage < mac.attempts - 1 else 1.0)
        mean += ends * elapsed
        square += ends * (elapsed**2 + variance)
        tries += reached
        succeeded += reached * elapsed
        reached *= failure
    return square / (2 * mean**2), succeeded / (tries * mean)


@inlined
def queue(load: float, spread: float, room: int) -> tuple[float, float, float]:
    """The chances that an M/G/1 queue with `room` is empty and has room, and the mean number in it.

    `spread` is E[S²] / 2E[S]². Between the ends the distribution is taken as geometric, which is
    exact for exponential service and for a room of one, and gives Pollaczek and Khinchine's mean
    for a large room.
    """
    if abs(load - 1) < 1e-5:
        load = 1 - 1e-5
    step = abs(load - 1) / (min(load, 1.0) * spread)
    ratio = 1 + step if load > 1 else 1 / (1 + step)
    far_end = math.exp(max(min((room - 1) * math.log(ratio), 100.0), -100.0))
    empty = (1 - load) / (1 - load**2 * far_end)
    served = (1 - load * far_end) / (1 - load**2 * far_end)
    middle = 0.0 if room == 1 else (room - 1) * far_end / (far_end - 1) + 1 / (1 - ratio)
    return empty, served, (served - empty) * middle + room * (1 - served)


@inlined
def station_statistics(
    mac: Mac, state: ChannelState, attempts: float, cycle_s: float
) -> StationStatistics:
    """How a UAV sends, from the last estimates of its `attempts` a second and of its `cycle_s`."""
    own_s = attempt_s(mac, state.received * state.answered)
    slot_s = SLOT_S * max((1 - attempts * own_s) / state.idle, 1.0)
    backoff = _backoff(mac, state, own_s, slot_s, cycle_s)
    service_s = backoff.tries * backoff.cycle_s
    spread, success = _service(mac, 1 - backoff.received * state.answered, own_s, slot_s)
    empty, served, held = queue(mac.arrivals_per_s * service_s, spread, mac.queue_packets)
    packets, first = mac.arrivals_per_s * served, empty / served
    # A packet that finds the queue empty and the channel idle goes without a backoff.
    skipped_s = first * SLOT_S * LEAST_WINDOW / 2 + own_s - mac.data_s - DIFS_S
    return StationStatistics(
        packets * backoff.tries,
        backoff.cycle_s,
        backoff.received,
        backoff.zero_backoff,
        backoff.gap + (1 - backoff.gap) * first / backoff.tries,
        backoff.repeat_overlap,
        backoff.elasticity * (1 - first),
        backoff.rate_variance,
        SLOT_S / slot_s,
        served,
        1 - served * (1 - backoff.dropped),
        held / packets - service_s * (1 - success) - skipped_s,
    )
