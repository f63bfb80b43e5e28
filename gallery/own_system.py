"""
My own system, under Nakagami fading
====================================

A system is some random gains, and a function that says by what margin each user's link works. A
margin under 1 is an outage. From those few lines you get outage, however rare, on any harvester.
"""

# %%
# Here a node harvests on two antennas, and spends that power to send from the best of four. Each
# gain is complex with unit mean power, and has the draws on its first axis.

import matplotlib.pyplot as plt

import cosim
import link


def two_hops(input_w, harvest, *, first, second, needed_w=1e-6):
    dc_w = harvest(input_w * (abs(first) ** 2).sum(axis=1))
    return {"user": dc_w * (abs(second) ** 2).max(axis=1) / needed_w}


system = cosim.System(
    two_hops, first=link.Gains(link.Nakagami(2), 2), second=link.Gains(link.Nakagami(1.5), 4)
)

# %%
# The harvester is the built-in Schottky doubler, behind a converter that passes 88 %. A SPICE
# file, a measured table or any function of watts can take its place. A list of values for one of
# the function's parameters sweeps it.

harvest = cosim.harvester("doubler", frequency_hz=900e6, converter=0.88)
table = cosim.outage(system, harvest, input_dbm="-28:-14:1", needed_w=[1e-6, 4e-6])
cosim.plot.outage(table)

# %%
# The power that each target needs comes with its 95 % interval.

needed = cosim.required_power(system, harvest, targets=[1e-2, 1e-4])
print(needed.set_index("target_outage")[["input_dbm", "input_dbm_low", "input_dbm_high"]].round(1))
plt.show()
