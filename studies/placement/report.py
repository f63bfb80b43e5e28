"""What `cosim place` writes: the relay beside its baselines, with the map and the links."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cosim import plot
from cosim.errors import INPUT_ERRORS, InputError
from cosim.placement.airspace import Limits
from cosim.placement.analysis import AXES, Placement, analyse_placement
from cosim.placement.confirming import OutOfRangeError
from cosim.placement.measurements import learn_link
from cosim.placement.methods import EVALUATIONS
from cosim.placement.positions import Fleet
from cosim.placement.settings import make_network
from cosim.placement.surrogate import LinkSurrogate
from cosim.placement.throughput_map import throughput_map
from learning.storage import saved_bytes
from studies.frame.figures import drawn
from studies.frame.report import Block, Report, Table
from studies.frame.run import Run

FORMATS = {**dict.fromkeys([*AXES, "distance_m"], ".1f"), "throughput_bps": ",.0f", "loss": ".1%"}
_MOST_SHOWN_LINKS = 200


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's choices that are not limits on the relay."""

    method: str | None = None
    backend: str = "embedded"
    evaluations: int | None = None
    measurements: Path | None = None
    measurements_choices: dict | None = None
    model: Path | None = None
    video: bool = False
    clip: Path | None = None

    def link(self) -> LinkSurrogate | None:
        if self.measurements and self.model:
            raise InputError("--measurements and --model each give the GRNN: use one")
        if self.measurements:
            return learn_link(self.measurements, **self.measurements_choices or {})
        return LinkSurrogate.load(self.model) if self.model else None


def overall(table: pd.DataFrame) -> dict[str, float]:
    """The means over a relay's rows. Each packet that arrives counts once in the delay."""
    total = table.throughput_bps.sum()
    delay_s = (table.delay_s * table.throughput_bps).sum() / total if total else np.nan
    means = table[["throughput_bps", "loss", "served"]].mean()
    return {str(name): float(value) for name, value in means.items()} | {"delay_s": delay_s}


def compare(relays: Mapping[str, Placement]) -> pd.DataFrame:
    """A row for each relay: its last position, and its means."""
    rows = [
        {"method": name, **placed.table[AXES].iloc[-1], **overall(placed.table)}
        for name, placed in relays.items()
    ]
    return pd.DataFrame(rows)


def pictures(run: Run, relays: Mapping[str, Placement]) -> list[Block]:
    """The map and, for a moving network, its history. The first relay is the one on show."""
    cells = throughput_map(relays)
    run.csv("map.csv", cells)
    is_moving = len(next(iter(relays.values())).table) > 1
    caption = (
        f"The embedded model's throughput for a relay anywhere at z = {cells.z_m[0]:.4g} m"
        + (", at the last time, under the tracks that led there." if is_moving else ".")
    )
    if len(next(iter(relays.values())).fleet.names) >= 20:
        caption += " With so many UAVs it is only a guide, away from the relay."
    blocks: list[Block] = [run.figure("map", drawn(plot.placement, relays, cells=cells), caption)]
    if is_moving:
        tables = {name: placed.table for name, placed in relays.items()}
        run.csv("history.csv", pd.concat(tables, names=["method"]).reset_index(level=0))
        caption = "The throughput from all UAVs, and the mean delay of the packets that arrive."
        blocks.append(run.figure("history", drawn(plot.mission, relays), caption))
    return blocks


def median_uav_losses(relays: Mapping[str, Placement]) -> tuple[str, dict[str, np.ndarray]]:
    """The UAV whose loss to the last relay is the median, and its loss to each relay in time."""
    links = list(relays.values())[-1].links
    ranked = links.groupby("uav", sort=False).loss.mean().sort_values(kind="stable")
    uav = str(ranked.index[len(ranked) // 2])
    return uav, {name: p.links.loss[p.links.uav == uav].to_numpy() for name, p in relays.items()}


def _effort(placed: Placement) -> str:
    trained = placed.link.evaluations if placed.link else 0
    return f"The search put {len(placed.values_bps):,} positions to the network model" + (
        f", and {trained} single links to learn their range." if trained else "."
    )


def place_and_present(
    run: Run, fleet: Fleet, limits: Limits, request: Request, overrides: Sequence[str], seed: int
) -> None:
    network, link = make_network(request.backend, overrides, seed), request.link()
    if request.video:  # A missing extra shows before the search, and not after it.
        from studies.placement.video import add_video
    method = request.method or ("grnn-offline" if link else "grnn-bat")
    evaluations = EVALUATIONS if request.evaluations is None else request.evaluations
    analyse = partial(analyse_placement, fleet, network=network, seed=seed, jobs=run.runner.jobs)
    placed = analyse(
        method=method,
        limits=limits,
        link=link,
        evaluations=evaluations,
        progress=run.runner.progress,
    )
    relays = {method: placed}
    is_moving, start = len(placed.table) > 1, limits
    if is_moving:  # The baselines start where this relay does.
        start = replace(limits, start_m=placed.table[AXES].iloc[0].tolist())
    for name in ["centroid"] + ["fixed"] * (is_moving or limits.start_m is not None):
        try:
            relays[name] = relays.get(name) or analyse(
                method=name, limits=start, out_of_range="refuse"
            )
        except OutOfRangeError:
            run.warnings.append(
                f"The baseline {name} is left out: there the channel is too congested for the "
                "embedded model."
            )
        except INPUT_ERRORS:
            run.warnings.append(f"There is no room for the baseline {name}.")
    run.read(path for path in (request.measurements, request.model) if path)
    run.settings |= asdict(replace(request, method=method, evaluations=evaluations))
    run.settings |= {"network": asdict(network.wifi), "limits": asdict(limits)}
    run.settings["limits"]["within_s"] = limits.within_s if limits.within_s < np.inf else None
    run.warnings += placed.warnings
    run.csv("placement.csv", placed.table)
    run.csv("links.csv", placed.links)
    run.csv("comparison.csv", comparison := compare(relays))
    if placed.link and method.startswith("grnn-") and not request.model:
        run.files["grnn.safetensors"] = saved_bytes(placed.link.grnn.save)

    caption = "Last positions, and means over time" if is_moving else ""
    table = Table(comparison, caption, FORMATS)
    run.summary += [table, _effort(placed)]
    run.report = Report("Relay placement", f"{len(fleet.names)} UAVs, by {method}")
    run.report.section(
        "The relay",
        f"Throughput is the sum over the UAVs, from the {request.backend} network model. "
        + _effort(placed),
        table,
        *pictures(run, relays),
    )
    last = placed.links.tail(len(fleet.names)).head(_MOST_SHOWN_LINKS)
    settings = pd.DataFrame(asdict(network.wifi).items(), columns=["setting", "value"])
    run.report.section(
        "Links",
        Table(last, "At the last time" if is_moving else "", FORMATS),
        Table(settings, "The network's settings", {"value": ".10g"}, folded=True),
    )
    if request.video:
        uav, losses = median_uav_losses(relays)
        run.summary.append(
            f"The video is from UAV {uav}, whose loss at the baseline is the median."
        )
        means = add_video(run, losses, wifi=network.wifi, clip=request.clip, seed=seed)
        run.summary.append(Table(means.reset_index()))
