"""A chapter's report as a file beside its results, so that a later run can bind it unchanged."""

import functools
import hashlib
import importlib.metadata
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cosim.cluster.versions import versions
from studies.book.plotted import plotted
from studies.frame import folder, latex
from studies.frame.claims import INTERVAL_COLUMNS
from studies.frame.report import Block, Picture, Report, Table
from studies.frame.run import Run

OUTLINE = "outline.json"
FORMAT_VERSION = 1


def add_sources(run: Run) -> None:
    """Name each figure's data: what its study named, else its namesake, else what it draws."""
    tables = [name for name in run.files if name.endswith(".csv")]
    for name, draw in run.figures.items():
        if missing := set(run.sources[name]) - set(run.files):
            raise LookupError(f"the figure {name} is drawn from {min(missing)}, which is not saved")
        if not run.sources[name]:
            if f"{name}.csv" not in tables and len(numbers := plotted(draw())):
                run.csv(f"{name}.csv", numbers)
            run.sources[name] = [f"{name}.csv"] if f"{name}.csv" in run.files else tables


def table_files(report: Report) -> list[tuple[str, Table]]:
    """Each table, under the name of its LaTeX file."""
    tables = [block for block in report.blocks() if isinstance(block, Table)]
    return [(f"table_{number}.tex", table) for number, table in enumerate(tables, 1)]


def add_tables(run: Run) -> None:
    for name, table in table_files(run.report or Report("")):
        run.files[name] = latex.tabulate(table).encode()


@functools.cache
def _installed() -> list[str]:
    return sorted(f"{one.name} {one.version}" for one in importlib.metadata.distributions())


def stamp(*options: object) -> str:
    """A hash of `options` and all else that a chapter depends on, but for the files it records."""
    own = {k: v for k, v in os.environ.items() if k.startswith("COSIM_") and "CACHE" not in k}
    return hashlib.sha256(
        repr((options, versions(), _installed(), sorted(own.items()))).encode()
    ).hexdigest()


@dataclass(frozen=True)
class _PrintedTable(Table):
    """A table whose cells are text already."""

    right_aligned: tuple[bool, ...] = ()

    def numeric(self) -> list[bool]:
        return list(self.right_aligned)


def _plain(block: Block, run: Run) -> Any:
    if isinstance(block, Picture):
        return {"figure": block.name, "caption": block.caption, "data": run.sources[block.name]}
    if isinstance(block, Table):
        grid = {"headers": block.headers(), "numeric": block.numeric(), "rows": block.cells()}
        return grid | {"caption": block.caption, "folded": block.folded}
    return block


def _block(plain: Any, where: Path) -> Block:
    if not isinstance(plain, dict):
        return plain
    if name := plain.get("figure"):
        png = (where / f"{name}.png").read_bytes()
        return Picture(png, plain["caption"], name, tuple(plain["data"]))
    frame = pd.DataFrame(plain["rows"], columns=plain["headers"], dtype=object)
    return _PrintedTable(frame, plain["caption"], {}, plain["folded"], tuple(plain["numeric"]))


def add_outline(run: Run, its_stamp: str) -> None:
    report = run.report or Report("")
    outline = {
        "format_version": FORMAT_VERSION,
        "stamp": its_stamp,
        "title": report.title,
        "subtitle": report.subtitle,
        "sections": [(name, [_plain(b, run) for b in blocks]) for name, blocks in report.sections],
    }
    run.files[OUTLINE] = json.dumps(outline, indent=1).encode()


@dataclass(frozen=True)
class Written:
    """A chapter as it lies in its folder."""

    report: Report
    record: dict[str, Any]
    """Its `run.json`."""
    claims: pd.DataFrame


def _claims(path: Path) -> pd.DataFrame:
    if not path.is_file():
        return pd.DataFrame()
    numbers = dict.fromkeys(
        ("paper", "measured", *INTERVAL_COLUMNS), lambda text: float(text or "nan")
    )
    return pd.read_csv(path, keep_default_na=False, converters=numbers)


def read_back(where: Path, its_stamp: str) -> Written | None:
    """The chapter in a folder, if it has that stamp and none of its inputs or results changed."""
    try:
        record = json.loads((where / folder.RECORD).read_bytes())
        outline = json.loads((where / OUTLINE).read_bytes())
        files = {where / name: digest for name, digest in record["outputs"].items()}
        files |= {Path(one["path"]): one["sha256"] for one in record["inputs"]}
        if where / OUTLINE not in files or outline["stamp"] != its_stamp:
            return None
        if any(folder.file_digest(path) != digest for path, digest in files.items()):
            return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    report = Report(outline["title"], outline["subtitle"])
    for heading, blocks in outline["sections"]:
        report.section(heading, *(_block(block, where) for block in blocks))
    claims = where / "claims.csv"
    return Written(report, record, _claims(claims) if claims in files else pd.DataFrame())
