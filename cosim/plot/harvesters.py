"""A harvester's DC output and efficiency against RF power."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester, OfPower
from cosim.harvesters.described import as_harvester
from cosim.lists import Values, as_values
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import is_a
from cosim.plot.panels import (
    LINE_STYLES,
    OVERSTRESS,
    colour,
    ink,
    restyled,
    shade,
    shortened,
    size,
    width,
)
from link.units import dbm_to_w, to_db, w_to_dbm

if TYPE_CHECKING:
    from cosim.sweeping.analysis import SweepAnalysis
    from cosim.sweeping.comparison import Comparison

    Source = SweepAnalysis | Comparison | OfPower | Mapping[str, OfPower]

_POINTS = 400
_USUAL_DBM = (-40.0, 10.0)
_Line = tuple[Array, Array, dict[str, Any]]
"""The input in dBm, the output in watts, and a style."""


def model_styles(analysis: SweepAnalysis) -> dict[str, dict[str, Any]]:
    """The lines of the sweep's `own` harvester and of its simple models."""
    name = shortened(analysis.harvester.name)
    label = {"circuit": f"Circuit: {name}", "table": f"Table: {name}"}.get(analysis.harvester.kind)
    label = (label or name.capitalize()) + " (upper bound)" * analysis.scenario.harvester.tracking
    return {
        "own": {"color": colour(0), "linewidth": width(1.3), "zorder": 3, "label": label},
        "linear": {"color": colour(1), "linestyle": "--", "label": "Linear at peak efficiency"},
        "logistic": {"color": colour(2), "linestyle": "-.", "label": "Logistic fit"},
    }


def named_style(index: int, name: str) -> dict[str, Any]:
    """The line of one of several harvesters."""
    return {"linestyle": LINE_STYLES[index % 3], "label": shortened(name)}


def _harvesters(source: Any) -> dict[str, Harvester]:
    if is_a(source, "SweepAnalysis"):
        return {source.harvester.name: source.harvester}
    if is_a(source, "Comparison"):
        return dict(source.harvesters)
    if isinstance(source, Mapping) and source:
        return {str(name): as_harvester(one) for name, one in source.items()}
    if callable(source):
        return {(one := as_harvester(source)).name: one}
    raise InputError(
        "this figure takes a harvester as cosim.harvester returns it, a dict of them, a "
        f"SweepAnalysis or a Comparison, got {type(source).__name__}"
    )


def _powers_dbm(source: Any, harvester: Harvester, given: Values | None) -> Array:
    if given is not None:
        return np.sort(as_values("input_dbm", given))
    ends = w_to_dbm(harvester.span_w).tolist() if harvester.span_w else list(_USUAL_DBM)
    if is_a(source, "SweepAnalysis", "Comparison"):
        swept = source.outage.input_dbm + to_db(source.model.feed_gain)
        top, ends = ends[1], [swept.min() - 10, swept.max() + 10]
        if is_a(source, "SweepAnalysis"):
            fit = source.logistic_fit
            ends += [fit.low_dbm - 2, fit.high_dbm + 2] if fit else []
            ends += [top] if harvester.span_w else []
    return np.linspace(min(ends), max(ends), _POINTS)


def _sweep_lines(analysis: SweepAnalysis, input_dbm: Array) -> Iterator[_Line]:
    own, styles, input_w = analysis.harvester, model_styles(analysis), dbm_to_w(input_dbm)
    yield input_dbm, own(input_w), styles["own"]
    for name, model in analysis.simple_models.items():
        yield input_dbm, model(input_w), styles[name]
    sample_dbm, marks = w_to_dbm(own.breaks_w), {"color": ink(), "zorder": 4}
    if own.kind == "table":
        dots = {"linestyle": "", "marker": "o", "markersize": size(0.4), "label": "Measured"}
        yield sample_dbm, own(own.breaks_w), marks | dots
    elif own.rectifier_w and analysis.scenario.harvester.converter is not None:
        alone = {"linestyle": ":", "linewidth": width(0.75), "label": "Before the converter"}
        yield sample_dbm, own.rectifier_w(own.breaks_w), marks | alone | {"alpha": 0.7}


