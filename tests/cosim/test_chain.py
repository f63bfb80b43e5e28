import contextlib
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

import cosim
import netlists
from cosim.building.chain import Chain, characterise, design_converter
from cosim.circuits.engine import Engine
from link.units import dbm_to_w
from netlists.converter import Boost, characterise_boost
from netlists.harmonic.solver import Continuation
from netlists.startup.switching import with_ripple
from netlists.steady.bench import ConvergenceError

RUNNER = cosim.Runner()


def chain_of(name="tg-dickson", **settings):
    return Chain(circuit=netlists.load_circuit(name), frequency_hz=900e6, **settings)


@pytest.fixture(scope="module")
def boosted():
    return characterise(chain_of(), 1e-2, RUNNER)


def test_the_chain_loses_power_at_each_step_and_falls_to_zero(boosted):
    assert np.all(boosted.output_w >= 0)
    assert np.all(boosted.output_w <= boosted.rectified_w)
    assert np.all(boosted.rectified_w < boosted.input_w)
    assert boosted.dc_power_w([0, 1e-12, 1e-7]).tolist() == [0, 0, 0]
    assert 0.75 < boosted.dc_power_w(10**-4.2) / boosted.settings["design_w"] < 1


def test_rectifier_and_timer_agree_on_the_current():
    boosted = characterise(chain_of(converter="timer"), 1e-3, RUNNER, lowest_w=1e-6)
    boost = Boost.from_settings(boosted.settings)
    table = with_ripple(characterise_boost(boost), boost, boosted.settings["input_capacitor_f"])
    assert 0.85 < boosted.dc_power_w(10**-4.2) / boosted.settings["design_w"] < 1
    for i in np.searchsorted(boosted.input_w, dbm_to_w([-27, -17, -12, -0.5])):
        volts, input_dbm = boosted.rectified_v[i], 10 * np.log10(boosted.input_w[i]) + 30
        held = cosim.harvest("tg-dickson", frequency_hz=900e6, input_dbm=input_dbm, held_v=volts)
        assert held["output_a"].item() == pytest.approx(table.input_a(volts), rel=5e-3)
        assert boosted.net_w[i] == pytest.approx(table.output_w(volts), rel=1e-3)


def test_a_bridge_that_latches_at_no_load_still_gives_its_curve():
    curve = characterise(chain_of("cross-coupled"), 1e-2, RUNNER)
    assert curve.dc_power_w(10**-4.2) / 10**-4.2 > 0.7
    assert np.mean(curve.engine == "hb") > 0.9


def test_a_resistor_gives_the_curve_of_harvest_between_its_samples():
    curve = characterise(chain_of("doubler", converter=0.8, load_ohm=1e4), 1e-2, RUNNER)
    input_dbm = np.random.default_rng(0).uniform(-45, 10, 60)
    direct = cosim.harvest("doubler", frequency_hz=900e6, input_dbm=input_dbm, load_ohm=1e4)
    direct_w = direct["output_v"] * direct["output_a"]
    np.testing.assert_allclose(curve.dc_power_w(dbm_to_w(input_dbm)), 0.8 * direct_w, rtol=4e-3)


def test_tracking_is_an_upper_bound_that_meets_fixed_timing_at_the_design_power():
    fixed, tracked = (
        characterise(chain_of("doubler", converter=1.0, tracking=tracking), 1e-3, RUNNER)
        for tracking in (False, True)
    )
    input_w = dbm_to_w(np.arange(-40, 1))
    assert np.all(tracked.dc_power_w(input_w) > 0.997 * fixed.dc_power_w(input_w))
    assert tracked.dc_power_w(10**-4.2) == pytest.approx(fixed.dc_power_w(10**-4.2), rel=3e-3)
    assert tracked.dc_power_w(1e-3) > 2 * fixed.dc_power_w(1e-3)


def test_refining_the_curve_hardly_moves_the_power_needed(boosted):
    finer = characterise(replace(chain_of(), tolerance=2e-4), 1e-2, RUNNER)
    assert len(finer.input_w) > 2 * len(boosted.input_w)
    link = cosim.Scenario().relay_link()

    def needed_dbm(curve, user, target):
        def excess(dbm):
            return (
                link.outage(user, curve.dc_power_w, dbm_to_w([dbm]), breaks_w=curve.input_w)[0]
                - target
            )

        return brentq(excess, -30, -5)

    for user in ("far", "near"):
        for target in (0.1, 1e-3, 1e-6):
            assert abs(needed_dbm(boosted, user, target) - needed_dbm(finer, user, target)) < 0.01


def test_a_longer_curve_begins_with_the_shorter_one():
    chain = chain_of("doubler", converter=0.9)
    short, long = (characterise(chain, top_w, cosim.Runner(cache=False)) for top_w in (1e-5, 1e-3))
    np.testing.assert_array_equal(long.output_w[: len(short.output_w)], short.output_w)


