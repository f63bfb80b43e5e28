"""Conversions between decibels and the SI units used inside."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def from_db(value_db: ArrayLike) -> NDArray[np.float64]:
    """The power ratio of `value_db`."""
    return 10 ** (np.asarray(value_db, dtype=float) / 10)


def to_db(ratio: ArrayLike) -> NDArray[np.float64]:
    """A power ratio in decibels; zero gives minus infinity."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.asarray(ratio, dtype=float))


def dbm_to_w(power_dbm: ArrayLike) -> NDArray[np.float64]:
    """Watts of `power_dbm`."""
    return from_db(power_dbm) * 1e-3


def w_to_dbm(power_w: ArrayLike) -> NDArray[np.float64]:
    """Decibels over a milliwatt of `power_w`."""
    return to_db(power_w) + 30
