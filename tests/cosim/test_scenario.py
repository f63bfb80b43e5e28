import inspect
from pathlib import Path

import pytest

import cosim
import studies
from cosim import Scenario


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=(), encoding="utf-8"):
        (tmp_path / "s.toml").write_bytes(text.encode(encoding))
        return Scenario.from_file(tmp_path / "s.toml", overrides)

    return load


def test_the_example_shows_the_defaults():
    example = Scenario.from_file(Path(studies.__file__).parent / "scenarios" / "uav.toml")
    assert example.settings() == Scenario().settings()
    assert example.relay_link().far.sinr_threshold == pytest.approx(1)


def test_a_partial_section_keeps_its_own_defaults(load):
    assert load("[near]\nantennas = 4").near.path_loss_db == 60


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(load, encoding):
    text = "# 63 µW\r\n[harvester]\r\nmodel = “Linear”\r\nefficiency = 0.5\r\n"
    assert load(text, encoding=encoding).harvester.model == "linear"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[relay]\n\nantenas = 2", r"s.toml, line 3: relay.antenas .* mean relay.antennas\?"),
        ("[realy]\nantennas = 2", r"line 1: realy .* mean relay\?"),
        ("frequency_mhz = 900", "mean frequency_hz"),
        ("[relay]\nnoise_dbm = -90", r"line 2: .* mean noise_dbm, above the first"),
        ("[far]\nzzz = 1", "Choose from .* rician_k, .* antennas, .* path_loss_db"),
        ("[relay]\nharvest_fraction = 1.5", "line 2: .* must be less than 1, got 1.5"),
        ("relay = { antennas = 2.5 }", "line 1: relay.antennas must be a valid integer"),
        ("[relay]\nantennas = true", "cannot be true"),
        ("noise_dbm = nan", "finite"),
        ("relay = 3", "must be a section"),
        ("format_version = 2", "reads only 1"),
        ("rate_bps_hz = 1\nthreshold_db = 0", "line 2: .* give one"),
        ("[harvester]\nconverter = 'boost'\nload_ohm = 1e4", "line 3: .* conflicts"),
        ("[harvester]\ntracking = true\nload_ohm = 1e4", "conflicts with tracking"),
        ("[harvester]\nconverter = 88", "at most 1, got 88"),
        ("[harvester]\nconverter = 0.9\noutput_v = 3", "line 3: .* no effect with converter"),
        ("[harvester]\nmodel = 'circuit'\nefficiency = 0.5", "no effect with model"),
        ("[harvester]\nmodel = 'table'", "needs harvester.table"),
        ("[harvester]\nsaturation_w=0.02\nknee_w=0.003\nsteepness_per_w=6400", "5.49 times"),
        ("[sweep]\ninput_dbm = -28:-8:1", "line 2: .* not valid TOML"),
        ("[sweep]\ninput_dbm = '1:2'", "line 2: sweep.input_dbm .* first:last:step"),
        ("[sweep]\ninput_dbm = []", "must hold 1 to"),
        ("noise_dbm = 1\nnoise_dbm = 2", "line 2: .* twice"),
    ],
)
def test_faults_are_named(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_overrides_are_parsed_and_checked_afresh(load):
    changes = ["relay.antennas=4", "sweep.input_dbm=10:20:10", "harvester.converter=.9"]
    scenario = load("[relay]\nrician_k = 3", [*changes, "harvester.parameters.w=1e-6"])
    assert (scenario.relay.antennas, scenario.relay.rician_k) == (4, 3)
    assert scenario.sweep.input_dbm == (10, 20)
    assert (scenario.harvester.converter, scenario.harvester.parameters) == (0.9, {"w": 1e-6})
    with pytest.raises(ValueError, match=r"--set: relay\.antennas must"):
        load("[relay]\nantennas = 2", ["relay.antennas=0"])
    with pytest.raises(ValueError, match="KEY=VALUE"):
        load("", ["relay.antennas"])


def test_an_override_displaces_its_alternative(load):
    text = "rate_bps_hz = 1\n[harvester]\ncircuit = 'doubler'\nconverter = 'boost'\noutput_v = 3"
    assert load(text, ["threshold_db=10"]).relay_link().far.sinr_threshold == 10
    assert load(text, ["harvester.efficiency=0.5"]).harvester.model == "linear"
    assert load("far.rician_k = 3", ["far.k_from_elevation=false"]).far.rician_k == 3
    resistor = load(text, ["harvester.load_ohm=1e4"])
    assert (resistor.harvester.converter, resistor.harvester.circuit) == (None, "doubler")
    assert resistor.with_overrides({"harvester.converter": "boost"}).harvester.load_ohm is None


@pytest.mark.parametrize(
    "keys",
    [
        "load_ohm = 1e4",
        "load_ohm = 1e4\nconverter = 0.8",
        "table = 'a.csv'\nload_ohm = 1e3",
        "efficiency = 0.3",
        "ports = 'a b 0'\ntracking = true",
    ],
)
def test_a_copy_keeps_every_other_key(load, keys):
    scenario = load(f"threshold_db = 3\n[near]\npath_loss_db = 70\n[harvester]\n{keys}")
    assert scenario.with_overrides({}) == scenario
    assert Scenario.model_validate(scenario.model_dump()) == scenario


def test_paths_are_relative_to_where_they_were_written(load, tmp_path):
    assert load("[harvester]\ntable = 'a\\b.csv'").harvester.table == str(tmp_path / "a" / "b.csv")
    assert load("", ["harvester.circuit=a.cir"]).harvester.circuit == str(Path.cwd() / "a.cir")


def test_a_bug_in_a_keys_check_is_not_taken_for_bad_input(monkeypatch):
    from cosim.errors import INPUT_ERRORS
    from cosim.harvesters.formulas import LogisticHarvester

    def broken(self):
        raise ValueError("operands could not be broadcast")

    monkeypatch.setattr(LogisticHarvester, "__post_init__", broken)
    keys = {"saturation_w": 1e-4, "knee_w": 6e-5, "steepness_per_w": 3e4}
    with pytest.raises(ValueError, match="broadcast") as caught:
        cosim.Scenario().with_overrides({"harvester": keys})
    assert not isinstance(caught.value, INPUT_ERRORS)


def test_help_opens_with_a_short_signature():
    Scenario(sensor={"interval_s": 10})  # pydantic may build a class only when it is first used.
    assert str(inspect.signature(Scenario)) == "(*, system='relay', **keys)"
