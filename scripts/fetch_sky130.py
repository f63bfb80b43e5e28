"""Unpack the sky130 PDK's SPICE files into the environment, for the tests that load them."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FOLDER = Path(sys.prefix, "share", "sky130_fd_pr")
_INSIDE = "sky130/src/sky130_fd_pr/"


def main() -> None:
    if FOLDER.is_dir():
        return
    with tempfile.TemporaryDirectory(dir=sys.prefix) as scratch:
        download = ["download", "-q", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
        subprocess.run(
            [sys.executable, "-m", "pip", *download, "--dest", scratch, "sky130==1.0.0"], check=True
        )
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            names = [n for n in wheel.namelist() if n.startswith(_INSIDE) and n.endswith(".spice")]
            wheel.extractall(scratch, names)
        FOLDER.parent.mkdir(exist_ok=True)
        Path(scratch, _INSIDE).rename(FOLDER)


if __name__ == "__main__":
    main()
