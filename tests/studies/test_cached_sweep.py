"""A repeated sweep takes its analysis, its Monte Carlo check and its figures from the cache."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim import cache_values
from cosim.cache_keys import key_of
from cosim.sweeping.checks import monte_carlo_check
from studies.cli import main

SWEEP = ["sweep", "--set=harvester.circuit=doubler", "--set=harvester.converter=0.8"]
SWEEP += ["--set=sweep.input_dbm=-20:-10:5", "--blocks=2000", "--jobs=1"]
HEAVY = "matplotlib schemdraw numba joblib sklearn skrf torch PySpice scipy.stats"
HEAVY += " scipy.optimize scipy.interpolate scipy.integrate"
SCRIPT = f"""import sys, studies.cli
try: studies.cli.main()
finally: print("loaded", *[name for name in "{HEAVY}".split() if name in sys.modules])"""


def written(folder, *arguments):
    if arguments:
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, f"--out={folder}"])
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "run.json"}


def test_a_repeated_sweep_writes_the_same_files_and_loads_no_heavy_library(tmp_path):
    first = written(tmp_path / "first", *SWEEP)
    command = [sys.executable, "-c", SCRIPT, *SWEEP, f"--out={tmp_path / 'again'}"]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "loaded"
    assert written(tmp_path / "again") == first and "schematic.png" in first


def test_no_figure_or_check_outlives_what_it_shows(tmp_path):
    sweep = ["sweep", "--set=harvester.efficiency=0.5", "--blocks=2000"]
    before = written(tmp_path / "before", *sweep)
    sweep.append("--set=relay.antennas=3")
    after = written(tmp_path / "after", *sweep)
    assert after == written(tmp_path / "uncached", *sweep, "--no-cache")
    assert all(after[name] != before[name] for name in ("outage.png", "monte_carlo.csv"))


def test_a_cached_check_moves_the_generator_on_as_a_fresh_one_does():
    scenario = cosim.Scenario().with_overrides({"harvester.efficiency": 0.5})
    given = scenario.outage_model(), cosim.harvester(scenario), cosim.sweep(scenario), 500
    found = []
    for runner in (None, cosim.Runner(), cosim.Runner()):
        rng = np.random.default_rng(1)
        found.append((monte_carlo_check(*given, rng, runner).failures.tolist(), rng.random()))
    assert found[0] == found[1] == found[2]


def test_a_users_code_has_no_key_where_nothing_shows_what_it_reads():
    own = cosim.as_harvester(lambda power_w: power_w / 2)
    assert key_of(own) and key_of(own, follow_users=False) is None
    assert key_of(cosim.harvester(efficiency=0.5), follow_users=False)


@pytest.mark.parametrize(
    "keys",
    [{"system": "sensor"}, {"system": "wpcn"}, {"system": "backscatter"}, {"csi_error": 0.1}],
)
def test_a_cached_analysis_is_the_one_that_was_computed(keys, monkeypatch):
    keys = keys | {"harvester.efficiency": 0.5, "sweep.input_dbm": "-10,0"}
    scenario = cosim.Scenario.from_file(None, [f"{key}={value}" for key, value in keys.items()])
    settings = {"targets": [0.1], "blocks": 500, "precision": 0.5, "jobs": 1}
    module, computed = sys.modules[cosim.analyse_sweep.__module__], []
    analyse = module._analyse
    monkeypatch.setattr(module, "_analyse", lambda *a: computed.append(analyse(*a)) or computed[0])
    first, again = (cosim.analyse_sweep(scenario, **settings) for _ in range(2))
    assert len(computed) == 1 and key_of(first) == key_of(again) is not None
    for name, value in computed[0].items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(again, name), value, check_exact=True)
        else:
            assert repr(getattr(again, name)) == repr(value)


def test_editing_a_table_of_gains_changes_the_analysis(tmp_path):
    found = []
    for gains in ("-3\n0\n2\n", "-20\n0\n3\n"):
        (tmp_path / "gains.csv").write_text("power_db\n" + gains * 40)
        keys = {"harvester.efficiency": 0.5, "far.gains_table": tmp_path / "gains.csv"}
        scenario = cosim.Scenario().with_overrides(keys | {"sweep.input_dbm": [-20.0]})
        found.append(cosim.analyse_sweep(scenario, targets=[0.1], blocks=0).outage.outage_far[0])
    assert found[0] != found[1]


def test_a_value_with_no_form_in_the_cache_is_computed_once_and_returned():
    made = []
    value = cache_values.remembered(cosim.Runner(), lambda: made.append(1) or {1j}, "a set")
    assert value == {1j} and made == [1]
