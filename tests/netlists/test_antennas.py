"""Touchstone files, antennas and their lumped twins, against closed forms and plain elements."""

from dataclasses import replace

import numpy as np
import pytest

import netlists
from netlists.circuit import RF, Element
from netlists.errors import InputError
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.linear.lumped import lumped
from netlists.linear.nodal import Nodal
from netlists.linear.scattering import Part
from netlists.linear.touchstone import read_touchstone
from netlists.steady.bench import disagreement
from netlists.steady.shooting import shoot

Z_OHM = 30 + 45j
S11 = (Z_OHM - 50) / (Z_OHM + 50)
PORT_OHM = 45 - 8j
BALANCE = HarmonicBalance()


def ri(value):
    return f"{value.real:.12g} {value.imag:.12g}"


def ma(value):
    return f"{abs(value):.12g} {np.angle(value, deg=True):.12g}"


def with_port_impedance(definition, s11):
    rows = "".join(f"{mhz} {ri(s11)}\n! Port Impedance{ri(PORT_OHM)}\n" for mhz in (800, 1000))
    return f"! Data is not renormalized\n# MHz S RI\n{definition}\n{rows}"


def version_2(options, value, more=""):
    head = f"[Version] 2.0\n{options}\n[Number of Ports] 1\n[Number of Frequencies] 1\n{more}"
    return f"{head}[Network Data]\n900 {ri(value)}\n[End]\n"


@pytest.mark.parametrize(
    "text",
    [
        f"#\n0.9 {ma(S11)}",
        f"# MHz RI\n900 {ri(S11)}",
        f"# r 75 RI s kHz ! any order\n9e5 {ri((Z_OHM - 75) / (Z_OHM + 75))}",
        f"# Hz DB\n9e8 {20 * np.log10(abs(S11))} {np.angle(S11, deg=True)}",
        f"# MHz Z RI R 75\n900 {ri(Z_OHM / 75)}",
        f"# MHz Y MA\n900 {ma(50 / Z_OHM)}",
        f"# MHz S RI R 50,0\n900 {ri(S11)}".replace(".", ","),
        f"# MHz S RI R 50\n900.0, {ri(S11).replace(' ', ', ')}",
        f"# MHz RI\n1000 {ri(S11)}\n800 {ri(S11)}\n800 {ri(S11)}\n# GHz MA",
        version_2("# MHz Z RI R 50", Z_OHM),
        version_2("# MHz Y RI", 1 / Z_OHM),
        version_2("# MHz S RI R 50", (Z_OHM - 20) / (Z_OHM + 20), "[Reference]\n20\n"),
        with_port_impedance("", (Z_OHM - PORT_OHM) / (Z_OHM + PORT_OHM)),
        with_port_impedance(
            "! S-parameter uses the power definition",
            (Z_OHM - PORT_OHM.conjugate()) / (Z_OHM + PORT_OHM),
        ),
    ],
)
def test_every_form_of_a_file_gives_the_same_impedance(tmp_path, text):
    (path := tmp_path / "antenna.s1p").write_text(text)
    assert netlists.Antenna(path).impedance_ohm(900e6) == pytest.approx(Z_OHM)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("900 0 0", "no option line"),
        ("# MHz S RI R 0\n900 0 0", "`0` has no place"),
        ("# MHz GHz\n900 0 0", "`ghz` has no place"),
        ("# MHz H RI\n900 0 0", "two-port"),
        ("# MHz S RI\n700 0 0\n900 0", "not a whole"),
        ("# MHz S RI\n900 0 0 1 0 1 0 0 0", "not a whole"),
        ("# MHz S RI\n900 0 0\n900 0.5 0", "several sweeps"),
        ("# MHz S RI\n700 0 0\n800 0 0", "covers 700 to 800 MHz"),
        ("# MHz S RI\n900 1.1 0", "no power"),
        ("# MHz S RI\n600 .9 0\n800 -.9 0\n1000 .1 0\n1200 .9 0\n1400 .9 0", "too far apart"),
        ("# MHz S RI R 50\n900 0 0\n! Port Impedance 45 -8", "leaves open"),
    ],
)
def test_a_file_in_doubt_is_refused(tmp_path, text, cause):
    (path := tmp_path / "antenna.s1p").write_text(text)
    with pytest.raises(InputError, match=cause):
        netlists.Antenna(path).impedance_ohm(900e6)


