"""Finding known symbols in a recording: their place, the carrier's offset and the gain."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy.optimize import minimize_scalar
from scipy.signal import correlate, oaconvolve

from link.errors import InputError
from link.kernels import Samples
from link.waveforms.pulses import RootRaisedCosine

# Of finding the symbols in a recording that does not hold them.
_FALSE_ALARM_RATE = 1e-6
_MOST_SOUGHT = 2**16
_CANDIDATES = 8
_DRIFT_SYMBOLS = 512


class NotFound(InputError):
    """The samples resemble the known symbols no more than noise would."""


@dataclass(frozen=True)
class Acquired:
    symbols: Samples
    """A sample for each known symbol, on the constellation's scale."""
    start: float
    """Where the first symbol lies among the samples."""
    offset_per_symbol: float
    """The carrier's offset, in cycles a symbol."""
    match: float
    """How well they match the known symbols: the number of those at best, and about 1 by chance."""


def matched(samples: np.ndarray, pulse: RootRaisedCosine | None) -> np.ndarray:
    """The matched filter's output at every sample, since the symbol instants are not yet known."""
    return oaconvolve(samples, pulse.taps, "same") if pulse else samples


def _tone(products: np.ndarray) -> tuple[float, float]:
    """The frequency of the strongest tone, in cycles a step, and its share of all energy."""
    size = scipy.fft.next_fast_len(4 * products.size)
    peak = np.abs(scipy.fft.fft(products, size)).argmax()
    coarse, steps = scipy.fft.fftfreq(size)[peak], np.arange(products.size)

    def weakness(bins: float) -> float:
        return -abs(products @ np.exp(-2j * np.pi * (coarse + bins / size) * steps))

    best = minimize_scalar(weakness, bounds=(-1, 1), method="bounded", options={"xatol": 1e-3})
    energy = float(np.sum(np.abs(products) ** 2, dtype=float))
    return coarse + best.x / size, best.fun**2 / max(energy, 1e-300)


def _at(samples: Samples, start: float, step: int, count: int) -> np.ndarray:
    """Every `step`-th sample from a `start` that may lie between two."""
    first, rest = round(start), start - round(start)
    if not rest:
        return samples[first::step][:count]
    low = max(0, first - 64 * step)
    part = samples[low : first + (count + 64) * step]
    size = scipy.fft.next_fast_len(part.size + 64 * step)
    spectrum = scipy.fft.fft(part, size) * np.exp(2j * np.pi * rest * scipy.fft.fftfreq(size))
    return scipy.fft.ifft(spectrum)[first - low :: step][:count]


def _spread(pattern: np.ndarray, step: int) -> np.ndarray:
    spread = np.zeros((pattern.size - 1) * step + 1, np.complex64)
    spread[::step] = pattern
    return spread


def _changes(values: np.ndarray, step: int) -> np.ndarray:
    """Products of neighbours, which lose any carrier offset."""
    return values[step:] * values[:-step].conj()


def overlap(
    samples: Samples, known: Samples, step: int, before: int, after: int
) -> tuple[slice, int]:
    """Which of the `known` symbols lie in `samples`, and the sample of the first of them.

    Those in the first `before` and the last `after` samples do not count.
    """
    if samples.size < before + after + 2 * step or known.size < 2:
        raise NotFound("it is too short to hold any of the known symbols")
    samples = samples / np.abs(samples).max(initial=1e-30)
    pattern = _spread(_changes(known, 1), step)
    match = np.abs(correlate(_changes(samples, step), pattern, "full", "fft"))

    def held(start: int) -> tuple[slice, int]:
        first = max(0, -((start - before) // step))
        stop = min(known.size, (samples.size - 1 - after - start) // step + 1)
        return slice(first, max(first, stop)), start + first * step

    def strength(place: tuple[slice, int]) -> float:
        sought = known[place[0]][:_MOST_SOUGHT]
        return (
            _tone(_at(samples, place[1], step, sought.size) * sought.conj())[1]
            if sought.size
            else 0
        )

    starts = np.argsort(match)[-_CANDIDATES:] - (pattern.size - 1)
    return max((held(int(start)) for start in starts), key=strength)


def acquire(
    samples: Samples, known: Samples, samples_per_symbol: int = 1, *, dc_offset: float = 0.0
) -> Acquired:
    """Align a matched filter's output with all of the `known` symbols that were sent.

    One delay, carrier offset, gain and DC are fitted to the whole run: nothing is tracked or
    equalised. With so few unknowns, knowing the symbols does not flatter the error rate.
    `dc_offset` is where the receiver's DC lies in `samples`, in cycles a symbol.
    """
    step, sought = samples_per_symbol, known[:_MOST_SOUGHT]
    room = samples.size - (known.size - 1) * step
    if room < 1 or known.size < 2:
        raise InputError(f"it has too few samples for {known.size:,} symbols of {step} each")
    samples = samples / np.abs(samples).max(initial=1e-30)

    def fit(start: float) -> tuple[float, float]:
        return _tone(_at(samples, start, step, sought.size) * sought.conj())

    def likeliest(heard: np.ndarray, pattern: np.ndarray) -> list[int]:
        spread = _spread(pattern, step)
        match = np.abs(correlate(heard[: room + spread.size - 1], spread, "valid", "fft"))
        return np.argsort(match)[-_CANDIDATES:].tolist()

    # The symbols themselves bear more noise than their products, but little carrier offset.
    starts = likeliest(_changes(samples, step), _changes(sought, 1))
    starts += likeliest(samples, sought[:_DRIFT_SYMBOLS])
    start = float(max(sorted(set(starts)), key=lambda start: fit(start)[1]))
    if step > 1:
        # Timing is that of the least error, which a stronger match alone would miss slightly.
        turned = sought * np.exp(2j * np.pi * fit(start)[0] * np.arange(sought.size))

        def misfit(start: float) -> float:
            heard = _at(samples, start, step, sought.size)
            return -(abs(np.vdot(turned, heard)) ** 2) / np.vdot(heard, heard).real

        bounds = (max(start - step / 2, -0.49), min(start + step / 2, room - 0.51))
        start = float(minimize_scalar(misfit, bounds=bounds, method="bounded").x)
    heard = _at(samples, start, step, known.size)
    offset, share = _tone(heard * known.conj())
    # In unrelated samples the share is exponential with mean 1, at each delay and frequency.
    if share < np.log(4 * known.size * room / _FALSE_ALARM_RATE):
        raise NotFound("the known symbols were not found in it")
    steps = np.arange(known.size)
    heard = heard * np.exp(-2j * np.pi * offset * steps)
    parts = np.c_[known, np.exp(2j * np.pi * (dc_offset - offset) * steps)]
    gain, dc = np.linalg.lstsq(parts, heard)[0]
    symbols = (heard - dc * parts[:, 1]) / gain
    return Acquired(symbols.astype(np.complex64), start, float(offset), share)
