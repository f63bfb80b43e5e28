"""One run of a command: it collects results in memory, and writes them all when it succeeds."""

import contextlib
import fnmatch
import functools
import importlib.metadata
import platform
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import cosim.plot
from cosim.cache import Arrays, source_digest
from cosim.cache_code import text_digest
from cosim.cache_keys import key_of
from cosim.citations import as_bibtex, cited
from cosim.cluster import on_cluster
from cosim.runner import Runner
from studies.frame import console, folder
from studies.frame.report import Picture, Report, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FILES = "report.html cosim.bib"
_RECORDED_PACKAGES = ("numpy", "scipy", "pandas", "numba", "matplotlib", "PySpice")
_DRAWING_PACKAGES = ("numpy", "pandas", "matplotlib", "pillow", "schemdraw")
_version = functools.cache(importlib.metadata.version)


@functools.cache
def _drawing_code() -> str:
    """All that a figure of `cosim.plot` rests on, besides its arguments."""
    frame = source_digest(("cosim/plot", "studies/frame"), ("*.mplstyle", "figures.py", "run.py"))
    return f"{text_digest()} {frame} {[_version(name) for name in _DRAWING_PACKAGES]}"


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
    cited: set[str] = field(default_factory=set)
    """Keys of `sources.bib`, beyond those that follow from the settings and the inputs."""
    warnings: list[str] = field(default_factory=list)
    """Shown in the terminal, at the top of the report and in `run.json`."""
    summary: list[str | Table] = field(default_factory=list)
    """What to print at the end."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What to write, by file name."""
    inputs: dict[Path, str] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    """What gives each figure, by its name."""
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
        return self._picture(name, lambda: figure, self._rendered(figure), caption, data)

    def plot(
        self,
        name: str,
        function: str,
        result: Any,
        caption: str | None,
        data: Iterable[str] = (),
        **keywords: Any,
    ) -> Picture:
        """As `figure`, for what the `function` of `cosim.plot` draws of `result`.

        The files are cached, which spares a repeated command the import of matplotlib too. Without
        a `caption`, the figure's own is used.
        """

        def draw() -> "Figure":
            from studies.frame.figures import drawn

            return drawn(getattr(cosim.plot, function), result, **keywords)

        def render() -> Arrays:
            files = self._rendered(figure := draw())
            arrays = {kind: np.frombuffer(content, np.uint8) for kind, content in files.items()}
            return arrays | {"caption": np.array(str(figure.axes[0].get_label()))}

        if mark := self.runner.cache and key_of([function, result, keywords, self.figure_format]):
            kept = dict(self.runner.remember(f"figure {mark} {_drawing_code()}", render))
        else:
            kept = render()
        own = kept.pop("caption").item()
        files = {kind: array.tobytes() for kind, array in kept.items()}
        return self._picture(name, draw, files, own if caption is None else caption, data)

    def _rendered(self, figure: "Figure") -> dict[str, bytes]:
        from studies.frame.figures import render

        return {kind: render(figure, kind) for kind in dict.fromkeys(("png", self.figure_format))}

    def _picture(
        self,
        name: str,
        draw: Callable[[], "Figure"],
        files: dict[str, bytes],
        caption: str,
        data: Iterable[str],
    ) -> Picture:
        self.files |= {f"{name}.{kind}": content for kind, content in files.items()}
        self.figures[name], self.sources[name] = draw, list(data)
        return Picture(files["png"], caption, name)

    def publish(self, command: str, seed: int | None, started: float) -> None:
        """Write the files, the report and `run.json`. `started` is by `time.perf_counter`."""
        versions = {"swipt-cosim": cosim.__version__}
        versions |= {name: _version(name) for name in _RECORDED_PACKAGES}
        versions |= {"Python": platform.python_version(), **self.versions}
        self.cited |= cited({"command": command, **self.settings, **self.versions}, self.inputs)
        if self.report is not None:
            footer = ", ".join(f"{name} {version}" for name, version in versions.items())
            bibtex = as_bibtex(self.cited)
            html = self.report.html(self.warnings, f"Made by cosim {command}: {footer}.", bibtex)
            self.files["cosim.bib"] = bibtex.encode()
            self.files["report.html"] = html.encode(errors="replace")
        record = {
            "command": command,
            "arguments": sys.argv[1:],
            "inputs": [{"path": path, "sha256": digest} for path, digest in self.inputs.items()],
            "settings": self.settings,
            "seed": seed,
            "versions": versions,
            "cited": sorted(self.cited),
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
        run.reserve("" if writes is None else f"{writes} {REPORT_FILES}")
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
