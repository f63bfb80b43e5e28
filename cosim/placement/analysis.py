"""`cosim.place`: the relay's position or track, and what the network model says of it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Literal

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
from link.brief import brief, brief_html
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
    """The result of `cosim.analyse_placement`.

    Attributes
    ----------
    table : pandas.DataFrame
        The relay's position or track, with the columns that `cosim.place` lists.
    links : pandas.DataFrame
        A row for each UAV, at each `time_s` on tracks: `uav`, its `x_m`, `y_m` and `z_m`, its
        `distance_m` from the relay, and its `rssi_dbm`, `throughput_bps`, `loss` and `delay_s`.
    fleet : Fleet
        The UAVs' `names`, `times_s` and `positions_m`, of shape (steps, UAVs, 3).
    link : LinkSurrogate or None
        The model of throughput against distance, if the method needed one.
    values_bps : ndarray, shape (evaluations,)
        The total throughput at each position that the search evaluated, in order.
    warnings : list of str
        What needs attention, such as UAVs that are left unserved.
    wifi : link.Wifi or None
        The settings of the network model. None for a model of your own that has no `wifi`.
    """

    table: pd.DataFrame
    links: pd.DataFrame
    fleet: Fleet
    link: LinkSurrogate | None
    values_bps: Floats
    warnings: list[str]
    wifi: Wifi | None

    __repr__ = brief
    _repr_html_ = brief_html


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
    wifi = getattr(network, "wifi", None)
    return Placement(table, pd.DataFrame(links), fleet, None, np.empty(0), warnings, wifi)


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
    r"""Place a relay for the greatest total throughput from a group of UAVs, or fly it with them.

    Every throughput that is reported comes from the network model, and none from a surrogate. The
    greatest total may leave distant UAVs with nothing, and a warning says when it does.

    Parameters
    ----------
    positions : path, DataFrame, or array_like of shape (UAVs, 2 or 3) or (steps, UAVs, 2 or 3)
        The positions in metres of up to 2,000 UAVs, at up to 20,000 steps. A table has the columns
        `x_m`, `y_m` and optionally `z_m` (0 otherwise) and `uav`. A file with `time_s` holds
        tracks, which are interpolated over the time that all of them cover. Headers such as "X
        (km)", "Easting" or "Altitude [ft]" work too, and a bare "x" is in metres. Project latitude
        and longitude first. If every number is like ``120,125``, the comma is read as a decimal
        mark only where thousands would put most UAVs over 20 km from their middle, and the file is
        otherwise refused.
    method : str, optional
        The search. By default it is "grnn-bat", or "grnn-offline" if `link` is given.

        - "grnn-bat" runs the bat algorithm on a surrogate of two GRNNs, and evaluates what it finds
          with the network model.
        - "grnn-pso", "grnn-genetic" and "grnn-cuckoo" do so with niapy's optimisers, from the
          `swarm` extra, and "grnn-random" with as many random points.
        - "grnn-offline" uses only the GRNN of a single link. It knows nothing of contention, so use
          it only on a lightly loaded channel.
        - "sampling" follows the rounds of "grnn-bat" with random points and no GRNN.
        - "bat", "pso", "genetic" and "cuckoo" run one swarm of 10 on the network model.
        - "exhaustive" evaluates a grid, and then 12 finer ones about its best nodes.
        - "centroid" takes the UAVs' mean position, and "fixed" leaves the relay at its start.
    network : link.Network, optional
        The network model, by default `link.EmbeddedNetwork` with its default settings.
        `link.Ns3Network` takes seconds for each position, and is limited to 1,000 simulations.
    limits : Limits, optional
        Where and how fast the relay may fly.
    link : LinkSurrogate, optional
        A link model from `cosim.learn_link` or a file, in place of one trained on `network`.
    evaluations : int, default 80
        The most positions, from 24 to 10,000, that a search may evaluate for one layout. Raise it
        for a crowd that is spread over a kilometre in height, or on an overloaded channel.
    step_s : float, optional
        The time between an array's steps, or the interval at which to resample a file's tracks.
    out_of_range : {"confirm", "refuse", "allow"}, default "confirm"
        What to do if the answer lies where `link.EmbeddedNetwork.congestion` says that the model is
        unreliable. With "confirm", ns-3 simulates that place, or a track's three worst steps, and
        the answer stands with a warning if the totals agree within 10 %. It is refused if they do
        not, with over 100 UAVs, or without ns-3. "allow" skips the check, and is for comparing
        searches on the model itself.
    seed : int, default 0
        The seed of the search.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Placement

    Notes
    -----
    "grnn-bat" predicts the throughput of a relay at :math:`p`, among UAVs at :math:`u_i`, as

    .. math:: T(p) = \eta(p) \sum_i g(\|p - u_i\|)

    One GRNN learns :math:`g`, a lone UAV's throughput against distance. A second learns
    :math:`\eta`, the share that contention leaves, from the positions evaluated so far. The answer
    is the best position evaluated. The cost is linear in the number of UAVs.

    On tracks, the relay knows the UAVs' next positions. It heads for the best place of all, unless
    one within a step's reach is within 2 % of that. It flies straight, and keeps the collision
    distance throughout the step or warns that it could not. Among stationary UAVs only the place
    itself is kept clear, and not the way there.

    References
    ----------
    - D. F. Specht, IEEE Trans. Neural Netw. 2(6), 1991.
    - X.-S. Yang, NICSO 2010, arXiv:1004.4170.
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


@accepts_runner
def place(
    positions: Positions,
    method: str | None = None,
    *,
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
) -> pd.DataFrame:
    """Place a relay for the greatest total throughput from a group of UAVs, as `cosim place` does.

    `cosim.analyse_placement` describes the arguments in full, and also gives each UAV's link and
    the warnings.

    Parameters
    ----------
    positions : path, DataFrame, or array_like of shape (UAVs, 2 or 3) or (steps, UAVs, 2 or 3)
        The UAVs' positions or tracks, in metres.
    method : str, optional
        The search, by default "grnn-bat".
    network : link.Network, optional
        The network model, by default `link.EmbeddedNetwork`.
    limits : Limits, optional
        Where and how fast the relay may fly.
    link : LinkSurrogate, optional
        A link model from `cosim.learn_link`.
    evaluations : int, default 80
        The most positions that a search may evaluate for one layout.
    step_s : float, optional
        The time between the steps of tracks.
    out_of_range : {"confirm", "refuse", "allow"}, default "confirm"
        What to do where the embedded model is unreliable.
    seed : int, default 0
        The seed of the search.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    pandas.DataFrame
        The table of ``placement.csv``, with one row, or one for each `time_s`:

        - `x_m`, `y_m`, `z_m`: the relay's position.
        - `throughput_bps`, `worst_throughput_bps`: the sum over the UAVs, and the least.
        - `loss`, `delay_s`: the means over all packets, and over those that arrive.
        - `served`: the number of UAVs that lose less than half of their packets.
        - `clearance_m`: the nearest that a UAV has come since the previous row.
        - `evaluations`: the positions that the network model evaluated.

    Examples
    --------
    >>> import cosim
    >>> cosim.place([[0, 0], [300, 0]], "centroid")[["x_m", "served"]]
         x_m  served
    0  150.0       2
    """
    return analyse_placement(
        positions,
        method=method,
        network=network,
        limits=limits,
        link=link,
        evaluations=evaluations,
        step_s=step_s,
        out_of_range=out_of_range,
        seed=seed,
        jobs=jobs,
        cache=cache,
        progress=progress,
    ).table
