"""The SNR that a code needs on one channel matrix, found by decoding."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_count
from link.codes.dvbs2 import Dvbs2Code
from link.errors import InputError
from link.kernels import as_samples
from link.noise import new_stream
from link.spatial.information import check_channels, information_moments
from link.spatial.links import frame_errors
from link.spatial.modem import SpatialModem

TARGET_BER = 1e-4
FRAMES = 50
STEP_DB = 0.02
LOWEST_DB, HIGHEST_DB = -40.0, 60.0
"""The reach of the search, for a matrix whose entries have a mean power of 1."""
_FIRST_STRIDE = 2


def _lowest_true(holds: Callable[[int], bool], start: int, least: int, most: int) -> int:
    """The level, sought outwards from `start`, that holds while the one below it does not.

    Nothing is taken to hold below `least`, and all above `most`.
    """
    low, high, level, stride = least - 1, most + 1, start, _FIRST_STRIDE
    while high - low > 1:
        level = level if low < level < high else (low + high) // 2
        if holds(level):
            high, level = level, level - stride
        else:
            low, level = level, level + stride
        stride *= 2
    return high


def meets_target(
    h: ArrayLike,
    snr_db: float,
    code: Dvbs2Code,
    modem: SpatialModem,
    rng: np.random.Generator,
    *,
    frames: int = FRAMES,
) -> bool:
    """Whether `frames` random frames over the matrix `h` (rx, tx) meet `TARGET_BER`."""
    channel, stream = as_samples(_one_matrix(h)[..., None]), new_stream(rng)
    counts = (frame_errors(code, modem, channel, snr_db, stream) for _ in range(frames))
    return all(total <= TARGET_BER * frames * code.k for total in itertools.accumulate(counts))


def _one_matrix(h: ArrayLike) -> np.ndarray:
    h, _ = check_channels(h, 0)
    if h.ndim != 2:
        raise InputError(f"h must be one matrix (rx, tx), got shape {h.shape}")
    return h


def decoding_threshold_db(
    h: ArrayLike,
    code: Dvbs2Code,
    modem: SpatialModem,
    rng: np.random.Generator,
    *,
    frames: int = FRAMES,
) -> float:
    r"""Find by decoding the lowest SNR at which a code meets a BER of 1e-4 on one channel.

    The channel is :math:`y = \sqrt{\gamma} H x + w`, with symbols and noise of unit variance.

    Parameters
    ----------
    h : array_like, shape (rx, tx)
        The channel matrix.
    code : Dvbs2Code
        The code, which is used behind an `Interleaver`.
    modem : SpatialModem
        The constellation, with `tx` antennas.
    rng : numpy.random.Generator
        The source of the random draws.
    frames : int, default 50
        The number of random frames over which the target must be met. Fifty cannot resolve a frame
        error rate much under 2 %, and leave a standard deviation of about 0.03 dB between repeats.

    Returns
    -------
    float
        :math:`\gamma` in dB, found in steps of 0.02 dB: one step lower, decoding missed the target.
        It is infinite if no SNR will do, as can happen when two columns of `h` are equal.

    Notes
    -----
    Mutual information only says where to start. A frame keeps its noise as the SNR changes, and
    once it is free of errors it is taken to stay so at higher SNRs, so few are decoded twice.
    """
    require_count(10**6, frames=frames)
    h = _one_matrix(h)
    if not (size := math.sqrt(np.mean(np.abs(h) ** 2))):
        return math.inf
    channel, allowed = as_samples(h[..., None] / size), TARGET_BER * frames * code.k
    least, most = round(LOWEST_DB / STEP_DB), round(HIGHEST_DB / STEP_DB)
    streams = [new_stream(rng) for _ in range(frames)]

    @functools.cache
    def errors(frame: int, level: int) -> int:
        return frame_errors(code, modem, channel, level * STEP_DB, streams[frame].copy())

    def passes(level: int) -> bool:
        return sum(errors(frame, level) for frame in faulty) <= allowed

    def has_information(level: int) -> bool:
        information = information_moments(channel[..., 0], level * STEP_DB, modem)[0]
        return information >= code.threshold_information

    faulty = [0]
    level = _lowest_true(passes, _lowest_true(has_information, 0, least, most), least, most)
    for frame in range(1, frames):
        if level <= most and errors(frame, level):
            faulty = [*(old for old in faulty if errors(old, level)), frame]
            level = _lowest_true(passes, level, level, most)
    return level * STEP_DB - 20 * math.log10(size) if level <= most else math.inf
