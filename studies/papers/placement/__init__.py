"""Relay placement in a flying network, by a GRNN and the bat algorithm.

The paper's area and fleet are lost. Ours are 10 UAVs on random waypoints in a 1 km square, and the
unoptimised relay roams as they do. The gain depends on the area more than on anything else, so the
ledger calls every claim about throughput, delay and video not comparable. The bats have the paper's
loudness of 0.5 and pulse rate of 0.7. Its other settings are lost too, and ours are Yang's:
frequencies uniform on [0, 2], and α = γ = 0.9.

Each method is compared with exhaustive search on 32 layouts of 3 to 50 UAVs, in two and three
dimensions: uniform, clustered, lopsided, collinear, coincident, ring, far-flung, and far from the
origin. The GRNN is also trained as the paper does, on the four coordinates. The paper's cost is
linear in the number of UAVs for a fixed number of generations; the study runs its search until it
is within 0.1 % of its end, and fits the power by which that work grows.

The GRNN is tried on measured path loss only if COSIM_UAV_DIR names a folder with two files, which
are not in this package. Both have `altitude_m` and `path_loss_db`, and each altitude counts as one
flight.

- `lte_air_to_ground.csv` also has `ground_distance_m`, `latitude_deg`, `longitude_deg`, `cell_id`
  and `time_of_day_s`. It is from *Empirical 3D Channel Modeling for Cellular-Connected UAVs*,
  doi:10.5281/zenodo.17677745.
- `uav_to_uav_60ghz_best_beam.csv` also has `distance_m`. It is from Polese, Bertizzolo, Bonati,
  Gosain and Melodia, ACM mmNets 2020.

On held-out rows of those files, the RMS errors in dB were::

    Data, split         GRNN  Nearest neighbours  Boosted trees  Log-distance  Mean
    LTE, by flight      3.23  3.37                3.22           4.87          5.48
    LTE, by time        2.76  2.91                2.38           4.06          5.03
    60 GHz, by flight   2.85  3.21                3.06           2.31          6.28
"""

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
