"""Designs in the sky130 PDK, one after another on one cache, as whole commands on all cores.

`python scripts/fetch_sky130.py` installs the PDK.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from scripts.fetch_sky130 import FOLDER

_BRIDGE = """* A cross-coupled bridge
.lib {folder}/models/sky130.lib.spice tt
.param w={width}
.subckt bridge rfp rfn out vss
L1 rfp c {coil}
R1 c a 10
C1 a p 2p
C2 rfn n 2p
XM1 p n vss vss sky130_fd_pr__nfet_01v8_lvt L=0.15 W={{w}}
XM2 n p vss vss sky130_fd_pr__nfet_01v8_lvt L=0.15 W={{w}}
XM3 p n out out sky130_fd_pr__pfet_01v8_lvt L=0.35 W={{2*w}}
XM4 n p out out sky130_fd_pr__pfet_01v8_lvt L=0.35 W={{2*w}}
Cp a rfn 0.3p
Cout out vss 10p
.ends
"""
_AT = ["--frequency-hz=900e6", "--load-ohm=2e4"]
_SWEEP = "--input-dbm=-30:-10:1"
STEPS = {
    "first-design": (10, "97n", [_SWEEP]),
    "other-match": (10, "95n", [_SWEEP]),
    "other-widths": (14, "92n", [_SWEEP]),
    "width-sweep": (10, "97n", ["--input-dbm=-18", "--param=w=8:28:1"]),
}


def designs(_with_peer: bool) -> Iterator[dict]:
    if not FOLDER.is_dir():
        return
    with tempfile.TemporaryDirectory() as folder:
        where = os.environ | {"COSIM_CACHE_DIR": str(Path(folder, "cache"))}
        for name, (width, coil, options) in STEPS.items():
            deck, out = Path(folder, f"{name}.cir"), Path(folder, name)
            deck.write_text(_BRIDGE.format(folder=FOLDER, width=width, coil=coil))
            command = ["harvest", deck, *_AT, *options, "--out", out]
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "studies", *command],
                env=where,
                check=True,
                capture_output=True,
            )
            seconds, table = time.perf_counter() - started, pd.read_csv(out / "harvest.csv")
            yield {
                "workload": f"pdk-{name}",
                "rate": len(table) / seconds,
                "unit": "points/s",
                "seconds": seconds,
                "mean_pce": table["pce"].mean(),
            }


WORKLOADS = {"pdk": designs}
