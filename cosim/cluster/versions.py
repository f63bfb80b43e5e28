"""What two machines must have in common to give the same numbers."""

import contextlib
import functools
import importlib.metadata
import sys
from collections.abc import Mapping

import netlists
from cosim.cache import source_digest
from cosim.errors import RUN_ERRORS, RunError

Versions = Mapping[str, str]

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "torch")
_DATA = ("*.cir", "*.inc", "*.lib", "*.toml", "*.safetensors")
# Most work needs no torch, and work that does says so where it is missing.
_OPTIONAL = {"torch"}


@functools.cache
def versions() -> Versions:
    """This process's, by name. What is not installed is left out."""
    code = source_digest(("netlists", "link", "learning", "cosim", "studies"))
    data = source_digest(("netlists", "link", "learning"), _DATA)
    found = {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "swipt-cosim": f"{importlib.metadata.version('swipt-cosim')} ({code[:8]}{data[:8]})",
    }
    with contextlib.suppress(*RUN_ERRORS):
        found["ngspice"] = netlists.ngspice_version()
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name).partition("+")[0]
    return found


def require_same(worker: str, its: Versions, clients: Versions) -> None:
    """Raise a `RunError` that names the first thing in which a worker differs."""
    for name, wanted in clients.items():
        if its.get(name, wanted if name in _OPTIONAL else None) != wanted:
            has = f"{name} {its[name]}" if name in its else f"no {name}"
            raise RunError(
                f"the worker at {worker} has {has}, and this machine has {wanted}: "
                "install the same on both, and restart the worker"
            )
