"""`cosim study`."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.errors import InputError
from studies.book.chapters import STUDIES, Chapter
from studies.frame import options


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of: {', '.join(STUDIES)}.")],
    quick: options.Quick = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results; results/NAME by default."),
    ] = None,
    figure_format: options.Format = options.FigureFormat.png,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
) -> None:
    """Make a paper's figures, and test its claims."""
    from studies.frame.run import start_run

    if (name := name.lower()) not in STUDIES:
        raise InputError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    chapter = Chapter(name, quick, seed, figure_format.value)
    with start_run(
        chapter.command,
        out or Path("results", name),
        figure_format=figure_format,
        jobs=jobs,
        no_cache=no_cache,
        scheduler=scheduler,
        seed=seed,
    ) as run:
        chapter.write(run)
