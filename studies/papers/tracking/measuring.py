"""Every measurement of the study, for each seed."""

import numpy as np
import pandas as pd

from cosim.runner import Runner
from learning.torch_support import one_thread
from studies.papers.tracking import accuracy, receivers
from studies.papers.tracking.plan import Plan
from studies.papers.tracking.training import train_all

_EXPERIMENTS = {
    "ber": receivers.error_rates,
    "nmse": accuracy.errors,
    "pilots": receivers.pilot_savings,
    "capacity": accuracy.capacities,
    "against_wiener": accuracy.against_wiener,
    "opening_only": receivers.opening_only,
    "ablations": accuracy.ablations,
    "network_share": accuracy.network_share,
    "joint_gain": accuracy.joint_gain,
}


@one_thread()
def measure(plan: Plan, seed: int, runner: Runner) -> dict[str, pd.DataFrame]:
    """Tables by name. All but `gains` and `convergence` end in the measured column and `seed`."""
    learned, curves = train_all(plan, seed, runner)

    def perform(job: tuple[str, int]) -> pd.DataFrame:
        name, index = job
        rng = np.random.default_rng([seed, 5, list(_EXPERIMENTS).index(name), index])
        return _EXPERIMENTS[name](learned[index], plan, rng).assign(seed=index)

    jobs = [(name, index) for name in _EXPERIMENTS for index in range(plan.seeds)]
    frames = dict(zip(jobs, runner.map(perform, jobs, "Measuring"), strict=True))
    tables = {
        name: pd.concat([frames[name, index] for index in range(plan.seeds)], ignore_index=True)
        for name in _EXPERIMENTS
    }
    tables["training"] = curves[["network", "stage", "update", "loss", "seed"]]
    ends = curves[curves.stage == "whole"].groupby(["network", "seed"], sort=False)
    tables["convergence"] = ends.agg(
        updates=("update", "max"), converged=("converged", "all")
    ).reset_index()
    return tables | {"gains": accuracy.example(learned[0], np.random.default_rng([seed, 6]))}
