"""The protocols as scenario keys."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ncx2

import cosim
import studies
from cosim.sweeping.grid import grid_harvesters, grid_points

EXAMPLES = Path(studies.__file__).parent / "scenarios"
LINEAR = cosim.Scenario().with_overrides({"harvester.efficiency": 0.5})


@pytest.mark.parametrize(
    ("protocol", "key", "best", "throughput", "share", "outage"),
    [
        ("time-switching", "relay.harvest_fraction", 0.2835, 0.6200, 0.28, 0.42595),
        ("power-splitting", "relay.power_split", 0.629, 0.7128, 0.63, 0.52479),
    ],
)
def test_the_examples_give_nasir_s_values(protocol, key, best, throughput, share, outage):
    shares = [best - 0.002, best, best + 0.002, share]
    scenario = cosim.Scenario.from_file(
        EXAMPLES / f"nasir-{protocol}.toml", {f"sweep.{key}": shares}
    )
    found = cosim.analyse_grid(scenario, blocks=20_000)
    assert found.outage.throughput_bps_hz.idxmax() == 1 and found.monte_carlo.agrees.all()
    assert found.outage.throughput_bps_hz[1] == pytest.approx(throughput, abs=5e-5)
    assert found.outage.outage_far[3] == pytest.approx(outage, abs=5e-6)
    assert found.outage.outage_near.equals(found.outage.outage_far)


def test_a_splitter_has_the_whole_block_and_halves_the_receiver_s_signal():
    link = LINEAR.with_overrides({"relay.power_split": 0.5}).relay_link()
    assert link.far.sinr_threshold == pytest.approx(2 ** (0.35 / 0.5) - 1)
    assert link.relay_noise_w == pytest.approx(2e-13, rel=1e-9, abs=0)


def test_an_override_displaces_the_other_protocol_s_keys():
    timed = LINEAR.with_overrides({"relay.harvest_fraction": 0.4, "near.antennas": 3})
    split = timed.with_overrides({"relay.protocol": "Power-Splitting", "access": "single"})
    assert split.relay.shares == {"harvest_fraction": 0, "power_split": 0.5}
    assert not {"relay.harvest_fraction", "near.antennas", "uav.mass_kg"} & set(
        split.keys_in_force()
    )
    again = split.with_overrides({"relay.harvest_fraction": 0.2})
    assert again.relay.shares == {"harvest_fraction": 0.2, "power_split": 0}


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        (
            {"relay.power_split": 0.4, "relay.harvest_fraction": 0.2},
            "harvest_fraction has no effect",
        ),
        ({"relay.forwarding": "amplify", "csi_error": 0.1}, "forwarding .* remove csi_error"),
        ({"relay.combining": "dc", "pilot_symbols": 4}, "combining .* remove pilot_symbols"),
        ({"relay.combining": "rf", "relay.antennas": 32}, "combining takes up to 16"),
        ({"relay.combining": "rf", "relay.rician_k": 1e4}, "rician_k of up to 1000"),
        ({"access": "single", "near.path_loss_db": 50}, "near.path_loss_db has no effect"),
        ({"sweep.storage.capacitance_f": [1e-6, 1e-5]}, "run cosim slots"),
    ],
)
def test_idle_keys_and_combinations_that_are_not_modelled_are_refused(changes, phrase):
    with pytest.raises(ValueError, match=phrase):
        cosim.sweep(LINEAR.with_overrides(changes))


@pytest.mark.parametrize("combining", ["dc", "rf"])
def test_over_stress_is_that_of_the_power_behind_the_splitter(combining):
    samples = {"input_w": np.array([1e-6, 1e-4]), "output_w": np.array([1e-7, 5e-5])}
    harvester = cosim.ScenarioHarvester(
        name="", model=cosim.HarvestCurve(**samples), samples=samples | {"stress": np.array([0, 2])}
    )
    keys = {"relay.power_split": 0.25, "relay.combining": combining, "relay.antennas": 3}
    found = LINEAR.with_overrides(keys).outage_model().exposure(harvester, np.array([-20.0]))
    level = 1e-5 / (0.25 * 1e-5) * 22
    exact = ncx2(6, 60).sf(level) if combining == "rf" else 1 - ncx2(2, 20).cdf(level) ** 3
    assert found["overstress_probability"] == pytest.approx(exact, rel=1e-3)


def test_each_rectifier_raises_a_saturated_floor_s_power():
    keys = {"saturation_w": 9.079e-6, "knee_w": 2.9e-6, "steepness_per_w": 47083}
    scenario = cosim.Scenario.model_validate(
        {
            "access": "single",
            "harvester": keys,
            "relay": {"combining": "dc"},
            "far": {"antennas": 1, "rician_k": 0},
            "sweep": {"input_dbm": [-10]},
        }
    )
    found = cosim.analyse_sweep(scenario, targets=[0.1], blocks=0)
    snr = 2 * 9.079e-6 * 0.3 / 0.35 * 1e-7 / 1e-13
    assert found.floors["far"].outage == pytest.approx(np.expm1(-1 / snr) ** 2, rel=1e-3)
    assert found.other_access is None and set(found.required.user) == {"far"}


def test_a_grid_builds_a_harvester_for_each_waveform():
    scenario = LINEAR.with_overrides({"waveform.kind": "multisine", "sweep.waveform.tones": [2, 4]})
    first, second = grid_harvesters([one for _, one in grid_points(scenario)], cosim.Runner(1))
    assert first is not second
