"""W6: an outage curve by quadrature, against a vectorised NumPy Monte Carlo."""

import time
import timeit
from collections.abc import Iterator

import numpy as np

import cosim
from link.outage.gains import rician_gain

DRAWS = 1_000_000


def _monte_carlo(scenario: cosim.Scenario, draws: int) -> np.ndarray:
    """Outage with shape (powers, users), from fresh power gains at each power."""
    rng, link = np.random.default_rng(0), scenario.relay_link()

    def best_gain(count: int, k: float) -> np.ndarray:
        parts = rng.standard_normal((2, count, draws), dtype=np.float32)
        parts[0] += np.sqrt(2 * k)
        parts *= parts
        return (parts[0] + parts[1]).max(axis=0) / (2 * (k + 1))

    outage = []
    for input_w in scenario.sweep.input_w:
        received_w = input_w * best_gain(link.relay.antennas, link.relay.rician_k)
        sent_w = link.transmit_power_w(scenario.harvester.efficiency * received_w)
        for user, hop, senders in (("far", link.far, link.relay.antennas), ("near", link.near, 1)):
            gain = best_gain(senders * hop.antennas, hop.rician_k) * 10 ** (-hop.path_loss_db / 10)
            outage.append(np.mean(np.minimum(received_w, sent_w * gain) < link.sensitivity_w(user)))
    return np.reshape(outage, (-1, 2))


def outage_curve(with_peer: bool) -> Iterator[dict]:
    scenario = cosim.Scenario.model_validate({"harvester": {"model": "linear", "efficiency": 0.5}})

    def sweep() -> np.ndarray:
        rician_gain.cache_clear()  # Nothing is carried from one call to the next.
        return cosim.sweep(scenario, cache=False)[["outage_far", "outage_near"]].to_numpy()

    outage = sweep()
    seconds = float(np.median(timeit.repeat(sweep, number=10, repeat=15))) / 10
    row = {"rate": 1 / seconds, "unit": "curves/s", "least_outage": outage.min()}
    if with_peer:
        _monte_carlo(scenario, 1000)
        started = time.perf_counter()
        drawn = _monte_carlo(scenario, DRAWS)
        row |= {"peer": "NumPy Monte Carlo", "peer_rate": 1 / (time.perf_counter() - started)}
        seen = outage * DRAWS > 10
        deviations = np.abs(drawn - outage) / np.sqrt(outage * (1 - outage) / DRAWS)
        row["worst_deviation_sigma"] = deviations[seen].max()
    yield row


WORKLOADS = {"W6": outage_curve}
