import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
import netlists
import netlists.builtin
from cosim.designing import fitting_search as search
from cosim.designing.fitting_rows import hold_out, read_rows, thin
from cosim.tables import Choices
from studies.cli import main

DECK = """
.param l_match=120n c_match=0.1p q=90 c_out=10p a=1 b=1
.subckt bench_board rf out ref
Lm rf x {l_match}
Rm x y {5.655e9*l_match/q/a/b}
Cm y ref {c_match}
Cs y z 10p
D1 ref z sms
D2 z out sms
Cout out ref {c_out}
.ends
.model sms d is=5e-6 rs=20 n=1.05 cjo=0.14p vj=0.34 m=0.4
"""
TRUTH = {"l_match": 48e-9, "c_match": 0.4e-12, "q": 35.0}
NOISE = 0.003


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A deck far out of tune, and noisy readings of it with the values `TRUTH`."""
    folder = tmp_path_factory.mktemp("board")
    (folder / "deck.cir").write_text(DECK)
    grid = {"frequency_hz": "860e6:940e6:20e6", "input_dbm": "-18:-10:4", "load_ohm": "3e3,2e4"}
    table = cosim.harvest(folder / "deck.cir", parameters=TRUTH, engine="hb", **grid)
    table["pce"] += NOISE * np.random.default_rng(0).standard_normal(len(table))
    table = table[[*grid, "pce"]].assign(at_target=(table.load_ohm < 1e4).astype(int))
    table.to_csv(folder / "measured.csv", index=False)
    return folder / "deck.cir", folder / "measured.csv", table


@pytest.fixture(scope="module")
def found(board):
    return cosim.fit(*board[:2], vary="l_match,c_match,q", jobs=1)


def test_known_values_are_recovered_from_a_start_out_of_tune(found):
    assert found.table.frequency_hz[found.table.held_out].unique().tolist() == [880e6, 920e6]
    assert found.held_out_rms_points < 2 * 100 * NOISE
    for row in found.parameters.itertuples():
        assert row.determined and row.fitted == pytest.approx(TRUTH[row.parameter], rel=0.05, abs=0)
        # With 18 rows the leeway is about two standard errors, so twice it is about four.
        assert abs(row.fitted - TRUTH[row.parameter]) < row.high - row.low


def test_a_capacitor_that_a_built_in_leaves_out_can_be_fitted(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "BY_HARMONIC_BALANCE", search.Effort(8, 2, 6, 1, 6, 9))
    grid = {"frequency_hz": 900e6, "input_dbm": "-18:-10:2", "load_ohm": 2e4}
    table = cosim.harvest("doubler", parameters={"c_in": 2e-12}, engine="hb", **grid)
    table[[*grid, "pce"]].to_csv(tmp_path / "measured.csv", index=False)
    found = cosim.fit("doubler", tmp_path / "measured.csv", vary="c_in", engine="hb")
    assert found.values["c_in"] == pytest.approx(2e-12, rel=0.01, abs=0)


def test_held_out_rows_have_no_say_and_neither_have_jobs(board, found, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "BY_HARMONIC_BALANCE", search.Effort(8, 2, 6, 1, 6, 9))
    deck, path, table = board
    spoiled = table.assign(pce=table.pce.where(~found.table.held_out, 0.9))
    spoiled.to_csv(tmp_path / "spoiled.csv", index=False)
    options = {"vary": "l_match,c_match", "engine": "hb", "cache": False}
    clean = cosim.fit(deck, path, jobs=1, **options)
    again = cosim.fit(deck, tmp_path / "spoiled.csv", jobs=2, **options)
    assert again.values == clean.values and again.held_out_rms_points > 40


def test_the_command_writes_a_deck_that_ngspice_confirms(board, found, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", *map(str, board[:2]), "--vary", "l_match,c_match,q", "--out", str(tmp_path)])
    assert stop.value.code == 0 and "at_target = 1" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "fit.csv")
    np.testing.assert_allclose(table.measured_pce, board[2].pce)
    rows = table[table.held_out & (table.at_target == 1)]
    rms = 100 * np.sqrt(np.mean((rows.simulated_pce - rows.measured_pce) ** 2))
    errors = pd.read_csv(tmp_path / "errors.csv", index_col="rows")
    assert errors.rms_points["held out, at_target = 1"] == pytest.approx(rms)
    at = rows.iloc[0][["frequency_hz", "input_dbm", "load_ohm"]].to_dict()
    again = cosim.harvest(tmp_path / "fitted.cir", engine="ngspice", **at)
    assert again.pce[0] == pytest.approx(rows.simulated_pce.iloc[0], rel=0.005)


def test_what_the_data_leave_open_is_named(board, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "BY_HARMONIC_BALANCE", search.Effort(4, 1, 6, 1, 6, 6))
    board[2].query("frequency_hz == 900e6").to_csv(tmp_path / "one.csv", index=False)
    found = cosim.fit(
        board[0], tmp_path / "one.csv", vary="a,b,c_out=5e-12:1e-10", parameters=TRUTH, engine="hb"
    )
    assert found.table.held_out.sum() == 2 and "30 %" in found.held_out
    notes = ["trades off against b", "trades off against a", "has little effect"]
    assert found.parameters.note.tolist() == notes
    assert found.values["a"] * found.values["b"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("frequency_hz", [433e6, 915e6, 2450e6])
def test_the_board_starts_near_resonance_in_any_band(frequency_hz):
    start = netlists.load_deck("board").values(["c_in", "l_match"], {"frequency": frequency_hz})
    assert start["c_in"] * 2 * np.pi * frequency_hz == pytest.approx(0.004)
    factors = 1.25 ** np.arange(-3, 4)
    grid = {
        "input_dbm": -10,
        "load_ohm": 5e3,
        "parameters": {"l_match": start["l_match"] * factors},
    }
    pce = cosim.harvest("board", frequency_hz=frequency_hz, engine="hb", **grid).pce
    assert pce.argmax() in (2, 3, 4)


@pytest.mark.parametrize("part", netlists.builtin.PARTS)
def test_the_board_takes_any_diode_with_its_own_card(part):
    def card(file, name):
        text = (netlists.builtin.FOLDER / file).read_text().replace("\n+", "")
        line = next(line for line in text.splitlines() if line.startswith(f".model {name} "))
        return [word for word in line.split()[2:] if not word.startswith("bv=")]

    assert card("board.cir", f"{part}_board") == card("../models/schottky.lib", part)
    assert f"{part}_board" in repr(netlists.load_circuit(f"board-{part}").elements)
    assert part in repr(netlists.load_circuit(f"doubler-{part}").elements)
    grid = {"frequency_hz": "0.7e9:1.15e9:0.075e9", "input_dbm": -5, "load_ohm": 5e3}
    pce = cosim.harvest(f"board-{part}", parameters={"frequency": 915e6}, engine="hb", **grid).pce
    assert pce.argmax() in (2, 3, 4) and pce.max() > 0.1


@settings(max_examples=15)
@given(st.integers(1, 6), st.integers(0, 99))
def test_no_setting_is_on_both_sides_and_thinning_keeps_real_rows(frequencies, seed):
    rng = np.random.default_rng(seed)
    nominal_hz = 1e9 + 1e7 * np.resize(np.arange(frequencies), 90)
    frame = pd.DataFrame({"frequency_hz": nominal_hz + rng.normal(0, 100, 90), "load_ohm": 1e3})
    frame = frame.assign(input_w=10.0 ** rng.integers(-7, -2, 90), pce=rng.random(90))
    held = pd.Series(hold_out(frame, None, None, seed)[0])
    groups = [nominal_hz] if frequencies > 1 else [frame.input_w]
    assert 0 < held.sum() < 90 and held.groupby(groups).nunique().max() == 1
    few = thin(frame, 12, 3)
    assert len(few) <= 12 and few.frequency_hz.nunique() <= 3
    assert few.weight.sum() == pytest.approx(1) and (few.pce == frame.pce[few.index]).all()


def test_thinning_keeps_both_a_sweep_in_frequency_and_one_in_power():
    by_frequency = pd.DataFrame({"frequency_hz": np.linspace(8e8, 1e9, 101), "input_w": 1e-4})
    by_power = pd.DataFrame({"frequency_hz": 8.02e8, "input_w": np.geomspace(1e-6, 1e-2, 30)})
    frame = pd.concat([by_frequency, by_power], ignore_index=True).assign(load_ohm=1e3, pce=0.3)
    few = thin(frame, 15, 3)
    assert few.frequency_hz.nunique() >= 15 and few.input_w.nunique() >= 5


def test_the_load_follows_from_voltage_and_power(tmp_path):
    (tmp_path / "m.csv").write_text("Pin (dBm);Vout (mV);Pdc (uW);At target\n-10;500;25;yes\n")
    rows, _ = read_rows([tmp_path / "m.csv"], Choices(), frequency_hz=9e8, load_ohm=None)
    assert rows.iloc[0].tolist() == pytest.approx([9e8, 1e-4, 1e4, 0.25, True])


@pytest.mark.parametrize(
    ("keywords", "phrase"),
    [
        ({}, "name the .params"),
        ({"vary": "l_mach"}, "did you mean l_match"),
        ({"vary": "q", "load_ohm": 1e3}, "leave out --load-ohm"),
        ({"vary": "q", "hold_out_hz": 900}, "no row is at 900 Hz"),
        ({"vary": "q", "hold_out_hz": "860e6:940e6:20e6"}, "no row with any output left"),
        ({"vary": "q", "hold_out_share": 30}, "below 1"),
        ({"vary": "q,a,b", "hold_out_share": 0.89}, "too few for 3 parameters"),
    ],
)
def test_bad_input_is_named(board, keywords, phrase):
    with pytest.raises(ValueError, match=phrase):
        cosim.fit(*board[:2], **keywords)
