"""
A learned equaliser
===================

A channel has echoes, and then an amplifier distorts their sum. Does an equaliser that learns the
distortion beat the classical ones, which take the channel to be linear?
"""

# %%
# Every equaliser has scikit-learn's ``fit`` and ``predict``. Each trains on the same 1,000 known
# symbols, and is scored on the others. None of these needs PyTorch.

import matplotlib.pyplot as plt
import numpy as np

import cosim
import learning
import link

rng, modem = np.random.default_rng(0), link.Modem("qpsk")
sent = modem.map(modem.random_labels(21_000, rng))
mixed = np.convolve(sent, [1, 0.5j, -0.2])[: len(sent)]
received = link.add_awgn(mixed + 0.25 * mixed**2, 0.02, rng)

trained = {}
for name in ("mmse", "mlse", "mlp", "neural-viterbi"):
    trained[name] = learning.make_equaliser(name, modulation="qpsk", seed=0)
    trained[name].fit(received[:1000], sent[:1000])
    errors = np.count_nonzero(trained[name].predict(received[1000:]) != sent[1000:])
    print(f"{name}: {errors} symbol errors in 20,000")

# %%
# The linear MMSE filter leaves the distortion in its output, and the small neural network
# pulls each value towards one point, so take no EVM from it. The two trellis equalisers decide
# whole sequences, and have no such values.

figure, axes = cosim.plot.figure(columns=2, ncols=3, height_in=2.6)
cosim.plot.constellation(received[1000:4000], axes[0]).set_title("Received")
for ax, name in zip(axes[1:], ("mmse", "mlp"), strict=True):
    values = trained[name].estimate(received[1000:4000])
    cosim.plot.constellation(values, ax, points="qpsk").set_title(f"After {name.upper()}")
for ax in axes:
    ax.set(adjustable="box", xlim=(-2.3, 2.3), ylim=(-2.3, 2.3))
plt.show()
