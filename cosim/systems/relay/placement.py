"""Where a harvesting relay should hover, and where a linear harvester model would put it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cosim.building.harvester import ScenarioHarvester, build_harvester
from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.formulas import Array
from cosim.optimising import goals
from cosim.outages.model import NOTABLE_SHARE
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario
from cosim.search.minimax import INFEASIBLE, Score, Search
from cosim.search.ranges import Range, spread, values_at
from cosim.sweeping.curves import harvester_warnings, scenario_table
from cosim.sweeping.simple_models import simple_models
from cosim.systems.relay.scenario import RelayScenario
from link.brief import brief, brief_html

Position = tuple[float, float, float]
"""x, y and the height above the ground, in metres."""
HEIGHTS_M = (10.0, 120.0)
KEEP_AWAY_M = 10.0
COORDINATES = ["x_m", "y_m", "z_m"]
_SAMPLES = 256
_OUTAGES = ["outage_far", "outage_near"]
_REPLACED = ("distance_m", "path_loss_db", "relay.height_m")


@dataclass(frozen=True, kw_only=True)
class Site:
    """A scenario whose source and users stand at given places."""

    scenario: Scenario
    nodes: Mapping[str, Position]
    """The places of `source`, `far` and, if there are two users, `near`."""
    heights_m: tuple[float, float]
    keep_away_m: float

    def at(self, relay: Sequence[float]) -> Scenario:
        """The scenario, with one power, that `cosim sweep` takes for a relay at this place."""
        changes = {"relay.height_m": float(relay[2]), "source.power_dbm": self.source_dbm}
        for name, node in self.nodes.items():
            hop = "relay" if name == "source" else name
            changes[f"{hop}.distance_m"] = math.dist(node[:2], relay[:2])
            changes[f"{name}.height_m"] = node[2]
        return self.scenario.with_overrides(changes)

    @property
    def source_dbm(self) -> float:
        source = self.scenario.source
        if source.power_dbm is None:
            return source.eirp_dbm - source.antenna_gain_dbi
        return source.power_dbm

    def intrusion_m(self, relay: Sequence[float]) -> Array:
        """How far the relay is inside the sphere around each node; negative outside."""
        return self.keep_away_m - np.array([math.dist(relay, n) for n in self.nodes.values()])

    @property
    def axes(self) -> list[Range]:
        """The box around the nodes in which the relay is looked for."""
        ground = np.array(list(self.nodes.values()))[:, :2]
        margin_m = 0.15 * np.ptp(ground, axis=0).max() + 2 * self.keep_away_m + self.heights_m[0]
        lows, highs = ground.min(axis=0) - margin_m, ground.max(axis=0) + margin_m
        axes = [Range(name=COORDINATES[i], low=lows[i], high=highs[i]) for i in range(2)]
        low_m, high_m = self.heights_m
        if low_m < high_m:
            axes.append(Range(name="z_m", low=low_m, high=high_m, scale="log"))
        return axes


@dataclass(frozen=True, kw_only=True)
class HarvestingPlacement:
    """A harvesting relay's best place, and the place that a linear harvester model would choose.

    Attributes
    ----------
    site : Site
        The places of the source and the users, and the limits.
    harvesters : dict of str to ScenarioHarvester
        By model: the scenario's own first, then "linear" unless that is the same.
    table : DataFrame
        A row for each model that chose a place, with `chosen_by`, `x_m`, `y_m` and `z_m`, and what
        `cosim.sweep` gives there with the scenario's own harvester. `outage` is the worse user's
        true outage, and `promised` is the one that the model predicted. `misplaced_m` is the
        distance from the best place. `extra_source_db` is the further transmit power that brings
        the true outage back to the best place's, or NaN if none does.
    scenario : Scenario
        The relay at the best place.
    warnings : tuple of str
        Reasons to doubt the results.
    """

    site: Site
    harvesters: dict[str, ScenarioHarvester]
    table: pd.DataFrame
    scenario: Scenario
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html

    def survey(self, places: Array, runner: Runner | None = None) -> pd.DataFrame:
        """Return the worse user's outage at other places, by each harvester model.

        Parameters
        ----------
        places : ndarray, shape (n, 3)
            The relay's x, y and height, in metres.
        runner : Runner, optional
            How the work is run.

        Returns
        -------
        DataFrame
            `x_m`, `y_m`, `z_m`, `outage_MODEL` for each model, and `overstress_probability`. The
            figures are NaN where the relay may not fly.
        """
        site, harvesters = self.site, self.harvesters

        def row(place: list[float]) -> list[float]:
            if site.intrusion_m(place).max() > 0 or (scenario := _possible(site, place)) is None:
                return place + [math.nan] * (len(harvesters) + 1)
            model, input_dbm = scenario.outage_model(), np.array(scenario.sweep.input_dbm)
            own = next(iter(harvesters.values()))
            worse = [model.outage(one, input_dbm).max() for one in harvesters.values()]
            return [*place, *worse, model.exposure(own, input_dbm)["overstress_probability"][0]]

        parts = np.array_split(places, math.ceil(len(places) / 100))
        rows = (runner or Runner()).map(
            lambda part: [row(place) for place in part.tolist()], parts, "Mapping the outage"
        )
        columns = [*COORDINATES, *(f"outage_{m}" for m in harvesters), "overstress_probability"]
        return pd.DataFrame(itertools.chain(*rows), columns=columns)


def _position(name: str, given: Sequence[float], height_m: float) -> Position:
    if len(given) not in (2, 3) or not np.isfinite(given).all():
        raise InputError(f"the {name} must be at x, y or x, y, z in metres, got {given}")
    x_m, y_m, z_m, *_ = *map(float, given), height_m
    return x_m, y_m, z_m


def _possible(site: Site, relay: Sequence[float]) -> Scenario | None:
    """None where a hop is outside its channel model's range."""
    try:
        return site.at(relay)
    except INPUT_ERRORS:
        return None


