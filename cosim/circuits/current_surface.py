"""The surface I(P, V): a rectifier's DC current against RF power and output voltage.

Any load, tracker or storage capacitor follows from it with no more circuit simulation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.sweeps import MAX_POINTS, tabulate
from cosim.errors import InputError
from cosim.harvesters.base import checked_power_w
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from link.brief import brief, brief_html
from link.units import dbm_to_w
from netlists.steady.bench import Bench

_LOWEST_W = 1e-9
_OPEN_OHM = 1e8
_SHARES = np.linspace(0, 1, 26)
_FINE_STEPS = 2000
_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Surface:
    """A rectifier's DC current against RF power and output voltage, I(P, V).

    `cosim.surface` returns one. It is a bicubic spline through the simulated grid, and refuses to
    extrapolate.

    Attributes
    ----------
    table : DataFrame
        As ``surface.csv``: the columns of `cosim.harvest` for each ``input_dbm`` and ``held_v``.
    """

    table: pd.DataFrame

    __repr__ = brief
    _repr_html_ = brief_html

    @functools.cached_property
    def input_w(self) -> NDArray[np.float64]:
        """The available RF powers of the grid in watts, shape (powers,)."""
        return dbm_to_w(self.table["input_dbm"].unique())

    @functools.cached_property
    def grid_v(self) -> NDArray[np.float64]:
        """The output voltages of the grid, shape (powers, voltages)."""
        return self.table["held_v"].to_numpy().reshape(len(self.input_w), -1)

    @functools.cached_property
    def grid_a(self) -> NDArray[np.float64]:
        """The DC currents in amperes at `grid_v`, shape (powers, voltages)."""
        return self.table["output_a"].to_numpy().reshape(self.grid_v.shape)

    @property
    def _shares(self) -> NDArray[np.float64]:
        return self.grid_v[-1] / self.grid_v[-1, -1]

    @functools.cached_property
    def _splines(self) -> tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]:
        """The last voltage against log power, and the current over the power against both."""
        from scipy.interpolate import RectBivariateSpline, make_interp_spline

        log_w, last_v = np.log(self.input_w), self.grid_v[:, -1]
        across, along = (min(3, size - 1) for size in self.grid_a.shape)
        log_v = make_interp_spline(log_w, np.log(np.abs(last_v)), across)
        per_w = self.grid_a / self.input_w[:, None]
        current = RectBivariateSpline(log_w, self._shares, per_w, kx=across, ky=along)
        return lambda at: np.copysign(np.exp(log_v(at)), last_v[-1]), current.ev

    def current_a(self, input_w: ArrayLike, output_v: ArrayLike) -> NDArray[np.float64]:
        """The DC current out of the rectifier.

        Parameters
        ----------
        input_w : array_like, shape (...)
            Available RF power in watts, within the grid.
        output_v : array_like, shape (...)
            The output voltage, within the grid. It is broadcast against `input_w`.

        Returns
        -------
        ndarray, shape (...)
            Amperes, negative above the open-circuit voltage.
        """
        input_w, (last_v, current) = np.asarray(input_w, dtype=float), self._splines
        low_w, high_w = self.input_w[[0, -1]]
        if not np.all((low_w * (1 - _SLACK) <= input_w) & (input_w <= high_w * (1 + _SLACK))):
            raise InputError(f"input_w must be within the surface, {low_w:g} to {high_w:g}")
        share = np.asarray(output_v) / last_v(np.log(input_w))
        if not np.all((self._shares[0] - _SLACK <= share) & (share <= 1 + _SLACK)):
            raise InputError("output_v must be within the surface, which has the voltages `grid_v`")
        return input_w * current(np.log(input_w), share)

    def _fine(self, input_w: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        input_w = np.asarray(input_w, dtype=float)[..., None]
        volts = self._splines[0](np.log(input_w)) * np.linspace(self._shares[0], 1, _FINE_STEPS)
        return volts, self.current_a(input_w, volts)

    def best(self, input_w: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The maximum power point, which ideal MPPT would find.

        Parameters
        ----------
        input_w : array_like, shape (...)
            Available RF power in watts, within the grid.

        Returns
        -------
        output_v, output_w : ndarray, shape (...)
            The output voltage and the DC power there.
        """
        volts, amps = self._fine(input_w)
        return _at(volts, (volts * amps).argmax(axis=-1)), (volts * amps).max(axis=-1)

    def loaded_v(self, input_w: ArrayLike, load_ohm: float) -> NDArray[np.float64]:
        """The output voltage into a resistor with a large capacitor across it.

        Parameters
        ----------
        input_w : array_like, shape (...)
            Available RF power in watts, within the grid.
        load_ohm : float
            The resistor. It may be 0 or infinite.

        Returns
        -------
        ndarray, shape (...)
            The voltage that solves I(P, V) = V / R.
        """
        if not load_ohm >= 0:
            raise InputError(f"load_ohm cannot be negative, got {load_ohm}")
        volts, amps = self._fine(input_w)
        if load_ohm == 0 and self._shares[0] <= 0:
            return np.zeros(volts.shape[:-1])
        surplus_a = (amps - volts / max(load_ohm, _SLACK)) * np.sign(self.grid_v[-1, -1])
        past = (surplus_a <= 0).argmax(axis=-1)
        if self._ends_open:
            # The last voltage is that of a very large load, and a larger one lies just past it.
            past = np.where(surplus_a.min(axis=-1) > 0, _FINE_STEPS - 1, past)
        if not np.all(past > 0):
            raise InputError(
                f"the voltage into {load_ohm:g} ohm is outside the surface, which has the voltages "
                "`grid_v`"
            )
        before_a, past_a = _at(surplus_a, past - 1), _at(surplus_a, past)
        step_v = _at(volts, past) - _at(volts, past - 1)
        return _at(volts, past) + step_v * past_a / (before_a - past_a)

    @property
    def _ends_open(self) -> bool:
        slack_a = 1e-3 * np.abs(self.grid_a).max(axis=1)
        return bool(np.all(np.abs(self.grid_a[:, -1] - self.grid_v[:, -1] / _OPEN_OHM) <= slack_a))


