import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import cosim
from cosim.designing import corners as module
from studies.cli import main

LOAD = {"harvester.load_ohm": 1e4, "sweep.input_dbm": "-22:-18:1"}


def scenario(path, **changes):
    return cosim.Scenario().with_overrides({"harvester.circuit": path, **LOAD, **changes})


@pytest.fixture(scope="module")
def deck(cases):
    return cases / "rectifiers/doubler_lmatch.cir"


@pytest.fixture(scope="module")
def found(deck):
    return cosim.corners(scenario(deck), parts=12, input_dbm=-18, seed=1, jobs=2)


def test_a_corner_equals_the_sweep_of_a_deck_edited_to_it(found, deck, tmp_path):
    text = deck.read_text().replace("IS=5e-6 RS=20", "IS=6.5e-6 RS=16")
    (tmp_path / "fast.cir").write_text(text.replace("CJO=0.14p", "CJO=0.119p"))
    changes = {"harvester.temperature_c": 70, "harvester.engine": "hb"}
    edited = cosim.sweep(scenario(tmp_path / "fast.cir", **changes)).iloc[-1]
    corner = found.parts.query("part == 'fast diodes' and temperature_c == 70").iloc[0]
    assert corner.outage_far == pytest.approx(edited.outage_far, rel=0.01)
    assert corner.outage_near == pytest.approx(edited.outage_near, rel=0.01)
    assert corner.outage_far > 2 * found.parts.outage_far[0]


def test_the_yield_counts_the_parts_and_its_interval_is_exact(found):
    drawn = found.parts[found.parts.kind == "drawn"]
    share, low, high = found.yield_interval
    passed = (drawn.needed_dbm <= -18).sum()
    assert 0 < passed < 12 and share == passed / 12 == drawn.passed.mean()
    counted = [(drawn.needed_dbm <= dbm).sum() for dbm in found.yields.input_dbm]
    assert found.yields.passed.tolist() == counted and counted[-1] == drawn.needed_dbm.count()
    assert binom.sf(passed - 1, 12, low) == pytest.approx(0.025)
    assert binom.cdf(passed, 12, high) == pytest.approx(0.025)
    band = found.band.query("user == 'far' and input_dbm == -18").iloc[0]
    assert (band.outage_low, band.outage_high) == (drawn.outage_far.min(), drawn.outage_far.max())
    assert 0 < found.shortcut_error_db < module.LARGEST_SHORTCUT_DB


def test_parts_depend_on_the_seed_alone(found, deck):
    again = cosim.corners(scenario(deck), parts=2, input_dbm=-18, seed=1, jobs=1)
    columns = ["temperature_c", *found.parts.filter(like="sigma")]
    pd.testing.assert_frame_equal(again.parts[columns], found.parts[columns][: len(again.parts)])
    np.testing.assert_allclose(
        again.parts.needed_dbm, found.parts.needed_dbm[: len(again.parts)], atol=0.05
    )


def test_parts_from_the_response_surface_equal_sweeps_of_edited_decks_on_any_cores(deck, tmp_path):
    keys = {"harvester.engine": "hb"}
    wide = {"inductor": 0.05, "capacitor": 0.1}
    one, two = (
        cosim.corners(
            scenario(deck, **keys), parts=60, input_dbm=-18, temperature_c=[15, 27], spread=wide,
            jobs=jobs, cache=False,
        )
        for jobs in (1, 2)
    )  # fmt: skip
    pd.testing.assert_frame_equal(one.parts, two.parts, check_exact=True)
    guessed = one.parts[~one.parts.simulated].sort_values("outage_far")
    assert len(guessed) > 25 and guessed.outage_far.max() > 1.2 * guessed.outage_far.min()
    written = {
        "lm": ("a ", "51.5n", 0.05), "rm": ("b ", "3.64", 0.05),
        "cm": ("ref ", "0.358p", 0.1), "cs": ("c ", "10p", 0.1),
        "cout": ("ref ", "10p", 0.1), "diode_is": ("IS=", "5e-6", 0.3),
        "diode_rs": ("RS=", "20", 0.2), "diode_cjo": ("CJO=", "0.14p", 0.15),
    }  # fmt: skip
    for _, part in guessed.iloc[[0, -1]].iterrows():
        text = deck.read_text()
        for name, (before, value, limit) in written.items():
            factor = 1 + limit * part["sigma_" + name] / 3
            text = text.replace(before + value, f"{before}{{{value}*{factor}}}")
        (tmp_path / "part.cir").write_text(text)
        heat = {"harvester.temperature_c": part.temperature_c}
        edited = cosim.sweep(scenario(tmp_path / "part.cir", **keys, **heat)).iloc[-1]
        assert part.outage_far == pytest.approx(edited.outage_far, rel=0.01)


