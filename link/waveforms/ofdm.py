"""OFDM frames: where data and pilots lie, and the way to and from samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count, require_positive
from link.errors import InputError
from link.kernels import Samples, as_samples, kernel

DATA, EMPTY = -1, -2
Indices = NDArray[np.intp]


@kernel
def _gather(rows: Samples, places: NDArray[np.uint32], out: Samples) -> None:
    """`take` along the last of two axes."""
    for row in range(len(out)):
        source, target = rows[row].view(np.uint64), out[row].view(np.uint64)
        for n in range(places.size):
            target[n] = source[places[n]]


@kernel
def _scatter(data: Samples, places: NDArray[np.uint32], pilots: Samples, out: Samples) -> None:
    for row in range(len(out)):
        source, target = data[row].view(np.uint64), out[row].view(np.uint64)
        known = pilots[row % len(pilots)].view(np.uint64)
        for n in range(target.size):
            target[n] = known[n]
        for n in range(places.size):
            target[places[n]] = source[n]


def _taken(values: Samples, places: NDArray[np.uint32]) -> Samples:
    out = np.empty((*values.shape[:-1], places.size), np.complex64)
    _gather(values.reshape(-1, values.shape[-1]), places, out.reshape(-1, places.size))
    return out


@kernel
def _rotate(rows: Samples, first: int, out: Samples) -> None:
    """Fill each row of `out` by reading its own row in a circle, from `first` on."""
    for row in range(len(out)):
        done, start = 0, first
        while done < out.shape[1]:
            source, target = rows[row, start:].view(np.uint64), out[row, done:].view(np.uint64)
            for n in range(min(source.size, target.size)):
                target[n] = source[n]
            done, start = done + source.size, 0


def _rotated(values: Samples, first: int, length: int) -> Samples:
    out, size = np.empty((*values.shape[:-1], length), np.complex64), values.shape[-1]
    _rotate(as_samples(values).reshape(-1, size), first % size, out.reshape(-1, length))
    return out


@dataclass(frozen=True, kw_only=True)
class OfdmGrid:
    """The resource grid of an OFDM frame: its subcarriers, cyclic prefix and pilots.

    Subcarrier k lies at ``(k - fft_size // 2) * spacing_hz``. On each pilot symbol, antenna a sends
    a known QPSK pilot on every `pilot_spacing`-th used subcarrier, starting from the a-th, while
    the other antennas are silent. A pilot is boosted by the number of antennas, which is the energy
    that this silence saves. A frame holds up to 262,144 resource elements.

    Parameters
    ----------
    fft_size : int, default 256
        The number of subcarriers, guards included.
    prefix : int, default 30
        The length of the cyclic prefix, in samples.
    symbols : int, default 10
        The number of OFDM symbols in a frame.
    spacing_hz : float, default 15e3
        The subcarrier spacing.
    antennas : int, default 1
        The number of transmit antennas, up to 8.
    pilot_symbols : tuple of int, default (2, 7)
        The symbols that carry pilots, counted from 0.
    pilot_spacing : int, optional
        The subcarriers from one of an antenna's pilots to its next. By default, `antennas`.
    guards : tuple of two int, default (0, 0)
        The empty subcarriers at the lower and the upper edge.
    dc_null : bool, default False
        Leave the centre subcarrier empty.
    pattern : tuple of tuples of int, shape (symbols, fft_size), optional
        Any layout, in place of the previous four parameters. An entry is an antenna's number for
        its pilot, -1 for data, or -2 for nothing.

    Examples
    --------
    >>> import link
    >>> grid = link.OfdmGrid(fft_size=64, prefix=16, guards=(6, 5), dc_null=True)
    >>> len(grid.data_at), grid.sample_rate_hz
    (416, 960000.0)
    """

    fft_size: int = 256
    prefix: int = 30
    symbols: int = 10
    spacing_hz: float = 15e3
    antennas: int = 1
    pilot_symbols: tuple[int, ...] = (2, 7)
    pilot_spacing: int | None = None
    guards: tuple[int, int] = (0, 0)
    dc_null: bool = False
    pattern: tuple[tuple[int, ...], ...] | None = None

    def __post_init__(self) -> None:
        require_count(2**15, fft_size=self.fft_size, symbols=self.symbols)
        require_count(2**18, elements_in_a_frame=self.fft_size * self.symbols)
        require_count(8, antennas=self.antennas)
        require_count(self.fft_size, least=0, prefix=self.prefix)
        require_positive(spacing_hz=self.spacing_hz)
        if not self.data_at.size:
            raise InputError("the grid leaves no room for data")

    @property
    def sample_rate_hz(self) -> float:
        """The sample rate, which is the FFT size times the subcarrier spacing."""
        return self.fft_size * self.spacing_hz

    @property
    def symbol_s(self) -> float:
        """The length of a symbol with its prefix."""
        return (self.fft_size + self.prefix) / self.sample_rate_hz

    @property
    def frequencies_hz(self) -> NDArray[np.float64]:
        """The offset of each subcarrier from the carrier, shape (fft_size,)."""
        return (np.arange(self.fft_size, dtype=float) - self.fft_size // 2) * self.spacing_hz

    @property
    def pilot_energy(self) -> float:
        """The energy of a pilot, over that of a data symbol."""
        return float(self.antennas)

    @cached_property
    def layout(self) -> Indices:
        """What each element (symbols, fft_size) holds, written as in `pattern`."""
        shape = (self.symbols, self.fft_size)
        if self.pattern is not None:
            layout = np.array(self.pattern)
            if layout.shape != shape or not np.isin(layout, range(EMPTY, self.antennas)).all():
                raise InputError(f"pattern must be {shape} integers from -2 to {self.antennas - 1}")
            return layout.astype(np.intp)
        spacing = self.antennas if self.pilot_spacing is None else self.pilot_spacing
        require_count(2**15, least=self.antennas, pilot_spacing=spacing)
        require_count(
            self.fft_size, least=0, lower_guard=self.guards[0], upper_guard=self.guards[1]
        )
        used = np.arange(self.guards[0], self.fft_size - self.guards[1])
        used = used[used != self.fft_size // 2] if self.dc_null else used
        layout = np.full(shape, EMPTY, np.intp)
        layout[:, used] = DATA
        for symbol in self.pilot_symbols:
            require_count(self.symbols - 1, least=0, pilot_symbols=symbol)
            for antenna in range(self.antennas):
                layout[symbol, used[antenna::spacing]] = antenna
        return layout

    @cached_property
    def data_at(self) -> Indices:
        """The indices of the data elements in a flattened frame."""
        return np.flatnonzero(self.layout == DATA)

    @cached_property
    def pilots(self) -> Samples:
        """Each antenna's frame without its data, shape (antennas, symbols · fft_size)."""
        # Part of the frame's definition, not a draw: SFC64's raw output is fixed for all time.
        quarter = np.random.SFC64(0).random_raw(self.layout.size) % 4
        values = np.sqrt(self.pilot_energy) * np.exp(0.5j * np.pi * (quarter + 0.5))
        return as_samples(values * (self.layout.ravel() == np.arange(self.antennas)[:, None]))

    @cached_property
    def _data_places(self) -> NDArray[np.uint32]:
        return self.data_at.astype(np.uint32)

    def fill(self, data: ArrayLike) -> Samples:
        """Put data symbols and pilots onto the grid.

        Parameters
        ----------
        data : array_like, shape (..., antennas, len(data_at))
            Each antenna's data symbols.

        Returns
        -------
        ndarray of complex64, shape (..., antennas, symbols, fft_size)
        """
        data = as_samples(data)
        if data.shape[-2:] != (self.antennas, self.data_at.size):
            raise InputError(
                f"data must be (..., {self.antennas}, {self.data_at.size}), got {data.shape}"
            )
        frames = np.empty(data.shape[:-1] + self.layout.shape, np.complex64)
        rows = frames.reshape(-1, self.layout.size)
        _scatter(data.reshape(-1, self.data_at.size), self._data_places, self.pilots, rows)
        return frames

    def flatten(self, frames: ArrayLike) -> Samples:
        """Join the last two axes of frames, so that `data_at` can index them.

        Parameters
        ----------
        frames : array_like, shape (..., symbols, fft_size)
            The resource elements.

        Returns
        -------
        ndarray of complex64, shape (..., symbols * fft_size)
        """
        frames = as_samples(frames)
        if frames.shape[-2:] != self.layout.shape:
            raise InputError(f"frames must end in shape {self.layout.shape}, got {frames.shape}")
        return frames.reshape(*frames.shape[:-2], self.layout.size)

    def data(self, frames: ArrayLike) -> Samples:
        """Take the data elements off the grid.

        Parameters
        ----------
        frames : array_like, shape (..., symbols, fft_size)
            The resource elements.

        Returns
        -------
        ndarray of complex64, shape (..., len(data_at))
        """
        return _taken(self.flatten(frames), self._data_places)

    def modulate(self, frames: ArrayLike) -> Samples:
        """Apply a unitary inverse FFT to each symbol, and add its cyclic prefix.

        Parameters
        ----------
        frames : array_like, shape (..., m, fft_size)
            Any number m of OFDM symbols.

        Returns
        -------
        ndarray of complex64, shape (..., m * (fft_size + prefix))
        """
        frames = as_samples(frames)
        if frames.ndim < 2 or frames.shape[-1] != self.fft_size:
            raise InputError(f"frames must be (..., symbols, {self.fft_size}), got {frames.shape}")
        spectra = _rotated(frames, self.fft_size // 2, self.fft_size)
        bodies = scipy.fft.ifft(spectra, norm="ortho", overwrite_x=True)
        whole = _rotated(bodies, -self.prefix, self.fft_size + self.prefix)
        return whole.reshape(*frames.shape[:-2], -1)

    def windows(self, samples: Samples) -> Samples:
        """Remove the cyclic prefix of each whole symbol.

        Parameters
        ----------
        samples : ndarray, shape (..., n)
            A signal that starts at the start of a prefix.

        Returns
        -------
        ndarray, shape (..., m, fft_size)
            The FFT window of each of the m whole symbols.
        """
        length = self.fft_size + self.prefix
        whole = samples[..., : samples.shape[-1] // length * length]
        return whole.reshape(*samples.shape[:-1], -1, length)[..., self.prefix :]

    @cached_property
    def _ramps(self) -> dict[int, Samples]:
        return {}

    def demodulate(self, samples: ArrayLike, delay: int = 0) -> Samples:
        """Remove the cyclic prefix of each whole symbol, and apply a unitary FFT.

        Parameters
        ----------
        samples : array_like, shape (..., n)
            A signal that starts at the start of a prefix.
        delay : int, default 0
            A known delay in samples, whose phase ramp across the subcarriers is removed.

        Returns
        -------
        ndarray of complex64, shape (..., m, fft_size)
        """
        spectra = scipy.fft.fft(self.windows(np.asarray(samples, np.complex64)), norm="ortho")
        spectra = _rotated(spectra, -(self.fft_size // 2), self.fft_size)
        if delay:
            if delay not in self._ramps:
                self._ramps[delay] = self.lag_response([-delay])[0]
            spectra *= self._ramps[delay]
        return spectra

    def lag_response(self, lags: ArrayLike) -> Samples:
        """Give the frequency response of pure delays.

        Parameters
        ----------
        lags : array_like, shape (lags,)
            The delays, in samples.

        Returns
        -------
        ndarray of complex64, shape (lags, fft_size)
        """
        turns = np.outer(np.asarray(lags), self.frequencies_hz / self.sample_rate_hz)
        return as_samples(np.exp(-2j * np.pi * turns))
