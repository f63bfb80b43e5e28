"""The files, report and printed summary of a sweep."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import netlists
from cosim.cache import source_digest
from cosim.cache_values import remembered
from cosim.harvesters.base import Harvester
from cosim.harvesters.described import ScenarioHarvester
from cosim.scenarios.model import Scenario
from cosim.sweeping.analysis import SweepAnalysis
from cosim.sweeping.checks import FEWEST_FAILURES
from cosim.wording import percent, quantity
from link.units import dbm_to_w, w_to_dbm
from studies.frame.report import Picture, Report, Table
from studies.frame.run import Run
from studies.sweep import findings


def _harvester_table(analysis: SweepAnalysis) -> pd.DataFrame:
    """The curve's samples, in a form that can be read back as a harvester table."""
    samples = dict(analysis.harvester.samples)
    input_w = samples.pop("input_w", dbm_to_w(np.arange(-60, 30.5, 0.5)))
    output_w = samples.pop("output_w", analysis.harvester(input_w))
    curve = {"input_dbm": w_to_dbm(input_w).round(9), "output_w": output_w}
    return pd.DataFrame({**curve, "pce": output_w / input_w, **samples})


def _needs_table(analysis: SweepAnalysis) -> Table:
    by_model = {name: rows.reset_index() for name, rows in analysis.required.groupby("model")}
    own = by_model[analysis.harvester.kind]
    columns = {
        "User": own.user,
        "Outage": own.target_outage.map(percent),
        "Input (dBm)": own.input_dbm,
    }
    formats = {"Input (dBm)": ".2f", "Range (m)": ".1f"}
    if "input_dbm_low" in own:
        columns["± (dB)"], formats["± (dB)"] = (own.input_dbm_high - own.input_dbm_low) / 2, ".2f"
    columns["Range (m)"] = own.range_m
    if "source_dbm" in own:
        columns["Source (dBm)"], formats["Source (dBm)"] = own.source_dbm, ".2f"
    for name in analysis.simple_models:
        header = f"{name.capitalize()} off (dB)"
        columns[header], formats[header] = by_model[name].error_db, "+.2f"
    caption = "The mean input power that each outage needs; a dash where none gives it."
    if analysis.simple_models:
        caption += " A model that is off by a negative figure promises too much."
    return Table(pd.DataFrame(columns), caption, formats)


def _as_toml(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, tuple) and value and isinstance(value[0], float):
        steps = np.diff(value)
        if len(value) > 3 and steps[0] and np.allclose(steps, steps[0]):
            return f'"{value[0]:g}:{value[-1]:g}:{steps[0]:g}"'
    return json.dumps(value, ensure_ascii=False, default=repr)


def settings_table(settings: Mapping[str, Any], caption: str, folded: bool = False) -> Table | None:
    """Keys and their values as TOML would have them."""
    rows = [(key, _as_toml(value)) for key, value in settings.items()]
    return (
        Table(pd.DataFrame(rows, columns=["Key", "Value"]), caption, folded=folded)
        if rows
        else None
    )


def record(
    run: Run,
    scenario: Scenario,
    harvesters: Iterable[ScenarioHarvester],
    warnings: Iterable[str],
    monte_carlo: pd.DataFrame,
) -> None:
    """Give `run` what every kind of sweep has: its inputs, settings, warnings and check."""
    run.settings = scenario.keys_in_force()
    run.warnings += warnings
    for harvester in harvesters:
        run.read(harvester.files)
        if harvester.kind == "function":
            run.settings = {k: v for k, v in run.settings.items() if not k.startswith("harvester.")}
        if "engine" in harvester.samples and "ngspice" not in run.versions:
            run.versions["ngspice"] = netlists.ngspice_version()
    if len(monte_carlo):
        run.csv("monte_carlo.csv", monte_carlo)


