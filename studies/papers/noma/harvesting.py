"""The relay's outage against harvesting efficiency (the paper's Fig. 20) and harvesting time."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import netlists
from cosim.building.harvester import ScenarioHarvester, build_harvester
from cosim.harvesters.formulas import LinearHarvester
from cosim.plot.axes import shared_legend
from cosim.plot.panels import outage_axis
from cosim.plot.sweeps import rivals
from cosim.sweeping.checks import BLOCKS, DISAGREES, monte_carlo_check
from cosim.sweeping.curves import scenario_table
from cosim.systems.relay import RelayScenario
from cosim.wording import percent
from link.relay.outage import USERS
from link.units import dbm_to_w
from studies.frame.claims import Claim, incomparable, judged
from studies.frame.figures import drawn, new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.sweep import findings

CIRCUITS = ("tg-dickson", "doubler", "tuned-bridge")
INPUT_DBM = -12.0
PAPER_EFFICIENCY = 0.93
PAPER = f"Linear, {100 * PAPER_EFFICIENCY:g} %"
Harvesters = dict[str, ScenarioHarvester]
_OUTAGES = ["outage_far", "outage_near"]


def linear(efficiency: float) -> ScenarioHarvester:
    """The paper's model of a harvester."""
    return ScenarioHarvester(name="linear", model=LinearHarvester(efficiency=efficiency))


def simulate_circuits(run: Run, quick: bool) -> Harvesters:
    """The built-in rectifiers with the boost converter; in a quick run, the paper's alone."""
    run.versions["ngspice"] = netlists.ngspice_version()
    run.settings |= _scenario().keys_in_force() | {
        "harvester.circuit": CIRCUITS[: 1 if quick else None]
    }
    return {
        name: build_harvester(
            RelayScenario().with_overrides({"harvester.circuit": name}), run.runner
        )
        for name in run.settings["harvester.circuit"]
    }


def _scenario(changes: dict[str, float] | None = None) -> RelayScenario:
    return RelayScenario().with_overrides({"sweep.input_dbm": INPUT_DBM, **(changes or {})})


def _efficiency_figure(line: pd.DataFrame, marks: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, row_height_in=3.0, sharey=True)
    for axes, user in zip(panels, USERS, strict=True):
        column = f"outage_{user}"
        axes.plot(100 * line.efficiency, line[column], "k", label="Linear harvester")
        for (_, row), marker in zip(marks.iterrows(), "os^", strict=False):
            axes.plot(100 * row.efficiency, row[column], marker, label=row.harvester)
        axes.set(
            title=f"{user.capitalize()} user", xlabel="Harvesting efficiency (%)", xlim=(0, 100)
        )
        outage_axis(axes, pd.concat([line, marks])[_OUTAGES].to_numpy(), lowest=1e-12)
    panels[0].set_ylabel("Outage probability")
    shared_legend(figure, panels)
    return figure


