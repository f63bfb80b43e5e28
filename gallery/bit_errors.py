"""
A bit error rate curve
======================

What does a second or a fourth receive antenna buy 16-QAM in Rayleigh fading? `cosim.ber` counts
errors at each point until the rate is known to 10 %, and gives the exact rate where one is known.
"""

# %%
# The keys are those of a link file, which can also be given by its path.

import matplotlib.pyplot as plt

import cosim

figure, ax = cosim.plot.figure(height_in=3)
for antennas in (1, 2, 4):
    keys = {
        "modulation": "16qam",
        "channel.model": "rayleigh",
        "mimo.rx_antennas": antennas,
        "mimo.detector": "mrc",
        "sweep.ebn0_db": f"0:{12 if antennas == 4 else 20}:2",
        "stop.max_bits": 1e7,
    }
    table = cosim.ber(overrides=keys, seed=0)
    cosim.plot.ber(table, ax, label=f"1 × {antennas}")

# %%
# Each rate has its 95 % interval, and says what stopped the count.

shown = table[["ebn0_db", "errors", "ber", "ber_low", "ber_high", "ber_theory", "stopped"]]
print(shown.to_string(index=False, float_format="{:.3g}".format))
plt.show()
