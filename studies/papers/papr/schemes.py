"""Every scheme's peaks, errors and spectrum."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.papr.baselines import OFDM, classical_schemes
from cosim.papr.comparison import CCDF, PaprComparison, compare_papr
from learning.papr.autoencoder import PaprAutoencoder
from link.papr.scheme import Scheme
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.plan import Plan

DENSE, SHIPPED = "Document's autoencoder", "Shipped autoencoder"
PAPR_LABEL = "PAPR at CCDF 0.001 (dB)"
SCORE_FORMATS = {
    **dict.fromkeys(("papr_db", "papr_1x_db", "papr_16x_db", "papr_transmitted_db"), ".2f"),
    **dict.fromkeys(("ber", "ber_high"), ".1e"),
}
_STYLES: dict[str, dict] = {
    OFDM: {"color": "0.55", "linewidth": 2.5},
    DENSE: {"color": "k", "linestyle": ":"},
    SHIPPED: {"color": "k", "linewidth": 1.8},
}


def compare(run: Run, plan: Plan, seed: int, document: Scheme, rival: Scheme) -> PaprComparison:
    others = {"DFT spreading, clipped": rival, DENSE: document, SHIPPED: PaprAutoencoder()}
    return compare_papr(
        classical_schemes() | others,
        symbols=plan.symbols,
        snr_db=plan.snr_db,
        backoff_db=plan.backoff_db,
        seed=seed,
        jobs=run.runner.jobs,
        progress=run.runner.progress,
    )


def ber_axis(axes: Axes, which: str, label: str = "BER at 25 dB") -> None:
    """A logarithmic `x` or `y` axis that ends in 0, for the points without errors."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("symlog", linthresh=1e-6, linscale=0.6)
    axes.set(**{f"{which}label": label, f"{which}lim": (-4e-7, 0.5)})


def _curves(axes: Axes, table: pd.DataFrame, x: str, y: str, marker: str = "") -> None:
    for name, own in table.groupby("scheme", sort=False):
        axes.plot(own[x], own[y], marker=marker, label=name, **_STYLES.get(str(name), {}))


def add_legend(figure: Figure, panels: Sequence[Axes], columns: int = 3) -> None:
    """The first panel's curves, named below them all."""
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def peaks_and_errors(run: Run, compared: PaprComparison) -> list[Block]:
    for name, table in vars(compared).items():
        run.csv("schemes.csv" if name == "summary" else f"{name}.csv", table)
    figure, panels = new_figure(2, row_height_in=3.4)
    _curves(panels[0], compared.ccdf, "papr_db", "ccdf")
    panels[0].set(xlabel="PAPR (dB)", ylabel="CCDF", yscale="log", ylim=(CCDF / 2, 1.3))
    _curves(panels[1], compared.ber, "snr_db", "ber", ".")
    panels[1].set(xlabel="SNR (dB)")
    ber_axis(panels[1], "y", "BER")
    add_legend(figure, panels)
    caption = (
        "128 bits on 64 subcarriers, over eight equal Rayleigh taps. Selected mapping and partial "
        "transmit sequences lie on plain OFDM's BER."
    )
    table = Table(
        compared.summary[["scheme", *SCORE_FORMATS]],
        "PAPR at CCDF 1e-3 by 4×, 1× and 16× oversampling, and as transmitted, with a prefix and a "
        "filter; BER at 25 dB and its 95 % upper limit",
        SCORE_FORMATS,
    )
    run.summary.append(table)
    return [
        "PAPR is each symbol's peak over the whole signal's mean power. No receiver is given side "
        "information. DFT spreading's low BER is frequency diversity, which any scheme that "
        "spreads its bits shares, and which a channel code would give plain OFDM too.",
        table,
        run.figure("ccdf", figure, caption, data=["ccdf.csv", "ber.csv"]),
    ]


def amplified(run: Run, compared: PaprComparison) -> list[Block]:
    figure, panels = new_figure(3, row_height_in=3.3)
    _curves(panels[0], compared.amplified, "backoff_db", "ber", ".")
    panels[0].set(xlabel="Input back-off (dB)")
    ber_axis(panels[0], "y", "BER")
    _curves(panels[1], compared.amplified, "backoff_db", "out_of_band_db", ".")
    panels[1].set(xlabel="Input back-off (dB)", ylabel="Power out of band (dB)")
    _curves(panels[2], compared.spectrum, "offset_bandwidths", "density_db")
    panels[2].set(xlabel="Offset (bandwidths)", ylabel="Density at 4 dB back-off (dB)")
    panels[2].set(xlim=(-1.5, 1.5), ylim=(-60, 5))
    add_legend(figure, panels)
    caption = (
        "Rapp's amplifier with a smoothness of 2, whose saturation power is 25 dB over the noise. "
        "Before it, no scheme has any power out of band, the edges between symbols aside."
    )
    return [run.figure("amplified", figure, caption, data=["amplified.csv", "spectrum.csv"])]
