import json

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.recordings import recording_archive
from cosim.waveforms.model import ModulatedRectifier
from cosim.waveforms.signals import shared_keys
from link.waveforms.envelopes import Envelope, from_subcarriers
from studies.cli import main
from tests.netlists.plain_transient import plain_modulated

CARRIER_HZ = 900e6
SYMBOL = 1j ** np.random.default_rng(5).integers(4, size=16)


@pytest.fixture(scope="module")
def doubler(cases):
    return cases / "rectifiers" / "doubler_lmatch.cir"


def signal(kind, bandwidth_hz):
    if kind == "ofdm":
        tones = dict(zip(CARRIER_HZ + np.fft.fftfreq(16) * bandwidth_hz, SYMBOL, strict=True))
        return from_subcarriers(SYMBOL, bandwidth_hz), tones, 16 / bandwidth_hz
    count = {"two-tone": 2, "multisine": 8}[kind]
    tones = dict.fromkeys(CARRIER_HZ + np.linspace(-0.5, 0.5, count) * bandwidth_hz, 1)
    return cosim.waveform(kind, bandwidth_hz=bandwidth_hz), tones, (count - 1) / bandwidth_hz


@pytest.mark.parametrize(
    ("kind", "bandwidth_hz", "method"),
    [
        ("two-tone", 1e6, "surface"),
        ("multisine", 4e6, "surface"),
        ("ofdm", 10e6, "surface"),
        ("two-tone", 150e6, "transient"),
        ("ofdm", 200e6, "transient"),
    ],
)
def test_within_two_per_cent_of_a_transient(doubler, kind, bandwidth_hz, method):
    envelope, tones, period_s = signal(kind, bandwidth_hz)
    at = {"input_dbm": -14, "load_ohm": 1e4}
    frame = cosim.harvest_waveform(doubler, envelope, frequency_hz=CARRIER_HZ, **at)
    true_w = plain_modulated(
        doubler, "doubler_lmatch", tones=tones, period_s=period_s, lead_s=1e-6, **at
    )
    (row,) = frame.itertuples()
    assert row.output_w == pytest.approx(true_w, rel=0.02)
    assert row.method == method
    assert (row.surface_w == pytest.approx(true_w, rel=0.02)) == (method == "surface")
    assert any("too wide" in text for text in frame.attrs["warnings"]) == (method == "transient")


def test_a_large_capacitor_is_cut_down_without_changing_the_answer(doubler):
    envelope, tones, period_s = signal("two-tone", 150e6)
    at = {"input_dbm": -14, "load_ohm": 2e3}
    frame = cosim.harvest_waveform(doubler, envelope, frequency_hz=CARRIER_HZ, output_f=1e-3, **at)
    true_w = plain_modulated(
        doubler,
        "doubler_lmatch",
        tones=tones,
        period_s=period_s,
        lead_s=2.5e-6,
        extra_f=2e-10,
        **at,
    )
    assert frame["output_w"][0] == pytest.approx(true_w, rel=0.02)


def test_the_square_law_gains_the_fourth_moment_if_slow_and_nothing_if_fast(doubler):
    signals = [cosim.waveform("multisine", tones=n, bandwidth_hz=1e4) for n in (2, 3, 8)]
    frame = cosim.harvest_waveform(
        doubler, signals, frequency_hz=CARRIER_HZ, input_dbm=-62, load_ohm=1e4, output_f=[0, 1e-3]
    )
    slow, fast = (frame["output_w"] / frame["tone_w"]).to_numpy().reshape(3, 2).T
    np.testing.assert_allclose(slow, [(2 * n**2 + 1) / (3 * n) for n in (2, 3, 8)], rtol=0.01)
    np.testing.assert_allclose(fast, 1, rtol=0.01)


def test_a_slow_envelope_gives_the_mean_of_the_steady_states(doubler):
    at = {"frequency_hz": CARRIER_HZ, "load_ohm": 1e4}
    powers = 2 * np.cos(np.pi * (np.arange(24) + 0.5) / 48) ** 2
    steady = cosim.harvest(doubler, input_dbm=-4 + 10 * np.log10(powers), **at)
    found = cosim.harvest_waveform(
        doubler, cosim.waveform("two-tone", bandwidth_hz=10), input_dbm=-4, **at
    )
    assert found["output_w"][0] == pytest.approx(steady["output_w"].mean(), rel=0.005)


