import runpy
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import j0

import cosim
import link
from cosim.errors import InputError
from studies.cli import main

POWERS_W = 1e-3 * 10 ** (np.array([-200, -45, -30, -22.7, -13.1, 0, 12]) / 10)
TRUTHS = {
    "linear": lambda p: 0.4 * p,
    "logistic": lambda p: 2e-5 * (1 - np.exp(-3e4 * p)) / (1 + np.exp(-3e4 * (p - 4e-5))),
    "piecewise-linear": lambda p: np.interp(
        p, [1e-6, 2e-5, 3e-4, 1e-3], [1e-7, 9e-6, 1.6e-4, 2e-4]
    ),
    "polynomial": lambda p: 0.3 * p + 500 * p**2 - 4e5 * p**3,
    "polynomial-dbm": lambda p: p * (0.6 - 4e-4 * (10 * np.log10(p) + 38) ** 2),
    "rational": lambda p: 2e4 * p**2 / (1 + 3e4 * p + 4e7 * p**2),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_each_formula_recovers_a_curve_of_its_own_kind(name):
    fits = cosim.fit_curve(TRUTHS[name], formulas=name)
    assert abs(fits.errors.set_index("formula").worst_db[name]) < 0.01


@pytest.fixture(scope="module")
def written(cases, tmp_path_factory):
    out = tmp_path_factory.mktemp("curve")
    options = "--baseline Boshkovska=20e-3,6400,0.003 --baseline 9.079e-6,47083,2.9e-6"
    options += " --trace-dbm=-15 --duration-s 2"
    with pytest.raises(SystemExit, match="0"):
        main(["curve", str(cases / "tables/clean.csv"), *options.split(), "--out", str(out)])
    return out


def test_the_written_module_has_the_errors_that_are_stated(written, cases):
    module, harvest = (
        runpy.run_path(written / "harvester_curve.py"),
        cosim.harvester(cases / "tables/clean.csv"),
    )
    errors = pd.read_csv(written / "formulas.csv", index_col="formula")
    input_w = 1e-3 * 10 ** (np.linspace(-30, 0, 241) / 10)
    for name, row in errors.iterrows():
        formula = module[name.lower().replace("-", "_").replace(" ", "_")]
        misses_db = 10 * np.log10(formula(input_w) / harvest(input_w))
        assert np.sqrt(np.mean(misses_db**2)) == pytest.approx(row.rms_db, abs=1e-6)
        assert np.abs(misses_db).max() == pytest.approx(abs(row.worst_db), abs=1e-6)
        assert formula(0) == 0
    np.testing.assert_allclose(module["table"](POWERS_W), harvest(POWERS_W))
    assert errors.index[~errors.is_physical].tolist() == ["published Boshkovska"]
    assert errors.peak_pce["published Boshkovska"] == pytest.approx(5.49, abs=0.005)
    for name in ("harvester_curve.py", "harvester_curve.m"):
        assert (written / name).read_text().count("PHYSICAL") == 1
    trace = pd.read_csv(written / "trace.csv")
    np.testing.assert_allclose(
        np.loadtxt(written / "trace.txt"), np.c_[trace.time_s, harvest(trace.input_w)]
    )


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is absent")
def test_octave_gives_what_python_does(written):
    module = runpy.run_path(written / "harvester_curve.py")
    names = [name for name, value in module.items() if callable(value)]
    calls = (f"printf('%.17g ', harvester_curve({POWERS_W.tolist()}, '{name}'));" for name in names)
    done = subprocess.run(
        ["octave-cli", "--eval", "".join(calls)], cwd=written, capture_output=True, check=True
    )
    wanted = np.ravel([module[name](POWERS_W) for name in names])
    np.testing.assert_allclose(np.array(done.stdout.split(), float), wanted, rtol=1e-9)


def test_a_dead_zone_stays_dead_and_a_name_stays_a_comment():
    harvest = cosim.as_harvester(
        lambda p: np.maximum(0.6 * (p - 4e-6), 0), name='x"""\nraise SystemExit'
    )
    fits = cosim.fit_curve(harvest, formulas="piecewise-linear,polynomial", order=1)
    assert "gives nothing at 13" in fits.warnings[0] and fits.errors.rms_db[1:].max() < 1e-3
    exec(fits.python, module := {})
    assert module["polynomial"](3e-6) == 0 == fits.formulas["polynomial"](3e-6)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"formulas": "cubic"}, "formula must be"),
        ({"input_dbm": "-30,0"}, "finer steps"),
        ({"baselines": {"a": (1, 2)}}, "three numbers"),
        ({"baselines": {"a": (1, -2, 3)}}, "must be positive"),
    ],
)
def test_bad_input_is_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        cosim.fit_curve(TRUTHS["linear"], **keywords)


def test_a_trace_fades_by_its_law_at_its_speed():
    trace = cosim.power_trace(TRUTHS["linear"], -10, duration_s=2000, step_s=0.02, doppler_hz=10)
    gains = trace.input_w.to_numpy() / 1e-4
    # About 20,000 independent fades, so each of these has a deviation near 0.01.
    assert gains.mean() == pytest.approx(1, abs=0.04)
    assert np.corrcoef(gains[1:], gains[:-1])[0, 1] == pytest.approx(j0(0.4 * np.pi) ** 2, abs=0.04)
    mild = cosim.power_trace(
        TRUTHS["linear"], -10, duration_s=400, doppler_hz=50, fading=link.Nakagami(4)
    )
    assert np.var(mild.input_w / 1e-4) == pytest.approx(0.25, abs=0.02)


def test_a_measured_trace_keeps_its_times(tmp_path):
    (tmp_path / "rf.csv").write_text("Time (ms);RSSI (dBm)\n0;-20\n250;-10\n")
    trace = cosim.power_trace(lambda p: 0.5 * p - 1e-5, tmp_path / "rf.csv")
    np.testing.assert_allclose(trace, [[0, 1e-5, 0, -5e-6], [0.25, 1e-4, 4e-5, 4e-5]])
