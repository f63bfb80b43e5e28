"""The compiled loops of spatial modulation.

A label is the antenna's number, then the symbol's label. A channel is (rx, tx, n), or (rx, tx, 1)
where it holds throughout. LLRs come in planes, shape (bits, n).
"""

import math

import numpy as np
from numpy.typing import NDArray

from link.kernels import Samples, Singles, f32, inlined, kernel

WideLabels = NDArray[np.uint16]
LLR_LIMIT = 80.0
"""Single precision holds no smaller likelihood than exp(-80), so exact LLRs level off near it."""
_CHUNK = 256
_ROOT_HALF_BITS = f32(math.sqrt(0.5)).view(np.int32)
_LN2 = f32(math.log(2))


# The C library's exp and log would keep a loop from being vectorised. These two are within 2e-6.
@inlined
def _exp(x: np.float32) -> np.float32:
    """Of `x` up to 0."""
    octaves = max(x, f32(-LLR_LIMIT)) * (f32(1) / _LN2)
    whole = np.rint(octaves)
    r = (octaves - whole) * _LN2
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return power * (f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * tail)))


@inlined
def _log(x: np.float32) -> np.float32:
    shifted = np.int32(f32(x).view(np.int32) - _ROOT_HALF_BITS)
    rest = np.int32((shifted & 0x7FFFFF) + _ROOT_HALF_BITS).view(np.float32)
    s = (rest - f32(1)) / (rest + f32(1))
    series = f32(2) + s * s * (f32(2 / 3) + s * s * (f32(2 / 5) + s * s * f32(2 / 7)))
    return f32(np.int32(shifted >> 23)) * _LN2 + s * series


@kernel
def add_signal(channel: Samples, labels: WideLabels, points: Samples, received: Samples) -> None:
    """Add what `labels` bring to each antenna to `received`, shape (rx, n)."""
    receivers, senders, uses = channel.shape
    images = np.empty(senders * points.size, np.complex64)
    for rx in range(receivers):
        own = received[rx]
        if uses > 1:
            for n in range(labels.size):
                antenna, symbol = divmod(labels[n], points.size)
                own[n] += channel[rx, antenna, n] * points[symbol]
            continue
        for label in range(images.size):
            images[label] = channel[rx, label // points.size, 0] * points[label % points.size]
        for n in range(labels.size):
            own[n] += images[labels[n]]


@kernel
def _score(
    channel: Samples, received: Samples, points: Samples, weight: float, start: int, room: Singles
) -> int:
    """Write a chunk's log-likelihoods, up to a constant, to the first rows of `room`.

    Returns the chunk's size. The last three rows are scratch.
    """
    size = min(_CHUNK, received.shape[1] - start)
    real, imag, gain = room[-3], room[-2], room[-1]
    for antenna in range(channel.shape[1]):
        real[:], imag[:], gain[:] = 0, 0, 0
        for rx in range(len(received)):
            y = received[rx, start:]
            if channel.shape[2] > 1:
                for n, h in enumerate(channel[rx, antenna, start : start + size]):
                    _match(h, y[n], real, imag, gain, n)
            else:
                h = channel[rx, antenna, 0]
                for n in range(size):
                    _match(h, y[n], real, imag, gain, n)
        for symbol, point in enumerate(points):
            a, b = f32(2 * weight * point.real), f32(2 * weight * point.imag)
            c, own = (
                f32(weight * (point.real**2 + point.imag**2)),
                room[antenna * points.size + symbol],
            )
            for n in range(size):
                own[n] = a * real[n] + b * imag[n] - c * gain[n]
    return size


@inlined
def _match(h: complex, y: complex, real: Singles, imag: Singles, gain: Singles, n: int) -> None:
    real[n] += h.real * y.real + h.imag * y.imag
    imag[n] += h.real * y.imag - h.imag * y.real
    gain[n] += h.real * h.real + h.imag * h.imag


@kernel
def detect_labels(channel: Samples, received: Samples, points: Samples) -> WideLabels:
    """The most likely labels."""
    count = channel.shape[1] * points.size
    room, labels = np.empty((count + 3, _CHUNK), f32), np.zeros(received.shape[1], np.uint16)
    for start in range(0, labels.size, _CHUNK):
        size, best, own = (
            _score(channel, received, points, 1.0, start, room),
            room[0],
            labels[start:],
        )
        for label in range(1, count):
            scores = room[label]
            for n in range(size):
                own[n] = label if scores[n] > best[n] else own[n]
                best[n] = max(best[n], scores[n])
    return labels


@inlined
def _merge(a: np.float32, b: np.float32, max_log: bool) -> np.float32:
    return max(a, b) if max_log else a + b


@kernel
def soft_planes(
    channel: Samples, received: Samples, points: Samples, weight: float, max_log: bool, llr: Singles
) -> None:
    """Fill the planes `llr`, for noise of variance 1 / `weight`."""
    count = channel.shape[1] * points.size
    room = np.empty((count + 3, _CHUNK), f32)
    best, zeros, ones = room[-3], room[-2], room[-1]
    for start in range(0, llr.shape[1], _CHUNK):
        size = _score(channel, received, points, weight, start, room)
        if not max_log:
            best[:] = -np.inf
            for label in range(count):
                for n in range(size):
                    best[n] = max(best[n], room[label, n])
            for label in range(count):
                for n in range(size):
                    room[label, n] = _exp(room[label, n] - best[n])
        # Labels that differ in the last bit give that bit's LLR, and are then merged.
        for bit in range(len(llr) - 1, -1, -1):
            zeros[:] = ones[:] = -np.inf if max_log else 0
            gap = count >> (bit + 1)
            for label in range(0, count, 2 * gap):
                even, odd = room[label], room[label + gap]
                for n in range(size):
                    a, b = even[n], odd[n]
                    zeros[n], ones[n] = _merge(zeros[n], a, max_log), _merge(ones[n], b, max_log)
                    even[n] = _merge(a, b, max_log)
            own = llr[bit, start:]
            for n in range(size):
                own[n] = zeros[n] - ones[n] if max_log else _log(zeros[n] / ones[n])


@kernel
def mean_moments(
    channels: Samples, labels: WideLabels, noise: Samples, points: Samples, bits: int
) -> NDArray[np.float64]:
    """For each of `channels` (count, rx, tx, 1), the first three moments of a bit's information."""
    moments = np.empty((len(channels), 3))
    llr = np.empty((bits, labels.size), f32)
    flat = llr.reshape(-1)
    for i in range(len(channels)):
        received = noise.copy()
        add_signal(channels[i], labels, points, received)
        soft_planes(channels[i], received, points, 1.0, False, llr)
        first, second, third = 0.0, 0.0, 0.0
        for n in range(flat.size):
            size = abs(flat[n])
            odds = _exp(-size)
            own = f32(1) - (_log(f32(1) + odds) + size * odds / (f32(1) + odds)) * (f32(1) / _LN2)
            first, second, third = first + own, second + own * own, third + own * own * own
        moments[i] = first / flat.size, second / flat.size, third / flat.size
    return moments
