"""
A sensor's range on a measured board
====================================

A batteryless sensor reports every ten seconds from a 47 µF store. How far from the beacon can it
stand, and still send 99 % of its reports?
"""

# %%
# The harvester is a table of efficiency against input power, with the headers that a spreadsheet
# would have. **These numbers are made up**, in the shape of a Schottky board's: use your own file.

from pathlib import Path

import matplotlib.pyplot as plt

import cosim

table = """\
Pin (dBm),Efficiency (%)
-30,5
-25,13
-20,25
-15,37
-10,46
-5,51
0,52
5,44
"""
Path("my_board.csv").write_text(table)

# %%
# The beacon radiates 36 dBm EIRP at 915 MHz, through free space and Rician fading.

scenario = cosim.Scenario(
    system="sensor",
    frequency_hz=915e6,
    source={"eirp_dbm": 36},
    harvester={"table": "my_board.csv"},
    sensor={"packet_j": 30e-6, "interval_s": 10, "sleep_power_w": 0.5e-6, "rician_k": 3},
    storage={"capacitance_f": 47e-6, "full_v": 3.3, "on_v": 2.6, "empty_v": 1.8},
    sweep={"input_dbm": "-24:-17:0.5"},
)
analysis = cosim.analyse_sweep(scenario, targets=0.01)

figure, (left, right) = cosim.plot.figure(columns=2)
cosim.plot.distance(analysis, left, label="My board")
cosim.plot.distance(analysis, right, y="packets_per_hour").get_legend().remove()

# %%
# The sensor's outage is the share of its reports that it misses. Nearer in it missed none, which a
# logarithmic axis cannot show. This is the range for 1 %, beside what the simple harvester models
# would have promised. Read the warnings too: they say what rests on powers outside your table.

print(analysis.required[["model", "target_outage", "input_dbm", "range_m"]].round(2))
print(*analysis.warnings, sep="\n")
plt.show()
