"""`cosim ber`: a link's bit error rate, simulated or from a recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.frame import options, table_options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


def _name(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="NAME", help=help)


@command(writes="ber.csv ber constellation")
def ber(
    run: "Run",
    link_file: Annotated[
        Path | None,
        typer.Argument(metavar="[LINK.toml]", help="Without one, every key has its default."),
    ] = None,
    modulation: Annotated[
        str | None, _name("bpsk, qpsk (default), 8psk, 8qam, 16qam, 64qam or 256qam.")
    ] = None,
    channel: Annotated[
        str | None,
        _name(
            "awgn (default), rayleigh, rician, nakagami; with OFDM, tdl-a to e, epa, eva, etu; "
            "with an equaliser, proakis-a, proakis-b (its default), proakis-c, complex-multipath."
        ),
    ] = None,
    equaliser: Annotated[str | None, _name("Equalise a single carrier with this.")] = None,
    ebn0_db: Annotated[
        str | None, typer.Option(metavar="LIST", help="Eb/N0: a,b,c or first:last:step.")
    ] = None,
    bits: Annotated[
        str | None,
        typer.Option(metavar="N", help="Bits at each point. Without it, stop on confidence."),
    ] = None,
    overrides: options.Overrides = None,
    record: Annotated[
        float | None,
        typer.Option(metavar="DB", help="Also write a burst at this Eb/N0 as SigMF recordings."),
    ] = None,
    score: Annotated[
        Path | None,
        typer.Option(metavar="RECORDING", help="Count the errors in a SigMF recording instead."),
    ] = None,
    symbols: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What was sent, as SigMF or CSV, for --score."),
    ] = None,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Bit error rate against Eb/N0 or input RF power, with intervals and theory."""
    from cosim.links.error_rates import analyse_ber
    from cosim.links.reading import read_link
    from cosim.scenarios.fading import gains_tables

    if score is None and symbols is not None:
        raise InputError("--symbols goes with --score RECORDING")
    if symbols is None and (column or rows):
        raise InputError("--column and --rows choose from the table of --symbols")
    if score is not None and (record, ebn0_db, bits) != (None, None, None):
        raise InputError("--score counts the whole recording: drop --record, --ebn0-db and --bits")
    named = {
        "modulation": modulation,
        "channel.model": channel,
        "equaliser.name": equaliser,
        "sweep.ebn0_db": ebn0_db,
        "stop.bits": bits,
    }
    changes = [f"{key}={value}" for key, value in named.items() if value is not None]
    changes = [*(overrides or ()), *changes]
    if score is not None:
        from cosim.links import scoring
        from studies.links.report import present_score

        chosen = table_options.table_keywords(column, rows)
        present_score(scoring.score(score, symbols, link_file, changes, **chosen), run)
        run.settings |= chosen
    else:
        keys = read_link(link_file, changes)
        if record is not None:
            from cosim.links import scoring

            run.reserve("transmitted.sigmf received.sigmf symbols.sigmf channel.sigmf")
            run.files |= scoring.record(keys, record, seed=seed)
        run.read(gains_tables(keys.settings()))
        analysis = analyse_ber(keys, run.runner, seed)
        from studies.links.report import present

        present(analysis, run)
    run.read([link_file] if link_file else [])