def efficiency_study(
    run: Run, report: Report, circuits: Harvesters, quick: bool, seed: int
) -> list[Claim]:
    """Add outage against efficiency, and return the claims that it tests."""
    scenario, input_w, rng = _scenario(), dbm_to_w(INPUT_DBM), np.random.default_rng(seed)

    def row(name: str, harvester: ScenarioHarvester) -> pd.DataFrame:
        efficiency = round(float(harvester.model.dc_power_w(input_w) / input_w), 12)
        table = scenario_table(scenario, harvester).assign(harvester=name, efficiency=efficiency)
        return table[["harvester", "efficiency", *table.columns[:-2]]]

    efficiencies = np.linspace(0.04, 1, 13 if quick else 49)
    line = pd.concat([row("linear", linear(value)) for value in efficiencies])
    marks = pd.concat([row(name, harvester) for name, harvester in circuits.items()])
    run.csv("efficiency.csv", pd.concat([line, marks]))
    model, blocks = scenario.outage_model(), BLOCKS * (1 if quick else 5)
    check = pd.concat(
        monte_carlo_check(model, one, row(name, one), blocks, rng).assign(harvester=name)
        for name, one in circuits.items()
    )
    run.csv("monte_carlo.csv", check)
    run.warnings += [] if check.agrees.all() else [DISAGREES]
    report.section(
        "Harvesting efficiency",
        f"The default scenario at the paper's input of {INPUT_DBM:g} dBm. Each circuit drives the "
        "boost converter, and is marked at the efficiency that it has at that power. It lies off "
        "the line because outage is decided in fades, where its efficiency is another.",
        run.figure("efficiency", _efficiency_figure(line, marks), "Outage against efficiency."),
        Table(
            marks[["harvester", "efficiency", *_OUTAGES, "overstress_probability"]],
            "The circuits. Over-stress does a simulated device no harm.",
            {"efficiency": ".1%", "overstress_probability": ".0%"},
        ),
        findings.check(check),
    )

    paper, own = row("", linear(PAPER_EFFICIENCY)).iloc[0], marks.iloc[0]
    return [
        judged(
            "Both users' outage falls as harvesting efficiency rises",
            paper=100,
            measured=100 * float((np.diff(line[_OUTAGES], axis=0) < 0).mean()),
            unit="% of steps",
            within=0,
            better="higher",
            note="Fig. 20, with the paper's linear harvester.",
        ),
        judged(
            f"A linear harvester of {100 * PAPER_EFFICIENCY:g} % describes the relay's outage",
            paper=0,
            measured=float(np.log10(own.outage_far / paper.outage_far)),
            unit="decades",
            within=0.3,
            better="lower",
            note=f"Implied by the paper's model and its peak efficiency. At {INPUT_DBM:g} dBm the "
            f"far user's outage is {percent(paper.outage_far)} by that model and "
            f"{percent(own.outage_far)} with {own.harvester} and its converter.",
        ),
    ]


def _fraction_figure(frame: pd.DataFrame) -> Figure:
    titles = {f"outage_{user}": f"{user.capitalize()} user" for user in USERS}
    along = "harvest_fraction", "Harvesting fraction α"
    return drawn(rivals, frame, "harvester", titles, along=along, lowest=1e-12)


def fraction_study(run: Run, report: Report, circuits: Harvesters, quick: bool) -> list[Claim]:
    """Add outage against α at a fixed rate."""
    fractions = np.arange(0.02, 0.75, 0.04 if quick else 0.01).round(2)
    scenarios = [_scenario({"relay.harvest_fraction": value}) for value in fractions]
    frame = pd.concat(
        [
            scenario_table(one, harvester).assign(harvester=name, harvest_fraction=value)
            for name, harvester in (circuits | {PAPER: linear(PAPER_EFFICIENCY)}).items()
            for value, one in zip(fractions, scenarios, strict=True)
        ],
        ignore_index=True,
    )
    leading = ["harvester", "harvest_fraction"]
    run.csv("fraction.csv", frame[[*leading, *frame.columns[:-2]]])
    worse = frame[_OUTAGES].max(axis=1)
    best = frame.loc[worse.groupby(frame.harvester, sort=False).idxmin(), leading + _OUTAGES]
    report.section(
        "Harvesting time",
        f"The same link at a fixed {scenarios[0].rate_bps_hz:g} bit/s/Hz a user. More harvesting "
        "leaves less time to send, so the SINR needed rises until the power split forbids it.",
        run.figure("fraction", _fraction_figure(frame), "Outage against α at a fixed rate."),
        Table(best, "Where the worse user's outage is least"),
    )
    return [
        incomparable(
            "The harvesting fraction α behind the outage figures",
            measured=best.harvest_fraction.iloc[0],
            why="The paper's text gives no α, and its fixed threshold makes time free. Measured is "
            f"the best α at a fixed rate with {best.harvester.iloc[0]}.",
        )
    ]
