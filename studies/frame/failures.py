"""Telling Ctrl-C, bad input and a failed run from a fault in the program."""

import traceback
from pathlib import Path

from cosim.errors import INPUT_ERRORS, RUN_ERRORS


def is_interruption(error: BaseException | None) -> bool:
    """A signal that arrives inside a numba kernel comes out as the cause of a `SystemError`."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt | SystemExit)


def explain(error: BaseException) -> tuple[str, int]:
    """What to tell the user, and the exit status."""
    if is_interruption(error):
        return "interrupted", 130
    if isinstance(error, INPUT_ERRORS):
        return str(error), 2
    if isinstance(error, (*RUN_ERRORS, OSError)):
        return str(error), 1
    if isinstance(error, MemoryError):
        return "out of memory", 1
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno}). "
        "This is a bug in the code, not bad input: --debug shows the traceback"
    ), 1
