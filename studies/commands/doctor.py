"""`cosim doctor`: what is installed, what is missing and how to get it."""

import importlib.metadata
import platform
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import typer

from cosim.errors import INPUT_ERRORS, RUN_ERRORS

Finding = tuple[str, str, str]
"""What was checked, `ok`, `optional` or `FAILED`, and the detail or the remedy."""
_PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"


def _requirements() -> list[str]:
    """In a checkout, those of pyproject.toml: what was recorded at install time may be older."""
    project = tomllib.loads(_PYPROJECT.read_text("utf-8")) if _PYPROJECT.is_file() else {}
    if (project := project.get("project", {})).get("name") != "swipt-cosim":
        return importlib.metadata.requires("swipt-cosim") or []
    return project["dependencies"] + [
        f'{requirement}; extra == "{extra}"'
        for extra, requirements in project["optional-dependencies"].items()
        for requirement in requirements
    ]


def _libraries() -> Iterator[Finding]:
    from packaging.requirements import Requirement

    for text in _requirements():
        needed, extra = Requirement(text), re.search(r"extra == .([\w-]+)", text)
        if extra and extra[1] == "dev":
            continue
        try:
            version = importlib.metadata.version(needed.name)
        except importlib.metadata.PackageNotFoundError:
            version = None
        if version and needed.specifier.contains(version, prereleases=True):
            yield needed.name, "ok", version + (f", for the {extra[1]} extra" if extra else "")
            continue
        fault = f"{version} is not supported" if version else "not installed"
        fault += f", and the {extra[1]} extra needs it" if extra else ""
        remedy = f"pip install '{needed.name}{needed.specifier}'"
        yield needed.name, "optional" if extra else "FAILED", f"{fault}: {remedy}"


def _ngspice() -> Finding:
    import netlists
    from netlists.spice.session import analyse

    try:
        found = f"version {netlists.ngspice_version()}, from {netlists.find_library()}"
        divided_v = analyse(["v1 a 0 3", "r1 a b 2", "r2 b 0 1"], "op", ["b"])["b"][0]
    except RUN_ERRORS as error:
        return "ngspice", "FAILED", str(error)
    if abs(divided_v - 1) > 1e-6:
        return "ngspice", "FAILED", f"{found}, solves a voltage divider wrongly: reinstall it"
    return "ngspice", "ok", f"{found}; it solved a test circuit"


def _cache() -> Finding:
    from cosim.cache_space import cache_folder, entries
    from studies.frame.folder import check_writable

    folder = cache_folder()
    try:
        check_writable(folder)
    except INPUT_ERRORS:
        return "cache", "optional", f"{folder} cannot be written to: set COSIM_CACHE_DIR"
    size_mb = sum(entry.size_bytes for entry in entries(folder)) / 1e6
    return "cache", "ok", f"{folder}, {size_mb:.1f} MB"


def doctor() -> None:
    """Check the installation, and say how to get what is missing."""
    findings = [
        ("swipt-cosim", "ok", importlib.metadata.version("swipt-cosim")),
        ("Python", "ok", platform.python_version()),
        *_libraries(),
    ]
    # These two need the libraries.
    if all(status != "FAILED" for _, status, _ in findings):
        findings += [_ngspice(), _cache()]
    for name, status, detail in findings:
        print(f"{name:<20}{status:<10}{detail}")
    if any(status == "FAILED" for _, status, _ in findings):
        raise typer.Exit(1)
