"""`cosim validate`."""

from typing import TYPE_CHECKING

from studies.book.chapters import VALIDATE, Chapter
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="")
def validate(run: "Run") -> None:
    """Test the source paper's harvester claims, and check the solvers against each other."""
    Chapter(VALIDATE, figure_format=run.figure_format).write(run)
