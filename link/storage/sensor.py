"""A batteryless sensor in time: its reports, under fading of any speed.

The channel is a trace of 262,144 samples, at 16 to a Doppler cycle, or 64 if the store lasts for
under half a cycle. The harvest goes through the same settling, idle draw and charger's sampling as
the relay's slots do. It is averaged over windows of a thirty-second of the time for which the store
lasts, and where the mean decides, the trace's mean is set to the exact one.

Within a window the times to each threshold have closed forms, so the cost does not depend on the
interval, the store or the Doppler shift. Reports that are more than eight of the store's times
apart are brought that close, at the same mean demand. Shadowing that lasts 400 times as long as the
store does is taken to stand still, and is swept through its values. The interval of outage comes
from 20 batches.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from link.checks import require_positive, require_within
from link.errors import InputError
from link.fading.blocks import Channels
from link.fading.hops import Hop
from link.fading.power import Array
from link.fading.quadrature import fading_mean
from link.storage.bursts import BATCHES, batch_interval
from link.storage.duty_cycle import Node, Walk, first_packets_s, follow
from link.storage.fading import CHUNK, HopFading, Motion, scatter_chunks
from link.storage.intake import Intake
from link.storage.ledger import COLD_STRIDE, LOG_POWERS
from link.storage.store import COLD_LEVELS, Store, Supply

_WINDOWS_A_MEMORY = 32
"""The harvest is averaged over this part of the time for which the store lasts."""
_MOST_PACKETS = 1e6
"""A larger store behaves as one that holds this many."""
_STATIC = 1e-4
"""A store that lasts for under this share of a Doppler cycle bridges no fade."""
_STILL_SHADOWING = 400
"""Shadowing stands still if it lasts this many times as long as the store does."""
_SHADOW_BINS = 256
_COHERENT_CYCLES = 0.5
_SHUFFLED_FROM = 4
_FEWEST_WINDOWS = 400 * BATCHES
_WARM_UP_WINDOWS = 16 * _WINDOWS_A_MEMORY
_FEWEST_REPORTS = 1000
_LONGEST_INTERVAL = 8
"""In times for which the store lasts. By then it has forgotten the last report."""
_MEAN_COLD_FROM = 64
_TRIALS, _TRIAL_WINDOWS = 127, 1024


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """A node that starts when its store reaches `on_j`, and stops when that falls to its reserve.

    While it is on it draws `sleep_power_w`. It sends a report that falls due if the store holds
    `packet_j` above the reserve, and otherwise misses it and stays on.
    """

    hop: Hop
    store: Store
    packet_j: float
    interval_s: float | None = None
    """None: it sends whenever it can."""
    sleep_power_w: float = 0.0
    on_j: float | None = None
    """By default enough for one packet."""
    motion: Motion = field(default_factory=Motion)
    """In slots of `slot_s`."""
    slot_s: float = 1.0

    def __post_init__(self) -> None:
        require_positive(packet_j=self.packet_j, interval_s=self.interval_s or 1)
        require_within(0, math.inf, sleep_power_w=self.sleep_power_w)
        if self.packet_j > self.usable_j * (1 + 1e-9):
            raise InputError(
                f"a packet takes {self.packet_j:.3g} J, and the store holds only "
                f"{self.usable_j:.3g} J between empty and full"
            )

    @property
    def usable_j(self) -> float:
        return min(self.store.full_j - self.store.reserve_j, _MOST_PACKETS * self.packet_j)

    @property
    def demand_w(self) -> float:
        """What the node takes on average if it misses no report."""
        return self.sleep_power_w + (self.packet_j / self.interval_s if self.interval_s else 0.0)

    def node(self, supply: Supply) -> Node:
        store, cold = self.store, supply.cold
        stop_j = store.capacitance_f * cold.stop_v**2 / 2 if cold else 0.0
        if cold and stop_j > store.reserve_j:
            raise InputError(
                f"the converter stops at {cold.stop_v:.3g} V, which is above storage.empty_v"
            )
        values = (
            *(self.packet_j, self.interval_s or 0, self.sleep_power_w, store.reserve_j),
            self.on_j or store.reserve_j + self.packet_j,
            *(store.reserve_j + self.usable_j, store.leakage_per_s, store.capacitance_f),
            *(store.capacitance_f + (cold.input_f if cold else 0), cold.start_v if cold else 0),
            stop_j,
        )
        return Node(*map(float, values))


class SensorRun(NamedTuple):
    """The long run at one input power."""

    outage: float
    """The share of reports missed. Without an interval none is due: 1 if it never sends, else 0."""
    outage_low: float
    outage_high: float
    packets_per_s: float
    off_share: float
    first_packet_s: float
    """The median from an empty store; NaN if it never sends."""


@dataclass(frozen=True)
class _Trace:
    """The channel's power gain at even steps."""

    gain: Array
    sample_s: float
    coherent_samples: float
    jumps: NDArray[np.int64]
    is_swept: bool
    """Whether shadowing stands still, and is swept evenly through its values."""
    by_shadowing: NDArray[np.int64]
    """The samples in the order of their shadowing."""
    fast_share: float
    """The spread of the fast fading's mean over a sample's time, against that of one draw."""

    def averaged(self, power_w: Array) -> Array:
        """Each sample's power, drawn towards the mean of those that are shadowed alike."""
        if self.fast_share == 1:
            return power_w
        alike = power_w[self.by_shadowing].reshape(_SHADOW_BINS, -1)
        mean_w, out_w = alike.mean(axis=1, keepdims=True), np.empty_like(power_w)
        out_w[self.by_shadowing] = (mean_w + self.fast_share * (alike - mean_w)).ravel()
        return out_w

    def walk(self, memory_s: float) -> Walk:
        """Windows that a store which lasts for `memory_s` cannot tell from the trace itself."""
        count = max(1, int(min(memory_s / _WINDOWS_A_MEMORY / self.sample_s, 1e15)))
        # Windows that are long against the fading are independent, and may come from anywhere.
        is_long = count >= _SHUFFLED_FROM * self.coherent_samples and not self.is_swept
        jumps = self.jumps if is_long else np.zeros(1, np.int64)
        return Walk(count * self.sample_s, min(count, len(self.gain)), jumps)


