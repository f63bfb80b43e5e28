"""What every harvester is: a function from RF watts to DC watts, and what else is known of it."""

from __future__ import annotations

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
    """A memoryless model of an energy harvester: call it with RF watts to get DC watts.

    `cosim.harvester` makes one from a circuit, a table or a formula, and `cosim.as_harvester` makes
    one from any function. To write your own class, define `dc_power_w`. Each attribute is optional,
    and is None or empty where it is not known.

    Attributes
    ----------
    name : str
        What reports call it.
    kind : {"circuit", "table", "linear", "logistic", "function"}
        What it was made from.
    breaks_w : ndarray, shape (breaks,)
        The RF powers in watts at which the curve has a step or a corner, increasing.
    span_w : tuple of float or None
        The lowest and the highest RF power at which it was simulated or measured. Below this range
        the output follows the square law, and above it the output is constant.
    device_stress : callable or None
        Maps RF watts to the highest peak voltage of any device over its rating.
    settling_s : callable or None
        Maps RF watts to the time that the output takes to come within 2 % of its steady state.
    rectifier_w, rectifier_v : callable or None
        Map RF watts to the DC power and the voltage at the converter's input.
    input_ohm : callable or None
        Maps RF watts to the large-signal input impedance at the carrier.
    source_ohm : complex
        The antenna's impedance at the carrier.
    current_a : callable or None
        ``current_a(rf_w, output_v)`` is the rectifier's DC current, I(P, V).
    cold_start : callable or None
        Maps a store's capacitance in farads to the `link.ColdStart` that charges it from empty.
    hold_s : callable or None
        Returns the time constant with which the rectifier's capacitor leaks while there is no RF.
    sampling : callable or None
        Returns the `link.Sampling` of a charger with fractional open-circuit-voltage MPPT.
    settings : mapping
        What a simulation chose for itself, such as the converter's timing.
    files : tuple of Path
        The files that it was read from.
    notes, warnings : tuple of str
        The choices that were made in building it, and any reasons to doubt it.

    Examples
    --------
    >>> class Clipped(Harvester):
    ...     def dc_power_w(self, rf_power_w):
    ...         return np.minimum(0.5 * np.asarray(rf_power_w), 1e-3)
    >>> Clipped()([1e-4, 1.0]).tolist()
    [5e-05, 0.001]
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
    cold_start: Callable[[float], ColdStart] | None = None
    hold_s: Callable[[], float] | None = None
    sampling: Callable[[], Sampling] | None = None
    settings: Mapping[str, float] = MappingProxyType({})
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @overload
    def __call__(self, rf_power_w: Tensor) -> Tensor: ...

    @overload
    def __call__(self, rf_power_w: ArrayLike) -> Array: ...

    def __call__(self, rf_power_w: Any) -> Any:
        """The DC output power.

        Parameters
        ----------
        rf_power_w : array_like or torch.Tensor, shape (...)
            Available RF power in watts. A negative value is refused, since it is probably in dBm.

        Returns
        -------
        ndarray or torch.Tensor, shape (...)
            Watts, never negative. A tensor gives a tensor on the same device, with its gradient.
        """
        if not is_tensor(rf_power_w):
            return self.dc_power_w(checked_power_w(rf_power_w))
        if rf_power_w.is_complex() or (rf_power_w < 0).any():
            checked_power_w(rf_power_w.detach().flatten().tolist())
        # Half precision cannot hold a microwatt.
        is_wide = rf_power_w.is_floating_point() and rf_power_w.element_size() >= 4
        return self.tensor_power_w(rf_power_w if is_wide else rf_power_w.float())

    def tensor_power_w(self, rf_power_w: Tensor) -> Tensor:
        """`dc_power_w` for a torch tensor.

        A harvester that works only in NumPy runs on the CPU, and its gradient is a central
        difference.

        Parameters
        ----------
        rf_power_w : torch.Tensor, shape (...)
            Available RF power in watts.

        Returns
        -------
        torch.Tensor, shape (...)
            DC power in watts.
        """
        return by_differences(self.dc_power_w, rf_power_w)

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        """The DC output power, which a subclass must define.

        Parameters
        ----------
        rf_power_w : array_like, shape (...)
            Available RF power in watts.

        Returns
        -------
        ndarray, shape (...)
            Watts, never negative.
        """
        raise NotImplementedError

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        """The power that the store gains, after all that the harvester itself draws.

        Parameters
        ----------
        rf_power_w : array_like, shape (...)
            Available RF power in watts.

        Returns
        -------
        ndarray, shape (...)
            Watts. It equals `dc_power_w`, but is negative where the harvester drains its store.
        """
        return self.dc_power_w(rf_power_w)

    @property
    def idle_w(self) -> float:
        """The quiescent power in watts that the harvester draws from its store with no RF."""
        return max(0.0, -float(self.net_power_w(0.0)))

    def peak(self) -> tuple[float, float]:
        """The point of highest power conversion efficiency (PCE).

        Returns
        -------
        input_w : float
            The RF power in watts. It is NaN if the efficiency is the same at every power.
        pce : float
            The efficiency there, from 0 to 1.
        """
        input_w = self._surveyed_w()
        pce = self.dc_power_w(input_w) / input_w
        best = int(pce.argmax())
        is_flat = np.allclose(pce, pce[best], rtol=1e-12, atol=0)
        return math.nan if is_flat else float(input_w[best]), float(pce[best])

    def overstress_edges_w(self) -> Array:
        """The RF powers at which a device passes its voltage rating, or comes back within it.

        Returns
        -------
        ndarray, shape (edges,)
            Watts, increasing: over-stress begins at the first, ends at the second, and so on. It is
            empty if no device is over-stressed, or if `device_stress` is not known.
        """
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
