"""Networks on which the embedded model meets ns-3, and what ns-3 gives for them.

`python -m tests.link.network.ns3_cases` simulates them all and writes `RESULTS`, in 90 s.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from link.network.model import Wifi
from link.network.ns3 import Ns3Network

RESULTS = Path(__file__).parents[2] / "cases" / "ns3_results.csv"
ORIGIN = [0, 0, 0]


def ring(count, radius_m):
    angle = 2 * np.pi * np.arange(count) / count
    return radius_m * np.c_[np.cos(angle), np.sin(angle), np.zeros(count)]


def scatter(count, side_m):
    return np.random.default_rng(count).uniform(-0.5, 0.5, (count, 3)) * [side_m, side_m, 50]


def swarms(each, x_m):
    return np.r_[ring(each, 40) + np.array([x_m, 0, 0]), ring(each, 40) - np.array([x_m, 0, 0])]


CASES = {
    **{
        f"{count} at {radius_m} m, {load_bps:g} bit/s": (
            Wifi(load_bps=load_bps),
            ring(count, radius_m),
        )
        for count, loads_bps in ((1, (500e3, 25e6)), (3, (500e3, 8e6)), (10, (500e3, 3e6)))
        for load_bps in loads_bps
        for radius_m in (50, 300, 420)
    },
    "10 at the edge of range": (Wifi(), ring(10, 520)),
    "20 scattered": (Wifi(), scatter(20, 1000)),
    "50 scattered": (Wifi(), scatter(50, 600)),
    "lopsided": (Wifi(load_bps=2e6), np.r_[ring(6, 60), ring(3, 430)]),
    "Rayleigh, 36 Mbit/s": (Wifi(rate_bps=36e6, nakagami_m=1, load_bps=2e6), scatter(8, 1200)),
    "short queue, one attempt": (Wifi(queue_packets=2, attempts=1, load_bps=4e6), ring(4, 300)),
    "6 Mbit/s, saturated": (Wifi(rate_bps=6e6, load_bps=1e6), scatter(8, 500)),
    "hidden pair, saturated": (Wifi(rate_bps=24e6, load_bps=10e6), ring(2, 750)),
    "hidden swarms, light": (Wifi(rate_bps=12e6, load_bps=200e3), swarms(4, 800)),
    "hidden swarms, saturated": (Wifi(rate_bps=18e6, load_bps=2e6), swarms(4, 800)),
    # Its symmetry makes simultaneous events, on which ns-3 aborts unless they are kept apart.
    "hidden ring": (Wifi(rate_bps=24e6, load_bps=1.5e6, packet_bytes=300), ring(8, 700)),
}
# A lone UAV that mostly fails spends its time in some 30 long backoffs a second. Their count's
# error is 10 % in three seconds, and 3 % in forty.
SLOW = "1 at 420 m, 2.5e+07 bit/s"


def simulate(names):
    """A table for each of the named cases, with a row for each UAV."""
    network = Ns3Network(seconds=40) if names == [SLOW] else Ns3Network(seconds=3, warm_up_s=1.5)
    results = network.evaluate_cases([(*CASES[name], ORIGIN) for name in names])
    return [pd.DataFrame({key: x[0] for key, x in asdict(one).items()}) for one in results]


if __name__ == "__main__":
    usual = [name for name in CASES if name != SLOW]
    tables = simulate(usual) + simulate([SLOW])
    pd.concat(tables, keys=[*usual, SLOW], names=["case", "uav"]).to_csv(
        RESULTS, float_format="%.7g"
    )
