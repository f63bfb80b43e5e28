"""
A rectifier in the sky130 PDK
=============================

A foundry's models load as they are. This script matches a CMOS doubler in the open sky130 process,
and finds the outage of a new system with Nakagami fading on it.

The PDK is not part of this package. In a checkout, ``python scripts/fetch_sky130.py`` downloads its
SPICE files from PyPI into ``share/sky130_fd_pr`` of the Python environment, where this script looks
for them. If you have the PDK already, set ``PDK_ROOT`` to the folder that holds ``sky130_fd_pr``.
"""

# %%
# The two transistors are native NMOS, whose threshold is near zero, each connected as a diode.

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import cosim
import link

os.environ.setdefault("PDK_ROOT", str(Path(sys.prefix, "share")))
deck = """\
* A doubler for 900 MHz
.lib $PDK_ROOT/sky130_fd_pr/models/sky130.lib.spice tt
.param l_match=100n c_match=0.25p
.subckt doubler rf out vss
L1 rf a {l_match}
R1 a b 12
Cp b vss {c_match}
C1 b c 2p
XM1 vss vss c vss sky130_fd_pr__nfet_03v3_nvt L=0.5 W=10
XM2 c c out vss sky130_fd_pr__nfet_03v3_nvt L=0.5 W=10
XC2 out vss sky130_fd_pr__cap_mim_m3_1 W=30 L=30
.ends
"""
Path("sky130_doubler.cir").write_text(deck)

# %%
# `cosim.design` chooses the two ``.param`` values and the load for the most DC power at -15 dBm.

matched = cosim.design("sky130_doubler.cir", frequency_hz=900e6, input_dbm=-15)
Path("sky130_matched.cir").write_text(matched.text)
print(f"PCE {matched.pce:.1%} with {matched.parameters}")

# %%
# The node runs on what one antenna harvests, and needs 2 µW. `highest_dbm` ends the curve at
# 0 dBm. These transistors pass their rating near 5 dBm, and are slow to simulate beyond it.


def node(input_w, harvest, *, hop, needed_w=2e-6):
    return {"node": harvest(input_w * abs(hop) ** 2) / needed_w}


system = cosim.System(node, hop=link.Gains(link.Nakagami(3)))
harvest = cosim.harvester("sky130_matched.cir", converter=0.85, design_input_dbm=-15, highest_dbm=0)
table = cosim.outage(system, harvest, input_dbm="-20:-6:1")

figure, (left, right) = cosim.plot.figure(columns=2)
cosim.plot.efficiency(harvest, left, input_dbm="-30:0:0.5")
cosim.plot.outage(table, right)
plt.show()
