"""A rectifier and its converter under a waveform, as the points of a chain's curve."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np

from cosim.circuits.engine import CHECKED_STRESS, Engine
from cosim.circuits.loads import OPEN_OHM, best_point
from cosim.converters.base import Converter, Harvested
from cosim.converters.chain import Chain
from cosim.converters.fixed_timing import FixedTiming
from cosim.converters.skipping import Skipping
from cosim.waveforms.model import ModulatedRectifier, Verdict
from link.units import dbm_to_w, w_to_dbm
from netlists.modulated.lattice import Load, Response
from netlists.steady.bench import Bench, OperatingPoint

_CHECKS = 3
"""Replays on the whole circuit in a span, ends included. Their correction is interpolated."""
_STEEP_GAIN = 0.01
_TRANSIENT_FROM_W = 1e-8
_NEARLY_OPEN_OHM = 1e6
_CONVERTER_SAMPLES = 64


def _point(response: Response, gain: float, power_w: float) -> OperatingPoint:
    volts = math.copysign(gain * response.rms_v, response.output_v.mean())
    return OperatingPoint(
        output_v=volts,
        output_a=power_w / volts if volts else 0.0,
        output_w=power_w,
        absorbed_w=math.nan,
        z_in_ohm=math.nan,
        ripple_v=float(np.ptp(response.output_v)),
        stress=response.stress,
        engine="surface",
    )


class _ModulatedChain:
    def __init__(self, chain: Chain, input_w: float, engine: Engine) -> None:
        assert chain.waveform is not None
        self._chain, self._waveform, self._fine = chain, chain.waveform, chain.waveform.resolved()
        bench = replace(chain.bench(input_w), load_ohm=chain.load_ohm or 1e4)
        self._rectifier, self._runner = ModulatedRectifier(bench, engine), engine.runner

    def follow(self, bench: Bench, gain: float = 1.0) -> OperatingPoint:
        """The solver that converters take, with the root-mean-square voltage as the output's."""
        if bench.load_v:
            volts = bench.load_v
            for _ in range(2):
                amps = gain * self._current_a(bench, volts / gain).mean()
                volts = bench.load_v + amps * bench.load_ohm
            load_ohm = volts / max(amps, volts / OPEN_OHM)
            point = self.follow(replace(bench, load_ohm=load_ohm, load_v=0.0, smoothed=True), gain)
            return replace(point, output_v=volts, output_a=volts / load_ohm)
        bench = replace(bench, load_ohm=max(bench.load_ohm, 1.0))
        if bench.smoothed and bench.load_ohm > _NEARLY_OPEN_OHM:
            input_w = bench.input_w * self._fine.powers
            response = self._rectifier.lattice.nearly_open(input_w, bench.load_ohm)
        else:
            added_f = math.inf if bench.smoothed else 0.0
            response = self._rectifier.respond(bench, self._fine, added_f)
        return _point(response, gain, (gain * response.rms_v) ** 2 / bench.load_ohm)

    def _current_a(self, bench: Bench, output_v: float | np.ndarray) -> np.ndarray:
        return self._rectifier.lattice.current_a(bench.input_w * self._fine.powers, output_v)

    def harvest(self, converter: Converter, input_w: float, gain: float = 1.0) -> Harvested:
        bench = self._chain.bench(input_w)
        # A switching converter is no resistor, and its capacitor need not outlast the envelope.
        if isinstance(converter, FixedTiming):
            return self._timed(converter, bench, gain)
        if isinstance(converter, Skipping) and converter.follows(self._fine.duration_s):
            return self._skipping(converter, bench, gain)
        follow = functools.partial(self.follow, gain=gain)
        return converter.with_settling(follow, converter.harvest(follow, bench))

    def _timed(self, converter: FixedTiming, bench: Bench, gain: float) -> Harvested:
        added_f, draw = converter.settings["input_capacitor_f"], converter.table.input_a
        response = self._rectifier.respond(bench, self._fine, added_f, cast(Load, draw))
        volts = gain * response.output_v
        grid_v = np.linspace(volts.min(), volts.max(), min(len(volts), _CONVERTER_SAMPLES))
        flows = np.array([(v * draw(v), converter.table.output_w(v)) for v in grid_v])
        drawn_w, net_w = (np.interp(volts, grid_v, w).mean() for w in flows.T)
        return _harvested(bench, response, gain, drawn_w, net_w)

    def _skipping(self, converter: Skipping, bench: Bench, gain: float) -> Harvested:
        """Its current is too steep in the voltage to be read from that, so the rectifier's is."""
        added_f, count = converter.settings["input_capacitor_f"], len(self._fine.powers)
        response = self._rectifier.respond(bench, self._fine, added_f, converter.input_a)
        volts = response.output_v[np.arange(count) * len(response.output_v) // count]
        drawn_w = gain**2 * float(np.mean(volts * self._current_a(bench, volts)))
        grid_v = np.linspace(volts.min(), volts.max(), _CONVERTER_SAMPLES)
        weights = np.interp(volts, grid_v, [v * converter.input_a(v) for v in grid_v])
        usual_v = np.average(volts, weights=weights) if weights.any() else 0.0
        drawn_w *= bool(weights.any())
        return _harvested(bench, response, gain, drawn_w, float(converter.net_w(usual_v, drawn_w)))

    def judge(self, converter: Converter, input_w: float) -> Verdict:
        """The whole circuit's verdict, with the resistor that draws what the converter draws."""
        harvested = self.harvest(converter, input_w)
        if not harvested.output_w:
            return Verdict("surface", math.nan)
        bench = harvested.bench
        added_f = math.inf if bench.smoothed else converter.settings.get("input_capacitor_f", 0.0)
        verdict = self._rectifier.judge(bench, self._waveform, added_f)
        matters = harvested.output_w > _TRANSIENT_FROM_W
        if verdict.method == "unchecked" or (matters and self._is_sound(bench)):
            return verdict.settled(self._runner)
        return verdict

    def _is_sound(self, bench: Bench) -> bool:
        return self._rectifier.tone(bench).stress <= CHECKED_STRESS


def _harvested(
    bench: Bench, response: Response, gain: float, drawn_w: float, net_w: float
) -> Harvested:
    point = _point(response, gain, drawn_w)
    load_ohm = float(np.clip(point.output_v**2 / max(drawn_w, 1e-30), 1, OPEN_OHM))
    settle_s = 4 * response.time_constant_s if net_w > 0 else 0.0
    return Harvested(replace(bench, load_ohm=load_ohm), point, net_w, settle_s=settle_s)


def best_for_waveform(chain: Chain, engine: Engine) -> OperatingPoint:
    """The rectifier's best point behind a large capacitor, at the design power."""
    modulated = _ModulatedChain(chain, chain.design_input_w, engine)
    return best_point(modulated.follow, chain.bench(chain.design_input_w))[1]


def span_harvester(
    chain: Chain,
    converter: Converter,
    engine: Engine,
    span_dbm: tuple[float, float],
) -> Callable[[float], Harvested]:
    """The chain's output at any mean power of a span."""
    modulated = _ModulatedChain(chain, float(dbm_to_w(np.mean(span_dbm))), engine)
    verdicts = {}

    def gain_at(dbm: float) -> float:
        if dbm not in verdicts:
            verdicts[dbm] = modulated.judge(converter, float(dbm_to_w(dbm)))
        return verdicts[dbm].gain

    knots_dbm = np.linspace(*span_dbm, _CHECKS).tolist()
    for low, high in pairwise(knots_dbm):
        # Closer where the correction changes, or where the converter starts to deliver.
        if math.isnan(gain_at(low)) != math.isnan(gain_at(high)) or (
            abs(gain_at(low) - gain_at(high)) > _STEEP_GAIN
        ):
            gain_at((low + high) / 2)
    known = {dbm: verdicts[dbm] for dbm in sorted(verdicts) if not math.isnan(gain_at(dbm))}
    known = known or {span_dbm[0]: Verdict("surface", 1.0)}

    def harvest(input_w: float) -> Harvested:
        dbm = float(w_to_dbm(input_w))
        gain = float(np.interp(dbm, list(known), [verdict.gain for verdict in known.values()]))
        found = modulated.harvest(converter, input_w, gain)
        nearest = known[min(known, key=lambda knot: abs(knot - dbm))]
        return replace(found, point=replace(found.point, engine=nearest.method))

    return harvest
