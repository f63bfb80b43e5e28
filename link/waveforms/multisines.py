"""The literature's multisines for power transfer over a known channel.

Each takes `gains`, the size of the channel at evenly spaced tones after beamforming, and returns
amplitudes whose squares sum to 1. The tones are meant to arrive in phase.
"""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Tones = NDArray[np.complex128]

SECOND_ORDER, FOURTH_ORDER, ANTENNA_OHM = 0.0034, 0.3829, 50.0
"""k₂, k₄ and R of Clerckx and Bayguzina, IEEE Trans. Signal Process. 64(23), 2016."""
_MOST_STEPS = 2000


def beams(channel: Tones) -> tuple[Reals, Tones]:
    """The gains of a channel (tones, antennas), and the weights of unit norm that reach them.

    Whatever one receiving antenna is to get on a tone, this beam delivers it with the least power.
    """
    gains = np.linalg.norm(channel, axis=1)
    is_dead = gains == 0
    weights = channel.conj() / (gains + is_dead)[:, None]
    weights[is_dead, 0] = 1
    return gains, weights


def best_tone(gains: Reals) -> Reals:
    """All the power on the strongest tone, which is best for a linear harvester."""
    return np.eye(len(gains))[gains.argmax()]


def scaled_matched_filter(gains: Reals, exponent: float = 3.0) -> Reals:
    """Amplitudes in proportion to a power of the gains; 1 is the matched filter."""
    amplitudes = (gains / gains.max()) ** exponent
    return amplitudes / np.linalg.norm(amplitudes)


def fourth_order_a(received: NDArray, power_w: float) -> float:
    """k₂R·E[y²] + k₄R²·E[y⁴], for tones of complex amplitudes `received` times √`power_w`."""
    powers_w = power_w * np.abs(np.fft.fft(received, 2 * len(received))) ** 2
    squared = ANTENNA_OHM * SECOND_ORDER * powers_w.mean()
    return float(squared + 1.5 * ANTENNA_OHM**2 * FOURTH_ORDER * np.mean(powers_w**2))


def fourth_order_optimum(gains: Reals, power_w: float) -> Reals:
    """The amplitudes with the highest `fourth_order_a`.

    That is convex, so a step to the direction of its gradient never lowers it. The best of several
    starts is taken.
    """
    count, curve = len(gains), 3 * ANTENNA_OHM * FOURTH_ORDER / SECOND_ORDER * power_w
    found = np.array([scaled_matched_filter(gains, exponent) for exponent in (0, 1, 3, 12)])
    for _ in range(_MOST_STEPS):
        waves = np.fft.fft(gains * found, 2 * count)
        slopes = gains * np.fft.ifft(waves * (1 + curve * np.abs(waves) ** 2))[:, :count].real
        found, before = slopes / np.linalg.norm(slopes, axis=1, keepdims=True), found
        if np.abs(found - before).max() < 1e-9:
            break
    return max([*found, best_tone(gains)], key=lambda one: fourth_order_a(gains * one, power_w))
