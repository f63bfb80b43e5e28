"""A design's surroundings, its corners and yield, and a deck fitted to measurements."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    AVAILABLE_POWER,
    LOWEST_OUTAGE,
    MEAN_POWER,
    OVERSTRESS,
    colour,
    evenly_picked,
    ink,
    rule,
    shade,
    size,
    whole_ticks,
    width,
)
from cosim.runner import Runner
from cosim.wording import capitalised, quantity

if TYPE_CHECKING:
    from cosim.designing.corners import Corners
    from cosim.designing.design import Design
    from cosim.designing.fitting import Fit

_MOST_PANELS = 8
_MOST_CARRIERS = 4


def design(
    result: "Design", axes: GivenAxes = None, *, engine: str = "auto", runner: Runner | None = None
) -> Panels:
    """Simulate a design at other powers and frequencies, and draw its PCE against each.

    No second solver checks these points. Shading marks over-stressed devices, and a gap a point
    that was not solved.

    Parameters
    ----------
    result : Design
        From `cosim.design`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.
    engine : {"auto", "hb", "ngspice"}
        The solver, as for `cosim.design`.
    runner : Runner, optional
        How the work is run.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        Against power, and against frequency.
    """
    from cosim.circuits.engine import Engine
    from cosim.designing.surroundings import surroundings

    require(result, "cosim.design", "Design")
    table = surroundings(result, Engine(engine, runner or Runner()))
    panels = several(axes, 2, sharey=True)
    for ax, along, held in zip(
        panels, ("input_dbm", "frequency_hz"), ("frequency_hz", "input_dbm"), strict=True
    ):
        for _, rows in table[table.along == along].groupby(held, sort=False):
            x, value = rows[along].to_numpy(), rows[held].iloc[0]
            x, label = (
                (x, quantity(value, "Hz"))
                if along == "input_dbm"
                else (x / 1e6, f"{value:.4g} dBm")
            )
            ax.plot(x, 100 * rows.pce, label=label)
            fine = np.linspace(x[0], x[-1], 1000)
            shade(ax, fine, np.interp(fine, x, rows.stress) > 1, "", OVERSTRESS)
        ax.set_ylim(0, 100)
        ax.legend(loc="upper left")
    panels[0].set(xlabel=AVAILABLE_POWER, ylabel="PCE (%)")
    panels[1].set(xlabel="Frequency (MHz)")
    return panels


def corners(result: "Corners", axes: GivenAxes = None) -> Panels:
    """Draw each user's outage over manufactured parts: nominal, a band of parts, and the corners.

    Parameters
    ----------
    result : Corners
        From `cosim.corners`.
    axes : array of matplotlib.axes.Axes, optional
        One for each user, up to eight. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    from cosim.designing.corners import BAND
    from cosim.plot.sweeps import user_panels

    require(result, "cosim.corners", "Corners")
    model = result.scenario.outage_model()
    users = model.users[:_MOST_PANELS]
    panels = user_panels(axes, [model.title(user) for user in users])
    for ax, user in zip(panels, users, strict=True):
        rows = result.band[result.band.user == user].set_index("input_dbm").filter(like="outage")
        rows, marker = rows.clip(lower=1e-300), "o" if len(rows) < 3 else ""
        band = {"alpha": 0.3, "color": colour(0), "linewidth": 0}
        label = f"{100 * BAND[0]:g} to {100 * BAND[1]:g} % of parts"
        ax.fill_between(rows.index, rows.outage_low, rows.outage_high, label=label, **band)
        ax.semilogy(rows.outage_nominal, color=colour(0), marker=marker, label="Nominal")
        ax.plot(rows.outage_best_corner, "--", color=colour(1), label="Best and worst corner")
        ax.plot(rows.outage_worst_corner, "--", color=colour(1))
        target = {"color": ink(), "markersize": size(2), "label": "Target"}
        ax.plot(result.input_dbm, result.target_outage, "+", **target)
        ax.set_ylim(min(LOWEST_OUTAGE, result.target_outage / 10), 1.5)
    legend(panels)
    return panels


