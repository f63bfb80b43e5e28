"""What the shared channel does to each group of UAVs, given how every group sends.

`groups` is an array of `GROUP` records and `pairs` a matrix of `PAIR` records. Index `i` is a
member of one group, and `j` and `k` are other UAVs, by their groups. numba compiles these into
`contention.py`: see `link.kernels` on its cache.
"""

import math

import numpy as np

from link.kernels import inlined
from link.network.model import Array
from link.network.radio import DIFS_S, EIFS_S, SIFS_S, SLOT_S
from link.network.station import TINY, Mac, attempt_s

_GROUP = (
    "members",
    "finds_preamble",  # The chance of that when two frames that it senses begin together.
    "level",  # At the relay, and the chances of `radio.Chances` there:
    "sensed",
    "ack_decoded",
    "attempts",  # Per second and member, and the members' `StationStatistics`:
    "zero_backoff",
    "gap",
    "repeat_overlap",
    "elasticity",
    "rate_variance",
    "idle_backoff",
    "served",
    "received",  # The share of its attempts that the relay decodes,
    "unspoiled",  # that no other frame spoils,
    "alone",  # and that have their slot to themselves.
    "frame_share",  # The mean of one over the number of frames that begin in its slot.
    "hidden_survival",  # As in `station.ChannelState`:
    "rival_response",
    "free",  # The share of time without a frame or a DIFS that it defers to.
    "counting",  # The share of that in which it is not waiting out an EIFS,
    "in_step",  # and in which its neighbours are not doing so with it.
    "dead_s",  # The time after a frame in which it cannot begin one.
)
_PAIR = (
    "others",  # How many UAVs group j has, not counting i.
    "senses",  # As in `radio.Chances`, between the two UAVs and at the relay:
    "decodes",
    "spoiled",
    "preempted",
    "starts",  # The attempts per second of one UAV of j while i is free.
    "shared",  # The share of what holds i back that holds j back too.
    "risk",  # The chance that one UAV of j spoils an attempt of i while hidden from it.
)
GROUP, PAIR = (np.dtype([(name, float) for name in names]) for names in (_GROUP, _PAIR))


@inlined
def _none_of(load: float, exclusion: float) -> float:
    """The time that frames leave free: 1 - load if they exclude each other, e^-load if not."""
    most = min(exclusion * load, 1.0)
    return (1 - most) ** (1 / exclusion) - (load - most / exclusion)


@inlined
def _felt_by(pairs: np.ndarray, loads: Array, i: int, j: int) -> float:
    """The part of the groups' `loads` that j senses or has sent itself."""
    felt = loads[j] * (1 - pairs[j, j].senses) / max(pairs[i, j].others, 1.0)
    for k in range(len(loads)):
        felt += loads[k] * pairs[j, k].senses
    return felt


@inlined
def free_share(mac: Mac, groups: np.ndarray, pairs: np.ndarray, i: int, scratch: Array) -> float:
    """The next value of `free`. Sets row i's `starts`."""
    me, frames, answers = groups[i], scratch[0], scratch[1]
    frame_s = mac.data_s + DIFS_S
    own = me.attempts * frame_s * me.frame_share
    answering = me.attempts * (attempt_s(mac, me.received * me.sensed) - frame_s)
    for k in range(len(groups)):
        other, pair = groups[k], pairs[i, k]
        attempts, heard = pair.others * other.attempts, other.received * me.sensed
        # A frame that i decodes reserves the time of its answer, even if none comes.
        reserved = heard + pair.decodes * max(other.alone - heard, 0.0)
        frames[k] = attempts * pair.senses * frame_s * other.frame_share
        answers[k] = reserved * (SIFS_S + mac.ack_s) + (1 - pair.senses) * heard * DIFS_S
        answers[k] *= attempts
        answering += answers[k]
    load = own + frames.sum() + answering
    exclusion = 1.0
    for j in range(len(groups)):
        other, pair = groups[j], pairs[i, j]
        shared = own * pair.senses + _felt_by(pairs, frames, i, j)
        shared = (shared + answering * max(other.sensed, pair.senses)) / load
        pair.shared = shared
        exclusion -= (frames[j] + answers[j]) / load * (1 - shared)
        # j's attempts crowd into the time in which nothing holds both of them back.
        pair.starts = other.attempts / max(1 - shared * (1 - me.free), other.free, me.free)
    return me.free / (me.free + 1 - _none_of(load, max(exclusion, 1e-3)))


@inlined
def counting_share(groups: np.ndarray, pairs: np.ndarray, i: int) -> float:
    """The next value of `counting`: a frame that i finds and cannot decode costs it an EIFS."""
    me, garbled_ack = groups[i], groups[i].sensed - groups[i].ack_decoded
    frames, failures = me.attempts * me.frame_share, me.attempts * (1 - me.received) + TINY
    waits = me.attempts * me.received * garbled_ack
    starts, neighbours, senders, total = 0.0, TINY, 0.0, me.attempts
    for j in range(len(groups)):
        other, pair = groups[j], pairs[i, j]
        attempts, heard = pair.others * other.attempts, other.received * me.sensed
        alone = max(other.alone - heard, 0.0)
        collided = (1 - heard - alone) * pair.senses * me.finds_preamble / 2
        garbled = alone * (pair.senses - pair.decodes) + collided
        waits += attempts * (garbled + other.received * garbled_ack)
        starts += pair.others * pair.starts * pair.senses * other.frame_share
        frames += attempts * pair.senses * other.frame_share
        failures += attempts * pair.senses * other.frame_share * (1 - other.received)
        neighbours += attempts * pair.senses
        senders += attempts * pair.senses * other.attempts
        total += attempts
    # The wait is cut short by a neighbour that does not share it, such as the frame's sender.
    shared = min(waits / failures, 1.0) * (1 - senders / (neighbours * total))
    me.in_step = 1 - shared * (1 - me.counting)
    me.dead_s = DIFS_S + me.free * (1 - me.counting) / frames
    cuts = starts * (1 - shared) / me.in_step + TINY
    last = min((starts * me.free + me.attempts) / frames, 1.0)
    waiting = -waits * last * math.expm1(-cuts * (EIFS_S - DIFS_S)) / (cuts * me.free)
    return me.counting / (me.counting + waiting)


