"""The two rectifiers that a multisine can be chosen for: a circuit, and a measured table."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar

from cosim.circuits.engine import Engine
from cosim.harvesters.base import Array
from cosim.waveforms.ascent import Output, resistor_output, steady_output
from cosim.waveforms.model import ModulatedRectifier, method_warnings
from cosim.waveforms.tabled import TabledRectifier
from link.units import w_to_dbm
from link.waveforms.envelopes import Envelope
from netlists.steady.bench import Bench

_PROBED_TONES = 7
_LOAD_REACH = 30.0


class Target(Protocol):
    @property
    def sure_gain(self) -> float:
        """The factor by which one output must beat another, given the error of `judge`."""
        ...

    def acceptance(self, offsets_hz: Array) -> Array:
        """How much of a tone's amplitude counts at each offset, against one on the carrier."""
        ...

    def output(self, spacing_hz: float) -> Output:
        """By I(P, V) alone, to steer by."""
        ...

    def judge(self, envelope: Envelope, input_w: float) -> dict[str, float | str]:
        """`output_w`, `output_v`, `load_ohm`, `method`, `warning` and what else is known."""
        ...


@dataclass(frozen=True)
class TableTarget:
    rectifier: TabledRectifier
    sure_gain = 1.001

    def acceptance(self, offsets_hz: Array) -> Array:
        return np.ones(len(offsets_hz))

    def output(self, spacing_hz: float) -> Output:
        def settle(input_w: Array) -> tuple[float, float]:
            return self.rectifier.settle(input_w, np.full(len(input_w), 1 / len(input_w)))

        surface, load_ohm = self.rectifier.surface, self.rectifier.load_ohm

        def output(input_w: Array) -> tuple[float, Array]:
            volts, amps = point = settle(input_w)
            # The table's lightest load limits a best or a held voltage as any resistor does.
            if amps > 0 and (load_ohm or volts > 0.999 * surface.largest_ohm * amps):
                return resistor_output(
                    surface, lambda _: np.array([volts]), volts / amps, math.inf
                )(input_w)
            return steady_output(surface, lambda _: point)(input_w)

        return output

    def judge(self, envelope: Envelope, input_w: float) -> dict[str, float | str]:
        rows = self.rectifier.sweep(envelope, w_to_dbm([input_w]).round(9))
        output_w, volts = float(rows.output_w[0]), float(rows.output_v[0])
        return {
            "output_w": output_w,
            "output_v": volts,
            "load_ohm": self.rectifier.load_ohm or (volts**2 / output_w if output_w else math.nan),
            "method": "table",
            "warning": " ".join(self.rectifier.doubts(envelope.name, rows.round({"input_dbm": 1}))),
        }


class CircuitTarget:
    """Near the power of `bench`: into its resistor, or each waveform's best if `tunes_load`."""

    sure_gain = 1.01

    def __init__(self, bench: Bench, engine: Engine, added_f: float, tunes_load: bool) -> None:
        self._bench, self._engine, self._tunes_load = bench, engine, tunes_load
        self._added_f = math.inf if tunes_load else added_f
        self._rectifier = ModulatedRectifier(bench, engine)
        self._tone_v = self._rectifier.tone(bench, self._added_f).output_v

    def acceptance(self, offsets_hz: Array) -> Array:
        from scipy.interpolate import pchip_interpolate

        probes_hz = np.linspace(offsets_hz[0], offsets_hz[-1], min(len(offsets_hz), _PROBED_TONES))
        bench, solve = replace(self._bench, smoothed=True), self._engine.solver()
        shares = np.array([0.0, 0.25, 0.5, 0.75, 0.9, 1.0, 1.1, 1.4])
        on_carrier = [0.0] + [
            abs(solve(replace(bench, input_w=bench.input_w * s**2)).output_v) for s in shares[1:]
        ]
        off = [
            abs(solve(replace(bench, frequency_hz=bench.frequency_hz + hz)).output_v)
            for hz in probes_hz
        ]
        found = np.interp(off, np.maximum.accumulate(on_carrier), shares)
        return pchip_interpolate(probes_hz, found, offsets_hz)

    def _best_point(self, input_w: Array) -> tuple[float, float]:
        lattice = self._rectifier.lattice

        def loss(log_share: float) -> float:
            volts = self._tone_v * math.exp(log_share)
            return -volts * float(lattice.current_a(input_w, volts).mean())

        # A slow walk, since the lattice is simulated wherever it is looked at.
        at, step = 0.0, 0.25 if loss(0.25) < loss(0.0) else -0.25
        while abs(at) < math.log(_LOAD_REACH) and loss(at + step) < loss(at):
            at += step
        found = minimize_scalar(loss, bounds=(at - 0.25, at + 0.25), options={"xatol": 2e-3})
        volts = self._tone_v * math.exp(found.x)
        return volts, -found.fun / volts

    def output(self, spacing_hz: float) -> Output:
        lattice, load_ohm = self._rectifier.lattice, self._bench.load_ohm
        if self._tunes_load:
            return steady_output(lattice.current_a, self._best_point)
        farad = self._rectifier.farad + self._added_f

        def respond(input_w: Array) -> Array:
            return lattice.respond(input_w, 1 / spacing_hz, farad, load_ohm, self._tone_v).output_v

        return resistor_output(lattice.current_a, respond, load_ohm, farad * spacing_hz)

    def judge(self, envelope: Envelope, input_w: float) -> dict[str, float | str]:
        bench, fine = replace(self._bench, input_w=input_w), envelope.resolved()
        if self._tunes_load:
            volts, amps = self._best_point(input_w * fine.powers)
            bench = replace(bench, load_ohm=volts / amps if volts * amps > 0 else bench.load_ohm)
        response = self._rectifier.respond(bench, fine, self._added_f)
        verdict = self._rectifier.judge(bench, envelope, self._added_f)
        if verdict.method == "unchecked":  # Else the whole circuit's envelope has been followed.
            verdict = verdict.settled(self._engine.runner)
        dbm = round(float(w_to_dbm(input_w)), 1)
        return {
            "output_w": (verdict.gain * response.rms_v) ** 2 / bench.load_ohm,
            "output_v": verdict.gain * verdict.shape[0] * float(response.output_v.mean()),
            "load_ohm": bench.load_ohm,
            "stress": response.stress,
            "method": verdict.method,
            "warning": " ".join(method_warnings(envelope.name, [verdict.method], [dbm]))
            * (verdict.method == "unchecked"),
        }
