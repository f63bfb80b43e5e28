"""The compact autoencoder: 128 bits on 64 subcarriers, with a nearly constant envelope."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from learning.papr import network
from learning.storage import load_model, save_model
from link.checks import require_count
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.papr.peaks import power
from link.papr.scheme import Scheme

PRETRAINED = Path(__file__).with_name("autoencoder.safetensors")
_KIND = "PAPR autoencoder"
RETRIES = 2
_DOUBTFUL_LLR = 3.5


def _scrambling_sequence() -> Labels:
    """Of the shift register x⁷ + x⁴ + 1, as in 802.11."""
    bits = [1] * 7
    while len(bits) < 7 + network.BITS:
        bits.append(bits[-4] ^ bits[-7])
    return np.array(bits[7:], np.uint8)


def _read(path: str | Path) -> tuple[dict[str, np.ndarray], int, bool]:
    """The constructor's arguments. Version 0.1.0 had no retries, scrambling or contour."""
    sizes, arrays = load_model(path, _KIND)
    retries, scrambled = sizes.pop("retries", 0), sizes.pop("scrambled", False)
    expected = network.initial_weights(np.random.default_rng(0), **sizes)
    arrays.setdefault("contour", expected["contour"])
    if expected.keys() != arrays.keys() or not all(
        array.shape == expected[name].shape and np.isfinite(array).all()
        for name, array in arrays.items()
    ):
        raise InputError(f"{path} does not hold the weights of this version's {_KIND}")
    return arrays, retries, scrambled


class PaprAutoencoder(Scheme):
    """A learned transmitter and receiver. Every symbol has unit mean power.

    Only training, in `learning.papr.training`, needs torch.
    """

    def __init__(
        self,
        weights: Mapping[str, np.ndarray] | None = None,
        retries: int = RETRIES,
        scrambled: bool = True,
    ) -> None:
        """Without `weights`, it has those that ship with the package.

        The receiver flips up to `retries` doubtful bits of a symbol in turn, runs the transmitter,
        and keeps a flip that explains what it heard better. Scrambling, by a fixed sequence,
        gives regular patterns of bits the low peaks of random ones.
        """
        require_count(network.BITS, 0, retries=retries)
        weights = _read(PRETRAINED)[0] if weights is None else weights
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self.retries, self.scrambled = retries, scrambled
        self._mask = _scrambling_sequence() * np.uint8(scrambled)

    @classmethod
    def pretrained(cls) -> Self:
        """The autoencoder that ships with the package."""
        return cls()

    @classmethod
    def untrained(cls) -> Self:
        """Where training starts: DFT spreading, clipping and filtering, and a linear receiver."""
        return cls(network.initial_weights(np.random.default_rng(0)), retries=0)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """An autoencoder that `save` wrote."""
        return cls(*_read(path))

    def save(self, path: str | Path) -> None:
        """Write a safetensors file."""
        sizes = {"width": "mapper.out", "shaping_steps": "cut", "passes": "log_prior"}
        settings = {size: len(self.weights[name]) for size, name in sizes.items()}
        settings |= {"retries": self.retries, "scrambled": self.scrambled}
        save_model(path, _KIND, settings, self.weights)

    def with_linear_receiver(self) -> Self:
        """The same transmitter, with an MMSE equaliser in place of the learned receiver."""
        kept = {name: w for name, w in self.weights.items() if not re.match("pass[1-9]", name)}
        silent = {"pass0.out": 0 * kept["pass0.out"], "log_prior": 0 * kept["log_prior"][:1]}
        return type(self)(kept | silent, 0, self.scrambled)

    @property
    def shape(self) -> tuple[int, int]:
        return network.BITS, network.SUBCARRIERS

    def _encode(self, bits: Labels) -> Samples:
        return network.transmit(np, self.weights, (bits ^ self._mask).astype(np.float32))

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        llrs = network.receive(np, self.weights, received, channel, noise)[-1]
        bits, sureness = (llrs < 0).view(np.uint8) ^ self._mask, np.abs(llrs)
        rows = np.flatnonzero(sureness.min(axis=1) < _DOUBTFUL_LLR)
        if not (self.retries and rows.size):
            return bits

        def misfit(guess: Labels) -> Singles:
            return power(received[rows] - channel[rows] * self._encode(guess)).sum(axis=1)

        least = misfit(bits[rows])
        for places in np.argsort(sureness[rows], axis=1).T[: self.retries]:
            trial = bits[rows]
            trial[np.arange(len(rows)), places] ^= 1
            is_better = (own := misfit(trial)) < least
            bits[rows[is_better]], least = trial[is_better], np.minimum(own, least)
        return bits