@pytest.mark.parametrize(
    ("swaps", "settings", "cause"),
    [
        (("D1 ref c SMS7630\nD2 c out", "D1 c ref SMS7630\nD2 out c"), {}, "no converter can use"),
        (("Cout", "I1 ref out 10u\nCout"), {"converter": 1.0, "load_ohm": 1e4}, "must be passive"),
    ],
)
def test_circuits_that_are_no_harvester_are_refused(cases, tmp_path, swaps, settings, cause):
    deck = tmp_path / "deck.cir"
    deck.write_text((cases / "rectifiers" / "doubler_lmatch.cir").read_text().replace(*swaps))
    with pytest.raises(ValueError, match=cause):
        characterise(chain_of(deck, **settings), 1e-8, RUNNER)


def test_an_envelope_slower_than_the_input_capacitor_sees_the_tone_s_curve():
    from link.waveforms.envelopes import Envelope

    # Two tones, beating once in 100 s, whose peaks reach the limit and whose troughs the floor.
    beat = np.sqrt(2) * np.cos(2 * np.pi * np.arange(256) / 256)
    chain = chain_of("doubler", limit_v=0.6, design_input_w=3e-5)
    slow = replace(chain, waveform=Envelope(beat.astype(complex), 2.56))
    converter = design_converter(chain, Engine("auto", RUNNER))
    tone = characterise(chain, 1e-3, RUNNER, converter=converter)
    beating = characterise(slow, 1e-4, RUNNER, lowest_w=1e-5, converter=converter)
    for mean_w in (1e-5, 6e-5):
        expected_w = tone.net_power_w(mean_w * beat**2).mean()
        assert beating.net_power_w(mean_w) == pytest.approx(expected_w, rel=0.02)


@pytest.mark.parametrize(("failing_dbm", "ends"), [(10, True), (-10, False)])
def test_a_curve_ends_where_an_over_stressed_circuit_has_no_steady_state(
    failing_dbm, ends, monkeypatch
):
    def span(chain, converter, engine, low_dbm, simulate=cosim.building.chain._span):
        if low_dbm >= failing_dbm:
            raise ConvergenceError("no steady state")
        return simulate(chain, converter, engine, low_dbm)

    monkeypatch.setattr(cosim.building.chain, "_span", span)
    chain = chain_of("doubler", converter=1.0, load_ohm=2e4 + failing_dbm)
    with contextlib.nullcontext() if ends else pytest.raises(ConvergenceError):
        assert characterise(chain, 1.0, RUNNER, lowest_w=1e-5 + ends * 1e-3).span_w[1] == 0.01


def test_no_transient_is_spent_above_10_dbm_on_devices_far_past_their_rating(monkeypatch):
    """This rectifier leaves its tables there, and ngspice took minutes to follow it."""
    powers_w, reference = [], Engine.reference
    monkeypatch.setattr(
        Engine, "reference", lambda *given: powers_w.append(given[1].input_w) or reference(*given)
    )

    def solve(solver, bench, balance=Continuation.solve):
        if bench.input_w > 0.011:
            raise ConvergenceError("off its table")
        return replace(point := balance(solver, bench), stress=1.5 * point.stress)

    monkeypatch.setattr(Continuation, "solve", solve)
    chain = chain_of("doubler", converter=1.0, load_ohm=2e4)
    curve = characterise(chain, 1.0, cosim.Runner(1, False), lowest_w=1e-3)
    assert curve.span_w[1] == 0.01
    assert max(powers_w, default=0) <= 0.01


def test_a_peaky_envelope_too_weak_for_the_floor_leaves_the_input_open():
    keys = {"waveform": {"kind": "multisine"}, "highest_dbm": -50, "jobs": 1}
    harvest = cosim.harvester("tg-dickson", **keys)
    assert harvest.net_power_w(1e-9) == pytest.approx(-0.75e-6, rel=0.01)
    # At a square-law detector's output, only the mean power counts.
    tone = cosim.harvest("tg-dickson", frequency_hz=900e6, input_dbm=-55, load_ohm=1e9)
    assert harvest.rectifier_v(dbm_to_w(-55)) == pytest.approx(tone.output_v[0], rel=0.05)


def test_an_output_too_faint_to_resolve_needs_no_short_circuit():
    """Far below threshold, a sky130 doubler's short circuit has no steady state in a transient."""
    chain = chain_of("doubler", converter=0.9)
    engine = Engine("hb", RUNNER)
    converter, solve = design_converter(chain, engine), engine.solver()
    real = converter.harvest(solve, chain.bench(1e-7))
    faint = replace(real, point=replace(real.point, output_v=1e-8, output_a=1e-13), net_w=9e-22)

    def fail(bench):
        raise ConvergenceError("the cycle does not repeat itself")

    assert converter.with_settling(fail, faint).settle_s == 0
    assert converter.with_settling(solve, real).settle_s > 0
