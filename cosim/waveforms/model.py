"""A rectifier under a waveform: by I(P, V) and one capacitor, then checked on the whole circuit."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosim.circuits.engine import CHECKED_STRESS, Engine, SpotCheck
from cosim.errors import InputError
from cosim.runner import Runner
from link.waveforms.envelopes import Envelope
from link.waveforms.excerpts import Excerpt, excerpts
from netlists.harmonic.devices import NotApplicableError
from netlists.modulated import replay
from netlists.modulated.capacitors import equivalent_f, node_shares, refitted
from netlists.modulated.lattice import Lattice, Load, Response
from netlists.startup.transient import smallest_short_f
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

TOO_WIDE = 0.015
"""The error in power, from the waveform's speed, at which the surface gives way."""
# Lengths of the stretch that is replayed: its duration times the bandwidth, or carrier cycles.
_CHECKED_LENGTH = 128
_SHORTEST_LENGTH = 32
_TRANSIENT_CYCLES = 8_000
_CORRECTING_CYCLES = 1_000
_LONGEST_CYCLES = 30_000
# An error in power so small that the shortest stretch has measured it well enough, if that has
# this share of the waveform's bandwidth.
_SLIGHT = 0.002
_TYPICAL_WIDTH = 0.7
_CHECK_SAMPLES = 64
_TRANSIENT_SAMPLES = 128
# A shift of the spectrum, over the carrier's frequency, that a match does not notice.
_ALIKE = 0.002
# What cutting the capacitors down may change the voltage by. The ratio takes that out again.
_CUT_TOLERANCE = 0.004
_SMOOTHING_F = 1.0
_NEGLIGIBLE_W = 1e-12
_USUAL_W, _USUAL_OHM = 1e-4, 1e4
# A swing this small beside the voltage is lost in a replay's drift.
_SLIGHT_SWING = 0.01


class Gains(NamedTuple):
    """A replay's output over the surface's."""

    rms: float
    shape: tuple[float, float]
    """Those of the mean and of the swing, over that of the rms voltage."""


def _levels(output_v: np.ndarray) -> np.ndarray:
    rms_v = math.sqrt(np.mean(output_v**2))
    return np.array([rms_v, abs(output_v.mean()), np.ptp(output_v) + _SLIGHT_SWING * rms_v])


@dataclass(frozen=True)
class StandIn:
    """A stretch of a waveform, on the circuit with its large capacitors cut down."""

    bench: Bench
    envelope: Envelope
    response: Response
    """By the surface."""
    shares: dict[str, float]
    weight: float
    """The part of the waveform's energy that it stands for."""

    @property
    def arguments(self) -> tuple[Bench, np.ndarray, float, float]:
        step_s = 1 / self.envelope.sample_rate_hz
        return self.bench, self.envelope.samples, step_s, self.response.time_constant_s

    def gains(self, levels_v: np.ndarray) -> Gains:
        rms, mean, swing = (levels_v / _levels(self.response.output_v)).tolist()
        return Gains(rms, (mean / rms, swing / rms))

    def transient_gains(self, runner: Runner) -> Gains:
        start_v = {
            node: x * float(self.response.output_v.mean()) for node, x in self.shares.items()
        }
        key = f"modulated {self.bench!r} {self.envelope.digest} {self.arguments[2:]} {start_v}"
        found = runner.remember(
            key, lambda: {"levels_v": _levels(replay.by_transient(*self.arguments, start_v))}
        )
        return self.gains(found["levels_v"])


def _joint(stand_ins: Sequence[StandIn], gains: Sequence[Gains]) -> Gains:
    weights = [one.weight for one in stand_ins]
    mean, swing = np.average([one.shape for one in gains], axis=0, weights=weights).tolist()
    return Gains(math.sqrt(np.dot(weights, [one.rms**2 for one in gains])), (mean, swing))


@dataclass(frozen=True)
class Verdict:
    """What the whole circuit makes of a result of the surface."""

    method: str
    """`surface` if it stands, or `envelope` if not, or `transient` once that has taken its place.
    `unchecked` if the signal is too slow for a transient, and the circuit unfit for the rest."""
    gain: float
    """What to multiply the surface's rms voltage by."""
    shape: tuple[float, float] = (1.0, 1.0)
    """What else to multiply its mean and its swing by: a match smooths a fast envelope."""
    pending: Sequence[StandIn] = ()
    """The transients that are to settle it."""
    expected: float | None = None
    """Their gain by the method that gave `gain`, if they are shorter than what that covered."""

    def settled(self, runner: Runner) -> "Verdict":
        if not self.pending:
            return self
        found = _joint(self.pending, [one.transient_gains(runner) for one in self.pending])
        if self.expected:
            return Verdict("transient", self.gain * found.rms / self.expected, self.shape)
        return Verdict("transient", *found)


