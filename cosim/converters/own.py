"""A user's own converter: a SPICE subcircuit, or a data sheet's table of efficiency."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim.converters.efficiency_table import read_efficiency
from cosim.converters.kinds import TABLE_SUFFIXES
from cosim.errors import InputError
from cosim.runner import Runner
from cosim.tables import Choices
from netlists.circuit import Circuit
from netlists.converter.own import clock_s, mean_flows
from netlists.loader.deck import read_deck

_LOWEST_V = 0.01
_LADDER = 1.1


@dataclass(frozen=True)
class EfficiencyTable:
    """Curves of efficiency against input power, one for each input voltage that the table has.

    Below a curve its loss stays what it was at the lowest power, and above it the output does.
    Below the lowest of several voltages the converter is off.
    """

    input_v: tuple[float, ...]
    input_w: tuple[tuple[float, ...], ...]
    efficiency: tuple[tuple[float, ...], ...]

    def output_w(self, input_v: float, input_w: float) -> float:
        if input_w <= 0 or (len(self.input_v) > 1 and input_v < self.input_v[0]):
            return min(input_w, 0.0)
        outputs_w = []
        for powers_w, efficiency in zip(self.input_w, self.efficiency, strict=True):
            inside_w = min(max(input_w, powers_w[0]), powers_w[-1])
            known_w = inside_w * np.interp(math.log(inside_w), np.log(powers_w), efficiency)
            outputs_w.append(known_w + min(input_w - inside_w, 0))
        return float(np.interp(input_v, self.input_v, outputs_w))


def _read_efficiency(path: Path, choices: Choices | None) -> EfficiencyTable:
    rows = read_efficiency(path, choices)
    curves = [curve for _, curve in rows.sort_values("input_w").groupby("input_v")]
    return EfficiencyTable(
        tuple(float(curve["input_v"].iloc[0]) for curve in curves),
        tuple(tuple(curve["input_w"]) for curve in curves),
        tuple(tuple(curve["efficiency"]) for curve in curves),
    )


def read_converter(path: Path, choices: Choices | None = None) -> Circuit | EfficiencyTable:
    """A table if the file is named like one, else a subcircuit with the ports `in out ref`."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _read_efficiency(path, choices)
    circuit = read_deck(path, clocked=True).circuit()
    clock_s(circuit)
    return circuit


class SimulatedConverter:
    """A subcircuit's mean flows, simulated as they are needed on a fixed ladder of voltages."""

    def __init__(self, circuit: Circuit, output_v: float, runner: Runner) -> None:
        self._circuit, self._output_v, self._runner = circuit, output_v, runner
        self._rung = functools.cache(self._simulate)

    def _simulate(self, rung: int) -> np.ndarray:
        input_v = _LOWEST_V * _LADDER**rung
        key = f"converter {self._circuit!r} {input_v!r} {self._output_v!r}"
        flows = self._runner.remember(
            key, lambda: {"flows": mean_flows(self._circuit, input_v, self._output_v)}
        )["flows"]
        if flows[1] > max(1.01 * input_v * flows[0], 0) + 1e-9:
            raise InputError(
                f"{self._circuit.name} gives more power than it takes at {input_v:.3g} V; "
                "feed its drivers from its output, and not from controlled sources"
            )
        return flows

    def _at(self, input_v: float) -> np.ndarray:
        from scipy.interpolate import pchip_interpolate

        if input_v < _LOWEST_V:
            return self._rung(0) * [input_v / _LOWEST_V, 1]
        rungs = int(math.log(input_v / _LOWEST_V, _LADDER)) + np.arange(-1, 3)
        return pchip_interpolate(
            _LOWEST_V * _LADDER**rungs, [self._rung(int(n)) for n in rungs], input_v
        )

    def input_a(self, input_v: float) -> float:
        return float(self._at(input_v)[0])

    def output_w(self, input_v: float) -> float:
        return float(self._at(input_v)[1])
