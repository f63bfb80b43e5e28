import re
from pathlib import Path

import numpy as np
import pytest

import netlists
from netlists.spice.session import analyse, run
from scripts.calibrate_cards import PROCESSES, reference_card

MODELS = Path(netlists.__file__).parent / "models"
DEVICES = [(card, kind) for card in PROCESSES for kind in ("nmos", "pmos")]
LEAKAGES = ("off_a", "gate_a", "junction_a")
# The figures of PTM 45 nm HP and LP and of GF180MCU's 6 V devices (typical), from `figures` in
# ngspice 39 at the shortest length and 27 C.
NAMES = ("on_a", "linear_a", "threshold_v", "slope_v", "gate_on_f", "gate_off_f", "overlap_f",
         "junction_f", *LEAKAGES)  # fmt: skip
RECORDED = {
    ("cmos45_hp", "nmos"): (
        0.04015, 0.006197, 0.1839, 0.08944, 4.514e-14, 2.775e-14,
        1.22e-14, 1.751e-14, 6.348e-07, 1.143e-08, 7.236e-14,
    ),
    ("cmos45_hp", "pmos"): (
        0.02886, 0.003558, 0.2368, 0.08802, 4.485e-14, 2.766e-14,
        1.217e-14, 1.751e-14, 1.579e-07, 4.333e-08, 1.486e-14,
    ),
    ("cmos45_lp", "nmos"): (
        0.01566, 0.002972, 0.4502, 0.09434, 5.611e-14, 3.076e-14,
        1.196e-14, 1.751e-14, 7.98e-10, 3.326e-09, 3.926e-15,
    ),
    ("cmos45_lp", "pmos"): (
        0.009224, 0.001449, 0.4631, 0.0971, 5.562e-14, 3.047e-14,
        1.195e-14, 1.751e-14, 6.714e-10, 9.355e-10, 3.767e-15,
    ),
    ("cmos_hv", "nmos"): (
        0.01715, 0.0007368, 0.6074, 0.09408, 5.634e-14, 3.378e-14,
        9.116e-15, 4.113e-14, 1.038e-12, 0, 2.023e-13,
    ),
    ("cmos_hv", "pmos"): (
        0.009427, 0.0002594, 0.8129, 0.102, 4.318e-14, 2.337e-14,
        5.746e-15, 3.088e-14, 5.369e-12, 0, 5.357e-12,
    ),
}  # fmt: skip


def cards(text):
    return [line for line in text.splitlines() if line.strip() and line[0] != "*"]


def own(card, kind):
    text = (MODELS / f"{card}.lib").read_text()
    return cards(text.replace(f"{kind}_{PROCESSES[card].suffix}", "device"))


def figures(model, card, kind, stretch=1, celsius=27):
    """Data-sheet figures of a device 30 um wide in six fingers, a size that no fit has seen."""
    supply, sign = PROCESSES[card].supply_v, 1 if kind == "nmos" else -1
    length = stretch * PROCESSES[card].lengths_m[kind][0]
    area = 45e-6 * length

    def simulate(command, gate, drain, driven="g"):
        deck = [
            *model,
            f".options gmin=1e-18 abstol=1e-15 reltol=1e-5 temp={celsius}",
            f"vg g 0 {sign * gate} ac {int(driven == 'g')}",
            f"vd d 0 {sign * drain} ac {int(driven == 'd')}",
            "vb b 0 0",
            f"m1 d g 0 b device l={length} w=30u nf=6 ad={area} as={area} pd=33u ps=33u",
        ]
        found = analyse(deck, command)
        return {node: found[f"v{node}#branch"] for node in "gdb"}

    def farads(gate, driven, node):
        return abs(simulate("ac lin 1 1e8 1e8", gate, 0, driven)[node][0].imag) / (2e8 * np.pi)

    sweep = f"dc vg 0 {sign * supply} {sign * supply / 200}"
    saturated, linear = simulate(sweep, 0, supply), simulate(sweep, 0, 0.05)
    volts = np.linspace(0, supply, 201)
    decades = np.log10(np.maximum.accumulate(abs(saturated["d"])) * length / 30e-6)
    found = (
        abs(saturated["d"][-1]),
        abs(linear["d"][-1]),
        np.interp(-7, decades, volts),
        np.diff(np.interp([-8.7, -7.7], decades, volts))[0],
        farads(supply, "g", "g"),
        farads(0, "g", "g"),
        farads(0, "d", "g"),
        farads(0, "d", "b"),
        abs(saturated["d"][0]),
        abs(linear["g"][-1]),
        abs(saturated["b"][0]),
    )
    return dict(zip(NAMES, found, strict=True))


