"""A harvester as a sampled curve of DC power against RF power."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cosim.harvesters.base import Array, Harvester, checked_power_w
from cosim.harvesters.tensors import interpolated
from link.brief import brief, brief_html

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class HarvestCurve(Harvester):
    """A harvester given by samples of its DC power against RF power.

    The efficiency is interpolated linearly against the power in dBm, which keeps it between its
    samples and so never above 1. Below the first sample the output follows the square law, and
    above the last it is constant.

    Parameters
    ----------
    input_w : array_like, shape (samples,)
        Available RF power in watts, positive and increasing.
    output_w : array_like, shape (samples,)
        The DC power delivered, in watts.
    net_w : ndarray, shape (samples,), optional
        As `output_w`, but negative where the harvester drains its store. The drain is interpolated
        in the same way, and is constant past both ends.

    Examples
    --------
    >>> curve = HarvestCurve(input_w=[1e-5, 1e-3], output_w=[2e-6, 6e-4])
    >>> round(float(curve(1e-4)) / 1e-4, 3)
    0.4
    """

    input_w: Array
    output_w: Array
    net_w: Array | None = None
    name, kind = "sampled curve", "table"

    __repr__ = brief
    _repr_html_ = brief_html

    def __post_init__(self) -> None:
        input_w = checked_power_w(self.input_w)
        span_w = float(input_w[0]), float(input_w[-1])
        output_w = np.asarray(self.output_w, dtype=float)
        vars(self).update(input_w=input_w, output_w=output_w, breaks_w=input_w, span_w=span_w)

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        rf_power_w = checked_power_w(rf_power_w)
        inside_w = np.clip(rf_power_w, self.input_w[0], self.input_w[-1])
        pce = np.interp(np.log(inside_w), np.log(self.input_w), self.output_w / self.input_w)
        return pce * inside_w * np.minimum(rf_power_w / inside_w, 1) ** 2

    def tensor_power_w(self, rf_power_w: "Tensor") -> "Tensor":
        inside_w = rf_power_w.clamp(float(self.input_w[0]), float(self.input_w[-1]))
        pce = interpolated(inside_w.log(), np.log(self.input_w), self.output_w / self.input_w)
        return pce * inside_w * (rf_power_w / float(self.input_w[0])).clamp(max=1) ** 2

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        output_w = self.dc_power_w(rf_power_w)
        if self.net_w is None:
            return output_w
        log_w = np.log(np.maximum(rf_power_w, self.input_w[0]))
        return output_w + np.interp(log_w, np.log(self.input_w), np.minimum(self.net_w, 0))
