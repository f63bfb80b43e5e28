"""The BCH and LDPC codes of DVB-S2 (ETSI EN 302 307-1, 5.3), for normal and short frames."""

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
    """Each frame's message, whether it passed the BCH check, and its LDPC iterations."""

    bits: Labels
    valid: NDArray[np.bool_]
    iterations: NDArray[np.int64]


@dataclass(frozen=True, init=False)
class Dvbs2Code:
    """A systematic code: the message, then the BCH parity, then the LDPC parity.

    Parameters
    ----------
    rate
        The standard's name for it, such as "1/2", or that number. The true one is `k / frame_bits`.
    frame_bits
        64800 or 16200.
    iterations
        The most passes of the layered decoder, each worth about two of a flooding one.
    bch
        False leaves the LDPC code alone.

    Examples
    --------
    >>> code = Dvbs2Code("1/2")
    >>> bits = np.random.default_rng(0).integers(0, 2, (3, code.k))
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
        """The bits before the LDPC parity."""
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
        """The row and the column of each 1 in the LDPC parity-check matrix."""
        return list_edges(self._graph)

    def encode(self, bits: ArrayLike) -> Labels:
        """Messages (..., k) as frames (..., frame_bits)."""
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
        """LLRs (..., frame_bits), above 0 for bit 0, as messages (..., k).

        Their scale is free, and may differ between frames. 0 is an erasure, and ±inf is allowed.
        A frame that cannot be decoded gives the last decisions: `decode_fully` says which.
        """
        return self.decode_fully(llr).bits

    def decode_fully(self, llr: ArrayLike) -> Decoded:
        """As `decode`, with each frame's outcome. Without BCH, `valid` is the LDPC check."""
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
