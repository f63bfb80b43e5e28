"""A scheme's random symbols, through an amplifier and a multipath channel to their error rate."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from link.brief import brief, brief_html
from link.channels.amplifier import Rapp
from link.checks import require_count, require_within
from link.kernels import Labels, Samples
from link.noise import add_awgn, complex_normal
from link.papr.peaks import in_band, mean_power, oversample, power
from link.papr.scheme import Scheme
from link.simulation.counts import Counts, ErrorRate
from link.units import from_db

TAPS = 8
_MOST_VALUES = 2**25


def rayleigh_channels(shape: tuple[int, int], taps: int, rng: np.random.Generator) -> Samples:
    """Gains (symbols, subcarriers) of `taps` equal Rayleigh taps, with unit power on average."""
    require_count(shape[1], taps=taps)
    return scipy.fft.fft(complex_normal((shape[0], taps), rng) * np.float32(taps**-0.5), shape[1])


@dataclass(frozen=True, eq=False)
class Burst:
    """Random `bits`, and the `subcarriers` that carry them at exactly unit mean power."""

    scheme: Scheme
    bits: Labels
    subcarriers: Samples

    __repr__ = brief
    _repr_html_ = brief_html

    @classmethod
    def draw(cls, scheme: Scheme, symbols: int, rng: np.random.Generator) -> "Burst":
        """The power is set here, so that no scheme gains by sending more than it should."""
        require_count(_MOST_VALUES // scheme.shape[1], symbols=symbols)
        bits = rng.integers(0, 2, (symbols, scheme.shape[0]), np.uint8)
        sent = scheme.encode(bits)
        return cls(scheme, bits, sent * np.float32(mean_power(sent) ** -0.5))

    def envelope(self, amplifier: Rapp | None = None) -> Samples:
        """The oversampled symbols, as they leave the amplifier."""
        envelope = oversample(self.subcarriers)
        return amplifier.amplify(envelope) if amplifier else envelope

    def error_rate(
        self,
        snr_db: float,
        rng: np.random.Generator,
        *,
        taps: int | None = TAPS,
        rician_k: float = 0.0,
        amplifier: Rapp | None = None,
    ) -> ErrorRate:
        """Each symbol meets a new channel, which the receiver knows; without `taps`, only noise.

        A ray has `rician_k` times the power of the taps together.

        `snr_db` is the mean per subcarrier that a linear amplifier would give. The receiver also
        knows the amplifier's mean gain and distortion, as pilots would tell it.
        """
        require_within(-100, 300, snr_db=snr_db)
        require_within(0, 1e9, rician_k=rician_k)
        sent, gain, distortion = self.subcarriers, np.complex64(1), 0.0
        if amplifier:
            sent = in_band(self.envelope(amplifier), sent.shape[1])
            gain = np.complex64((sent * self.subcarriers.conj()).mean(dtype=complex))
            distortion = float(power(sent - gain * self.subcarriers).mean())
        channel = np.ones_like(sent) if taps is None else rayleigh_channels(sent.shape, taps, rng)
        if rician_k and taps is not None:
            channel = (channel + np.float32(rician_k**0.5)) / np.float32((1 + rician_k) ** 0.5)
        variance = float(from_db(-snr_db))
        received = add_awgn(channel * sent, variance, rng, overwrite=True)
        disturbance = variance + distortion * power(channel).mean(axis=1)
        decided = self.scheme.decode(received, gain * channel, disturbance)
        errors, width = np.count_nonzero(decided != self.bits, axis=1), self.bits.shape[1]
        return ErrorRate.of(Counts(errors.astype(np.int64), np.full(len(errors), width), width))
