"""The averaged chain against a switched transient, with a linear source for the rectifier."""

import math

import numpy as np
import pytest

from netlists.converter import design_boost
from netlists.spice.session import analyse
from netlists.startup import charging
from netlists.startup.charging import START_V, Charger
from netlists.startup.switching import Stage, converter_flow

SOURCE_OHM = 4e3


@pytest.fixture(scope="module")
def stage():
    return Stage(boost=design_boost(0.9, 200e-6, output_v=3.0), input_f=4e-7, store_f=3e-7)


@pytest.fixture(scope="module")
def charger(stage):
    return Charger(stage)


def source(open_v):
    return lambda volts: (open_v - volts) / SOURCE_OHM


def simulate(stage, open_v, input_v, store_v, stop_s, *, switching):
    boost = stage.boost
    cards = boost.cards()
    if not switching:  # The first pulse is put off.
        cards = [
            c.replace("1 {t_edge} ", "1 9 ").replace("0 {t_edge+t_on", "0 {9+t_on") for c in cards
        ]
    cards += [
        f"vs s 0 {open_v}\nrs s in {SOURCE_OHM}\ncin in i 400n\nri i 0 1m",
        f"cs out o 300n\nro o 0 1m\nvd out drive 0\n.ic v(in)={input_v} v(out)={store_v}",
        f"bc out 0 i={boost.controller_w / boost.output_v}*min(v(out)/1.1,1)",
        ".options reltol=1e-4 trtol=2 chgtol=1e-15 abstol=1e-8 gmin=1e-14",
    ]
    command = f"tran 1n {stop_s} 0 {boost.period_s / 20}"
    return analyse(cards, command, ["time", "in", "out", "l.x1.l1#branch"])


def reach(time_s, volts, level_v):
    assert volts.max() > level_v
    return time_s[np.argmax(volts > level_v)]


@pytest.fixture(scope="module")
def switched(stage):
    """From cold: the diode's part, then every pulse."""
    passive = simulate(stage, 1.9, 0, 0, 0.01, switching=False)
    at = np.argmax(passive["out"] > START_V)
    return passive["time"][at], simulate(
        stage, 1.9, passive["in"][at], START_V, 0.009, switching=True
    )


@pytest.mark.parametrize("counted", [150, 12])
def test_cold_start_follows_a_switched_transient(charger, switched, counted, monkeypatch):
    monkeypatch.setattr(charging, "_COUNTED_PULSES", counted)
    start_s, waves = switched
    found = charger.charge(source(1.9))
    assert found.reached
    assert found.switching_s == pytest.approx(start_s, rel=5e-3)
    for level_v in (2.4, 2.94):
        expected_s = start_s + reach(waves["time"], waves["out"], level_v)
        assert reach(found.time_s, found.store_v, level_v) == pytest.approx(expected_s, rel=0.02)
    highest_a = charger.stage.pulse(*found.highest_pulse_v)["inductor_a"].max()
    assert highest_a == pytest.approx(waves["l.x1.l1#branch"].max(), rel=0.02)


@pytest.mark.parametrize("precharge_v", [0.0, 2.0])
def test_the_needs_divide_sources_that_start_from_those_that_do_not(charger, precharge_v):
    least_v = max(volts + amps * SOURCE_OHM for volts, amps in charger.needs(precharge_v))
    assert charger.charge(source(1.02 * least_v), precharge_v).reached
    assert not charger.charge(source(0.98 * least_v), precharge_v).reached


def test_a_low_source_only_passes_the_diode(charger):
    found = charger.charge(source(0.8))
    assert math.isnan(found.switching_s)
    assert 0.2 < found.store_v[-1] < 0.6


def test_a_barely_charged_store_is_not_spent_on_an_empty_input(charger):
    found = charger.charge(source(1.0), START_V)
    assert found.reached
    assert found.store_v.min() > START_V - 0.01


def test_a_pulse_from_a_low_store_converges_with_any_capacitor(stage):
    for farad in (1e-7, 1e-3, 10):
        large = Stage(boost=stage.boost, input_f=stage.input_f, store_f=farad)
        for input_v in (0.16, 0.33):
            # The first switch alone sets the peak: V·t/L, less a little in the resistances.
            ideal_a = input_v * stage.boost.on_s / stage.boost.inductor_h
            assert 0.8 < large.pulse(input_v, 1.07)["inductor_a"].max() / ideal_a < 1.01


@pytest.mark.parametrize("input_v", [0.6, 0.9, 2.9])
def test_the_converters_shares_add_up_to_its_input(stage, input_v):
    from netlists.converter.pulse import mean_currents, single_pulse

    flow = converter_flow(stage.boost, input_v)
    drawn_a, _, gate_a = mean_currents(stage.boost, input_v, single_pulse(stage.boost, input_v))
    assert min(flow.values()) > 0
    assert sum(flow.values()) == pytest.approx(input_v * drawn_a, rel=0.01)
    assert flow["gate_drive"] == pytest.approx(3.0 * gate_a, rel=0.03)


def test_the_ripple_of_a_large_store_is_its_charge_over_its_capacitance(stage):
    large = Stage(boost=stage.boost, input_f=stage.input_f, store_f=1e-3)
    ripple_v = np.ptp(large.pulse(0.9, 3.0)["output_v"])
    assert ripple_v == pytest.approx(large.jump_v(0.9, 3.0)[1], rel=0.03)