def test_a_corners_overstress_near_breakdown_equals_the_sweep_of_an_edited_deck(deck, tmp_path):
    keys = {"harvester.engine": "hb", "sweep.input_dbm": "-20,-3"}
    wide = {"inductor": 0.2, "capacitor": 0.2}
    found = cosim.corners(scenario(deck, **keys), parts=2, input_dbm=-3, spread=wide, jobs=1)
    text = deck.read_text().replace("IS=5e-6 RS=20", "IS=6.5e-6 RS=16")
    (tmp_path / "fast.cir").write_text(text.replace("CJO=0.14p", "CJO=0.119p"))
    for corner in found.parts.query("part == 'fast diodes'").itertuples():
        heat = {"harvester.temperature_c": corner.temperature_c}
        edited = cosim.sweep(scenario(tmp_path / "fast.cir", **keys, **heat)).iloc[-1]
        assert corner.overstress_probability == pytest.approx(
            edited.overstress_probability, rel=0.05, abs=1e-3
        )


def test_the_converter_stays_as_designed_for_the_nominal_part(deck, tmp_path):
    # With no ripple, a converter's input and a plain resistor are the same load.
    text, deck = deck.read_text(), tmp_path / "smooth.cir"
    deck.write_text(text.replace("Cout out ref 10p", "Cout out ref 10n"))
    keys = {"harvester.circuit": deck, "harvester.engine": "hb", "sweep.input_dbm": "-15"}
    design = cosim.Scenario().with_overrides(keys | {"harvester.converter": 1.0})
    load_ohm = cosim.build_harvester(design, cosim.Runner()).settings["load_ohm"]
    none = dict.fromkeys(
        ("diode_is", "diode_rs", "diode_cjo", "inductor", "capacitor", "resistor"), 0
    )
    hot = cosim.corners(design, parts=1, spread=none, temperature_c=55, input_dbm=-15).parts.iloc[
        -1
    ]
    heated = {"harvester.temperature_c": 55}
    kept = cosim.sweep(design.with_overrides(heated | {"harvester.load_ohm": load_ohm}))
    redesigned = cosim.sweep(design.with_overrides(heated))
    assert hot.outage_far == pytest.approx(kept.outage_far[0], rel=0.01)
    assert hot.outage_far != pytest.approx(redesigned.outage_far[0], rel=0.03)


def test_quick_curves_that_fail_their_check_are_not_kept(found, deck, monkeypatch):
    monkeypatch.setattr(module, "LARGEST_SHORTCUT_DB", 0.0)
    keys = {"harvester.engine": "hb"}
    full = cosim.corners(scenario(deck, **keys), parts=1, input_dbm=-18, temperature_c=27)
    assert full.shortcut_error_db == 0
    assert full.parts.needed_dbm[0] == pytest.approx(found.parts.needed_dbm[0], abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--spread", "inductor=5"], "0.05 for 5 %"),
        (["--spread", "coil=5%"], "choose from threshold_v"),
        (["--spread", "inductor"], "NAME=VALUE"),
        (["--target-outage", "1"], "0.01 for 1 %"),
        (["--parts", "0"], "parts must be"),
        (["--input-dbm", "nan"], "input_dbm must be"),
        (["--temperature-c", "27,900"], "temperature_c must be"),
        (["--set", "harvester.efficiency=0.5"], "vary a circuit"),
    ],
)
def test_bad_input_is_named(arguments, phrase, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["corners", "--out", str(tmp_path), *arguments])
    assert stop.value.code == 2 and phrase in capsys.readouterr().err


def test_the_command_writes_what_the_function_returns(found, deck, tmp_path, capsys):
    keys = [f"--set={key}={value}" for key, value in {"harvester.circuit": deck, **LOAD}.items()]
    options = ["--parts=12", "--input-dbm=-18", "--seed=1", "--spread=Inductor=2%", "--jobs=1"]
    with pytest.raises(SystemExit) as stop:
        main(["corners", "--out", str(tmp_path), *keys, *options])
    assert stop.value.code == 0 and "of 12 parts" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "corners.csv"), found.band)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "yield.csv"), found.yields)
