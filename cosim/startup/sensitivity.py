"""Sensitivity: the least input power at which a rectifier does what is asked of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cosim.circuits.engine import Engine, SpotCheck
from cosim.startup.setup import Setup
from netlists.steady.bench import Bench, SteadyStateSolver

LOWEST_DBM, HIGHEST_DBM = -60, 20
_STEP_DB = 2
_HOPELESS_STRESS = 2.0


Need = Callable[[SteadyStateSolver, Bench], tuple[float, SpotCheck]]
"""Of the shorted bench at a power: a margin that must reach 0, and the point that gave it."""


def least_power_dbm(setup: Setup, needs: Sequence[Need], needed_w: float) -> tuple[float, float]:
    """The least power that meets every need, and the stress there; else NaN.

    No passive circuit delivers more than is available, so the search starts from `needed_w`. The
    output need not rise with the power, so it climbs, and gives up at twice a device's rating.
    """
    from scipy.optimize import brentq

    def search(engine: Engine) -> tuple[float, float, list[SpotCheck]]:
        solve = engine.solver()

        def weakest(dbm: float) -> tuple[float, float, list[SpotCheck]]:
            margins, checks = zip(*(need(solve, setup.at(dbm)) for need in needs), strict=True)
            return min(margins), max(check.point.stress for check in checks), list(checks)

        first_dbm = max(LOWEST_DBM, math.floor(10 * math.log10(max(needed_w, 1e-12)) + 30) - 1)
        for dbm in np.arange(first_dbm, HIGHEST_DBM + 1, _STEP_DB).tolist():
            margin, stress, checks = weakest(dbm)
            if margin >= 0:
                if dbm > first_dbm:
                    dbm = brentq(lambda x: weakest(x)[0], dbm - _STEP_DB, dbm, xtol=2e-3)
                return dbm, *weakest(dbm)[1:]
            if stress > _HOPELESS_STRESS:
                return math.nan, math.nan, checks
        return math.nan, math.nan, []

    return setup.engine.checked(search, lambda found: found[2])[:2]


def _voltage(volts: float, load_ohm: float, *, smoothed: bool) -> Need:
    def need(solve: SteadyStateSolver, bench: Bench) -> tuple[float, SpotCheck]:
        point = solve(loaded := replace(bench, load_ohm=load_ohm, smoothed=smoothed))
        return point.output_v / volts - 1, SpotCheck(loaded, point)

    return need


def power_to_reach(setup: Setup, output_v: float, load_ohm: float) -> tuple[float, float]:
    """For the rectifier alone, `output_v` across `load_ohm`."""
    need = _voltage(output_v, load_ohm, smoothed=False)
    return least_power_dbm(setup, [need], output_v**2 / load_ohm)


def power_to_supply(
    setup: Setup, points: Sequence[tuple[float, float]], also: Sequence[Need] = ()
) -> tuple[float, float]:
    """For a rectifier with a large capacitor, each voltage at its current, and any other needs."""
    if any(math.isinf(amps) for _, amps in points):
        return math.nan, math.nan
    needs = [_voltage(volts, volts / max(amps, 1e-9), smoothed=True) for volts, amps in points]
    needed_w = max((volts * amps for volts, amps in points), default=0.0)
    return least_power_dbm(setup, [*needs, *also], needed_w)
