"""W5's sequence detector in komm: its state machine's Viterbi search."""

import json
from importlib.metadata import version

import komm
import numpy as np
from timing import at_best_batch

rng, SYMBOLS, TAPS = np.random.default_rng(0), 10_000, np.array([0.407, 0.815, 0.407])
# A branch is three labels, the newest in the lowest bit.
branches = np.arange(8).reshape(4, 2)
machine = komm.MealyMachine(transitions=branches % 4, outputs=branches)
levels = ((1 - 2 * (np.arange(8)[:, None] >> np.arange(3) & 1)) @ TAPS).tolist()


def error_rate(_):
    labels = rng.integers(0, 2, SYMBOLS + 2)
    received = np.convolve(1 - 2.0 * labels, TAPS, "valid") + rng.normal(0, np.sqrt(0.05), SYMBOLS)
    paths, metrics = machine.viterbi(received, lambda branch, z: (z - levels[branch]) ** 2)
    return np.mean(paths[:, metrics.argmin()] != labels[2:])


row = at_best_batch(error_rate, SYMBOLS, [1])
peer = f"komm {version('komm')}"
print(json.dumps({"peer": peer, "peer_rate": row["peer_rate"], "peer_ber": row["peer_figure"]}))
