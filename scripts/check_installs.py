"""Install the product in three ways, and use each install from an empty folder.

A wheel gets a new environment, into which only the dependencies that it declares are linked from
this one, so an undeclared import fails as it would for a user. The last commit, by `git+file://`,
gets the lowest version of each dependency that it allows. The editable install is `make demo`'s.
"""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("netlists", "link", "learning", "cosim", "studies")
QUICK_EXAMPLES = (
    *("deck_to_outage", "own_system", "paper_figure", "microstrip_board", "rate_energy"),
    *("tag_coverage", "bit_errors", "learned_equaliser"),
)
LOWEST_PYTHON = (3, 11)
PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-deps", "--no-index", "--no-cache-dir", "--no-build-isolation")


def run(*command: str | Path, folder: Path = ROOT, **variables: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def link_dependencies(requirements: Iterable[str], extras: Iterable[str], site: Path) -> None:
    for needed in map(Requirement, requirements):
        if needed.marker and not any(needed.marker.evaluate({"extra": e}) for e in ("", *extras)):
            continue
        found = importlib.metadata.distribution(needed.name)
        tops = {file.parts[0] for file in found.files or ()} - {"..", "__pycache__"}
        new = [top for top in tops if not (site / top).exists()]
        for top in new:
            (site / top).symlink_to(str(found.locate_file(top)))
        if new or needed.extras:
            link_dependencies(found.requires or (), needed.extras, site)


def install(home: Path, source: str | Path, tracked: str) -> tuple[Path, list[str]]:
    """Its site-packages and requirements. `tracked` lists the files that must ship, a line each."""
    venv.create(home, symlinks=True)
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", home / "wheels", source)
    run(*PIP, "--python", home / "bin/python", "install", *OFFLINE, *home.glob("wheels/*.whl"))
    site = site_packages(home)
    if missing := [name for name in tracked.splitlines() if not (site / name).is_file()]:
        sys.exit(f"{source} does not ship {', '.join(missing)}: see package-data in pyproject.toml")
    (installed,) = importlib.metadata.distributions(path=[str(site)])
    return site, [text for text in installed.requires or () if "extra ==" not in text]


def site_packages(home: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))


def main_job(home: Path, *commands: str) -> bytes:
    """Run these commands and then the main job, and return its table."""
    (folder := home / "work").mkdir(exist_ok=True)
    for arguments in (*commands, "sweep examples/uav.toml"):
        cache = str(home / "cache")
        run(home / "bin/cosim", *arguments.split(), folder=folder, COSIM_CACHE_DIR=cache)
    for name in ("outage.csv", "outage.png", "report.html", "run.json"):
        if not (folder / "results/sweep" / name).is_file():
            sys.exit(f"the main job of the {home.name} install wrote no {name}")
    return (folder / "results/sweep/outage.csv").read_bytes()


def example(home: Path, name: str) -> None:
    """Run a copy of one of the gallery's scripts, as a user who downloaded it would."""
    script = shutil.copy(ROOT / "gallery" / f"{name}.py", folder := home / "work")
    variables = {"COSIM_CACHE_DIR": str(home / "cache"), "MPLBACKEND": "agg"}
    run(home / "bin/python", script, folder=folder, **variables)


def check_wheel(scratch: Path) -> str:
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch)
    (wheel,) = scratch.glob("*.whl")
    site, requirements = install(scratch / "wheel", wheel, run("git", "ls-files", *PACKAGES))
    link_dependencies(requirements, (), site)
    main_job(scratch / "wheel", "doctor", "examples")
    for name in QUICK_EXAMPLES:
        example(scratch / "wheel", name)
    return "The wheel ships every file, and runs the main job and the gallery's quick examples"


def check_lowest(scratch: Path) -> str:
    home, commit = scratch / "git", run("git", "rev-parse", "HEAD").strip()
    committed = run("git", "ls-tree", "-r", "--name-only", commit, *PACKAGES)
    _, requirements = install(home, f"git+{ROOT.as_uri()}@{commit}", committed)
    # Exactly the stated minimums, unless this Python is too new for them to have wheels.
    if sys.version_info[:2] == LOWEST_PYTHON:
        requirements = [text.replace(">=", "==") for text in requirements]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", home / "bin/python"]
    run(*uv, "--resolution=lowest-direct", *requirements, folder=home)
    first = main_job(home, "--help", "sweep --help", "doctor", "examples")
    if main_job(home) != first:
        sys.exit("on the lowest versions, the main job gives another table from its cache")
    return "The last commit ships every file, and runs the main job twice on the lowest versions"


def check_editable(scratch: Path) -> str:
    venv.create(home := scratch / "editable", symlinks=True)
    # This environment's setuptools builds it, and pip leaves this environment's install alone.
    run(*PIP, "install", *OFFLINE, "--ignore-installed", "--prefix", home, "--editable", ROOT)
    link_dependencies(["lazy-loader"], (), site_packages(home))
    for name in PACKAGES:
        (home / "work" / name).mkdir(parents=True)
    script = home / "work" / "script.py"
    script.write_text("".join(f"import {name}; print({name}.__file__)\n" for name in PACKAGES))
    found = run(home / "bin/python", script, folder=script.parent).splitlines()
    if found != [str(ROOT / name / "__init__.py") for name in PACKAGES]:
        sys.exit(f"a user's folders hide the packages of an editable install: {found}")
    return "A user's folder called netlists does not hide the editable install"


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as beside:
        lowest = beside.submit(check_lowest, scratch := Path(name))
        print(check_wheel(scratch), check_editable(scratch), lowest.result(), sep="\n")


if __name__ == "__main__":
    main()
