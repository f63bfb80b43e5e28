"""The files and the report of `cosim design`."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier
from cosim.designing.converter import size_converter
from cosim.designing.design import Design
from cosim.errors import INPUT_ERRORS
from link.units import from_db, w_to_dbm
from netlists.converter import Boost
from netlists.steady.plain import plain_bench
from studies.circuits.harvest_report import DEFINITIONS
from studies.circuits.schematics import schematic
from studies.frame.figures import new_figure
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

_FORMATS = {"pce": ".2%", "efficiency": ".1%", "stress": ".2f"}


def _surroundings(run: Run, design: Design, engine: str) -> Picture:
    bench = design.bench
    by_power = [
        replace(bench, input_w=w) for w in (bench.input_w * from_db(np.arange(-18, 9))).tolist()
    ]
    by_frequency = []
    for frequency_hz in (bench.frequency_hz * np.linspace(0.85, 1.15, 31)).tolist():
        with contextlib.suppress(*INPUT_ERRORS):  # An antenna's file may not reach so far.
            by_frequency.append(replace(bench, frequency_hz=frequency_hz))
    figure, panels = new_figure(2, sharey=True)
    for axes, benches, x, label in [
        (
            panels[0],
            by_power,
            w_to_dbm([b.input_w for b in by_power]),
            "Available input power (dBm)",
        ),
        (
            panels[1],
            by_frequency,
            np.array([b.frequency_hz / 1e6 for b in by_frequency]),
            "Frequency (MHz)",
        ),
    ]:
        points = Engine(engine, run.runner).solve(benches)
        axes.plot(x, [100 * p.output_w / b.input_w for p, b in zip(points, benches, strict=True)])
        fine = np.linspace(x[0], x[-1], 1000)
        stressed = (np.interp(fine, x, [point.stress for point in points]) > 1).tolist()
        axes.fill_between(fine, 0, 100, where=stressed, color="C1", alpha=0.12, linewidth=0)
        axes.set(xlabel=label, ylim=(0, 100))
    panels[0].set_ylabel("PCE (%)")
    caption = (
        "The design away from its power and its frequency. Shading marks over-stressed devices."
    )
    return run.figure("design", figure, caption)


def report_design(
    run: Run, rectifier: Rectifier, design: Design, engine: str, *, faded: bool
) -> None:
    bench, point, table = design.bench, design.point, design.table()
    run.files["design.cir"] = design.text.encode()
    run.files["bench.cir"] = plain_bench(
        bench, "design.cir", design.subckt, rectifier.deck.nodes
    ).encode()
    run.csv("design.csv", table)
    run.warnings += design.warnings
    headline = (
        f"{'Mean PCE under fading' if faded else 'PCE'} {design.pce:.1%} into "
        f"{quantity(bench.load_ohm, 'Ω')}. At {w_to_dbm(bench.input_w):.4g} dBm the output is "
        f"{quantity(point.output_w, 'W')} at {quantity(point.output_v, 'V')}."
    )
    chosen = Table(
        table[[n for n in ("stages", *design.varied) if n in table]].melt(var_name="name"),
        "The values chosen",
        {"value": ".5g"},
    )
    run.summary += [chosen, headline]
    run.report = Report(f"Design of {rectifier.name}", quantity(bench.frequency_hz, "Hz"))
    run.report.section(
        "Rectifier",
        headline,
        schematic(run, rectifier.built_in, rectifier.deck, design.parameters),
        chosen,
        _surroundings(run, design, engine),
        Table(design.trials, "Each stage count tried", _FORMATS)
        if len(design.trials) > 1
        else None,
        [
            "design.cir holds the circuit with its models; `ngspice -b bench.cir` checks it.",
            "The search is local: it climbs from the deck's own values, and looks further only "
            "while much of the power is reflected.",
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
    boost = Boost.among(dict(best))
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
