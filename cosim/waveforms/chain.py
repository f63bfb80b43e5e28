"""A rectifier and its converter under a waveform, as the points of a chain's curve."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from cosim.circuits.engine import CHECKED_STRESS, Engine
from cosim.circuits.loads import Converter, FixedTiming, Harvested, best_point
from cosim.waveforms.model import ModulatedRectifier, Verdict
from link.units import dbm_to_w, w_to_dbm
from netlists.modulated.lattice import Response
from netlists.steady.bench import Bench, OperatingPoint

if TYPE_CHECKING:
    from cosim.chain import Chain
    from cosim.circuits.own_converter import SimulatedConverter
    from netlists.converter import BoostTable

_CHECKS = 3
"""Replays on the whole circuit in a span, ends included. Their correction is interpolated."""
_STEEP_GAIN = 0.01
_TRANSIENT_FROM_W = 1e-8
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
    def __init__(self, chain: "Chain", input_w: float, engine: Engine) -> None:
        assert chain.waveform is not None
        self._chain, self._waveform, self._fine = chain, chain.waveform, chain.waveform.resolved()
        bench = replace(chain.bench(input_w), load_ohm=chain.load_ohm or 1e4)
        self._rectifier, self._runner = ModulatedRectifier(bench, engine), engine.runner

    def follow(self, bench: Bench, gain: float = 1.0) -> OperatingPoint:
        """The solver that converters take, with the root-mean-square voltage as the output's."""
        bench = replace(bench, load_ohm=max(bench.load_ohm, 1.0))
        response = self._rectifier.respond(bench, self._fine, math.inf if bench.smoothed else 0.0)
        return _point(response, gain, (gain * response.rms_v) ** 2 / bench.load_ohm)

    def harvest(self, converter: Converter, input_w: float, gain: float = 1.0) -> Harvested:
        bench = self._chain.bench(input_w)
        if not isinstance(converter, FixedTiming):
            return converter.harvest(lambda one: self.follow(one, gain), bench)
        # Its input capacitor need not be large against the envelope, and it is no resistor.
        added_f, draw = converter.settings["input_capacitor_f"], _Draw(converter.table)
        response = self._rectifier.respond(bench, self._fine, added_f, draw)
        volts = gain * response.output_v
        grid_v = np.linspace(volts.min(), volts.max(), min(len(volts), _CONVERTER_SAMPLES))
        flows = np.array([(v * draw(v), converter.table.output_w(v)) for v in grid_v])
        drawn_w, output_w = (np.interp(volts, grid_v, w).mean() for w in np.maximum(flows, 0).T)
        point = _point(response, gain, drawn_w)
        load_ohm = float(np.clip(point.output_v**2 / drawn_w, 1, 1e9)) if drawn_w else 1e9
        settle_s = 4 * response.time_constant_s if output_w else 0.0
        return Harvested(replace(bench, load_ohm=load_ohm), point, output_w, settle_s)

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


@dataclass(frozen=True)
class _Draw:
    """A converter's input current. One that would pump its store backwards is taken to be off."""

    table: "BoostTable | SimulatedConverter"

    def __call__(self, input_v: float) -> float:
        return max(float(self.table.input_a(input_v)), 0.0)


def best_for_waveform(chain: "Chain", engine: Engine) -> OperatingPoint:
    """The rectifier's best point behind a large capacitor, at the design power."""
    modulated = _ModulatedChain(chain, chain.design_input_w, engine)
    return best_point(modulated.follow, chain.bench(chain.design_input_w))[1]


def span_harvester(
    chain: "Chain",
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
