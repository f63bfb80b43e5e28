"""The files, report and printed summary of `cosim optimise`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosim import plot
from cosim.optimising.measures import held_designs, labels, measure, measure_name, model_of, short
from cosim.optimising.optimum import Optimum
from cosim.optimising.sensitivity import CHANGE, SAMPLED_CHANGE
from cosim.outages.model import NOTABLE_SHARE
from cosim.scenarios.model import Scenario
from cosim.wording import percent
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.optimising.scenario_file import scenario_text
from studies.sweep import findings
from studies.sweep.report import circuit_picture, record, settings_table

_MOST_PRINTED_KEYS = 3
_MOST_SHOWN_ROWS = 1000


def _change(optimum: Optimum) -> float:
    return CHANGE if model_of(optimum).is_exact else SAMPLED_CHANGE


def _in_words(optimum: Optimum, frame: pd.DataFrame) -> str:
    value = measure(optimum, frame)[optimum.reference]
    return f"{value:.4g} bit/s/Hz" if optimum.objective == "throughput" else percent(value)


def _findings(optimum: Optimum) -> Iterator[str]:
    row = optimum.table.loc[optimum.reference]
    what = measure_name(optimum)
    baseline = "a circuit designed for peak PCE" if optimum.is_joint else "the scenario as given"
    yield (
        f"At {row.input_dbm:.4g} dBm the {what} is {_in_words(optimum, optimum.table)}, against "
        f"{_in_words(optimum, optimum.baseline)} for {baseline}."
        + (
            f" That is worth {row.gain_db:.2f} dB of input power."
            if np.isfinite(row.gain_db)
            else ""
        )
    )
    if (gains_db := optimum.table.gain_db.round(2)).nunique() > 1:
        yield f"Over all rows the gain runs from {gains_db.min():.2f} to {gains_db.max():.2f} dB."
    if 0.7 * NOTABLE_SHARE < row.overstress_probability <= NOTABLE_SHARE:
        yield "The devices are at their voltage ratings, which they pass in under 1 % of blocks."
    changes = optimum.sensitivity
    changes = changes[((changes.changed_to - changes.value).abs() != 1) | (changes.value % 1 != 0)]
    costliest = changes.groupby("key", sort=False).cost_db.max(skipna=False).head(3)
    if len(costliest):
        named = [
            f"{short(str(name))} ({f'{cost_db:.2f} dB' if np.isfinite(cost_db) else 'the link'})"
            for name, cost_db in costliest.items()
        ]
        yield f"A change of {percent(_change(optimum) - 1)} costs most in {', '.join(named)}."


def _scenario_file(optimum: Optimum) -> str:
    """The reference row's scenario, and the overrides that give the other rows."""
    own = optimum.scenarios[optimum.reference]
    needs = "" if isinstance(own.system, str) else ", with the same --system,"
    lines = [f"# `cosim sweep` on this file{needs} gives a row of optimum.csv.", scenario_text(own)]
    if len(optimum.scenarios) > 1:
        lines.append("# With these options it gives each row in turn.")
        names = [name for name in optimum.table if name in own.keys_in_force()]
        for one in optimum.scenarios:
            keys = one.keys_in_force() | {"sweep.input_dbm": one.sweep.input_dbm[0]}
            power = "sweep.input_dbm" if one.source.power_dbm is None else "source.power_dbm"
            lines.append("# " + " ".join(f"--set {n}={keys[n]!r}" for n in (power, *names)))
    return "\n".join(lines).rstrip() + "\n"


def _design_file(optimum: Optimum, run: Run) -> str:
    from cosim.circuits.rectifier import Rectifier

    scenario = optimum.pair[0][0]
    keys = scenario.harvester
    rectifier = Rectifier(keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=run.runner)
    title = f"{rectifier.name}, optimised for a mean input of {scenario.sweep.input_dbm[0]:g} dBm"
    return rectifier.deck.text(rectifier.parameters(scenario.frequency_hz, keys.parameters), title)


