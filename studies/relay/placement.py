"""The table, maps and report section of a harvesting relay's placement."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cosim.outages.model import NOTABLE_SHARE
from cosim.plot.axes import shared_legend
from cosim.scenarios.model import Scenario
from cosim.systems.relay.placement import COORDINATES, HarvestingPlacement, place_harvesting_relay
from cosim.wording import percent
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.optimising.scenario_file import scenario_text

EXAMPLE_NODES: dict[str, Any] = {"source": (0, 0), "far": (150, 20), "near": (120, -30)}
_ENVIRONMENTS = ("suburban", "urban", "dense-urban")
_MARK: dict[str, Any] = {"linestyle": "", "markeredgecolor": "k", "markeredgewidth": 0.6}
_MARK |= {"clip_on": False, "zorder": 5}
_HEADERS = {
    "chosen_by": "Model",
    "x_m": "x (m)",
    "y_m": "y (m)",
    "z_m": "z (m)",
    "promised": "Promised",
    "outage": "Outage",
    "misplaced_m": "Off (m)",
    "extra_source_db": "Cost (dB)",
}
_FORMATS = {header: ".1f" if "(" in header else ".3g" for header in _HEADERS.values()}


def example_scenario(environment: str = "suburban") -> Scenario:
    """The default harvester and relay, under a 10 W source that points 12 dBi at it."""
    hop = {"distance_m": 100, "environment": environment}
    return Scenario.model_validate(
        {
            "bandwidth_hz": 200e3,
            "noise_figure_db": 5,
            "source": {"power_dbm": 40, "antenna_gain_dbi": 12},
            "relay": hop | {"height_m": 50, "antenna_gain_dbi": 3},
            "far": hop,
            "near": hop,
        }
    )


def _survey(placement: HarvestingPlacement, run: Run, cells: int) -> pd.DataFrame:
    """A level plane at the best height, and an upright one through both chosen places."""
    site, places = placement.site, placement.table[COORDINATES].to_numpy()
    x_m, y_m = (np.linspace(axis.low, axis.high, cells) for axis in site.axes[:2])
    level = np.stack(np.meshgrid(x_m, y_m, places[0, 2]), axis=-1).reshape(-1, 3)
    frames = [placement.survey(level, run.runner).assign(plane="level")]
    if site.heights_m[0] < site.heights_m[1]:
        origin, ahead = _section(placement)
        marks_m = [ahead @ (np.array(p[:2]) - origin) for p in (*site.nodes.values(), *places)]
        along_m = np.linspace(min(marks_m) - 20, max(marks_m) + 20, cells)
        along_m, z_m = map(np.ravel, np.meshgrid(along_m, np.linspace(*site.heights_m, cells)))
        upright = np.column_stack([origin + along_m[:, None] * ahead, z_m])
        frames += [placement.survey(upright, run.runner).assign(plane="upright", along_m=along_m)]
    return pd.concat(frames, ignore_index=True)


def _section(placement: HarvestingPlacement) -> tuple[np.ndarray, np.ndarray]:
    """The source's place on the ground, and the direction from there to the best place."""
    origin = np.array(placement.site.nodes["source"][:2])
    best, far = placement.table[COORDINATES[:2]].to_numpy()[0], placement.site.nodes["far"][:2]
    ahead = (best if math.dist(best, origin) > 1 else np.array(far)) - origin
    angle = math.atan2(ahead[1], ahead[0])
    return origin, np.array([math.cos(angle), math.sin(angle)])


def _panel(axes: Axes, rows: pd.DataFrame, x: str, y: str, model: str, norm: LogNorm) -> Any:
    outage, stressed = (
        rows.pivot(index=y, columns=x, values=column)
        for column in (f"outage_{model}", "overstress_probability")
    )
    places = outage.columns, outage.index
    mesh = axes.pcolormesh(
        *places, outage.clip(lower=norm.vmin), cmap="viridis_r", norm=norm, rasterized=True
    )
    if (stressed > NOTABLE_SHARE).any(axis=None):
        logs, levels = np.log10(stressed.clip(lower=1e-12)), [math.log10(NOTABLE_SHARE), 1]
        area = axes.contourf(*places, logs, levels, colors=["#ffffff70"], hatches=["////"])
        area.set_edgecolor("0.3")
        area.set_linewidth(0)
        axes.fill([], [], color="0.3", fill=False, hatch="////", label="Over-stressed", linewidth=0)
    axes.grid(False)
    axes.set(xlim=outage.columns[[0, -1]], ylim=(outage.index[0] * (y != "z_m"), outage.index[-1]))
    return mesh


