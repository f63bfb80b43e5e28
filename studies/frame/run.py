"""One run of a command: it collects results in memory, and writes them all when it succeeds."""

import contextlib
import fnmatch
import importlib.metadata
import platform
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cosim.cluster import on_cluster
from cosim.runner import Runner
from studies.frame import console, folder
from studies.frame.report import Picture, Report, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECORDED_PACKAGES = ("swipt-cosim", "numpy", "scipy", "pandas", "numba", "matplotlib", "PySpice")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it as text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


@dataclass
class Run:
    runner: Runner
    figure_format: str = "png"
    out: Path = field(default_factory=Path)
    named: Sequence[Path] = ()
    """The files that the command line names, which no result may replace."""
    reserved: list[str] = field(default_factory=list)
    """Patterns for all that the run may write."""
    report: Report | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Every setting in force, for `run.json`."""
    versions: dict[str, str] = field(default_factory=dict)
    """Versions for `run.json`. A command that used ngspice adds it."""
    warnings: list[str] = field(default_factory=list)
    """Shown in the terminal, at the top of the report and in `run.json`."""
    summary: list[str | Table] = field(default_factory=list)
    """What to print at the end."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What to write, by file name."""
    inputs: dict[Path, str] = field(default_factory=dict)
    figures: dict[str, "Figure"] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)
    """The files that each figure is drawn from, by its name."""
    failure: Exception | None = None
    """Why the command fails, although it has results to write."""

    def reserve(self, names: str) -> None:
        """Say what the run may write, before it computes. A user's file in the way is refused.

        `names` holds file names or shell patterns, with spaces between them. One without a suffix
        is a figure.
        """
        formats = dict.fromkeys(("png", self.figure_format))
        patterns = [
            pattern
            for name in names.split()
            for pattern in ([name] if "." in name else [f"{name}.{kind}" for kind in formats])
        ]
        folder.reserve(self.out, patterns, self.named)
        self.reserved += patterns

    def read(self, paths: Iterable[Path]) -> None:
        """Record input files with their hashes. No result overwrites one."""
        self.inputs.update({path.absolute(): folder.file_digest(path) for path in paths})

    def csv(self, name: str, frame: pd.DataFrame) -> None:
        frame = frame.rename(columns=_inert)
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            frame[column] = frame[column].map(_inert)
        self.files[name] = frame.to_csv(index=False, lineterminator="\n").encode(errors="replace")

    def figure(
        self, name: str, figure: "Figure", caption: str, data: Iterable[str] = ()
    ) -> Picture:
        """Save a figure as `name` with each format's suffix, and return it for the report.

        `data` names the files that hold its numbers, where those are not in `name`.csv.
        """
        from studies.frame.figures import render

        for file_format in dict.fromkeys(("png", self.figure_format)):
            self.files[f"{name}.{file_format}"] = render(figure, file_format)
        self.figures[name], self.sources[name] = figure, list(data)
        return Picture(self.files[f"{name}.png"], caption, name)

    def publish(self, command: str, seed: int | None, started: float) -> None:
        """Write the files, the report and `run.json`. `started` is by `time.perf_counter`."""
        versions = {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
        versions |= {"Python": platform.python_version(), **self.versions}
        if self.report is not None:
            footer = ", ".join(f"{name} {version}" for name, version in versions.items())
            html = self.report.html(self.warnings, f"Made by cosim {command}: {footer}.")
            self.files["report.html"] = html.encode(errors="replace")
        record = {
            "command": command,
            "arguments": sys.argv[1:],
            "inputs": [{"path": path, "sha256": digest} for path, digest in self.inputs.items()],
            "settings": self.settings,
            "seed": seed,
            "versions": versions,
            "warnings": self.warnings,
            "seconds": round(time.perf_counter() - started, 3),
        }
        for name in self.files if self.reserved else ():
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in self.reserved):
                message = f"{name} is not reserved: add it to what `cosim {command}` writes"
                warnings.warn(message, stacklevel=1)
        folder.publish(self.out, self.files, record, [*self.inputs, *self.named])


@contextlib.contextmanager
def start_run(
    command: str,
    out: Path,
    *,
    writes: str | None = None,
    named: Sequence[Path] = (),
    figure_format: str = "png",
    jobs: int | None = None,
    no_cache: bool = False,
    scheduler: str | None = None,
    seed: int | None = None,
) -> Iterator[Run]:
    """Check `out`, show progress while the block runs, then write and print what it collected."""
    started = time.perf_counter()
    with console.progress_bar() as progress:
        run = Run(Runner(jobs, not no_cache, progress), str(figure_format), out, named)
        run.reserve("" if writes is None else f"{writes} report.html")
        with on_cluster(scheduler):
            yield run

    run.publish(command, seed, started)
    for item in run.summary:
        if isinstance(item, Table):
            console.show(item)
        else:
            console.say(item)
    for warning in run.warnings:
        console.warn(warning)
    console.say(f"Wrote {', '.join(run.files)} and {folder.RECORD} in {out}")
    if run.failure:
        raise run.failure