def assert_alike(ours, theirs):
    for name, value in theirs.items():
        if name in LEAKAGES:
            assert value / 2 - 1e-14 <= ours[name] <= 2 * value + 1e-14, name
        else:
            assert ours[name] == pytest.approx(value, rel=0.1, abs=0), name


@pytest.mark.parametrize(("card", "kind"), DEVICES)
def test_cards_match_recorded_reference_figures(card, kind):
    recorded = dict(zip(NAMES, RECORDED[card, kind], strict=True))
    assert_alike(figures(own(card, kind), card, kind), recorded)


@pytest.mark.parametrize(("stretch", "celsius"), [(1, 27), (1, -40), (1, 85), (2.2, 27)])
@pytest.mark.parametrize(("card", "kind"), DEVICES)
def test_cards_match_the_reference_cards(outside_data, card, kind, stretch, celsius):
    reference = reference_card(outside_data / "models", PROCESSES[card], kind)
    assert_alike(
        figures(own(card, kind), card, kind, stretch, celsius),
        figures(reference, card, kind, stretch, celsius),
    )


@pytest.mark.parametrize("card", ["cmos45_hp", "cmos45_lp"])
def test_cards_do_not_flatter_a_rectifier(outside_data, cases, card):
    deck = re.sub(r"(?m)^\.include.*", "", (cases / "rectifiers/mos_tg_dickson.cir").read_text())
    available_w = 63.1e-6
    bench = [f"vs s 0 sin(0 {np.sqrt(400 * available_w)} 900meg)", "rs s rf 50", "rl out 0 23k"]

    def efficiency(models):
        found = analyse(
            [*cards(models), *cards(deck), *bench, "x1 rf out 0 mos_tg_dickson"],
            "tran 11p 250n 240n 11p",
            ["out"],
        )
        return np.mean(found["out"] ** 2) / 23e3 / available_w

    ours = re.sub(r"([np]mos)_[hl]p", r"\1", (MODELS / f"{card}.lib").read_text())
    theirs = efficiency((outside_data / "models" / PROCESSES[card].reference).read_text())
    assert theirs > 0.3
    assert efficiency(ours) == pytest.approx(theirs, abs=0.005)


@pytest.mark.parametrize(
    ("card", "rating"), [("cmos45_hp", 1.1), ("cmos45_lp", 1.21), ("cmos_hv", 6.6)]
)
def test_statements_are_short_and_state_their_rating(card, rating):
    statements = (MODELS / f"{card}.lib").read_text().split(".model")[1:]
    assert len(statements) == 2
    for statement in statements:
        assert len(statement) < 3500
        assert re.findall(r"v(?:gs|gd|ds)_max=(\S+)", statement) == [str(rating)] * 3


@pytest.mark.parametrize(
    ("name", "saturation_a", "ideality", "ohm"),
    [("sms7630", 5e-6, 1.05, 20), ("hsms285x", 3e-6, 1.06, 25), ("hsms282x", 2.2e-8, 1.08, 6)],
)
def test_schottky_forward_voltage_follows_the_diode_law(name, saturation_a, ideality, ohm):
    deck = [*cards((MODELS / "schottky.lib").read_text()), "i1 0 a 1m", f"d1 a 0 {name}"]
    expected_v = ideality * 0.025865 * np.log1p(1e-3 / saturation_a) + 1e-3 * ohm
    assert run(deck, ["op"])[1].vectors["a"][0] == pytest.approx(expected_v, rel=2e-3)
