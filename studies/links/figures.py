"""Error rates beside theory, and a recording's constellation."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cosim.links.error_rates import BerAnalysis
from link.kernels import Samples
from studies.frame.figures import new_figure

_AXES = {"ebn0_db": "Eb/N0 (dB)", "input_dbm": "Input RF power (dBm)"}
_THEORY_POINTS = 33
_MOST_DOTS = 5000


def _theory(analysis: BerAnalysis) -> pd.DataFrame:
    """Each user's theory, densely enough to draw."""
    points = analysis.rates[analysis.keys.axis]
    if analysis.rates.ber_theory.isna().all():
        return pd.DataFrame()
    reach = 0 if points.nunique() > 1 else 1
    grid = np.linspace(points.min() - reach, points.max() + reach, _THEORY_POINTS).clip(-100, 100)
    return pd.DataFrame([analysis.setup.link_at(float(x)).theory() for x in grid], index=grid)


def ber_figure(analysis: BerAnalysis) -> Figure:
    """Counted rates with their intervals, upper limits where no error was seen, and theory."""
    rates, axis, theory = analysis.rates, analysis.keys.axis, _theory(analysis)
    figure, (axes,) = new_figure(row_height_in=3.2)
    users = []
    for index, (user, rows) in enumerate(rates.groupby("user", sort=False)):
        colour, seen, clean = f"C{index}", rows[rows.errors > 0], rows[rows.errors == 0]
        seen = seen.sort_values(axis)
        dot: dict = {"color": colour, "markersize": 3.5}
        bars = np.abs([seen.ber - seen.ber_low, seen.ber_high - seen.ber])
        style = "o" if user in theory else "o:"
        axes.errorbar(seen[axis], seen.ber, bars, fmt=style, capsize=2, linewidth=0.9, **dot)
        axes.plot(clean[axis], clean.ber_high, "v", markerfacecolor="none", **dot)
        if user in theory:
            axes.plot(theory[user].where(theory[user] > 0), color=colour, linewidth=1, zorder=1)
        users.append(Line2D([], [], color=colour, linewidth=4, label=str(user)))
    lowest = rates.ber_low.where(rates.errors > 0, rates.ber_high).clip(rates.ber / 10).min()
    axes.set(yscale="log", ylim=(lowest / 3, min(1, 3 * rates.ber_high.max())))
    axes.set(xlabel=_AXES.get(axis, axis), ylabel="Bit error rate")
    axes.margins(x=0.03)
    ink: dict = {"color": "0.2" if len(users) > 1 else "C0", "markersize": 3.5}
    marks = [Line2D([], [], marker="o", linestyle="", label="Simulated", **ink)]
    if len(theory):
        marks.append(Line2D([], [], linewidth=1, label="Theory", **ink))
    if (rates.errors == 0).any():
        ink |= {"marker": "v", "markerfacecolor": "none"}
        marks.append(Line2D([], [], linestyle="", label="Upper limit", **ink))
    handles = (users if len(users) > 1 else []) + marks
    figure.legend(handles=handles, loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def constellation_figure(symbols: Samples, points: Samples) -> Figure:
    """Symbols from all through a recording, on the points that they should be."""
    figure, (axes,) = new_figure(row_height_in=3.4)
    shown = symbols[:: -(-symbols.size // _MOST_DOTS)]
    axes.plot(shown.real, shown.imag, ".", markersize=1.5, alpha=0.5, rasterized=True)
    axes.plot(points.real, points.imag, "+", color="black", markersize=5)
    axes.set(xlabel="In phase", ylabel="Quadrature", aspect="equal", adjustable="datalim")
    return figure
