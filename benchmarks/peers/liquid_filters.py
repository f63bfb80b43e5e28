"""W5's adaptive filters in liquid-dsp, whose whole loop runs in C. The argument is lms or rls.

It works in single precision, and is not charged for drawing its symbols and noise. Its LMS is
normalised, so its step is W5's times the mean energy in the filter. It does not return its errors,
so `peer_mse` is the mean error of its final weights.
"""

import ctypes
import ctypes.util
import json
import sys

import numpy as np
from timing import millions_per_second

SYMBOLS, TAPS, DELAY, CHANNEL = 20_000, 11, 6, [0.407, 0.815, 0.407]
if not (found := ctypes.util.find_library("liquid")):
    raise ModuleNotFoundError("liquid-dsp")
liquid, rule, rng = ctypes.CDLL(found), sys.argv[1], np.random.default_rng(0)
liquid.liquid_libversion.restype = ctypes.c_char_p
create, set_bw, train = (
    getattr(liquid, f"eq{rule}_rrrf_{name}") for name in ("create", "set_bw", "train")
)
create.restype = ctypes.c_void_p
equaliser = ctypes.c_void_p(create(None, TAPS))
set_bw(equaliser, ctypes.c_float(0.01 * TAPS * 1.05 if rule == "lms" else 0.999))


def draw():
    sent = rng.choice([1.0, -1.0], SYMBOLS + DELAY)
    received = np.convolve(sent, CHANNEL)[: len(sent)] + rng.normal(0, np.sqrt(0.05), len(sent))
    return np.float32(received[DELAY:]), np.float32(sent[:SYMBOLS])


def weights(received, sent):
    found = np.zeros(TAPS, np.float32)
    train(equaliser, found.ctypes, received.ctypes, sent.ctypes, SYMBOLS)
    return found


received, sent = draw()
rate = millions_per_second(lambda: weights(received, sent), SYMBOLS, 2)
errors = [np.convolve(received, weights(*draw()))[:SYMBOLS] - sent for _ in range(50)]
peer = f"liquid-dsp {liquid.liquid_libversion().decode()}"
print(
    json.dumps(
        {"peer": peer, "peer_rate": rate, "peer_mse": np.mean(np.square(errors, dtype=float))}
    )
)
