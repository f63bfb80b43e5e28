from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cosim.errors import InputError
from cosim.placement.airspace import Limits
from cosim.placement.analysis import AXES, analyse_placement, place
from cosim.placement.methods import METHODS
from cosim.placement.surrogate import LinkSurrogate
from cosim.placement.throughput_map import throughput_map
from learning.placement.grnn import GRNN
from link.network.embedded import EmbeddedNetwork
from link.network.mobility import random_waypoint
from link.network.model import Performance, Wifi
from studies.papers.placement.layouts import FAMILIES, draw_layout

NETWORK = EmbeddedNetwork()
LOPSIDED = np.array([[0, 0], [90, 40], [30, 150], [-60, 70], [3000, 200], [3500, -900.0]])


@dataclass
class Bells:
    """Links that do not contend, so that the best place among close UAVs is known."""

    asked: list = field(default_factory=list)

    def evaluate(self, uavs_m, relays_m):
        distance_m = cdist(np.atleast_2d(relays_m), uavs_m)
        self.asked.append(distance_m.shape)
        share = np.exp(-((distance_m / 300) ** 2))
        return Performance(-distance_m, 1e6 * share, 1 - share, 1 + 0 * share)


def brute_force_bps(uavs):
    """A plain grid of 40 m steps in the plane of level UAVs, laid about each of them."""
    steps = np.arange(-14, 15)
    cells = np.rint(uavs[:, None, :2] / 40) + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    grid = 40 * np.unique(cells.reshape(-1, 2), axis=0)
    grid = np.column_stack([grid, np.full(len(grid), uavs[0, 2])])
    return (
        NETWORK.evaluate(uavs, grid[cdist(grid, uavs).min(axis=1) >= 5]).throughput_bps.sum(1).max()
    )


@pytest.mark.parametrize(
    ("family", "count"), list(zip(FAMILIES, [50, 12, 7, 20, 5, 30, 4, 3], strict=True))
)
def test_grnn_bat_gets_98_percent_of_brute_force(family, count):
    uavs = draw_layout(family, count, np.random.default_rng(count))
    found = place(uavs).iloc[0]
    assert found.throughput_bps >= 0.98 * brute_force_bps(uavs)
    relay = found[AXES].to_numpy()
    assert found.throughput_bps == NETWORK.evaluate(uavs, relay).throughput_bps.sum()


@pytest.mark.parametrize("family", ["clustered", "far-flung"])
def test_exhaustive_search_is_no_worse_than_brute_force(family):
    uavs = draw_layout(family, 5, np.random.default_rng(5))
    assert place(uavs, "exhaustive").throughput_bps[0] >= brute_force_bps(uavs) * (1 - 1e-6)


@pytest.mark.parametrize(
    ("method", "within_m"), [("exhaustive", 0.2), ("grnn-bat", 5), ("grnn-offline", 5)]
)
def test_the_middle_of_a_tetrahedron_is_found(method, within_m):
    middle = np.array([5e5, 5e6, 300])
    uavs = middle + 80 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    found = place(uavs, method, network=Bells())[AXES].to_numpy()
    assert np.linalg.norm(found - middle) < within_m


def test_it_serves_the_group_that_the_centroid_leaves():
    assert place(LOPSIDED, "centroid").throughput_bps[0] < 0.5 * 4 * 500e3
    placed = analyse_placement(LOPSIDED)
    assert placed.table.throughput_bps[0] == pytest.approx(4 * 500e3, rel=0.01)
    assert placed.table.served[0] == 4 and "2 of the 6 UAVs" in placed.warnings[0]


def test_a_misleading_grnn_misleads_the_search():
    far_is_good = GRNN(50).fit([[0], [1200], [1300], [1500]], [0, 0, 1e6, 1e6])
    options = {"method": "grnn-bat", "network": Bells(), "evaluations": 24}
    misled = place(LOPSIDED, link=LinkSurrogate(far_is_good), **options)
    assert misled.throughput_bps[0] < 0.5 * place(LOPSIDED, **options).throughput_bps[0]


