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
    """The path loss and shadowing that `indoor` returns.

    Attributes
    ----------
    path_loss_db : float
        The median loss between isotropic antennas, in dB.
    shadowing_db : float
        The standard deviation of log-normal shadowing about it, in dB.
    line_of_sight : bool
        Whether the model is one with line of sight.
    """

    path_loss_db: float
    shadowing_db: float
    line_of_sight: bool


def indoor(model: str, distance_m: float, frequency_hz: float) -> IndoorLoss:
    r"""Return the path loss and shadowing in a factory or an office, by 3GPP TR 38.901.

    At d metres and f GHz the median loss is :math:`A + B \log_{10} d + C \log_{10} f` dB:

    =============== ================================== ===== ==== ==== ==============
    Model           Place                              A     B    C    Shadowing (dB)
    =============== ================================== ===== ==== ==== ==============
    ``inf-los``     Factory, line of sight             31.84 21.5 19   4.3
    ``inf-sl``      Factory, sparse clutter, low mast  33    25.5 20   5.7
    ``inf-dl``      Factory, dense clutter, low mast   18.6  35.7 20   7.2
    ``inf-sh``      Factory, sparse clutter, high mast 32.4  23   20   5.9
    ``inf-dh``      Factory, dense clutter, high mast  33.63 21.9 20   4.0
    ``office-los``  Office, line of sight              32.4  17.3 20   3.0
    ``office-nlos`` Office, no line of sight           17.3  38.3 24.9 8.03
    =============== ================================== ===== ==== ==== ==============

    A model without line of sight loses at least what its building's line of sight does, and
    ``inf-dl`` at least what ``inf-sl`` does.

    Parameters
    ----------
    model : str
        A name from the table.
    distance_m : float
        The distance in three dimensions, from 1 m to 600 m in a factory and 150 m in an office.
    frequency_hz : float
        The carrier frequency in hertz, from 0.5 to 100 GHz.

    Returns
    -------
    IndoorLoss

    References
    ----------
    - 3GPP TR 38.901. The constants were checked against public transcriptions, not against the
      standard's own text.

    Examples
    --------
    >>> import link
    >>> loss = link.indoor("inf-dh", 20, 900e6)
    >>> round(loss.path_loss_db, 1), loss.shadowing_db
    (61.2, 4.0)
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
