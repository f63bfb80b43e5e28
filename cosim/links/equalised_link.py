"""A single carrier through intersymbol interference, to an equaliser that must learn it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import cast

import numpy as np
from sklearn.base import clone

from cosim.errors import InputError
from learning.equalisers.base import MOST_TRAINING_SYMBOLS, Equaliser
from link.checks import require_count
from link.equalisers.channels import IsiChannel
from link.equalisers.filters import Signal
from link.equalisers.identification import LEAST_SYMBOLS, NoSignal
from link.kernels import Labels
from link.noise import add_awgn, noise_variance_at
from link.simulation.counts import Counts, count_errors
from link.simulation.monte_carlo import ONLY_USER, whole_trials
from link.waveforms.modems import Modem

_TRIAL_SYMBOLS = 256
_EVENT_SYMBOLS_A_TAP = 8
_BATCH_SYMBOLS = 2**15
# Uncounted symbols at each end of a block, so that every counted one has all of its samples.
_GUARD_SYMBOLS = 64


def in_error_events(counts: Counts, taps: int, bits_per_symbol: int) -> Counts:
    """A fixed equaliser's bursts have no strict limit: allow for a long one, or the worst seen."""
    event_bits = _EVENT_SYMBOLS_A_TAP * taps * bits_per_symbol
    return replace(counts, burst_bits=max(event_bits, int(counts.errors.max())))


def _decide(trained: Equaliser | None, received: Signal) -> Labels:
    return trained.predict_labels(received) if trained else np.zeros(len(received), np.uint8)


@dataclass(frozen=True, kw_only=True)
class EqualisedLink:
    """A `link.Link`. With no `equaliser`, Viterbi's search runs on the true channel.

    Eb is the mean energy of a bit as received, distortion included; training is not charged. On a
    fixed channel the equaliser trains once for each count, so the error rate is that of one trained
    equaliser. On a fading channel every frame trains anew, and then carries `payload_symbols`. An
    equaliser that cannot find its training symbols in the noise guesses.
    """

    modem: Modem
    ebn0_db: float
    channel: IsiChannel
    equaliser: Equaliser | None
    training_symbols: int = 5000
    payload_symbols: int = 2000
    training_seed: int | None = None
    """Of the equaliser and a fixed channel's training block. By default it follows the count's."""
    _trained: dict[int, Equaliser | None] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _lock: Lock = field(default_factory=Lock, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_count(MOST_TRAINING_SYMBOLS, LEAST_SYMBOLS, training_symbols=self.training_symbols)
        require_count(2**20, payload_symbols=self.payload_symbols)
        if self.equaliser is None:
            self.channel.trellis(self.modem)
        elif self.equaliser.modem != self.modem:
            raise InputError(
                f"the equaliser is for {self.equaliser.modulation}, not {self.modem.name}"
            )

    @cached_property
    def noise_variance(self) -> float:
        power = self.channel.power(self.modem)
        return power * noise_variance_at(self.ebn0_db, self.modem.bits_per_symbol)

    def draw(self, symbols: int, rng: np.random.Generator) -> tuple[Signal, Labels]:
        """The samples received, and the labels sent."""
        labels = self.modem.random_labels(symbols, rng)
        clean = self.channel.transmit(self.modem.map(labels), rng)
        return add_awgn(clean, self.noise_variance, rng).astype(complex), labels

    def _seed(self, rng: np.random.Generator) -> int:
        """The jobs of one count are spawned from one entropy, so they agree on this."""
        if self.training_seed is not None:
            return self.training_seed
        entropy = cast(np.random.SeedSequence, rng.bit_generator.seed_seq).entropy
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def _train(self, received: Signal, labels: Labels, seed: int) -> Equaliser | None:
        try:
            return clone(self.equaliser).set_params(seed=seed).fit(received, self.modem.map(labels))
        except NoSignal:
            return None

    def _trained_once(self, seed: int) -> Equaliser | None:
        with self._lock:
            if seed not in self._trained:
                rng = np.random.default_rng([seed, self.training_symbols])
                self._trained[seed] = self._train(*self.draw(self.training_symbols, rng), seed)
            return self._trained[seed]

    @property
    def _trial_symbols(self) -> int:
        return self.payload_symbols if self.channel.fades else _TRIAL_SYMBOLS

    @property
    def batch_bits(self) -> int:
        symbols = self.payload_symbols if self.channel.fades else _BATCH_SYMBOLS
        return symbols * self.modem.bits_per_symbol

    @property
    def _guard(self) -> int:
        return _GUARD_SYMBOLS + len(self.channel.response)

    def _stream(self, symbols: int, rng: np.random.Generator) -> tuple[Labels, Labels]:
        received, sent = self.draw(symbols + 2 * self._guard, rng)
        if self.equaliser is None:
            trellis = self.channel.trellis(self.modem)
            decided = trellis.viterbi(received)[trellis.length - 1 :]
        else:
            decided = _decide(self._trained_once(self._seed(rng)), received)
        return sent[self._guard : -self._guard], decided[self._guard : -self._guard]

    def _frame(self, rng: np.random.Generator) -> tuple[Labels, Labels]:
        known, payload = self.training_symbols, self.payload_symbols
        received, sent = self.draw(known + payload + self._guard, rng)
        # A little of the training block fills the filter before the payload starts.
        lead = min(known, self._guard)
        trained = self._train(received[:known], sent[:known], self._seed(rng))
        decided = _decide(trained, received[known - lead :])
        return sent[known : known + payload], decided[lead : lead + payload]

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        width = self.modem.bits_per_symbol
        trial_bits = self._trial_symbols * width
        if self.channel.fades:
            frames = [self._frame(rng) for _ in range(math.ceil(bits / trial_bits))]
            sent, decided = np.array(frames).swapaxes(0, 1)
        else:
            stream = self._stream(whole_trials(trial_bits, bits) // width, rng)
            sent, decided = (labels.reshape(-1, _TRIAL_SYMBOLS) for labels in stream)
        counts = count_errors(sent, decided, width, bits, trial_bits)
        if not (self.channel.fades or getattr(self.equaliser, "track", False)):
            counts = in_error_events(counts, len(self.channel.response), width)
        return {ONLY_USER: counts}

    def theory(self) -> dict[str, float]:
        """None is known."""
        return {}
