"""A hop's channels from slot to slot, a chunk at a time.

The scatter is a Gaussian process with Clarke and Jakes's spectrum, made by FFT. The sums of
sinusoids in `link.channels.doppler` are too light in the tails that decide outage, unless there are
more of them than Doppler cycles in a trace.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.fft

from link.channels.profiles import LOS_DOPPLER_SHARE
from link.errors import InputError
from link.fading.blocks import Channels
from link.fading.hops import Hop
from link.fading.power import Array
from link.kernels import Samples, kernel
from link.noise import complex_normal

CHUNK = 2**15
MOST_DOPPLER_PER_SLOT = 10.0
_SAMPLES_A_CYCLE = 256
"""Between this many, straight lines keep the power to 1e-4."""


@dataclass(frozen=True, kw_only=True)
class Motion:
    """How fast every hop changes. By default each slot is independent of the last."""

    doppler_per_slot: float | None = None
    """The greatest Doppler shift times a slot's length."""
    shadowing_slots: float = 0.0
    """The correlation of shadowing, and of line of sight, falls by 1/e in this many."""

    def __post_init__(self) -> None:
        doppler = self.doppler_per_slot
        if doppler is not None and not 1e-12 <= doppler <= MOST_DOPPLER_PER_SLOT:
            raise InputError(
                "the Doppler shift times a slot's length must be from 1e-12 to "
                f"{MOST_DOPPLER_PER_SLOT:g}, got {doppler:g}; faster fading is independent"
            )
        if not 0 <= self.shadowing_slots < math.inf:
            raise InputError(f"shadowing_slots must not be negative, got {self.shadowing_slots}")

    def faster(self, factor: float) -> "Motion":
        """The same, `factor` times as fast."""
        doppler = self.doppler_per_slot
        return Motion(
            doppler_per_slot=doppler and min(factor * doppler, MOST_DOPPLER_PER_SLOT),
            shadowing_slots=self.shadowing_slots / factor,
        )

    def coherent_slots(self, shadowed: bool) -> float:
        """About how many slots count as one independent draw."""
        fast = 0.5 / self.doppler_per_slot if self.doppler_per_slot else 1.0
        return max(1.0, fast, 2 * self.shadowing_slots * shadowed)


def _spectrum(doppler: float) -> tuple[np.ndarray, np.ndarray]:
    """The FFT's occupied bins and their amplitudes, in the frame in which the ray stands still."""
    low, high = (np.array([-1, 1]) - LOS_DOPPLER_SHARE) * doppler * CHUNK
    bins = np.arange(math.floor(low), math.ceil(high) + 1)
    edges = np.append(bins - 0.5, bins[-1] + 0.5) / (doppler * CHUNK) + LOS_DOPPLER_SHARE
    power = np.bincount(bins % CHUNK, np.diff(np.arcsin(edges.clip(-1, 1))) / np.pi)
    occupied = np.flatnonzero(power)
    return occupied, np.sqrt(power[occupied]).astype(np.float32)


def scatter_chunks(
    processes: int, doppler_per_slot: float | None, rng: np.random.Generator
) -> Iterator[Samples]:
    """Endless complex normal gains of unit power, with the shape (processes, CHUNK).

    A trace of at least 64 Doppler cycles is followed by an independent one.
    """
    while doppler_per_slot is None:
        yield complex_normal((processes, CHUNK), rng)
    stretch = max(1, int(1 / (_SAMPLES_A_CYCLE * doppler_per_slot)))
    bins, amplitudes = _spectrum(doppler_per_slot * stretch)
    while True:
        trace = np.zeros((processes, CHUNK), np.complex64)
        trace[:, bins] = complex_normal((processes, len(bins)), rng) * amplitudes
        trace = scipy.fft.ifft(trace, norm="forward", overwrite_x=True)
        for part in range(stretch):
            yield trace if stretch == 1 else _stretched(trace, part, stretch)


@kernel
def _stretched(trace: Samples, part: int, stretch: int) -> Samples:
    out = np.empty_like(trace)
    for row in range(len(trace)):
        cell, within = divmod(part * CHUNK, stretch)
        for slot in range(CHUNK):
            here, after = trace[row, cell], trace[row, (cell + 1) % CHUNK]
            out[row, slot] = here + (after - here) * np.float32(within / stretch)
            cell, within = (cell + 1, 0) if within + 1 == stretch else (cell, within + 1)
    return out


@kernel
def _persist(last: Array, kept: float, normal: Array, uniform: Array, renewal: Array) -> None:
    """Give fresh draws, in place, the correlation `kept` between neighbours; `last` goes before."""
    for slot in range(len(normal)):
        last[0] = normal[slot] = kept * last[0] + math.sqrt(1 - kept**2) * normal[slot]
        last[1] = uniform[slot] = last[1] if renewal[slot] < kept else uniform[slot]


class HopFading:
    """One hop's channels in time. Each slot by itself has the law of `hop`."""

    def __init__(self, hop: Hop, senders: int, motion: Motion, rng: np.random.Generator) -> None:
        self._hop, self._shape, self._rng = hop, (senders, hop.antennas, CHUNK), rng
        self._scatter = scatter_chunks(senders * hop.antennas, motion.doppler_per_slot, rng)
        self._kept = math.exp(-1 / motion.shadowing_slots) if motion.shadowing_slots else 0.0
        self._last = np.array([rng.normal(), rng.random()])

    def next(self, slots: int) -> Channels:
        """The first `slots` of the next chunk."""
        hop, rng = self._hop, self._rng
        scatter, slow = next(self._scatter).reshape(self._shape)[..., :slots], None
        if hop.states:
            normal, (uniform, renewal) = rng.standard_normal(CHUNK), rng.random((2, CHUNK))
            _persist(self._last, self._kept, normal, uniform, renewal)
            slow = uniform[:slots], normal[:slots]
        return Channels(hop, scatter, slow, rng)
