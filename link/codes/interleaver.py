"""A pseudo-random bit interleaver."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count
from link.errors import InputError


@dataclass(frozen=True)
class Interleaver:
    """A fixed pseudo-random bit interleaver.

    Parameters
    ----------
    length : int
        The number of positions to permute.
    seed : int, default 0
        Chooses the permutation, which is the same on every machine and in every version.

    Examples
    --------
    >>> import link
    >>> interleaver = link.Interleaver(4)
    >>> interleaver.deinterleave(interleaver.interleave([1, 2, 3, 4])).tolist()
    [1, 2, 3, 4]
    """

    length: int
    seed: int = 0

    def __post_init__(self) -> None:
        require_count(2**26, length=self.length)
        require_count(2**63, 0, seed=self.seed)

    @functools.cached_property
    def order(self) -> NDArray[np.intp]:
        """Where each output comes from."""
        # NumPy keeps a bit generator's raw stream stable, but not what `permutation` makes of it.
        return np.argsort(np.random.PCG64(self.seed).random_raw(self.length), kind="stable")

    @functools.cached_property
    def places(self) -> NDArray[np.intp]:
        """Where each input goes."""
        return np.argsort(self.order)

    def interleave(self, values: ArrayLike) -> np.ndarray:
        """Permute the last axis.

        Parameters
        ----------
        values : array_like, shape (..., length)
            Bits, or anything else.

        Returns
        -------
        ndarray, shape (..., length)
        """
        return self._take(values, self.order)

    def deinterleave(self, values: ArrayLike) -> np.ndarray:
        """Undo `interleave`.

        Parameters
        ----------
        values : array_like, shape (..., length)
            LLRs, or anything else.

        Returns
        -------
        ndarray, shape (..., length)
        """
        return self._take(values, self.places)

    def _take(self, values: ArrayLike, indices: NDArray[np.intp]) -> np.ndarray:
        if np.shape(values)[-1:] != (self.length,):
            raise InputError(f"the last axis must be {self.length} long, got {np.shape(values)}")
        return np.take(values, indices, axis=-1)
