"""Relay placement: the whole of it, the bat algorithm beside niapy's, the GRNN beside pyGRNN."""

import importlib.util
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.peers import run_peer
from benchmarks.peers.timing import millions_per_second
from cosim.placement.analysis import place
from cosim.placement.methods import make_optimiser
from cosim.placement.surrogate import LinkSurrogate
from learning.placement.grnn import GRNN
from link.network.embedded import EmbeddedNetwork
from studies.frame.claims import mean_interval
from studies.papers.placement.layouts import FAMILIES, draw_layout

GOOD_SHARE = 0.999


def placing(with_peer: bool) -> Iterator[dict]:
    """`cosim.place`, with both GRNNs' training, on one layout of each family."""
    rng = np.random.default_rng(0)
    for count in (3, 10, 25, 50):
        layouts = [draw_layout(family, count, rng) for family in FAMILIES]
        shares = [
            place(uavs).throughput_bps[0] / place(uavs, "exhaustive").throughput_bps[0]
            for uavs in layouts
        ]
        each = [millions_per_second(partial(place, uavs, jobs=1), 10**6, 0.2) for uavs in layouts]
        yield {
            "workload": f"placement-place-{count}",
            "rate": np.median(each),
            "unit": "placements/s",
            "slowest_ms": 1e3 / min(each),
            "worst_share_of_exhaustive": min(shares),
        }


def _fewest_generations(name: str, problems: list[tuple]) -> dict:
    """The rate at the fewest generations with which the mean result is `GOOD_SHARE` of the best."""
    for generations in np.unique(np.geomspace(1, 1000, 25).astype(int)):
        optimiser, rng = make_optimiser(name, 20, int(generations)), np.random.default_rng(1)
        started = time.perf_counter()
        shares = [
            optimiser.maximise(objective, lower, upper, rng).history[-1, 0] / best
            for objective, (lower, upper), best in problems
        ]
        rate = len(problems) / (time.perf_counter() - started)
        if np.mean(shares) >= GOOD_SHARE:
            break
    return {"rate": rate, "share": np.mean(shares), "generations": int(generations)}


def bats(with_peer: bool) -> Iterator[dict]:
    """20 bats with the paper's settings, on the link surrogate for 10 UAVs."""
    rng, link, problems = np.random.default_rng(0), LinkSurrogate.train(EmbeddedNetwork()), []
    for _ in range(100):
        uavs = draw_layout("uniform", 10, rng, size_m=link.range_m)
        box, objective = (uavs.min(axis=0), uavs.max(axis=0)), partial(link.total_bps, uavs)
        problems.append((objective, box, objective(rng.uniform(*box, (100_000, 3))).max()))
    row = _fewest_generations("bat", problems) | {"unit": "searches/s"}
    if with_peer and importlib.util.find_spec("niapy"):
        theirs = _fewest_generations("niapy-bat", problems)
        row |= {"peer": f"niapy {version('niapy')}"} | {f"peer_{k}": v for k, v in theirs.items()}
    yield row


def regression(with_peer: bool) -> Iterator[dict]:
    """A bandwidth for each of four inputs, from 2,000 noisy samples; as many predictions."""
    rng = np.random.default_rng(0)
    points = rng.random((2, 2000, 4))
    clean, truth = np.exp(-4 * np.sum((points[..., :2] - points[..., 2:]) ** 2, axis=-1))
    (inputs, queries), targets = points, clean + 0.05 * rng.standard_normal(len(clean))
    model = GRNN().fit(inputs, targets)
    mse = np.mean((model.predict(queries) - truth) ** 2)
    rates = {
        "fit": millions_per_second(partial(model.fit, inputs, targets), 10**6),
        "predict": millions_per_second(partial(model.predict, queries), len(inputs) * len(queries)),
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            file := Path(folder, "samples.npz"),
            inputs=inputs,
            targets=targets,
            queries=queries,
            truth=truth,
        )
        peer = run_peer("pygrnn_regression.py", file) if with_peer else None
    for part, unit in (("fit", "fits/s"), ("predict", "Mkernels/s")):
        row = {"workload": f"placement-grnn-{part}", "rate": rates[part], "unit": unit, "mse": mse}
        yield row | (
            {"peer": peer["peer"], "peer_rate": peer[part], "peer_mse": peer["mse"]} if peer else {}
        )


def ablation(with_peer: bool) -> Iterator[dict]:
    """`grnn-bat` against the same sampling without it, on layouts that nothing was tuned on."""
    rng, gains, started = np.random.default_rng(20270), [], time.process_time()
    for family, count in itertools.product(FAMILIES, (3, 10, 25, 50) * 4):
        size_m, level = rng.uniform(200, 1500), bool(rng.integers(2))
        uavs = draw_layout(family, count, rng, size_m=size_m, level=level)
        learned, plain = (
            place(uavs, method, jobs=1, out_of_range="allow").throughput_bps[0]
            for method in ("grnn-bat", "sampling")
        )
        gains.append(100 * (learned - plain) / max(learned, plain))
    yield {
        "rate": 2 * len(gains) / (time.process_time() - started),
        "unit": "placements/s",
        "gain_percent": np.mean(gains),
        "interval": mean_interval(gains),
        "ahead_by_2_percent": int(np.sum(np.array(gains) > 2)),
        "behind_by_2_percent": int(np.sum(np.array(gains) < -2)),
    }


WORKLOADS = {
    "placement-place": placing,
    "placement-bat": bats,
    "placement-grnn": regression,
    "placement-ablation": ablation,
}
