"""A MOSFET's table, made from its family's samples, against ngspice's own operating points."""

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

import netlists
from netlists.crosscheck import check_flattening
from netlists.harmonic import kernels, solver, spectrum, splines
from netlists.harmonic.devices import split
from netlists.spice import session
from netlists.steady.bench import Bench
from netlists.steady.shooting import shoot

# Narrow-width terms of a foundry's size: the threshold moves by 22 mV across the first bin.
CARD = "nmos level=54 version=4.8 binunit=2 toxe=4n k1=0.5 k2=0 u0=0.03 rsh=7 lmin=0.1u lmax=1u"
BRIDGE = f"""* a bridge behind DC blocks
.param w=10u nf=4 shift=0
.model n.1 {CARD} wmin=1u wmax=10u vth0=0.4 wvth0=25n wu0=-2n
.model n.2 {CARD} wmin=10u wmax=200u vth0=0.38
.subckt fet d g s
M1 d g s s n l=0.2u w={{w}} nf={{nf}} ad={{0.3u*w}} as={{0.4u*w}} pd={{2*w+1u}} ps={{2*w+2u}}
+ nrd={{0.2u/w}} nrs={{0.2u/w}} delvto={{shift}}
.ends
.subckt bridge rfp rfn out ref
C1 rfp p 5p
C2 rfn n 5p
X1 p n ref fet
X2 n p ref fet
D1 p out d
D2 n out d
Co out ref 20p
.ends
.model d d is=1n
"""


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tables") / "bridge.cir").write_text(BRIDGE)
    return netlists.load_deck(path)


def test_every_width_has_its_own_currents_from_one_sampling_a_bin(deck, monkeypatch):
    sampled, sample = [], solver.family_samples
    monkeypatch.setattr(solver, "family_samples", lambda *a: sampled.append(a) or sample(*a))
    balance = solver.HarmonicBalance()
    volts = np.random.default_rng(0).uniform([-0.45, 0.0], [1.5, 1.2], (40, 2))
    for values, count in [
        ({"w": 4.1e-6}, 1),
        ({"w": 95e-6, "nf": 10, "shift": 0.015}, 1),
        ({"w": 3e-6, "nf": 1}, 1),
        ({"w": 30e-6, "nf": 2}, 2),
    ]:
        device = split(deck.circuit(values))[1][0].device
        table = balance.table(device, 27.0)
        assert len(sampled) == count
        cards = device.cards(27.0)
        for n, (drain_v, gate_v) in enumerate(volts):
            cards += [f"m{n} d{n} g{n} 0 0 {device.element.rest}"]
            cards += [f"vd{n} d{n} 0 {drain_v}", f"vg{n} g{n} 0 {gate_v}"]
        found = session.analyse(cards, "op")
        expected_a = [-found[f"vd{n}#branch"][0] for n in range(len(volts))]
        flows = kernels.look_up(table["flow_knots"], table["flow"], volts.T[None].copy(), True)[0]
        np.testing.assert_allclose(flows[0, 0], expected_a, rtol=2e-3, atol=1e-11)


def test_junctions_larger_than_the_familys_conduct_as_in_ngspice(tmp_path):
    cards = ["* a MOSFET as a diode, with its body grounded", ".subckt rect rf out ref"]
    cards += ["M1 rf rf out ref n l=0.2u w=5u nf=2 ad=1.3p as=2.2p pd=6u ps=12u nrd=0.04 nrs=0.04"]
    cards += ["Co out ref 5p", ".ends", f".model n {CARD} vth0=0.6 jss=2e-7 jsws=2e-13"]
    (path := tmp_path / "diode.cir").write_text("\n".join(cards))
    device = split(netlists.load_circuit(path))[1][0].device
    table = solver.HarmonicBalance().table(device, 27.0)
    drains_v, forward_v = np.linspace(-1.5, -0.2, 27), 0.75
    cards = device.cards(27.0)
    for n, drain_v in enumerate(drains_v):
        cards += [f"m{n} d{n} d{n} 0 b{n} {device.element.rest}"]
        cards += [f"vd{n} d{n} 0 {drain_v}", f"vb{n} b{n} 0 {drain_v + forward_v}"]
    found = session.analyse(cards, "op")
    expected_a = [-found[f"vb{n}#branch"][0] for n in range(len(drains_v))]
    volts = np.array([[drains_v, drains_v + forward_v]])
    flows = kernels.look_up(table["flow_knots"], table["flow"], volts, True)[0]
    np.testing.assert_allclose(flows[0, 1], expected_a, rtol=0.02)


def test_a_bridge_with_bodies_on_its_gates_agrees_with_ngspice(outside_data, tmp_path):
    pdk = outside_data / "models" / "gf180mcu"
    cards = ["* a bridge with dynamic thresholds", f".include {pdk / 'design.ngspice'}"]
    cards += [f".lib {pdk / 'sm141064.ngspice'} ff", ".subckt rect rf out ref", "L1 rf a 16.58n"]
    cards += ["R1 a b 5", "Cp b ref 0.2255p", "C1 b p 2p", "C2 ref n 2p", "Co out ref 5p"]
    nmos = "nmos_3p3 l=0.28u w=2.05u nf=2 ad=0.41p as=0.615p pd=3.05u ps=5.1u"
    pmos = "pmos_3p3 l=0.28u w=11.69u ad=2.338p as=3.507p pd=12.69u ps=24.38u"
    for own, other in ("pn", "np"):
        cards += [f"Xn{own} {own} {other} ref {other} {nmos}"]
        cards += [f"Xp{own} {own} {other} out out {pmos}"]
    (path := tmp_path / "dynamic.cir").write_text("\n".join([*cards, ".ends"]))
    circuit = netlists.load_circuit(path)
    bench = Bench(circuit=circuit, frequency_hz=2.4e9, input_w=6.3e-4, load_ohm=3e3)
    found_w = solver.Continuation(solver.HarmonicBalance()).solve(bench).output_w
    assert found_w == pytest.approx(shoot(bench).output_w, rel=2.5e-3)


