"""One report from the chapters: the ledger of all claims, and where each figure comes from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import get_args

import pandas as pd

from studies.book.chapters import QUICK
from studies.book.document import document
from studies.book.making import Outcome
from studies.book.outline import Written
from studies.frame import latex
from studies.frame.claims import INTERVAL_COLUMNS, LEDGER_CAPTION, Claim, Verdict, shown
from studies.frame.report import Block, Picture, Report, Table
from studies.frame.run import Run

_CLAIM_COLUMNS = [field.name for field in fields(Claim) if field.name not in INTERVAL_COLUMNS]
_FIGURE_COLUMNS = ["study", "figure", "vector", "data", "command", "caption"]
_Present = Sequence[tuple[Outcome, Written]]


def _contents(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "study": one.chapter.name,
            "source": one.chapter.paper,
            "status": "included" if one.written else one.status,
            "command": one.chapter.command_line,
            "note": one.cause,
        }
        for one in outcomes
    )


def _work_done(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """For the terminal alone: no file tells a resumed run from a whole one."""
    rows = [
        (one.chapter.name, one.status, one.written.record["seconds"] if one.written else math.nan)
        for one in outcomes
    ]
    return pd.DataFrame(rows, columns=["study", "status", "seconds"])


def _ledger(present: _Present) -> pd.DataFrame:
    parts = [
        w.claims.assign(study=one.chapter.name, source=one.chapter.paper) for one, w in present
    ]
    ledger = pd.concat([part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True)
    return ledger.reindex(columns=[*_CLAIM_COLUMNS, "study", "source", *INTERVAL_COLUMNS])


def _tally(ledger: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        [
            [paper, *((rows.verdict == verdict).sum() for verdict in get_args(Verdict))]
            for paper, rows in ledger.groupby("source", sort=False)
        ],
        columns=["Source", *get_args(Verdict)],
    )


def _figure_rows(present: _Present) -> Iterator[list[str]]:
    for one, written in present:
        chapter = one.chapter
        for block in written.report.blocks():
            if isinstance(block, Picture):
                stem = f"{chapter.name}/{block.name}"
                data = " ".join(f"{chapter.name}/{name}" for name in block.data)
                files = [f"{stem}.png", f"{stem}.{chapter.figure_format}", data]
                yield [chapter.name, *files, chapter.command_line, block.caption]


def _as_chapter(one: Outcome, written: Written) -> Report:
    """Its claims move to the ledger, and its figures say where they come from."""
    chapter, own = one.chapter, written.report

    def bound(block: Block) -> Block:
        if isinstance(block, Picture):
            files = (*block.data, f"{block.name}.{chapter.figure_format}")
            paths = tuple(f"{chapter.name}/{name}" for name in files)
            return replace(block, data=paths, command=chapter.command_line)
        if isinstance(block, Table) and block.caption == LEDGER_CAPTION:
            return f"The ledger above has this study's {len(block.frame)} claims."
        return block

    report = Report(own.title or chapter.name, own.subtitle, name=chapter.name)
    report.section("Warnings", [text for text in written.record["warnings"] if text != QUICK])
    for heading, blocks in own.sections:
        report.section(heading, *map(bound, blocks))
    return report


def bind(run: Run, outcomes: Sequence[Outcome], quick: bool) -> None:
    """Give `run` the report, in HTML and LaTeX, and the tables that index it."""
    present = [(one, one.written) for one in outcomes if one.written]
    contents, ledger = _contents(outcomes), _ledger(present)
    run.csv("claims.csv", ledger)
    run.csv("studies.csv", contents)
    run.csv("figures.csv", pd.DataFrame(_figure_rows(present), columns=_FIGURE_COLUMNS))
    run.files["claims.tex"] = latex.tabulate(
        Table(ledger[["study"]].join(shown(ledger)), "Every claim, as in claims.csv")
    ).encode()
    run.warnings += [QUICK] * quick
    run.warnings += [
        f"{one.chapter.command} {'was skipped' if one.status == 'skipped' else 'failed'}, and is "
        f"not in this report: {one.cause}"
        for one in outcomes
        if not one.written
    ]
    for _, written in present:
        run.versions |= written.record["versions"]
        run.cited.update(written.record["cited"])

    run.report = report = Report(
        "The papers, tested by simulation" + " (quick run)" * quick,
        "Each study's figures, and one ledger of the papers' claims",
        chapters=[_as_chapter(*chapter) for chapter in present],
    )
    tally = Table(_tally(ledger), "The number of claims with each verdict")
    report.section(
        "Studies",
        Table(contents[["study", "source", "status", "command"]], "As in studies.csv"),
        "Each study's files are in the folder of its name. Under each figure are its data and the "
        "command that makes it, as in figures.csv.",
    )
    report.section(
        "Ledger of claims",
        "Each verdict is computed from this run, by the rule in its note. A claim is not "
        "reproduced only if the 95 % interval excludes it, the training had stopped improving, and "
        "the setting is the paper's. All are in claims.csv.",
        tally if len(ledger) else None,
        *(
            Table(shown(rows), f"{paper}: {name}")
            for (paper, name), rows in ledger.groupby(["source", "study"], sort=False)
        ),
    )
    run.files["report.tex"] = document(report, run.warnings).encode()
    run.summary += [Table(_work_done(outcomes), formats={"seconds": ".0f"}), tally]
