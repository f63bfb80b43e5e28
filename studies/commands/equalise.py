"""`cosim equalise`: train an equaliser on a recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options, table_options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(
    writes="ber.csv decisions.csv equaliser.safetensors equalised",
    without=("jobs", "no_cache", "scheduler"),
)
def equalise(
    run: "Run",
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="What was received, as SigMF.")
    ],
    symbols: Annotated[
        Path, typer.Argument(metavar="SYMBOLS", help="The known symbols, as SigMF or CSV.")
    ],
    equaliser: Annotated[
        str, typer.Option(metavar="NAME", help="Such as mmse, dfe or mlp.")
    ] = "neural-viterbi",
    modulation: Annotated[
        str, typer.Option(metavar="NAME", help="Such as 8psk or 16qam.")
    ] = "qpsk",
    training_symbols: Annotated[
        int | None, typer.Option(metavar="N", help="Known symbols to train on; half by default.")
    ] = None,
    samples_per_symbol: Annotated[
        int, typer.Option(metavar="N", help="Above 1, a root-raised-cosine filter comes first.")
    ] = 1,
    rolloff: Annotated[float, typer.Option(help="Of that filter.")] = 0.35,
    track: Annotated[
        bool, typer.Option("--track", help="Keep adapting after training: lms, nlms, rls or cma.")
    ] = False,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Train an equaliser on a recording's known symbols, and decide the others."""
    from cosim.equalisation.recorded import equalise_recording
    from learning.equalisers.factory import make_equaliser
    from link.waveforms.pulses import RootRaisedCosine
    from studies.links.equalised_recording import present

    chosen = make_equaliser(equaliser, modulation, seed, **({"track": True} if track else {}))
    pulse = None if samples_per_symbol == 1 else RootRaisedCosine(rolloff, samples_per_symbol)
    result = equalise_recording(
        recording,
        symbols,
        chosen,
        training_symbols=training_symbols,
        pulse=pulse,
        **table_options.table_keywords(column, rows),
    )
    run.settings |= {"samples_per_symbol": samples_per_symbol, "rolloff": rolloff}
    run.settings |= table_options.table_keywords(column, rows)
    present(result, run)
