"""Equalisers by name, and from a file."""

from pathlib import Path
from typing import Any

from learning.equalisers import classical, expansions, lstm, mlp, sequence
from learning.equalisers.base import KIND, Equaliser
from learning.storage import load_model
from link.checks import require_choice
from link.errors import InputError
from link.waveforms.modems import Modem

_KINDS: tuple[type[Equaliser], ...] = (
    classical.ZeroForcing,
    classical.Mmse,
    classical.Lms,
    classical.Nlms,
    classical.Rls,
    classical.Cma,
    classical.DecisionFeedback,
    sequence.Mlse,
    sequence.Map,
    mlp.Mlp,
    expansions.Rbf,
    expansions.Svm,
    expansions.Flann,
    expansions.Polynomial,
    lstm.Lstm,
    sequence.NeuralViterbi,
)
EQUALISERS = {kind.name: kind for kind in _KINDS}


def make_equaliser(
    name: str, modulation: str = "qpsk", seed: int = 0, **parameters: Any
) -> Equaliser:
    """An untrained equaliser, one of `EQUALISERS`. `get_params` lists its other parameters."""
    name = str(name).strip().lower().replace("_", "-")
    require_choice(EQUALISERS, equaliser=name)
    Modem(modulation)
    equaliser = EQUALISERS[name](modulation=modulation, seed=seed)
    known = equaliser.get_params()
    if unknown := sorted(parameters.keys() - known):
        raise InputError(f"{name} has no parameter {unknown[0]!r}; it has {', '.join(known)}")
    return equaliser.set_params(**parameters)


def load_equaliser(path: str | Path) -> Equaliser:
    """The trained equaliser that `save` wrote. Nothing in the file is run, and none needs torch."""
    settings, arrays = load_model(path, KIND)
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings["parameters"].items()
    }
    return make_equaliser(settings["name"], **parameters).restore(arrays)
