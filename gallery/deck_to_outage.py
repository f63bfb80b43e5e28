"""
From my deck to outage
======================

You have a rectifier as a SPICE file. How much RF power does the link that it powers need, and how
far off would a constant efficiency have been?
"""

# %%
# The deck is a subcircuit with three ports: RF in, DC out and their reference. The match and the
# output capacitor go inside it, and the source and the load stay out.

from pathlib import Path

import matplotlib.pyplot as plt

import cosim

deck = """\
* A Schottky voltage doubler for 900 MHz
.subckt doubler rf out ref
Lm rf a 68n
Rm a b 4.8
Cm b ref 0.24p
Cs b c 10p
D1 ref c SMS7630
D2 c out SMS7630
Cout out ref 100p
.ends
.model SMS7630 D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4)
"""
Path("my_doubler.cir").write_text(deck)

# %%
# The default system is a relay that harvests for part of each block, and spends that energy on a
# far and a near user. A scenario names only the keys that differ from their defaults.

scenario = cosim.Scenario(
    frequency_hz=900e6,
    harvester={"circuit": "my_doubler.cir", "converter": 0.88, "design_input_dbm": -15},
    far={"path_loss_db": 70},
    sweep={"input_dbm": "-26:-12:0.5"},
)
analysis = cosim.analyse_sweep(scenario)
cosim.plot.sweep(analysis)

# %%
# These are the mean input powers that meet each of the far user's targets. The linear model takes
# the peak efficiency to hold at every power, so it promises too much in deep fades. The logistic
# model is fitted only where outage is decided, and its early saturation invents the floors above.

far = analysis.required.query("user == 'far'")
print(far.pivot(index="target_outage", columns="model", values="input_dbm").round(1))

# %%
# The cause is in the rectifier's own curve, whose efficiency falls away at low power.

cosim.plot.harvester(analysis)
plt.show()
