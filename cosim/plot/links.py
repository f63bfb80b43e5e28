"""Bit error rates beside theory, constellations, an equaliser's work and a tracker's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import is_a, require, require_columns
from cosim.plot.panels import (
    colour,
    ink,
    literal,
    restyled,
    size,
    width,
)

if TYPE_CHECKING:
    from cosim.equalisation.recorded import EqualisedRecording
    from cosim.links.error_rates import BerAnalysis
    from cosim.tracking.fitting import TrackingFit

_AXES = {"ebn0_db": "Eb/N0 (dB)", "input_dbm": "Input RF power (dBm)"}
_THEORY_POINTS = 33
_MOST_DOTS = 5000


def _dense_theory(analysis: BerAnalysis) -> pd.DataFrame:
    """Each user's theory, densely enough to draw."""
    points = analysis.rates[analysis.keys.axis]
    reach = 0 if points.nunique() > 1 else 1
    grid = np.linspace(points.min() - reach, points.max() + reach, _THEORY_POINTS).clip(-100, 100)
    return pd.DataFrame([analysis.setup.link_at(float(x)).theory() for x in grid], index=grid)


def _theory(source: Any, rates: pd.DataFrame, x: str) -> pd.DataFrame:
    """A column for each user whose theory is known, along `x`."""
    if rates.ber_theory.isna().all():
        return pd.DataFrame()
    if is_a(source, "BerAnalysis") and x == source.keys.axis:
        return _dense_theory(source)
    return rates.pivot_table("ber_theory", x, "user")


