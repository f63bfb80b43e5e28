"""The surface I(P, V): a rectifier's DC current against RF power and output voltage.

Any load, tracker or storage capacitor follows from it with no more circuit simulation.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cosim.circuits.rectifier import Rectifier
from cosim.circuits.sweeps import Values, as_values, harvest
from cosim.runner import Progress, Runner
from link.units import dbm_to_w

_OPEN_OHM = 1e9
_STEPS_ACROSS_TOP = 40
_FINE_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Surface:
    """Simulated on a grid, and a bicubic spline between its points. It is not extrapolated."""

    table: pd.DataFrame
    """As `cosim.harvest` returns it for `held_v`, and as `surface.csv`."""

    @functools.cached_property
    def _grid(self) -> pd.DataFrame:
        return self.table.pivot_table(index="input_dbm", columns="held_v", values="output_a")

    @property
    def input_w(self) -> NDArray[np.float64]:
        return dbm_to_w(self._grid.index)

    @property
    def output_v(self) -> NDArray[np.float64]:
        return self._grid.columns.to_numpy(float)

    @property
    def grid_a(self) -> NDArray[np.float64]:
        """The simulated currents, shape (powers, voltages)."""
        return self._grid.to_numpy()

    @functools.cached_property
    def _spline(self) -> Callable[..., np.ndarray]:
        from scipy.interpolate import RectBivariateSpline

        # Against amplitude the current is a parabola at low power and near a line at high power.
        degrees = [min(3, size - 1) for size in self.grid_a.shape]
        return RectBivariateSpline(
            np.sqrt(self.input_w), self.output_v, self.grid_a, kx=degrees[0], ky=degrees[1]
        ).ev

    def current_a(self, input_w: ArrayLike, output_v: ArrayLike) -> NDArray[np.float64]:
        """The DC current out of the rectifier, negative above its open-circuit voltage."""
        for name, values, known in [
            ("input_w", input_w, self.input_w),
            ("output_v", output_v, self.output_v),
        ]:
            slack = 1e-9 * np.abs(known[[0, -1]])
            if not np.all(
                (known[0] - slack[0] <= np.asarray(values)) & (values <= known[-1] + slack[1])
            ):
                raise ValueError(
                    f"{name} must be within the surface, {known[0]:g} to {known[-1]:g}"
                )
        return self._spline(np.sqrt(input_w), output_v)

    def _fine(self, input_w: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        positions = np.linspace(0, len(self.output_v) - 1, _FINE_STEPS)
        volts = np.interp(positions, np.arange(len(self.output_v)), self.output_v)
        return volts, self.current_a(np.asarray(input_w, dtype=float)[..., None], volts)

    def best(self, input_w: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The voltage and the power of the maximum-power point."""
        volts, amps = self._fine(input_w)
        return volts[(volts * amps).argmax(axis=-1)], (volts * amps).max(axis=-1)

    def loaded_v(self, input_w: ArrayLike, load_ohm: float) -> NDArray[np.float64]:
        """The output voltage into a resistor beside a large capacitor; NaN if off the surface."""
        volts, amps = self._fine(input_w)
        surplus_a = amps - volts / load_ohm
        above = (surplus_a <= 0).argmax(axis=-1)
        low_a, high_a = (
            np.take_along_axis(surplus_a, i[..., None], -1)[..., 0] for i in (above - 1, above)
        )
        crossing_v = volts[above] + (volts[above] - volts[above - 1]) * high_a / (low_a - high_a)
        return np.where(above > 0, crossing_v, np.nan)


def _voltages(open_v: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to the highest open-circuit voltage, closer together where the lowest ones lie."""
    top_v = open_v[np.abs(open_v).argmax()]
    lowest = max(np.abs(open_v).min() / abs(top_v), 1e-4)
    shares = [0.0]
    while shares[-1] < 1:
        shares.append(shares[-1] + min(max(lowest / 8, shares[-1] / 5), 1 / _STEPS_ACROSS_TOP))
    return np.array([float(f"{1.001 * top_v * share / shares[-1]:.5g}") for share in shares])


def surface(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: Values,
    output_v: Values | None = None,
    temperature_c: float = 27.0,
    parameters: Mapping[str, float] | None = None,
    source: complex | str | Path = 50.0,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Surface:
    """I(P, V), by default at voltages from short to open circuit. See `harvest` for the rest."""
    if not isinstance(circuit, Rectifier):
        circuit = Rectifier(circuit, runner=Runner(jobs, cache, progress))
    powers_dbm = np.unique(as_values("input_dbm", input_dbm))
    if len(powers_dbm) < 2:
        raise ValueError("a surface needs at least two powers; for one, use harvest with held_v")
    sweep = functools.partial(
        harvest,
        circuit,
        frequency_hz=float(frequency_hz),
        input_dbm=powers_dbm,
        temperature_c=float(temperature_c),
        parameters={name: float(value) for name, value in (parameters or {}).items()},
        source=source,
        engine=engine,
        jobs=jobs,
        cache=cache,
        progress=progress,
    )
    if output_v is None:
        output_v = _voltages(sweep(load_ohm=_OPEN_OHM)["output_v"].to_numpy())
    if len(volts := np.unique(as_values("output_v", output_v))) < 2:
        raise ValueError("a surface needs at least two output voltages")
    return Surface(sweep(held_v=volts))