def _starts(site: Site) -> Array:
    """The box, and a fan over each node, where the loss changes fastest."""
    axes, (low_m, high_m) = site.axes, site.heights_m
    places = [
        np.append(np.add(one[:2], share * np.subtract(other[:2], one[:2])), height_m)
        for one, other in itertools.permutations(site.nodes.values(), 2)
        for share in (0.02, 0.1, 0.3)
        for height_m in np.geomspace(low_m, high_m, 5)
    ]
    near = [[axis.place(value) for axis, value in zip(axes, p, strict=False)] for p in places]
    return np.unique(np.vstack([spread(axes, _SAMPLES), near]), axis=0)


def _place_of(site: Site, x: Array, digits: int = 17) -> Position:
    x_m, y_m, z_m, *_ = *values_at(site.axes, x, digits).values(), site.heights_m[0]
    return x_m, y_m, z_m


def _best_place(
    site: Site, harvester: ScenarioHarvester, rated: ScenarioHarvester | None
) -> Position:
    """The place that is best for `harvester`, within the ratings of `rated` if there is one."""

    def score(x: Array) -> Score | None:
        if (scenario := _possible(site, place := _place_of(site, x))) is None:
            return None
        model, input_dbm = scenario.outage_model(), np.array(scenario.sweep.input_dbm)
        stress = goals.overstress(model, rated, input_dbm) if rated else np.empty(0)
        costs = goals.Goal().costs(model, harvester, input_dbm)[0]
        return Score(costs, np.append(site.intrusion_m(place), stress))

    search = Search(site.axes, score)
    if search.merit(best := search.best(_starts(site), basins=4)) < INFEASIBLE:
        return _place_of(site, best, 12)
    if rated:
        return _best_place(site, harvester, None)
    raise InputError("no place within these heights keeps that far from the source and the users")


