"""`cosim.harvest`, the choice of engine, the surface and the cache."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skrf

import cosim
from cosim.cache_space import cache_folder
from cosim.circuits.engine import Engine, SpotCheck
from netlists.harmonic.solver import Continuation
from netlists.steady.bench import Bench, ConvergenceError
from netlists.steady.shooting import estimates

SWEEP = {"frequency_hz": 900e6, "input_dbm": "-30:0:1", "load_ohm": 1e4}


@pytest.fixture
def doubler(cases):
    return cases / "rectifiers" / "doubler_lmatch.cir"


def test_auto_takes_harmonic_balance_only_where_it_applies_and_pays(doubler, tmp_path):
    assert set(cosim.harvest(doubler, **SWEEP)["engine"]) == {"hb"}
    assert set(cosim.harvest(doubler, **SWEEP | {"input_dbm": [-20, -10]})["engine"]) == {"ngspice"}
    deck = tmp_path / "jfet.cir"
    jfet = "J1 out ref ref bleed\n.model bleed njf vto=-1 beta=1u\n.ends"
    deck.write_text(doubler.read_text().replace(".ends", jfet))
    assert set(cosim.harvest(deck, **SWEEP | {"input_dbm": "-20:-10:1"})["engine"]) == {"ngspice"}
    with pytest.raises(ValueError, match="does not cover J1"):
        cosim.harvest(deck, engine="hb", **SWEEP)


def test_auto_replaces_the_points_that_fail_or_disagree(doubler, monkeypatch):
    right = cosim.harvest(doubler, **SWEEP)
    solve = Continuation.solve

    def faulty(self, bench):
        if 0.9e-5 < bench.input_w < 1.1e-5:
            raise ConvergenceError("no root")
        point = solve(self, bench)
        return replace(point, output_v=1.01 * point.output_v) if bench.input_w > 3e-4 else point

    monkeypatch.setattr(Continuation, "solve", faulty)
    frame = cosim.harvest(doubler, cache=False, **SWEEP)
    assert list(frame.query("engine == 'ngspice'")["input_dbm"]) == [-20, -5, -4, -3, -2, -1, 0]
    np.testing.assert_allclose(frame["output_v"], right["output_v"], rtol=1e-3)


def test_a_failed_check_has_every_curve_of_a_sweep_checked(doubler, monkeypatch):
    sweep = SWEEP | {"input_dbm": "-20:-5:5", "load_ohm": [3e3, 5e3, 1e4, 2e4, 5e4]}
    right, solve = cosim.harvest(doubler, **sweep), Continuation.solve

    def faulty(self, bench):
        point = solve(self, bench)
        return replace(point, output_v=1.1 * point.output_v) if bench.input_w > 3e-4 else point

    monkeypatch.setattr(Continuation, "solve", faulty)
    frame = cosim.harvest(doubler, cache=False, **sweep)
    np.testing.assert_allclose(frame["output_v"], right["output_v"], rtol=1e-3)
    assert set(frame.query("engine == 'ngspice'")["input_dbm"]) == {-5}


def test_a_search_that_rests_on_a_wrong_point_is_made_again(doubler, monkeypatch):
    circuit = cosim.Rectifier(doubler).circuit(900e6)
    bench = Bench(circuit=circuit, frequency_hz=900e6, input_w=1e-4, load_ohm=1e4)

    def found(engine, slack_w=0.0):
        return Engine(engine, cosim.Runner(1)).checked(
            lambda engine: engine.solver()(bench), lambda point: [SpotCheck(bench, point, slack_w)]
        )

    right = found("auto")
    assert right.engine == "hb"
    wrong = replace(right, output_v=1.01 * right.output_v, output_w=1.02 * right.output_w)
    monkeypatch.setattr(Continuation, "solve", lambda *_: wrong)
    assert found("auto").output_v == pytest.approx(right.output_v, rel=1e-3)
    assert found("auto", slack_w=0.03 * right.output_w) == found("hb") == wrong


def test_results_depend_on_neither_jobs_nor_the_cache(doubler):
    sweep = SWEEP | {"input_dbm": "-30:0:0.25", "load_ohm": [3e3, 1e4, 5e4]}
    first = cosim.harvest(doubler, jobs=1, cache=False, **sweep)
    for options in ({"jobs": 2}, {"jobs": 1}):
        pd.testing.assert_frame_equal(
            cosim.harvest(doubler, **options, **sweep), first, check_exact=True
        )


def test_every_axis_lands_in_its_own_row(cases):
    deck = cases / "netlists" / "ordinary" / "param_braces.cir"
    axes = {"frequency_hz": [950e6, 850e6], "input_dbm": [-5, -20], "load_ohm": [2e4, 3e3]}
    frame = cosim.harvest(deck, temperature_c=[60, 0], parameters={"lmatch": "60e-9,50e-9"}, **axes)
    assert len(frame) == 32
    for _, row in frame.iloc[[1, 10, 23, 28]].iterrows():
        alone = cosim.harvest(
            deck,
            parameters={"lmatch": row["param_lmatch"]},
            **{name: row[name] for name in [*axes, "temperature_c"]},
        )
        assert alone["output_w"].item() == pytest.approx(row["output_w"], rel=2e-3)
    assert frame["output_w"].nunique() == 32


def test_editing_an_included_model_changes_the_result(cases, tmp_path):
    shutil.copytree(cases / "netlists" / "ordinary", tmp_path, dirs_exist_ok=True)
    deck, model = tmp_path / "include_relative.cir", tmp_path / "models" / "sms7630.mod"
    before = cosim.harvest(deck, **SWEEP)["output_w"]
    model.write_text(model.read_text().replace("RS=20", "RS=90"))
    assert np.all(cosim.harvest(deck, **SWEEP)["output_w"] < 0.97 * before)


def test_damaged_cache_entries_are_made_again(doubler, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_DIR", str(tmp_path))
    before = cosim.harvest(doubler, **SWEEP)
    entries = sorted(cache_folder().glob("*.npz"))
    assert entries
    for index, path in enumerate(entries):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2] if index % 2 else content.replace(b"?", b"@"))
    pd.testing.assert_frame_equal(cosim.harvest(doubler, **SWEEP), before)


def test_two_scripts_with_no_main_guard_share_one_cache(doubler, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_DIR", str(tmp_path / "cache"))
    script = tmp_path / "script.py"
    script.write_text(
        f"import cosim\nprint(cosim.harvest({str(doubler)!r}, jobs=2, **{SWEEP}).to_csv())"
    )
    runs = [
        subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) for _ in "ab"
    ]
    printed = [run.communicate()[0].strip() for run in runs]
    assert printed == [cosim.harvest(doubler, **SWEEP).to_csv().strip()] * 2
    assert {path.suffix for path in cache_folder().iterdir()} == {".npz", ".tally"}


def test_the_surface_predicts_any_load(doubler, tmp_path):
    deck = tmp_path / "large.cir"
    deck.write_text(doubler.read_text().replace("out ref 10p", "out ref 1n"))
    surface = cosim.surface(deck, frequency_hz=900e6, input_dbm="-30:-8:1")
    input_dbm = np.array([-28.5, -17.3, -11.6])
    input_w = 1e-3 * 10 ** (input_dbm / 10)
    loads = cosim.harvest(
        deck, frequency_hz=900e6, input_dbm=input_dbm, load_ohm=np.geomspace(3e3, 5e4, 41)
    )
    for load_ohm in loads["load_ohm"].unique()[::20]:
        direct_v = loads.loc[loads["load_ohm"] == load_ohm, "output_v"]
        np.testing.assert_allclose(surface.loaded_v(input_w, load_ohm), direct_v, rtol=2e-3)
    best_w = loads.groupby("input_dbm")["output_w"].max()
    np.testing.assert_allclose(surface.best(input_w)[1], best_w, rtol=3e-3)
    with pytest.raises(ValueError, match="within the surface"):
        surface.current_a(1.0, 0.1)


def test_surfaces_of_a_negative_output_and_of_chosen_voltages(doubler, tmp_path):
    deck = tmp_path / "negative.cir"
    deck.write_text(doubler.read_text().replace("D1 ref c", "D1 c ref").replace("c out", "out c"))
    sweep = {"frequency_hz": 900e6, "input_dbm": "-16:-10:1"}
    negative, chosen = (
        cosim.surface(deck, **sweep),
        cosim.surface(doubler, output_v="0:1.5:0.05", **sweep),
    )
    assert negative.loaded_v(5e-5, 1e4) == pytest.approx(-chosen.loaded_v(5e-5, 1e4), rel=1e-3)
    assert negative.best(5e-5)[1] == pytest.approx(chosen.best(5e-5)[1], rel=1e-3)
    assert chosen.current_a(2.6e-5, 1.5) < 0


def test_a_bridge_has_a_surface_though_it_oscillates_above_open_circuit():
    surface = cosim.surface("cross-coupled", frequency_hz=900e6, input_dbm="-28:-12:4")
    assert surface.best(10**-4.2)[1] / 10**-4.2 == pytest.approx(0.807, abs=0.005)


def test_an_antenna_that_matches_the_rectifier_loses_nothing_to_reflection(doubler, tmp_path):
    point = {"frequency_hz": 800e6, "input_dbm": -45, "load_ohm": 1e4}
    row = cosim.harvest(doubler, **point).iloc[0]
    assert row["absorbed_w"] < 0.8 * 10**-7.5
    z_ohm = complex(row["z_in_real_ohm"], -row["z_in_imag_ohm"])
    s11 = (z_ohm - 75) / (z_ohm + 75)
    line = f"{20 * np.log10(abs(s11))} {np.angle(s11, deg=True)}"
    antenna = tmp_path / "antenna.S1P"
    antenna.write_text(
        f"! 25 °C\r\n# MHz S DB R 75\r\n700 {line}\r\n900 {line}\r\n", encoding="cp1252"
    )
    matched = cosim.harvest(doubler, source=antenna, **point).iloc[0]
    assert matched["absorbed_w"] == pytest.approx(10**-7.5, rel=1e-3)
    assert matched["s11_db"] < -30
    for text, cause in [
        ("800 1 0\n", "option line"),
        ("# MHz S RI\n700 0 0\n900 0", "whole"),
    ]:
        (tmp_path / "bad.s1p").write_text(text)
        with pytest.raises(ValueError, match=cause):
            cosim.harvest(doubler, source=tmp_path / "bad.s1p", **point)
    with pytest.raises(ValueError, match="covers 700 to 900 MHz"):
        cosim.harvest(doubler, source=antenna, **point | {"frequency_hz": 2.4e9})


def test_the_command_writes_its_table_and_touchstone(doubler, tmp_path):
    from studies.cli import main

    arguments = [
        "--frequency-hz=800e6:1e9:2e7",
        "--input-dbm=-20,-10",
        "--load-ohm=1e4",
        "--touchstone",
    ]
    with pytest.raises(SystemExit) as stopped:
        main(["harvest", str(doubler), *arguments, "--out", str(tmp_path)])
    assert stopped.value.code == 0
    frame = pd.read_csv(tmp_path / "harvest.csv")
    assert ",".join(frame.columns[:10]) == (
        "input_dbm,load_ohm,output_v,output_w,absorbed_w,pce,pce_absorbed,z_in_real_ohm,"
        "z_in_imag_ohm,engine"
    )
    for name, rows in frame.groupby("touchstone"):
        network = skrf.Network(tmp_path / name)
        np.testing.assert_allclose(network.z[:, 0, 0].imag, rows["z_in_imag_ohm"], rtol=1e-6)
        np.testing.assert_allclose(network.s_db[:, 0, 0], rows["s11_db"], rtol=1e-6)


@pytest.mark.parametrize("frequency_hz", [433e6, 2.4e9])
def test_a_built_in_is_matched_for_its_frequency(frequency_hz):
    point = {"frequency_hz": frequency_hz, "input_dbm": -12, "load_ohm": np.geomspace(3e3, 4e4, 12)}
    assert cosim.harvest("doubler", **point)["pce"].max() > 0.45
    assert cosim.harvest("doubler", match_hz=900e6, **point)["pce"].max() < 0.2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"load_ohm": 0}, "load_ohm must be positive"),
        ({"frequency_hz": 900}, "900e6"),
        ({"input_dbm": float("nan")}, "input_dbm .* finite"),
        ({"input_dbm": 500}, "input_dbm must be from"),
        ({"input_dbm": "-30:0:0.001", "load_ohm": "1:1000:1"}, "past the limit"),
        ({"parameters": {"stages": 9}}, "stages must be one of"),
        ({"engine": "spice"}, "engine must be"),
    ],
)
def test_bad_sweeps_are_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        cosim.harvest("doubler", **SWEEP | change)


def test_a_point_with_no_output_is_confirmed_as_such_but_a_false_output_is_not():
    bench = Bench(
        circuit=cosim.Rectifier("cross-coupled").circuit(900e6),
        frequency_hz=900e6, input_w=1e-9, load_ohm=1e4,
    )  # fmt: skip
    engine = Engine("auto", cosim.Runner(1))
    check = engine.reference(bench)
    assert check.output_w < 1e-10 * bench.input_w

    def is_kept(pce):
        output_a = (pce * bench.input_w / 1e4) ** 0.5
        point = replace(check, engine="hb", output_v=1e4 * output_a, output_a=output_a)
        return engine.checked(lambda e: e.name, lambda _: [SpotCheck(bench, point)]) == "auto"

    assert is_kept(1.2e-10)
    assert not is_kept(1e-8)


@pytest.mark.parametrize(("error", "is_kept"), [(0, True), (0.002, True), (0.003, False)])
def test_a_spot_check_ends_early_only_where_the_engines_agree_closely(
    doubler, monkeypatch, error, is_kept
):
    circuit = cosim.Rectifier(doubler).circuit(900e6)
    bench = Bench(circuit=circuit, frequency_hz=900e6, input_w=1e-4, load_ohm=1e4)
    every, taken = list(estimates(bench)), []
    monkeypatch.setattr(
        "cosim.circuits.engine.estimates", lambda _: (taken.append(p) or p for p in every)
    )
    wrong = {name: (1 + error / 2) * getattr(every[-1], name) for name in ("output_v", "output_a")}
    point = replace(every[-1], **wrong, engine="hb")
    engine = Engine("auto", cosim.Runner(1, cache=False))
    name = engine.checked(lambda e: e.name, lambda _: [SpotCheck(bench, point)])
    assert (name == "auto") == is_kept
    assert len(every) > 1 and taken == (every if error else every[:1])
