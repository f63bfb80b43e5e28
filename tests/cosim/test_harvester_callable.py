"""`cosim.harvester` and `cosim.as_harvester`: any model is a callable with typed facts."""

import math
import pickle

import numpy as np
import pytest

import cosim
from cosim.errors import InputError

POWERS_W = np.array([[0, 1e-6], [1e-4, 1e-2]])


class OwnModel:
    def dc_power_w(self, rf_power_w):
        return 0.5 * np.asarray(rf_power_w)


class OwnSubclass(cosim.Harvester):
    def dc_power_w(self, rf_power_w):
        return 0.5 * np.asarray(rf_power_w)


def for_one_number(rf_w):
    return 0.0 if rf_w == 0 else math.exp(math.log(rf_w)) / 2


HALVES = {
    "keys": lambda: cosim.harvester(efficiency=0.5),
    "scenario": lambda: cosim.harvester(cosim.Scenario(harvester={"efficiency": 0.5})),
    "lambda": lambda: cosim.harvester(lambda rf_w: rf_w / 2),
    "scalar": lambda: cosim.as_harvester(for_one_number),
    "protocol": lambda: cosim.as_harvester(OwnModel()),
    "subclass": lambda: cosim.as_harvester(OwnSubclass()),
    "record": lambda: cosim.ScenarioHarvester(name="own", model=OwnModel()),
    "formula": lambda: cosim.LinearHarvester(efficiency=0.5),
    "curve": lambda: cosim.HarvestCurve(input_w=[1e-9, 1], output_w=[0.5e-9, 0.5]),
}


@pytest.mark.parametrize("make", HALVES.values(), ids=HALVES)
def test_every_form_is_a_callable_that_refuses_dbm(make):
    harvest = make()
    for function in (harvest, harvest.dc_power_w, harvest.net_power_w):
        np.testing.assert_allclose(function(POWERS_W), POWERS_W / 2)
    assert float(harvest(2e-5)) == pytest.approx(1e-5)
    assert harvest.peak()[1] == pytest.approx(0.5)
    assert harvest.idle_w == 0 and harvest.device_stress is None
    with pytest.raises(InputError, match=r"in dBm, it is 6\.31e-05 W"):
        harvest([1e-3, -12])
    with pytest.raises(InputError, match="complex"):
        harvest(np.array([1e-3j]))


def test_a_function_keeps_its_sign_and_its_facts():
    harvest = cosim.as_harvester(
        lambda rf_w: 0.5 * rf_w - 1e-6,
        breaks_w=[2e-6],
        device_stress=lambda rf_w: math.sqrt(rf_w / 1e-3),
        settling_s=1e-3,
    )
    assert harvest(1e-6) == 0 and harvest.net_power_w(1e-6) == pytest.approx(-5e-7)
    assert harvest.idle_w == 1e-6 and harvest.span_w is None
    assert harvest.overstress_edges_w() == pytest.approx([1e-3], rel=1e-4)
    assert harvest.settling_s(POWERS_W).tolist() == [[1e-3] * 2] * 2
    assert cosim.as_harvester(harvest) is cosim.as_harvester(harvest.dc_power_w) is harvest


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda w: None, "nothing"), (lambda w: w[:1], "shape"), (lambda w: w * np.nan, "NaN")],
)
def test_a_function_that_is_no_harvester_is_named(function, message):
    with pytest.raises(InputError, match=message):
        cosim.as_harvester(function)([1e-6, 1e-5])


def test_a_function_in_other_units_is_noticed():
    with pytest.warns(UserWarning, match="more power than it receives"):
        cosim.as_harvester(lambda rf_w: 500 * rf_w)(1e-3)


def test_a_table_is_read_by_its_suffix(tmp_path):
    (path := tmp_path / "board.csv").write_text("input_dbm,pce\n-20,0.2\n-10,0.4\n")
    harvest = cosim.harvester(path, settle_s=0.01)
    assert float(harvest(1e-4)) == pytest.approx(4e-5)
    assert harvest.kind == "table" and harvest.span_w == pytest.approx((1e-5, 1e-4))
    assert harvest.settling_s(1e-4) == 0.01
    with pytest.raises(InputError, match=r"Did you mean harvester\.load_ohm"):
        cosim.harvester(path, load=1e3)


def test_a_circuit_agrees_with_its_steady_state():
    bench = {"frequency_hz": 900e6, "jobs": 1}
    harvest = cosim.harvester("doubler", load_ohm=1e4, highest_dbm=-10, **bench)
    direct = cosim.harvest("doubler", input_dbm=-15, load_ohm=1e4, **bench).iloc[0]
    input_w = 10**-4.5
    assert harvest(input_w) == pytest.approx(direct.output_w, rel=5e-3)
    assert harvest.rectifier_v(input_w) == pytest.approx(direct.output_v, rel=0.01)
    assert harvest.current_a(input_w, direct.output_v) == pytest.approx(direct.output_a, rel=0.01)
    assert pickle.loads(pickle.dumps(harvest))(input_w) == harvest(input_w)
    assert len(repr(harvest)) < 80


def test_a_surface_has_a_voltage_for_any_load_or_says_why_not():
    bench = {"frequency_hz": 900e6, "input_dbm": [-20, -18, -16], "jobs": 1}
    surface = cosim.surface("doubler", **bench)
    open_v = cosim.harvest("doubler", **bench | {"input_dbm": -17}, load_ohm=1e10).output_v[0]
    for load_ohm in (1e8, 1e12, math.inf):
        assert surface.loaded_v(10**-4.7, load_ohm) == pytest.approx(open_v, rel=5e-3)
    assert surface.loaded_v(10**-4.7, 0) == 0
    with pytest.raises(InputError, match="outside the surface"):
        cosim.surface("doubler", **bench, output_v=[0, 0.05, 0.1]).loaded_v(1e-5, 1e6)


def test_a_node_that_is_fed_for_a_share_pays_the_draw_all_the_time():
    input_w = np.geomspace(1e-11, 1e-3, 321)
    net_w = 0.5 * input_w - 1e-6
    samples = {"input_w": input_w, "output_w": np.maximum(net_w, 0), "net_w": net_w}
    sampled = cosim.ScenarioHarvester(name="", model=cosim.HarvestCurve(**samples), samples=samples)
    for harvest in (sampled, cosim.as_harvester(lambda rf_w: 0.5 * rf_w - 1e-6)):
        shared = harvest.over_share(0.25)
        assert shared([0, 7e-6, 2e-5]) == pytest.approx([0, 0, 6e-6], rel=2e-3)
        assert shared.net_power_w(1e-6) == pytest.approx(-3.5e-6, rel=1e-2)
        corner_w = shared.breaks_w[shared(shared.breaks_w) == 0].max()
        assert corner_w == pytest.approx(8e-6, rel=1e-2) and shared(corner_w * (1 + 1e-9)) > 0
        assert harvest.over_share(1) is harvest
