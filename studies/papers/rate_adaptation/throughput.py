"""Throughput and outage against SNR, beside the genie and fixed rates."""

import numpy as np
import pandas as pd

from learning.rates.dataset import SNR_GRID_DB
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.rate_adaptation.selectors import (
    CALIBRATED,
    LEARNED,
    NETWORK,
    Comparison,
    delta_name,
)

GENIE, WITH_DELTA = "Genie", "Paper's network, Δ = 0.03"
FIXED = {"Fixed rate 1/2": 1 / 2, "Fixed rate 1/4": 1 / 4}


def style(strategy: str) -> dict:
    """The genie is drawn over the curve that nearly hides it."""
    return {"color": "k", "linestyle": ":", "zorder": 3} if strategy.capitalize() == GENIE else {}


def curves(comparison: Comparison) -> pd.DataFrame:
    """Each strategy's mean over the test matrices, at each SNR."""
    test, frames = comparison.test, []
    strategies = {
        GENIE: test.best_rates(),
        "Learned, calibrated": comparison.choices[LEARNED, CALIBRATED],
        WITH_DELTA: comparison.choices[NETWORK, delta_name(0.03)],
        **{name: np.array(rate) for name, rate in FIXED.items()},
    }
    for name, rates in strategies.items():
        delivered = test.delivered(rates)
        columns = {
            "throughput_bps_hz": test.modem.bits_per_use * delivered.mean(axis=0),
            "outage": np.mean(delivered < rates, axis=0),
        }
        frames.append(pd.DataFrame({"strategy": name, "snr_db": SNR_GRID_DB, **columns}))
    return pd.concat(frames, ignore_index=True)


def totals(table: pd.DataFrame, genie: str = GENIE) -> pd.DataFrame:
    """The means over SNR by strategy, and each one's share of the genie's throughput."""
    means = table.groupby("strategy", sort=False)[["throughput_bps_hz", "outage"]].mean()
    return means.assign(of_genie=means.throughput_bps_hz / means.throughput_bps_hz[genie])


def totals_table(table: pd.DataFrame, genie: str = GENIE) -> Table:
    formats = {"outage": ".2%", "of_genie": ".1%"}
    return Table(totals(table, genie).reset_index(), "Means over SNR", formats)


def against_snr(run: Run, comparison: Comparison) -> list[Block]:
    run.csv("throughput.csv", table := curves(comparison))
    figure, (left, right) = new_figure(2)
    for name, own in table.groupby("strategy", sort=False):
        (line,) = left.plot(own.snr_db, own.throughput_bps_hz, label=name, **style(str(name)))
        outage, marks = own.outage.where(own.outage > 0), ".-" if name in FIXED else "."
        right.plot(own.snr_db, outage, marks, color=line.get_color())
    left.set(xlabel="SNR (dB)", ylabel="Throughput (bit/s/Hz)", ylim=(0, 4))
    left.legend(loc="upper left")
    right.set(xlabel="SNR (dB)", ylabel="Outage probability", yscale="log", xlim=left.get_xlim())
    caption = (
        "Means over the test matrices. A frame in outage delivers nothing; zeros are not drawn."
    )
    return [
        run.figure("throughput", figure, caption),
        totals_table(table),
    ]
