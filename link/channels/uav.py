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
# 3GPP TR 36.777, Annex B: the mast, the height that the UAV must exceed, the longest ground range.
TR36777_LIMITS_M = {"rma-av": (35, 10, 10e3), "uma-av": (25, 22.5, 4e3), "umi-av": (10, 22.5, 4e3)}
# An assumption of this product, from neither source: K at the horizon and overhead.
LOS_K_DB = (5.0, 15.0)


@dataclass(frozen=True, kw_only=True)
class HopState:
    """With `probability`, the loss in dB is normal about `path_loss_db`, under Rician fading."""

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
    """Between a UAV and a terminal on the ground, in one of `ENVIRONMENTS`.

    The model has mean excess losses only, so `shadowing_db` (with and without line of sight) is the
    caller's. K in dB runs linearly with elevation between `los_k_db`. Without line of sight the
    fading is Rayleigh.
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
    """Between two UAVs over one of `ENVIRONMENTS`.

    There is line of sight if the ray clears every building below it, their heights being Rayleigh
    distributed (ITU-R P.1410). The rest is this product's assumption: free space and `rician_k` if
    it does; Al-Hourani's excess loss and Rayleigh fading if not.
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
    """Between a base station and a UAV by 3GPP TR 36.777, Annex B: "rma-av", "uma-av" or "umi-av".

    The mast has the scenario's height. K is not the standard's: see `al_hourani`.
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
