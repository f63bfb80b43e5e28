"""MIMO-OFDM over multipath, with the channel estimated from pilots."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from link.channels.amplifier import Rapp
from link.channels.fading import RAYLEIGH, apply_channel
from link.channels.multipath import SINC_MARGIN, Multipath, apply_taps
from link.kernels import Labels, Samples, require_choice, require_count, require_within
from link.noise import add_awgn
from link.receivers.estimation import ChannelEstimator, LeastSquares, Lmmse
from link.receivers.mimo import alamouti_encode
from link.simulation.counts import Counts, count_errors
from link.simulation.flat import BATCH_GAINS, FlatLink, check_detector, detect, noise_variance_at
from link.simulation.monte_carlo import ONLY_USER, whole_trials
from link.waveforms.modems import Modem
from link.waveforms.ofdm import OfdmGrid

_MOST_TAP_SAMPLES = 2**26


@dataclass(frozen=True, kw_only=True)
class OfdmLink:
    """Uncoded frames, each with a channel of its own; a frame is a trial.

    `ebn0_db` is the mean energy of a data bit at each receive antenna: prefix and pilots are not
    charged. In the "frequency" `domain` each element has one gain. In the "time" domain the taps
    change at every sample, so carriers interfere, as do symbols if the prefix is short. `estimator`
    is "ls", "lmmse" or "perfect". "alamouti" pairs neighbouring data elements. The `amplifier` acts
    at the sample rate, so all of its distortion falls in the band.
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

    def __post_init__(self) -> None:
        check_detector(self.detector, self.grid.antennas, self.rx_antennas)
        require_choice(("ls", "lmmse", "perfect"), estimator=self.estimator)
        require_choice(("frequency", "time"), domain=self.domain)
        require_within(-100, 100, ebn0_db=self.ebn0_db)
        if self.domain == "time":
            gains = self.rx_antennas * self.grid.antennas * len(self._lag_response)
            require_count(_MOST_TAP_SAMPLES, tap_samples_in_a_frame=gains * self._samples)

    @property
    def noise_variance(self) -> float:
        return noise_variance_at(self.ebn0_db, self.modem.bits_per_symbol)

    @property
    def _samples(self) -> int:
        return self.grid.symbols * (self.grid.fft_size + self.grid.prefix)

    @property
    def _streams(self) -> int:
        return 1 if self.detector == "alamouti" else self.grid.antennas

    @property
    def frame_bits(self) -> int:
        return self._streams * self.grid.data_at.size * self.modem.bits_per_symbol

    @property
    def batch_bits(self) -> int:
        gains = self.rx_antennas * self.grid.antennas * self.grid.layout.size
        return self.frame_bits * max(1, 4 * BATCH_GAINS // gains)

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
    def _estimator(self) -> ChannelEstimator | None:
        if self.estimator == "lmmse":
            return Lmmse(self.grid, self.noise_variance, self.channel, response=self._response)
        return LeastSquares(self.grid, self.noise_variance) if self.estimator == "ls" else None

    def _waveform(self, frames: Samples) -> Samples:
        samples = self.grid.modulate(frames)
        if self.amplifier is None:
            return samples
        data_energy = self.grid.data_at.size * self._streams / self.grid.antennas
        energy = data_energy + float(np.sum(np.abs(self.grid.pilots) ** 2)) / self.grid.antennas
        return self.amplifier.amplify(samples, mean_power=energy / self.grid.layout.size)

    def _in_frequency(self, frames: Samples, rng: np.random.Generator) -> tuple[Samples, Samples]:
        """What arrives, before noise, and the true gains."""
        grid, shape = self.grid, (len(frames), self.rx_antennas, self.grid.antennas)
        if self.amplifier:
            frames = grid.demodulate(self._waveform(frames))
        gains = self.channel.draw_spectra(shape, grid.symbols, grid.symbol_s, self._response, rng)
        arrived = apply_channel(grid.flatten(gains), grid.flatten(frames))
        return arrived.reshape(shape[:2] + grid.layout.shape), gains

    def _in_time(self, frames: Samples, rng: np.random.Generator) -> tuple[Samples, Samples | None]:
        """As `_in_frequency`, a frame at a time to keep the taps in the cache."""
        grid, shape = self.grid, (len(frames), self.rx_antennas, self.grid.antennas)
        # The window opens early for the pulses' leading tails, as far as the prefix allows.
        early = min(SINC_MARGIN, grid.prefix)
        late = SINC_MARGIN - early
        arrived, means = [], []
        channels = self.channel.draw_taps(shape, self._samples + late, grid.sample_rate_hz, rng)
        for waveform, taps in zip(self._waveform(frames), channels, strict=True):
            arrived.append(apply_taps(taps, waveform)[..., late:])
            if self._estimator is None:
                means.append(grid.windows(taps[..., late:]).mean(-1).swapaxes(-1, -2))
        gains = np.array(means) @ self._lag_response if means else None
        return grid.demodulate(np.array(arrived), delay=early), gains

    def _send(self, count: int, rng: np.random.Generator) -> tuple[Labels, Labels]:
        grid, noise = self.grid, self.noise_variance
        sent = self.modem.random_labels((count, self._streams, grid.data_at.size), rng)
        symbols = self.modem.map(sent)
        frames = grid.fill(
            alamouti_encode(symbols[:, 0]) if self.detector == "alamouti" else symbols
        )
        received, gains = (self._in_time if self.domain == "time" else self._in_frequency)(
            frames, rng
        )
        # A unitary FFT leaves white noise white, so it is added here in either domain.
        received = add_awgn(received, noise, rng, overwrite=True)
        if self._estimator:
            known, noise = self._estimator.estimate(received), noise + self._estimator.loading
        else:
            assert gains is not None
            known = grid.data(gains)
        return sent, detect(self.detector, known, grid.data(received), noise, self.modem)

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        sent, decided = self._send(whole_trials(self.frame_bits, bits) // self.frame_bits, rng)
        counts = count_errors(sent, decided, self.modem.bits_per_symbol, bits, self.frame_bits)
        return {ONLY_USER: counts}

    def theory(self) -> dict[str, float]:
        """That of flat Rayleigh fading, where the gains are known and carriers do not interfere."""
        channel = self.channel
        if (
            (self.estimator, self.domain) != ("perfect", "frequency")
            or self.detector == "alamouti"
            or channel.profile.los_power_db is not None
        ):
            return {}
        return FlatLink(
            modem=self.modem,
            ebn0_db=self.ebn0_db,
            fading=RAYLEIGH,
            tx_antennas=self.grid.antennas,
            rx_antennas=self.rx_antennas,
            detector=self.detector,
            tx_correlation=channel.tx_correlation,
            rx_correlation=channel.rx_correlation,
            amplifier=self.amplifier,
        ).theory()