def _side_by_side(optimum: Optimum) -> Table:
    names = [axis.name for axis in optimum.axes]
    names += [*model_of(optimum).columns, *{"throughput_bps_hz"} & set(optimum.table)]
    names += ["overstress_probability"]
    frames = zip(labels(optimum), (optimum.table, optimum.baseline), strict=True)
    columns = {label: one.loc[optimum.reference, names].astype(float) for label, one in frames}
    frame = pd.DataFrame({"Key": [*map(short, names)], **columns})
    return Table(frame, f"At {optimum.table.input_dbm[optimum.reference]:.4g} dBm.")


def _printed(optimum: Optimum) -> Table:
    table = optimum.table
    if len(table) == 1:
        return _side_by_side(optimum)
    names = [*table.columns[: list(table).index("input_dbm") + 1]]
    names += [axis.name for axis in optimum.axes] * (len(optimum.axes) <= _MOST_PRINTED_KEYS)
    is_rate = optimum.objective == "throughput"
    outages = model_of(optimum).columns
    names += [*(["throughput_bps_hz"] if is_rate else outages), "gain_db"]
    section = f"{optimum.pair[0][0].receiver_section}."
    frame = table[names].rename(columns=lambda name: short(name).removeprefix(section))
    return Table(frame, formats={"gain_db": ".2f"} | dict.fromkeys(outages, ".3g"))


def present(optimum: Optimum, given: Scenario, run: Run) -> None:
    """Give `run` the tables, figures, report and summary of `optimum`."""
    scenario, harvester = optimum.pair[0]
    record(run, given, [harvester], optimum.warnings, pd.DataFrame())
    keys = settings_table(run.settings, "Every key in force before the search")
    ranges = {axis.name: list(axis.choices or (axis.low, axis.high)) for axis in optimum.axes}
    run.settings |= {"vary": ranges, "objective": optimum.objective}
    held = held_designs(optimum)
    run.csv("optimum.csv", optimum.table)
    run.csv("baseline.csv", optimum.baseline)
    run.csv("sensitivity.csv", optimum.sensitivity)
    run.csv("designs.csv", held)
    run.files["optimum.toml"] = _scenario_file(optimum).encode()
    if optimum.is_joint:
        run.files["design.cir"] = _design_file(optimum, run).encode()

    lines, system = list(_findings(optimum)), scenario.describe()
    run.report = report = Report(
        "Most throughput" if optimum.objective == "throughput" else "Least outage",
        f"Choosing {', '.join(short(axis.name) for axis in optimum.axes)}, for "
        f"{system[0].lower()}{system[1:]}, powered by {harvester.name}",
    )
    fair = (
        "The baseline has the same keys of the circuit chosen for the most DC power at the mean "
        "input, under the same ratings, and then the same keys of the link optimised for it."
    )
    report.section("Findings", lines, fair if optimum.is_joint else None, _side_by_side(optimum))
    if len(optimum.table) > 1:
        caption = "Each row's own optimum. Values are left out where the link nearly always fails."
        data = ["optimum.csv", "baseline.csv"]
        report.section(
            "Row by row",
            run.figure("optimum", drawn(plot.optimum, optimum), caption, data=data),
            Table(optimum.table.head(_MOST_SHOWN_ROWS), "As in optimum.csv", folded=True),
        )
    caption = "The two designs for the dotted power, held as they are while the power changes."
    report.section(
        "At other powers",
        run.figure("designs", drawn(plot.optimum_designs, optimum, held=held), caption),
        circuit_picture(scenario, harvester, run) if optimum.is_joint else None,
        settings_table(harvester.settings, "The converter as it was simulated", folded=True),
    )
    if len(optimum.sensitivity):
        caption = (
            f"Each key alone is moved by a factor of {_change(optimum):g}, and a whole number by "
            "one. A bar is missing past a key's limit, and where no power makes up for the change."
        )
        report.section(
            "Sensitivity",
            run.figure("sensitivity", drawn(plot.sensitivity, optimum), caption),
            Table(optimum.sensitivity, "As in sensitivity.csv", folded=True),
        )
    report.section("What is assumed ideal", list(findings.assumptions(scenario, harvester)))
    searched = pd.DataFrame([(axis.name, axis.low, axis.high) for axis in optimum.axes])
    searched.columns = pd.Index(["Key", "From", "To"])
    report.section("Scenario", Table(searched, "The ranges searched"), keys)
    run.summary += [_printed(optimum), *lines]
