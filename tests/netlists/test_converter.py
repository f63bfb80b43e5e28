import dataclasses
import functools
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import netlists
from netlists.converter import (
    BoostTable,
    TrackingTable,
    characterise_boost,
    characterise_tracking,
    deck_text,
    design_boost,
)
from netlists.spice.session import analyse

PACKAGE = Path(netlists.__file__).parent
# Input voltage and power, output voltage, inductance.
USUAL = (0.8, 50e-6, 5.0, 100e-6)
SMALL_COIL = (0.8, 50e-6, 5.0, 1e-6)
LARGE_COIL = (0.3, 2e-6, 1.8, 3e-3)
CROWDED = (0.8, 1.2e-3, 3.3, 100e-6)  # Each pulse starts on the ringing of the last.


@functools.cache
def converter(point):
    input_v, input_w, output_v, inductor_h = point
    boost = design_boost(input_v, input_w, output_v=output_v, inductor_h=inductor_h)
    return boost, characterise_boost(boost)


@functools.cache
def tracking(point):
    return characterise_tracking(*converter(point))


def switched(boost, source_v, source_ohm, input_f, periods=18, last=3):
    """Mean input voltage and current, net output and gate power of a plain switched transient."""
    deck = (PACKAGE / "circuits/boost.cir").read_text()
    text = (PACKAGE / "models/cmos_hv.lib").read_text()
    text += re.search(r"(?ms)^\.subckt.*^\.ends", deck).group()
    text += f"""
        Vs s 0 {source_v}
        Rs s cap {source_ohm}
        Cin cap 0 {input_f}
        Vi cap in 0
        Vo out 0 {boost.output_v}
        Vg out drive 0
        X1 in out drive 0 boost l_coil={boost.inductor_h} r_coil={boost.winding_ohm}
        + c_coil={boost.winding_f} r_core={boost.core_ohm} w_n={boost.nmos_width_m}
        + w_p={boost.pmos_width_m} t_on={boost.on_s} t_dead={boost.dead_s} t_off={boost.off_s}
        + t_period={boost.period_s}
        .options reltol=1e-4 trtol=2 chgtol=1e-15
    """
    cards = [line.strip() for line in text.splitlines() if line.strip() and line[0] != "*"]
    # The window opens and closes just before a pulse.
    stop, start = (periods - 0.01) * boost.period_s, (periods - last - 0.01) * boost.period_s
    found = analyse(
        cards,
        f"tran 1n {stop} 0 {min(boost.period_s / 100, 2e-6)}",
        ["time", "in", "vi#branch", "vo#branch", "vg#branch"],
    )
    time = np.append(start, found["time"][found["time"] > start])

    def mean(name):
        return np.trapezoid(np.interp(time, found["time"], found[name]), time) / (stop - start)

    net_w = boost.output_v * mean("vo#branch") - boost.controller_w
    return mean("in"), mean("vi#branch"), net_w, boost.output_v * mean("vg#branch")


@pytest.mark.parametrize(
    ("point", "near_v"),
    [
        *((USUAL, volts) for volts in (0.15, 0.6, 0.8, 2.2, 5.3)),
        *((SMALL_COIL, volts) for volts in (0.8, 1.9)),
        *((LARGE_COIL, volts) for volts in (0.3, 1.1)),
        *((CROWDED, volts) for volts in (0.8, 1.3, 3.8)),
    ],
)
def test_table_follows_a_switched_transient(point, near_v):
    boost, table = converter(point)
    # The table only sizes the bench: a ripple of 1 %, which settles within about three periods.
    slope = (table.input_a(near_v * 1.01) - table.input_a(near_v)) / (0.01 * near_v)
    scale_a = max(abs(table.input_a(near_v)), slope * near_v / 2)
    input_f = scale_a * boost.period_s / (0.01 * near_v)
    source_ohm = 3 * boost.period_s / input_f
    source_v = near_v + source_ohm * table.input_a(near_v)

    volts, amps, net_w, gate_w = switched(boost, source_v, source_ohm, input_f)
    rest_v = brentq(lambda v: v + source_ohm * table.input_a(v) - source_v, 0, 10)
    assert rest_v == pytest.approx(volts, rel=0.005)
    assert table.input_a(rest_v) == pytest.approx(amps, rel=0.02)
    assert table.output_w(rest_v) == pytest.approx(net_w, rel=0.02)
    assert table.losses_w(rest_v)["gate_drive"] == pytest.approx(gate_w, rel=0.02)


