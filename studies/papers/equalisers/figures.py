"""The study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim import plot
from learning.equalisers.base import Equaliser, SymbolEqualiser
from learning.equalisers.factory import make_equaliser
from link.noise import add_awgn
from link.waveforms.modems import QPSK
from studies.frame.figures import new_figure
from studies.papers.equalisers.cases import (
    FLANNS,
    LEARNED,
    LINEAR,
    OPTIMUM,
    SEQUENCE,
    WITH_FEEDBACK,
    Case,
)

_BELOW: Any = "outside lower center"
_MARKERS = "osD^v<>PX"
# Each row has one colour, and no two of a row share a panel of `families` in the same line.
_BY_COLOUR = [
    ["lms"],
    ["dfe", "svm", "rls"],
    ["mlse", "lstm", "nlms"],
    ["neural-viterbi", "rbf", "flann", "cma"],
    ["mlp", "zf"],
    ["polynomial", "mmse", "map"],
]
_LOOKS = {
    name: {"color": f"C{colour}", "marker": _MARKERS[(colour + 2 * place) % len(_MARKERS)]}
    for colour, names in enumerate(_BY_COLOUR)
    for place, name in enumerate(names)
}


def _style(label: str) -> dict:
    """The same look for an equaliser in every figure."""
    if label == OPTIMUM:
        return {"color": "black", "label": label, "marker": "", "ls": "-"}
    name, *words = label.split()
    line = {"chebyshev": ":"}.get(words[0], "--") if words else "-"
    return _LOOKS[name] | {"ls": line, "label": label}


def _curves(axes: Axes, rates: pd.DataFrame, x: str, labels: Sequence[str]) -> None:
    for label in labels:
        rows = rates[(rates.equaliser == label) & (rates.errors > 0)]
        if len(rows):
            plot.ber(rows.drop(columns="ber_theory", errors="ignore"), axes, x=x, **_style(label))
    if legend := axes.get_legend():
        legend.remove()
    axes.set(yscale="log", ylim=(1e-5, 0.5), ylabel="Bit error rate", xmargin=0.04)


def _shared_legend(figure: Figure) -> None:
    entries: dict = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries.keys(), loc=_BELOW, ncols=5)


def families(rates: pd.DataFrame, case: Case) -> Figure:
    figure, panels = new_figure(2, 2)
    groups = {
        "Linear": LINEAR,
        "The paper's networks": ("lms", *LEARNED[:4]),
        "Expansions": ("lms", *FLANNS, "polynomial"),
        "Feedback and sequences": (*SEQUENCE, *WITH_FEEDBACK),
    }
    for axes, (title, labels) in zip(panels, groups.items(), strict=True):
        _curves(axes, rates[rates.channel == case.name], "ebn0_db", (*labels, OPTIMUM))
        axes.set(title=title, xlabel="Eb/N0 (dB)", xlim=(-0.5, max(case.ebn0_db) + 0.5))
        axes.legend(loc="lower left", fontsize=7, labelspacing=0.2)
    return figure


def channels(rates: pd.DataFrame, cases: Sequence[Case]) -> Figure:
    figure, panels = new_figure(2, -(-len(cases) // 2), row_height_in=2.3)
    for axes, case in zip(panels, cases, strict=False):
        _curves(axes, rates[rates.channel == case.name], "ebn0_db", case.labels)
        axes.set(title=case.title, xlabel="Eb/N0 (dB)")
    for axes in panels[len(cases) :]:
        axes.remove()
    _shared_legend(figure)
    return figure


def training(lengths: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(2, row_height_in=3.2)
    _curves(left, lengths, "training_symbols", list(lengths.equaliser.unique()))
    left.set(xscale="log", xlabel="Training symbols")
    left.tick_params(which="minor", labelbottom=False)
    for label in LEARNED:
        rows = curves[curves.equaliser == label]
        right.plot(rows.progress, rows.loss, lw=1, ms=3, **_style(label))
    right.set(
        xlabel="Share of training done", ylabel="Held-out cross-entropy (nats)", ylim=(0, None)
    )
    _shared_legend(figure)
    return figure


def _points(name: str, samples: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"panel": name, "i": samples.real, "q": samples.imag, "label": labels})


def constellations(
    case: Case, ebn0_db: float, trained: dict[str, Equaliser], seed: int
) -> tuple[Figure, pd.DataFrame]:
    figure, panels = new_figure(3, 2, row_height_in=2.4)
    received, sent = case.link(OPTIMUM, ebn0_db, seed).draw(2000, np.random.default_rng([seed, 1]))
    clouds = {"received": np.roll(received, -int(np.abs(case.channel.response).argmax()))}
    for label in ("lms", "dfe", "mlp", "rbf", "lstm"):
        equaliser = trained[label]
        assert isinstance(equaliser, SymbolEqualiser)
        clouds[label] = equaliser.estimate(received)
    for axes, (title, cloud) in zip(panels, clouds.items(), strict=True):
        axes.scatter(cloud.real[:-9], cloud.imag[:-9], 1.5, [f"C{k}" for k in sent[:-9]], lw=0)
        axes.set(title=title, xlabel="In phase", ylabel="Quadrature", xmargin=0.05)
        axes.set_aspect("equal", "datalim")
    return figure, pd.concat(_points(name, cloud[:-9], sent[:-9]) for name, cloud in clouds.items())


def decision_regions(quick: bool, seed: int) -> tuple[Figure, pd.DataFrame]:
    """Without echoes a decision depends on one sample, so its regions can be drawn whole."""
    rng = np.random.default_rng([seed, 2])
    sent = QPSK.random_labels(1000 if quick else 5000, rng)
    # Noise that passes through an amplifier's phase distortion bends the best borders.
    noisy = add_awgn(QPSK.map(sent), 0.12, rng)
    received = noisy * np.exp(1j * np.abs(noisy) ** 2)
    line = np.linspace(-1.8, 1.8, 181)
    plane = (line + 1j * line[:, None]).ravel()
    figure, panels = new_figure(3, 2, row_height_in=2.4)
    colours, shown = [f"C{k}" for k in range(4)], slice(1000)
    tables = [_points("received", received[shown], sent[shown])]
    for axes, name in zip(panels, ("lms", "mlp", "rbf", "svm", "flann", "polynomial"), strict=True):
        equaliser = make_equaliser(name, seed=seed).fit(received, QPSK.map(sent))
        # Each point of the plane is put among ordinary samples.
        probe = np.tile(np.append(received[:8], 0), (len(plane), 1))
        probe[:, -1] = plane
        regions = equaliser.predict_labels(probe.ravel())[8::9].reshape(len(line), -1)
        for label, colour in enumerate(colours):
            axes.contourf(line, line, regions == label, [0.5, 1.5], colors=colour, alpha=0.25)
        tables.append(_points(name, plane.round(6), regions.ravel()))
        axes.scatter(
            received.real[shown], received.imag[shown], 1.5, [colours[k] for k in sent[shown]], lw=0
        )
        axes.set(title=name, xlim=line[[0, -1]], ylim=line[[0, -1]], aspect=1)
        axes.set(xlabel="In phase", ylabel="Quadrature")
        axes.grid(False)
    return figure, pd.concat(tables)


def costs(table: pd.DataFrame) -> Figure:
    figure, panels = new_figure(3, row_height_in=3.6, sharey=True)
    names = {
        "multiplications": "Multiplications a symbol",
        "symbols_per_s": "Symbols a second",
        "fit_s": "Training time (s)",
    }
    for axes, (column, name) in zip(panels, names.items(), strict=True):
        axes.plot(table[column], table.equaliser, "o")
        axes.set(xscale="log", xlabel=name, xmargin=0.08)
        axes.tick_params(which="minor", labelbottom=False)
    panels[0].invert_yaxis()
    return figure


def input_power(powers: pd.DataFrame, cases: Sequence[Case]) -> Figure:
    figure, panels = new_figure(len(cases), row_height_in=4.0, sharey=True)
    labels = list(powers.equaliser.unique())
    for axes, case in zip(panels, cases, strict=True):
        for target, rows in powers[powers.channel == case.name].groupby("target_ber"):
            axes.plot(
                rows.input_dbm, rows.equaliser.map(labels.index), "o", label=f"BER {target:g}"
            )
        axes.set(title=case.title, xlabel="RF input needed (dBm)", xmargin=0.08)
        axes.set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    _shared_legend(figure)
    return figure
