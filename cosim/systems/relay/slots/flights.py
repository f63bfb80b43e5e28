"""`cosim.slots`: the relay in time, at each input power and under each policy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.constants import hour

from cosim.building.harvester import ScenarioHarvester
from cosim.errors import InputError
from cosim.outages.doubts import warn
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario
from cosim.scenarios.supply import supply_of
from cosim.sweeping.grid import faults_at, grid_harvesters, grid_points
from cosim.systems.relay.outage import RelayOutage
from cosim.systems.relay.scenario import RelayScenario
from cosim.systems.relay.slots.building import hover_w, storing_relay
from cosim.systems.relay.slots.doubts import relay_warnings, result_warnings
from link.brief import brief
from link.checks import require_count
from link.relay.outage import USERS
from link.relay.slots import FEWEST_SLOTS, MOST_SLOTS, SlotRun, simulate_slots
from link.relay.storing import StoringRelay
from link.storage.bursts import LENGTHS
from link.storage.ledger import ENERGIES, POLICIES
from link.storage.store import Supply
from link.units import dbm_to_w, w_to_dbm

SLOTS = 1_000_000
TRACED_SLOTS = 1000
MAX_FLIGHTS = 20_000
_POWERS_A_TASK = 21
_TRACED_OUTAGE = 0.05
_OF_THE_HARVESTER = ("harvester.", "waveform.", "frequency_hz")
Rows = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class SlotAnalysis:
    scenario: RelayScenario
    slots: int
    table: pd.DataFrame
    """As `slots` returns it."""
    bursts: pd.DataFrame
    """By the swept keys, `input_dbm`, `policy` and `user`: how many `bursts` of outage were from
    `from_slots` to `to_slots` long."""
    shown: dict[str, float]
    """The swept keys and `input_dbm` at which the quadrature's outage is nearest to 5 %."""
    trace: pd.DataFrame
    """The first slots there, by `policy` and `time_s`."""
    relay: StoringRelay
    """The relay there."""
    harvesters: tuple[ScenarioHarvester, ...]
    warnings: tuple[str, ...]

    __repr__ = brief


@dataclass(frozen=True)
class _Task:
    point: dict[str, float]
    scenario: RelayScenario
    harvester: ScenarioHarvester
    relay: StoringRelay
    input_dbm: tuple[float, ...]

    @property
    def policies(self) -> tuple[str, ...]:
        policy = self.scenario.storage.policy
        return POLICIES if policy == "all" else (policy,)

    def fly(self, slots: int, seed: int, traced: int = 0) -> list[list[SlotRun]]:
        input_w, rng = dbm_to_w(self.input_dbm).tolist(), np.random.default_rng(seed)
        relay = replace(self.relay)  # Its tables are large, and go with this copy.
        return simulate_slots(relay, input_w, self.policies, slots=slots, rng=rng, traced=traced)


def _outage_cells(relay: StoringRelay, flight: SlotRun) -> dict[str, float]:
    tallies = {user: flight.failures.get(user, flight.failures["far"]) for user in USERS}
    cells = {f"outage_{user}": tally.outage for user, tally in tallies.items()}
    for user in USERS:
        low, high = flight.interval(user if user in flight.failures else "far")
        cells |= {f"outage_{user}_low": low, f"outage_{user}_high": high}
    for user, tally in tallies.items():
        cells[f"mean_burst_{user}_s"] = tally.mean_burst * relay.slot_s
        cells[f"longest_burst_{user}_s"] = tally.longest * relay.slot_s
    outages = {user: tally.outage for user, tally in tallies.items()}
    return cells | {"throughput_bps_hz": float(relay.link.throughput_bps_hz(outages))}


def _energy_cells(task: _Task, flight: SlotRun, slots: int) -> dict[str, float]:
    """The ledger as mean powers, and what it is worth to the UAV's battery."""
    relay, hover = task.relay, hover_w(task.scenario)
    watts = {name: joules / (slots * relay.slot_s) for name, joules in flight.energy_j.items()}
    radio_w = watts["amplifier"] + watts["electronics"]
    battery_j = task.scenario.uav.battery_wh * hour
    with np.errstate(divide="ignore", invalid="ignore"):
        life_s, unaided_s = battery_j / (hover + np.array([watts["battery"], radio_w]))
        # Not the difference of the two lives, which would lose its digits beside hovering.
        gained_s = unaided_s * (radio_w - watts["battery"]) / np.float64(hover + watts["battery"])
    has_stopped = flight.cold_slots or relay.supply.idle_w
    return {
        "silent_share": flight.silent_slots / slots,
        "cold_share": flight.cold_slots / slots,
        "ends_cold": flight.ends_cold,
        "first_sent_s": flight.first_sent_slot * relay.slot_s,
        "starts_from_empty": not math.isnan(flight.from_empty_slots),
        "from_empty_s": flight.from_empty_slots * relay.slot_s,
        "idle_draw_w": relay.link.rectifiers * relay.supply.idle_w,
        "steady_w": watts["steady"],
        "settling_loss_w": watts["steady"] - watts["settled"] if relay.supply.settling else 0.0,
        "cold_loss_w": watts["settled"] - watts["harvested"] if has_stopped else 0.0,
        **{f"{name}_w": watts[name] for name in (*ENERGIES, "stored")},
        "hover_w": hover,
        "life_s": life_s,
        "life_gained_s": gained_s,
    }


def _burst_rows(flight: SlotRun) -> Iterator[dict[str, Any]]:
    for user, tally in flight.failures.items():
        counts = tally.bursts
        for at in np.flatnonzero(counts):
            lengths = {"from_slots": LENGTHS[at], "to_slots": LENGTHS[at + 1] - 1}
            yield {"user": user, **lengths, "bursts": counts[at]}


