"""Finding ngspice's shared library."""

import ctypes.util
import os
import sys
from pathlib import Path

from netlists.errors import RunError

INSTALL_HINT = (
    "Install it with `apt-get install ngspice libngspice0`, `brew install libngspice` or "
    "`conda install -c conda-forge ngspice`, or set NGSPICE_LIBRARY_PATH."
)


class NgspiceMissingError(RunError):
    """ngspice's shared library cannot be found or loaded."""


def find_library() -> str:
    """Find ngspice's shared library.

    The environment variable ``NGSPICE_LIBRARY_PATH`` comes first, then the running Python's
    environment (conda), Homebrew and the system.

    Returns
    -------
    str
        The path or name under which the dynamic loader opens it.

    Raises
    ------
    NgspiceMissingError
        If it is not installed.
    """
    if chosen := os.environ.get("NGSPICE_LIBRARY_PATH"):
        return str(Path(chosen).absolute()) if Path(chosen).name != chosen else chosen
    for prefix in (sys.prefix, "/opt/homebrew"):
        for name in ("lib/libngspice.so.0", "lib/libngspice.dylib", "Library/bin/ngspice.dll"):
            if (path := Path(prefix, name)).exists():
                return str(path)
    if found := ctypes.util.find_library("ngspice"):
        return found
    raise NgspiceMissingError(f"ngspice's shared library is not installed. {INSTALL_HINT}")
