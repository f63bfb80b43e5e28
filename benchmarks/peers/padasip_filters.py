"""W5's adaptive filters in padasip. The argument is lms or rls."""

import json
import sys
from importlib.metadata import version

import numpy as np
import padasip
from timing import at_best_batch

rng, SYMBOLS, TAPS, DELAY = np.random.default_rng(0), 20_000, 11, 6


def mean_squared_error(_):
    sent = rng.choice([1.0, -1.0], SYMBOLS + DELAY)
    received = np.convolve(sent, [0.407, 0.815, 0.407])[: len(sent)]
    received += rng.normal(0, np.sqrt(0.05), len(sent))
    rows = np.lib.stride_tricks.sliding_window_view(np.pad(received, (TAPS - 1 - DELAY, 0)), TAPS)
    if sys.argv[1] == "lms":
        adaptive = padasip.filters.FilterLMS(TAPS, mu=0.01, w="zeros")
    else:
        adaptive = padasip.filters.FilterRLS(TAPS, mu=0.999, eps=0.01, w="zeros")
    return np.mean(adaptive.run(sent[:SYMBOLS], rows)[1][2000:] ** 2)


row = at_best_batch(mean_squared_error, SYMBOLS, [1])
peer = f"padasip {version('padasip')}"
print(json.dumps({"peer": peer, "peer_rate": row["peer_rate"], "peer_mse": row["peer_figure"]}))
