"""A rising output, and the times that are read from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RISE = 0.9
BAND = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Rise:
    """The output from cold, as its mean over a cycle, so that ripple does not count."""

    time_s: NDArray[np.float64]
    output_v: NDArray[np.float64]
    final_v: float
    method: str
    error: float = 0.0
    """The method's own estimate of the relative error in the times, beside a full transient."""

    @property
    def rise90_s(self) -> float:
        """When the output first reaches 90 % of its final value."""
        share = self.output_v / self.final_v
        after = int(np.argmax(share >= RISE))
        return self._crossing(after - 1, RISE) if share[after] >= RISE else np.nan

    @property
    def settle_s(self) -> float:
        """From when it stays within 2 % of its final value."""
        off = self.output_v / self.final_v - 1
        outside = np.flatnonzero(np.abs(off) > BAND)
        if not outside.size:
            return 0.0
        last = outside[-1]
        return (
            self._crossing(last, 1 + BAND * np.sign(off[last])) if last < off.size - 1 else np.nan
        )

    def _crossing(self, before: int, share: float) -> float:
        if before < 0:
            return 0.0
        (t0, t1), (v0, v1) = self.time_s[before : before + 2], self.output_v[before : before + 2]
        return float(t0 + (t1 - t0) * (share * self.final_v - v0) / (v1 - v0))
