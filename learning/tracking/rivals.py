"""The learned predictors that the paper compares with: five networks and two kernel regressions."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from learning.torch_support import torch
from learning.tracking.cells import Stack, State, TdlVrc, delay_line
from learning.tracking.real_networks import NetworkStream, Readout, RealNetwork, TrainingSet
from link.checks import require_choice
from link.prediction.streams import Reals, Stream

WINDOW = 32
"""The samples that a predictor without feedback sees: the most that the paper gives its own."""


class _Delayed(torch.nn.Module):
    """A layer without feedback on `taps` inputs, `spacing` steps apart."""

    def __init__(
        self, inputs: int, outputs: int, taps: int, spacing: int = 1, *, squash: Any = torch.tanh
    ) -> None:
        super().__init__()
        self.taps, self.spacing, self.squash = taps, spacing, squash
        self.linear = torch.nn.Linear(inputs * taps, outputs)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        stacked, state = delay_line(inputs, self.taps, state, self.spacing)
        return self.squash(self.linear(stacked)), state


class _Chain(RealNetwork):
    def __init__(self, width: int, *layers: torch.nn.Module) -> None:
        super().__init__()
        self.chain = Readout(Stack(*layers), width)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        return self.chain(inputs[..., :1], state)


class Narx(RealNetwork):
    """A perceptron on past samples and on its own past outputs, trained with that loop closed."""

    def __init__(self, hidden: int = 32, fed_back: int = 4) -> None:
        super().__init__()
        self.samples = torch.nn.Linear(WINDOW, hidden)
        self.feedback = torch.nn.Linear(fed_back, hidden, bias=False)
        self.head = torch.nn.Linear(hidden, 1)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        held, past = state or (None, inputs.new_zeros(len(inputs), self.feedback.in_features))
        windows, held = delay_line(inputs[..., :1], WINDOW, held)
        outputs = []
        for driven in self.samples(windows).unbind(1):
            outputs.append(self.head(torch.tanh(driven + self.feedback(past))))
            past = torch.cat([past[:, 1:], outputs[-1]], 1)
        return torch.stack(outputs, 1), (held, past)


_silu = torch.nn.functional.silu
NETWORKS: dict[str, Callable[[], RealNetwork]] = {
    "mlp": lambda: _Chain(
        32, _Delayed(1, 64, WINDOW, squash=_silu), _Delayed(64, 32, 1, squash=_silu)
    ),
    "tdnn": lambda: _Chain(32, _Delayed(1, 24, 16), _Delayed(24, 32, 5, 4)),
    "rnn": lambda: _Chain(32, TdlVrc(1, 32, taps=1)),
    "narx": Narx,
    "cnn": lambda: _Chain(
        16,
        _Delayed(1, 16, 4, squash=_silu),
        *(_Delayed(16, 16, 2, n, squash=_silu) for n in (4, 8, 16)),
    ),
}
KERNELS = ("svm", "rbf")


class KernelRegression:
    """Support-vector (`svm`) or radial-basis (`rbf`) regression on the last `WINDOW` samples.

    The kernel's width and the regularisation are chosen on data that the fit does not see.
    """

    def __init__(self, kind: str, training_set: TrainingSet, examples: int = 2000) -> None:
        require_choice(KERNELS, kind=kind)

        def draw(count: int) -> tuple[Reals, Reals, Reals]:
            batch = training_set.batch(count // 2, WINDOW)
            picked = batch.inputs[..., 0], batch.following[:, -1, 0], batch.worth[:, 0, 0]
            x, y, worth = (values.double().numpy() for values in picked)
            return x, y, worth

        # Least squares can afford ten times the examples that the SVM's solver can.
        (x, y, worth), held_out = draw(examples * (10 if kind == "rbf" else 1)), draw(2 * examples)
        if kind == "rbf":
            clusters = KMeans(
                examples // 10, n_init=1, random_state=training_set.rng.integers(2**31)
            )
            centres = clusters.fit(x[:examples]).cluster_centers_

        def fit(gamma: float, strength: float) -> tuple[float, Reals, Reals, float]:
            if kind == "svm":
                svm = SVR(gamma=gamma, C=strength, epsilon=0.15).fit(x, y, worth)
                return gamma, svm.support_vectors_, svm.dual_coef_[0], svm.intercept_[0]
            ridge = Ridge(0.01 / strength**2).fit(rbf_kernel(x, centres, gamma), y, worth)
            return gamma, centres, ridge.coef_, ridge.intercept_

        def error(model: tuple) -> float:
            self._model = model
            return float(held_out[2] @ (self._regress(held_out[0]) - held_out[1]) ** 2)

        grid = itertools.product((0.001, 0.003, 0.01, 0.03), (0.3, 1.0, 3.0))
        self._model = min(itertools.starmap(fit, grid), key=error)

    def _regress(self, windows: Reals) -> Reals:
        gamma, centres, weights, bias = self._model
        pieces = np.array_split(windows, len(windows) // 512 + 1)
        return np.concatenate([rbf_kernel(x, centres, gamma) @ weights for x in pieces]) + bias

    def _forward(self, inputs: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        windows, state = delay_line(inputs[..., :1], WINDOW, state)
        outputs = self._regress(windows.reshape(-1, WINDOW).double().numpy())
        return torch.from_numpy(outputs).reshape(*inputs.shape[:2], 1), state

    def stream(self, links: int) -> Stream:
        return NetworkStream(links, self._forward)
