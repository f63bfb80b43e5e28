"""Training the tracker's gate: from nothing on simulated fading, or further on a measurement.

The experts do not depend on the gate, so they run once and only the gate is differentiated.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from learning.descent import Progress, descend
from learning.torch_support import one_thread, torch
from learning.tracking import gate
from learning.tracking.cells import TdlLstm, initialise
from learning.tracking.curriculum import draw_training_set
from link.prediction.experts import FEATURES, MEMORIES, STRIDE, consult
from link.prediction.streams import Gains

_BATCH = 16
_TRACE_STEPS = 2048
_GROUP = 32
# The start, the settling and the steady state, in readings, and how much each counts.
_PHASES = {(0, 16): 0.05, (16, 96): 0.15, (96, None): 0.8}


def _shares(outputs: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
    scores = features[..., : gate.SCORES].unflatten(-1, (len(MEMORIES), gate.EXPERTS))
    behind = (outputs[..., gate.EXPERTS :, None].exp() * scores).sum(-2)
    logits = outputs[..., : gate.EXPERTS] - behind
    # The floor keeps exp away from denormal numbers, which are slow.
    return (logits - logits.detach().amax(-1, keepdim=True)).clamp(min=-30).softmax(-1)


class GateNetwork(torch.nn.Module):
    """Features (links, readings, FEATURES) to the experts' shares (links, readings, experts)."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = TdlLstm(FEATURES, gate.HIDDEN, gate.TAPS)
        self.head = torch.nn.Linear(gate.HIDDEN, gate.OUTPUTS)
        self.constant = torch.nn.Parameter(torch.zeros(gate.OUTPUTS))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        scores, rest = features[..., : gate.SCORES], features[..., gate.SCORES :]
        hidden, _ = self.lstm(torch.cat([scores / (scores + gate.KNEE), rest], -1))
        return _shares(self.head(hidden), features)

    def steady(self, features: torch.Tensor) -> torch.Tensor:
        """The shares without the cell."""
        return _shares(self.constant, features)

    def weights(self) -> gate.Weights:
        return {name: values.numpy().copy() for name, values in self.state_dict().items()}

    def adopt(self, weights: gate.Weights) -> "GateNetwork":
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return self


@dataclass(frozen=True)
class _TrainingSet:
    features: torch.Tensor
    misses: torch.Tensor
    """Each expert's errors until the next reading: (links, readings, 2·STRIDE, experts)."""

    @classmethod
    def of(cls, observed: Gains, gains: Gains) -> "_TrainingSet":
        links, readings = len(observed), (observed.shape[1] - 1) // STRIDE
        features = np.empty((links, readings, FEATURES), np.float32)
        misses = np.empty((links, readings, 2 * STRIDE, gate.EXPERTS), np.float32)
        for first in range(0, links, _GROUP):
            rows = slice(first, first + _GROUP)
            predictions, features[rows] = consult(observed[rows, : readings * STRIDE])
            error = np.nan_to_num(predictions - gains[rows, 1 : readings * STRIDE + 1, None])
            error /= np.abs(error[..., -1]).mean(axis=1)[:, None, None] + 1e-300
            error = error.reshape(-1, readings, STRIDE, gate.EXPERTS)
            misses[rows] = np.concatenate([error.real, error.imag], axis=2)
        return cls(torch.from_numpy(features), torch.from_numpy(misses))

    def squares(self, shares: Callable, *part: slice | np.ndarray) -> torch.Tensor:
        """The mixture's squared error, with shape (links, readings). Shares sum to one."""
        mixed = self.misses[part] * shares(self.features[part])[:, :, None]
        return mixed.sum(-1).square().sum(-1)


def _log_mean(squares: torch.Tensor) -> torch.Tensor:
    """Errors in decibels, but for a factor, so that every link counts alike."""
    return (squares.mean(1) + 1e-12).log().mean()


@one_thread()
def pretrain(
    rng: np.random.Generator,
    *,
    links: int = 2560,
    updates: int = 5000,
    progress: Progress | None = None,
) -> gate.Weights:
    """New weights, from `links` simulated channels."""
    training_set = _TrainingSet.of(*draw_training_set(links, _TRACE_STEPS + 1, rng))
    network = initialise(GateNetwork(), rng)

    def train(stage: str, shares: Callable, parameters: list, count: int, rate: float) -> None:
        def loss() -> torch.Tensor:
            squares = training_set.squares(shares, rng.integers(links, size=_BATCH))
            parts = [worth * _log_mean(squares[:, slice(*at)]) for at, worth in _PHASES.items()]
            return torch.stack(parts).sum()

        for done, _ in enumerate(descend(parameters, loss, count, rate), 1):
            if progress:
                progress(stage, done, count)

    network.constant.data[gate.EXPERTS :] = -2
    train("Tuning the constant gate", network.steady, [network.constant], updates // 5, 0.08)
    network.head.weight.data *= 0.1
    network.head.bias.data.copy_(network.constant)
    learned = [*network.lstm.parameters(), *network.head.parameters()]
    train("Training the gate", network, learned, updates, 0.01)
    return network.weights()


@one_thread()
def refine(
    weights: gate.Weights,
    observed: Gains,
    gains: Gains,
    rng: np.random.Generator,
    updates: int,
    progress: Progress | None,
) -> gate.Weights:
    """Train on the first three quarters, and keep the weights that do best on the last."""
    training_set = _TrainingSet.of(observed, gains)
    links, readings = training_set.features.shape[:2]
    cut = 3 * readings // 4
    span = min(cut, _TRACE_STEPS // STRIDE)
    network = GateNetwork().adopt(weights)

    def loss() -> torch.Tensor:
        start = rng.integers(cut - span + 1)
        rows = rng.permutation(links)[:_BATCH]
        return _log_mean(training_set.squares(network, rows, slice(start, start + span)))

    def held_out() -> float:
        with torch.no_grad():
            return _log_mean(training_set.squares(network, slice(None))[:, cut:]).item()

    least = held_out()
    learned = [*network.lstm.parameters(), *network.head.parameters()]
    for done, _ in enumerate(descend(learned, loss, updates, 0.004), 1):
        if (done % 20 == 0 or done == updates) and (error := held_out()) < least:
            least, weights = error, network.weights()
        if progress:
            progress("Fitting the tracker", done, updates)
    return weights
