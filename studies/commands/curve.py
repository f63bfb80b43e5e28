"""`cosim curve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cosim.errors import InputError
from studies.frame import options, table_options
from studies.frame.command import command
from studies.frame.options import option

if TYPE_CHECKING:
    from studies.frame.run import Run

_FORMULAS = "linear,logistic,piecewise-linear,polynomial,polynomial-dbm,rational"
_SIMULATED_FROM_DBM = 10


@command(writes="curve.csv formulas.csv harvester_curve.py harvester_curve.m curve")
def curve(
    run: "Run",
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[HARVESTER]",
            help="A scenario, a built-in's name, a SPICE file or a table; else the default's.",
        ),
    ] = None,
    input_dbm: Annotated[str, option("LIST", "The powers to tabulate and fit.")] = "-30:0:0.5",
    frequency_hz: Annotated[float | None, option("F", "The carrier; else the scenario's.")] = None,
    overrides: options.Overrides = None,
    formulas: Annotated[str, option("NAME,…", "Those to fit.")] = _FORMULAS,
    order: Annotated[int, option("N", "The polynomials' degree, and the straight pieces.")] = 3,
    baseline: Annotated[
        list[str] | None, option("[NAME=]M,A,B", "A published logistic set, in W, 1/W and W.")
    ] = None,
    trace_dbm: Annotated[
        float | None, option("P", "Also write a trace, fading about this mean.")
    ] = None,
    trace_file: Annotated[
        Path | None, option("FILE", "Or one from this table of time_s and input_dbm.")
    ] = None,
    duration_s: Annotated[float | None, option("S", "Of the trace; 60 by default.")] = None,
    step_s: Annotated[float | None, option("S", "Of the trace; 0.01 by default.")] = None,
    doppler_hz: Annotated[float | None, option("F", "Of the trace; 1 by default.")] = None,
    rician_k: Annotated[float | None, option("K", "Of the trace; 0 by default.")] = None,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Write a harvester as a table, as fitted formulas for Python and MATLAB, and as a trace."""
    import cosim
    import link
    from cosim.lists import as_values
    from cosim.scenarios.harvester import source_key
    from studies.circuits.curve_report import report_curve, report_trace

    given = {"duration_s": duration_s, "step_s": step_s, "doppler_hz": doppler_hz}
    drawn: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if (trace_dbm is None and (drawn or rician_k is not None)) or (
        trace_file and trace_dbm is not None
    ):
        raise InputError(
            "--duration-s, --step-s, --doppler-hz and --rician-k go with --trace-dbm, "
            "and --trace-file without it"
        )
    if (column or rows) and not trace_file:
        raise InputError(
            "--column and --rows choose from --trace-file. For a harvester's table, give --set "
            "harvester.table_columns.NAME=HEADER or harvester.table_rows.HEADER=VALUE"
        )
    traced = trace_file or trace_dbm
    if traced is not None:
        run.reserve("trace.csv trace.txt trace")
    baselines = {}
    for number, text in enumerate(baseline or (), 1):
        name, _, values = text.rpartition("=")
        baselines[name.strip() or f"set {number}"] = as_values("--baseline", values)

    is_scenario = source is not None and source.lower().endswith(".toml")
    named = {} if source is None or is_scenario else {f"harvester.{source_key(source)}": source}
    carrier = {} if frequency_hz is None else {"frequency_hz": frequency_hz}
    scenario = cosim.Scenario.from_file(source if is_scenario else None, named | carrier)
    scenario = scenario.with_overrides(overrides or ())
    # Whole decades, as in a sweep, whose cached curve this then is.
    top_dbm = 30 if traced is not None else -(-max(as_values("input_dbm", input_dbm)) // 10) * 10
    harvest = cosim.harvester(
        scenario, highest_dbm=min(max(top_dbm, _SIMULATED_FROM_DBM), 30), **run.runner.keywords
    )
    run.read([*harvest.files, *[Path(str(source))] * is_scenario, *filter(None, [trace_file])])
    run.settings |= {"frequency_hz": scenario.frequency_hz, "input_dbm": input_dbm, "order": order}
    run.settings |= {
        key: value
        for key, value in scenario.keys_in_force().items()
        if key.startswith(("harvester.", "waveform."))
    }
    fits = cosim.fit_curve(harvest, input_dbm, formulas=formulas, order=order, baselines=baselines)
    report_curve(run, fits, harvest.notes)
    if traced is not None:
        chosen = table_options.table_keywords(column, rows)
        fading = link.Rician(rician_k or 0.0)
        run.settings["trace"] = {"input_dbm": traced, "rician_k": rician_k, **drawn, **chosen}
        report_trace(
            run, cosim.power_trace(harvest, traced, fading=fading, seed=seed, **drawn, **chosen)
        )
