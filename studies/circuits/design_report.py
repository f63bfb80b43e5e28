"""The files and the report of `cosim design`."""

from collections.abc import Sequence

from cosim import plot
from cosim.circuits.rectifier import Rectifier
from cosim.designing.converter import size_converter
from cosim.designing.design import Design
from cosim.errors import INPUT_ERRORS
from cosim.wording import capitalised, percent
from link.units import w_to_dbm
from netlists.converter import Boost
from netlists.steady.plain import plain_bench
from studies.circuits.harvest_report import DEFINITIONS
from studies.circuits.schematic import schematic
from studies.frame.figures import drawn
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

_MOST_CURVES = 6
_FORMATS = {"pce": ".2%", "efficiency": ".1%", "stress": ".2f"}


def _surroundings(run: Run, design: Design, engine: str) -> Picture:
    figure = drawn(plot.design, design, engine=engine, runner=run.runner)
    caption = (
        "The design at other powers and frequencies, with no check by a second solver. Shading "
        "marks over-stressed devices."
    )
    return run.figure("design", figure, caption)


def report_design(
    run: Run, rectifier: Rectifier, design: Design, engine: str, *, faded: bool, is_mean: bool
) -> None:
    bench, point, table, rows = design.bench, design.point, design.table(), design.conditions
    run.files["design.cir"] = design.text.encode()
    run.files["bench.cir"] = plain_bench(bench, "design.cir", design.subckt, design.nodes).encode()
    run.csv("design.csv", table)
    run.warnings += design.warnings
    measure, where = "mean PCE under fading" if faded else "PCE", ""
    if len(rows) > 1:
        measure = f"{'average' if is_mean else 'worst'} {measure}"
        where = f" and {quantity(bench.frequency_hz, 'Hz')}"
    headline = (
        f"{capitalised(measure)} {design.pce:.1%} into {quantity(bench.load_ohm, 'Ω')}. At "
        f"{w_to_dbm(bench.input_w):.4g} dBm{where} the output is {quantity(point.output_w, 'W')} "
        f"at {quantity(point.output_v, 'V')}."
    )
    if "outage" in rows:
        headline = f"Worst outage {percent(rows.outage.max())}. {headline}"
    if design.match:
        headline += f" A match was put in front. From the antenna, it is {design.match}."
    chosen = Table(
        table[[n for n in ("stages", *design.varied) if n in table]].head(1).melt(var_name="name"),
        "The values chosen",
        {"value": ".5g"},
    )
    shown = rows.filter(["frequency_hz", "input_dbm", "pce", "output_v", "stress", "outage"])
    conditions = Table(shown, "Each condition", _FORMATS) if len(rows) > 1 else None
    trials = None
    if len(design.trials) > 1 and "match" in design.trials:
        trials = Table(design.trials[["match", "pce", "stress"]], "Each match tried", _FORMATS)
    elif len(design.trials) > 1:
        trials = Table(design.trials, "Each stage count tried", _FORMATS)
    run.summary += filter(None, [trials if design.match else None, chosen, conditions, headline])
    bands = ", ".join(quantity(hz, "Hz") for hz in rows.frequency_hz.unique()[:_MOST_CURVES])
    run.report = Report(f"Design of {rectifier.name}", bands)
    run.report.section(
        "Rectifier",
        headline,
        schematic(run, rectifier, design.parameters),
        chosen,
        conditions,
        _surroundings(run, design, engine),
        trials,
        [
            "design.cir holds the circuit with its models; `ngspice -b bench.cir` checks it.",
            "The search climbs from the deck's own values, and looks further only while much of "
            "the power is reflected. It proves no global optimum.",
            *DEFINITIONS[:2],
        ],
    )


def report_converter(
    run: Run, design: Design, output_v: float, inductors_h: Sequence[float]
) -> None:
    """Size the converter. Where none can follow the rectifier, that is only a warning."""
    point = design.point
    try:
        table = size_converter(
            point.output_v,
            point.output_v * point.output_a,
            output_v=output_v,
            inductors_h=inductors_h,
            runner=run.runner,
        )
    except INPUT_ERRORS as error:
        run.warnings.append(f"no converter was designed: {error}")
        return
    best = table.iloc[0]
    boost = Boost.from_settings(dict(best))
    run.files["converter.cir"] = boost.text().encode()
    run.csv("converter.csv", table)
    chain_pce = best["efficiency"] * point.output_w / design.bench.input_w
    headline = (
        f"With {quantity(boost.inductor_h, 'H')} the converter passes {best['efficiency']:.1%} "
        f"of that to {output_v:g} V, which is {chain_pce:.1%} of the RF power."
        if best["efficiency"] > 0
        else f"The converter takes more than that to run, so nothing reaches {output_v:g} V."
    )
    run.summary.append(headline)
    shown = table[
        ["inductor_h", "efficiency", "nmos_width_m", "pmos_width_m", "on_s", "off_s", "period_s"]
    ]
    assert run.report is not None
    run.report.section(
        "Converter",
        headline,
        Table(shown, "The best switches and timing for each inductor", _FORMATS),
        "converter.cir holds the first row, and serves as a scenario's converter.",
    )