def circuit_picture(scenario: Scenario, harvester: Harvester, run: Run) -> Picture | None:
    """The schematic of a built-in rectifier, with the values that were simulated."""
    keys = scenario.harvester
    is_built_in = keys.model == "circuit" and keys.circuit.lower() in netlists.BUILT_IN
    if not is_built_in or harvester.kind == "function":
        return None
    from cosim.circuits.rectifier import Rectifier
    from studies.circuits.schematic import schematic

    rectifier = Rectifier(keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=run.runner)
    parameters = rectifier.parameters(scenario.frequency_hz, keys.parameters)
    return schematic(run, rectifier, parameters)


def present(
    analysis: SweepAnalysis, run: Run, extra: tuple[str, Table, Picture] | None = None
) -> None:
    """Give `run` the tables, figures, report and summary of `analysis`, with an `extra` section."""
    scenario, model, harvester = analysis.scenario, analysis.model, analysis.harvester
    record(run, scenario, [harvester], analysis.warnings, analysis.monte_carlo)
    run.csv("outage.csv", analysis.outage)
    run.csv("required.csv", analysis.required)
    run.csv("harvester.csv", _harvester_table(analysis))
    if analysis.simple_models:
        run.csv("comparison.csv", analysis.comparison)
    if (rival := scenario.rival()) and analysis.other_access is not None:
        run.csv(f"{rival.name}.csv", analysis.other_access)

    needs, check = _needs_table(analysis), findings.check(analysis.monte_carlo)
    own, limits, charts = remembered(
        run.runner,
        lambda: (
            list(model.findings(harvester, analysis.outage)),
            list(findings.limits(analysis)),
            list(model.charts(harvester, analysis.outage)),
        ),
        analysis,
        source_digest(("studies/sweep",)),
    )
    verdicts = [
        *own,
        *findings.misses(analysis),
        *findings.model_errors(analysis),
        *findings.floors(analysis),
        *limits,
    ]
    run.report = report = Report(
        "Outage against input power",
        f"{scenario.describe()} powered by {harvester.name}, "
        f"at {quantity(scenario.frequency_hz, 'Hz')}",
    )
    report.section("Findings", [*findings.needs(analysis), *verdicts], needs)
    caption = f"Outage against {model.input_meaning}."
    if check:
        caption += (
            f" Circles are the Monte Carlo's, where it saw {FEWEST_FAILURES} failures or more."
        )
    report.section(
        "Outage",
        run.plot("outage", "sweep", analysis, caption),
        check,
        Table(analysis.outage, "The values, as in outage.csv", folded=True),
    )
    if extra:
        report.section(*extra)
    if model.metrics:
        name, caption = model.metrics_name, model.metrics_caption
        report.section(
            name.capitalize(), run.plot(name, "metrics", analysis, caption, ["outage.csv"])
        )
    for chart in charts:
        run.csv(f"{chart.name}.csv", chart.table)
        if chart.panels:
            report.section(chart.heading, run.plot(chart.name, "chart", chart, chart.caption))
        else:
            report.section(chart.heading, Table(chart.table, chart.caption))
    caption = "The harvester's DC output and efficiency against the RF power of one block."
    report.section(
        "Harvester",
        run.plot("harvester", "harvester", analysis, caption),
        list(findings.harvester_facts(analysis)),
        circuit_picture(scenario, harvester, run),
        settings_table(harvester.settings, "The converter as it was simulated", folded=True),
    )
    report.section(
        "What is assumed ideal", list(findings.assumptions(scenario, harvester, analysis.settle_s))
    )
    report.section("Scenario", settings_table(run.settings, "Every key in force"))

    run.summary += [
        f"{harvester.name} at {quantity(scenario.frequency_hz, 'Hz')}, peak efficiency "
        f"{percent(harvester.peak()[1])}; range from {scenario.eirp_dbm:g} dBm "
        "EIRP",
        needs,
        *verdicts,
        *filter(None, [check]),
    ]
    if extra:
        run.summary += [extra[1].caption, extra[1]]
