"""`cosim study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.book.chapters import STUDIES, Chapter
from studies.frame import options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


def _known(name: str) -> str:
    if (name := name.lower()) not in STUDIES:
        raise InputError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    return name


@command(
    writes="",
    default_out=lambda name, **_: Path("results", _known(name)),
    run_name=lambda name, **_: Chapter(_known(name)).command,
)
def study(
    run: "Run",
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of: {', '.join(STUDIES)}.")],
    quick: options.Quick = False,
    seed: options.Seed = 0,
) -> None:
    """Make a paper's figures, and test its claims. The default folder is results/NAME."""
    Chapter(_known(name), quick, seed, run.figure_format).write(run)
