"""
A rate-energy region
====================

A SWIPT receiver decodes and harvests the same signal. Which pairs of data rate and DC power can it
have together, by power splitting and by time switching, when its harvester is a real rectifier?
"""

# %%
# Two antennas send to one, through Nakagami fading. The noise enters after the splitter, and is
# high, as it is in a receiver that runs on microwatts.

import matplotlib.pyplot as plt

import cosim

scenario = cosim.Scenario(
    system="swipt",
    noise_dbm=-45,
    harvester={"circuit": "doubler", "converter": 0.88},
    swipt={"tx_antennas": 2, "nakagami_m": 2, "rate_bps_hz": 5, "region_dbm": -18},
    sweep={"input_dbm": "-26:-14:2"},
)
analysis = cosim.analyse_sweep(scenario, blocks=0)
cosim.plot.rate_energy(analysis)

# %%
# The region is a mean over the fading, and a single block can still fall short. With 90 % of the
# power split off to the harvester, ``data`` is the probability that a block misses its rate,
# ``energy`` that it misses its 1 µW, and ``both`` that it cannot have the two together. The rate
# fails first here, so ``both`` lies on ``data``.

cosim.plot.outage(analysis)
plt.show()