def _at(rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    return np.take_along_axis(rows, np.asarray(index)[..., None], -1)[..., 0]


@accepts_runner
def surface(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: Values,
    output_v: Values | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Surface:
    """Simulate a rectifier's DC current against RF power and output voltage.

    The output into any load, and the maximum power point, follow from the result with no more
    simulation.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz : float
        The carrier frequency.
    input_dbm : array_like or str
        At least two available powers.
    output_v : array_like or str, optional
        The voltages at which the output is held. By default each power has 26, from short circuit
        to its own open circuit. Higher voltages give the reverse current, though a cross-coupled
        rectifier oscillates there.
    temperature_c, parameters, source, engine : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Surface
        The simulated grid, with methods that interpolate it.

    Examples
    --------
    >>> found = surface("doubler", frequency_hz=900e6, input_dbm="-30:0:2")  # doctest: +SKIP
    >>> best_v, best_w = found.best(50e-6)  # doctest: +SKIP
    """
    runner = Runner(jobs, cache, progress)
    solver = Engine(engine, runner)
    rectifier = Rectifier.of(circuit, runner)
    powers_dbm = np.unique(as_values("input_dbm", input_dbm))
    volts = _SHARES if output_v is None else np.unique(as_values("output_v", output_v))
    if min(len(powers_dbm), len(volts)) < 2 or len(powers_dbm) * len(volts) > MAX_POINTS:
        raise InputError(
            f"a surface needs two powers and two voltages, and at most {MAX_POINTS:,} points"
        )
    opened = Bench(
        circuit=rectifier.circuit(frequency_hz, parameters),
        frequency_hz=frequency_hz,
        input_w=1.0,
        load_ohm=_OPEN_OHM,
        smoothed=True,
        source_ohm=rectifier.source(source),
        temperature_c=float(rectifier.condition("temperature_c", temperature_c)),
    )
    check_antenna([replace(opened, input_w=w, load_ohm=0.0) for w in dbm_to_w(powers_dbm)], solver)
    return _simulate(opened, powers_dbm, None if output_v is None else volts, solver)


def _simulate(
    opened: Bench, powers_dbm: np.ndarray, output_v: np.ndarray | None, solver: Engine
) -> Surface:
    volts = _SHARES if output_v is None else output_v
    rows = [replace(opened, input_w=power_w) for power_w in dbm_to_w(powers_dbm).tolist()]
    if output_v is None:
        grid_v = np.outer([point.output_v for point in solver.solve(rows)], _SHARES)
        if not np.all(grid_v[:, -1] * grid_v[-1, -1] > 0):
            raise InputError("the output is zero or changes sign over these powers; give output_v")
    else:
        grid_v = np.tile(volts if volts[-1] >= -volts[0] else volts[::-1], (len(rows), 1))
    benches = [
        replace(row, load_ohm=0.0, load_v=held_v, smoothed=False)
        for row, own_v in zip(rows, grid_v.tolist(), strict=True)
        for held_v in own_v
    ]
    grid = {"temperature_c": opened.temperature_c, "frequency_hz": opened.frequency_hz}
    axes = {"held_v": grid_v.ravel(), "input_dbm": powers_dbm.repeat(len(volts))}
    table = tabulate(pd.DataFrame(grid | axes), benches, solver)
    table.attrs["warnings"] = list(opened.circuit.warnings)
    return Surface(table)


@dataclass(frozen=True)
class LazySurface:
    """`Surface.current_a` of a rectifier, simulated over the decades that are asked for."""

    bench: Bench
    """At the highest power that may be asked for."""
    engine: str
    runner: Runner
    _decades: dict[int, Surface] = field(default_factory=dict, repr=False, compare=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy leaves the decades behind, so that its bytes do not depend on earlier calls."""
        return type(self), (self.bench, self.engine, self.runner)

    def __call__(self, input_w: ArrayLike, output_v: ArrayLike) -> NDArray[np.float64]:
        input_w, output_v = np.broadcast_arrays(checked_power_w(input_w), output_v)
        if not np.all((input_w >= _LOWEST_W) & (input_w <= self.bench.input_w * (1 + _SLACK))):
            raise InputError(f"input_w must be from {_LOWEST_W:g} to {self.bench.input_w:g}")
        decades = np.ceil(np.log10(input_w) - _SLACK / 10).astype(int)
        amps = np.empty(input_w.shape)
        for decade in np.unique(decades).tolist():
            at = decades == decade
            amps[at] = self._decade(decade).current_a(input_w[at], output_v[at])
        return amps

    def _decade(self, decade: int) -> Surface:
        if decade not in self._decades:
            opened = replace(self.bench, load_ohm=_OPEN_OHM, smoothed=True)
            powers_dbm = 10.0 * decade + np.arange(20, 31)
            solver = Engine(self.engine, self.runner)
            self._decades[decade] = _simulate(opened, powers_dbm, None, solver)
        return self._decades[decade]
