"""Power amplifiers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_positive, require_within
from link.kernels import Samples, as_samples, f32, kernel


@kernel
def _second_order(signal: Samples, scale: float, out: Samples) -> None:
    """The usual smoothness of 2, which needs only square roots."""
    for n in range(signal.size):
        x = signal[n]
        drive = (x.real * x.real + x.imag * x.imag) * f32(scale)
        larger = max(drive, f32(1))
        ratio = min(drive, f32(1)) / larger
        gain = f32(1) / np.sqrt(larger * np.sqrt(f32(1) + ratio * ratio))
        out[n] = complex(gain * x.real, gain * x.imag)


@dataclass(frozen=True)
class Rapp:
    r"""Rapp's model of a solid-state power amplifier.

    .. math:: y = \frac{x}{\left(1 + (|x| / A)^{2p}\right)^{1/2p}}

    Small signals have unit gain. The model is memoryless, and has AM/AM distortion but no AM/PM.

    Parameters
    ----------
    backoff_db : float
        The input back-off: the saturation power :math:`A^2` over the mean input power.
    smoothness : float, default 2
        The exponent :math:`p`. A large one gives a hard limiter.

    Examples
    --------
    >>> import link
    >>> print(f"{abs(link.Rapp(backoff_db=0).amplify([1])[0]):.3f}")
    0.841
    """

    backoff_db: float
    smoothness: float = 2.0

    def __post_init__(self) -> None:
        require_positive(smoothness=self.smoothness)
        require_within(-100, 100, backoff_db=self.backoff_db)

    def amplify(self, signal: ArrayLike, mean_power: float = 1.0) -> Samples:
        """Pass a signal through the amplifier.

        Parameters
        ----------
        signal : array_like, shape (...)
            The complex envelope.
        mean_power : float, default 1
            The nominal mean power of `signal`, to which the back-off refers. It is not measured.

        Returns
        -------
        ndarray of complex64, shape (...)
        """
        require_positive(mean_power=mean_power)
        signal, p = as_samples(signal), float(self.smoothness)
        scale = 10 ** (-self.backoff_db / 10) / mean_power
        if p == 2:
            out = np.empty_like(signal)
            _second_order(signal.reshape(-1), scale, out.reshape(-1))
            return out
        drive = np.abs(signal) ** 2 * np.float32(scale)
        # Taking out the larger term keeps a hard limiter's high powers from overflowing.
        larger = np.maximum(drive, 1)
        softness = (1 + (np.minimum(drive, 1) / larger) ** p) ** (-0.5 / p)
        return signal * (softness / np.sqrt(larger))
