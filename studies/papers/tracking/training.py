"""Training the paper's network, its ablations and its learned rivals, all on the same data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cosim.cache import Arrays, source_digest
from cosim.runner import Runner
from learning.torch_support import torch
from learning.tracking.cells import initialise
from learning.tracking.paper_network import PaperNetwork
from learning.tracking.real_networks import RealNetwork, TrainingSet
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
_POINTS_A_ROUND = 20
_RATE = 0.008
_UNSEEN_LINKS = 256


def _training_set(rng: np.random.Generator) -> TrainingSet:
    """The paper's range: 30 to 100 Hz and -10 to 10 dB, half Rayleigh and half Rician."""
    fadings = [
        Clarke(rng.uniform(30, 100) / STEPS_PER_S, rng.uniform(1, 10) * (i % 2), rng.uniform(-1, 1))
        for i in range(128)
    ]
    return TrainingSet(np.vstack([fading.draw(4, 1000, rng) for fading in fadings]), rng)


def _train(name: str, plan: Plan, seed: list[int], runner: Runner) -> tuple[RealNetwork, Arrays]:
    """The network, and each stage's losses beside `converged`. The cache keeps them."""
    network = initialise((VARIANTS | NETWORKS)[name](), np.random.default_rng([*seed, 1]))

    def train() -> Arrays:
        training_set, unseen = (
            replace(_training_set(np.random.default_rng(own)), most_lost=0.25 * (name in VARIANTS))
            for own in (seed, [*seed, 2])
        )
        curves, converged = network.converge(
            training_set, unseen.batch(_UNSEEN_LINKS), plan.updates, _RATE, plan.most_rounds
        )
        weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()
        losses = {stage: np.array(curve) for stage, curve in curves.items()}
        return losses | {"weights": weights, "converged": np.array(converged)}

    code = source_digest(("studies/papers/tracking",), ("training.py", "plan.py"))
    key = f"tracking {name} {plan.updates} {plan.most_rounds} {seed} {code} {torch.__version__}"
    record = dict(runner.remember(key, train))
    torch.nn.utils.vector_to_parameters(torch.tensor(record.pop("weights")), network.parameters())
    return network, record


def train_all(plan: Plan, seed: int, runner: Runner) -> tuple[list[Learned], pd.DataFrame]:
    """Each seed's predictors, and their training curves."""

    def train(job: tuple[str, int]) -> tuple[Callable[[int], Stream], list[dict]]:
        name, index = job
        if name in KERNELS:
            training_set = _training_set(np.random.default_rng([seed, 4, index]))
            return KernelRegression(name, training_set, plan.kernel_examples).stream, []
        network, curves = _train(name, plan, [seed, 4, index], runner)
        about = {"network": name, "converged": bool(curves.pop("converged")), "seed": index}
        return network.stream, [
            about | {"stage": stage, "update": at[-1] + 1, "loss": losses[at].mean()}
            for stage, losses in curves.items()
            for at in np.split(np.arange(len(losses)), range(every, len(losses), every))
        ]

    every = -(-plan.updates // _POINTS_A_ROUND)
    jobs = [(name, i) for name in (*VARIANTS, *NETWORKS, *KERNELS) for i in range(plan.seeds)]
    learned: list[Learned] = [{} for _ in range(plan.seeds)]
    rows = []
    for (name, index), (start, curve) in zip(
        jobs, runner.map(train, jobs, "Training"), strict=True
    ):
        learned[index][name] = start
        rows += curve
    return learned, pd.DataFrame(rows)
