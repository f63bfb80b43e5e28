"""`cosim.place`: the relay's position or track, and what the network model says of it."""

import os
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.placement.airspace import Limits
from cosim.placement.bat import Floats
from cosim.placement.confirming import confirm
from cosim.placement.following import closest_approach_m, follow
from cosim.placement.methods import BASELINES, EVALUATIONS, Placer
from cosim.placement.positions import Fleet, read_fleet
from cosim.placement.surrogate import LinkSurrogate
from cosim.runner import Progress, Runner, accepts_runner
from link.brief import brief
from link.checks import require_choice
from link.network.embedded import EmbeddedNetwork
from link.network.model import Network, Performance, Wifi
from link.network.ns3 import Ns3Network

Positions = str | os.PathLike[str] | Fleet | pd.DataFrame | ArrayLike
AXES = ["x_m", "y_m", "z_m"]
MOST_NS3_RUNS = 1000
SERVED_LOSS = 0.5
"""A UAV counts as served while it loses less than this share of its packets."""


@dataclass(frozen=True, eq=False)
class Placement:
    table: pd.DataFrame
    """As `placement.csv`: a row for the relay, or one for each time."""
    links: pd.DataFrame
    """As `links.csv`: a row for each UAV at each time."""
    fleet: Fleet
    link: LinkSurrogate | None
    """The surrogate, if the method needed one."""
    values_bps: Floats
    """What the network model said of each position that the search asked about, in order."""
    warnings: list[str]
    wifi: Wifi
    """The settings of the network model."""

    __repr__ = brief


def as_fleet(positions: Positions, step_s: float | None = None) -> Fleet:
    if isinstance(positions, Fleet):
        return positions
    if isinstance(positions, str | os.PathLike):
        return read_fleet(os.fspath(positions), step_s)
    if isinstance(positions, pd.DataFrame):
        if not {"x_m", "y_m"} <= set(positions) or "time_s" in positions:
            raise InputError("a DataFrame must have x_m, y_m and no time_s: give tracks as a file")
        positions = positions.reindex(columns=AXES, fill_value=0.0)
    return Fleet.from_array(positions, step_s)


def _measure(network: Network, fleet: Fleet, relays_m: Floats) -> list[Performance]:
    layouts = list(zip(fleet.positions_m, relays_m, strict=True))
    if isinstance(network, Ns3Network):
        return network.evaluate_many(layouts)
    return [network.evaluate(*layout) for layout in layouts]


def _tabulate(
    fleet: Fleet, relays_m: Floats, found: list[Performance]
) -> tuple[dict[str, ArrayLike], dict[str, ArrayLike]]:
    """The columns of the relay's table, and of the links'."""
    names = ("rssi_dbm", "throughput_bps", "loss", "delay_s")
    each = {name: np.concatenate([getattr(one, name) for one in found]) for name in names}
    throughput = each["throughput_bps"]
    offsets = fleet.positions_m - relays_m[:, None]
    total, waited = throughput.sum(axis=1), np.nansum(throughput * each["delay_s"], axis=1)
    table = dict(zip(AXES, relays_m.T, strict=True)) | {
        "throughput_bps": total,
        "worst_throughput_bps": throughput.min(axis=1),
        "loss": each["loss"].mean(axis=1),
        "delay_s": np.divide(waited, total, out=np.full(len(total), np.nan), where=total > 0),
        "served": np.sum(each["loss"] < SERVED_LOSS, axis=1),
        "clearance_m": closest_approach_m(np.concatenate([offsets[:1], offsets[:-1]]), offsets).min(
            axis=1
        ),
    }
    links = {
        "uav": np.tile(fleet.names, len(relays_m)),
        **dict(zip(AXES, fleet.positions_m.reshape(-1, 3).T, strict=True)),
        "distance_m": np.linalg.norm(offsets, axis=2).ravel(),
        **{name: values.ravel() for name, values in each.items()},
    }
    if len(relays_m) == 1:
        return table, links
    times_s = fleet.times_s
    return {"time_s": times_s} | table, {"time_s": np.repeat(times_s, len(fleet.names))} | links


def _warnings(table: pd.DataFrame, fleet: Fleet, limits: Limits) -> list[str]:
    warnings, count = list(fleet.warnings), len(fleet.names)
    if (unserved := count - table.served.min()) > 0:
        warnings.append(
            f"{'At worst, ' * (len(table) > 1)}{unserved} of the {count} UAVs lose half their "
            "packets or more. The most throughput in all may leave some UAVs out: see links.csv."
        )
    if (nearest_m := table.clearance_m.min()) < limits.separation_m:
        warnings.append(
            f"A UAV comes within {nearest_m:.3g} m of the relay, which is less than the collision "
            f"distance of {limits.separation_m:g} m."
        )
    return warnings