def method_warnings(name: str, methods: Sequence[str], input_dbm: Sequence[float]) -> Iterator[str]:
    """What to tell users of the points that the surface did not settle."""
    for method, text in {
        "transient": (
            "is too wide for the matching network, or too fast for the capacitors inside the "
            "rectifier, for I(P, V) to be trusted to 2 % {}. A transient of the modulated carrier "
            "is used instead."
        ),
        "envelope": (
            "changes too fast for the matching network or the capacitors inside the rectifier, for "
            "I(P, V) to hold to 2 % {}. The whole circuit's envelope is followed instead."
        ),
        "unchecked": (
            "could not be replayed on the whole circuit {}: it is too slow for a transient, and "
            "the circuit oscillates or is unfit for harmonic balance. I(P, V) alone is used."
        ),
    }.items():
        if powers := sorted({p for m, p in zip(methods, input_dbm, strict=True) if m == method}):
            span = f"from {powers[0]:g} to {powers[-1]:g}" if powers[1:] else f"at {powers[0]:g}"
            yield f"The waveform ({name}) {text.format(f'{span} dBm')}"


def _stretches(
    envelope: Envelope, least_samples: int, duration_s: float, alike_hz: float
) -> list[Excerpt]:
    return excerpts(envelope.resolved(least_samples), duration_s, alike_hz)


