"""A repeated sweep takes its figures and its Monte Carlo check from the cache."""

import subprocess
import sys

import numpy as np
import pytest

import cosim
from cosim.cache_keys import key_of
from cosim.sweeping.checks import monte_carlo_check
from studies.cli import main

SWEEP = ["sweep", "--set=harvester.circuit=doubler", "--set=harvester.converter=0.8"]
SWEEP += ["--set=sweep.input_dbm=-20:-10:5", "--blocks=2000", "--jobs=1"]
HEAVY = "matplotlib schemdraw numba joblib sklearn skrf torch PySpice scipy.stats scipy.signal"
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
