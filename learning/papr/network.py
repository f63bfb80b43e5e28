"""The compact autoencoder's arithmetic, written once for NumPy and for torch.

`xp` is either module, and `w` maps names to its single-precision arrays. The transmitter spreads
π/4-QPSK with a DFT, lets a small circular convolutional network move each point, and then shapes
the oversampled envelope in a few unrolled steps. The receiver alternates between a linear MMSE
estimate and a network that knows which waveforms the transmitter can send.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from link.papr.peaks import OVERSAMPLING, power

Array = Any
Weights = Mapping[str, Array]

SUBCARRIERS = 64
BITS = 2 * SUBCARRIERS
# Turning each point by π/4 more than the last is this shift of the spectrum.
_TURN_BINS = SUBCARRIERS // 8
_FIRST_SPAN, _SPAN = 7, 3
# Keeps a noiseless receiver, or one that hears nothing, from dividing by zero.
_FLOOR = 1e-4


def initial_weights(
    rng: np.random.Generator, *, width: int = 32, shaping_steps: int = 12, passes: int = 3
) -> dict[str, np.ndarray]:
    """The untrained structure: DFT spreading, clipping and filtering, and a linear receiver."""
    w = {
        "taper": np.ones(SUBCARRIERS),
        "ceiling": np.full(shaping_steps, 1.1),
        "cut": np.full(shaping_steps, 1.5),
        "floor": np.full(shaping_steps, 0.8),
        "lift": np.zeros(shaping_steps),
        "momentum": np.full(shaping_steps, 0.5),
        "filter": np.ones((shaping_steps, SUBCARRIERS)),
        "log_prior": np.zeros((passes, SUBCARRIERS)),
    }

    def add_network(name: str, inputs: int, outputs: int) -> None:
        for layer, rows in enumerate([_FIRST_SPAN * inputs, _SPAN * width, _SPAN * width]):
            w[f"{name}.{layer}"] = rng.normal(0, rows**-0.5, (rows, width))
            w[f"{name}.{layer}.bias"] = np.zeros(width)
        w[f"{name}.out"] = np.zeros((width, outputs))

    add_network("mapper", 2, 2)
    for index in range(passes):
        add_network(f"pass{index}", 3, 5)
    w["contour"] = np.zeros(SUBCARRIERS)
    return {name: array.astype(np.float32) for name, array in w.items()}


def envelope(xp: ModuleType, spectrum: Array, oversampling: int = OVERSAMPLING) -> Array:
    """`link.papr.peaks.oversample`, for rows that may carry gradients."""
    positive, scaled = (spectrum.shape[1] + 1) // 2, spectrum * spectrum.shape[1] ** -0.5
    gap = [xp.zeros_like(scaled)] * (oversampling - 1)
    padded = xp.concatenate([scaled[:, :positive], *gap, scaled[:, positive:]], 1)
    return xp.fft.ifft(padded, norm="forward")


def _in_band(xp: ModuleType, samples: Array) -> Array:
    spectrum, half = xp.fft.fft(samples, norm="forward"), SUBCARRIERS // 2
    return xp.concatenate([spectrum[:, :half], spectrum[:, -half:]], 1) * SUBCARRIERS**0.5


def _spread(xp: ModuleType, parts: Array) -> Array:
    points = parts[..., 0] + 1j * parts[..., 1]
    return xp.roll(xp.fft.fft(points, norm="ortho"), _TURN_BINS, 1)


def _despread(xp: ModuleType, spectrum: Array) -> Array:
    points = xp.fft.ifft(xp.roll(spectrum, -_TURN_BINS, 1), norm="ortho")
    return xp.stack([points.real, points.imag], 2)


def _row_mean(x: Array) -> Array:
    return x.mean(1)[:, None]


def _normalised(spectrum: Array) -> Array:
    return spectrum * _row_mean(power(spectrum)) ** -0.5


def _positive(xp: ModuleType, x: Array) -> Array:
    return np.maximum(x, 0) if xp is np else x.relu()


def _convolve(xp: ModuleType, w: Weights, name: str, x: Array) -> Array:
    """A circular convolution along axis 1 of (symbols, points, features)."""
    reach = len(w[name]) // x.shape[2] // 2
    window = xp.concatenate([xp.roll(x, shift, 1) for shift in range(-reach, reach + 1)], 2)
    return (window.reshape(-1, len(w[name])) @ w[name] + w[f"{name}.bias"]).reshape(
        len(x), SUBCARRIERS, -1
    )


def _network(xp: ModuleType, w: Weights, name: str, x: Array, state: Array) -> tuple[Array, Array]:
    """The outputs of three residual layers, and their features for the next pass."""
    state = state + _convolve(xp, w, f"{name}.0", x)
    for layer in (1, 2):
        state = state + _convolve(xp, w, f"{name}.{layer}", _positive(xp, state))
    return _positive(xp, state) @ w[f"{name}.out"], state


def _occupied(xp: ModuleType, w: Weights) -> Array:
    """1 on all but the Nyquist bin, whose frequency is ambiguous in sign and so is left empty."""
    ones, half = xp.ones_like(w["taper"]), SUBCARRIERS // 2
    return xp.concatenate([ones[:half], 0 * ones[:1], ones[half + 1 :]])


def transmit(xp: ModuleType, w: Weights, bits: Array) -> Array:
    """Subcarriers (n, 64), each row of unit mean power, for `bits` (n, 128) given as floats."""
    signs = (1 - 2 * bits).reshape(-1, SUBCARRIERS, 2)
    moves, _ = _network(xp, w, "mapper", signs, 0)
    occupied = _occupied(xp, w)
    spectrum = _normalised(_spread(xp, signs + moves) * (w["taper"] * occupied))
    # The envelope may dip where symbols meet, to leave room for the transmit filter's ringing.
    contour = xp.stack([w["contour"]] * OVERSAMPLING, 1).reshape(-1)
    velocity = 0
    for step in range(len(w["cut"])):
        samples = envelope(xp, spectrum)
        size = xp.sqrt(power(samples) + 1e-6)
        gain = w["lift"][step] * _positive(xp, w["floor"][step] + contour - size)
        gain = gain - w["cut"][step] * _positive(xp, size - (w["ceiling"][step] + contour))
        change = _in_band(xp, samples * (gain / size)) * (w["filter"][step] * occupied)
        velocity = w["momentum"][step] * velocity + change
        spectrum = _normalised(spectrum + velocity)
    return spectrum


def receive(
    xp: ModuleType, w: Weights, received: Array, channel: Array, noise: Array
) -> list[Array]:
    """Each pass's log-likelihood ratios (n, 128), positive for bit 0. `noise` is (n, 1)."""
    occupied = _occupied(xp, w)
    gains, matched = power(channel) * occupied, channel.conj() * received * occupied
    noise = noise + _FLOOR * _row_mean(gains) + 1e-20
    gains, matched = gains / noise, matched / noise
    estimate, doubt, state, llrs = 0, 1, 0, []
    for index, log_prior in enumerate(w["log_prior"]):
        prior = doubt * xp.exp(log_prior)
        weight = prior / (1 + gains * prior)
        share = _row_mean(weight * gains) + _FLOOR
        # Dividing by the share removes the bias towards the last estimate, as in turbo equalisers.
        seen = _despread(xp, estimate + weight * (matched - gains * estimate) / share)
        error = (_row_mean(weight) / share)[:, :, None] + 0 * seen[..., :1]
        trust = 1 / (1 + error)
        features = xp.concatenate([2 * seen * trust, 0.5 * xp.log(error + 0.003) + 1.5], 2)
        out, state = _network(xp, w, f"pass{index}", features, state)
        llrs.append((seen / (0.35 * error + 0.05) + 4 * out[..., :2]).reshape(-1, BITS))
        estimate = _spread(xp, seen * trust + 0.5 * out[..., 2:4])
        doubt = _row_mean(error[..., 0] * trust[..., 0] * xp.exp(xp.tanh(out[..., 4] / 3) * 3))
    return llrs
