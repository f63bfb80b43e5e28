"""MIMO-OFDM over multipath, with the channel estimated from pilots."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from link.channels.amplifier import Rapp
from link.channels.antennas import apply_channel
from link.channels.interference import Interference
from link.channels.multipath import SINC_MARGIN, Multipath
from link.checks import require_choice, require_count, require_within
from link.errors import InputError
from link.fading.rician import Rician
from link.kernels import Labels, Samples
from link.noise import add_awgn, noise_variance_at
from link.receivers.detectors import check_detector, detect
from link.receivers.estimation import ChannelEstimator, LeastSquares, Lmmse
from link.receivers.mimo import alamouti_encode
from link.simulation.bursts import Burst
from link.simulation.counts import Counts, count_errors
from link.simulation.flat import FlatLink
from link.simulation.monte_carlo import BATCH_GAINS, ONLY_USER
from link.waveforms.modems import Modem
from link.waveforms.ofdm import OfdmGrid

_MOST_TAP_SAMPLES = 2**26
# Enough to spread a batch's calls, which hold the GIL, and few enough for the last-level cache.
_BATCH_GAINS = 6 * BATCH_GAINS
# Enough for the spread between frames to give an interval, where they are not too large.
_RECORDED_FRAMES, _MOST_RECORDED_GAINS = 32, 2**22
_HIGHEST_K, _UNFADED_K = 1e4, 1e12


def _end_to_end(frames: np.ndarray) -> np.ndarray:
    """(frames, ..., n) as (rows, frames · n)."""
    return np.moveaxis(frames, 0, -2).reshape(-1, len(frames) * frames.shape[-1])


@dataclass(frozen=True, kw_only=True)
class OfdmLink:
    """Uncoded MIMO-OFDM over multipath, with CSI that is perfect or estimated from pilots.

    Each frame meets an independent channel, and is one trial of the count. Timing and carrier are
    taken as known. Pass the link to `simulate`.

    Parameters
    ----------
    modem : Modem
        The constellation of every data element.
    ebn0_db : float
        The mean energy of a data bit at each receive antenna, over the noise density there. The
        prefix and the pilots are not charged; see `overhead_db`.
    channel : Multipath
        The delay profile, Doppler shift and antenna correlation.
    grid : OfdmGrid, optional
        The frame's layout, which includes the number of transmit antennas.
    rx_antennas : int, default 1
        Up to 8.
    detector : str, default "lmmse"
        One of `DETECTORS`. "alamouti" pairs neighbouring data elements.
    estimator : {"ls", "lmmse", "perfect"}, default "ls"
        `LeastSquares`, `Lmmse`, or perfect CSI.
    domain : {"frequency", "time"}, default "frequency"
        In the frequency domain each element has one gain. In the time domain the taps change at
        every sample, so Doppler causes intercarrier interference, and a short prefix causes
        intersymbol interference.
    amplifier : Rapp, optional
        Each antenna's amplifier. It acts at the sample rate, so all its distortion is in band.
    interference : Interference, optional
        A recording at the sample rate, which the receiver treats as white noise.
    """

    modem: Modem
    ebn0_db: float
    channel: Multipath
    grid: OfdmGrid = field(default_factory=OfdmGrid)
    rx_antennas: int = 1
    detector: str = "lmmse"
    estimator: str = "ls"
    domain: str = "frequency"
    amplifier: Rapp | None = None
    interference: Interference | None = None

    def __post_init__(self) -> None:
        check_detector(self.detector, self.grid.antennas, self.rx_antennas)
        require_choice(("ls", "lmmse", "perfect"), estimator=self.estimator)
        require_choice(("frequency", "time"), domain=self.domain)
        require_within(-100, 100, ebn0_db=self.ebn0_db)
        if self.detector == "alamouti" and self.grid.data_at.size % 2:
            raise InputError(
                f"alamouti needs data in pairs; a frame holds {self.grid.data_at.size}"
            )
        if self.domain == "time":
            gains = self.rx_antennas * self.grid.antennas * len(self._lag_response)
            require_count(_MOST_TAP_SAMPLES, tap_samples_in_a_frame=gains * self._samples)

    @property
    def noise_variance(self) -> float:
        """The noise variance N0 at each receive antenna, for symbols of unit energy."""
        return noise_variance_at(self.ebn0_db, self.modem.bits_per_symbol)

    @property
    def _samples(self) -> int:
        return self.grid.symbols * (self.grid.fft_size + self.grid.prefix)

    @property
    def _streams(self) -> int:
        return 1 if self.detector == "alamouti" else self.grid.antennas

    @property
    def frame_bits(self) -> int:
        """The data bits in a frame, over all streams."""
        return self._streams * self.grid.data_at.size * self.modem.bits_per_symbol

    @property
    def _frame_gains(self) -> int:
        return self.rx_antennas * self.grid.antennas * self.grid.layout.size

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        return self.frame_bits * max(1, _BATCH_GAINS // self._frame_gains)

    @cached_property
    def _lag_response(self) -> Samples:
        lags = self.channel.profile.impulse_response(self.grid.sample_rate_hz).shape[1]
        return self.grid.lag_response(np.arange(lags) - SINC_MARGIN)

    @cached_property
    def _response(self) -> Samples:
        """Each path on each subcarrier; in time, that of its truncated pulse."""
        if self.domain == "time":
            return (
                self.channel.profile.impulse_response(self.grid.sample_rate_hz) @ self._lag_response
            )
        return self.channel.profile.frequency_response(self.grid.frequencies_hz)

    @cached_property
    def _sample_power(self) -> float:
        """The mean power of each antenna's samples, pilots and empty carriers included."""
        grid = self.grid
        energy = grid.data_at.size * self._streams + float(np.sum(np.abs(grid.pilots) ** 2))
        return energy / grid.antennas / grid.layout.size

    @property
    def overhead_db(self) -> float:
        """What charging the energy of prefix and pilots to the data would add to `ebn0_db`."""
        spent = self._sample_power * self.grid.antennas * self._samples
        return float(10 * np.log10(spent / (self._streams * self.grid.data_at.size)))

    @cached_property
    def _powers(self) -> tuple[float, float]:
        """Of the interference and of the Gaussian noise, at each antenna."""
        if self.interference is None:
            return 0.0, self.noise_variance
        return self.interference.powers(
            self._sample_power * self.grid.antennas, self.noise_variance
        )

    @cached_property
    def _estimator(self) -> ChannelEstimator | None:
        noise = sum(self._powers)
        if self.estimator == "lmmse":
            return Lmmse(self.grid, noise, self.channel, response=self._response)
        return LeastSquares(self.grid, noise) if self.estimator == "ls" else None

    def _waveform(self, frames: Samples) -> Samples:
        samples = self.grid.modulate(frames)
        return self.amplifier.amplify(samples, self._sample_power) if self.amplifier else samples

    def _in_frequency(self, frames: Samples, rng: np.random.Generator) -> tuple[Samples, Samples]:
        """What arrives, before noise, and the true gains."""
        grid, shape = self.grid, (len(frames), self.rx_antennas, self.grid.antennas)
        if self.amplifier:
            frames = grid.demodulate(self._waveform(frames))
        gains = self.channel.draw_spectra(shape, grid.symbols, grid.symbol_s, self._response, rng)
        arrived = apply_channel(grid.flatten(gains), grid.flatten(frames))
        return arrived.reshape(shape[:2] + grid.layout.shape), gains

    def _in_time(self, frames: Samples, rng: np.random.Generator) -> tuple[Samples, Samples | None]:
        """As `_in_frequency`; the gains are means over each FFT window, and only if needed."""
        grid = self.grid
        # The window opens early for the pulses' leading tails, as far as the prefix allows.
        early = min(SINC_MARGIN, grid.prefix)
        late = SINC_MARGIN - early
        ends = late + (grid.fft_size + grid.prefix) * np.arange(1, grid.symbols + 1)
        windows = () if self._estimator else np.column_stack([ends - grid.fft_size, ends])
        arrived, means = self.channel.carry(
            self._waveform(frames),
            self.rx_antennas,
            self._samples + late,
            grid.sample_rate_hz,
            rng,
            windows,
        )
        gains = None if self._estimator else means @ self._lag_response
        return grid.demodulate(arrived[..., late:], delay=early), gains

    def _frames(self, count: int, rng: np.random.Generator) -> tuple[Labels, Samples]:
        sent = self.modem.random_labels((count, self._streams, self.grid.data_at.size), rng)
        symbols = self.modem.map(sent)
        if self.detector == "alamouti":
            symbols = alamouti_encode(symbols[:, 0])
        return sent, self.grid.fill(symbols)

    def _arrive(self, frames: Samples, rng: np.random.Generator) -> tuple[Samples, Samples | None]:
        """What arrives, before noise, and the data's gains if the receiver is told them."""
        carry = self._in_time if self.domain == "time" else self._in_frequency
        arrived, gains = carry(frames, rng)
        return arrived, None if self._estimator or gains is None else self.grid.data(gains)

    def _interfering(self, count: int, rng: np.random.Generator) -> Samples:
        assert self.interference is not None
        return self.interference.draw(
            (count, self.rx_antennas, self._samples), self._powers[0], rng
        )

    def _at_data(self, received: Samples, known: Samples | None) -> tuple[Samples, Samples]:
        """The data elements, and the gains that the receiver has for them."""
        known = self._estimator.estimate(received) if self._estimator else known
        assert known is not None
        return self.grid.data(received), known

    def _count(self, sent: Labels, data: Samples, known: Samples, bits: int) -> Counts:
        noise = sum(self._powers) + (self._estimator.loading if self._estimator else 0)
        decided = detect(self.detector, known, data, noise, self.modem)
        return count_errors(sent, decided, self.modem.bits_per_symbol, bits, self.frame_bits)

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        # One name for the signal at every stage frees the last stage's array for the next.
        sent, signal = self._frames(-(-bits // self.frame_bits), rng)
        signal, known = self._arrive(signal, rng)
        if self.interference:
            signal += self.grid.demodulate(self._interfering(len(sent), rng))
        # A unitary FFT leaves white noise white, so it is added here in either domain.
        signal = add_awgn(signal, self._powers[1], rng, overwrite=True)
        signal, known = self._at_data(signal, known)
        return {ONLY_USER: self._count(sent, signal, known, bits)}

    def burst(self, rng: np.random.Generator) -> Burst:
        """Draw up to 32 frames of the link's signals, end to end.

        The received signal is rebuilt from the FFT windows, so its prefixes hold no echoes. White
        noise is then added.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        Burst
        """
        sent, frames = self._frames(
            max(1, min(_RECORDED_FRAMES, _MOST_RECORDED_GAINS // self._frame_gains)), rng
        )
        arrived, known = self._arrive(frames, rng)
        received = self.grid.modulate(arrived)
        if self.interference:
            received += self._interfering(len(sent), rng)
        return Burst(
            _end_to_end(sent),
            _end_to_end(self._waveform(frames)),
            _end_to_end(add_awgn(received, self._powers[1], rng)),
            None if known is None else _end_to_end(known),
            10 * np.log10(sum(self._powers) / self.noise_variance),
        )

    def score(self, labels: Labels, received: Samples, gains: Samples | None) -> Counts:
        """Run the link's receiver on a stored burst, and count its errors.

        Parameters
        ----------
        labels, received, gains : ndarray
            The attributes of a `Burst`. `gains` is None if the receiver is not given the CSI.

        Returns
        -------
        Counts
            The errors, by independent trial.
        """
        count = labels.shape[-1] // self.grid.data_at.size
        if self._estimator is None and gains is None:
            raise InputError("a receiver that knows the channel needs its gains: use an estimator")
        sent = labels.reshape(self._streams, count, -1).swapaxes(0, 1)
        samples = received.reshape(self.rx_antennas, count, -1).swapaxes(0, 1)
        if gains is not None:
            gains = np.moveaxis(
                gains.reshape(self.rx_antennas, self.grid.antennas, count, -1), 2, 0
            )
        data, known = self._at_data(self.grid.demodulate(samples), gains)
        return self._count(sent, data, known, count * self.frame_bits)

    def theory(self) -> dict[str, float]:
        """Give the exact bit error rate, where one is known.

        With perfect CSI in the frequency domain, and without Alamouti's code, it is that of
        `FlatLink.theory`.

        Returns
        -------
        dict of str to float
            The rate under the key "all", or an empty dictionary.
        """
        channel, (_, amplitudes) = self.channel, self.channel.profile.paths
        k = 0.0
        if channel.profile.los_power_db is not None:
            k = float(amplitudes[-1] ** 2 / np.sum(amplitudes[:-1] ** 2))
        if (
            (self.estimator, self.domain) != ("perfect", "frequency")
            or self.detector == "alamouti"
            or (k and self._streams > 1)
            or _HIGHEST_K < k < _UNFADED_K
            or channel.tx_correlation
            or channel.rx_correlation
        ):
            return {}
        return FlatLink(
            modem=self.modem,
            ebn0_db=self.ebn0_db,
            fading=Rician(k) if k <= _HIGHEST_K else None,
            tx_antennas=self.grid.antennas,
            rx_antennas=self.rx_antennas,
            detector=self.detector,
            amplifier=self.amplifier,
            interference=self.interference,
        ).theory()
