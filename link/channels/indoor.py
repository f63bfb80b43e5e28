"""Indoor path loss and shadowing, by 3GPP TR 38.901."""

import math
from typing import NamedTuple

import numpy as np

from link.checks import require_choice, require_within
from link.fading.power import Array


class _Law(NamedTuple):
    at_metre_db: float
    per_decade_db: float
    per_frequency_decade_db: float
    shadowing_db: float


_FACTORY = _Law(31.84, 21.5, 19, 4.3)
_SPARSE_LOW = _Law(33, 25.5, 20, 5.7)
_OFFICE = _Law(32.4, 17.3, 20, 3.0)
# A model loses the most that any of its laws does, and has the last one's shadowing.
INDOOR_MODELS = {
    "inf-los": (_FACTORY,),
    "inf-sl": (_FACTORY, _SPARSE_LOW),
    "inf-dl": (_FACTORY, _SPARSE_LOW, _Law(18.6, 35.7, 20, 7.2)),
    "inf-sh": (_FACTORY, _Law(32.4, 23, 20, 5.9)),
    "inf-dh": (_FACTORY, _Law(33.63, 21.9, 20, 4.0)),
    "office-los": (_OFFICE,),
    "office-nlos": (_OFFICE, _Law(17.3, 38.3, 24.9, 8.03)),
}
FARTHEST_M = {"inf": 600, "office": 150}


class IndoorLoss(NamedTuple):
    """The median loss between isotropic antennas, and the standard deviation about it."""

    path_loss_db: float
    shadowing_db: float
    line_of_sight: bool


def indoor(model: str, distance_m: float, frequency_hz: float) -> IndoorLoss:
    """The path loss and shadowing in a factory or an office.

    Parameters
    ----------
    model : str
        "inf-los" or "office-los" with line of sight. Without it, "office-nlos", or "inf-sl",
        "inf-dl", "inf-sh" or "inf-dh": a factory with sparse or dense clutter, and a low or high
        base station.
    distance_m : float
        In three dimensions, from 1 m to 600 m in a factory and 150 m in an office.
    frequency_hz : float
        From 0.5 to 100 GHz.

    Returns
    -------
    IndoorLoss
        `path_loss_db`, `shadowing_db` and `line_of_sight`.
    """
    require_choice(INDOOR_MODELS, model=model)
    require_within(1, FARTHEST_M[model.split("-")[0]], distance_m=distance_m)
    require_within(0.5e9, 100e9, frequency_hz=frequency_hz)
    laws, decades = INDOOR_MODELS[model], math.log10(distance_m)
    frequency_decades = math.log10(frequency_hz / 1e9)
    loss_db = max(
        first + slope * decades + rise * frequency_decades for first, slope, rise, _ in laws
    )
    return IndoorLoss(loss_db, laws[-1].shadowing_db, len(laws) == 1)


def indoor_range_m(model: str, loss_db: Array, frequency_hz: float) -> Array:
    """The distance at which the median loss is `loss_db`; NaN where the model does not hold."""
    frequency_decades = math.log10(frequency_hz / 1e9)
    decades = [
        (loss_db - first - rise * frequency_decades) / slope
        for first, slope, rise, _ in INDOOR_MODELS[model]
    ]
    range_m = 10 ** np.min(decades, axis=0)
    return np.where((range_m >= 1) & (range_m <= FARTHEST_M[model.split("-")[0]]), range_m, np.nan)