def score_track(fleet: Fleet, relays_m: Floats, network: Network, limits: Limits) -> Placement:
    """What `network` says of a relay at `relays_m` (steps, 3), however those were chosen."""
    columns, links = _tabulate(fleet, relays_m, _measure(network, fleet, relays_m))
    table = pd.DataFrame(columns)
    warnings = _warnings(table, fleet, limits)
    return Placement(table, pd.DataFrame(links), fleet, None, np.empty(0), warnings, network.wifi)


def _require_affordable(placer: Placer, steps: int) -> None:
    each = 0 if placer.method in (*BASELINES, "grnn-offline") else placer.evaluations
    runs = np.inf if placer.method == "exhaustive" else steps + each * (2 * steps - 1)
    if isinstance(placer.network, Ns3Network) and runs > MOST_NS3_RUNS:
        raise InputError(
            f"{placer.method} would run ns-3 more than the limit of {MOST_NS3_RUNS:,} times here: "
            "use the embedded model, grnn-offline, or fewer evaluations or steps"
        )


@accepts_runner
def analyse_placement(
    positions: Positions,
    *,
    method: str | None = None,
    network: Network | None = None,
    limits: Limits | None = None,
    link: LinkSurrogate | None = None,
    evaluations: int = EVALUATIONS,
    step_s: float | None = None,
    out_of_range: Literal["confirm", "refuse", "allow"] = "confirm",
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Placement:
    """Place the relay for the most throughput from all UAVs together.

    Parameters
    ----------
    positions : path, DataFrame, or array (UAVs, 2 or 3) or (steps, UAVs, 2 or 3)
        The mission UAVs in metres. With several times, the relay follows them.
    method : one of `cosim.placement.methods.METHODS`
        By default `grnn-bat`; with a `link`, `grnn-offline`, which trusts that alone.
    network : Network
        The embedded model with its default settings, unless given.
    link : LinkSurrogate
        Learned from measurements or loaded, in place of one trained on `network`.
    evaluations : int
        The most positions that a search may put to the network model for one layout.
    step_s : float
        The time between an array's steps, or at which to resample a file's tracks.
    out_of_range : {"confirm", "refuse", "allow"}
        What to do where crowds or hidden UAVs make the embedded model unreliable. By default the
        answer stands only if ns-3 is installed and agrees within 10 %. `allow` is for comparing
        searches on the model itself.
    """
    require_choice(("confirm", "refuse", "allow"), out_of_range=out_of_range)
    fleet, limits = as_fleet(positions, step_s), limits or Limits()
    network, runner = network or EmbeddedNetwork(), Runner(jobs, cache, progress)
    method = method or ("grnn-offline" if link else "grnn-bat")
    if link and not method.startswith("grnn-"):
        raise InputError(f"{method} uses no GRNN: leave out the surrogate, or use a grnn- method")
    placer = Placer(network, method, evaluations, link)
    _require_affordable(placer, len(fleet.times_s))
    needs_link = method.startswith("grnn-") or method in ("sampling", "exhaustive")
    link = placer.link if needs_link else None
    if len(fleet.times_s) > 1:
        track = follow(fleet, placer, limits, seed, runner)
    else:
        airspace = limits.airspace(fleet.positions_m[0])
        track = [placer.find(airspace, np.random.default_rng(seed), runner)]
    if track[0].position_m is None:
        raise InputError(
            f"there is no place {limits.separation_m:g} m clear of the UAVs within the relay's "
            "area, heights and reach"
        )
    relays_m = np.array([found.position_m for found in track])
    placed = score_track(fleet, relays_m, network, limits)
    if isinstance(network, EmbeddedNetwork) and out_of_range != "allow":
        layouts = list(zip(fleet.positions_m, relays_m, strict=True))
        simulate = out_of_range == "confirm"
        placed.warnings.extend(
            confirm(network, layouts, simulate=simulate, seed=seed, runner=runner)
        )
    table = placed.table.assign(evaluations=[len(found.values_bps) for found in track])
    values_bps = np.concatenate([found.values_bps for found in track])
    return replace(placed, table=table, link=link, values_bps=values_bps)


def place(positions: Positions, method: str | None = None, **options: Any) -> pd.DataFrame:
    """The table of `placement.csv`. The arguments are those of `analyse_placement`."""
    return analyse_placement(positions, method=method, **options).table
