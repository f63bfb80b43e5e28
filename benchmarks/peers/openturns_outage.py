"""R1 in OpenTURNS: subset sampling and cross-entropy sampling, each power by itself.

The peer is given only the Rayleigh amplitudes, which is half as many variables as the complex gains
have, and a vectorised margin.
"""

import json
import sys
import time

import numpy as np
import openturns as ot

DRAWS, REPEATS, BLOCK = 5000, 8, 1000
name, powers_w, exact = sys.argv[1], *map(json.loads, sys.argv[2:])


def harvest(rf_w):
    return np.clip(0.6 * (rf_w - 4e-6), 0, 2e-4)


def two_hops(input_w, x):
    return harvest(input_w * (x[:, :2] ** 2).sum(axis=1)) * (x[:, 2:] ** 2).max(axis=1) / 1e-6


def surface(input_w, x):
    return harvest(input_w * (x[:, :32] * x[:, 32:]).mean(axis=1) ** 2) / 1e-5


margin, size = {"two-hops": (two_hops, 6), "surface": (surface, 64)}[name]
amplitudes = ot.RandomVector(ot.JointDistribution([ot.Rayleigh(0.5**0.5)] * size))


def scaled(method, input_w, outage):
    """Seconds for ±10 % at 95 %, from the measured error; and that error, relative."""
    function = ot.PythonFunction(
        size, 1, func_sample=lambda x: margin(input_w, np.asarray(x))[:, None]
    )
    event = ot.ThresholdEvent(ot.CompositeRandomVector(function, amplitudes), ot.Less(), 1.0)
    start, found = time.process_time(), []
    for _ in range(REPEATS):
        sampler = method(event)
        sampler.setBlockSize(BLOCK)
        sampler.setMaximumOuterSampling(DRAWS // BLOCK)
        sampler.setMaximumTimeDuration(5)
        try:
            sampler.run()
            found.append(sampler.getResult().getProbabilityEstimate())
        except (TypeError, RuntimeError):
            found.append(0.0)
    seconds = (time.process_time() - start) / REPEATS
    # An estimate that is far too high counts as no worse than one of zero.
    error = float(np.sqrt(np.mean(np.minimum(np.divide(found, outage) - 1, 1) ** 2)))
    return seconds * (1.96 * error / 0.1) ** 2, error


ot.Log.Show(ot.Log.NONE)
ot.RandomGenerator.SetSeed(0)
methods = (ot.SubsetSampling, lambda e: ot.StandardSpaceCrossEntropyImportanceSampling(e, 0.25))
best = [min(scaled(m, *point) for m in methods) for point in zip(powers_w, exact, strict=True)]
seconds, errors = np.transpose(best)
print(
    json.dumps(
        {
            "peer": f"OpenTURNS {ot.__version__}",
            "peer_rate": 1 / seconds.sum(),
            "peer_seconds": seconds.round(2).tolist(),
            "peer_lost_dbm": (10 * np.log10(powers_w) + 30)[errors > 0.5].round(1).tolist(),
        }
    )
)
