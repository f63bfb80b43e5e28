import itertools
import math

import numpy as np
import pytest

import cosim
from cosim.systems.relay.placement import place_harvesting_relay

NODES = {"source": (0, 0), "far": (90, 30), "near": (70, -20, 1.5)}


def by_sweep(scenario, place):
    """The worse outage, with the geometry worked out apart from the product's."""
    keys = {"relay.height_m": place[2], "near.height_m": 1.5}
    for hop, node in zip(("relay", "far", "near"), NODES.values(), strict=True):
        keys[f"{hop}.distance_m"] = math.hypot(place[0] - node[0], place[1] - node[1])
    return cosim.sweep(scenario.with_overrides(keys))[["outage_far", "outage_near"]].max(axis=None)


def test_the_place_beats_a_grid_and_the_linear_models_place(tmp_path):
    (path := tmp_path / "pce.csv").write_text("input_dbm,pce\n-30,0\n-22,0\n-12,0.5\n0,0.1\n")
    hop = {"distance_m": 50, "environment": "suburban"}
    keys = {"noise_dbm": -116, "source": {"power_dbm": 46}, "harvester": {"table": str(path)}}
    keys |= {"relay": hop | {"height_m": 30}, "far": hop, "near": hop}
    scenario = cosim.Scenario.model_validate(keys)
    placed = place_harvesting_relay(scenario, **NODES, heights_m=(15, 80), jobs=1)
    best, linear = placed.table.itertuples()
    assert (best.chosen_by, linear.chosen_by) == ("table", "linear")
    for row in (best, linear):
        assert row.outage == pytest.approx(by_sweep(scenario, (row.x_m, row.y_m, row.z_m)))
    coarse = itertools.product(range(-10, 100, 18), (-15, 0, 15), (15, 25, 40, 80))
    nearby = itertools.product(*((at - 0.5, at, at + 0.5) for at in (best.x_m, best.y_m, best.z_m)))
    assert best.outage <= min(by_sweep(scenario, p) for p in (*coarse, *nearby)) * (1 + 1e-5)
    assert linear.promised < best.outage < linear.outage and linear.misplaced_m > 10
    stronger = scenario.with_overrides({"source.power_dbm": 46 + linear.extra_source_db})
    assert by_sweep(stronger, (linear.x_m, linear.y_m, linear.z_m)) == pytest.approx(
        best.outage, rel=1e-3
    )


def test_in_free_space_a_linear_relay_minimises_the_product_of_its_distances():
    """Its received power goes as 1 / (d1 · d2)², which is greatest on the keep-away sphere."""
    keys = {"harvester.efficiency": 0.5, "access": "single", "source.eirp_dbm": 45}
    placed = place_harvesting_relay(
        cosim.Scenario().with_overrides(keys),
        source=(0, 0),
        far=(100, 0),
        near=(0, 500),
        heights_m=(12, 12),
        keep_away_m=20,
    )
    (row,) = placed.table.itertuples()
    assert min(row.x_m, 100 - row.x_m) == pytest.approx(np.sqrt(20**2 - 12**2), abs=0.01)
    assert (row.y_m, row.z_m) == pytest.approx((0, 12), abs=0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heights_m": (50, 20)}, "heights_m"),
        ({"keep_away_m": 0}, "keep_away_m"),
        ({"far": (1, math.nan)}, "the far must be at"),
        ({"near": (1, 2, -3)}, "near.height_m"),
    ],
)
def test_impossible_limits_and_places_are_refused(changes, message):
    scenario = cosim.Scenario().with_overrides({"harvester.efficiency": 0.5})
    with pytest.raises(ValueError, match=message):
        place_harvesting_relay(scenario, **NODES | changes)
