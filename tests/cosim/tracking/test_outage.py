import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import j0

import cosim
import link
from cosim.tracking.estimators import error_curve
from learning.tracking.tracker import ChannelTracker
from link.prediction.clarke import Clarke, observe
from link.prediction.wiener import wiener_error
from studies.cli import main

KEYS = {"estimator": "tracker", "pilot_share": 0.2, "harvester.efficiency": 0.5}
KEYS |= {f"{hop}.rician_k": 0 for hop in ("relay", "far", "near")}


def scenario(**changes):
    return cosim.Scenario().with_overrides(KEYS | changes)


def test_one_pilot_has_the_error_of_its_closed_form():
    snr = np.geomspace(1e-4, 1e5, 40)
    explained = j0(2 * np.pi * 0.05) ** 2 * snr / (1 + snr)
    error = error_curve("mmse", 0.05, 0.0)(snr)
    assert error == pytest.approx(1 - explained, rel=0.02)
    assert 1 - error == pytest.approx(explained, rel=0.02)


def test_a_tuned_average_is_never_worse_than_one_pilot_even_with_a_turning_ray():
    snr = np.array([0.1, 1, 10, 100])
    # The average's error is measured, to about 1 %.
    assert np.all(error_curve("dfe", 0.07, 10.0)(snr) < 1.04 * error_curve("ls", 0.07, 10.0)(snr))


def test_the_relays_antennas_share_the_pilots_and_pilots_cost_time():
    relay = scenario(estimator="LS", **{"relay.antennas": 3}).relay_link()
    for hop, symbols_apart in ((relay.relay, 5), (relay.far, 15), (relay.near, 15)):
        stale = 1 - j0(2 * np.pi * symbols_apart / 140) ** 2
        assert hop.error_at(np.array(1e9)) == pytest.approx(stale, rel=1e-3)
    assert relay.far.sinr_threshold == pytest.approx(2 ** (0.35 / (0.35 * 0.8)) - 1)


def test_the_trackers_curve_lies_between_the_limit_and_the_yardstick():
    fading = Clarke(1 / 14)
    for snr in (0.5, 7.0, 200.0):
        error = error_curve("tracker", 1 / 14, 0.0)(np.array(snr))
        assert fading.least_error(1 / snr) < error < 1.12 * wiener_error(fading, 1 / snr)


def test_outage_matches_selection_on_the_trackers_own_predictions():
    rng, snr = np.random.default_rng(5), 6.0
    relay = scenario().relay_link()
    gains = link.jakes(160, 2500, 1 / 14, rng, sinusoids=2048).astype(complex)
    predicted = ChannelTracker().predict(observe(gains, 10 * np.log10(snr), rng))[:, 500:-1]
    error = np.mean(np.abs(predicted - gains[:, 501:]) ** 2)
    best = (np.abs(predicted) ** 2).reshape(40, 4, -1).max(axis=1)
    failed = np.mean(snr * best / (snr * error + 1) < relay.needed_snr("far"), axis=1)
    harvested_w = snr * relay.noise_w * 1e7 / relay.transmit_power_w(1.0)
    # The curve's own sampling error, about 2 % of e, doubles the standard error.
    reach = 4 * 2 * failed.std(ddof=1) / np.sqrt(40)
    assert relay.second_hop_outage("far", harvested_w) == pytest.approx(failed.mean(), abs=reach)
    assert reach < 0.2 * failed.mean()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"estimator": "magic"}, "estimator"),
        ({"pilot_share": 0}, "needs pilot_share"),
        ({"pilot_share": 0.01}, "too few"),
        ({"csi_error": 0.1}, "both set"),
    ],
)
def test_keys_that_cannot_work_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        scenario(**changes)


def test_an_override_replaces_the_estimator():
    assert scenario().with_overrides({"csi_error": 0.1}).relay_link().far.error_variance == 0.1
    assert "doppler_per_symbol" not in cosim.Scenario().keys_in_force()


def test_a_sweep_shows_the_power_that_each_estimator_needs(tmp_path):
    sets = [word for key, value in KEYS.items() for word in ("--set", f"{key}={value}")]
    more = ["--set", "sweep.input_dbm=-20,-10", "--targets", "0.1", "--blocks", "20000"]
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", *sets, *more, "--out", str(tmp_path)])
    needs = pd.read_csv(tmp_path / "estimators.csv").query("user == 'far'").set_index("estimator")
    own = pd.read_csv(tmp_path / "required.csv").query("user == 'far'").input_dbm.iloc[0]
    assert needs.input_dbm["tracker"] == pytest.approx(own)
    assert 0 == needs.excess_db["perfect"] < needs.excess_db["tracker"] < needs.excess_db["mmse"]
    assert pd.read_csv(tmp_path / "monte_carlo.csv").agrees.all()


def test_a_plain_sweep_loads_no_estimator():
    code = (
        "import sys, cosim; cosim.sweep(cosim.Scenario(harvester={'efficiency': 0.5}));"
        "sys.exit(bool({'torch', 'learning', 'link.prediction'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