@inlined
def survive_same_slot(groups: np.ndarray, pairs: np.ndarray, i: int) -> tuple[float, float, float]:
    """The chance that i survives frames that begin in its slot; `alone`; `frame_share`."""
    me, together, harmful = groups[i], TINY, 0.0
    slot_s = SLOT_S / me.in_step
    for j in range(len(groups)):
        pair = pairs[i, j]
        chance = pair.starts * pair.senses * slot_s * (1 - groups[j].zero_backoff)
        hazard = pair.others * chance * (1 + min(chance, 1.0) / 2)  # -ln(1 - chance) each
        together += hazard
        harmful += hazard * pair.spoiled
    joined, counted = -math.expm1(-together), 1 - me.zero_backoff
    return (
        me.zero_backoff + counted * math.exp(-harmful),
        1 - counted * joined,
        me.zero_backoff + counted * joined / together,
    )


@inlined
def _repeat_collisions(
    mac: Mac, groups: np.ndarray, pairs: np.ndarray, i: int, j: int
) -> tuple[float, float]:
    """Hidden UAVs that collide retry together, so these retries are no chance meetings.

    Gives the share of j's attempts that owe nothing to i, and the chance that i's meets a retry.
    """
    me, other, pair = groups[i], groups[j], pairs[i, j]
    unheard, mutual = 1 - pair.senses, max(pairs[j, i].spoiled, 1 - other.received)
    exposed_s = unheard * mac.data_s * (pair.preempted + pair.spoiled * other.gap)
    enters = mutual * min(pair.starts * exposed_s, 1.0)
    stays = math.sqrt(me.repeat_overlap * other.repeat_overlap) * unheard * pair.preempted
    locked = other.served * enters / (1 + enters - stays * mutual)
    return max(1 - locked * me.attempts / other.attempts, 0.0), locked * stays


@inlined
def survive_hidden(
    mac: Mac, groups: np.ndarray, pairs: np.ndarray, i: int, scratch: Array
) -> float:
    """The chance that i survives the frames that it does not sense, or whose senders miss its.

    Sets row i's `risk`.
    """
    me, early, late = groups[i], scratch[0], scratch[1]
    deaf_s, hidden_survival = SIFS_S + (1 - me.sensed) * mac.ack_s, 1.0
    for k in range(len(groups)):
        other, pair = groups[k], pairs[i, k]
        chance, meets_retry = _repeat_collisions(mac, groups, pairs, i, k)
        unheard, dead_s = 1 - pair.senses, min(other.dead_s, mac.data_s)
        # A frame's dead time counts as part of it, and comes off the time for a late start.
        overlap_s = mac.data_s * (me.gap + (1 - me.gap) * unheard)
        lost_s = overlap_s * pair.preempted + dead_s * other.gap * pair.spoiled
        lost_s = lost_s * other.frame_share * chance + other.received * deaf_s
        # Attempts also crowd into the time in which the two are not waiting out one EIFS.
        starts = pair.starts / (1 - pair.shared * (1 - me.in_step))
        pair.risk = starts * unheard * lost_s
        early[k] = pair.others * pair.risk
        late[k] = starts * chance * other.gap * (mac.data_s - dead_s)
        hidden_survival *= (1 - meets_retry) ** int(pair.others)
    on_air, exclusion = early.sum() + TINY, 0.0
    for j in range(len(groups)):
        pair, rivals = pairs[i, j], _felt_by(pairs, early, i, j)
        exclusion += early[j] * rivals
        begins = min(late[j] / max(1 - rivals, 0.01), 1.0)
        hits = begins * (1 - pair.senses) * pair.spoiled * groups[j].frame_share
        hidden_survival *= (1 - hits) ** int(pair.others)
        pair.risk += hits
    exclusion = max(exclusion / on_air**2, 1e-3)
    return hidden_survival * _none_of(min(on_air, 0.99 / exclusion), exclusion)


@inlined
def rival_response_to(groups: np.ndarray, pairs: np.ndarray, i: int) -> float:
    """The next `rival_response`: a UAV with a small window keeps its hidden rivals' large.

    To first order, each of two UAVs yields to the other's swings, and as their stages last alike,
    each follows them half way. Neighbours make up for a swing, except in the time they leave idle.
    """
    me, rival_response, total = groups[i], 0.0, TINY
    follows = me.elasticity / (me.rate_variance + 1e-6)
    for j in range(len(groups)):
        other, pair = groups[j], pairs[i, j]
        slope = follows * pair.risk * other.rate_variance + other.elasticity * pairs[j, i].risk
        rival_response += pair.others * pair.risk * slope * other.idle_backoff
        total += pair.others * pair.risk
    return me.idle_backoff * rival_response / (2 * total)
