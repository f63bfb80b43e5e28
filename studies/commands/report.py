"""`cosim report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError, RunError
from studies.book.chapters import Chapter, all_names
from studies.frame import options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


def _chosen(only: str | None) -> list[str]:
    names = all_names()
    wanted = names if only is None else [name.strip() for name in only.lower().split(",")]
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"there is no study {unknown[0]!r}; choose from {', '.join(names)}")
    return [name for name in names if name in wanted]


def _default_out(quick: bool, **_: object) -> Path:
    return Path("results", "report-quick" if quick else "report")


@command(
    writes="claims.csv studies.csv figures.csv claims.tex report.tex",
    default_out=_default_out,
    figure_format=options.FigureFormat.pdf,
)
def report(
    run: "Run",
    quick: options.Quick = False,
    only: Annotated[
        str | None, typer.Option(metavar="NAME,…", help="These studies; all by default.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Every study in one report, with one ledger of claims. A second run resumes the first.

    The default folder is results/report, or results/report-quick.
    """
    from studies.book.binding import bind
    from studies.book.making import make, reserve

    vector = "svg" if run.figure_format == "svg" else "pdf"  # PNG is always saved too.
    chapters = [Chapter(name, quick, seed, vector) for name in _chosen(only)]
    run.settings |= {"quick": quick, "studies": [chapter.name for chapter in chapters]}
    for chapter in chapters:
        reserve(chapter, run.out / chapter.name)
    outcomes = [make(chapter, run.out / chapter.name, run.runner) for chapter in chapters]
    bind(run, outcomes, quick)
    if failed := [one for one in outcomes if one.status == "failed"]:
        names = ", ".join(one.chapter.name for one in failed)
        run.failure = RunError(
            f"the report lacks {names}, which failed. Running it again keeps the rest"
        )
        run.failure.__cause__ = failed[0].error