def map_figure(placement: HarvestingPlacement, survey: pd.DataFrame) -> Figure:
    """The worse user's outage by each model, from above and from the side."""
    models, planes = list(placement.harvesters), list(survey.plane.unique())
    figure, panels = new_figure(len(models), len(planes), row_height_in=2.7)
    origin, ahead = _section(placement)
    source, *users = placement.site.nodes.values()
    chosen = placement.table[COORDINATES].to_numpy()
    marks: list[tuple] = [("Source", "s", "w", [source]), ("Users", "^", "w", users)]
    marks += [("Best place", "*", "C1", chosen[:1]), ("Linear model's", "X", "C3", chosen[1:])]
    for column, model in enumerate(models):
        own = panels[column :: len(models)]
        norm = LogNorm(np.clip(survey[f"outage_{model}"].min(), 1e-12, 0.1), 1)
        for axes, plane in zip(own, planes, strict=True):
            x, y = ("x_m", "y_m") if plane == "level" else ("along_m", "z_m")
            mesh = _panel(axes, survey[survey.plane == plane], x, y, model, norm)
            for label, marker, colour, places in marks:
                if len(at := np.array(places)):
                    side = (at[:, :2] - origin) @ ahead, at[:, 2]
                    style: dict = _MARK | {
                        "marker": marker,
                        "markersize": 10 if marker == "*" else 6,
                    }
                    shown = at[:, :2].T if plane == "level" else side
                    axes.plot(*shown, color=colour, label=label, **style)
            axes.set(
                xlabel=_HEADERS.get(x, "From the source (m)"),
                ylabel=_HEADERS[y].replace("z", "Height"),
            )
        own[0].set_aspect("equal")
        own[0].set_title(f"{model.capitalize()} model, at {chosen[0, 2]:.0f} m")
        figure.colorbar(mesh, ax=own, label="Worse user's outage", aspect=20 * len(planes))
    shared_legend(figure, panels)
    return figure


def findings(placement: HarvestingPlacement) -> Iterator[str]:
    """Where to hover, and what the linear model's choice would cost."""
    best, *others = placement.table.to_dict("records")
    yield (
        f"The relay does best at ({best['x_m']:.1f}, {best['y_m']:.1f}) m and {best['z_m']:.1f} m "
        f"up, where it receives {best['input_dbm']:.1f} dBm and the worse user's outage is "
        f"{percent(best['outage'])}."
    )
    if math.isclose(best["overstress_probability"], NOTABLE_SHARE, rel_tol=0.01):
        yield "The devices' voltage ratings keep it from flying any nearer to the source."
    for row in others:
        cure = f"The source needs {row['extra_source_db']:.1f} dB more to make up for that."
        yield (
            f"A linear harvester at the same peak efficiency puts it {row['misplaced_m']:.1f} m "
            f"away, and promises an outage of {percent(row['promised'])}; the relay would get "
            f"{percent(row['outage'])}. "
        ) + ("No source power makes up for that." if np.isnan(row["extra_source_db"]) else cure)
    if not others:
        yield "The harvester is linear, so there is no simpler model to compare it with."


def _readable(frame: pd.DataFrame, caption: str) -> Table:
    columns = [name for name in ("environment", *_HEADERS) if name in frame]
    names = _HEADERS | {"environment": "Environment"}
    return Table(frame[columns].rename(columns=names), caption, _FORMATS)


def present(placement: HarvestingPlacement, run: Run, report: Report, quick: bool = False) -> None:
    """Add the placement's files to `run`, a section to `report`, and lines to the summary."""
    site, own = placement.site, next(iter(placement.harvesters.values()))
    run.read(own.files)
    run.warnings += placement.warnings
    limits = {"heights_m": site.heights_m, "keep_away_m": site.keep_away_m}
    run.settings["harvesting_relay"] = {**site.nodes, **limits} | placement.scenario.keys_in_force()
    survey = _survey(placement, run, 25 if quick else 51)
    run.csv("harvesting_placement.csv", placement.table)
    run.csv("harvesting_map.csv", survey)
    run.files["harvesting_placement.toml"] = scenario_text(placement.scenario).encode()
    lines = list(findings(placement))
    table = _readable(
        placement.table,
        f"Each model's place, the worse user's outage that it promises, and that with {own.name}.",
    )
    report.section(
        "A relay that harvests its power",
        f"The source sends {site.source_dbm:g} dBm with {site.scenario.source.antenna_gain_dbi:g} "
        f"dBi towards the relay, which hovers from {site.heights_m[0]:g} to {site.heights_m[1]:g} "
        f"m up, and at least {site.keep_away_m:g} m from the source and the users. Both models "
        "keep to the same limits. `cosim sweep harvesting_placement.toml` gives the best place's "
        "figures.",
        lines,
        table,
        run.figure(
            "harvesting_map",
            map_figure(placement, survey),
            "The worse user's outage at the best height, and in the upright plane through the "
            "source and the best place. Marks are projected onto each plane.",
        ),
    )
    run.summary += [table, *lines]


def study(run: Run, report: Report, quick: bool) -> HarvestingPlacement:
    """Place the default relay in a suburb and, unless the run is quick, in two cities."""
    runner = run.runner
    placements = {
        name: place_harvesting_relay(
            example_scenario(name),
            **EXAMPLE_NODES,
            jobs=runner.jobs,
            cache=runner.cache,
            progress=runner.progress,
        )
        for name in _ENVIRONMENTS[: 1 if quick else None]
    }
    present(first := placements[_ENVIRONMENTS[0]], run, report, quick)
    if not quick:
        frame = pd.concat([one.table.assign(environment=n) for n, one in placements.items()])
        run.csv("harvesting_environments.csv", frame)
        caption = "The same source and users. How far the linear model errs depends on the site."
        report.section("The harvesting relay in other environments", _readable(frame, caption))
    return first
