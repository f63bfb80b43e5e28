"""
A tag's coverage of a hall
==========================

A backscatter tag runs on a reader's carrier, and replies by switching the load on its antenna.
Where in a factory hall can it be read?
"""

# %%
# Twelve readers hang 8 m high, and the path loss is that of a dense factory in 3GPP TR 38.901. The
# tag's rectifier is simulated, so its reflection follows from its large-signal impedance. The map
# shows the probability that no reader reads the tag, with a contour at 10 %.

import matplotlib.pyplot as plt

import cosim

scenario = cosim.Scenario(
    system="backscatter",
    source={"eirp_dbm": 39, "antenna_gain_dbi": 6, "height_m": 8},
    harvester={"circuit": "doubler", "converter": 1},
    backscatter={
        "environment": "inf-dh",
        "height_m": 1.5,
        "margin_db": 3,  # for polarisation
        "tag_power_w": 1e-6,
        "reply_share": 0.1,
        "reader_sensitivity_dbm": -106,
    },
    hall={"length_m": 80, "width_m": 60, "spacing_m": 20},
    sweep={"input_dbm": "-32:-8:1"},
)
analysis = cosim.analyse_sweep(scenario, blocks=0)
cosim.plot.coverage(analysis)

# %%
# `cosim.coverage` gives the map as a table, with a row for each place.

places = cosim.coverage(scenario)
print(f"{(places.outage_read < 0.1).mean():.0%} of the hall is read at least nine times in ten")
plt.show()
