"""What every harvester is: a function from RF watts to DC watts, and what else is known of it."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.errors import InputError
from cosim.harvesters.tensors import by_differences, is_tensor
from link.units import dbm_to_w

if TYPE_CHECKING:
    from torch import Tensor

    from link.storage.store import ColdStart, Sampling

Array = NDArray[np.float64]
OfPower = Callable[[Array], Array]
"""A quantity against available RF power in watts."""
Kind = Literal["circuit", "table", "linear", "logistic", "function"]

_SURVEYED_W = dbm_to_w(np.linspace(-60, 30, 1801))
"""Where the peak and the over-stress of a harvester that has no samples are looked for."""


def checked_power_w(rf_power_w: ArrayLike) -> Array:
    """`rf_power_w` as an array, unless it is plainly a level in dBm or a complex gain."""
    if np.iscomplexobj(rf_power_w):
        raise InputError(
            "a harvester takes RF power in watts, got complex numbers: a gain h scales the power "
            "by abs(h) ** 2"
        )
    power_w = np.asarray(rf_power_w, dtype=float)
    if (power_w < 0).any():
        lowest_w = np.nanmin(power_w)
        raise InputError(
            f"a harvester takes RF power in watts, which cannot be negative, got {lowest_w:g}. "
            f"If that is in dBm, it is {dbm_to_w(lowest_w):.3g} W"
        )
    return power_w


class Harvester:
    """A memoryless map from available RF power to DC power: call it with watts.

    `cosim.harvester` makes one, and `cosim.as_harvester` makes one of any function. A subclass
    defines `dc_power_w`. Each attribute is optional, and is None or empty where it is not known.

    Attributes
    ----------
    name, kind : str
        What reports call it, and one of "circuit", "table", "linear", "logistic" or "function".
    breaks_w : ndarray
        The RF powers at which the curve has a step or a corner, increasing.
    span_w : (float, float) or None
        The RF powers between which it was simulated or measured. Below them the output follows the
        square law, and above them it is constant.
    device_stress : callable or None
        Against RF power: the highest peak voltage of any device over its rating.
    settling_s : callable or None
        Against RF power: the time to come within 2 % of the steady state.
    rectifier_w, rectifier_v : callable or None
        Against RF power: the DC power and voltage ahead of the converter.
    input_ohm, source_ohm : callable or None, and complex
        Against RF power: the large-signal impedance at the carrier. The antenna's.
    current_a : callable or None
        I(P, V): the rectifier's DC current against RF power in watts and output voltage.
    cold_start : callable or None
        Of a store's capacitance: the `ColdStart` that says how it is charged from empty.
    hold_s : callable or None
        Returns the time constant with which the rectifier's capacitor leaks while there is no RF.
    sampling : callable or None
        Returns the `link.Sampling` of a charger that sets its input voltage now and then.
    settings : mapping
        What a simulation chose for itself, such as the converter's timing.
    files, notes, warnings : tuple
        The files that it was read from, the choices that were made, and reasons for doubt.
    """

    name: str = "harvester"
    kind: Kind = "function"
    breaks_w: Array = np.empty(0)
    span_w: tuple[float, float] | None = None
    device_stress: OfPower | None = None
    settling_s: OfPower | None = None
    rectifier_w: OfPower | None = None
    rectifier_v: OfPower | None = None
    input_ohm: Callable[[Array], NDArray[np.complex128]] | None = None
    source_ohm: complex = 50.0
    current_a: Callable[[ArrayLike, ArrayLike], Array] | None = None
    cold_start: "Callable[[float], ColdStart] | None" = None
    hold_s: Callable[[], float] | None = None
    sampling: "Callable[[], Sampling] | None" = None
    settings: Mapping[str, float] = MappingProxyType({})
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @overload
    def __call__(self, rf_power_w: "Tensor") -> "Tensor": ...

    @overload
    def __call__(self, rf_power_w: ArrayLike) -> Array: ...

    def __call__(self, rf_power_w: Any) -> Any:
        """DC power in watts, never negative, with the shape of `rf_power_w`.

        A torch tensor gives a tensor on the same device, with its gradient.
        """
        if not is_tensor(rf_power_w):
            return self.dc_power_w(checked_power_w(rf_power_w))
        if rf_power_w.is_complex() or (rf_power_w < 0).any():
            checked_power_w(rf_power_w.detach().flatten().tolist())
        # Half precision cannot hold a microwatt.
        is_wide = rf_power_w.is_floating_point() and rf_power_w.element_size() >= 4
        return self.tensor_power_w(rf_power_w if is_wide else rf_power_w.float())

    def tensor_power_w(self, rf_power_w: "Tensor") -> "Tensor":
        """`dc_power_w` in torch. A subclass that has no formula for it gets differences."""
        return by_differences(self.dc_power_w, rf_power_w)

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        """DC power in watts, never negative, with the shape of `rf_power_w`."""
        raise NotImplementedError

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        """As `dc_power_w`, but negative where the harvester draws more than it delivers."""
        return self.dc_power_w(rf_power_w)

    @property
    def idle_w(self) -> float:
        """What the harvester draws from its store while there is no RF."""
        return max(0.0, -float(self.net_power_w(0.0)))

    def peak(self) -> tuple[float, float]:
        """The RF power at which efficiency is highest (NaN if at all), and that efficiency."""
        input_w = self._surveyed_w()
        pce = self.dc_power_w(input_w) / input_w
        best = int(pce.argmax())
        is_flat = np.allclose(pce, pce[best], rtol=1e-12, atol=0)
        return math.nan if is_flat else float(input_w[best]), float(pce[best])

    def overstress_edges_w(self) -> Array:
        """The RF powers at which over-stress begins and ends, in turn, from the lowest up."""
        if self.device_stress is None:
            return np.empty(0)
        input_w = self._surveyed_w()
        excess, log_w = self.device_stress(input_w) - 1, np.log(input_w)
        at = np.flatnonzero(np.diff(excess > 0))
        edges_w = np.exp(log_w[at] - excess[at] * np.diff(log_w)[at] / np.diff(excess)[at])
        return np.append(0.0, edges_w) if excess[0] > 0 else edges_w

    def _surveyed_w(self) -> Array:
        if self.span_w is not None:
            return self.breaks_w
        return np.union1d(_SURVEYED_W, self.breaks_w[self.breaks_w > 0])