@pytest.mark.parametrize("point", [USUAL, SMALL_COIL, LARGE_COIL, CROWDED])
def test_design_draws_its_power_and_the_table_is_physical(point):
    input_v, input_w, output_v, _ = point
    _, table = converter(point)
    assert input_v * table.input_a(input_v) == pytest.approx(input_w, rel=0.01)
    volts = np.linspace(0, output_v + 3, 5001)
    amps, losses = table.input_a(volts), table.losses_w(volts)
    assert np.all(np.diff(amps) >= 0)
    assert np.all(table.output_w(volts) < volts * amps)
    assert all(np.all(loss >= 0) for loss in losses.values())
    np.testing.assert_allclose(
        table.output_w(volts) + sum(losses.values()), volts * amps, 1e-9, 1e-15
    )
    assert amps[0] < 0  # With no current sensing, the store is pumped back into a dead input.


def test_input_current_is_near_that_of_a_lossless_converter():
    boost, table = converter(USUAL)
    peak_a = 0.8 * boost.on_s / boost.inductor_h
    ideal_a = peak_a * boost.on_s * 5 / (5 - 0.8) / 2 / boost.period_s
    assert 0.95 * ideal_a < table.input_a(0.8) < ideal_a


@pytest.mark.parametrize("point", [USUAL, CROWDED])
@given(share=st.floats(0, 1.3))
def test_tracking_is_never_below_fixed_timing(point, share):
    boost, table = converter(point)
    volts = share * boost.output_v
    watts = volts * table.input_a(volts)
    assert tracking(point).output_w(volts, watts) >= table.output_w(volts) - 1e-12 * abs(watts)


@given(volts=st.floats(0, 8), watts=st.floats(0, 1))
def test_tracking_gives_less_than_it_draws_and_more_for_more(volts, watts):
    less_w, more_w = tracking(USUAL).output_w(volts, [watts / 2, watts])
    assert less_w <= more_w + 1e-15
    assert more_w <= watts - converter(USUAL)[0].controller_w


def test_tracking_gains_nothing_at_the_design_point_and_much_below_it():
    _, table = converter(USUAL)
    assert tracking(USUAL).output_w(0.8, 50e-6) == pytest.approx(table.output_w(0.8), rel=0.005)
    assert table.output_w(0.4) < 0 < tracking(USUAL).output_w(0.4, 0.4 * table.input_a(0.4))


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_other_switch_widths_are_worse(factor):
    boost, table = converter(USUAL)
    other = characterise_boost(
        dataclasses.replace(
            boost,
            nmos_width_m=factor * boost.nmos_width_m,
            pmos_width_m=factor * boost.pmos_width_m,
        )
    )
    assert other.output_w(0.8) / other.input_a(0.8) < table.output_w(0.8) / table.input_a(0.8)


def test_tables_survive_a_round_trip_and_the_key_is_complete():
    boost, table = converter(USUAL)
    assert BoostTable(**dataclasses.asdict(table)).output_w(1.1) == table.output_w(1.1)
    copy = TrackingTable(**dataclasses.asdict(tracking(USUAL)))
    assert copy.output_w(1.1, 1e-4) == tracking(USUAL).output_w(1.1, 1e-4)
    for name, value in dataclasses.asdict(boost).items():
        assert f"{name}={value!r}" in repr(boost)
    assert ".subckt boost" in deck_text()
    assert ".model pmos_hv" in deck_text()


@pytest.mark.parametrize(
    ("input_v", "input_w", "settings", "cause"),
    [
        (3.5, 1e-4, {"output_v": 3.3}, "above its input"),
        (0.8, 1e-4, {"output_v": 12}, "rating"),
        (0.05, 1e-2, {"inductor_h": 1e-2}, "discontinuous"),
        (0.8, 0, {}, "input_w"),
        (float("nan"), 1e-4, {}, "input_v"),
        (0.8, 1e-4, {"inductor_h": 100}, "inductor_h"),
        (0.8, 1e-4, {"controller_w": -1}, "controller_w"),
    ],
)
def test_impossible_designs_name_the_cause(input_v, input_w, settings, cause):
    with pytest.raises(ValueError, match=cause):
        design_boost(input_v, input_w, **settings)


def test_a_period_shorter_than_the_pulse_is_refused():
    boost, _ = converter(USUAL)
    with pytest.raises(ValueError, match="period_s"):
        dataclasses.replace(boost, period_s=boost.on_s)