def ber(
    table: pd.DataFrame | BerAnalysis,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw each user's bit error rate with its confidence interval, beside theory where known.

    Where no error was seen, a triangle marks the interval's upper end. To compare links or
    equalisers, draw each on the same axes with a `label`.

    Parameters
    ----------
    table : DataFrame
        From `cosim.ber`, or `ber.csv`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    x : str, optional
        The column along the axis: by default `input_dbm` for a harvesting relay, and else
        `ebn0_db`.
    label : str, optional
        What the legend calls this link.
    **style
        Any keyword of `Axes.plot` for the counted rates, such as `color` or `marker`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found: Any = table
    rates = found.rates if is_a(found, "BerAnalysis") else found
    require_columns(rates, "cosim.ber", ["ber", "ber_low", "ber_high", "errors"])
    x = x or ("input_dbm" if "input_dbm" in rates else "ebn0_db")
    require_columns(rates, "cosim.ber", [x])
    rates = rates.assign(user=rates.get("user", ""), ber_theory=rates.get("ber_theory", np.nan))
    theory, has_users = _theory(found, rates, x), rates.user.nunique() > 1
    ax = given_or_new(ax, 3.2)
    earlier = ax.get_ylim() if ax.has_data() and ax.get_yscale() == "log" else (np.inf, 0)
    for user, rows in rates.sort_values(x, kind="stable").groupby("user", sort=False):
        seen, clean = rows[rows.errors > 0], rows[rows.errors == 0]
        name = ", ".join(filter(None, [label, literal(user) * has_users])) or "Simulated"
        bars = np.abs([seen.ber - seen.ber_low, seen.ber_high - seen.ber])
        dots: dict[str, Any] = {"markersize": size(0.9), "linewidth": width(0.7)}
        own = dots | {"marker": "o", "linestyle": "" if user in theory else ":", "label": name}
        drawn = ax.errorbar(seen[x], seen.ber, bars, capsize=2, **restyled(own, style))
        dots["color"] = drawn.lines[0].get_color()
        ax.plot(clean[x], clean.ber_high, "v", markerfacecolor="none", **dots)
        if user in theory:
            ax.plot(theory[user].where(theory[user] > 0), zorder=1, **dots)
    dots |= {"color": ink()} if label or has_users else {}
    if len(theory):
        ax.plot([], [], label="Theory", **dots)
    if (rates.errors == 0).any():
        ax.plot([], [], "v", markerfacecolor="none", label="Upper limit", **dots)
    lowest = rates.ber_low.where(rates.errors > 0, rates.ber_high).clip(rates.ber / 10).min()
    limits = min(lowest / 3, earlier[0]), max(min(1, 3 * rates.ber_high.max()), earlier[1])
    ax.set(yscale="log", ylim=limits, xlabel=_AXES.get(x, literal(x)), ylabel="Bit error rate")
    ax.margins(x=0.03)
    legend([ax])
    return ax


def _complex_plane(ax: Axes) -> None:
    ax.set(xlabel="In phase", ylabel="Quadrature", xmargin=0.05)
    ax.set_aspect("equal", "datalim")


def constellation(
    symbols: ArrayLike, ax: Axes | None = None, *, points: str | ArrayLike | None = None
) -> Axes:
    """Draw received symbols in the complex plane, on the points that they should be.

    Parameters
    ----------
    symbols : array_like of complex
        Of more than 5,000, evenly spaced ones are drawn.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    points : str or array_like of complex, optional
        A modulation's name, as `link.Modem` takes it, or the points themselves.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from link.waveforms.modems import Modem

    shown = np.ravel(symbols)
    if not shown.size or shown.dtype.kind not in "iufc" or isinstance(symbols, pd.DataFrame):
        raise InputError(f"symbols must be an array of complex numbers, got {symbols!r:.60}")
    ideal = Modem(points).points if isinstance(points, str) else points
    ax, shown = given_or_new(ax, 3.4), shown[:: -(-shown.size // _MOST_DOTS)]
    ax.plot(shown.real, shown.imag, ".", markersize=size(0.4), alpha=0.5, rasterized=True)
    if ideal is not None:
        ax.plot(np.real(ideal), np.imag(ideal), "+", color=ink(), markersize=size(1.25))
    _complex_plane(ax)
    return ax


def equaliser(result: EqualisedRecording, axes: GivenAxes = None, *, symbols: int = 3000) -> Panels:
    """Draw the channel that an equaliser found, and its first symbols coloured by decision.

    Parameters
    ----------
    result : EqualisedRecording
        From `cosim.equalise_recording`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.
    symbols : int
        How many symbols to draw.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The magnitude of the channel's linear response, and the constellation. A sequence detector
        makes no soft estimates, so its panel shows the symbols as received.
    """
    require(result, "cosim.equalise_recording", "EqualisedRecording")
    taps, cloud = panels = several(axes, 2)
    trained: Any = result.equaliser
    delays, line = trained.delay_ + np.arange(len(trained.response_)), {"color": colour(0)}
    taps.vlines(delays, 0, np.abs(trained.response_), **line)
    taps.plot(delays, np.abs(trained.response_), "o", **line)
    taps.set(xlabel="Delay (symbols)", ylabel="Magnitude", title="Linear response")
    taps.set(xlim=(delays[0] - 1, delays[-1] + 1), ylim=(0, None))
    taps.locator_params(axis="x", integer=True)
    is_kept = ~np.isnan(result.decided)
    shown, labels = (
        result.samples[is_kept][:symbols],
        trained.modem.decide(result.decided[is_kept][:symbols]),
    )
    if is_a(trained, "SymbolEqualiser"):
        shown, title = trained.estimate(shown), "Equalised"
    else:
        shown, title = shown / trained.scale_, "Received, coloured by decision"
    tints = np.array([colour(index) for index in range(7)])[labels % 7]
    cloud.scatter(shown.real, shown.imag, size(0.4) ** 2, tints, linewidths=0, rasterized=True)
    cloud.set_title(title)
    _complex_plane(cloud)
    return panels


def tracking(
    fit: TrackingFit, axes: GivenAxes = None, *, link: int | None = None, steps: int = 300
) -> Panels:
    """Draw a measured channel beside the tracker's predictions, where fitting never saw it.

    Parameters
    ----------
    fit : TrackingFit
        From `cosim.track`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.
    link : int, optional
        Which row of `fit.observed`: by default the strongest.
    steps : int
        How many steps to draw.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The real part and the imaginary part.
    """
    require(fit, "cosim.track", "TrackingFit")
    if link is None:
        link = int(np.nansum(np.abs(fit.observed), axis=1).argmax())
    if not 0 <= link < len(fit.observed):
        raise InputError(f"link must be from 0 to {len(fit.observed) - 1}, got {link}")
    at, panels = np.arange(fit.first_test_step, fit.observed.shape[1])[:steps], several(axes, 2)
    for ax, part, name in zip(panels, (np.real, np.imag), ("Real", "Imaginary"), strict=True):
        dots = {"markersize": size(0.5), "color": "0.5", "label": "Measured"}
        ax.plot(at, part(fit.observed[link, at]), ".", **dots)
        ax.plot(at, part(fit.predicted[link, at - 1]), label="Predicted")
        ax.set(xlabel="Step", ylabel=f"{name} part of link {link}")
    legend(panels)
    return panels