@pytest.mark.parametrize("kind", "szyhg")
def test_a_two_ports_parameters_follow_scikit_rf(tmp_path, kind):
    import skrf

    z_ohm = np.array([[[40 + 9j, 7 - 2j], [21 + 5j, 90 - 30j]]])
    network = skrf.Network(f=[1.0], z=z_ohm, z0=50)
    values = getattr(skrf.Network(f=[1.0], z=z_ohm / 50, z0=1), kind.replace("g", "h"))[0]
    values = np.linalg.inv(values) if kind == "g" else values
    (path := tmp_path / "part.s2p").write_text(f"# {kind} RI\n1 {' '.join(map(ri, values.T.flat))}")
    assert read_touchstone(path).s == pytest.approx(network.s)


def write_antenna(path, frequency_hz, z_ohm, cable_s=0.0):
    s11 = (z_ohm - 50) / (z_ohm + 50) * np.exp(-4j * np.pi * frequency_hz * cable_s)
    rows = (f"{hz:.12g} {ri(value)}" for hz, value in zip(frequency_hz, s11, strict=True))
    path.write_text("\n".join(["# Hz S RI R 50", *rows]))
    return path


def dipole_ohm(frequency_hz):
    s = 2j * np.pi * frequency_hz
    return 50 + s * 60e-9 + 1 / (s * 0.5212e-12)


@pytest.mark.parametrize("cable_s", [0, 5e-9, 11e-9])  # The last turns by 200° a row.
def test_a_resonance_is_interpolated_through_a_cable(tmp_path, cable_s):
    rows_hz, at_hz = np.arange(600e6, 1200e6, 25e6), 912e6
    path = write_antenna(tmp_path / "a.s1p", rows_hz, dipole_ohm(rows_hz), cable_s)
    exact = write_antenna(tmp_path / "b.s1p", np.array([at_hz]), dipole_ohm(at_hz), cable_s)
    found, expected = (netlists.Antenna(one).impedance_ohm(at_hz) for one in (path, exact))
    assert found == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("z_ohm", "cable_s", "expected"),
    [
        (dipole_ohm, 0, 1),
        (dipole_ohm, 5e-9, 1),
        (lambda hz: 2 + 2j * np.pi * hz * 20e-9, 0, -48 / 52),
        (lambda hz: 0 * hz + 50, 0, 0),
        (lambda hz: 0 * hz + 300, 2e-9, 250 / 350),
        (lambda hz: 50 + 1 / (2j * np.pi * hz * 1e-9), 0, None),  # A DC block, barely seen.
    ],
)
def test_the_lowest_rows_tell_of_dc_or_are_known_not_to(tmp_path, z_ohm, cable_s, expected):
    rows_hz = np.arange(20e6, 2e9, 5e6)
    antenna = netlists.Antenna(write_antenna(tmp_path / "a.s1p", rows_hz, z_ohm(rows_hz), cable_s))
    assert antenna.knows_dc(900e6) == (expected is not None)
    if expected is not None:
        assert antenna.scattering(900e6, np.zeros(1)).item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_lumped_twin_is_exact_where_asked_and_passive_everywhere(seed):
    rng = np.random.default_rng(seed)
    ports = 1 + seed % 3
    s = rng.normal(size=(6, ports, ports)) + 1j * rng.normal(size=(6, ports, ports))
    s[0] = s[0].real
    left, _, right = np.linalg.svd(s)
    s = left * np.minimum(rng.uniform(0, 2, (6, 1, ports)), 1) @ right  # Half of it lossless.
    nodes = [f"p{i}" for i in range(ports)]
    part = Part("x", tuple((n, "0") for n in nodes), lambda hz: s[np.rint(hz / 1e9).astype(int)])
    elements = [*lumped(part, range(6), 1e9, 0), *(Element(f"r{n}", (n, "0"), "50") for n in nodes)]
    values = [float(e.rest) ** (-1 if e.kind == "r" else 1) for e in elements]
    nodal = Nodal(elements, values)
    picks = np.array([nodal.unit_vectors()[node] for node in nodes])
    found = picks @ nodal.solve(1e9 * np.arange(0, 9, 0.02), picks.T / 25) - np.eye(ports)
    assert found[:251:50] == pytest.approx(s, abs=1e-9)
    assert np.linalg.svd(found, compute_uv=False).max() < 1 + 1e-9


