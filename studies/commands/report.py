"""`cosim report`."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.errors import InputError
from studies.book.chapters import Chapter, all_names
from studies.frame import options


def _chosen(only: str | None) -> list[str]:
    names = all_names()
    wanted = names if only is None else [name.strip() for name in only.lower().split(",")]
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"there is no study {unknown[0]!r}; choose from {', '.join(names)}")
    return [name for name in names if name in wanted]


def report(
    quick: options.Quick = False,
    only: Annotated[
        str | None, typer.Option(metavar="NAME,…", help="These studies; all by default.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="results/report by default, or results/report-quick."),
    ] = None,
    figure_format: options.Format = options.FigureFormat.pdf,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
) -> None:
    """Every study in one report, with one ledger of claims. A second run resumes the first."""
    from studies.book.binding import bind
    from studies.book.making import make
    from studies.frame.run import start_run

    names, out = _chosen(only), out or Path("results", "report-quick" if quick else "report")
    vector = "svg" if figure_format == "svg" else "pdf"  # PNG is always saved too.
    with start_run(
        "report", out, jobs=jobs, no_cache=no_cache, scheduler=scheduler, seed=seed
    ) as run:
        run.settings |= {"quick": quick, "studies": names}
        outcomes = [
            make(Chapter(name, quick, seed, vector), out / name, run.runner) for name in names
        ]
        bind(run, outcomes, quick)
    if failed := [one.chapter.name for one in outcomes if one.status == "failed"]:
        raise RuntimeError(
            f"the report lacks {', '.join(failed)}, which failed. Running it again keeps the rest"
        )
