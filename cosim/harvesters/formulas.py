"""The linear and logistic harvesters of the literature, and fitting the logistic one to a curve."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from cosim.errors import InputError
from cosim.harvesters.base import Array as Array
from cosim.harvesters.base import Harvester, checked_power_w
from link.units import w_to_dbm

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class LinearHarvester(Harvester):
    r"""The linear harvester model, which has the same efficiency at every power.

    .. math:: P_\mathrm{DC} = \eta P_\mathrm{RF}

    A real rectifier's efficiency falls at low power, so with its peak efficiency this model
    underestimates outage under fading.

    Parameters
    ----------
    efficiency : float
        :math:`\eta`, above 0 and at most 1.

    Examples
    --------
    >>> float(LinearHarvester(efficiency=0.5)(1e-4))
    5e-05
    """

    efficiency: float
    name, kind = "linear harvester", "linear"

    def __post_init__(self) -> None:
        if not 0 < self.efficiency <= 1:
            raise InputError(f"efficiency must be above 0 and at most 1, got {self.efficiency}")

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        return self.efficiency * checked_power_w(rf_power_w)

    def tensor_power_w(self, rf_power_w: "Tensor") -> "Tensor":
        return self.efficiency * rf_power_w

    def peak(self) -> tuple[float, float]:
        return np.nan, self.efficiency


@dataclass(frozen=True, kw_only=True)
class LogisticHarvester(Harvester):
    r"""The logistic (sigmoid) nonlinear harvester model.

    .. math:: P_\mathrm{DC} = M \, \frac{1 - e^{-a P_\mathrm{RF}}}{1 + e^{-a (P_\mathrm{RF} - b)}}

    The output starts at zero, rises around :math:`b` and saturates at :math:`M`. Parameters that
    would give more power out than in at any power are refused, although some such sets are in
    print. `fit_curve` fits the model to any harvester.

    Parameters
    ----------
    saturation_w : float
        :math:`M`, the highest DC power, in watts.
    knee_w : float
        :math:`b`, the RF power in watts at which the curve is steepest.
    steepness_per_w : float
        :math:`a`, per watt.

    References
    ----------
    - Boshkovska, Ng, Zlatanov and Schober, IEEE Commun. Lett. 19(12), 2015.

    Examples
    --------
    >>> harvest = LogisticHarvester(saturation_w=24e-3, knee_w=14e-3, steepness_per_w=150)
    >>> round(float(harvest(14e-3)), 4)
    0.0105
    """

    saturation_w: float
    knee_w: float
    steepness_per_w: float
    name, kind = "logistic harvester", "logistic"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < np.inf:
                raise InputError(f"{name} must be positive and finite, got {value}")
        input_w, pce = self.peak()
        if pce > 1:
            raise InputError(
                f"this logistic curve gives more power out than in, {pce:.3g} times as much at "
                f"{w_to_dbm(input_w):.1f} dBm"
            )

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        rf_power_w = checked_power_w(rf_power_w)
        # A product, because the published difference loses digits near zero power.
        onset = -np.expm1(-self.steepness_per_w * rf_power_w)
        rise = expit(self.steepness_per_w * (rf_power_w - self.knee_w))
        return self.saturation_w * onset * rise

    def tensor_power_w(self, rf_power_w: "Tensor") -> "Tensor":
        rise = (self.steepness_per_w * (rf_power_w - self.knee_w)).sigmoid()
        return -self.saturation_w * (-self.steepness_per_w * rf_power_w).expm1() * rise

    def peak(self) -> tuple[float, float]:
        """The RF power in watts at which efficiency is highest, and that efficiency."""
        input_w, log_pce = _peak(np.log([self.saturation_w, self.knee_w, self.steepness_per_w]))
        return input_w, float(np.exp(log_pce))


def _log_output(log_parameters: Array, input_w: Array) -> Array:
    knee_w, steepness_per_w = np.exp(log_parameters[1:])
    onset = -np.expm1(-steepness_per_w * input_w)
    return log_parameters[0] + np.log(onset) + log_expit(steepness_per_w * (input_w - knee_w))


def _peak(log_parameters: Array) -> tuple[float, float]:
    # The curve is convex below the knee, so efficiency peaks past it, within a few 1 / steepness.
    knee_w, steepness_per_w = np.exp(log_parameters[1:])
    input_w = knee_w + np.linspace(0, 6, 601) ** 2 / steepness_per_w
    log_pce = _log_output(log_parameters, input_w) - np.log(input_w)
    return float(input_w[log_pce.argmax()]), float(log_pce.max())


def fit_logistic(
    input_w: Array, output_w: Array, *, most_output_w: float
) -> tuple[LogisticHarvester, float]:
    """The least-squares fit in log output power, and its root-mean-square error in dB.

    Samples that never level off say nothing about saturation, so that is held under
    `most_output_w`, and efficiency under 1. Every output must be positive.
    """
    from scipy.optimize import least_squares

    def residuals(log_parameters: Array) -> Array:
        excess = max(_peak(log_parameters)[1], 0)
        return np.append(_log_output(log_parameters, input_w) - np.log(output_w), 100 * excess)

    low_w, high_w = input_w.min(), input_w.max()
    bounds = np.log(
        [
            [output_w.min() / 10, low_w / 1e3, 1e-4 / high_w],
            [most_output_w, high_w * 1e4, 1e3 / low_w],
        ]
    )
    fits = [
        least_squares(
            residuals, np.log([output_w.max() / 2, knee_w, 3 / knee_w]), bounds=bounds, max_nfev=80
        )
        for knee_w in np.geomspace(low_w, high_w, 3)
    ]
    best = min(fits, key=lambda fit: fit.cost).x
    best[0] -= max(_peak(best)[1] + 1e-9, 0)
    saturation_w, knee_w, steepness_per_w = np.exp(best).tolist()
    error_db = 10 / np.log(10) * np.sqrt(np.mean(residuals(best)[:-1] ** 2))
    fitted = LogisticHarvester(
        saturation_w=saturation_w, knee_w=knee_w, steepness_per_w=steepness_per_w
    )
    return fitted, float(error_db)