@functools.lru_cache(maxsize=8)
def _trace(
    hop: Hop, motion: Motion, sample_s: float, cycles: float, is_swept: bool, chunks: int, seed: int
) -> _Trace:
    """A sample lasts `sample_s`, which is `cycles` of the fast fading."""
    rng = np.random.default_rng(seed)
    if is_swept:
        scatter = scatter_chunks(hop.antennas, motion.doppler_per_slot, rng)
        slow = np.reshape(_sweep(hop, chunks * CHUNK), (2, chunks, CHUNK)).swapaxes(0, 1)
        parts = [Channels(hop, next(scatter)[None], tuple(part), rng) for part in slow]
    else:
        fading = HopFading(hop, 1, motion, rng)
        parts = [fading.next(CHUNK) for _ in range(chunks)]
    gain = np.concatenate([part.best_gain for part in parts], dtype=float)
    slow_gain = np.concatenate([part.slow_gain for part in parts])
    return _Trace(
        gain,
        sample_s,
        motion.coherent_slots(bool(hop.states)),
        rng.integers(len(gain), size=len(gain)),
        is_swept,
        np.argsort(slow_gain, kind="stable"),
        math.sqrt(_COHERENT_CYCLES / max(cycles, _COHERENT_CYCLES)),
    )


def _sweep(hop: Hop, samples: int) -> tuple[Array, Array]:
    """The uniform that chooses a state and the normal of its shadowing, up and down in turn."""
    uniform = np.abs((np.arange(samples) + 0.5) * BATCHES / samples % 2 - 1)
    edges = np.cumsum([0.0, *(state.probability for state in hop.states)])
    within = np.interp(uniform, edges, np.arange(len(edges))) % 1
    return uniform, ndtri(within.clip(1e-9, 1 - 1e-9))