@pytest.mark.parametrize("microns", [31, 40, 69])
def test_a_source_that_floats_at_dc_passes_the_check_on_flattening(outside_data, tmp_path, microns):
    pdk = outside_data / "models" / "gf180mcu"
    sizes = "w=w l=0.28u nf=10 ad={w*0.22u} as={w*0.26u} pd={w+4.4u} ps={1.2*w+5u}"
    cards = [
        "* bridge",
        f'.include "{pdk}/design.ngspice"',
        f'.lib "{pdk}/sm141064.ngspice" typical',
    ]
    for kind in "np":
        cards += [f".subckt {kind}fet d g s w=1u", f"X1 d g s s {kind}mos_3p3 {sizes}"]
        cards += ["+ nrd={0.18u/w} nrs={0.18u/w}", ".ends"]
    cards += [".subckt rect rfp rfn out ref", "L1 rfp a 60n", "R1 a a2 4", "C0 a2 rfn 0.3p"]
    cards += ["C1 a2 p 5p", "C2 rfn n 5p", f"Xn1 p n ref nfet w={microns}u"]
    cards += [f"Xn2 n p ref nfet w={microns}u"]
    cards += ["Xp1 p n out pfet w=80u", "Xp2 n p out pfet w=80u", "Co out ref 20p", ".ends"]
    (path := tmp_path / "bridge.cir").write_text("\n".join(cards))
    circuit = netlists.load_circuit(path)
    bench = netlists.Bench(circuit=circuit, frequency_hz=900e6, input_w=1e-6, load_ohm=2e4)
    check_flattening(bench)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_table_and_its_slopes_are_scipys_spline_with_a_corner_at_zero(dimensions):
    rng = np.random.default_rng(dimensions)
    axes = [np.sort([0, -2, 2, *rng.uniform(-2, 2, 20)]) for _ in range(dimensions)]
    values = rng.standard_normal((*map(len, axes), 2))
    points = rng.uniform(-2, 2, (dimensions, 30))
    volts = points + np.minimum(points[0], 0) * (np.arange(dimensions) > 0)[:, None]

    def expected(point):
        side = axes[0] * point[0] >= 0
        found = make_interp_spline(axes[0][side], values[side])(point[0])
        for axis, x in zip(axes[1:], point[1:], strict=True):
            found = make_interp_spline(axis, found)(x)
        return found

    table = splines.spline(axes, values)
    found = kernels.look_up(*table, volts[None], True)[0][0]
    np.testing.assert_allclose(found.T, list(map(expected, points.T)), rtol=1e-7, atol=1e-9)
    slopes = kernels.slopes_at(*table, volts[None])[0]
    for axis, step in enumerate(1e-7 * np.eye(dimensions)[:, :, None]):
        up, down = (kernels.look_up(*table, (volts + s)[None], True)[0][0] for s in (step, -step))
        np.testing.assert_allclose(slopes[:, axis], (up - down) / 2e-7, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("rows", "alike", "samples"), [(1, 1, 16), (6, 3, 128), (4, 4, 1024)])
def test_the_kernels_waves_are_numpys(rows, alike, samples):
    lines = np.random.default_rng(0).standard_normal((rows, samples // 4 + 1, 2)).view(complex)
    lines = lines[..., 0] * 1e10 ** (np.arange(rows) // alike)[:, None]
    expected = np.fft.irfft(lines, samples, norm="forward")
    found = kernels.synthesised(lines, alike, *spectrum.butterflies(samples))
    assert np.all(np.abs(found - expected).max(axis=1) < 1e-13 * np.abs(expected).max(axis=1))


def _diode(cases, name):
    return split(netlists.load_circuit(cases / "rectifiers" / name))[1][0].device


def test_a_table_survives_a_jump_on_which_ngspice_goes_in_circles(cases):
    """At this temperature one pass jumps from breakdown to 232.5 mV, and ngspice 39 gives up."""
    assert solver.HarmonicBalance().table(_diode(cases, "dickson3.cir"), 85.0)


def test_a_diode_too_hot_for_ngspice_s_breakdown_does_not_hang(cases, monkeypatch):
    """The search for its breakdown ran for the whole five minutes that any run may take."""
    limits_s = []

    def endless(*_, time_limit_s=session.TIME_LIMIT_S):
        limits_s.append(time_limit_s)
        raise session.TimeLimitError

    diode = _diode(cases, "doubler_lmatch.cir")
    monkeypatch.setattr(session, "analyse", endless)
    assert solver.HarmonicBalance().table(diode, 135.0) == {}
    assert sum(limits_s) <= 10
