"""The options that commands have in common, as annotations for their parameters."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class FigureFormat(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


def option(metavar: str, text: str) -> Any:
    """An option that is named after its parameter."""
    return typer.Option(metavar=metavar, help=text)


Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
Format = Annotated[
    FigureFormat,
    typer.Option("--format", case_sensitive=False, help="Save figures in this format beside PNG."),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, metavar="N", help="Cores to use; all by default.")
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]
IgnoreRatings = Annotated[
    bool, typer.Option("--ignore-ratings", help="Allow devices past their voltage ratings.")
]
Quick = Annotated[bool, typer.Option("--quick", help="Fewer draws and coarser grids.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Seed of the random draws.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as relay.antennas=4."),
]
