"""A rectifier from inside, against Kirchhoff's laws, closed forms and the other engine."""

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.errors import InputError
from studies.cli import main

POINT = {"frequency_hz": 2.45e9, "input_dbm": -5, "load_ohm": 3e3, "jobs": 1}


def test_both_engines_show_the_same_waves_and_they_keep_kirchhoffs_laws(cases):
    deck = cases / "boards" / "lossy_line.cir"
    quick, plain = (cosim.inspect(deck, engine=name, **POINT) for name in ("hb", "ngspice"))
    for signal in ("v(rf)", "v(c,out)", "i(x1.d1)", "i(o1:rf)"):
        one, other = quick.wave(signal).to_numpy(), plain.wave(signal).to_numpy()
        assert np.abs(one - other).max() < 0.02 * np.ptp(one), signal
    assert quick.radiated["dbc"][[0, 2, 4]].tolist() == pytest.approx(
        plain.radiated["dbc"][[0, 2, 4]].tolist(), abs=0.2
    )
    waves, input_w = quick.waves, 10**-3.5
    source_v = np.sqrt(400 * input_w) * np.cos(2 * np.pi * 2.45e9 * waves["time_s"])
    into_a = waves["i(tstub)"] + waves["i(o1:rf)"]
    np.testing.assert_allclose(waves["v(rf)"] + 50 * into_a, source_v, atol=1e-6)
    assert waves["i(x2.d1)"].mean() == pytest.approx(quick.point.output_v / 3e3, rel=1e-3)
    assert quick.radiated["power_w"].sum() + quick.point.absorbed_w == pytest.approx(input_w, 1e-4)
    with pytest.raises(InputError, match=r"nearest are .*v\(out\)"):
        quick.wave("v(output)")


def test_source_pull_follows_the_mismatch_law_at_low_power(cases):
    """A weak signal sees a linear input, and gives a voltage in proportion to what it absorbs."""
    keys = POINT | {"frequency_hz": 9e8, "input_dbm": -60, "engine": "hb"}
    table = cosim.source_pull(cases / "as-written" / "doubler.cir", **keys)
    source, z_in = (
        table[f"{n}_real_ohm"] + 1j * table[f"{n}_imag_ohm"] for n in ("source", "z_in")
    )
    share = 1 - abs((z_in - np.conj(source)) / (z_in + source)) ** 2
    np.testing.assert_allclose(table["output_v"] / table["output_v"][0], share, rtol=5e-3)


def test_the_command_writes_every_view(cases, tmp_path):
    deck, options = cases / "as-written" / "whole_bench.cir", ["--engine=hb", "--jobs=1"]
    with pytest.raises(SystemExit, match="0"):
        main(["inspect", str(deck), *options, "--probe=V(c,out)", f"--out={tmp_path}"])
    assert {path.stem for path in tmp_path.glob("*.png")} == {"waves", "smith", "maps"}
    pce = pd.read_csv(tmp_path / "load_map.csv").set_index(["input_dbm", "load_ohm"])["pce"]
    mean_v = pd.read_csv(tmp_path / "waves.csv")["v(out)"].mean()
    assert pce[-10].iloc[10] == pytest.approx(mean_v**2 / 1e4 / 1e-4, rel=1e-3)
