import numpy as np
import pytest

import cosim
import netlists
from cosim.building.chain import Chain, characterise
from cosim.converters.own import read_converter
from netlists.converter.own import mean_flows

TABLE = "Converter X\n\nVin (V);Iin (µA);Efficiency (%)\n"
TABLE += "0,5;10;40\n0,5;1000;80\n1,5;10;70\n1,5;1000;90\n"


def curve_of(converter, **settings):
    chain = Chain(
        circuit=netlists.load_circuit("doubler"),
        frequency_hz=900e6,
        converter=converter,
        **settings,
    )
    return characterise(chain, 1e-4, cosim.Runner(), lowest_w=1e-5)


def test_a_table_is_interpolated_inside_and_pessimistic_outside(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE, encoding="cp1252")
    table = read_converter(tmp_path / "table.csv")
    assert table.output_w(0.5, 50e-6) == pytest.approx(0.6 * 50e-6)
    assert table.output_w(1.0, 150e-6) == pytest.approx(
        150e-6 * (0.8 + 0.4 + 0.2 * np.log10(30)) / 2
    )
    assert table.output_w(0.5, 4e-6) == pytest.approx(1e-6)
    assert table.output_w(0.5, 1.0) == pytest.approx(0.8 * 500e-6)
    assert table.output_w(0.4, 50e-6) == 0


def test_a_flat_table_is_a_constant_efficiency_and_an_edit_is_seen(tmp_path):
    for efficiency in (0.7, 0.5):
        (tmp_path / "flat.csv").write_text(
            f"input_w,efficiency\n1e-9,{efficiency}\n1,{efficiency}\n"
        )
        np.testing.assert_allclose(
            curve_of(tmp_path / "flat.csv").output_w, curve_of(efficiency).output_w
        )


def test_an_averaged_model_acts_as_its_resistor_and_efficiency(tmp_path):
    (tmp_path / "model.cir").write_text(
        "* averaged\n.subckt c in out ref\nR1 in ref 20k\n"
        "B1 ref out i=0.8*v(in)*v(in)/20k/v(out)\n.ends\n"
    )
    input_w = np.geomspace(1e-5, 1e-4, 9)
    np.testing.assert_allclose(
        curve_of(tmp_path / "model.cir").dc_power_w(input_w),
        curve_of(0.8, load_ohm=2e4).dc_power_w(input_w),
        rtol=0.01,
    )


def test_a_switched_boost_follows_the_textbook_and_pays_for_its_gate(tmp_path):
    (tmp_path / "boost.cir").write_text(
        """* diode boost
.subckt boost in out ref
L1 in x 100u
R1 in x 100k
S1 x ref g ref switch
D1 x out d
Vg g ref PULSE(0 3 0 10n 10n 1.99u 100u)
Cg g ref 10p
.model switch sw(vt=1.5 ron=1m roff=1e10)
.model d d(is=1e-12 n=0.02)
.ends
"""
    )
    drawn_a, net_w = mean_flows(read_converter(tmp_path / "boost.cir"), 1.0, 5.0)
    ideal_a = (2e-6) ** 2 / (2 * 100e-6 * 100e-6) * 5 / (5 - 1)
    assert drawn_a == pytest.approx(ideal_a, rel=0.01)
    assert net_w == pytest.approx(ideal_a - 10e-12 * 9 / 2 / 100e-6, rel=0.015)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.csv",
            "input_w,efficiency\n1e-6,40\n1e-3,90\n",
            "line 3, unless .efficiency. is in percent",
        ),
        ("a.csv", "input_w,efficiency\n1e-6,0.4\n1e-5,\n1e-3,0.9\n", "line 3: efficiency is empty"),
        ("a.csv", "input_v,efficiency\n1,0.4\n", "no column input_dbm, or input_v with"),
        ("a.cir", "*\n.subckt c in out ref\nL1 in out 1u\n.ends\n", "no PULSE source"),
        (
            "a.cir",
            "*\n.subckt c in out ref\nR1 in ref 1k\nG1 ref out in ref 1\n.ends\n",
            "more power than it takes",
        ),
    ],
)
def test_converters_that_cannot_be_right_are_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        curve_of(tmp_path / name)
