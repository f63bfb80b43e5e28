"""A UAV's hop from its geometry, as the states that the hop can be in.

Average outage over the states and their shadowing: a mean loss in decibels understates it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from link.budget import free_space_loss_db
from link.checks import require_choice, require_positive, require_within
from link.errors import InputError


class Environment(NamedTuple):
    """Al-Hourani's S-curve and excess losses, and the ITU-R P.1410 city that they describe."""

    a: float
    b_per_degree: float
    los_excess_db: float
    nlos_excess_db: float
    built_share: float
    buildings_per_km2: float
    height_scale_m: float


# Al-Hourani, Kandeepan and Lardner, IEEE Wireless Commun. Lett. 3(6), 2014.
ENVIRONMENTS = {
    "suburban": Environment(4.88, 0.43, 0.1, 21, 0.1, 750, 8),
    "urban": Environment(9.61, 0.16, 1.0, 20, 0.3, 500, 15),
    "dense-urban": Environment(12.08, 0.11, 1.6, 23, 0.5, 300, 20),
    "high-rise-urban": Environment(27.23, 0.08, 2.3, 34, 0.5, 300, 50),
}
"""The kinds of town that `al_hourani` and `air_to_air` take, each with its constants: "suburban",
"urban", "dense-urban" and "high-rise-urban"."""
# 3GPP TR 36.777, Annex B: the mast, the height that the UAV must exceed, the longest ground range.
TR36777_LIMITS_M = {"rma-av": (35, 10, 10e3), "uma-av": (25, 22.5, 4e3), "umi-av": (10, 22.5, 4e3)}
# An assumption of this product, from neither source: K at the horizon and overhead.
LOS_K_DB = (5.0, 15.0)


@dataclass(frozen=True, kw_only=True)
class HopState:
    """A UAV's hop with or without line of sight.

    Average outage over a hop's states, because a mean loss in decibels understates it.

    Attributes
    ----------
    line_of_sight : bool
        Whether this is the state with line of sight.
    probability : float
        The probability of this state.
    path_loss_db : float
        The median loss between isotropic antennas, in dB.
    shadowing_db : float
        The standard deviation of log-normal shadowing about it, in dB.
    rician_k : float
        The linear K-factor of the fast fading. It is 0, for Rayleigh fading, without line of sight.
    """

    line_of_sight: bool
    probability: float
    path_loss_db: float
    shadowing_db: float
    rician_k: float


def _k_at(elevation_deg: float, los_k_db: tuple[float, float]) -> float:
    return 10 ** (float(np.interp(abs(elevation_deg), [0, 90], los_k_db)) / 10)


def _states(
    los_probability: float,
    loss_db: tuple[float, float],
    shadowing_db: tuple[float, float],
    k: float,
) -> tuple[HopState, ...]:
    require_within(0, np.inf, shadowing_db=min(shadowing_db), rician_k=k)
    return tuple(
        HopState(
            line_of_sight=i == 0,
            probability=probability,
            path_loss_db=loss_db[i],
            shadowing_db=shadowing_db[i],
            rician_k=k if i == 0 else 0.0,
        )
        for i, probability in enumerate([los_probability, 1 - los_probability])
        if probability > 0
    )


def _environment(name: str) -> Environment:
    require_choice(ENVIRONMENTS, environment=name)
    return ENVIRONMENTS[name]