@accepts_runner
def place_harvesting_relay(
    scenario: Scenario,
    *,
    source: Sequence[float],
    far: Sequence[float],
    near: Sequence[float] | None = None,
    heights_m: tuple[float, float] = HEIGHTS_M,
    keep_away_m: float = KEEP_AWAY_M,
    within_ratings: bool = True,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> HarvestingPlacement:
    """Choose a harvesting relay's position and height for the least outage of the worse user.

    Each hop follows the scenario's `environment`. The ground searched is the box around the source
    and the users, widened by 15 %, twice `keep_away_m` and the lowest height. The power needed to
    hover is not counted.

    Parameters
    ----------
    scenario : Scenario
        A relay's scenario, whose distances, path losses and relay height are replaced. The source
        sends `source.power_dbm`, or else `source.eirp_dbm`, with its antenna's gain pointed at the
        relay.
    source, far, near : sequence of float
        Each one's x, y and optionally its height, in metres. By default the height is the
        scenario's. With one user, `near` is not needed.
    heights_m : (float, float)
        The lowest and highest at which the relay may hover, in metres. Equal heights give a search
        in two dimensions.
    keep_away_m : float
        The least distance from the source and from each user, in metres.
    within_ratings : bool
        Keep out of places at which devices are over-stressed in over 1 % of blocks. The linear
        model is held to the same places, as if it knew the circuit's greatest input.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    HarvestingPlacement

    Examples
    --------
    >>> import cosim
    >>> logistic = {"saturation_w": 1e-4, "knee_w": 6e-5, "steepness_per_w": 3e4}
    >>> site = cosim.Scenario(harvester=logistic, source={"eirp_dbm": 50})
    >>> nodes = {"source": (0, 0), "far": (90, 30), "near": (70, -20, 1.5)}
    >>> cosim.place_harvesting_relay(site, **nodes).table.chosen_by.tolist()  # doctest: +SKIP
    ['logistic', 'linear']
    """
    scenario = RelayScenario.of(scenario, "placing a relay")
    if not 0 < heights_m[0] <= heights_m[1] < math.inf:
        raise InputError(f"heights_m must be a lowest and a highest above 0, got {heights_m}")
    if not 0 < keep_away_m < math.inf:
        raise InputError(f"keep_away_m must be positive and finite, got {keep_away_m}")
    if near is None and scenario.access != "single":
        raise InputError('the near user needs a place, unless access = "single"')
    given = {"source": source, "far": far}
    given |= {} if near is None or scenario.access == "single" else {"near": near}
    nodes = {n: _position(n, place, getattr(scenario, n).height_m) for n, place in given.items()}
    site = Site(scenario=scenario, nodes=nodes, heights_m=heights_m, keep_away_m=keep_away_m)
    axes = scenario.sweep.axes
    if swept := [name for name in axes if len(axes[name]) > 1 and not name.endswith(_REPLACED)]:
        raise InputError(f"a placement is for one scenario: give {swept[0]} a single value")

    runner = Runner(jobs, cache, progress)
    places = [_place_of(site, x) for x in _starts(site)]
    allowed = [place for place in places if site.intrusion_m(place).max() <= 0] or places
    possible = [one for place in allowed if (one := _possible(site, place))]
    nearest = max(possible or [site.at(allowed[0])], key=lambda one: one.sweep.input_dbm)
    own = build_harvester(nearest, runner)
    harvesters = {scenario.harvester.model: own} | simple_models(own, None)[0]
    chosen = runner.map(
        lambda harvester: _best_place(site, harvester, own if within_ratings else None),
        list(harvesters.values()),
        "Placing the relay",
    )
    rows: list[dict] = []
    for (model, harvester), place in zip(harvesters.items(), chosen, strict=True):
        there = site.at(place)
        row: dict = {"chosen_by": model, **dict(zip(COORDINATES, place, strict=True))}
        row |= scenario_table(there, own).iloc[0].to_dict()
        row["outage"] = max(row[name] for name in _OUTAGES)
        row["promised"] = scenario_table(there, harvester)[_OUTAGES].max(axis=None)
        row["misplaced_m"] = math.dist(place, chosen[0])
        least = float(goals.log_odds((rows or [row])[0]["outage"]))
        extra_db = goals.shift_db(goals.Goal().cost_curve(there, own), least) if rows else 0.0
        rows.append(row | {"extra_source_db": extra_db})
    table, best = pd.DataFrame(rows), site.at(chosen[0])
    doubts = [*harvester_warnings(best, own)]
    if (share := table.overstress_probability[0]) > NOTABLE_SHARE:
        doubts.append(f"At the best place, devices are over-stressed in {share:.1%} of blocks.")
    if table.promised[0] > goals.HOPELESS:
        doubts.append("The link nearly always fails, wherever the relay is.")
    return HarvestingPlacement(
        site=site, harvesters=harvesters, table=table, scenario=best, warnings=tuple(doubts)
    )