def test_a_signal_that_hops_gives_the_mean_of_its_channels(doubler):
    at = {"input_dbm": -14, "load_ohm": 1e4}
    offsets_hz, rate_hz = [0, 0, 0, 40e6], 400e6
    hopping = Envelope(
        np.exp(2j * np.pi * np.repeat(offsets_hz, 20_000).cumsum() / rate_hz), rate_hz
    )
    found = cosim.harvest_waveform(doubler, hopping, frequency_hz=CARRIER_HZ, engine="hb", **at)
    each_w = [
        cosim.harvest(doubler, frequency_hz=CARRIER_HZ + hz, **at)["output_w"][0]
        for hz in offsets_hz
    ]
    assert np.ptp(each_w) > 0.1 * max(each_w)
    assert found["output_w"][0] == pytest.approx(np.mean(each_w), rel=0.01)
    assert found.attrs["warnings"]


def test_bare_samples_are_refused(doubler):
    with pytest.raises(ValueError, match=r"link\.Envelope"):
        cosim.harvest_waveform(
            doubler, np.ones(4), frequency_hz=CARRIER_HZ, input_dbm=0, load_ohm=1e3
        )


def test_a_scenario_follows_its_waveform(doubler):
    keys = {"harvester.circuit": doubler, "harvester.load_ohm": 1e4, "sweep.input_dbm": "-30,-20"}
    scenario = cosim.Scenario().with_overrides(keys | {"waveform": "two-tone"})
    harvester = cosim.build_harvester(scenario, cosim.Runner())
    direct = cosim.harvest_waveform(
        doubler, "two-tone", frequency_hz=CARRIER_HZ, input_dbm=[-23.3, -17.1], load_ohm=1e4
    )
    found_w = harvester.model.dc_power_w(1e-3 * 10 ** (direct["input_dbm"] / 10))
    np.testing.assert_allclose(found_w, direct["output_w"], rtol=0.01)
    toned = scenario.with_overrides({"waveform": "tone"})
    # Peaks help in the square law, where this link's outage is decided.
    assert cosim.sweep(scenario)["outage_far"][1] < cosim.sweep(toned)["outage_far"][1]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["waveform.kind=two-tone", "waveform.subcarriers=8"], "has no effect"),
        (["waveform=recording"], "needs waveform.recording"),
        (["waveform=chirp"], "waveform.kind must"),
        (
            [
                "waveform=ofdm",
                *(f"harvester.{key}=1e-3" for key in ("saturation_w", "knee_w", "steepness_per_w")),
            ],
            "needs a circuit",
        ),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        cosim.Scenario().with_overrides(keys)


def test_a_key_cannot_replace_the_waveforms_that_were_named():
    with pytest.raises(ValueError, match="kind cannot be set"):
        shared_keys(["ofdm", "two-tone"], ["kind=tone"])


def test_the_command_treats_a_recording_as_the_signal_that_it_holds(doubler, tmp_path):
    envelope = cosim.waveform("two-tone", bandwidth_hz=2e5)
    archive = recording_archive(
        "beat", 7 * envelope.samples, sample_rate_hz=envelope.sample_rate_hz
    )
    (path := tmp_path / "two-tone.sigmf").write_bytes(archive)
    arguments = ["waveform", str(doubler), "two-tone", str(path)]
    arguments += ["--frequency-hz=900e6", "--input-dbm=-14", "--load-ohm=1e4"]
    with pytest.raises(SystemExit) as ended:
        main([*arguments, "--set", "bandwidth_hz=2e5", "--out", str(tmp_path / "out")])
    assert not ended.value.code
    table = pd.read_csv(tmp_path / "out" / "waveform.csv")
    assert list(table["waveform"]) == ["two-tone (1)", "two-tone (2)"]
    made, recorded = table["output_w"]
    assert recorded == pytest.approx(made, rel=1e-4)
    inputs = json.loads((tmp_path / "out" / "run.json").read_text())["inputs"]
    assert any(entry["path"].endswith(path.name) for entry in inputs)


