"""The keys of fading and path loss, in scenarios and link files."""

import numpy as np
import pytest
from scipy import stats

import cosim
import link
from cosim.errors import INPUT_ERRORS
from cosim.links.reading import read_link
from cosim.tables.gains import read_gains

LINEAR = {"harvester.efficiency": 0.5, "sweep.input_dbm": -22}
POWERS = np.random.default_rng(0).gamma(3, size=2000)


def relay(**keys):
    return cosim.Scenario().with_overrides(LINEAR | {k.replace("__", "."): keys[k] for k in keys})


def outage(scenario):
    return cosim.sweep(scenario, cache=False).outage_far[0]


def test_nakagami_of_one_is_rayleigh_on_every_hop():
    hops = ("relay", "far", "near")
    nakagami, rayleigh = (
        relay(**{f"{hop}__{key}": value for hop in hops}, relay__shadowing_db=3)
        for key, value in [("nakagami_m", 1), ("rician_k", 0)]
    )
    assert outage(nakagami) == pytest.approx(outage(rayleigh), rel=1e-5)


def test_measured_gains_are_read_beside_the_scenario(tmp_path):
    powers = stats.gamma(3).ppf((np.arange(4000) + 0.5) / 4000)
    np.savetxt(tmp_path / "rssi.csv", 10 * np.log10(powers) - 60, header="RSSI (dBm)", comments="")
    (tmp_path / "own.toml").write_text('[far]\ngains_table = "rssi.csv"\n')
    measured = cosim.Scenario.from_file(tmp_path / "own.toml", LINEAR)
    assert outage(measured) == pytest.approx(outage(relay(far__nakagami_m=3)), rel=0.03)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("gain_db", [10 * np.log10(POWERS)]),
        ("time_s,Received power (mW)", [np.arange(2000), POWERS]),
        ("real,imag", [0.6 * POWERS**0.5, 0.8 * POWERS**0.5]),
        ("I,Q", [0.6 * POWERS**0.5, 0.8 * POWERS**0.5]),
    ],
)
def test_each_form_of_table_gives_the_same_powers(header, columns, tmp_path):
    np.savetxt(tmp_path / "a.csv", np.transpose(columns), "%.9g", ",", header=header, comments="")
    found = abs(read_gains(tmp_path / "a.csv").samples) ** 2
    assert found == pytest.approx(np.sort(POWERS) / POWERS.mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [("gain", 200, "gain"), ("gain_db", 20, "100 rows"), ("rssi_dbm,distance_m", 200, "distance")],
)
def test_a_table_of_unsure_meaning_is_refused(header, rows, cause, tmp_path):
    cells = POWERS.reshape(-1, header.count(",") + 1)[:rows]
    np.savetxt(tmp_path / "a.csv", cells, "%.5g", ",", header=header, comments="")
    with pytest.raises(INPUT_ERRORS, match=cause):
        read_gains(tmp_path / "a.csv")


def test_an_exponent_or_an_indoor_model_sets_the_loss_and_the_range():
    steep = relay(far__distance_m=100, far__path_loss_exponent=3).relay_link().far
    assert steep.path_loss_db == pytest.approx(31.533 + 60, abs=1e-3)
    hall = relay(relay__distance_m=10, relay__environment="InF-DH")
    assert hall.relay_link().relay.states == (link.State(shadowing_db=4),)
    assert hall.source_loss_db == pytest.approx(33.63 + 21.9 + 20 * np.log10(0.9))
    for scenario in (hall, relay(relay__distance_m=10, relay__path_loss_exponent=3)):
        assert scenario.range_m(np.array(36 - scenario.source_loss_db)) == pytest.approx(10)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"far__nakagami_m": 2, "far__rician_k": 3}, "give one"),
        ({"far__nakagami_m": 0.2}, "nakagami_m"),
        ({"far__nakagami_m": 2, "csi_error": 0.01}, "known channels"),
        ({"far__path_loss_exponent": 3}, "needs distance_m"),
        ({"far__distance_m": 700, "far__environment": "inf-sl"}, "600"),
        ({"far__distance_m": 7, "far__environment": "inf-sl", "far__rician_k": 3}, "Rayleigh"),
        ({"far__gains_table": "absent.csv"}, "absent.csv"),
    ],
)
def test_keys_that_cannot_apply_are_refused(keys, cause):
    with pytest.raises(INPUT_ERRORS, match=cause):
        relay(**keys)


def test_a_link_file_takes_shadowing_blockage_and_correlated_nakagami():
    keys = ["channel.nakagami_m=3", "channel.shadowing_db=4", "channel.los_probability=0.75"]
    expected = link.Mixture(
        [(0.75, link.Shadowed(link.Nakagami(3), 4)), (0.25, link.Shadowed(link.RAYLEIGH, 4, 20))]
    )
    keys += ["channel.rx_correlation=0.5", "mimo.rx_antennas=2"]
    assert read_link(None, keys).channel.fading() == expected
