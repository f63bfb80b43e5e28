"""A single carrier over flat fading, with up to eight antennas at each end."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from link.channels.amplifier import Rapp
from link.channels.antennas import apply_channel, correlate_antennas
from link.channels.doppler import jakes
from link.channels.interference import Interference
from link.checks import require_count, require_within
from link.errors import InputError
from link.fading.law import Fading
from link.fading.rician import Rician
from link.fading.slow import SlowFading, in_states
from link.kernels import Labels, Samples, Singles, as_samples, kernel
from link.noise import CHUNK, Words, add_awgn, add_noise, fill_labels, new_stream, noise_variance_at
from link.receivers import mimo
from link.receivers.detectors import check_detector, detect
from link.simulation.bursts import Burst
from link.simulation.counts import Counts, count_errors
from link.simulation.monte_carlo import BATCH_GAINS, ONLY_USER, whole_trials
from link.simulation.theory import average_over_fading, awgn_ber, has_density
from link.waveforms.modems import Modem, map_labels, slice_symbols
from link.waveforms.pulses import RootRaisedCosine

_TRIAL_USES = 256
# Interference between symbols, over the noise, that theory may ignore.
_NEGLIGIBLE_LEAK = 2e-3


@kernel
def _through_awgn(
    stream: Words,
    points: Samples,
    deviation: float,
    folds: Singles,
    bits: int,
    psk: bool,
    sent: Labels,
    decided: Labels,
) -> None:
    """The whole link, a chunk at a time, so that no sample leaves the first-level cache."""
    fill_labels(stream, sent, points.size)
    room = np.empty(CHUNK, np.complex64)
    for start in range(0, sent.size, CHUNK):
        labels = sent[start : start + CHUNK]
        symbols = room[: labels.size]
        map_labels(labels, points, symbols)
        add_noise(stream, symbols, deviation)
        slice_symbols(symbols, folds, bits, psk, decided[start : start + CHUNK])


@dataclass(frozen=True, kw_only=True)
class FlatLink:
    """An uncoded single carrier over flat fading, with perfect CSI at the receiver.

    The channel is :math:`y = Hx + n`. Each transmit antenna sends its own stream, except with
    Alamouti's code. Timing and carrier are taken as known. Pass the link to `simulate`.

    Parameters
    ----------
    modem : Modem
        The constellation of every stream.
    ebn0_db : float
        The mean energy of a bit at each receive antenna, over the noise density there.
    fading : Fading, optional
        The law of each gain. By default all gains are 1, which is the AWGN channel.
    tx_antennas, rx_antennas : int, default 1
        Up to 8 at each end.
    detector : str, default "lmmse"
        One of `DETECTORS`. "mrc" and "selection" need one transmit antenna, and "alamouti" two.
    block_symbols : int, default 1
        The coherence time of block fading, in symbols, or in pairs of them with "alamouti".
    doppler_per_symbol : float, default 0
        The maximum Doppler shift times the symbol period, up to 0.5. The scattered part of each
        gain then changes within a block, as in `jakes`.
    tx_correlation, rx_correlation : float, default 0
        The correlation of neighbouring antennas; see `correlate_antennas`.
    pulse : RootRaisedCosine, optional
        Pulse shaping and matched filtering. Without it there is one sample a symbol.
    amplifier : Rapp, optional
        Each antenna's amplifier, backed off from that antenna's mean power. The receiver does not
        correct its distortion.
    interference : Interference, optional
        A recording at the symbol rate, which the receiver treats as white noise.

    Examples
    --------
    >>> import link
    >>> flat = link.FlatLink(modem=link.Modem("bpsk"), ebn0_db=10, fading=link.RAYLEIGH)
    >>> round(flat.theory()["all"], 5)
    0.02327
    """

    modem: Modem
    ebn0_db: float
    fading: Fading | None = None
    tx_antennas: int = 1
    rx_antennas: int = 1
    detector: str = "lmmse"
    block_symbols: int = 1
    doppler_per_symbol: float = 0.0
    tx_correlation: float = 0.0
    rx_correlation: float = 0.0
    pulse: RootRaisedCosine | None = None
    amplifier: Rapp | None = None
    interference: Interference | None = None

    def __post_init__(self) -> None:
        check_detector(self.detector, self.tx_antennas, self.rx_antennas)
        require_count(2**16, block_symbols=self.block_symbols)
        require_within(0, 0.5, doppler_per_symbol=self.doppler_per_symbol)
        require_within(
            -1, 1, tx_correlation=self.tx_correlation, rx_correlation=self.rx_correlation
        )
        require_within(-100, 100, ebn0_db=self.ebn0_db)
        if (self.doppler_per_symbol or self._correlated) and not isinstance(self.fading, Fading):
            raise InputError("Doppler and antenna correlation need fading")
        if self.doppler_per_symbol and self.block_symbols == 1:
            raise InputError("doppler_per_symbol needs block_symbols, the length of each trace")
        if self.fading is None and self._streams > 1:
            raise InputError("streams cannot be told apart without fading: all gains are 1")

    @property
    def noise_variance(self) -> float:
        """The noise variance N0 at each receive antenna, for symbols of unit energy."""
        return noise_variance_at(self.ebn0_db, self.modem.bits_per_symbol)

    @property
    def _correlated(self) -> bool:
        return bool(self.tx_correlation or self.rx_correlation)

    @property
    def _streams(self) -> int:
        return 1 if self.detector == "alamouti" else self.tx_antennas

    @property
    def _block(self) -> int:
        return self.block_symbols * (2 if self.detector == "alamouti" else 1)

    @property
    def _is_plain(self) -> bool:
        impaired = self.fading or self.pulse or self.amplifier or self.interference
        return not impaired and self._gains == 1

    @property
    def _gains(self) -> int:
        return self.tx_antennas * self.rx_antennas

    @property
    def _uses(self) -> int:
        """Channel uses in a trial."""
        return 4 * CHUNK if self._is_plain else whole_trials(self._block, _TRIAL_USES)

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        uses = 2**20 if self._is_plain else BATCH_GAINS // min(self._gains, 16)
        return whole_trials(self._uses, uses) * self._streams * self.modem.bits_per_symbol

    @property
    def first_bits(self) -> int:
        """The size of the first batch. It is smaller in AWGN, which has no rare, bad trials."""
        return self.batch_bits // (16 if self._is_plain else 1)

    def _channel(self, uses: int, rng: np.random.Generator) -> Samples:
        antennas, blocks = (self.rx_antennas, self.tx_antennas), uses // self._block
        if self.fading is None:
            return np.ones((*antennas, uses), np.complex64)
        if not (self.doppler_per_symbol or self._correlated):
            gains = self.fading.draw((*antennas, blocks), rng)
        else:
            if self.doppler_per_symbol:
                traces = jakes(
                    self._gains * blocks, self._block, self.doppler_per_symbol, rng, ergodic=False
                )
                scatter = traces.reshape(*antennas, uses)
            else:
                scatter = Rician().draw((*antennas, blocks), rng)
            gains = correlate_antennas(scatter, rx=self.rx_correlation, tx=self.tx_correlation)
            if isinstance(self.fading, SlowFading):
                slow = np.array([rng.random(blocks), rng.standard_normal(blocks)])
                slow = slow.repeat(gains.shape[-1] // blocks, axis=1)
                fast, slow_gain = in_states(self.fading.states, gains, *slow)
                gains = as_samples(fast * np.sqrt(slow_gain))
            else:
                gains = as_samples(self.fading.from_scatter(gains))
        return gains if gains.shape[-1] == uses else gains.repeat(self._block, axis=-1)

    def _waveform(self, labels: Labels) -> Samples:
        """What each antenna sends."""
        signal, power = self.modem.map(labels), 1.0
        if self.detector == "alamouti":
            signal, power = mimo.alamouti_encode(signal[0]), 0.5
        if self.pulse:
            signal, power = self.pulse.shape(signal), power / self.pulse.samples_per_symbol
        return self.amplifier.amplify(signal, mean_power=power) if self.amplifier else signal

    def _matched(self, waveform: Samples) -> Samples:
        return self.pulse.match(waveform) if self.pulse else waveform

    @property
    def _powers(self) -> tuple[float, float]:
        """Of the interference and of the Gaussian noise, at each antenna."""
        if self.interference is None:
            return 0.0, self.noise_variance
        return self.interference.powers(self._streams, self.noise_variance)

    def _interfering(self, uses: int, rng: np.random.Generator) -> Samples:
        assert self.interference is not None
        shape = (uses // self._uses, self.rx_antennas, self._uses)
        stretches = self.interference.draw(shape, self._powers[0], rng)
        return stretches.swapaxes(0, 1).reshape(self.rx_antennas, uses)

    def _count(self, sent: Labels, decided: Labels, bits: int) -> Counts:
        sent, decided = (
            x.reshape(self._streams, -1, self._uses).swapaxes(0, 1) for x in (sent, decided)
        )
        width = self.modem.bits_per_symbol
        burst = self._streams * width * (self._uses if self.interference else self._block)
        return count_errors(sent, decided, width, bits, burst)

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
        modem, (interfering, noise) = self.modem, self._powers
        use_bits = self._streams * modem.bits_per_symbol
        uses = whole_trials(self._uses * use_bits, bits) // use_bits
        if self._is_plain:
            sent, decided = np.empty((2, uses), np.uint8)
            stream, deviation = new_stream(rng), math.sqrt(noise)
            _through_awgn(stream, modem.points, deviation, *modem.slicer, sent, decided)
        else:
            sent, channel = (
                modem.random_labels((self._streams, uses), rng),
                self._channel(uses, rng),
            )
            # Gains hold over a pulse, so they can act after the matched filter.
            received = apply_channel(channel, self._matched(self._waveform(sent)))
            if self.interference:
                received += self._interfering(uses, rng)
            received = add_awgn(received, noise, rng, overwrite=True)
            decided = detect(self.detector, channel, received, interfering + noise, modem)
        return {ONLY_USER: self._count(sent, decided, bits)}

    def burst(self, rng: np.random.Generator) -> Burst:
        """Draw about a batch of the link's signals, at the pulse's sample rate.

        Under fading, the received waveform is rebuilt from what the matched filter passes, and
        white noise is then added.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        Burst
        """
        uses = whole_trials(self._uses, BATCH_GAINS // max(4, self._gains))
        sent, channel = (
            self.modem.random_labels((self._streams, uses), rng),
            self._channel(uses, rng),
        )
        waveform = self._waveform(sent)
        shape = self.pulse.shape if self.pulse else np.asarray
        if self.fading:
            received = shape(apply_channel(channel, self._matched(waveform)))
        else:
            received = apply_channel(channel[..., :1], waveform)
        if self.interference:
            received = received + shape(self._interfering(uses, rng))
        gains = channel.reshape(self._gains, uses) if self.fading else None
        rise_db = 10 * math.log10(sum(self._powers) / self.noise_variance)
        return Burst(sent, waveform, add_awgn(received, self._powers[1], rng), gains, rise_db)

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
        shape = (self.rx_antennas, self.tx_antennas, -1)
        channel = np.ones(self._gains, np.complex64) if gains is None else gains
        heard, noise = self._matched(received), sum(self._powers)
        decided = detect(self.detector, channel.reshape(shape), heard, noise, self.modem)
        return self._count(labels, decided, labels.size * self.modem.bits_per_symbol)

    def theory(self) -> dict[str, float]:
        """Give the exact bit error rate, where one is known.

        It is known for one stream (MRC, selection, or Alamouti without Doppler), and for zero
        forcing in Rayleigh fading. It is not known with antenna correlation, an amplifier,
        interference, a pulse so short that it matters, or a law that can only be sampled.

        Returns
        -------
        dict of str to float
            The rate under the key "all", or an empty dictionary.
        """
        snr, branches, best_of = 1 / self.noise_variance, self.rx_antennas, 1
        leak = self.pulse.interference if self.pulse else 0
        impaired = self._correlated or self.amplifier or self.interference
        if impaired or leak * snr * branches > _NEGLIGIBLE_LEAK or not has_density(self.fading):
            return {}
        if self.detector == "alamouti":
            if self.doppler_per_symbol:
                return {}
            snr, branches = snr / 2, 2 * branches
        elif self.detector == "selection":
            branches, best_of = 1, branches
        elif self.tx_antennas > 1:
            if self.detector != "zf" or self.fading != Rician(0):
                return {}
            branches -= self.tx_antennas - 1
        rate = partial(awgn_ber, self.modem)
        return {
            ONLY_USER: average_over_fading(
                rate, snr, self.fading, combined=branches, best_of=best_of
            )
        }
