"""The selectors side by side, each judged on matrices that it never met."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cosim.runner import Runner
from learning.rates.dataset import RATES, SNR_GRID_DB, Array, LabelledChannels, nearest_class
from learning.rates.paper import PaperSelector
from learning.rates.selector import DEFAULT_OUTAGE, RateSelector

PAPER_MARGINS = (0.0, 0.03, 0.13)
NETWORK, CLASSICAL, LEARNED, SHIPPED = "paper's network", "mutual information", "learned", "shipped"
NO_MARGIN, CALIBRATED = "none", f"for {100 * DEFAULT_OUTAGE:g} % outage"


def delta_name(margin: float) -> str:
    return f"Δ = {margin:g}" if margin else NO_MARGIN


@dataclass(frozen=True)
class Comparison:
    test: LabelledChannels
    network_output: Array
    """Of the paper's network, shape (test matrices, SNRs), before rounding."""
    choices: dict[tuple[str, str], Array]
    """Each selector's rates on `test`, by its name and its margin's."""
    scores: pd.DataFrame
    """Those of `LabelledChannels.score`, with `selector`, `margin`, `margin_db` and `matrices`."""
    network_converged: bool = True

    def score(self, selector: str, margin: str, name: str, rows: np.ndarray) -> float:
        """One of `LabelledChannels.score`, on some `rows` of the test matrices."""
        return self.test[rows].score(self.choices[selector, margin][rows])[name]

    def confusion(self, selector: str, margin: str = NO_MARGIN) -> np.ndarray:
        """Counts, by chosen class and then by best class."""
        counts = np.zeros((len(RATES), len(RATES)), int)
        chosen, best = self.choices[selector, margin], self.test.best_rates()
        np.add.at(counts, (nearest_class(chosen), nearest_class(best)), 1)
        return counts

    def needed_margins(self) -> Array:
        """For each best class, the Δ that leaves the network no outage in the test."""
        best = self.test.best_rates()
        edges = np.append((RATES[1:] + RATES[:-1]) / 2, np.inf)
        overshoots = (
            self.network_output[best == rate] - edge
            for rate, edge in zip(RATES, edges, strict=True)
        )
        return np.array([overshoot.max(initial=0) for overshoot in overshoots])


def compare_selectors(
    channels: LabelledChannels, runner: Runner, *, epochs: int = 1000, seed: int = 0
) -> Comparison:
    """Fit on 70 % of the matrices, stop or calibrate on 15 %, and test on the rest.

    The shipped selector has met none of them, so it is scored on all.
    """
    training, validation, test = channels.split()
    fits = [
        lambda: PaperSelector(epochs=epochs, seed=seed).fit(training, validation),
        lambda: RateSelector.fit([training], [validation], spread=False),
        lambda: RateSelector.fit([training], [validation]),
    ]
    network, *fitted = runner.map(lambda fit: fit(), fits, "Training the selectors")
    assert isinstance(network, PaperSelector)
    choices, rows = {}, []

    def judge(name: str, margin: str, margin_db: float, rates: Array, on: LabelledChannels) -> None:
        choices[name, margin] = rates[-len(test) :]
        row = {"selector": name, "margin": margin, "margin_db": margin_db, "matrices": len(on)}
        rows.append(row | on.score(rates))

    for delta in PAPER_MARGINS:
        rates = network.select(test.h[:, None], SNR_GRID_DB, delta)
        judge(NETWORK, delta_name(delta), np.nan, rates, test)
    selectors = [*fitted, RateSelector.pretrained()]
    for name, selector in zip((CLASSICAL, LEARNED, SHIPPED), selectors, strict=True):
        assert isinstance(selector, RateSelector)
        on = channels if name == SHIPPED else test
        for margin, own in ((NO_MARGIN, selector.with_outage(None)), (CALIBRATED, selector)):
            judge(name, margin, own.margin_db(), own.select(on.h[:, None], SNR_GRID_DB), on)
    output = network.predict(test.h[:, None], SNR_GRID_DB)
    return Comparison(test, output, choices, pd.DataFrame(rows), network.converged)