def al_hourani(
    environment: str,
    *,
    height_m: float,
    ground_distance_m: float,
    frequency_hz: float,
    shadowing_db: tuple[float, float] = (0.0, 0.0),
    los_k_db: tuple[float, float] = LOS_K_DB,
) -> tuple[HopState, ...]:
    r"""Return the states of a hop between a UAV and the ground, by Al-Hourani's model.

    At the elevation θ in degrees, there is line of sight with the probability

    .. math::

        P_\mathrm{LoS} = \frac{1}{1 + a e^{-b (\theta - a)}}.

    Each state's loss is that of free space plus a fixed excess. The environment gives a, b and the
    two excesses. The source has neither shadowing nor a K-factor, so those are assumptions.

    Parameters
    ----------
    environment : {"suburban", "urban", "dense-urban", "high-rise-urban"}
        The kind of town.
    height_m : float
        The UAV's height above the terminal, in metres.
    ground_distance_m : float
        The horizontal distance, in metres.
    frequency_hz : float
        The carrier frequency in hertz.
    shadowing_db : (float, float)
        The standard deviation of shadowing with and without line of sight, in dB.
    los_k_db : (float, float)
        The K-factor in dB with line of sight, at the horizon and overhead. It is linear in the
        elevation between them. Without line of sight the fading is Rayleigh.

    Returns
    -------
    tuple of HopState
        The state with line of sight, then that without. One of probability 0 is left out.

    References
    ----------
    - Al-Hourani, Kandeepan and Lardner, IEEE Wireless Commun. Lett. 3(6), 2014. The constants were
      checked against public implementations.

    Examples
    --------
    >>> import link
    >>> clear, _ = link.al_hourani("urban", height_m=50, ground_distance_m=50, frequency_hz=900e6)
    >>> round(clear.probability, 2), round(clear.path_loss_db, 1)
    (0.97, 69.5)
    """
    city = _environment(environment)
    require_positive(height_m=height_m)
    require_within(0, np.inf, ground_distance_m=ground_distance_m)
    elevation_deg = math.degrees(math.atan2(height_m, ground_distance_m))
    free_db = free_space_loss_db(math.hypot(height_m, ground_distance_m), frequency_hz)
    return _states(
        1 / (1 + city.a * math.exp(-city.b_per_degree * (elevation_deg - city.a))),
        (free_db + city.los_excess_db, free_db + city.nlos_excess_db),
        shadowing_db,
        _k_at(elevation_deg, los_k_db),
    )


def air_to_air(
    environment: str,
    *,
    height_m: float,
    other_height_m: float,
    ground_distance_m: float,
    frequency_hz: float,
    shadowing_db: tuple[float, float] = (0.0, 0.0),
    rician_k: float = 10 ** (LOS_K_DB[1] / 10),
) -> tuple[HopState, ...]:
    r"""Return the states of a hop between two UAVs over a town.

    There is line of sight if the ray clears every building below it. Their heights are Rayleigh
    distributed with the scale γ, so with the ray at the height :math:`h_n` over building n,

    .. math::

        P_\mathrm{LoS} = \prod_n \left(1 - e^{-h_n^2 / 2 \gamma^2}\right).

    The rest is assumed here: free space and Rician fading with line of sight, and Al-Hourani's
    excess loss and Rayleigh fading without.

    Parameters
    ----------
    environment : {"suburban", "urban", "dense-urban", "high-rise-urban"}
        The kind of town, which gives the density and the heights of the buildings.
    height_m, other_height_m : float
        The two UAVs' heights above the ground, in metres.
    ground_distance_m : float
        The horizontal distance, in metres, up to 100 km.
    frequency_hz : float
        The carrier frequency in hertz.
    shadowing_db : (float, float)
        The standard deviation of shadowing with and without line of sight, in dB.
    rician_k : float
        The linear K-factor with line of sight. The default is 15 dB.

    Returns
    -------
    tuple of HopState
        The state with line of sight, then that without. One of probability 0 is left out.

    References
    ----------
    - ITU-R P.1410, for the probability of line of sight.
    """
    city = _environment(environment)
    require_positive(height_m=height_m, other_height_m=other_height_m)
    require_within(0, 100e3, ground_distance_m=ground_distance_m)
    rise_m = other_height_m - height_m
    free_db = free_space_loss_db(math.hypot(rise_m, ground_distance_m), frequency_hz)
    crossed = int(ground_distance_m / 1e3 * math.sqrt(city.built_share * city.buildings_per_km2))
    ray_m = height_m + rise_m * (np.arange(crossed) + 0.5) / max(crossed, 1)
    clear = float(np.prod(-np.expm1(-0.5 * (ray_m / city.height_scale_m) ** 2)))
    return _states(clear, (free_db, free_db + city.nlos_excess_db), shadowing_db, rician_k)


