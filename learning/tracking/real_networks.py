"""What the paper's network and its learned rivals share: their data, training and a streaming form.

Each is a real network that runs on the real and the imaginary parts apart. Fading is circular, so
both parts use the same weights. They expect gains of about unit power.
"""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learning.descent import descend
from learning.torch_support import torch
from learning.tracking.cells import State
from link.prediction.clarke import observe
from link.prediction.streams import Gains, Reals, Stream

SPARSE_SHARE = 0.05
"""A sample under this share of the peak so far counts as lost."""
STALLED_DB = 0.1
_WARM_UP = 24


def network_inputs(observed: Gains, peaks: Reals) -> torch.Tensor:
    """Shape (2·links, steps, 2): a part's value, or 0 if NaN; and 1 if the sample counts as lost.

    `peaks` holds each link's greatest magnitude so far, and is updated.
    """
    filled = np.nan_to_num(observed)
    sizes = np.abs(filled)
    running = np.maximum(np.maximum.accumulate(sizes, axis=1), peaks[:, None])
    peaks[:] = running[:, -1]
    lost = np.tile(sizes <= SPARSE_SHARE * running, (2, 1))
    return torch.from_numpy(np.stack([parts(filled), lost], -1).astype(np.float32))


def parts(gains: Gains) -> Reals:
    """The real parts of all links, and below them the imaginary parts."""
    return np.concatenate([gains.real, gains.imag])


class NetworkStream(Stream):
    """A network from `network_inputs` and a state to the next gain and a state, as a predictor."""

    def __init__(
        self, links: int, network: Callable[[torch.Tensor, State], tuple[torch.Tensor, State]]
    ) -> None:
        super().__init__(links)
        self._network, self._state, self._peaks = network, None, np.zeros(links)

    def _advance(self, observed: Gains) -> Gains:
        pieces = []
        with torch.no_grad():
            for inputs in network_inputs(observed, self._peaks).split(128, dim=1):
                outputs, self._state = self._network(inputs, self._state)
                pieces.append(outputs[..., 0].double().numpy())
        real, imag = np.split(np.hstack(pieces), 2)
        return real + 1j * imag


class Batch(NamedTuple):
    inputs: torch.Tensor
    present: torch.Tensor
    following: torch.Tensor
    worth: torch.Tensor
    """Errors fall by about 0.7 dB for each dB of SNR. This makes every SNR count alike."""

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return 2 * (self.worth * (outputs - targets)[:, _WARM_UP:].square()).mean()


@dataclass(frozen=True)
class TrainingSet:
    """True gains (links, steps), from which batches are cut and given fresh noise."""

    gains: Gains
    rng: np.random.Generator
    snr_db: tuple[float, float] = (-10.0, 10.0)
    most_lost: float = 0.0
    """Half of the links lose a share of their samples up to this."""

    def batch(self, links: int = 24, steps: int = 96) -> Batch:
        rng, column = self.rng, (links, 1)
        starts = rng.integers(self.gains.shape[1] - steps, size=column)
        gains = self.gains[
            rng.integers(len(self.gains), size=column), starts + np.arange(steps + 1)
        ]
        gains *= np.exp(2j * np.pi * rng.random(column))
        snr_db = rng.uniform(*self.snr_db, column)
        observed = observe(gains[:, :-1], snr_db, rng, self.most_lost * rng.uniform(-1, 1, column))
        targets = torch.from_numpy(parts(gains)[..., None]).float()
        worth = torch.from_numpy(np.tile(10 ** (0.07 * snr_db), (2, 1))[..., None]).float()
        inputs = network_inputs(observed, np.zeros(links))
        return Batch(inputs, targets[:, :-1], targets[:, 1:], worth)

    def train(
        self,
        parameters: Iterable[torch.nn.Parameter],
        loss: Callable[[Batch], torch.Tensor],
        updates: int,
        rate: float,
    ) -> list[float]:
        """The loss of each update."""
        return list(descend(parameters, lambda: loss(self.batch()), updates, rate))


class RealNetwork(torch.nn.Module):
    """`forward(inputs, state)` gives the next gain's part (2·links, steps, 1) and the new state."""

    def error(self, batch: Batch) -> torch.Tensor:
        return batch.loss(self(batch.inputs)[0], batch.following)

    def learn(self, training_set: TrainingSet, updates: int, rate: float) -> dict[str, list[float]]:
        """Train, and return the curve of each stage."""
        return {"whole": training_set.train(self.parameters(), self.error, updates, rate)}

    def converge(
        self, training_set: TrainingSet, unseen: Batch, updates: int, rate: float, most_rounds: int
    ) -> tuple[dict[str, list[float]], bool]:
        """`learn` for `updates`, then keep doubling the training while `unseen`'s error falls.

        Each round decays from `rate` anew. Two in a row that gain under `STALLED_DB` end it.
        The best weights are kept. Returns the curves, and whether it ended within `most_rounds`.
        """

        def error_db() -> float:
            with torch.no_grad():
                return 10 * self.error(unseen).log10().item()

        curves, stalls = self.learn(training_set, updates, rate), 0
        least_db, best = error_db(), deepcopy(self.state_dict())
        for _ in range(most_rounds - 1):
            so_far = len(curves["whole"])
            curves["whole"] += training_set.train(self.parameters(), self.error, so_far, rate)
            gain_db = least_db - error_db()
            if gain_db > 0:
                least_db, best = least_db - gain_db, deepcopy(self.state_dict())
            self.load_state_dict(best)
            stalls = stalls + 1 if gain_db < STALLED_DB else 0
            if stalls == 2:
                break
        return curves, stalls == 2

    def stream(self, links: int) -> Stream:
        return NetworkStream(links, self)


class Readout(torch.nn.Module):
    """A recurrent body, and a linear map from its output to one number."""

    def __init__(self, body: torch.nn.Module, width: int) -> None:
        super().__init__()
        self.body, self.head = body, torch.nn.Linear(width, 1)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        hidden, state = self.body(inputs, state)
        return self.head(hidden), state
