"""The BCH and LDPC codes of DVB-S2 (ETSI EN 302 307-1, 5.3), for normal and short frames."""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_choice, require_count
from link.codes.bch import Bch, append_parity, build_bch, correct_words
from link.codes.graph import Graph, build_graph, list_edges
from link.codes.lanes import CYCLE
from link.codes.ldpc import decode_frames, encode_frames
from link.errors import InputError
from link.kernels import Labels

NORMAL_BITS, SHORT_BITS = 64800, 16200
# The first polynomial of Tables 6a and 6b, from which the others follow. Bit i stands for x^i.
_PRIMITIVE = {NORMAL_BITS: 0b1_0000_0000_0010_1101, SHORT_BITS: 0b100_0000_0010_1011}
# Frames whose bits stay in the cache from one stage to the next.
_FRAMES_AT_ONCE = 8


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@functools.cache
def _parts(rate: str, frame_bits: int) -> tuple[Graph, Bch]:
    table = _tables()[str(frame_bits)][rate]
    bch = build_bch(_PRIMITIVE[frame_bits], table["corrects"])
    return build_graph(table["layers"], frame_bits), bch


def dvbs2_rates(frame_bits: int = NORMAL_BITS) -> tuple[str, ...]:
    """The names of the rates for a frame size, rising."""
    if frame_bits not in _PRIMITIVE:
        raise InputError(f"frame_bits must be {NORMAL_BITS} or {SHORT_BITS}, got {frame_bits!r}")
    return tuple(_tables()[str(int(frame_bits))])


def _rate_name(rate: object, names: tuple[str, ...]) -> str:
    try:
        value = float(Fraction("".join(str(rate).split())))
    except (ValueError, ArithmeticError):
        value = 0.0
    name = next((name for name in names if abs(Fraction(name) - value) < 1e-3), str(rate))
    require_choice(names, rate=name)
    return name


class Decoded(NamedTuple):
    """The result of `Dvbs2Code.decode_fully`.

    Attributes
    ----------
    bits : ndarray of uint8, shape (..., k)
        Each frame's message.
    valid : ndarray of bool, shape (...)
        Whether the frame passed the BCH check or, without BCH, the LDPC check.
    iterations : ndarray of int, shape (...)
        The LDPC iterations that the frame took.
    """

    bits: Labels
    valid: NDArray[np.bool_]
    iterations: NDArray[np.int64]