def _run(task: _Task, slots: int, seed: int) -> tuple[Rows, Rows]:
    link, input_dbm = task.relay.link, np.array(task.input_dbm)
    block = RelayOutage(link).outage_columns(task.harvester, input_dbm)
    block = {name.replace("outage", "quadrature"): values for name, values in block.items()}
    block |= RelayOutage(link).exposure(task.harvester, input_dbm)
    rows, bursts = [], []
    for index, flights in enumerate(task.fly(slots, seed)):
        for policy, flight in zip(task.policies, flights, strict=True):
            keys = {**task.point, "input_dbm": input_dbm[index], "policy": policy}
            rows.append(
                keys
                | _outage_cells(task.relay, flight)
                | {"transmit_dbm": float(w_to_dbm(flight.transmit_w))}
                | _energy_cells(task, flight, slots)
                | {name: values[index] for name, values in block.items()}
            )
            bursts += [keys | row for row in _burst_rows(flight)]
    return rows, bursts


def _tasks(
    scenario: RelayScenario, harvester: ScenarioHarvester | None, runner: Runner
) -> list[_Task]:
    powers = scenario.sweep.input_dbm
    count = len(powers) * math.prod(map(len, scenario.sweep.other_axes.values()))
    if count > MAX_FLIGHTS:
        raise InputError(f"the sweep has {count:,} points, past the limit of {MAX_FLIGHTS:,}")
    points, scenarios = map(list, zip(*grid_points(scenario), strict=True))
    # Faults in the keys show before any circuit is simulated.
    relays = []
    for point, one in zip(points, scenarios, strict=True):
        with faults_at(point):
            relays.append(storing_relay(one, Supply(harvest=np.zeros_like)))
    harvesters = [harvester] * len(points) if harvester else grid_harvesters(scenarios, runner)
    tasks = []
    for point, one, own, relay in zip(points, scenarios, harvesters, relays, strict=True):
        relay = replace(relay, supply=supply_of(own, one.storage))
        tasks += [
            _Task(point, one, own, relay, one.sweep.input_dbm[first : first + _POWERS_A_TASK])
            for first in range(0, len(powers), _POWERS_A_TASK)
        ]
    return tasks


def _trace(task: _Task, slots: int, seed: int) -> pd.DataFrame:
    slots = min(slots, TRACED_SLOTS)
    time_s = task.relay.slot_s * np.arange(1, slots + 1)
    frames = [
        pd.DataFrame({"policy": policy, "time_s": time_s, **flight.trace})
        for policy, flight in zip(task.policies, task.fly(slots, seed, slots)[0], strict=True)
    ]
    return pd.concat(frames, ignore_index=True)


@accepts_runner
def analyse_slots(
    scenario: Scenario,
    *,
    slots: int = SLOTS,
    seed: int = 0,
    harvester: ScenarioHarvester | None = None,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> SlotAnalysis:
    """All that `cosim slots` reports. `harvester` is the scenario's, if that is already built."""
    scenario = RelayScenario.of(scenario, "cosim slots")
    require_count(MOST_SLOTS, FEWEST_SLOTS, slots=slots)
    swept = [name for name in scenario.sweep.other_axes if name.startswith(_OF_THE_HARVESTER)]
    if harvester and swept:
        raise InputError(f"sweep.{swept[0]} changes the harvester, so none can be given")
    runner = Runner(jobs, cache, progress)
    tasks = _tasks(scenario, harvester, runner)
    parts = runner.map(lambda task: _run(task, slots, seed), tasks, "Following the slots")
    table = pd.DataFrame([row for rows, _ in parts for row in rows])
    keys = [*tasks[0].point, "input_dbm"]
    columns = [*keys, "policy", "user", "from_slots", "to_slots", "bursts"]

    worse = table[["quadrature_far", "quadrature_near"]].max(axis=1).clip(lower=1e-300)
    nearest = int(np.abs(np.log(worse / _TRACED_OUTAGE)).argmin())
    task = [task for task, (rows, _) in zip(tasks, parts, strict=True) for _ in rows][nearest]
    task = replace(task, input_dbm=(table.input_dbm[nearest],))
    doubts = [d for t in tasks for d in relay_warnings(t.scenario, t.harvester, t.relay, slots)]
    return SlotAnalysis(
        scenario=scenario,
        slots=slots,
        table=table,
        bursts=pd.DataFrame([row for _, rows in parts for row in rows], columns=columns),
        shown=task.point | {"input_dbm": task.input_dbm[0]},
        trace=_trace(task, slots, seed),
        relay=task.relay,
        harvesters=tuple({id(task.harvester): task.harvester for task in tasks}.values()),
        warnings=tuple(dict.fromkeys([*doubts, *result_warnings(scenario, table)])),
    )


@accepts_runner
def slots(
    scenario: Scenario,
    *,
    slots: int = SLOTS,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The relay over `slots` slots at each input power and under each policy, as in `slots.csv`.

    Returns
    -------
    DataFrame
        By any swept key, `input_dbm` and `policy`: each user's outage with its 95 % interval and
        its bursts, the ledger of energy as mean powers, the battery life gained, and the outage
        that `sweep` gives, as `quadrature_far` and `quadrature_near`.
    """
    analysis = analyse_slots(
        scenario, slots=slots, seed=seed, jobs=jobs, cache=cache, progress=progress
    )
    warn(analysis.warnings)
    return analysis.table
