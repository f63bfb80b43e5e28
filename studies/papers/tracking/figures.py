"""The study's figures. A band is a 95 % interval over seeds."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.plot.axes import shared_legend
from learning.tracking.paper_network import LAYERS
from studies.frame.figures import new_figure
from studies.papers.tracking.plan import INFORMED, PAPER, PERFECT, SETUPS
from studies.papers.tracking.receivers import PILOTS_ONLY
from studies.papers.tracking.training import VARIANTS

_LABELS = {
    "snr_db": "SNR (dB)",
    "nmse_db": "NMSE (dB)",
    "ber": "Bit error rate",
    "capacity_bps_hz": "Capacity (bit/s/Hz)",
    "lost_percent": "Samples lost (%)",
    "pilot_share": "Share of pilots",
    "doppler_per_step": "Doppler × step",
    "gap_db": "NMSE less Wiener's (dB)",
    "update": "Update",
    "loss": "Training loss",
}
_RECEIVERS = ("tracker", PAPER, "dfe", "ddfe", "kalman", PILOTS_ONLY, PERFECT)


def _lines(axes: Axes, frame: pd.DataFrame, x: str, y: str, by: str, names: Sequence) -> None:
    for name in names:
        rows = frame[frame[by] == name].sort_values(x)
        style = "--" if name in (INFORMED, PERFECT, "limit") else "-"
        (line,) = axes.plot(rows[x], rows[y], style, label=str(name))
        band = rows[f"{y}_low"], rows[f"{y}_high"]
        axes.fill_between(rows[x], *band, color=line.get_color(), alpha=0.1, linewidth=0)
    axes.set(xlabel=_LABELS[x], ylabel=_LABELS[y])


def training(frame: pd.DataFrame) -> Figure:
    figure, (layers, whole) = new_figure(2)
    _lines(layers, frame[frame.network == PAPER], "update", "loss", "stage", LAYERS)
    _lines(whole, frame[frame.stage == "whole"], "update", "loss", "network", list(VARIANTS))
    for axes, title in ((layers, "Each layer by itself"), (whole, "End to end")):
        shown = frame[frame.network.isin(VARIANTS) & ((frame.stage == "whole") == (axes is whole))]
        axes.set(title=title, ylim=(0.8 * shown.loss.min(), 1.3 * shown.loss.quantile(0.9)))
        axes.legend()
    return figure


def gains(frame: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, 4, row_height_in=1.5)
    for axes, ((link, fading), rows) in zip(panels, frame.groupby(["link", "fading"]), strict=True):
        axes.plot(rows.step, rows.observed, ".", ms=1, color="0.65", label="observed")
        axes.plot(rows.step, rows.true, color="k", label="true")
        for name in ("tracker", PAPER):
            axes.plot(rows.step, rows[name], linewidth=0.8, label=name)
        axes.set(ylabel=f"|{link}|", ylim=(0, 3), title=fading if link == "h11" else "")
        axes.set(xlabel="Step" if link == "h22" else "")
    shared_legend(figure, panels)
    return figure


def nmse(frame: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, row_height_in=3.4, sharey=True)
    classical = ("tracker", "mmse", "dfe", "kalman", "wiener-bank", INFORMED, "limit")
    learned = ("tracker", PAPER, "mlp", "tdnn", "rnn", "narx", "cnn")
    for axes, names in zip(panels, (classical, learned), strict=True):
        _lines(axes, frame, "snr_db", "nmse_db", "estimator", names)
        axes.legend()
    return figure


def against_wiener(frame: pd.DataFrame) -> Figure:
    figure, panels = new_figure(3, 2, row_height_in=2.4, sharey=True)
    frame = frame.assign(snr=frame.snr_db.map("{:g} dB".format))
    groups = frame.groupby(["lost_percent", "fading"])
    for axes, ((lost, fading), rows) in zip(panels, groups, strict=True):
        _lines(axes, rows, "doppler_per_step", "gap_db", "snr", list(frame.snr.unique()))
        axes.axhline(0, color="k", linewidth=0.6)
        axes.set(xscale="log", title=f"{fading}, {lost} % lost")
        axes.set_xticks([0.002, 0.01, 0.07], ["0.002", "0.01", "0.07"])
        axes.tick_params(which="minor", labelbottom=False)
        axes.label_outer()
    shared_legend(figure, panels)
    return figure


def by_setup(frame: pd.DataFrame, column: str) -> Figure:
    figure, panels = new_figure(2, 2, row_height_in=2.6, sharey=True)
    names = (
        _RECEIVERS if column == "ber" else ("tracker", PAPER, "dfe", "mmse", "rnn", "cnn", PERFECT)
    )
    for axes, setup in zip(panels, SETUPS, strict=True):
        _lines(axes, frame[frame.setup == setup], "snr_db", column, "estimator", names)
        axes.set(title=setup, **({"yscale": "log", "ylim": (5e-4, 0.6)} if column == "ber" else {}))
    shared_legend(figure, panels)
    return figure


def ablations(frame: pd.DataFrame) -> Figure:
    figure, (clean, lossy) = new_figure(2, row_height_in=3.1)
    names = ("tracker", *VARIANTS)
    _lines(clean, frame[frame.lost_percent == 0], "snr_db", "nmse_db", "estimator", names)
    at_one_snr = frame[frame.snr_db == frame.snr_db.max()]
    _lines(lossy, at_one_snr, "lost_percent", "nmse_db", "estimator", names)
    shared_legend(figure, [clean])
    return figure


def pilots(frame: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(row_height_in=3.4)
    _lines(axes, frame, "pilot_share", "ber", "estimator", _RECEIVERS)
    axes.set(yscale="log", ylim=(max(frame.ber.min(), 1e-4) / 1.5, 0.6))
    axes.legend(ncols=2)
    return figure
