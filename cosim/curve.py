"""A harvester as a sampled curve of DC power against RF power."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, kw_only=True)
class HarvestCurve:
    """Samples joined by straight lines in efficiency against log power.

    That keeps the efficiency between its samples, so never above 1. Below the first sample the
    output follows the square law, and above the last it is constant.
    """

    input_w: NDArray[np.float64]
    """Available RF power, increasing."""
    output_w: NDArray[np.float64]
    """DC power delivered."""

    def dc_power_w(self, rf_power_w: ArrayLike) -> NDArray[np.float64]:
        """DC power in watts, with the shape of `rf_power_w`."""
        rf_power_w = np.asarray(rf_power_w, dtype=float)
        inside_w = np.clip(rf_power_w, self.input_w[0], self.input_w[-1])
        pce = np.interp(np.log(inside_w), np.log(self.input_w), self.output_w / self.input_w)
        return pce * inside_w * np.minimum(rf_power_w / inside_w, 1) ** 2
