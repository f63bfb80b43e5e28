"""The four-layer network of "Temporal Deep Learning Assisted UAV Communication Channel Model".

L1 denoises and L3 recovers lost samples, side by side. Their mix goes through L2, which learns
features, and L4, which gives the next gain.
"""

from collections.abc import Collection
from functools import partial

from learning.torch_support import torch
from learning.tracking.cells import CELLS, Stack, State, TdlLstm, TdlVrc
from learning.tracking.real_networks import Batch, Readout, RealNetwork, TrainingSet
from link.checks import require_choice

LAYERS = ("L1", "L2", "L3", "L4")
ROUTES = ("slow", "fast")
PRETRAINING_SHARE = 0.3


class PaperNetwork(RealNetwork):
    """The network, with `cell` in L2 and without the layers named in `without`.

    On the `slow` route L3 stands in only for lost samples. On the `fast` route each half of a block
    goes through L1 and the other through L3, the halves swap, and the two passes are averaged. So
    every sample is the mean of both layers, which is how it is computed here.
    """

    def __init__(
        self,
        *,
        cell: str = "lstm",
        route: str = "slow",
        without: Collection[str] = (),
        hidden: int = 16,
        taps: int = 8,
    ) -> None:
        """`taps` is for cells that read samples. Those that read other cells have two."""
        super().__init__()
        require_choice(CELLS, cell=cell)
        require_choice(ROUTES, route=route)
        for name in without:
            require_choice(LAYERS, layer=name)
        self.route, self.layers = route, torch.nn.ModuleDict()
        code, width = max(hidden // 2, 1), 1
        if "L1" not in without:
            cells = TdlVrc(1, hidden, taps), TdlVrc(hidden, code, 1), TdlVrc(code, hidden, 1)
            self.layers["L1"] = Readout(Stack(*cells), hidden)
        if "L3" not in without:
            pack = TdlVrc(2, hidden, taps), TdlLstm(hidden, hidden), TdlVrc(hidden, hidden)
            self.layers["L3"] = Readout(Stack(*pack), hidden)
        for name, kind in (("L2", CELLS[cell]), ("L4", TdlLstm)):
            if name not in without:
                first = kind(width, hidden, taps if width == 1 else 2)
                self.layers[name] = Readout(Stack(first, kind(hidden, hidden)), hidden)
                width = hidden
        self._later = [name for name in ("L2", "L4") if name in self.layers]

    def _clean(self, inputs: torch.Tensor, state: dict[str, State]) -> torch.Tensor:
        values, lost = inputs[..., :1], inputs[..., 1:] > 0
        if "L1" in self.layers:
            values, state["L1"] = self.layers["L1"](values, state.get("L1"))
        if "L3" not in self.layers:
            return values
        recovered, state["L3"] = self.layers["L3"](inputs, state.get("L3"))
        return (
            torch.where(lost, recovered, values)
            if self.route == "slow"
            else (values + recovered) / 2
        )

    def _readout(self, name: str) -> Readout:
        layer = self.layers[name]
        assert isinstance(layer, Readout)
        return layer

    def _features(self, inputs: torch.Tensor, state: dict, names: list[str]) -> torch.Tensor:
        signal = self._clean(inputs, state)
        for name in names:
            signal, state[name] = self._readout(name).body(signal, state.get(name))
        return signal

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        state = dict(state or {})
        signal = self._features(inputs, state, self._later)
        return self._readout(self._later[-1]).head(signal) if self._later else signal, state

    def _layer_error(self, name: str, batch: Batch) -> torch.Tensor:
        """L1 and L3 aim at the present gain. L2 and L4 aim at the next, from the layers before."""
        if name in ("L1", "L3"):
            inputs = batch.inputs[..., :1] if name == "L1" else batch.inputs
            return batch.loss(self.layers[name](inputs)[0], batch.present)
        with torch.no_grad():
            inputs = self._features(batch.inputs, {}, self._later[: self._later.index(name)])
        return batch.loss(self.layers[name](inputs)[0], batch.following)

    def learn(self, training_set: TrainingSet, updates: int, rate: float) -> dict[str, list[float]]:
        """Pretrain each layer by itself, then train them together for `updates`."""
        curves, first = {}, max(1, round(PRETRAINING_SHARE * updates))
        for name, layer in self.layers.items():
            error = partial(self._layer_error, name)
            curves[name] = training_set.train(layer.parameters(), error, first, 2 * rate)
        return curves | (super().learn(training_set, updates, rate) if self.layers else {})
