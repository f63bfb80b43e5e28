"""`cosim.slots`: the relay in time, at each input power and under each policy."""

from __future__ import annotations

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
from link.brief import brief, brief_html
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
MAX_POINTS = 20_000
_POWERS_A_TASK = 21
_TRACED_OUTAGE = 0.05
_OF_THE_HARVESTER = ("harvester.", "waveform.", "frequency_hz")
Rows = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class SlotAnalysis:
    """All that `cosim slots` reports.

    Attributes
    ----------
    scenario : Scenario
        What was simulated.
    slots : int
        The number of slots counted at each point.
    table : DataFrame
        The table of `cosim.slots`, as in `slots.csv`.
    bursts : DataFrame
        As in `bursts.csv`: for each swept key, `input_dbm`, `policy` and `user`, how many `bursts`
        of outage were from `from_slots` to `to_slots` long.
    shown : dict of str to float
        The swept keys and `input_dbm` at which the outage without a store is nearest to 5 %.
    trace : DataFrame
        As in `trace.csv`, the first 1,000 slots at that point: `policy`, `time_s`, the RF power
        `rectifier_w`, `stored_j`, `sent_w`, `failed_far` and `failed_near`.
    relay : StoringRelay
        The relay at that point.
    harvesters : tuple of ScenarioHarvester
        The different harvesters of the sweep.
    warnings : tuple of str
        Reasons to doubt the results.
    """

    scenario: RelayScenario
    slots: int
    table: pd.DataFrame
    bursts: pd.DataFrame
    shown: dict[str, float]
    trace: pd.DataFrame
    relay: StoringRelay
    harvesters: tuple[ScenarioHarvester, ...]
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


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

    def simulate(self, slots: int, seed: int, traced: int = 0) -> list[list[SlotRun]]:
        input_w, rng = dbm_to_w(self.input_dbm).tolist(), np.random.default_rng(seed)
        relay = replace(self.relay)  # Its tables are large, and go with this copy.
        return simulate_slots(relay, input_w, self.policies, slots=slots, rng=rng, traced=traced)


def _outage_cells(relay: StoringRelay, run: SlotRun) -> dict[str, float]:
    tallies = {user: run.failures.get(user, run.failures["far"]) for user in USERS}
    cells = {f"outage_{user}": tally.outage for user, tally in tallies.items()}
    for user in USERS:
        low, high = run.interval(user if user in run.failures else "far")
        cells |= {f"outage_{user}_low": low, f"outage_{user}_high": high}
    for user, tally in tallies.items():
        cells[f"mean_burst_{user}_s"] = tally.mean_burst * relay.slot_s
        cells[f"longest_burst_{user}_s"] = tally.longest * relay.slot_s
    outages = {user: tally.outage for user, tally in tallies.items()}
    return cells | {"throughput_bps_hz": float(relay.link.throughput_bps_hz(outages))}


def _energy_cells(task: _Task, run: SlotRun, slots: int) -> dict[str, float]:
    """The ledger as mean powers, and what it is worth to the UAV's battery."""
    relay, hover = task.relay, hover_w(task.scenario)
    watts = {name: joules / (slots * relay.slot_s) for name, joules in run.energy_j.items()}
    radio_w = watts["amplifier"] + watts["electronics"]
    battery_j = task.scenario.uav.battery_wh * hour
    with np.errstate(divide="ignore", invalid="ignore"):
        life_s, unaided_s = battery_j / (hover + np.array([watts["battery"], radio_w]))
        # Not the difference of the two lives, which would lose its digits beside hovering.
        gained_s = unaided_s * (radio_w - watts["battery"]) / np.float64(hover + watts["battery"])
    has_stopped = run.cold_slots or relay.supply.idle_w
    return {
        "silent_share": run.silent_slots / slots,
        "cold_share": run.cold_slots / slots,
        "ends_cold": run.ends_cold,
        "first_sent_s": run.first_sent_slot * relay.slot_s,
        "starts_from_empty": not math.isnan(run.from_empty_slots),
        "from_empty_s": run.from_empty_slots * relay.slot_s,
        "idle_draw_w": relay.link.rectifiers * relay.supply.idle_w,
        "steady_w": watts["steady"],
        "settling_loss_w": watts["steady"] - watts["settled"] if relay.supply.settling else 0.0,
        "cold_loss_w": watts["settled"] - watts["harvested"] if has_stopped else 0.0,
        **{f"{name}_w": watts[name] for name in (*ENERGIES, "stored")},
        "hover_w": hover,
        "life_s": life_s,
        "life_gained_s": gained_s,
    }


def _burst_rows(run: SlotRun) -> Iterator[dict[str, Any]]:
    for user, tally in run.failures.items():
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
    for index, runs in enumerate(task.simulate(slots, seed)):
        for policy, run in zip(task.policies, runs, strict=True):
            keys = {**task.point, "input_dbm": input_dbm[index], "policy": policy}
            rows.append(
                keys
                | _outage_cells(task.relay, run)
                | {"transmit_dbm": float(w_to_dbm(run.transmit_w))}
                | _energy_cells(task, run, slots)
                | {name: values[index] for name, values in block.items()}
            )
            bursts += [keys | row for row in _burst_rows(run)]
    return rows, bursts


