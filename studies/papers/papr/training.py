"""The networks that the study compares, trained through the cache. This needs torch."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import pandas as pd

from cosim.papr.comparison import score
from cosim.papr.training import dense_autoencoder, training_key
from cosim.runner import Runner
from learning.papr.autoencoder import PaprAutoencoder
from learning.papr.dense import DenseRecipe
from learning.papr.harvester import DifferentiableHarvester
from learning.papr.training import Recipe, train


def _dense_row(recipe: DenseRecipe, symbols: int, cache: bool) -> dict:
    model = dense_autoencoder(cache=cache, **asdict(recipe))
    return asdict(recipe) | score(model, symbols, recipe.seed)


def dense_trade_off(recipes: Sequence[DenseRecipe], symbols: int, runner: Runner) -> pd.DataFrame:
    """Each recipe's options, and the `score` of the network that it trains."""
    row = partial(_dense_row, symbols=symbols, cache=runner.cache)
    return pd.DataFrame(runner.map(row, recipes, "Training dense autoencoders"))


def compact_autoencoders(
    jobs: Sequence[tuple[Recipe, DifferentiableHarvester | None]], runner: Runner
) -> list[PaprAutoencoder]:
    """The compact network for each recipe, trained against the harvester beside it."""

    def weights(job: tuple[Recipe, DifferentiableHarvester | None]) -> dict:
        return runner.remember(training_key(*job), lambda: train(*job).weights)

    return [PaprAutoencoder(w) for w in runner.map(weights, jobs, "Training compact autoencoders")]