def part_yield(result: "Corners", ax: Axes | None = None) -> Axes:
    """Draw the share of parts that meet the target outage against input power, with its interval.

    Parameters
    ----------
    result : Corners
        From `cosim.corners`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The yield is in per cent. A dotted line marks the power at which the result quotes it.
    """
    require(result, "cosim.corners", "Corners")
    ax, rows = given_or_new(ax), 100 * result.yields.set_index("input_dbm")
    (line,) = ax.plot(rows["yield"], ".-", label="Yield")
    band: dict = {"alpha": 0.3, "color": line.get_color(), "linewidth": 0, "label": "95 % interval"}
    ax.fill_between(rows.index, rows.yield_low, rows.yield_high, **band)
    ax.axvline(result.input_dbm, label=f"{result.input_dbm:.4g} dBm", **rule())
    ax.set(xlabel=MEAN_POWER, ylabel="Parts within the target (%)", ylim=(-2, 102))
    ax.legend()
    return ax


def fit_curves(result: "Fit", ax: Axes | None = None) -> Axes:
    """Draw a fitted deck's PCE against power as lines, and the measured PCE as dots.

    At each power it takes the row with the highest measured PCE, which is the best load. Up to four
    frequencies are drawn: those that were held out of the fit, if there are any.

    Parameters
    ----------
    result : Fit
        From `cosim.fit`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require(result, "cosim.fit", "Fit")
    ax, table = given_or_new(ax), result.table
    whole = table.groupby("frequency_hz").held_out.all()
    carriers_hz = whole.index[whole] if whole.any() else whole.index
    for hz in carriers_hz[evenly_picked(len(carriers_hz), _MOST_CARRIERS)]:
        rows = table[table.frequency_hz == hz]
        rows = rows.loc[rows.groupby("input_dbm").measured_pce.idxmax()]
        (line,) = ax.plot(rows.input_dbm, 100 * rows.simulated_pce, label=f"{hz / 1e6:g} MHz")
        dots: dict = {
            "color": line.get_color(),
            "markersize": size(0.65 if len(rows) > 15 else 1.2),
        }
        ax.plot(rows.input_dbm, 100 * rows.measured_pce, ".", **dots)
    title = capitalised("held out: " * bool(whole.any()) + "measured (dots) and simulated")
    ax.set(title=title, xlabel=AVAILABLE_POWER, ylabel="PCE at the best load (%)", xmargin=0.05)
    whole_ticks(ax)
    ax.legend()
    return ax


def fit(result: "Fit", axes: GivenAxes = None) -> Panels:
    """Draw how well a fitted deck agrees with the measurements, in fitted and in held-out rows.

    Parameters
    ----------
    result : Fit
        From `cosim.fit`.
    axes : array of matplotlib.axes.Axes, optional
        Four. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The curves of `cosim.plot.fit_curves`, simulated against measured PCE, the error against
        power, and the RMS error against frequency. Errors are in percentage points.
    """
    require(result, "cosim.fit", "Fit")
    curves, parity, by_power, by_frequency = panels = several(axes, 4, row_height_in=2.6)
    fit_curves(result, curves)
    is_crowded = len(result.table) > 500
    for held_out, rows in result.table.groupby("held_out"):
        label, tint = ("Held out", colour(1)) if held_out else ("Fitted", "0.6")
        dots = {"linestyle": "", "marker": ".", "color": tint, "rasterized": is_crowded}
        dots["markersize"] = size(0.4 if is_crowded else 1)
        parity.plot(100 * rows.measured_pce, 100 * rows.simulated_pce, label=label, **dots)
        by_power.plot(rows.input_dbm, rows.error_points, **dots)
        rms = np.sqrt((rows.error_points**2).groupby(rows.frequency_hz / 1e6).mean())
        by_frequency.plot(rms, "o", color=tint)
    parity.axline((0, 0), slope=1, color=ink(), linewidth=width(0.45))
    parity.set(xlabel="Measured PCE (%)", ylabel="Simulated PCE (%)", xmargin=0.05)
    parity.legend(markerscale=4 if is_crowded else 1)
    by_power.set(xlabel=AVAILABLE_POWER, ylabel="Simulated − measured (points)", xmargin=0.05)
    whole_ticks(by_power)
    by_frequency.set(xlabel="Frequency (MHz)", ylabel="RMS error (points)", xmargin=0.05)
    by_frequency.set_ylim(0, 1.1 * by_frequency.get_ylim()[1])
    return panels
