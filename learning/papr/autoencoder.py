"""The compact autoencoder: 128 bits on 64 subcarriers, with a nearly constant envelope."""

from __future__ import annotations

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
    """A learned OFDM transmitter and receiver with a nearly constant envelope.

    It sends 128 bits on 64 subcarriers at unit mean power, through `encode` and `decode`, and needs
    perfect CSI. Only training, in `learning.papr.training`, needs torch.

    Parameters
    ----------
    weights : mapping of str to ndarray, optional
        The network's 29,000 weights. By default they are those that ship with the package.
    retries : int, default 2
        The receiver flips up to this many of a symbol's least reliable bits in turn, runs the
        transmitter, and keeps a flip that explains the received samples better. This step is not
        learned.
    scrambled : bool, default True
        Scramble the bits with a fixed sequence, so that regular patterns have the low peaks of
        random ones.

    Notes
    -----
    The transmitter spreads π/4-QPSK with a DFT, after a circular convolutional network has moved
    each point. Twelve unrolled rounds of clipping and filtering then shape the envelope, with
    learned levels, filters and momentum, and a learned dip where symbols meet. The receiver
    alternates three times between an MMSE estimate and a convolutional network. The Nyquist bin,
    whose frequency is ambiguous in sign, stays empty.

    The dip is placed for a cyclic prefix of a quarter. The PAPR as transmitted is 2.7 dB with a
    prefix of an eighth, 1.9 dB with a filter roll-off of 10 %, and 1.7 dB with one of 50 %. The
    symbols must be oversampled before they are joined: joined at the Nyquist rate and then
    interpolated, they have about 3.5 dB. The spectrum is not flat, but about 2 dB above its mean in
    the middle and 5 dB below it at the edges.

    ``python scripts/train_papr_autoencoder.py`` retrains it on one thread, in 10,000 steps of 64
    symbols and then 1,000 smaller ones with more weight on the peaks. The loss is the cross-entropy
    plus a weight times a soft maximum of the PAPR as transmitted, in dB. Each channel is new, with
    1 to 16 taps: 60 % have a line of sight, at an SNR of 8.5 to 12 dB, and the rest have none, at 0
    to 40 dB.

    Examples
    --------
    >>> import numpy as np
    >>> import learning
    >>> papr = learning.PaprAutoencoder.pretrained()
    >>> bits = np.random.default_rng(0).integers(0, 2, (4, 128))
    >>> np.array_equal(papr.decode(papr.encode(bits), 1, 0.003), bits)
    True
    """

    def __init__(
        self,
        weights: Mapping[str, np.ndarray] | None = None,
        retries: int = RETRIES,
        scrambled: bool = True,
    ) -> None:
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
        """Give the structure before training: DFT spreading, clipping and a linear receiver."""
        return cls(network.initial_weights(np.random.default_rng(0)), retries=0)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote. Nothing in the file is executed.

        Parameters
        ----------
        path : str or Path
            A safetensors file. A damaged one raises `InputError`.

        Returns
        -------
        PaprAutoencoder
        """
        return cls(*_read(path))

    def save(self, path: str | Path) -> None:
        """Write the model to a safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        sizes = {"width": "mapper.out", "shaping_steps": "cut", "passes": "log_prior"}
        settings = {size: len(self.weights[name]) for size, name in sizes.items()}
        settings |= {"retries": self.retries, "scrambled": self.scrambled}
        save_model(path, _KIND, settings, self.weights)

    def with_linear_receiver(self) -> Self:
        """Give the same transmitter, with an MMSE equaliser in place of the learned receiver."""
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
