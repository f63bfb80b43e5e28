"""Sensitivity: the least input power at which a rectifier does what is asked of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cosim.circuits.engine import Engine, SpotCheck
from cosim.startup.setup import Setup
from netlists.steady.bench import Bench

LOWEST_DBM, HIGHEST_DBM = -60, 20
_STEP_DB = 2
_HOPELESS_STRESS = 2.0


def least_power_dbm(
    setup: Setup, loads: Sequence[tuple[Callable[[Bench], Bench], float]]
) -> tuple[float, float]:
    """The least power at which each load sees its voltage, and the stress there; else NaN.

    A load turns a shorted bench into a loaded one. The output need not rise with the power, so the
    search climbs from below, and gives up once a device is at twice its rating.
    """
    from scipy.optimize import brentq

    def search(engine: Engine) -> tuple[float, float, list[SpotCheck]]:
        solve = engine.solver()

        def weakest(dbm: float) -> tuple[float, float]:
            points = [(solve(load(setup.at(dbm))), volts) for load, volts in loads]
            margin = min(point.output_v / volts for point, volts in points) - 1
            return margin, max(point.stress for point, _ in points)

        # No passive circuit delivers more than is available.
        needed_w = max(volts**2 / load(setup.bench).load_ohm for load, volts in loads)
        first_dbm = max(LOWEST_DBM, math.floor(10 * math.log10(needed_w) + 30) - 1)
        for dbm in np.arange(first_dbm, HIGHEST_DBM + 1, _STEP_DB).tolist():
            margin, stress = weakest(dbm)
            if margin >= 0 and dbm > first_dbm:
                dbm = brentq(lambda x: weakest(x)[0], dbm - _STEP_DB, dbm, xtol=2e-3)
            if margin >= 0 or stress > _HOPELESS_STRESS:
                benches = [load(setup.at(dbm)) for load, _ in loads]
                checks = [SpotCheck(bench, solve(bench)) for bench in benches]
                if margin < 0:
                    return math.nan, math.nan, checks
                return dbm, max(check.point.stress for check in checks), checks
        return math.nan, math.nan, []

    return setup.engine.checked(search, lambda found: found[2])[:2]


def power_to_reach(setup: Setup, output_v: float, load_ohm: float) -> tuple[float, float]:
    """For the rectifier alone, `output_v` across `load_ohm`."""
    return least_power_dbm(setup, [(lambda bench: replace(bench, load_ohm=load_ohm), output_v)])


def power_to_supply(setup: Setup, needs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """For a rectifier with a large capacitor, each voltage at its current."""
    if any(math.isinf(amps) for _, amps in needs):
        return math.nan, math.nan

    def load(volts: float, amps: float) -> Callable[[Bench], Bench]:
        return lambda bench: replace(bench, load_ohm=volts / max(amps, 1e-9), smoothed=True)

    return least_power_dbm(setup, [(load(*need), need[0]) for need in needs])
