"""Relay placement in a flying network, by a GRNN and the bat algorithm."""

from dataclasses import asdict

import pandas as pd

from cosim.errors import RUN_ERRORS
from studies.frame.claims import add_ledger
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.placement import claims, flights, missions, regression, searches
from studies.papers.placement.plan import FULL, QUICK
from studies.placement.report import median_uav_losses
from studies.relay import placement as harvesting

WRITES = (
    "flights.csv regression_scores.csv video.csv harvesting_placement.csv learning_gain.csv "
    "harvesting_placement.toml harvesting_environments.csv missions map history video_quality "
    "video_frames quality convergence cost regression harvesting_map"
)


def _video(run: Run, flown: missions.Missions, quick: bool, seed: int) -> pd.DataFrame | None:
    try:
        from studies.placement.video import add_video
    except RUN_ERRORS as missing:
        run.warnings.append(f"The video is left out: {missing}")
        return None
    relays = {name: flown.shown[name] for name in (missions.OPTIMISED, missions.UNOPTIMISED)}
    return add_video(run, median_uav_losses(relays)[1], seed=seed, quick=quick)


def run(run: Run, quick: bool, seed: int) -> None:
    plan, logs = QUICK if quick else FULL, flights.read_flights(run)
    run.settings |= asdict(plan)
    run.report = report = Report(
        "Relay placement in a flying network",
        "A GRNN and the bat algorithm choose where the relay of a FANET flies",
    )
    flown = missions.fly(run, plan, seed)
    report.section("Moving networks", *missions.present(run, plan, flown))
    video = _video(run, flown, quick, seed)

    methods = searches.available_methods(run, quick)
    report.section("Against exhaustive search", *searches.quality(run, plan, methods, seed))
    converging, generations = searches.convergence(run, plan, seed)
    report.section("Convergence and cost", *converging, *searches.cost(run, plan, seed))
    learning, mse = regression.simulated(run, plan, seed)
    report.section("The GRNN as the paper trains it", *learning)
    report.section("The GRNN on measured flights", *flights.measured(run, logs, quick))
    harvesting.study(run, report, quick)

    ledger = claims.network_claims(flown) + claims.video_claims(video)
    ledger += claims.search_claims(mse, generations, *searches.cost_exponent(plan, seed))
    report.sections.insert(0, ("Claims", [add_ledger(run, ledger)]))