@pytest.mark.parametrize("input_dbm", [-15, 5])
def test_an_antennas_file_gives_what_its_own_elements_give(tmp_path, input_dbm):
    """The diode sits right at the antenna, so DC and every harmonic count."""
    deck = tmp_path / "shunt.cir"
    deck.write_text(
        "* shunt\n.subckt r rf out ref\nD1 ref rf d\nL1 rf out 300n\nC1 out ref 20p\n.ends\n"
        ".model d D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4)\n"
    )
    circuit, rows_hz = netlists.load_circuit(deck), np.arange(10e6, 30e9, 10e6)
    antenna = netlists.Antenna(write_antenna(tmp_path / "a.s1p", rows_hz, dipole_ohm(rows_hz)))
    bench = netlists.Bench(
        circuit=circuit, frequency_hz=900e6, input_w=10 ** (input_dbm / 10 - 3), load_ohm=1e3
    )
    moved = [
        replace(e, nodes=tuple("feed" if n == RF else n for n in e.nodes)) for e in circuit.elements
    ]
    own = Element("lant", (RF, "mid"), "60e-9"), Element("cant", ("mid", "feed"), "0.5212e-12")
    expected = shoot(replace(bench, circuit=replace(circuit, elements=(*moved, *own))))
    bench = replace(bench, source_ohm=antenna)
    points = shoot(bench), Continuation(BALANCE).solve(bench)
    assert [point.output_w for point in points] == pytest.approx([expected.output_w] * 2, rel=1e-3)
    assert disagreement(bench, *points) < 1e-3


@pytest.mark.parametrize(("start_mhz", "step_mhz"), [(100, 40), (100, 30), (50, 33.3), (100, 5)])
def test_a_cable_and_coarse_rows_do_not_swap_open_and_short(tmp_path, start_mhz, step_mhz):
    hz = np.arange(start_mhz, 3000, step_mhz) * 1e6
    s = 2j * np.pi * hz
    dipole_ohm = 50 * (hz / 9e8) ** 2 + s * 30e-9 + 1 / (s * 1.04e-12)
    loop_ohm = 1 / (1 / 50 + s * 10e-12 + 1 / (s * 3.1e-9))
    for z_ohm, at_dc in ((dipole_ohm, 1), (loop_ohm, -1)):
        s11 = (z_ohm - 50) / (z_ohm + 50) * np.exp(-s * 18e-9 - 0.1 * np.sqrt(hz / 1e9))
        rows = "".join(f"{f} {ri(value)}\n" for f, value in zip(hz, s11, strict=True))
        (path := tmp_path / "antenna.s1p").write_text(f"# Hz RI\n{rows}")
        antenna = netlists.Antenna(path)
        assert antenna.knows_dc(9e8)
        # The cable's loss in the lowest row is 3 %.
        assert antenna.scattering(9e8, np.zeros(1))[0, 0, 0] == pytest.approx(at_dc, abs=0.05)
