"""Several carriers, against the Bessel law and ngspice."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.constants import Boltzmann, elementary_charge
from scipy.optimize import brentq
from scipy.special import i0

import cosim
import netlists
from cosim.errors import INPUT_ERRORS
from netlists.harmonic import spectrum
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.steady.bench import ConvergenceError, disagreement
from netlists.steady.carriers import Tone, mixes
from netlists.steady.shooting import estimates, shoot

BALANCE = HarmonicBalance()


@pytest.mark.parametrize(("carriers", "order"), [(1, 8), (2, 3), (2, 10), (3, 5), (4, 3)])
def test_a_lattice_keeps_its_lines_apart(carriers, order):
    samples, bins = spectrum.lattice(carriers, order)
    assert len({*(bins % samples), *(-bins % samples)}) == 2 * len(bins) - 1
    assert (mixes(carriers, order + 1)[: len(bins)] == mixes(carriers, order)).all()
    assert (mixes(carriers, order)[1 : carriers + 1] == np.eye(carriers)).all()


@pytest.mark.parametrize("others_hz", [[1.801e9], [901e6], [2.45e9, 433e6], [2.45e9, 1.3e9, 5.8e9]])
def test_a_peak_detector_follows_the_product_of_the_bessel_laws(tmp_path, others_hz):
    """Over drifting phases, the mean of exp(Σ Aᵢ·cos φᵢ / Vₜ) is the product of each I₀."""
    (deck := tmp_path / "peak.cir").write_text(
        "* peak\n.subckt p rf out ref\nD1 rf out d\nC1 out ref 1u\n.ends\n.model d D(IS=1e-8)"
    )
    tones = tuple(Tone(hz, 2e-6 / (i + 1)) for i, hz in enumerate(others_hz))
    bench = netlists.Bench(
        circuit=netlists.load_circuit(deck), frequency_hz=9e8, input_w=3e-6, load_ohm=1e7
    )
    thermal_v = Boltzmann * 300.15 / elementary_charge
    gain = math.prod(i0(math.sqrt(400 * w) / thermal_v) for w in (3e-6, *(w for _, w in tones)))
    expected_v = brentq(lambda v: 1e-8 * (gain * math.exp(-v / thermal_v) - 1) - v / 1e7, 0, 1)
    point = Continuation(BALANCE).solve(replace(bench, tones=tones))
    assert point.output_v == pytest.approx(expected_v, rel=1e-3)


@pytest.mark.parametrize(("input_w", "source"), [(1e-2, 30 - 20j), (3e-5, "dipole.s1p")])
def test_the_engines_agree_in_breakdown_and_behind_an_antenna(cases, input_w, source):
    bench = netlists.Bench(
        circuit=netlists.load_circuit(cases / "boards" / "two_bands.cir"),
        frequency_hz=9e8,
        input_w=input_w,
        load_ohm=1e4,
        source_ohm=netlists.Antenna(cases / "as-written" / source) if input_w < 1e-3 else source,
        tones=(Tone(2.475e9, input_w),),
    )
    assert disagreement(bench, shoot(bench), Continuation(BALANCE).solve(bench)) < 2.5e-3
    with pytest.raises(ConvergenceError, match="simple ratio"):
        shoot(replace(bench, tones=(Tone(1.8e9, input_w),)))


@pytest.mark.parametrize("source", [50, 30 + 45j, 30 - 45j])
def test_a_carrier_alone_is_the_limit_of_a_weak_partner(cases, source):
    keys = {"frequency_hz": 9e8, "load_ohm": 1e4, "source": source, "engine": "hb", "jobs": 1}
    deck = cases / "boards" / "two_bands.cir"
    weak, equal = cosim.harvest(
        deck, input_dbm=[-80, -15], tones="2.45GHz@-15", **keys
    ).itertuples()
    assert weak.output_w == pytest.approx(weak.tone1_alone_w, rel=2e-3)
    assert equal.alone_w == pytest.approx(
        cosim.harvest(deck, input_dbm=-15, **keys).output_w[0], 1e-3
    )
    assert equal.pce == pytest.approx(equal.output_w / (2 * 10**-4.5))
    following = cosim.harvest(deck, input_dbm=-15, tones=[2.45e9], **keys)
    assert following.output_w[0] == pytest.approx(equal.output_w, rel=2e-3)
    for tones, cause in [([9e8], "same frequency"), ([1e9, 2e9, 3e9, 4e9], "at most 4")]:
        with pytest.raises(INPUT_ERRORS, match=cause):
            cosim.harvest(deck, input_dbm=-15, tones=tones, **keys)


def test_close_carriers_through_a_touchstone_part_are_checked_on_one_carrier(cases, monkeypatch):
    def one_carrier(bench):
        assert not bench.tones
        return estimates(bench)

    monkeypatch.setattr("cosim.circuits.engine.estimates", one_carrier)
    keys = {"frequency_hz": 9e8, "input_dbm": -15, "load_ohm": 1e4, "jobs": 1, "cache": False}
    both = cosim.harvest(cases / "boards" / "touchstone_coil.cir", tones="915e6@-15", **keys)
    assert both.engine[0] == "hb" and both.output_w[0] > both.alone_w[0]
