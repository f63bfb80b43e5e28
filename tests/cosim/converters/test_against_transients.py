"""The averaged converters against plain ngspice, with the control in the circuit."""

import functools

import numpy as np
import pytest

import cosim
from link.units import dbm_to_w
from netlists.converter import SkippingBoost
from netlists.startup.charging import Charger
from netlists.startup.switching import Stage
from tests.cosim.converters.plain_switched import plain_charging, plain_held_a, plain_switched


@functools.cache
def doubler(**keys):
    return cosim.harvester("doubler", highest_dbm=0, jobs=1, **keys)


@pytest.mark.parametrize(
    ("converter", "input_dbm", "periods"),
    [("boost", -30, 1), ("boost", -21, 7), ("boost", -15, 6), ("boost", -1, 1), ("timer", -22, 8)],
    ids=["idle", "floor", "line", "limit", "draining"],
)
def test_net_power_follows_a_switched_transient(converter, input_dbm, periods):
    harvest, input_w = doubler(converter=converter), dbm_to_w(input_dbm)
    near_v, stop_s = float(harvest.rectifier_v(input_w)), periods * harvest.settings["period_s"]
    volts = near_v * np.array([0.88, 1, 1.06])
    amps = [plain_held_a("doubler", input_dbm, held_v, cycles=500) for held_v in volts]
    # A pulse starts half of its drop above the mean, and a timer that drains has almost no drop.
    start_v = near_v * (1.025 if converter == "boost" else 1)
    mean_v, plain_w = plain_switched(
        harvest.settings, volts, amps, start_v=start_v, stop_s=stop_s, counted_s=0.8 * stop_s
    )
    assert harvest.net_power_w(input_w) == pytest.approx(plain_w, rel=0.02, abs=2e-8)
    assert mean_v == pytest.approx(near_v, rel=0.025)
    assert (plain_w < 0) == (input_dbm < -21)


def test_a_share_of_the_open_circuit_follows_plain_transients():
    held_a = functools.partial(plain_held_a, "doubler", -20, cycles=1000)
    low_a, high_a = held_a(0.62), held_a(0.66)
    open_v = 0.62 + 0.04 * low_a / (low_a - high_a)
    assert 0.62 < open_v < 0.66
    for share in (0.5, 0.8):
        plain_w = share * open_v * held_a(share * open_v)
        assert doubler(converter=1, voc_share=share)(1e-5) == pytest.approx(plain_w, rel=0.015)


def test_a_store_fills_as_in_a_switched_transient():
    """From 3 V, on a linear source that takes the input through its floor and to its limit."""
    settings = doubler(converter="boost").settings | {"limit_v": 0.5}
    control, store_f = SkippingBoost.from_settings(settings), 1e-7
    stage = Stage(boost=control.boost, input_f=control.input_capacitor_f, store_f=store_f)
    found = Charger(stage).charge(lambda volts: (2 - volts) / 5e3, 3.0, control)
    time_s, input_v, store_v = plain_charging(settings, 2, 5e3, store_f, 3.0, 6.5e-3)
    assert found.input_v.max() == pytest.approx(input_v.max(), rel=0.01)
    for level_v in (3.6, 4.0):
        plain_s = time_s[np.argmax(store_v > level_v)]
        assert found.time_s[np.argmax(found.store_v > level_v)] == pytest.approx(plain_s, rel=0.03)
