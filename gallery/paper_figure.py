"""
A two-column figure for a paper
===============================

Every function of `cosim.plot` draws on axes of yours and returns them, so the rest is plain
matplotlib. This figure is 7 inches wide, in black and white, and is saved as a PDF.
"""

# %%
# It compares a simulated rectifier with the constant efficiency that much of the literature uses.

import matplotlib.pyplot as plt

import cosim
import link


def node(input_w, harvest, *, hop, needed_w=2e-6):
    return {"node": harvest(input_w * abs(hop) ** 2) / needed_w}


system = cosim.System(node, hop=link.Gains(link.Nakagami(3)))
harvesters = {
    "Schottky doubler": cosim.harvester("doubler", converter=0.88),
    r"Linear, $\eta = 0.6$": cosim.LinearHarvester(efficiency=0.6),
}

# %%
# `cosim.plot.style` takes any further rcParams, and is undone at the end of the ``with``.

with cosim.plot.style({"font.family": "serif", "mathtext.fontset": "dejavuserif"}):
    figure, (left, right) = cosim.plot.figure(columns=2, height_in=2.5)
    for (name, harvest), dashes in zip(harvesters.items(), ("-", "--"), strict=True):
        table = cosim.outage(system, harvest, input_dbm="-26:-11:1")
        look = {"color": "black", "linestyle": dashes, "label": name}
        cosim.plot.efficiency(harvest, left, input_dbm="-35:-7:0.5", **look)
        cosim.plot.outage(table, right, **look)
    left.set_title("(a) Efficiency")
    right.set(title="(b) Outage, Nakagami $m = 3$", ylim=(1e-4, 1))
    cosim.plot.save(figure, "figure.pdf")
plt.show()