def test_a_fine_sweep_agrees_with_its_powers_replayed_one_by_one(doubler):
    at = {"frequency_hz": CARRIER_HZ, "load_ohm": 1e4}
    swept = cosim.harvest_waveform(doubler, "multisine", input_dbm="-11:-19:-0.5", **at)
    for row in swept.iloc[[3, 10]].itertuples():
        alone = cosim.harvest_waveform(doubler, "multisine", input_dbm=row.input_dbm, **at)
        assert row.output_w == pytest.approx(alone["output_w"][0], rel=0.003)


def test_a_wide_sweep_runs_few_transients_and_holds_between_them(doubler):
    envelope, tones, period_s = signal("two-tone", 150e6)
    transients = []

    def count(stage, done, total):
        transients.extend([total] * (stage == "Running transients" and not done))

    swept = cosim.harvest_waveform(
        doubler, envelope, frequency_hz=CARRIER_HZ, input_dbm="-18:-10:0.5", load_ohm=1e4,
        cache=False, progress=count,
    )  # fmt: skip
    at = {"input_dbm": -12.5, "load_ohm": 1e4, "period_s": period_s, "lead_s": 1e-6}
    true_w = plain_modulated(doubler, "doubler_lmatch", tones=tones, **at)
    assert swept.set_index("input_dbm")["output_w"][-12.5] == pytest.approx(true_w, rel=0.005)
    assert set(swept["method"]) == {"transient"}
    assert 2 <= sum(transients) <= 3


def test_spans_and_loads_give_the_same_rows_on_any_number_of_cores(doubler):
    at = {"frequency_hz": CARRIER_HZ, "cache": False, "engine": "hb"}
    grid = {"input_dbm": [-12, -31, -24], "load_ohm": [2e4, 3e3]}
    one, two = (cosim.harvest_waveform(doubler, "two-tone", jobs=n, **grid, **at) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    alone = cosim.harvest_waveform(doubler, "two-tone", input_dbm=-31, load_ohm=3e3, **at)
    assert one["output_w"][4] == pytest.approx(alone["output_w"][0], rel=0.002)


@pytest.mark.parametrize("replay", ["envelope", "transient"])
def test_the_mean_voltage_is_the_whole_circuits_on_a_small_capacitor(
    doubler, tmp_path, monkeypatch, replay
):
    """It took the rms voltage's correction, and was 5 % low where the match smooths the beats."""
    if replay == "transient":  # As for a circuit that the envelope method does not cover.
        monkeypatch.setattr(ModulatedRectifier, "_by_envelope", lambda *_: None)
    path = tmp_path / "small.cir"
    path.write_text(doubler.read_text().replace("Cout out ref 10p", "Cout out ref 0.3p"))
    at = {"load_ohm": 5e3, "jobs": 1}
    beats = signal("two-tone", 10e6)[0]
    found = cosim.harvest_waveform(
        path, beats, frequency_hz=CARRIER_HZ, input_dbm=-12, cache=False, **at
    )
    assert replay == "envelope" or found.method[0] == "transient"
    each_dbm = -12 - 10 * np.log10(2)
    true = cosim.harvest(
        path, frequency_hz=895e6, input_dbm=each_dbm, tones=[(905e6, each_dbm)], engine="hb", **at
    )
    assert found.output_v[0] == pytest.approx(true.output_v[0], rel=0.01)


def test_ngspice_alone_gives_what_harmonic_balance_does_for_two_carriers(doubler):
    beats = Envelope(1 + 0.2 * np.exp(2j * np.pi * np.arange(32) / 32), 32 * 20e6)
    at = {"frequency_hz": CARRIER_HZ, "load_ohm": 5e3, "jobs": 1}
    found = cosim.harvest_waveform(doubler, beats, input_dbm=-12, engine="ngspice", **at)
    strong_dbm, weak_dbm = -12 + 10 * np.log10(np.array([1, 0.04]) / 1.04)
    tones = [(CARRIER_HZ + 20e6, weak_dbm)]
    true = cosim.harvest(doubler, input_dbm=strong_dbm, tones=tones, engine="hb", **at)
    assert found.output_v[0] == pytest.approx(true.output_v[0], rel=0.01)
