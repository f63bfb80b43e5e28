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


@dataclass(frozen=True)
class Acquired:
    symbols: Samples
    """A sample for each known symbol, on the constellation's scale."""
    start: float
    """Where the first symbol lies among the samples."""
    offset_per_symbol: float
    """The carrier's offset, in cycles a symbol."""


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


def acquire(samples: Samples, known: Samples, samples_per_symbol: int = 1) -> Acquired:
    """Align a matched filter's output with all of the `known` symbols that were sent.

    One delay, one carrier offset and one gain are fitted to the whole run: nothing is tracked or
    equalised. With so few unknowns, knowing the symbols does not flatter the error rate.
    """
    step, sought = samples_per_symbol, known[:_MOST_SOUGHT]
    room = samples.size - (known.size - 1) * step
    if room < 1 or known.size < 2:
        raise InputError(f"it has too few samples for {known.size:,} symbols of {step} each")
    samples = samples / np.abs(samples).max(initial=1e-30)

    def fit(start: float) -> tuple[float, float]:
        return _tone(_at(samples, start, step, sought.size) * sought.conj())

    def likeliest(heard: np.ndarray, pattern: np.ndarray) -> list[int]:
        spread = np.zeros((pattern.size - 1) * step + 1, np.complex64)
        spread[::step] = pattern
        match = np.abs(correlate(heard[: room + spread.size - 1], spread, "valid", "fft"))
        return np.argsort(match)[-_CANDIDATES:].tolist()

    # Products of neighbours lose any carrier offset; the symbols themselves bear more noise.
    starts = likeliest(samples[step:] * samples[:-step].conj(), sought[1:] * sought[:-1].conj())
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
        raise InputError(
            "the known symbols were not found in it: check the modulation, the pulse, the symbol "
            "rate, and that I and Q are not swapped"
        )
    heard = heard * np.exp(-2j * np.pi * offset * np.arange(known.size))
    gain = np.vdot(known, heard) / np.vdot(known, known)
    return Acquired((heard / gain).astype(np.complex64), start, float(offset))
