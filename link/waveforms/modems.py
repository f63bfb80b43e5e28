"""Gray-labelled constellations of unit mean energy.

A label is a symbol's bits as one integer, first bit highest. Square QAM is labelled as in 3GPP
TS 38.211, 5.1: bits alternate between the axes, signs first. 8-QAM is the 4 × 2 rectangle by the
same rule, BPSK is ±1, and 8PSK lies at odd multiples of π/8.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from link.checks import require_choice, require_positive
from link.errors import InputError
from link.kernels import Labels, Samples, Singles, as_samples, kernel
from link.noise import fill_labels, new_stream

MODULATIONS = {"bpsk": 1, "qpsk": 2, "8psk": 3, "8qam": 3, "16qam": 4, "64qam": 6, "256qam": 8}
"""The name of each constellation that `Modem` takes, with its bits per symbol."""
_LLR_CHUNK = 8192


@kernel
def map_labels(labels: Labels, points: Samples, symbols: Samples) -> None:
    """Look up a flat array of labels."""
    source, target = points.view(np.uint64), symbols.view(np.uint64)
    for i in range(labels.size):
        target[i] = source[labels[i]]


@kernel
def slice_symbols(symbols: Samples, folds: Singles, bits: int, psk: bool, labels: Labels) -> None:
    """Label the nearest points. Each bit is a sign, after folding its axis about a threshold."""
    i1, q1, i2, q2, i3, q3 = folds[0], folds[1], folds[2], folds[3], folds[4], folds[5]
    spare = np.uint32((8 - bits) & 7)
    for n in range(symbols.size):
        x0, y0 = symbols[n].real, symbols[n].imag
        x1 = abs(x0) - abs(y0) if psk else i1 - abs(x0)
        y1 = q1 - abs(y0)
        x2, y2 = i2 - abs(x1), q2 - abs(y1)
        high = 128 * (x0 < 0) | 64 * (y0 < 0) | 32 * (x1 < 0) | 16 * (y1 < 0)
        low = 8 * (x2 < 0) | 4 * (y2 < 0) | 2 * (i3 < abs(x2)) | 1 * (q3 < abs(y2))
        labels[n] = np.uint8(high | low) >> spare


def _pam_levels(bits: int) -> NDArray[np.float64]:
    """The odd integers of one axis, by Gray label."""
    levels = np.zeros(1)
    for bit in range(bits):
        levels = np.concatenate([2**bit - levels, levels - 2**bit])
    return levels


def bits_to_labels(bits: ArrayLike, width: int, dtype: DTypeLike) -> NDArray:
    """Bits (..., n · width) as integers (..., n), first bit highest."""
    bits = np.atleast_1d(bits)
    if bits.shape[-1] % width:
        raise InputError(f"this modem takes groups of {width} bits, got {bits.shape[-1]} in all")
    if np.any((bits != 0) & (bits != 1)):
        raise InputError("bits must be 0 or 1")
    labels = bits[..., ::width].astype(dtype)
    for bit in range(1, width):
        labels += labels + bits[..., bit::width].astype(dtype)
    return labels


def labels_to_bits(labels: ArrayLike, width: int) -> Labels:
    """The inverse of `bits_to_labels`."""
    labels = np.atleast_1d(labels)
    table = (np.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1).astype(np.uint8)
    return table.take(labels, axis=0).reshape(*labels.shape[:-1], labels.shape[-1] * width)


def bit_llrs(metrics: NDArray[np.floating], *, max_log: bool = False) -> NDArray[np.floating]:
    r"""Turn the metric of each constellation point into a log-likelihood ratio for each bit.

    .. math:: L_i = \ln \sum_{s: b_i = 0} e^{-m_s} - \ln \sum_{s: b_i = 1} e^{-m_s}

    Parameters
    ----------
    metrics : ndarray, shape (2**bits, n)
        The negative log-likelihood :math:`m_s` of each label, for each of n symbols. A label is a
        symbol's bits as one integer, with the first bit highest.
    max_log : bool, default False
        Use the max-log approximation, which keeps only the largest term of each sum.

    Returns
    -------
    ndarray, shape (bits, n)
        The LLRs. A positive one means that the bit is more likely to be 0.
    """
    llrs = np.empty((len(metrics).bit_length() - 1, metrics.shape[1]), metrics.dtype)
    for bit, llr in enumerate(llrs):
        halves = metrics.reshape(2**bit, 2, -1, len(llr))
        least = halves.min(axis=(0, 2))
        if not max_log and len(metrics) > 2:
            # The floor keeps exp away from denormal numbers, which are slow and add nothing.
            least -= np.log(np.exp(np.maximum(least[:, None] - halves, -60)).sum(axis=(0, 2)))
        llr[:] = least[1] - least[0]
    return llrs


@dataclass(frozen=True)
class Modem:
    """A Gray-labelled constellation of unit mean energy, with hard and soft demodulation.

    A *label* is a symbol's bits as one integer, with the first bit highest. Square QAM is labelled
    as in 3GPP TS 38.211. 8-QAM is the 4 × 2 rectangle by the same rule, BPSK is ±1, and 8PSK lies
    at odd multiples of π/8.

    Parameters
    ----------
    name : {"bpsk", "qpsk", "8psk", "8qam", "16qam", "64qam", "256qam"}
        The constellation. Letter case and punctuation are ignored, so "16-QAM" also works.

    References
    ----------
    - 3GPP TS 38.211, clause 5.1.

    Examples
    --------
    >>> import link
    >>> modem = link.Modem("16qam")
    >>> symbols = modem.modulate([0, 1, 1, 0, 1, 1, 0, 0])
    >>> modem.demodulate(symbols).tolist()
    [0, 1, 1, 0, 1, 1, 0, 0]
    """

    name: str

    def __post_init__(self) -> None:
        name = "".join(filter(str.isalnum, self.name.lower()))
        name = "qpsk" if name == "4qam" else name
        require_choice(MODULATIONS, modulation=name)
        object.__setattr__(self, "name", name)

    @property
    def bits_per_symbol(self) -> int:
        """The number of bits that a symbol carries."""
        return MODULATIONS[self.name]

    @cached_property
    def axes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """The in-phase and the quadrature PAM levels, each by its own label. None for 8PSK."""
        if self.name == "8psk":
            return None
        real, imag = (_pam_levels((self.bits_per_symbol + odd) // 2) for odd in (1, 0))
        scale = np.sqrt(np.mean(real**2) + np.mean(imag**2))
        return real / scale, imag / scale

    @cached_property
    def points(self) -> Samples:
        """The complex constellation points, indexed by label."""
        bits = self.to_bits(np.arange(2**self.bits_per_symbol)[:, None]).astype(int)
        if self.axes is None:
            angle = np.pi / 8 * (1 + 2 * bits[:, 2])
            real, imag = (1 - 2 * bits[:, :2].T) * [np.cos(angle), np.sin(angle)]
        else:
            real, imag = (
                levels[own @ 2 ** np.arange(own.shape[1])[::-1]]
                for levels, own in zip(self.axes, (bits[:, ::2], bits[:, 1::2]), strict=True)
            )
        return as_samples(real + 1j * imag)

    @cached_property
    def slicer(self) -> tuple[Singles, int, bool]:
        """The decision thresholds, in the form that the compiled loops take.

        :meta private:
        """
        spans = [len(levels) * np.abs(levels).min() for levels in self.axes or np.zeros((2, 1))]
        folds = np.outer([1 / 2, 1 / 4, 1 / 8], spans).astype(np.float32).ravel()
        return folds, self.bits_per_symbol, self.axes is None

    def to_bits(self, labels: ArrayLike) -> Labels:
        """Unpack labels into bits.

        Parameters
        ----------
        labels : array_like of int, shape (..., n)
            One label for each symbol.

        Returns
        -------
        ndarray of uint8, shape (..., n * bits_per_symbol)
        """
        return labels_to_bits(labels, self.bits_per_symbol)

    def to_labels(self, bits: ArrayLike) -> Labels:
        """Pack bits into labels.

        Parameters
        ----------
        bits : array_like, shape (..., n * bits_per_symbol)
            Zeros and ones.

        Returns
        -------
        ndarray of uint8, shape (..., n)
        """
        return bits_to_labels(bits, self.bits_per_symbol, np.uint8)

    def random_labels(self, shape: int | tuple[int, ...], rng: np.random.Generator) -> Labels:
        """Draw independent, equally likely labels.

        Parameters
        ----------
        shape : int or tuple of int
            The shape of the result.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        ndarray of uint8
        """
        labels = np.empty(shape, np.uint8)
        fill_labels(new_stream(rng), labels.reshape(-1), len(self.points))
        return labels

    def map(self, labels: ArrayLike) -> Samples:
        """Look up the constellation point of each label.

        Parameters
        ----------
        labels : array_like of int, shape (...)
            Indices into `points`.

        Returns
        -------
        ndarray of complex64, shape (...)
        """
        labels = np.asarray(labels)
        signed = labels.dtype.kind == "i" and labels.min(initial=0) < 0
        if labels.dtype.kind not in "iub" or signed or labels.max(initial=0) >= len(self.points):
            raise InputError(f"{self.name} labels are integers from 0 to {len(self.points) - 1}")
        symbols = np.empty(labels.shape, np.complex64)
        map_labels(
            np.require(labels, np.uint8, ["C", "W"]).reshape(-1), self.points, symbols.reshape(-1)
        )
        return symbols

    def decide(self, symbols: ArrayLike) -> Labels:
        """Give the label of the constellation point nearest to each symbol.

        Parameters
        ----------
        symbols : array_like, shape (...)
            Equalised symbols, on the scale of `points`.

        Returns
        -------
        ndarray of uint8, shape (...)
        """
        symbols = as_samples(symbols)
        labels = np.empty(symbols.shape, np.uint8)
        slice_symbols(symbols.reshape(-1), *self.slicer, labels.reshape(-1))
        return labels

    def modulate(self, bits: ArrayLike) -> Samples:
        """Map bits to symbols.

        Parameters
        ----------
        bits : array_like, shape (..., n * bits_per_symbol)
            Zeros and ones.

        Returns
        -------
        ndarray of complex64, shape (..., n)
        """
        return self.map(self.to_labels(bits))

    def demodulate(self, symbols: ArrayLike) -> Labels:
        """Make hard decisions on symbols, and give their bits.

        Parameters
        ----------
        symbols : array_like, shape (..., n)
            Equalised symbols, on the scale of `points`.

        Returns
        -------
        ndarray of uint8, shape (..., n * bits_per_symbol)
        """
        return self.to_bits(self.decide(symbols))

    def llr(
        self, symbols: ArrayLike, noise_variance: ArrayLike, *, max_log: bool = False
    ) -> Singles:
        """Give the log-likelihood ratio ln P(0)/P(1) of each bit, in Gaussian noise.

        Parameters
        ----------
        symbols : array_like, shape (..., n)
            Equalised symbols, on the scale of `points`.
        noise_variance : float or array_like
            The variance of the complex noise, broadcast against `symbols`.
        max_log : bool, default False
            Use the max-log approximation, which keeps only the largest term of each sum.

        Returns
        -------
        ndarray of float32, shape (..., n * bits_per_symbol)
            In the order of `demodulate`. A positive LLR means that the bit is more likely to be 0.
        """
        require_positive(noise_variance=noise_variance)
        symbols = np.atleast_1d(as_samples(symbols))
        weights = np.broadcast_to(1 / np.asarray(noise_variance, np.float32), symbols.shape).ravel()
        llrs = np.empty((symbols.size, self.bits_per_symbol), np.float32)
        for start in range(0, symbols.size, _LLR_CHUNK):
            span = slice(start, start + _LLR_CHUNK)
            part = symbols.reshape(-1)[span]
            if self.axes is None:
                closeness = 2 * (self.points[:, None].conj() * part).real
                llrs[span] = bit_llrs(-closeness * weights[span], max_log=max_log).T
                continue
            for axis, values in enumerate([part.real.copy(), part.imag.copy()]):
                levels = self.axes[axis].astype(np.float32)[:, None]
                metrics = (values - levels) ** 2 * weights[span]
                llrs[span, axis::2] = bit_llrs(metrics, max_log=max_log).T
        return llrs.reshape(*symbols.shape[:-1], symbols.shape[-1] * self.bits_per_symbol)


QPSK = Modem("qpsk")
