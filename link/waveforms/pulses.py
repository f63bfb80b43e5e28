"""Root-raised-cosine pulse shaping and matched filtering."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import upfirdn

from link.kernels import Samples, Singles, as_samples, require_count, require_within


@dataclass(frozen=True)
class RootRaisedCosine:
    """A pulse of unit energy, so that noise of variance N a sample is N a symbol after `match`."""

    rolloff: float = 0.35
    samples_per_symbol: int = 4
    span_symbols: int = 16

    def __post_init__(self) -> None:
        require_within(0, 1, rolloff=self.rolloff)
        require_count(1024, samples_per_symbol=self.samples_per_symbol)
        require_count(1024, span_symbols=self.span_symbols)
        if self.samples_per_symbol < 1 + self.rolloff:
            raise ValueError("samples_per_symbol must be at least 1 + rolloff, or pulses alias")

    @cached_property
    def taps(self) -> Singles:
        """The impulse response, span_symbols · samples_per_symbol + 1 samples long."""
        half, beta = self.span_symbols / 2, self.rolloff
        t = np.linspace(-half, half, self.span_symbols * self.samples_per_symbol + 1)
        # The flat band and the two cosine skirts, transformed apart: no point is singular.
        taps = (1 - beta) * np.sinc((1 - beta) * t) + beta * sum(
            np.cos(np.pi * (t + side)) * np.sinc(beta * t + side) for side in (-0.25, 0.25)
        )
        return (taps / np.linalg.norm(taps)).astype(np.float32)

    def shape(self, symbols: ArrayLike) -> Samples:
        """Symbols (..., n) as a waveform, with the first and last pulses whole."""
        return upfirdn(self.taps, as_samples(symbols), up=self.samples_per_symbol)

    def match(self, waveform: ArrayLike) -> Samples:
        """The matched filter's output at the n symbol instants of a waveform from `shape`."""
        output = upfirdn(self.taps, as_samples(waveform), down=self.samples_per_symbol)
        return output[..., self.span_symbols : -self.span_symbols]
