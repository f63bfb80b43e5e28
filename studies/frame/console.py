"""What a command shows in the terminal. No text is read as Rich markup."""

import contextlib
from collections.abc import Iterator

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from cosim.runner import Progress
from studies.frame.report import Table

MOST_PRINTED_ROWS = 15


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    """Print a line of the result."""
    _console().print(text, soft_wrap=True)


def warn(text: str) -> None:
    """Print a warning on standard error."""
    _console(stderr=True).print(f"warning: {text}", style="yellow", soft_wrap=True)


def show(table: Table) -> None:
    """Print a table, or evenly spaced rows of a long one."""
    rows = table.cells()
    printed = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, numeric in zip(table.headers(), table.numeric(), strict=True):
        printed.add_column(Text(header), justify="right" if numeric else "left", overflow="fold")
    step = max(1, -(-(len(rows) - 1) // (MOST_PRINTED_ROWS - 1)))
    for index, row in enumerate(rows):
        if index % step == 0 or index == len(rows) - 1:
            printed.add_row(*map(Text, row))
    _console().print(printed)
    if step > 1:
        say(f"({printed.row_count} of {len(rows)} rows)")


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the current stage on a terminal; in a log, a line as each stage starts."""
    console = _console(stderr=True)
    if not console.is_terminal:
        started: set[str] = set()

        def log(stage: str, done: int, total: int | None) -> None:
            if stage not in started:
                started.add(stage)
                console.print(f"{stage}...", soft_wrap=True)

        yield log
        return

    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
    )
    tasks: dict[str, progress.TaskID] = {}

    def report(stage: str, done: int, total: int | None) -> None:
        if stage not in tasks:
            tasks[stage] = bar.add_task(stage, total=total)
        bar.update(tasks[stage], completed=done, total=total)
        for name, task in list(tasks.items()):
            bar.update(task, visible=name == stage)

    with bar:
        yield report
