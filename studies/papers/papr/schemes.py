"""Every scheme's peaks, errors and spectrum."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim import plot
from cosim.papr.baselines import OFDM, classical_schemes
from cosim.papr.comparison import PaprComparison, compare_papr
from learning.papr.autoencoder import PaprAutoencoder
from link.papr.scheme import Scheme
from studies.frame.figures import drawn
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


def add_legend(figure: Figure, panels: Sequence[Axes], columns: int = 3) -> None:
    """The first panel's curves, named below them all."""
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def peaks_and_errors(run: Run, compared: PaprComparison) -> list[Block]:
    for name, table in vars(compared).items():
        run.csv("schemes.csv" if name == "summary" else f"{name}.csv", table)
    figure = drawn(plot.papr, compared, styles=_STYLES)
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
    figure = drawn(plot.amplifier, compared, styles=_STYLES)
    caption = (
        "Rapp's amplifier with a smoothness of 2, whose saturation power is 25 dB over the noise. "
        "The spectrum is at 4 dB of back-off. Before the amplifier, no scheme has any power out "
        "of band, the edges between symbols aside."
    )
    return [run.figure("amplified", figure, caption, data=["amplified.csv", "spectrum.csv"])]
