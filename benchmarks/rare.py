"""The outage of a user's own system: its speed beside OpenTURNS, and its intervals' coverage."""

import time
from collections.abc import Iterator

import numpy as np

import link
from benchmarks.exact_systems import CASES, harvest
from benchmarks.peers import run_peer

COVERAGE_SEEDS = 20


def measure(name: str, seeds: int) -> dict:
    """Curves of 21 powers to ±10 %, against the exact outage, after a warm-up."""
    case = CASES[name]
    input_w, found = case.input_w(), []
    exact = case.outage(input_w)
    link.estimate_outage(case.system, harvest, input_w[0], rng=np.random.default_rng())
    start = time.process_time()
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        found += link.estimate_outage(case.system, harvest, input_w, rng=rng).values()
    seconds = (time.process_time() - start) / seeds
    value, low, high, precise = np.stack([list(vars(one).values()) for one in found], axis=1)
    covered, asked = (low <= exact) & (exact <= high), exact > 1e-12
    return {
        "rate": 1 / seconds,
        "unit": "curves/s",
        "lowest_outage": exact.min(),
        "coverage": covered.mean(),
        "coverage_under_0.01": covered[:, exact < 0.01].mean(),
        "within_10_percent": np.mean(abs(value / exact - 1)[:, asked] <= 0.1),
        "precise": precise[:, asked].mean(),
    }


def beside_openturns(with_peer: bool) -> Iterator[dict]:
    for name in ("two-hops", "surface"):
        input_w = CASES[name].input_w()
        curve = input_w.tolist(), CASES[name].outage(input_w).tolist()
        peer = run_peer("openturns_outage.py", name, *curve) if with_peer else None
        yield {"workload": f"R1-{name}", **measure(name, 5), **(peer or {})}


def coverage(with_peer: bool) -> Iterator[dict]:
    for name in CASES:
        yield {"workload": f"rare-coverage-{name}", **measure(name, COVERAGE_SEEDS)}


WORKLOADS = {"R1": beside_openturns, "rare-coverage": coverage}
