"""The compact autoencoder: 128 bits on 64 subcarriers, with a nearly constant envelope."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from learning.papr import network
from learning.storage import load_model, save_model
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.papr.scheme import Scheme

PRETRAINED = Path(__file__).with_name("autoencoder.safetensors")
_KIND = "PAPR autoencoder"


def _read(path: str | Path) -> dict[str, np.ndarray]:
    sizes, arrays = load_model(path, _KIND)
    expected = network.initial_weights(np.random.default_rng(0), **sizes)
    arrays.setdefault("contour", expected["contour"])  # Version 0.1.0 shaped a level envelope.
    if expected.keys() != arrays.keys() or not all(
        array.shape == expected[name].shape and np.isfinite(array).all()
        for name, array in arrays.items()
    ):
        raise InputError(f"{path} does not hold the weights of this version's {_KIND}")
    return arrays


class PaprAutoencoder(Scheme):
    """A learned transmitter and receiver. Every symbol has unit mean power.

    Only training, in `learning.papr.training`, needs torch.
    """

    def __init__(self, weights: Mapping[str, np.ndarray] | None = None) -> None:
        """Without `weights`, it has those that ship with the package."""
        weights = _read(PRETRAINED) if weights is None else weights
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}

    @classmethod
    def pretrained(cls) -> Self:
        """The autoencoder that ships with the package."""
        return cls()

    @classmethod
    def untrained(cls) -> Self:
        """Where training starts: DFT spreading, clipping and filtering, and a linear receiver."""
        return cls(network.initial_weights(np.random.default_rng(0)))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """An autoencoder that `save` wrote."""
        return cls(_read(path))

    def save(self, path: str | Path) -> None:
        """Write a safetensors file."""
        sizes = {"width": "mapper.out", "shaping_steps": "cut", "passes": "log_prior"}
        settings = {size: len(self.weights[name]) for size, name in sizes.items()}
        save_model(path, _KIND, settings, self.weights)

    def with_linear_receiver(self) -> Self:
        """The same transmitter, with an MMSE equaliser in place of the learned receiver."""
        kept = {name: w for name, w in self.weights.items() if not re.match("pass[1-9]", name)}
        silent = {"pass0.out": 0 * kept["pass0.out"], "log_prior": 0 * kept["log_prior"][:1]}
        return type(self)(kept | silent)

    @property
    def shape(self) -> tuple[int, int]:
        return network.BITS, network.SUBCARRIERS

    def _encode(self, bits: Labels) -> Samples:
        return network.transmit(np, self.weights, bits.astype(np.float32))

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        return (network.receive(np, self.weights, received, channel, noise)[-1] < 0).view(np.uint8)