@pytest.mark.parametrize("count", [3, 50])
def test_all_evaluations_are_counted_and_do_not_grow_with_the_uavs(count):
    network = Bells()
    placed = analyse_placement(
        draw_layout("uniform", count, np.random.default_rng(0)), network=network
    )
    assert sum(m for m, n in network.asked if n == 1) == placed.link.evaluations
    assert sum(m for m, n in network.asked if n == count) == placed.table.evaluations[0] + 1 == 81


@pytest.mark.parametrize("wifi", [Wifi(transmit_dbm=-10), Wifi(transmit_dbm=40, rate_bps=6e6)])
def test_the_link_surrogate_follows_the_network_at_any_range(wifi):
    network = EmbeddedNetwork(wifi)
    link = LinkSurrogate.train(network)
    relays = np.random.default_rng(0).uniform(0, link.range_m, (200, 3))
    truth = network.evaluate(np.zeros(3), relays).throughput_bps[:, 0]
    assert link.total_bps(np.zeros((1, 3)), relays) == pytest.approx(
        truth, abs=0.02 * wifi.load_bps
    )


@pytest.mark.parametrize("method", [name for name in METHODS if name != "fixed"])
def test_every_method_keeps_to_the_limits(method):
    if method.endswith(("pso", "genetic", "cuckoo")):
        pytest.importorskip("niapy")
    uavs, start = np.array([[0, 0, 50], [20, 0, 60], [0, 30, 70]]), (150, 0, 60)
    limits = Limits(
        separation_m=70, start_m=start, within_s=5, height_m=(55, 65), area_m=(-99, 200, 5, 99)
    )
    x, y, z = relay = place(uavs, method, network=Bells(), limits=limits, evaluations=24)[
        AXES
    ].iloc[0]
    assert cdist([relay], uavs).min() >= 70 and np.linalg.norm(relay.to_numpy() - start) <= 100
    assert -99 <= x <= 200 and 5 <= y <= 99 and 55 <= z <= 65


@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.integers(-12, 12)] * 3), min_size=1, max_size=30), st.floats(0, 40))
def test_the_relay_stays_clear_of_a_crowd(uavs, separation_m):
    for method in ("grnn-bat", "centroid"):
        found = place(
            uavs, method, network=Bells(), limits=Limits(separation_m=separation_m), evaluations=24
        )
        assert cdist(found[AXES], uavs).min() >= separation_m


@pytest.mark.parametrize("method", ["grnn-bat", "grnn-offline", "centroid"])
def test_a_following_relay_is_never_too_fast_or_too_near(method):
    tracks = random_waypoint(
        4, 12, rng=np.random.default_rng(2), high_m=(200, 200, 130), speed_m_s=(2, 6)
    )
    limits = Limits(separation_m=25, speed_m_s=15)
    table = place(tracks, method, network=Bells(), limits=limits, step_s=2, evaluations=24)
    relay = table[AXES].to_numpy()
    assert np.linalg.norm(np.diff(relay, axis=0), axis=1).max() <= 30 + 1e-9
    offsets, shares = tracks - relay[:, None], np.linspace(0, 1, 200)[:, None, None, None]
    between_m = np.linalg.norm(offsets[:-1] + shares * np.diff(offsets, axis=0), axis=-1)
    assert between_m.min() >= 25
    assert table.clearance_m[1:].to_numpy() == pytest.approx(between_m.min(axis=(0, 2)), abs=0.01)


def test_the_relay_crosses_a_dead_zone_and_passes_round_a_uav():
    uavs = np.array([[0, 0], [2000, 10], [2000, -10], [2020, 0]])
    limits = Limits(start_m=(-50, 0), speed_m_s=50, separation_m=10)
    table = place(
        np.tile(uavs, (14, 1, 1)), network=Bells(), limits=limits, step_s=4, evaluations=24
    )
    assert table.throughput_bps.iloc[-1] > 2.9e6 and table.clearance_m.min() >= 10


