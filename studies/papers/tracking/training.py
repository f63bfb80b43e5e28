"""Training the paper's network, its ablations and its learned rivals, all on the same lessons."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cosim.runner import Runner
from learning.torch_support import torch
from learning.tracking.cells import initialise
from learning.tracking.paper_network import LAYERS, PRETRAINING_SHARE, PaperNetwork
from learning.tracking.real_networks import Lessons, RealNetwork
from learning.tracking.rivals import KERNELS, NETWORKS, KernelRegression
from link.prediction.clarke import Clarke
from link.prediction.streams import Stream
from studies.papers.tracking.plan import PAPER, STEPS_PER_S, Plan

VARIANTS: dict[str, Callable[[], RealNetwork]] = {
    PAPER: PaperNetwork,
    "with VRC in L2": partial(PaperNetwork, cell="vrc"),
    "without L1": partial(PaperNetwork, without=["L1"]),
    "without L3": partial(PaperNetwork, without=["L3"]),
}
Learned = dict[str, Callable[[int], Stream]]
"""By name, what starts a trained predictor for a number of links."""
_CURVE_POINTS = 25


def _lessons(rng: np.random.Generator) -> Lessons:
    """The paper's range: 30 to 100 Hz and -10 to 10 dB, half Rayleigh and half Rician."""
    fadings = [
        Clarke(rng.uniform(30, 100) / STEPS_PER_S, rng.uniform(1, 10) * (i % 2), rng.uniform(-1, 1))
        for i in range(128)
    ]
    return Lessons(np.vstack([fading.draw(4, 1000, rng) for fading in fadings]), rng)


def _train(
    name: str, updates: int, rate: float, seed: list[int]
) -> tuple[RealNetwork, dict[str, list[float]]]:
    lessons = _lessons(np.random.default_rng(seed))
    if name in VARIANTS:
        lessons = replace(lessons, most_lost=0.25)
    else:
        updates = round(updates * (1 + PRETRAINING_SHARE * len(LAYERS)))
    network = initialise((VARIANTS | NETWORKS)[name](), np.random.default_rng([*seed, 1]))
    return network, network.learn(lessons, updates, rate)


def _best_rate(name: str, plan: Plan, seed: int) -> float:
    """The learning rate that does best on unseen lessons, after a fifth of the training."""
    if len(plan.rates) == 1:
        return plan.rates[0]
    unseen = _lessons(np.random.default_rng([seed, 2])).batch(512)

    def error(rate: float) -> float:
        network, _ = _train(name, plan.updates // 5, rate, [seed, 3])
        with torch.no_grad():
            return network.error(unseen).item()

    return min(plan.rates, key=error)


def train_all(plan: Plan, seed: int, runner: Runner) -> tuple[list[Learned], pd.DataFrame]:
    """Each seed's predictors, and their training curves."""
    names = [PAPER, *NETWORKS]
    chosen = runner.map(partial(_best_rate, plan=plan, seed=seed), names, "Tuning learning rates")
    rates = dict.fromkeys(VARIANTS, chosen[0]) | dict(zip(names, chosen, strict=True))

    def train(job: tuple[str, int]) -> tuple[Callable[[int], Stream], list[dict]]:
        name, index = job
        if name in KERNELS:
            lessons = _lessons(np.random.default_rng([seed, 4, index]))
            return KernelRegression(name, lessons, plan.kernel_examples).stream, []
        network, curves = _train(name, plan.updates, rates[name], [seed, 4, index])
        about = {"network": name, "rate": rates[name], "seed": index}
        return network.stream, [
            about | {"stage": stage, "update": at[-1] + 1, "loss": np.take(losses, at).mean()}
            for stage, losses in curves.items()
            for at in np.array_split(np.arange(len(losses)), min(len(losses), _CURVE_POINTS))
        ]

    jobs = [(name, index) for name in (*rates, *KERNELS) for index in range(plan.seeds)]
    learned: list[Learned] = [{} for _ in range(plan.seeds)]
    rows = []
    for (name, index), (start, curve) in zip(
        jobs, runner.map(train, jobs, "Training"), strict=True
    ):
        learned[index][name] = start
        rows += curve
    return learned, pd.DataFrame(rows)