def _draw(
    source: Any, given: Values | None, output: Axes | None, pce: Axes, style: dict[str, Any]
) -> None:
    harvesters, is_sweep = _harvesters(source), is_a(source, "SweepAnalysis")
    powers = [_powers_dbm(source, one, given) for one in harvesters.values()]
    lines = [
        (dbm, one(dbm_to_w(dbm)), named_style(index, name))
        for index, (dbm, (name, one)) in enumerate(zip(powers, harvesters.items(), strict=True))
    ]
    if is_sweep:
        lines = list(_sweep_lines(source, powers[0]))
    for index, (dbm, output_w, own) in enumerate(lines):
        own = own if is_sweep and index else restyled(own, style)
        pce.plot(dbm, 100 * output_w / dbm_to_w(dbm), **own)
        if output is not None:
            # Zero output leaves by the bottom of the plot.
            output.plot(dbm, w_to_dbm(np.maximum(output_w, 1e-40)), **own)
    low_dbm, high_dbm = min(dbm[0] for dbm in powers), max(dbm[-1] for dbm in powers)
    for ax in filter(None, [output, pce]):
        if is_sweep and (fit := source.logistic_fit):
            band: dict[str, Any] = {"color": colour(2), "alpha": 0.1, "linewidth": 0}
            ax.axvspan(fit.low_dbm, fit.high_dbm, label="Powers that decide outage", **band)
        if len(harvesters) == 1:
            edges_w = next(iter(harvesters.values())).overstress_edges_w()
            stressed = np.searchsorted(edges_w, dbm_to_w(powers[0])) % 2 == 1
            shade(ax, powers[0], stressed, "Devices over-stressed", OVERSTRESS)
        ax.set_xlabel("Available RF power (dBm)")
        if is_sweep and low_dbm < high_dbm:
            ax.set_xlim(low_dbm, high_dbm)
    pce.set_ylabel("Power conversion efficiency (%)")
    pce.autoscale(axis="y")
    pce.set_ylim(0, None)
    if output is not None:
        most_w = max(output_w.max() for _, output_w, _ in lines[: len(harvesters)])
        top_dbm = min(high_dbm, w_to_dbm(most_w) + 15) if most_w > 0 else high_dbm
        output.set(ylabel="DC output (dBm)", ylim=(min(low_dbm - 20, top_dbm - 30), top_dbm))


def harvester(source: Source, axes: GivenAxes = None, *, input_dbm: Values | None = None) -> Panels:
    """Draw a harvester's DC output and its power conversion efficiency (PCE) against RF power.

    Where one harvester is drawn, shading marks the powers that over-stress its devices.

    Parameters
    ----------
    source : harvester, dict of harvesters, SweepAnalysis or Comparison
        A `cosim.harvester` or any function from RF watts to DC watts, several by name, or the
        result of `cosim.analyse_sweep` or `cosim.compare_harvesters`. A sweep adds its linear and
        logistic models, and the powers that decide its outage.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.
    input_dbm : sequence or str, optional
        The available RF powers, such as `"-30:0:0.5"`. By default they surround a sweep's, or
        span what was simulated or measured, or run from -40 to 10 dBm.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The output in dBm, and the PCE in per cent.
    """
    _harvesters(source)
    panels = several(axes, 2, row_height_in=3.0)
    _draw(source, input_dbm, panels[0], panels[1], {})
    legend(panels)
    return panels


def efficiency(
    source: Source, ax: Axes | None = None, *, input_dbm: Values | None = None, **style: Any
) -> Axes:
    """Draw a harvester's power conversion efficiency (PCE) against RF power.

    Parameters
    ----------
    source : harvester, dict of harvesters, SweepAnalysis or Comparison
        As for `cosim.plot.harvester`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    input_dbm : sequence or str, optional
        The available RF powers, as for `cosim.plot.harvester`.
    **style
        Any keyword of `Axes.plot`, such as `color` or `label`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cosim
    >>> ax = cosim.plot.efficiency(lambda rf_w: 0.4 * rf_w, input_dbm=[-20, -10])
    >>> ax.lines[0].get_ydata().round().tolist()
    [40.0, 40.0]
    """
    _harvesters(source)
    ax = given_or_new(ax, 3.1)
    _draw(source, input_dbm, None, ax, style)
    legend([ax])
    return ax
