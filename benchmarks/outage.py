"""Outage by quadrature (W6, and on all antennas) and slot by slot, against NumPy."""

import functools
import time
import timeit
from collections.abc import Callable, Iterator

import numpy as np

import cosim
from cosim.systems.relay.slots.analysis import analyse_slots
from link.fading.power import rician_gain
from link.relay.monte_carlo import simulate_outage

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


def _fastest_s(function: Callable[[], object]) -> float:
    function()
    return min(timeit.repeat(function, number=1, repeat=3))


def combining(with_peer: bool) -> Iterator[dict]:
    """41 powers and both users, with a logistic rectifier on each of four antennas."""
    keys = {"saturation_w": 9.079e-6, "knee_w": 2.9e-6, "steepness_per_w": 47083}
    scenario = cosim.Scenario.model_validate(
        {"harvester": keys, "relay": {"antennas": 4, "combining": "dc"}}
    )
    row = {"rate": 1 / _fastest_s(lambda: cosim.sweep(scenario)), "unit": "curves/s"}
    if with_peer:
        harvest, started = cosim.LogisticHarvester(**keys).dc_power_w, time.perf_counter()
        drawn = simulate_outage(
            scenario.relay_link(),
            harvest,
            scenario.sweep.input_w,
            blocks=DRAWS,
            rng=np.random.default_rng(0),
        )["far"].outage
        row |= {"peer": "NumPy Monte Carlo", "peer_rate": 1 / (time.perf_counter() - started)}
        outage = cosim.sweep(scenario).outage_far.to_numpy()
        seen = outage * (1 - outage) * DRAWS > 10
        deviations = np.abs(drawn - outage)[seen] / np.sqrt((outage * (1 - outage))[seen] / DRAWS)
        row["worst_deviation_sigma"] = deviations.max()
    yield row


def _plain_slots(scenario: cosim.Scenario, harvester: cosim.ScenarioHarvester) -> float:
    """The far user's outage with accumulation, independent slots and ideal parts."""
    rng, link = np.random.default_rng(0), scenario.relay_link()

    def best_gain(count: int) -> np.ndarray:
        return rng.noncentral_chisquare(2, 20, (count, DRAWS)).max(axis=0) / 22

    sent_w, level, sends = 2e-6, 0.0, []
    harvested_w = harvester.model.dc_power_w(scenario.sweep.input_w * best_gain(2))
    for gained in (link.harvest_share * harvested_w).tolist():
        level += gained
        sends.append(level >= link.send_share * sent_w)
        level -= sends[-1] * link.send_share * sent_w
    return 1 - np.mean(
        np.array(sends) & (1e-7 * sent_w * best_gain(4) >= link.sensitivity_w("far"))
    )


def slots(with_peer: bool) -> Iterator[dict]:
    """A million slots of the default scenario, its circuit characterised; then of a whole curve."""
    runner, curve = cosim.Runner(jobs=1), cosim.Scenario()
    harvester = cosim.build_harvester(curve, runner)
    three = curve.with_overrides({"sweep.input_dbm": -18})
    one = three.with_overrides({"storage.policy": "accumulate"})
    for name, scenario in {"slots-one": one, "slots-policies": three, "slots-curve": curve}.items():
        run = functools.partial(analyse_slots, scenario, slots=DRAWS, runner=runner)
        seconds, table = _fastest_s(run), run().table
        row = {"workload": name, "rate": len(table) / seconds, "unit": "Mslot/s"}
        row |= {"seconds": seconds, "least_outage": table.outage_far.min()}
        if with_peer and scenario is one:
            peer_s = _fastest_s(lambda: _plain_slots(one, harvester))
            row |= {"peer": "NumPy and a loop, with ideal parts", "peer_rate": 1 / peer_s}
        yield row


WORKLOADS = {"W6": outage_curve, "combining": combining, "slots": slots}
