"""What the compiled loops share.

Samples are single-precision complex, with time or subcarrier as the last axis, which is the one
that the loops vectorise over. numba's cache sees only changes to a kernel's own file: after editing
a function that other files compile in, delete their `__pycache__`.
"""

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.compiling import compiled

Samples = NDArray[np.complex64]
Labels = NDArray[np.uint8]
Singles = NDArray[np.float32]
f32 = np.float32

# glibc returns freed arrays to the system, and faults their pages in again for the next batch,
# until a larger block has been freed (mallopt(3), M_MMAP_THRESHOLD). This one is never touched.
np.empty(31 * 2**20, np.uint8)

_OPTIONS = {"fastmath": {"contract", "nsz", "reassoc"}, "error_model": "numpy"}
kernel = compiled(**_OPTIONS)
# For scalar functions that become part of a kernel's loop.
inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def as_samples(values: ArrayLike) -> Samples:
    """`values` in the one layout that the kernels are compiled for, copied only if need be."""
    if isinstance(values, np.ndarray) and values.dtype == np.complex64 and values.flags.carray:
        return values
    return np.require(values, np.complex64, ["C", "W"])


@inlined
def phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Cosine and sine of 2π·`turns`, for |turns| ≤ 1/2, within 1e-6 and without a branch."""
    x = turns * f32(np.pi / 2)
    xx = x * x
    sine = x + x * xx * (f32(-1 / 6) + xx * (f32(1 / 120) + xx * (f32(-1 / 5040) + xx * _S9)))
    cosine = f32(1) + xx * (f32(-1 / 2) + xx * (f32(1 / 24) + xx * (f32(-1 / 720) + xx * _C8)))
    half_sine, half_cosine = f32(2) * sine * cosine, f32(1) - f32(2) * sine * sine
    return f32(1) - f32(2) * half_sine * half_sine, f32(2) * half_sine * half_cosine


_S9, _C8 = f32(1 / 362880), f32(1 / 40320)
