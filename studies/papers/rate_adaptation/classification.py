"""The data set, and how often each selector names the best rate."""

import numpy as np
import pandas as pd

from learning.rates.dataset import RATE_NAMES, RATES, SNR_GRID_DB, LabelledChannels
from learning.rates.paper import paper_features
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.rate_adaptation.selectors import LEARNED, NETWORK, Comparison

CLASS_NAMES = ("silent", *RATE_NAMES)
_SHOWN_MATRICES = 20
_SHARES = ("accuracy", "mean_accuracy", "outage", "underselection", "throughput")


def thresholds(run: Run, channels: LabelledChannels, frames: int) -> list[Block]:
    columns: dict[str, np.ndarray] = {"matrix": np.arange(len(channels))}
    for rx, tx in np.ndindex(2, 2):
        gains = channels.h[:, rx, tx]
        columns |= {f"h{rx + 1}{tx + 1}_real": gains.real, f"h{rx + 1}{tx + 1}_imag": gains.imag}
    columns["hermitian_angle_rad"] = paper_features(channels.h, 0)[:, 2]
    table = pd.DataFrame(columns).merge(pd.DataFrame({"code_rate": RATES[1:]}), how="cross")
    run.csv("thresholds.csv", table.assign(threshold_db=channels.thresholds_db.ravel().round(3)))

    figure, (axes,) = new_figure()
    efficiency = RATES[1:] * channels.modem.bits_per_use
    axes.plot(channels.thresholds_db[:_SHOWN_MATRICES].T, efficiency, ".-", linewidth=0.6)
    axes.set(xlabel="Required SNR (dB)", ylabel="Spectral efficiency (bit/s/Hz)")
    axes.set(xlim=SNR_GRID_DB[[0, -1]], ylim=(0.5, 3))
    return [
        f"{len(channels):,} Rayleigh 2 × 2 matrices carry QPSK by spatial modulation, as y = "
        "√γ·H·x + w with entries and noise of unit variance. A rate's threshold is the lowest γ "
        f"at which {frames} normal DVB-S2 frames, BCH included, decode to a bit error rate of "
        "1e-4. Each matrix is labelled with its best rate at 41 SNRs from -5 to 15 dB. "
        "Efficiency is the nominal code rate times 3 bits.",
        run.figure("thresholds", figure, f"The thresholds of {_SHOWN_MATRICES} matrices."),
    ]


def margins(run: Run, comparison: Comparison) -> list[Block]:
    run.csv("margins.csv", comparison.scores)
    formats = dict.fromkeys(_SHARES, ".2%")
    brief = comparison.scores[["selector", "margin", "accuracy", "outage", "throughput"]]
    run.summary.append(Table(brief, formats=formats))

    figure, (scatter, needed) = new_figure(2)
    best = comparison.test.best_rates()
    outputs = {"best_rate": best.ravel(), "network_output": comparison.network_output.ravel()}
    margins = {"best_rate": CLASS_NAMES, "needed_margin": comparison.needed_margins()}
    run.csv("network.csv", pd.DataFrame(outputs))
    run.csv("needed_margins.csv", pd.DataFrame(margins))
    scatter.plot(best.ravel(), comparison.network_output.ravel(), ".", markersize=2, alpha=0.3)
    scatter.plot([0, 1], [0, 1], "k", linewidth=0.6)
    scatter.set(xlabel="Best code rate", ylabel="Network output", xlim=(-0.05, 1))
    needed.bar(CLASS_NAMES, comparison.needed_margins())
    needed.axhline(0.03, color="C1", label="Δ = 0.03")
    needed.set(xlabel="Best code rate", ylabel="Δ for no outage", xlim=(-0.6, 9.6))
    needed.legend()
    return [
        "The paper's network has its four features, layers of 20, 15 and 10, and "
        "Levenberg–Marquardt training. The classical selector holds the bitwise mutual "
        "information against one fitted level for each rate. The learned one moves that level by "
        "how unevenly the information is spread over the bits. All three are fitted to 70 % of "
        "the matrices, stopped or calibrated on 15 %, and tested on the rest. The shipped "
        "selector is the learned one as it comes with the package; it has met none of these "
        "matrices, and is tested on all.",
        Table(
            comparison.scores,
            "Mean accuracy leaves out silence and 9/10. Throughput is relative to the genie's.",
            formats,
        ),
        run.figure(
            "network",
            figure,
            "The paper's network on the test matrices.",
            ["network.csv", "needed_margins.csv"],
        ),
    ]


def confusion(run: Run, comparison: Comparison) -> list[Block]:
    figure, panels = new_figure(2, row_height_in=3.5)
    rows = []
    for axes, name in zip(panels, (NETWORK, LEARNED), strict=True):
        counts = comparison.confusion(name)
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
        for (chosen, best), count in np.ndenumerate(counts):
            rows.append((name, RATES[best], RATES[chosen], count))
            if count:
                colour = "white" if shares[chosen, best] > 0.4 else "black"
                axes.text(best, chosen, str(count), ha="center", va="center", size=7, color=colour)
        axes.set_xticks(range(len(RATES)), CLASS_NAMES)
        axes.set_yticks(range(len(RATES)), CLASS_NAMES)
        axes.set(xlabel="Best rate", ylabel="Chosen rate", title=name.capitalize())
        axes.grid(False)
    columns = ["selector", "best_rate", "chosen_rate", "count"]
    run.csv("confusion.csv", pd.DataFrame(rows, columns=columns))
    caption = "Counts on the test matrices, with no margin. Those below the diagonal are outages."
    return [run.figure("confusion", figure, caption)]
