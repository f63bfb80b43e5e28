"""What a measured channel has and Gaussian fading lacks: outliers, and jumps of phase."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from link.errors import InputError
from link.kernels import kernel
from link.prediction.streams import Gains, as_gains

_SCALE_MEMORY = 64
"""The samples over which a typical error fades."""
_UNLIMITED_SAMPLES = 8
_REFERENCE_MEMORY = 4
_SLOPES_A_SUBCARRIER = 16


@kernel
def clip_outliers(observed: Gains, predicted: Gains, limit: float) -> Gains:
    """Each sample (links, steps), pulled to within `limit` typical errors of its prediction.

    This is Huber's rule. The typical error is a running mean of sizes, each of at most twice the
    limit, so an outlier hardly moves it and a lasting change soon does.
    """
    out = observed.copy()
    for link in range(len(out)):
        typical, count = 0.0, 0
        for t in range(1, out.shape[1]):
            innovation = observed[link, t] - predicted[link, t - 1]
            size = abs(innovation)
            if np.isnan(size):
                continue
            count += 1
            if count > _UNLIMITED_SAMPLES and size > limit * typical > 0:
                out[link, t] = predicted[link, t - 1] + innovation * (limit * typical / size)
                size = min(size, 2 * limit * typical)
            typical += (size - typical) / min(count, _SCALE_MEMORY)
    return out


def remove_phase_jumps(observed: ArrayLike, positions: ArrayLike | None = None) -> Gains:
    """Take each packet's own phase and timing off channel estimates (..., subcarriers, steps).

    A receiver locks anew on every packet, which turns all subcarriers by a phase and by a slope
    across them. Both are found for each antenna pair by matching the packet to a running mean of
    those before it, so this is causal. What is left is the channel up to a phase and a delay.

    `positions` are the subcarriers' whole-number indices; evenly spaced by default.
    """
    samples = as_gains(observed)
    if samples.ndim < 2 or samples.shape[-2] < 3:
        raise InputError(f"it takes at least 3 subcarriers, got shape {samples.shape}")
    rows, count = samples.reshape(-1, *samples.shape[-2:]), samples.shape[-2]
    index = np.arange(count) if positions is None else np.asarray(positions).ravel()
    if len(np.unique(index)) != count or index.size != count or np.any(index % 1):
        raise InputError(f"the subcarriers need {count} different whole numbers as their indices")
    index = (index - index.min()).astype(int)
    if index.max() >= 2**16:
        raise InputError(f"the subcarriers' indices span {index.max():,}: give them in tones")
    size = scipy.fft.next_fast_len(_SLOPES_A_SUBCARRIER * (index.max() + 1))
    reference, products = np.zeros(rows.shape[:2], complex), np.zeros((len(rows), size), complex)
    for packet in np.moveaxis(rows, -1, 0):
        products[:, index] = np.nan_to_num(packet) * reference.conj()
        match = np.abs(scipy.fft.fft(products))
        peak = match.argmax(axis=1)[:, None]
        left, top, right = np.take_along_axis(match, (peak + np.arange(-1, 2)) % size, axis=1).T
        offset = (right - left) / np.maximum(4 * top - 2 * left - 2 * right, 1e-300)
        turns = np.exp(-2j * np.pi * (peak + offset[:, None]) / size * index)
        phase = np.angle((products[:, index] * turns).sum(axis=1, keepdims=True))
        packet *= turns * np.exp(-1j * phase)
        reference += np.nan_to_num(packet - reference) / _REFERENCE_MEMORY
    return samples
