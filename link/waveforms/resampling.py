"""Samples at another rate."""

from fractions import Fraction

import numpy as np

from link.errors import InputError
from link.kernels import Samples

_MOST_RESAMPLED = 2**26


def resample(samples: Samples, from_hz: float, to_hz: float) -> Samples:
    """Samples (..., n) at another rate, less whatever lies outside its band."""
    if from_hz == to_hz:
        return samples
    from scipy.signal import resample_poly

    ratio = Fraction(to_hz / from_hz).limit_denominator(10_000)
    if not 1e-3 <= ratio <= 1e3 or samples.size * ratio > _MOST_RESAMPLED:
        raise InputError(
            f"{samples.size:,} samples at {from_hz:g} Hz cannot be brought to {to_hz:g} Hz: the "
            f"limits are a factor of 1,000 and {_MOST_RESAMPLED:,} samples"
        )
    return resample_poly(samples, *ratio.as_integer_ratio(), axis=-1).astype(np.complex64)