class SensorSimulation:
    """A sensor on one supply. Every input power sees the same channel."""

    def __init__(self, sensor: Sensor, supply: Supply, seed: int) -> None:
        self._sensor, self._supply, self._seed = sensor, supply, seed
        self._node, self._intakes = sensor.node(supply), dict[float, Intake]()

    def _gross_w(self, rf_w: Array) -> Array:
        return np.maximum(self._supply.harvest(rf_w) + self._supply.idle_w, 0.0)

    def _trace_for(self, memory_s: float, precision: float) -> _Trace:
        """As few samples a second as show all that a store of this memory can notice."""
        sensor, chunks = self._sensor, int(np.clip(8 * (0.1 / precision) ** 2, 1, 128))
        hop, own = sensor.hop, sensor.motion
        if own.doppler_per_slot is None:
            return _trace(hop, own, sensor.slot_s, 0.0, False, chunks, self._seed)
        cycle_s = sensor.slot_s / own.doppler_per_slot
        shadowing_s = own.shadowing_slots * sensor.slot_s if hop.states else math.inf
        if sensor.interval_s and memory_s < _STATIC * min(cycle_s, shadowing_s):
            sample_s = min(cycle_s, shadowing_s) / 16
            return _trace(hop, Motion(), sample_s, 0.0, False, chunks, self._seed)
        sample_s = cycle_s / (64 if sensor.interval_s and memory_s < cycle_s / 2 else 16)
        if hop.states:
            # The trace must outlast the shadowing many times, so a sample may span fast fades.
            coarse_s = 2.0 ** math.floor(math.log2(memory_s / 8))
            sample_s = min(max(sample_s, coarse_s), shadowing_s / 4)
        cycles, is_swept = sample_s / cycle_s, _STILL_SHADOWING * memory_s < shadowing_s < math.inf
        motion = Motion(
            doppler_per_slot=cycles if cycles < _COHERENT_CYCLES else None,
            shadowing_slots=shadowing_s / sample_s if hop.states and not is_swept else 0.0,
        )
        return _trace(hop, motion, sample_s, cycles, is_swept, chunks, self._seed)

    def _cold_a(self, intake: Intake, walk: Walk, log_power: Array) -> Array:
        """The cold start's currents less the store's leak; their mean if windows are long."""
        node, cold_a = self._node, intake.tables.cold_a
        if not node.start_v:
            return cold_a
        if walk.samples >= _MEAN_COLD_FROM and len(walk.jumps) > 1:
            grid = LOG_POWERS[::COLD_STRIDE]
            rows = np.rint(np.interp(log_power[:, 0], grid, np.arange(len(grid)))).astype(int)
            cold_a = np.broadcast_to(np.bincount(rows, minlength=len(grid)) @ cold_a, cold_a.shape)
            cold_a = cold_a / len(rows)
        volts = np.linspace(0, node.start_v, COLD_LEVELS)
        return cold_a - volts * node.leakage_per_s * node.capacitance_f / 2

    def run(self, input_w: float, precision: float) -> SensorRun:
        """`precision` is the relative half-width that the outage's interval should have."""
        sensor, node = self._sensor, self._node
        mean_w = float(fading_mean(self._gross_w, sensor.hop.gain(), input_w))
        drain_w = sensor.demand_w + node.leakage_per_s * node.full_j + self._supply.idle_w
        memory_s = sensor.usable_j / max(drain_w, mean_w * (not node.interval_s), 1e-300)
        trace = self._trace_for(memory_s, precision)
        walk = trace.walk(memory_s)
        if trace.sample_s not in self._intakes:
            self._intakes[trace.sample_s] = Intake(supply=self._supply, slot_s=trace.sample_s)
        intake, rf_w = self._intakes[trace.sample_s], input_w * trace.gain[:, None]
        log_power, offered_j, _ = intake.offered(rf_w, intake.settled_volts(rf_w[:CHUNK]))
        power_w = trace.averaged(offered_j / trace.sample_s)
        is_averaged = _WINDOWS_A_MEMORY * walk.samples >= 8 * trace.coherent_samples
        is_averaged &= not trace.is_swept
        if (is_averaged or not node.interval_s) and (own_w := self._gross_w(rf_w).mean()) > 0:
            # The mean decides, so the trace's is made the exact one.
            power_w = (power_w + self._supply.idle_w) * mean_w / own_w - self._supply.idle_w
        power_w = np.minimum(power_w, sensor.store.charge_efficiency * power_w)
        summed_w = np.r_[0.0, np.cumsum(power_w)]

        first_s = math.nan
        for slowness in (1, 32, 1024) if mean_w > 0 else ():
            slower = trace.walk(slowness * node.on_j / mean_w)
            fed = summed_w, log_power, self._cold_a(intake, slower, log_power)
            times_s = first_packets_s(
                node._replace(interval_s=0.0), slower, _TRIALS, _TRIAL_WINDOWS, *fed
            )
            if math.isfinite(median_s := float(np.median(times_s))):
                first_s = median_s
                break
        if (initial_j := sensor.store.initial_j) is None and math.isnan(first_s):
            return SensorRun(1.0, 1.0, 1.0, 0.0, 1.0, first_s)
        opening_j = node.on_j if initial_j is None else initial_j
        runs = opening_j >= node.capacitance_f * node.start_v**2 / 2 or initial_j is None
        state = np.array([opening_j, 0.0, runs, 0.0])
        fed = summed_w, log_power, self._cold_a(intake, walk, log_power)
        if node.interval_s > (interval_s := _LONGEST_INTERVAL * max(memory_s, walk.window_s)):
            sleep_w = sensor.demand_w - node.packet_j / interval_s
            node = node._replace(interval_s=interval_s, sleep_w=sleep_w)
        found = self._long_run(node, state, trace, walk, fed, precision)
        if sensor.interval_s:
            found = found._replace(packets_per_s=(1 - found.outage) / sensor.interval_s)
        return found._replace(first_packet_s=first_s)

    def _long_run(
        self,
        node: Node,
        state: Array,
        trace: _Trace,
        walk: Walk,
        fed: tuple[Array, ...],
        precision: float,
    ) -> SensorRun:
        """Over the whole trace, unless the windows are independent and fewer will do."""
        done = _WARM_UP_WINDOWS
        follow(node, state, walk, (0, done), *fed)
        fewest = max(_FEWEST_WINDOWS, int(_FEWEST_REPORTS * node.interval_s / walk.window_s))
        is_shuffled = len(walk.jumps) > 1
        passed = 2 if is_shuffled else walk.samples
        most = max(int(len(trace.gain) / passed), fewest)
        is_independent = is_shuffled or (trace.coherent_samples == 1 and not trace.is_swept)
        windows = fewest if is_independent else most
        tallies = np.empty((3, 0))
        while True:
            end = _WARM_UP_WINDOWS + windows // BATCHES * BATCHES
            tallies, done = np.c_[tallies, follow(node, state, walk, (done, end), *fed)], end
            sent, missed, off_s = tallies.reshape(3, BATCHES, -1).sum(axis=2)
            time_s, outage = tallies.shape[1] * walk.window_s, float(not sent.sum())
            low = high = outage
            if node.interval_s:
                lasting = max(
                    node.interval_s / walk.window_s, _WINDOWS_A_MEMORY * (walk.samples > 1)
                )
                draws = tallies.shape[1] / max(lasting, trace.coherent_samples / walk.samples, 8)
                if (missed > 0).all():  # Then the batches' spread can be trusted.
                    draws = max(draws, (sent + missed).sum())
                outage, low, high = batch_interval(np.maximum(missed, 0), sent + missed, draws)
            is_rate_known = 2 * sent.std() <= precision / 10 * sent.mean() * math.sqrt(BATCHES)
            if windows >= most or (is_rate_known and high - low <= 2 * precision * outage):
                return SensorRun(outage, low, high, sent.sum() / time_s, off_s.sum() / time_s, 0.0)
            windows = min(4 * windows, most)
