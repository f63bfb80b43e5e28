"""Root-raised-cosine pulse shaping and matched filtering."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_count, require_within
from link.errors import InputError
from link.kernels import Samples, Singles, as_samples, kernel

_BLOCK = 2048


@kernel
def _correlate(taps: Singles, rows: Singles, out: Singles) -> None:
    """Add Σ taps[k]·x[n + k] to `out`, for rows of complex x seen as pairs of floats."""
    for row in range(len(rows)):
        for start in range(0, out.shape[1], _BLOCK):
            part = out[row, start : start + _BLOCK]
            for k in range(taps.size):
                tap, x = taps[k], rows[row, start + 2 * k :]
                for n in range(part.size):
                    part[n] += tap * x[n]


def _add_filtered(taps: Singles, signal: Samples, out: Samples) -> None:
    rows = math.prod(out.shape[:-1])
    _correlate(
        taps.copy(), *(as_samples(x).reshape(rows, -1).view(np.float32) for x in (signal, out))
    )


@dataclass(frozen=True)
class RootRaisedCosine:
    """A root-raised-cosine pulse, for pulse shaping and matched filtering.

    The pulse has unit energy, so white noise has the same variance on each symbol after `match` as
    on each sample before it.

    Parameters
    ----------
    rolloff : float, default 0.35
        The excess bandwidth, from 0 to 1.
    samples_per_symbol : int, default 4
        The oversampling factor. It must be at least ``1 + rolloff``.
    span_symbols : int, default 16
        The length at which the pulse is truncated, in symbols.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> pulse = link.RootRaisedCosine(rolloff=0.25)
    >>> np.allclose(pulse.match(pulse.shape([1, -1, 1j])), [1, -1, 1j], atol=0.01)
    True
    """

    rolloff: float = 0.35
    samples_per_symbol: int = 4
    span_symbols: int = 16

    def __post_init__(self) -> None:
        require_within(0, 1, rolloff=self.rolloff)
        require_count(1024, samples_per_symbol=self.samples_per_symbol)
        require_count(1024, span_symbols=self.span_symbols)
        if self.samples_per_symbol < 1 + self.rolloff:
            raise InputError("samples_per_symbol must be at least 1 + rolloff, or pulses alias")

    @cached_property
    def taps(self) -> Singles:
        """The impulse response, of ``span_symbols * samples_per_symbol + 1`` samples."""
        half, beta = self.span_symbols / 2, self.rolloff
        t = np.linspace(-half, half, self.span_symbols * self.samples_per_symbol + 1)
        # The flat band and the two cosine skirts, transformed apart: no point is singular.
        taps = (1 - beta) * np.sinc((1 - beta) * t) + beta * sum(
            np.cos(np.pi * (t + side)) * np.sinc(beta * t + side) for side in (-0.25, 0.25)
        )
        return (taps / np.linalg.norm(taps)).astype(np.float32)

    @property
    def interference(self) -> float:
        """The power of the intersymbol interference that truncation causes, over a symbol's."""
        overlap = np.correlate(self.taps, self.taps, "full")[:: self.samples_per_symbol]
        return float(2 * np.sum(overlap[: self.span_symbols] ** 2))

    def shape(self, symbols: ArrayLike) -> Samples:
        """Put each symbol on a pulse.

        Parameters
        ----------
        symbols : array_like, shape (..., n)
            The complex symbols.

        Returns
        -------
        ndarray of complex64, shape (..., (n - 1 + span_symbols) * samples_per_symbol + 1)
            The waveform, with the whole of the first and last pulses.
        """
        symbols, span, phases = as_samples(symbols), self.span_symbols, self.samples_per_symbol
        padded = np.pad(symbols, [(0, 0)] * (symbols.ndim - 1) + [(span, span)])
        out = np.zeros((phases, *symbols.shape[:-1], symbols.shape[-1] + span), np.complex64)
        taps = np.pad(self.taps, (0, phases - 1))
        for phase in range(phases):
            _add_filtered(taps[phase::phases][::-1], padded, out[phase])
        waveform = np.stack(list(out), -1).reshape(*symbols.shape[:-1], -1)
        return waveform[..., : waveform.shape[-1] - phases + 1]

    def match(self, waveform: ArrayLike) -> Samples:
        """Apply the matched filter, and sample its output at the symbol instants.

        Parameters
        ----------
        waveform : array_like, shape (..., samples)
            A signal with the timing that `shape` gives.

        Returns
        -------
        ndarray of complex64, shape (..., n)
        """
        waveform, phases = np.atleast_1d(waveform), self.samples_per_symbol
        count = (waveform.shape[-1] - len(self.taps)) // phases + 1
        if count < 1:
            raise InputError(f"the waveform is shorter than a pulse, {len(self.taps)} samples")
        out = np.zeros((*waveform.shape[:-1], count), np.complex64)
        for phase in range(phases):
            _add_filtered(self.taps[phase::phases], waveform[..., phase::phases], out)
        return out
