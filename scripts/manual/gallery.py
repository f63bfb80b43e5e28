"""Which of the gallery's scripts run, where, and in what order they are shown."""

import os
import shutil
from pathlib import Path

from scripts.fetch_sky130 import FOLDER as SKY130

FOLDER = Path(__file__).parents[2] / "gallery"
_ORDER = (
    *("deck_to_outage", "own_system", "sensor_range", "paper_figure"),
    *("pdk_rectifier", "microstrip_board", "fit_measurements", "corners"),
    *("rate_energy", "tag_coverage", "bit_errors", "learned_equaliser"),
)


def position(script: str) -> int:
    """A script that is not listed comes last."""
    return (*_ORDER, Path(script).stem).index(Path(script).stem)


def runnable() -> str:
    """A pattern for the scripts to run. Without the PDK, its example is shown but not run."""
    has_pdk = Path(os.environ.get("PDK_ROOT", SKY130.parent), SKY130.name).is_dir()
    return r"\.py$" if has_pdk else r"(?<!pdk_rectifier)\.py$"


def working_copy() -> str:
    """The scripts write files beside themselves, so they run in a copy."""
    shutil.rmtree(copy := FOLDER.parent / "build" / "gallery", ignore_errors=True)
    copy.mkdir(parents=True)
    for path in (*FOLDER.glob("*.py"), FOLDER / "README.rst"):
        shutil.copy2(path, copy)
    return str(copy)
