"""
A microstrip board
==================

A 2.45 GHz rectenna on FR-4 is matched by a shorted stub and a line. How wide is its band, and how
much does the laminate's permittivity matter?
"""

# %%
# ``mlin`` is a microstrip line and ``mlsc`` a shorted stub. They need no ``.include``, and their
# sizes are in metres, so ``0.8m`` is 0.8 mm. The diodes have their package's lead and body.

from pathlib import Path

import matplotlib.pyplot as plt

import cosim

deck = """\
* A Schottky doubler on 0.8 mm FR-4
.param er=4.3
.subckt rectenna rf out ref
Xstub rf ref mlsc w=0.776m l=3.59m h=0.8m er={er} tand=0.02 t=35u
Xline rf a ref mlin w=0.2m l=9.32m h=0.8m er={er} tand=0.02 t=35u
Cpump a b 22p
X1 ref b packaged
X2 b out packaged
Cout out ref 47p
.ends
.subckt packaged anode cathode
Llead anode junction 0.7n
D1 junction cathode sms7630
Cbody anode cathode 0.08p
.ends
.model sms7630 D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4 TT=1e-11)
"""
Path("rectenna.cir").write_text(deck)

# %%
# `cosim.harvest` gives the steady state at every combination of its lists. ``engine="hb"`` is
# harmonic balance alone. The default also checks some points in ngspice, which takes longer.

table = cosim.harvest(
    "rectenna.cir",
    frequency_hz="2.2e9:2.7e9:10e6",
    input_dbm=-10,
    load_ohm=8e3,
    parameters={"er": [4.0, 4.3, 4.6]},
    engine="hb",
)
cosim.plot.harvest(table, columns=["pce", "s11_db"])

# %%
# The input impedance is the large-signal one, at the power of the sweep.

cosim.plot.smith(table[table.param_er == 4.3])

# %%
# This is what each laminate gives at 2.45 GHz.

print(table.loc[table.frequency_hz == 2.45e9, ["param_er", "pce", "output_v", "s11_db"]].round(3))
plt.show()