def _tasks(
    scenario: RelayScenario, harvester: ScenarioHarvester | None, runner: Runner
) -> list[_Task]:
    powers = scenario.sweep.input_dbm
    count = len(powers) * math.prod(map(len, scenario.sweep.other_axes.values()))
    if count > MAX_POINTS:
        raise InputError(f"the sweep has {count:,} points, past the limit of {MAX_POINTS:,}")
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
        pd.DataFrame({"policy": policy, "time_s": time_s, **run.trace})
        for policy, run in zip(task.policies, task.simulate(slots, seed, slots)[0], strict=True)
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
    """Return all that `cosim slots` reports: the table of `cosim.slots`, the bursts and a trace.

    Parameters
    ----------
    scenario : Scenario
        A relay's scenario. Any numeric key may be swept.
    slots : int
        The number of slots to count at each point and under each policy, from 100 to 1e10.
    seed : int
        The seed of the channels, which all points and policies share.
    harvester : ScenarioHarvester, optional
        The scenario's harvester, if it is already built.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    SlotAnalysis
    """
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
    r"""Simulate the relay slot by slot with its store, under correlated fading, as in `slots.csv`.

    Parameters
    ----------
    scenario : Scenario
        A relay's scenario, with `[storage]` and `[uav]`. Any numeric key may be swept, up to 20,000
        points. Its hops may have 300 pairs of antennas.
    slots : int
        The number of slots to count at each point and under each policy, from 100 to 1e10. Memory
        does not grow with it.
    seed : int
        The seed of the channels, which all points and policies share.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        A row for each swept value, `input_dbm` and `policy`. The columns for `far` have twins for
        `near`.

        - `outage_far`, with its 95 % interval `outage_far_low` to `outage_far_high`.
        - `mean_burst_far_s` and `longest_burst_far_s`: the lengths of runs of failed slots.
        - `throughput_bps_hz`, and `transmit_dbm`, the fixed power with which the relay sends.
        - `silent_share` and `cold_share`: the shares of slots in which the relay sends nothing, and
          which begin with the converter stopped.
        - `ends_cold`, whether the converter is stopped at the end, and `first_sent_s`, when the
          relay first sends.
        - `starts_from_empty` and `from_empty_s`: whether and when it first sends if the store opens
          at 0 V, over the same channels.
        - `idle_draw_w`: what the converters draw at all times. The harvest is net of it, and so may
          be negative.
        - `harvested_w`, which is `steady_w` less `settling_loss_w` and `cold_loss_w`, all as mean
          powers. A stopped converter draws nothing, so `cold_loss_w` may be negative.
        - `battery_w`, which with the harvest equals the sum of `amplifier_w`, `electronics_w`,
          `leaked_w`, `spilled_w` and `stored_w`.
        - `hover_w`, the UAV's battery life `life_s`, and `life_gained_s` over a relay that sends
          the same on the battery alone.
        - `quadrature_far` and the shares of over-stressed and extrapolated blocks, as `cosim.sweep`
          gives them without a store.

    Notes
    -----
    **Fading.** The scatter is a Gaussian process with the autocorrelation :math:`J_0(2 \pi f_D t)`,
    and the Rician ray has 0.7 of the greatest Doppler shift. A trace of at least 64 Doppler cycles
    and 32,768 slots is followed by an independent one. Shadowing and the line-of-sight state have
    the correlation exp(−t / `shadowing_s`). Each slot by itself has the sweep's law, and the noise
    on a channel estimate is new in every slot.

    **Settling.** While it is fed, the rectifier's voltage moves towards the steady one for that
    slot's power with a time constant τ, and delivers what the converter gives at its
    root-mean-square voltage. Between harvests it is unloaded, and decays with `storage.hold_s`.
    From an empty capacitor a long harvest loses 1.5 τ. A circuit gives τ and the voltage at each
    power, and its `hold_s` comes from its reverse current with no signal, at the design power's
    voltage. Other harvesters have τ = `harvester.settle_s` / 4, or no settling without that key,
    and the root of their output takes the voltage's place.

    A converter that holds its input, as the default one and the chargers do, is taken to bridge no
    fade. Each harvest loses only the charge that its input capacitor has leaked since the last, at
    the floor or at the held voltage. A charger whose MPPT samples the open-circuit voltage keeps
    each sample while the channel fades.

    **Cold start.** The boost converter runs from 1.2 V on a capacitor store, and stops under 1.1 V.
    Until it runs, the store and the converter's input capacitor charge through the body diode, with
    the rectifier's simulated current less what leaks back between harvests. That current is found
    for a tone from -30 to 10 dBm, and held above. The converter's idle draw may take the store
    below `storage.empty_v`, and down to where the converter stops.

    **The long run.** Without an initial charge, the store starts at `storage.empty_v` or 0 J, and
    32,768 slots pass before any is counted. The rectifier opens at the voltage that those slots
    would leave if they repeated for ever. If that warm-up proves too short, the run is counted
    again, opening as it closed. That happens where the converter first starts during the run, or
    where a store that had not yet been full gains over 1 % of the energy that the relay lacked.

    **Transmit power.** An accumulating relay tries its dozen powers on other channels than those
    counted, so its curve is not quite smooth. Where the coherence time is over 50 slots, that trial
    speeds the channels up, and shrinks the store to match.

    **Intervals.** The spread of 20 consecutive batches gives the number of independent slots that
    the run is worth, and a Clopper–Pearson interval follows from that. With under 30 bursts, or
    batches shorter than a coherence time, that time counts as one slot at most. Where an
    accumulating relay's store comes near to running dry, the interval also allows for dry spells
    that the run may have missed.

    Examples
    --------
    >>> import cosim
    >>> scenario = cosim.Scenario(harvester={"efficiency": 0.5}, sweep={"input_dbm": -22})
    >>> cosim.slots(scenario, slots=100_000).policy.tolist()  # doctest: +SKIP
    ['spend-at-once', 'accumulate', 'battery-assisted']
    """
    analysis = analyse_slots(
        scenario, slots=slots, seed=seed, jobs=jobs, cache=cache, progress=progress
    )
    warn(analysis.warnings)
    return analysis.table
