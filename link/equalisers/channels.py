"""Channels with intersymbol interference, at one sample a symbol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.channels.amplifier import Rapp
from link.channels.doppler import jakes
from link.checks import require_choice, require_count, require_within
from link.equalisers.filters import MOST_TAPS, Signal, windows
from link.equalisers.trellis import Trellis, branch_symbols
from link.errors import InputError
from link.waveforms.modems import Modem
from link.waveforms.pulses import RootRaisedCosine

ISI_TAPS: dict[str, tuple[complex, ...]] = {
    # Proakis, Digital Communications: a mild channel, one with a null, and one with a wide null.
    "proakis-a": (0.04, -0.05, 0.07, -0.21, -0.5, 0.72, 0.36, 0, 0.21, 0.03, 0.07),
    "proakis-b": (0.407, 0.815, 0.407),
    "proakis-c": (0.227, 0.460, 0.688, 0.460, 0.227),
    # Mixed-phase, and common in the literature on complex-valued neural equalisers.
    "complex-multipath": (0.34 - 0.27j, 0.87 + 0.43j, 0.34 - 0.21j),
}
_POWER_SYMBOLS = 2**16


@dataclass(frozen=True)
class IsiChannel:
    """Pulse, amplifier, multipath, matched filter and receiver distortion, in that order.

    `taps` are a symbol apart, or a name in `ISI_TAPS`; they are scaled to unit energy. With
    `distortion` = (a2, a3, …) a sample v becomes v + a2·v² + a3·v³ + …. With a finite `rician_k`
    each tap fades about its value by itself, at `doppler_per_symbol`, and afresh in every call.
    """

    taps: Sequence[complex] | str
    pulse: RootRaisedCosine | None = None
    amplifier: Rapp | None = None
    distortion: Sequence[complex] = ()
    rician_k: float = math.inf
    doppler_per_symbol: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.taps, str):
            require_choice(ISI_TAPS, channel=self.taps)
        else:
            require_count(MOST_TAPS, taps=len(self.taps))
            if not 0 < np.linalg.norm(self.taps) < np.inf:
                raise InputError("taps must be finite and not all zero")
        if len(self.distortion) > 8 or not np.all(np.abs(self.distortion) <= 100):
            raise InputError("distortion takes at most 8 coefficients, each within ±100")
        require_within(0, 0.5, doppler_per_symbol=self.doppler_per_symbol)
        if not self.rician_k >= 0:
            raise InputError(f"rician_k must not be negative, got {self.rician_k}")
        if self.doppler_per_symbol and not self.fades:
            raise InputError("doppler_per_symbol needs a finite rician_k, or nothing fades")

    @cached_property
    def response(self) -> Signal:
        """The taps, with unit energy."""
        taps = np.array(ISI_TAPS[self.taps] if isinstance(self.taps, str) else self.taps, complex)
        return taps / np.linalg.norm(taps)

    @property
    def fades(self) -> bool:
        return self.rician_k < math.inf

    def _radiate(self, symbols: NDArray) -> NDArray:
        """What the matched filter would give without multipath, with which it commutes."""
        power = 1 / self.pulse.samples_per_symbol if self.pulse else 1.0
        signal = self.pulse.shape(symbols) if self.pulse else symbols
        signal = self.amplifier.amplify(signal, mean_power=power) if self.amplifier else signal
        return self.pulse.match(signal) if self.pulse else signal

    def _distort(self, samples: NDArray) -> NDArray:
        if not len(self.distortion):
            return samples
        return np.polynomial.polynomial.polyval(samples, [0, 1, *self.distortion])

    def _gains(self, traces: int, steps: int, rng: np.random.Generator) -> NDArray:
        """Fading gains, shape (traces, steps, taps)."""
        count = traces * len(self.response)
        scatter = jakes(count, steps, self.doppler_per_symbol, rng, ergodic=False)
        scatter = scatter.reshape(traces, -1, steps).swapaxes(1, 2)
        return (math.sqrt(self.rician_k) + scatter) / math.sqrt(self.rician_k + 1)

    def transmit(self, symbols: ArrayLike, rng: np.random.Generator) -> Signal:
        """One noiseless sample for each of a flat array of symbols, which follow a silence."""
        signal = self._radiate(np.asarray(symbols))
        if not self.fades:
            return self._distort(np.convolve(signal, self.response)[: len(signal)])
        paths = windows(signal, len(self.response), 0) * self._gains(1, len(signal), rng)[0]
        return self._distort(paths @ self.response)

    def power(self, modem: Modem) -> float:
        """The mean power of the samples: 1 if the channel is linear, else from a fixed long run."""
        if not (self.amplifier or len(self.distortion)):
            return 1.0
        rng = np.random.default_rng(0)
        signal = self._radiate(rng.choice(modem.points, _POWER_SYMBOLS))
        paths = windows(signal, len(self.response), 0)
        if self.fades:
            paths = paths * self._gains(_POWER_SYMBOLS, 1, rng)[:, 0]
        return float(np.mean(np.abs(self._distort(paths @ self.response)) ** 2))

    def trellis(self, modem: Modem) -> Trellis:
        """The true trellis, for a detector that knows the channel. It ignores a pulse's leak."""
        if self.fades or (self.pulse and self.amplifier):
            raise InputError("a channel that fades, or amplifies shaped pulses, has no one trellis")
        radiated = self.amplifier.amplify(modem.points) if self.amplifier else modem.points
        outputs = branch_symbols(radiated, len(self.response)) @ self.response
        return Trellis(modem.points, self._distort(outputs))