def test_a_fixed_relay_stays_and_a_near_miss_is_reported():
    placed = analyse_placement(
        [[[-50, 1]], [[50, 1]]], method="fixed", limits=Limits(start_m=(0, 0))
    )
    assert not placed.table[AXES].any(axis=None) and "within 1 m" in placed.warnings[0]


def test_results_depend_on_the_seed_and_not_on_the_cores():
    tracks = random_waypoint(4, 4, rng=np.random.default_rng(0))
    one, two, other = (
        place(tracks, evaluations=24, jobs=j, seed=s) for j, s in [(1, 0), (2, 0), (1, 1)]
    )
    assert one.equals(two) and not one.equals(other)


def test_a_frame_is_read_by_its_columns():
    frame = pd.DataFrame({"y_m": LOPSIDED[:, 1], "x_m": LOPSIDED[:, 0]})
    assert place(frame, "centroid")[AXES].to_numpy()[0] == pytest.approx(
        [*LOPSIDED.mean(axis=0), 0]
    )


@pytest.mark.parametrize(
    ("positions", "options", "message"),
    [
        ([[0, np.nan]], {}, "finite"),
        ([1, 2, 3, 4], {}, "rows of x, y"),
        (np.zeros((2001, 2)), {}, "UAVs must be"),
        (LOPSIDED, {"method": "best"}, "method must be one of"),
        (LOPSIDED, {"evaluations": 3}, "evaluations"),
        (LOPSIDED, {"limits": Limits(area_m=(0, 1, 0, 1))}, "no place"),
        (LOPSIDED, {"limits": Limits(area_m=(0, 1, 0, 1)), "method": "exhaustive"}, "no place"),
        (1e4 * np.arange(90).reshape(30, 3), {"method": "exhaustive"}, "limit"),
    ],
)
def test_bad_input_names_its_cause(positions, options, message):
    with pytest.raises(ValueError, match=message):
        place(positions, **options)


@pytest.mark.parametrize(
    "limit", [{"start_m": [1]}, {"area_m": [1, 0, 0, 1]}, {"within_s": np.nan}]
)
def test_bad_limits_are_refused(limit):
    with pytest.raises(ValueError, match=next(iter(limit))):
        Limits(**limit)


def test_the_narrow_peak_beside_a_cluster_on_a_full_channel_is_found():
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0, 0], [90, 0, 0], [40, 110, 0]], [20, 16, 14], axis=0)
    uavs = centres + rng.normal(0, [2, 2, 0], centres.shape)
    close = np.repeat(uavs, 8, axis=0) + rng.normal(0, [5, 5, 0], (400, 3))
    best_bps = NETWORK.evaluate(uavs, close[cdist(close, uavs).min(axis=1) >= 5]).throughput_bps
    found, centroid = (place(uavs, name).throughput_bps[0] for name in ("grnn-bat", "centroid"))
    assert found >= 0.98 * best_bps.sum(axis=1).max() > centroid


@pytest.mark.parametrize("seed", range(5))
def test_the_best_of_many_peaks_in_a_tall_crowd_is_found(seed):
    uavs = 1712 * np.random.default_rng([7, 2028]).random(91)[4:].reshape(29, 3)
    # Without contention, this place would get only three quarters of the most.
    best_bps = NETWORK.evaluate(uavs, [656, 405, 276]).throughput_bps.sum()
    assert place(uavs, seed=seed).throughput_bps[0] >= 0.98 * best_bps


def test_a_network_of_ones_own_gets_no_map_from_the_embedded_model():
    placed = analyse_placement(LOPSIDED, method="centroid", network=Bells())
    with pytest.raises(InputError, match="no wifi"):
        throughput_map({"centroid": placed})
