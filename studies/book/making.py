"""Making each chapter in a folder of its own, or keeping what an earlier run left there."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cosim.errors import RunError
from cosim.runner import Runner
from studies.book.chapters import Chapter
from studies.book.outline import OUTLINE, Written, add_outline, read_back, stamp
from studies.frame.failures import explain, is_interruption
from studies.frame.run import REPORT_FILES, Run

_OWN_FILES = f"{REPORT_FILES} {OUTLINE}"
Status = Literal["made", "kept", "skipped", "failed"]


@dataclass(frozen=True)
class Outcome:
    chapter: Chapter
    status: Status
    written: Written | None = None
    cause: str = ""
    """Why it was skipped or failed."""
    error: Exception | None = None


def reserve(chapter: Chapter, where: Path) -> None:
    """Refuse a chapter's folder if a user's file is in the way of its results."""
    if not chapter.why_skipped():
        Run(Runner(), chapter.figure_format, where).reserve(f"{chapter.writes()} {_OWN_FILES}")


def _write(chapter: Chapter, where: Path, runner: Runner, its_stamp: str) -> None:
    def progress(stage: str, done: int, total: int | None) -> None:
        runner.report(f"{chapter.name}: {stage}", done, total)

    started = time.perf_counter()
    progress("Starting", 0, None)
    run = Run(replace(runner, progress=progress), chapter.figure_format, where)
    run.reserve(_OWN_FILES)
    chapter.write(run)
    add_outline(run, its_stamp)
    run.publish(chapter.command, chapter.seed, started)


def make(chapter: Chapter, where: Path, runner: Runner) -> Outcome:
    """Whatever goes wrong in a chapter is its outcome, so that it costs the others nothing."""
    its_stamp = stamp(chapter.command_line)
    try:
        if cause := chapter.why_skipped():
            return Outcome(chapter, "skipped", cause=cause)
        if runner.cache and (written := read_back(where, its_stamp)):
            return Outcome(chapter, "kept", written)
        _write(chapter, where, runner, its_stamp)
        if written := read_back(where, its_stamp):
            return Outcome(chapter, "made", written)
        raise RunError(f"its inputs, or its results in {where}, changed while it ran")
    except Exception as error:
        if is_interruption(error):
            raise
        return Outcome(chapter, "failed", cause=explain(error)[0], error=error)
