"""
A fit to my measurements
========================

A built board gives less than its schematic. `cosim.fit` adjusts chosen ``.param`` values of a deck
to a measured table, and reports its error on rows that the fit never saw.
"""

# %%
# **The "measurements" here are simulated**, so that the answer is known. They come from the
# built-in doubler with a poorer inductor and more capacitance than its design has, and each reading
# has 2 % of noise. Put the file from your own bench in place of ``bench.csv``.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cosim

true = {"q": 35, "l_match": 68e-9, "c_match": 0.25e-12}
grid = {"frequency_hz": "860e6:940e6:20e6", "input_dbm": "-26:-8:2", "load_ohm": 15e3}
board = cosim.harvest("doubler", **grid, parameters=true, engine="hb")
noise = np.random.default_rng(0).normal(1, 0.02, len(board))
readings = {
    "Frequency (MHz)": board.frequency_hz / 1e6,
    "Pin (dBm)": board.input_dbm,
    "RL (kohm)": board.load_ohm / 1e3,
    "Pout (uW)": board.output_w * noise * 1e6,
}
pd.DataFrame(readings).to_csv("bench.csv", index=False)

# %%
# Every second frequency is held out of the fit.

found = cosim.fit("doubler", "bench.csv", vary="q=10:200,l_match=40n:100n,c_match=0.1p:0.5p")
print(f"RMS error on the held-out rows: {found.held_out_rms_points:.2f} points of PCE")
cosim.plot.fit(found)

# %%
# A deck can predict well while the data leave some of its values open, so each has the range in
# which it fits almost as well. ``found.deck_text`` is the fitted deck, for any scenario to use.

values = found.parameters.set_index("parameter").assign(true=pd.Series(true))
shown = values[["true", "fitted", "low", "high", "determined"]]
print(shown.to_string(float_format="{:.3g}".format))
plt.show()
