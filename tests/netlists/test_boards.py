"""Parts that are given by frequency, against scikit-rf, closed forms and plain elements."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.constants import mu_0, speed_of_light
from scipy.special import j0, j1, y0, y1

import netlists
from netlists.crosscheck import check_flattening
from netlists.errors import InputError
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.linear.microstrip import SHAPES, Substrate, open_end_m
from netlists.linear.sampled import Sampled
from netlists.linear.touchstone import read_touchstone
from netlists.steady.bench import disagreement
from netlists.steady.shooting import find_orbit, shoot

BALANCE = HarmonicBalance()
FR4 = "h=0.8m er=4.3 tand=0.02 t=35u"
BOARD = {"h": 0.8e-3, "er": 4.3, "tand": 0.02}
DOUBLER = "Cm b ref .3p; Cs b c 10p; D1 ref c d; D2 c out d; Co out ref 10p"
DIODE = ".model d D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4)"


@pytest.fixture
def bench_of(tmp_path):
    def load(body, frequency_hz=900e6, input_w=1e-4, outside=""):
        lines = ["* test", ".subckt dut rf out ref", *body.split("; "), ".ends", DIODE]
        (tmp_path / "deck.cir").write_text("\n".join([*lines, *outside.split("; ")]))
        circuit = netlists.load_circuit(tmp_path / "deck.cir")
        return netlists.Bench(
            circuit=circuit, frequency_hz=frequency_hz, input_w=input_w, load_ohm=5e3
        )

    return load


def balance(bench):
    return Continuation(BALANCE).solve(bench)


def z_of(name, frequency_hz, **sizes):
    s11 = SHAPES[name].scattering(BOARD | sizes, np.array([frequency_hz]))[0, 0, 0]
    return 50 * (1 + s11) / (1 - s11)


@pytest.mark.parametrize("seed", range(8))
def test_a_microstrips_input_impedance_is_scikit_rfs(bench_of, seed):
    import skrf
    from skrf.media import MLine

    rng = np.random.default_rng(seed)
    w, length, h, hertz = np.exp(
        rng.uniform(np.log([2e-4, 2e-3, 2e-4, 4e8]), np.log([5e-3, 8e-2, 2e-3, 6e9]))
    )
    er, tand, load_ohm = rng.uniform([2, 0, 10], [10, 0.03, 300])
    line = f"X1 rf out ref mlin w={w} l={length} h={h} er={er} tand={tand} t=35u"
    bench = bench_of(f"{line}; R1 out ref {1 / (1 / load_ohm - 1 / 5e3)}", hertz)
    with warnings.catch_warnings(action="ignore"):
        frequency = skrf.Frequency.from_f([hertz], unit="Hz")
        media = MLine(frequency, z0_port=50, w=w, h=h, t=35e-6, ep_r=er, tand=tand)
    expected = (media.line(length, "m") ** media.resistor(load_ohm) ** media.short()).z.item()
    assert balance(bench).z_in_ohm == pytest.approx(expected, rel=1e-3)
    assert shoot(bench).z_in_ohm == pytest.approx(expected, rel=2e-3)


def test_the_other_shapes_follow_their_closed_forms():
    # Copper's resistance at DC, and Hammerstad's simpler formula for an open end.
    assert z_of("mlsc", 0, w=1e-3, l=0.1) == pytest.approx(1.68e-8 * 0.1 / 35e-9)
    assert open_end_m(Substrate(**BOARD), 1.5e-3) == pytest.approx(
        0.412 * 0.8e-3 * (3.25 + 0.3) / (3.25 - 0.258) * (1.875 + 0.264) / (1.875 + 0.8), rel=0.1
    )
    # Far from resonance, an open and a shorted stub multiply to the square of a 50 Ω line.
    stubs = [z_of(name, 1e9, w=1.53e-3, l=0.02) for name in ("mloc", "mlsc")]
    assert abs(np.prod(stubs)) == pytest.approx(50**2, rel=0.04)
    # A thin wire's partial inductance.
    henry = mu_0 / (2 * np.pi) * 0.8e-3 * (np.log(2 * 0.8e-3 / 1e-5) - 1.5)
    assert z_of("mvia", 1e9, d=2e-5).imag == pytest.approx(2e9 * np.pi * henry, rel=0.02)
    # On a very thin substrate a radial stub is a radial waveguide.
    thin = {"h": 2e-5, "er": 4.0, "tand": 0.0, "t": 0.0, "rho": 0.0}
    k, near, far = 4e9 * np.pi * 2 / speed_of_light, 5e-3, 12e-3
    ratio = (y0(k * near) * j1(k * far) - j0(k * near) * y1(k * far)) / (
        j1(k * near) * y1(k * far) - y1(k * near) * j1(k * far)
    )
    expected = -1j * 376.73 / 2 * thin["h"] / (near * np.pi / 3) * ratio
    assert z_of("mrstub", 2e9, w=5e-3, l=7e-3, angle=60, **thin) == pytest.approx(expected, 0.03)


def test_junctions_are_lossless_and_become_plain_nodes_at_low_frequency():
    hertz = np.array([0, 1e6, 2.45e9, 50e9])
    tee = SHAPES["mtee"].scattering(BOARD | {"w1": 1.5e-3, "w2": 1.5e-3, "w3": 1e-3}, hertz)
    step = SHAPES["mstep"].scattering(BOARD | {"w1": 3e-3, "w2": 1e-3, "tand": 0}, hertz)
    for s, node in [(tee, 2 / 3 - np.eye(3)), (step, 1 - np.eye(2))]:
        assert np.abs(s[:2] - node).max() < 1e-3
        assert 0.005 < np.abs(s[2] - node).max() < 0.15
        assert s == pytest.approx(s.mT) and np.linalg.svd(s[:3], compute_uv=False).min() > 0.999


def test_a_board_agrees_in_both_engines_and_survives_being_saved(bench_of, tmp_path):
    shapes = [
        "X1 rf a ref mlin w=1.5m l={len}",
        "X2 a e s ref mtee w1=1.5m w2=1.5m w3=1m",
        "X3 s v ref mlin w=1m l=4m",
        "X4 v ref mvia d=.4m",
        "X5 e f ref mstep w1=1.5m w2=.4m",
        "X6 f b ref mlin w=.4m l=8m",
        "X7 out ref mrstub w=1m l=10m angle=70",
    ]
    body = "; ".join([".param len=5m", *(f"{shape} {FR4}" for shape in shapes), DOUBLER])
    point = balance(bench := bench_of(body, 2.45e9))
    assert disagreement(bench, shoot(bench), point) < 1e-3 and point.output_w > 1e-5
    check_flattening(bench)
    (tmp_path / "saved.cir").write_text(netlists.load_deck(tmp_path / "deck.cir").text({}))
    assert netlists.load_circuit(tmp_path / "saved.cir") == bench.circuit


def write_series(path, z_ohm, lowest_hz=1e7):
    rows = ["# Hz S RI R 50"]
    for hertz in np.geomspace(lowest_hz, 2e10, 400):
        s11 = z_ohm(2j * np.pi * hertz) / (z_ohm(2j * np.pi * hertz) + 100)
        rows += [f"{hertz} " + " ".join(f"{s.real} {s.imag}" for s in (s11, 1 - s11, 1 - s11, s11))]
    path.write_text("\n".join(rows))
    return path


FILE = '.model coil S tstonefile="My Coil.S2P"'


@pytest.mark.parametrize(
    ("coil", "outside"),
    [
        ("S1 rf b ref mname=coil", FILE),
        ("S1 rf b mname=coil", FILE),
        ("YLIN one rf ref b ref coil", ".model coil LIN TSTONEFILE='my coil.s2p'"),
        ("X1 rf b two m=0.5", ".subckt two a b; L1 a x 25n; R1 x b {2+0*hertz}; .ends"),
        ("L1 rf a {50n*(1+hertz/1e20)}; R1 a b {r}", ".param r={4+0*sqrt(hertz)}"),
        ("G1 rf b rf b laplace={1/(4+s*50n)}", ""),
        ("G1 rf b LAPLACE {V(b,rf)} = {-1/(4+s*50n)}", ""),
        ("G1 rf b LAPLACE = {V(rf) - V(b)} = {1/(4+s*50n)}", ""),
        ("G1 rf b LAPLACE rf b 2 / 8, '2*50n'", ""),
        ("G1 rf b rf b Laplace = 1 / (4 + s*50n)", ""),
        ("E1 rf a LAPLACE {I(Vs)} {4+s*50n}; Vs a b 0", ""),
        ("E1 rf a LAPLACE {-I(Vs)} = {4+s*50n}; Vs b a 0", ""),
        ("B1 rf b I=V(rf,b)/2 laplace=1/(2+s*25n)", ""),
    ],
)
def test_every_way_to_write_a_coil_gives_what_r_and_l_give(bench_of, tmp_path, coil, outside):
    write_series(tmp_path / "My Coil.S2P", lambda s: 4 + s * 50e-9)
    expected = balance(bench_of(f"L1 rf a 50n; R1 a b 4; {DOUBLER}"))
    bench = bench_of(f"{coil}; {DOUBLER}", outside=outside)
    assert disagreement(bench, balance(bench), expected) < 1e-4
    check_flattening(bench)
    (tmp_path / "saved.cir").write_text(netlists.load_deck(tmp_path / "deck.cir").text({}))
    saved = replace(bench, circuit=netlists.load_circuit(tmp_path / "saved.cir"))
    assert disagreement(bench, balance(saved), expected) < 1e-4


def test_a_capacitors_file_blocks_dc_though_it_starts_far_above(bench_of, tmp_path):
    path = write_series(tmp_path / "c.s2p", lambda s: 0.1 + s * 3e-10 + 1 / (s * 1e-10), 1e8)
    low = read_touchstone(path).everywhere(np.array([0, 1e6]))[:, 1, 0]
    assert low == pytest.approx([0, 100 / (100 + 1 / (2e6j * np.pi * 1e-10))], rel=0.02, abs=1e-9)
    rest = "L1 rf b 50n; D1 ref c d; D2 c out d; Co out ref 10p"
    expected = balance(bench_of(f"{rest}; C1 b x 100p; L2 x y .3n; R2 y c .1"))
    bench = bench_of(f"{rest}; S1 b c mname=c", outside=".model c s tstonefile=c.s2p")
    assert "taken as open" in bench.circuit.warnings[0] and path in bench.circuit.files
    for solve in (balance, shoot):
        assert disagreement(bench, solve(bench), expected) < 1e-3


def sampled_series(z_ohm, hertz, noise, rng):
    s11 = z_ohm / (z_ohm + 100)
    s = np.array([[s11, 1 - s11], [1 - s11, s11]]).T
    return Sampled(Path("part.s2p"), hertz, s + noise * rng.normal(size=(*s.shape, 2)) @ [1, 1j])


@pytest.mark.parametrize(
    ("farad", "lowest_hz", "noise"),
    [(1e-10, 5e8, 0), (1e-9, 1e8, 0), (1e-9, 5e8, 0), (1e-8, 1e8, 0), (1e-9, 5e7, 1e-3)],
)
def test_a_dc_block_is_open_though_its_file_starts_past_its_resonance(farad, lowest_hz, noise):
    def z_ohm(hertz):
        return 0.2 + 2j * np.pi * hertz * 4e-10 + 1 / (2j * np.pi * hertz * farad)

    hertz = np.linspace(lowest_hz, 8.5e9, 201)
    part = sampled_series(z_ohm(hertz), hertz, noise, np.random.default_rng(1))
    through = part.everywhere(np.array([0, 1e6]))[:, 1, 0]
    assert through == pytest.approx([0, 100 / (100 + z_ohm(1e6))], rel=0.01 + 100 * noise, abs=1e-9)


def test_no_coil_and_no_line_is_taken_for_a_dc_block():
    rng = np.random.default_rng(2)
    for _ in range(300):
        henry, lowest_hz, noise = 10 ** rng.uniform([-10, 7, -7], [-7.5, 8.7, -2.7])
        hertz = rng.choice([np.linspace, np.geomspace])(lowest_hz, 6e9, rng.integers(50, 800))
        rate = 2j * np.pi * hertz
        coil_ohm = 0.05 + rate * henry + rng.uniform(0, 2e3) * henry * np.sqrt(rate)
        z_ohm = 1 / (1 / coil_ohm + rate * rng.uniform(0, 1e-13))
        assert sampled_series(z_ohm, hertz, noise, rng).dc[0][1, 0] > 0.9
    hertz = np.linspace(2e9, 3e9, 101)
    for length in np.arange(1, 200, 2) * 1e-3:
        s = SHAPES["mlin"].scattering(BOARD | {"w": 1.53e-3, "l": length}, hertz)
        assert Sampled(Path("line.s2p"), hertz, s).dc[0][1, 0] > 0.5


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (f"X1 rf b ref mlin w=1.1 l=23m {FR4}", "w of X1 .* in metres"),
        ("X1 rf b ref mlin w=1m l=23m er=4", "needs h="),
        (f"X1 rf b mlin w=1m l=2m {FR4}", "has 3 nodes"),
        (f"X1 rf b ref mlin w=1m l=2m z=1 {FR4}", "no parameter `z`"),
        ("S1 rf b ref ref ref mname=c", "has 2 ports"),
        ("S1 rf b mname=gone", "gone.s2p does not exist"),
        ("S1 rf b mname=c", "covers 1000 to 20000 MHz, and not 900"),
        ("E1 b ref rf ref laplace=1/(1+s*1n)", "no impedance"),
        ("E1 rf b laplace {i(vs)} {s*1n}; Vs out x 0; R1 x ref 1k", "no impedance"),
        ("R1 rf b {5-hertz/1e8}", "no passive part at 900"),
        ("L1 rf b {1n*hertz/1e9}; L2 out ref 1u; K1 L1 L2 .1", "couples a coil"),
    ],
)
def test_a_part_that_cannot_be_meant_is_refused(bench_of, tmp_path, part, cause):
    write_series(tmp_path / "c.s2p", lambda s: 1 + 0 * s, 1e9)
    models = ".model c s tstonefile=c.s2p; .model gone s tstonefile=gone.s2p"
    with pytest.raises(InputError, match=cause):
        balance(bench_of(f"{part}; {DOUBLER}", outside=models))


def test_a_decks_own_mlin_comes_first(bench_of):
    own = ".subckt mlin a b c w=1; R1 a b {w}; .ends"
    assert not bench_of(f"X1 rf b ref mlin w=7; {DOUBLER}", outside=own).parts


def test_shooting_cuts_a_dc_blocks_time_constant_and_keeps_its_point(bench_of, tmp_path):
    write_series(tmp_path / "c.s2p", lambda s: 0.1 + s * 3e-10 + 1 / (s * 1e-8), 1e8)
    body = "L1 rf b 50n; S1 b c mname=c; D1 ref c d; D2 c out d; Co out ref 10p"
    bench = bench_of(body, outside=".model c s tstonefile=c.s2p")
    orbit = find_orbit(bench, dc_delay_rad=10)
    assert np.abs(orbit.multipliers).max() < 1 - 1e-3  # 10 nF and 5 kΩ alone take 45,000 cycles.
    assert disagreement(bench, orbit.point, balance(bench)) < 1e-3