class ModulatedRectifier:
    """The rectifier of `bench`, for mean powers within some 5 dB of that of `bench`."""

    def __init__(self, bench: Bench, engine: Engine) -> None:
        self._bench = bench = replace(bench, load_v=0.0, smoothed=True)

        def rests_on(found: tuple[Engine, OperatingPoint]) -> list[SpotCheck]:
            return [SpotCheck(bench, found[1], _NEGLIGIBLE_W)] * (found[1].stress <= CHECKED_STRESS)

        self._engine, point = engine.checked(lambda one: (one, one.solver()(bench)), rests_on)
        self._solve, self._scale_v = self._engine.solver(), point.output_v
        if not self._scale_v:
            raise InputError(f"{bench} gives no output; check its ports and its diodes")
        nodes = self._engine.for_trials(bench)  # The lattice mends a node that fails.
        self._is_quick = nodes.is_quick([bench])
        self.lattice = Lattice(bench, self._scale_v, nodes.solver(), self._is_quick)
        self._stretches = functools.lru_cache(8)(_stretches)

    @functools.cached_property
    def _shares(self) -> dict[str, float]:
        bench = replace(self._bench, input_w=_USUAL_W, load_ohm=_USUAL_OHM)
        if self._is_quick:
            return node_shares(bench, self._engine.balance)
        found = self._engine.runner.remember(
            f"node shares {bench!r}",
            lambda: {f"v({node})": np.array(x) for node, x in node_shares(bench, None).items()},
        )
        return {name[2:-1]: float(share) for name, share in found.items()}

    @property
    def farad(self) -> float:
        """The circuit's own capacitors, as one at the output."""
        return equivalent_f(self._bench.circuit, self._shares)

    def respond(
        self, bench: Bench, envelope: Envelope, added_f: float = 0.0, load: Load | None = None
    ) -> Response:
        """The output at the mean power of `bench`, into its resistor or another `load`.

        `added_f` joins the circuit's own capacitors, and may be infinite.
        """
        return self.lattice.respond(
            bench.input_w * envelope.powers,
            envelope.duration_s,
            equivalent_f(bench.circuit, self._shares) + added_f,
            load or bench.load_ohm,
            self._scale_v * math.sqrt(bench.input_w / self._bench.input_w),
        )

    def tone(self, bench: Bench, added_f: float = 0.0) -> OperatingPoint:
        """The output under an unmodulated carrier."""
        circuit = refitted(bench.circuit, min(added_f, _SMOOTHING_F), bench.short_f)
        return self._solve(replace(bench, circuit=circuit, smoothed=False))

    def _ripple_gain(self, bench: Bench, added_f: float = 0.0) -> float:
        """The surface holds the output steady through a carrier cycle. This undoes that."""
        held_v = self.respond(bench, Envelope(np.ones(8, complex), 1.0), math.inf).rms_v
        return abs(self.tone(bench, added_f).output_v) / held_v if held_v else 1.0

    def _stand_in(self, bench: Bench, piece: Excerpt, added_f: float) -> StandIn:
        envelope, bench = piece.envelope, replace(bench, input_w=bench.input_w * piece.power)
        bench = replace(bench, smoothed=False)
        wanted_v = self.respond(bench, envelope, added_f).rms_v
        added_f, largest_f = min(added_f, _SMOOTHING_F), smallest_short_f(bench)
        while True:
            cut = replace(bench, circuit=refitted(bench.circuit, added_f, largest_f))
            response = self.respond(cut, envelope)
            # Equal power alone is no proof, since it need not change steadily with the capacitor.
            is_long = response.time_constant_s * envelope.bandwidth_hz > 1
            is_whole = largest_f >= max(added_f, *(e.farad for e in bench.circuit.elements))
            if is_whole or (is_long and abs(response.rms_v - wanted_v) < _CUT_TOLERANCE * wanted_v):
                return StandIn(cut, envelope, response, self._shares, piece.share)
            largest_f *= 1.5

    def judge(self, bench: Bench, envelope: Envelope, added_f: float = 0.0) -> Verdict:
        """Replay the waveform on the whole circuit, and say whether that calls for a transient."""
        if not (bandwidth_hz := envelope.bandwidth_hz):
            return Verdict("surface", self._ripple_gain(bench, added_f))

        def stand_ins(least_samples: int, duration_s: float, alike: float) -> list[StandIn]:
            pieces = self._stretches(envelope, least_samples, duration_s, alike * carrier_hz)
            return [self._stand_in(bench, one, added_f) for one in pieces]

        @functools.cache
        def followed(duration_s: float, alike: float, too_wide: float) -> Verdict | None:
            return self._by_envelope(stand_ins(_CHECK_SAMPLES, duration_s, alike), too_wide)

        def lasting(length: float, cycles: float = 0) -> float:
            return min(max(length / bandwidth_hz, cycles / carrier_hz), 2 * envelope.duration_s)

        carrier_hz, verdict = bench.frequency_hz, None
        shortest_s, checked_s = lasting(_SHORTEST_LENGTH), lasting(_CHECKED_LENGTH)
        if self._is_quick:
            if self._is_typical(envelope, shortest_s, _ALIKE * carrier_hz):
                verdict = followed(shortest_s, _ALIKE, _SLIGHT)
            if verdict is None or verdict.method != "surface":
                verdict = followed(checked_s, _ALIKE, TOO_WIDE)
        verdict = verdict or Verdict("unchecked", self._ripple_gain(bench, added_f))
        is_affordable = min(shortest_s, envelope.duration_s) * carrier_hz <= _LONGEST_CYCLES
        if verdict.method == "surface" or self._engine.name == "hb" or not is_affordable:
            return verdict
        short_s = lasting(_SHORTEST_LENGTH, _CORRECTING_CYCLES)
        # The envelope is followed through a long stretch, and a short transient shows its error.
        if (
            verdict.method == "envelope"
            and 2 * short_s < envelope.duration_s
            and (long := followed(lasting(_CHECKED_LENGTH, _TRANSIENT_CYCLES), _ALIKE, TOO_WIDE))
            and (short := followed(short_s, math.inf, TOO_WIDE))
        ):
            pending = stand_ins(_TRANSIENT_SAMPLES, short_s, math.inf)
            return Verdict("envelope", long.gain, long.shape, pending, short.gain)
        duration_s = lasting(_SHORTEST_LENGTH, _TRANSIENT_CYCLES)
        return replace(verdict, pending=stand_ins(_TRANSIENT_SAMPLES, duration_s, _ALIKE))

    def _is_typical(self, envelope: Envelope, duration_s: float, alike_hz: float) -> bool:
        """Whether one stretch, far shorter than the waveform, changes as fast as that does."""
        if 2 * duration_s >= envelope.duration_s:
            return False
        first, *others = self._stretches(envelope, _CHECK_SAMPLES, duration_s, alike_hz)
        return not others and first.envelope.bandwidth_hz > _TYPICAL_WIDTH * envelope.bandwidth_hz

    def _by_envelope(self, stand_ins: Sequence[StandIn], too_wide: float) -> Verdict | None:
        if any(one.response.oscillates for one in stand_ins):
            return None
        try:
            gains = [self._envelope_gains(one) for one in stand_ins]
        except (ConvergenceError, NotApplicableError):
            return None
        pairs = zip(stand_ins, gains, strict=True)
        stands = all(self._stands(one, own.rms, too_wide) for one, own in pairs)
        return Verdict("surface" if stands else "envelope", *_joint(stand_ins, gains))

    def _envelope_gains(self, stand_in: StandIn) -> Gains:
        if not stand_in.response.rms_v:
            return Gains(1.0, (1.0, 1.0))
        output_v = replay.by_envelope(*stand_in.arguments, self._engine.balance)
        return stand_in.gains(_levels(output_v))

    def _stands(self, stand_in: StandIn, gain: float, too_wide: float) -> bool:
        """Whether the surface is near enough, with or without the carrier's ripple."""
        if abs(gain**2 - 1) <= too_wide:
            return True
        return abs((gain / self._ripple_gain(stand_in.bench)) ** 2 - 1) <= too_wide