def tr36777(
    scenario: str,
    *,
    height_m: float,
    ground_distance_m: float,
    frequency_hz: float,
    los_k_db: tuple[float, float] = LOS_K_DB,
) -> tuple[HopState, ...]:
    r"""Return the states of a hop between a base station and a UAV, by 3GPP TR 36.777.

    The standard gives each state's loss and shadowing. At the ground distance r, there is line of
    sight up to :math:`d_1`, and beyond it with the probability

    .. math::

        P_\mathrm{LoS} = \frac{d_1}{r} + \left(1 - \frac{d_1}{r}\right) e^{-r / p_1},

    where :math:`d_1` and :math:`p_1` grow with the UAV's height.

    Parameters
    ----------
    scenario : {"rma-av", "uma-av", "umi-av"}
        A rural macrocell with a mast of 35 m, an urban macrocell with one of 25 m, or an urban
        microcell with one of 10 m.
    height_m : float
        The UAV's height in metres: above 22.5 m (10 m for "rma-av"), and up to 300 m.
    ground_distance_m : float
        The horizontal distance in metres, up to 4 km (10 km for "rma-av").
    frequency_hz : float
        The carrier frequency in hertz.
    los_k_db : (float, float)
        The K-factor in dB with line of sight, at the horizon and overhead. It is an assumption, and
        not the standard's. Without line of sight the fading is Rayleigh.

    Returns
    -------
    tuple of HopState
        The state with line of sight, then that without. One of probability 0 is left out.

    References
    ----------
    - 3GPP TR 36.777, Annex B. The constants were checked against public implementations, not
      against the standard's own text.
    """
    require_choice(TR36777_LIMITS_M, scenario=scenario)
    mast_m, lowest_m, farthest_m = TR36777_LIMITS_M[scenario]
    h, r = height_m, ground_distance_m
    if not lowest_m < h <= 300:
        raise InputError(f"{scenario} holds for height_m above {lowest_m} and up to 300, got {h}")
    require_within(0, farthest_m, ground_distance_m=r)
    distance_m = math.hypot(h - mast_m, r)
    free_db = free_space_loss_db(distance_m, frequency_hz)
    lg_h, lg_d = math.log10(h), math.log10(distance_m)
    carrier_db = 20 * math.log10(frequency_hz / 1e9)
    metre_db = carrier_db + 20 * math.log10(40 * math.pi / 3)
    if scenario == "rma-av":
        clear_m = math.inf if h > 40 else max(1350.8 * lg_h - 1602, 18)
        decay_m = max(15021 * lg_h - 16053, 1000)
        los_db = max(23.9 - 1.8 * lg_h, 20) * lg_d + metre_db
        nlos_db = max(los_db, -12 + (35 - 5.3 * lg_h) * lg_d + metre_db)
        shadowing_db = 4.2 * math.exp(-0.0046 * h), 6.0
    elif scenario == "uma-av":
        clear_m = math.inf if h > 100 else max(460 * lg_h - 700, 18)
        decay_m = 4300 * lg_h - 3800
        los_db = 28 + 22 * lg_d + carrier_db
        nlos_db = -17.5 + (46 - 7 * lg_h) * lg_d + metre_db
        shadowing_db = 4.64 * math.exp(-0.0066 * h), 6.0
    else:
        clear_m, decay_m = max(294.05 * lg_h - 432.94, 18), 233.98 * lg_h - 0.95
        los_db = max(free_db, 30.9 + (22.25 - 0.5 * lg_h) * lg_d + carrier_db)
        nlos_db = max(los_db, 32.4 + (43.2 - 7.6 * lg_h) * lg_d + carrier_db)
        shadowing_db = max(5 * math.exp(-0.01 * h), 2), 8.0
    clear = 1.0 if r <= clear_m else clear_m / r + (1 - clear_m / r) * math.exp(-r / decay_m)
    k = _k_at(math.degrees(math.atan2(h - mast_m, r)), los_k_db)
    return _states(clear, (los_db, nlos_db), shadowing_db, k)