@dataclass(frozen=True, init=False)
class Dvbs2Code:
    """The concatenated BCH and LDPC code of DVB-S2.

    There are eleven rates with normal frames, and ten with short ones. The code is systematic: a
    frame holds the message, then the BCH parity, then the LDPC parity. The standard's framing,
    block interleaver and APSK constellations are not included.

    Parameters
    ----------
    rate : str or float
        The standard's name for the rate, such as "3/4", or that number. The true rate is ``k /
        frame_bits``, which is lower, especially for most short frames.
    frame_bits : {64800, 16200}, default 64800
        The length of a normal or a short frame.
    iterations : int, default 50
        The most iterations of the layered decoder. Each is worth about two of a flooding decoder.
    bch : bool, default True
        If false, the LDPC code is used alone. A short frame then keeps three or four wrong bits
        more often than in a floating-point decoder: 7 frames in 8,000 at rate 5/6 and an Eb/N0 of
        3.2 dB, where AFF3CT's published curve has 1.4. The BCH code corrects them.

    Notes
    -----
    The decoder is layered belief propagation with the approximate-min* rule, in 8-bit arithmetic,
    and stops at a codeword. Each frame's LLRs are first scaled to claim just the information that
    the code needs, so their own scale does not matter. A frame that fails after being scaled well
    down gets a second try, of as many iterations, at face value.

    These checks were simulated over AWGN with random messages:

    - Normal frames, 0.05 dB above the standard's QPSK thresholds (Table 13), had no error in 1,000
      frames at each of the 11 rates.
    - Short frames without BCH were compared with AFF3CT's published curves at a BER of 1e-4. They
      are within 0.01 dB of layered sum-product with 50 iterations (3 curves), and 0.01 to 0.10 dB
      better than layered normalised min-sum at equal iterations (14 curves). With 5 iterations they
      are 0.08 to 0.14 dB worse than 10 flooding iterations (4 curves).
    - A normal frame first decodes 0.07 dB later than with floating-point layered sum-product on the
      same noise at rate 1/4, and at most 0.02 dB later from rate 2/3 up (3 frames a rate).
    - All 21 codes gave identical bits and iteration counts, for frames that decode and frames that
      fail, with AVX-512, with SSE2, and on aarch64 under QEMU. Speed on Arm was not measured.

    The first decode compiles for some seconds, and numba then caches the result.

    References
    ----------
    - ETSI EN 302 307-1, clause 5.3.
    - Jones et al., "Approximate-MIN* constraint node updating for LDPC code decoding", MILCOM 2003.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> code = link.Dvbs2Code("1/2")
    >>> bits = rng.integers(0, 2, (3, code.k))
    >>> np.array_equal(code.decode(1.0 - 2.0 * code.encode(bits)), bits)
    True
    """

    rate: str
    frame_bits: int
    iterations: int
    bch: bool

    def __init__(
        self,
        rate: str | float,
        frame_bits: int = NORMAL_BITS,
        *,
        iterations: int = 50,
        bch: bool = True,
    ) -> None:
        name = _rate_name(rate, dvbs2_rates(frame_bits))
        require_count(10_000, iterations=iterations)
        vars(self).update(
            rate=name, frame_bits=int(frame_bits), iterations=int(iterations), bch=bool(bch)
        )

    @functools.cached_property
    def _graph(self) -> Graph:
        return _parts(self.rate, self.frame_bits)[0]

    @functools.cached_property
    def _outer(self) -> Bch:
        return _parts(self.rate, self.frame_bits)[1]

    @functools.cached_property
    def k_ldpc(self) -> int:
        """The bits that the LDPC code protects: the message and the BCH parity."""
        return self.frame_bits - CYCLE * (self._graph.bounds.size - 1)

    @functools.cached_property
    def k(self) -> int:
        """Message bits in a frame."""
        return self.k_ldpc - self.bch * self._outer.corrects * self._outer.field_bits

    @functools.cached_property
    def threshold_information(self) -> float:
        """The mutual information of a coded bit at which decoding sets in, to about 0.01 bit."""
        rate = self.k_ldpc / self.frame_bits
        return rate + 0.08 - 0.06 * rate

    def parity_checks(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Give the positions of the ones in the LDPC parity-check matrix.

        Returns
        -------
        rows, columns : ndarray of int, shape (ones,)
        """
        return list_edges(self._graph)

    def encode(self, bits: ArrayLike) -> Labels:
        """Encode messages into frames.

        Parameters
        ----------
        bits : array_like, shape (..., k)
            Zeros and ones.

        Returns
        -------
        ndarray of uint8, shape (..., frame_bits)
        """
        bits = np.asarray(bits)
        _require_frames("bits", bits, self.k)
        if np.any((bits != 0) & (bits != 1)):
            raise InputError("bits must be 0 or 1")
        coded = np.empty((*bits.shape[:-1], self.frame_bits), np.uint8)
        coded[..., : self.k] = bits
        frames = coded.reshape(-1, self.frame_bits)
        if self.bch:
            append_parity(self._outer, frames, self.k)
        encode_frames(self._graph, frames)
        return coded

    def decode(self, llr: ArrayLike) -> Labels:
        """Decode frames from their log-likelihood ratios.

        Parameters
        ----------
        llr : array_like, shape (..., frame_bits)
            Positive for bit 0. The scale is free, and may differ between frames. 0 is an erasure,
            infinities are allowed, and NaN is refused.

        Returns
        -------
        ndarray of uint8, shape (..., k)
            The messages. A frame that fails gives the last decisions; `decode_fully` says which.
        """
        return self.decode_fully(llr).bits

    def decode_fully(self, llr: ArrayLike) -> Decoded:
        """Decode frames, and also say which are valid and how many iterations they took.

        Parameters
        ----------
        llr : array_like, shape (..., frame_bits)
            As in `decode`.

        Returns
        -------
        Decoded
        """
        llr = np.asarray(llr)
        _require_frames("llr", llr, self.frame_bits)
        if llr.dtype.kind in "bu":
            raise InputError("llr must be signed numbers, not bits: pass 1.0 - 2.0 * bits")
        batch, frames = llr.shape[:-1], llr.reshape(-1, self.frame_bits)
        precision = np.float64 if llr.dtype.itemsize > 4 else np.float32
        bits = np.empty((len(frames), self.k), np.uint8)
        valid, iterations = np.empty(len(frames), bool), np.empty(len(frames), np.int64)
        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            span = slice(start, start + _FRAMES_AT_ONCE)
            part = np.require(frames[span], precision, ["C", "W", "A"])
            words = np.empty((len(part), self.k_ldpc), np.uint8)
            iterations[span], valid[span] = decode_frames(
                self._graph, part, self.threshold_information, self.iterations, words
            )
            if self.bch:
                valid[span] = correct_words(self._outer, words)
            bits[span] = words[:, : self.k]
            # A frame of erasures is decided as zeros, which pass every check.
            for frame in np.flatnonzero(part[:, 0] == 0):
                valid[start + frame] &= part[frame].any()
        return Decoded(
            bits.reshape(*batch, self.k), valid.reshape(batch), iterations.reshape(batch)
        )


def _require_frames(name: str, values: np.ndarray, length: int) -> None:
    if values.shape[-1:] != (length,):
        raise InputError(f"{name} must have shape (frames, {length}), got {values.shape}")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, got {values.dtype}")
