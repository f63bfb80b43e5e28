"""
Corners and yield
=================

Built parts differ from the nominal one. `cosim.corners` varies a rectifier over process,
temperature and component tolerances, and carries each part through to outage.
"""

# %%
# The spreads are limits at three standard deviations. Here the inductor is a 5 % part, and the
# others keep their defaults, which are assumptions and describe no vendor. The temperatures are
# indoor ones: a zero-bias Schottky diode leaks so much at 70 °C that no part would pass there.

import matplotlib.pyplot as plt

import cosim

scenario = cosim.Scenario(
    harvester={"circuit": "doubler", "converter": 0.88}, sweep={"input_dbm": "-22:-14:0.25"}
)
found = cosim.corners(
    scenario,
    target_outage=0.01,
    input_dbm=-18,
    spread={"inductor": 0.05},
    temperature_c=[15, 27, 35],
    parts=30,
)
cosim.plot.corners(found)

# %%
# A part passes if both users' outage is within the target. Thirty parts only bound the yield
# loosely: showing 99 % takes 368 that all pass.

share, low, high = found.yield_interval
print(f"Yield at -18 dBm: {share:.0%}, with a 95 % interval from {low:.0%} to {high:.0%}")
cosim.plot.part_yield(found)
plt.show()
