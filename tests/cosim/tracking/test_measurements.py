import json

import numpy as np
import pandas as pd
import pytest

from cosim.recordings import recording_archive
from cosim.tracking.fitting import track
from cosim.tracking.measurements import read_channel
from learning.tracking.joint import JointTracker
from link.prediction.clarke import Clarke, observe
from link.prediction.streams import nmse_db
from studies.cli import main

GAINS = np.array([[1 + 2j, 0.5 - 1j, np.nan, -3j, 2], [4, 1j, np.nan, -1, 0.25 + 0.5j]])


def same(path, expected=GAINS, **options):
    return read_channel(path, **options).samples == pytest.approx(expected, nan_ok=True, abs=1e-6)


def test_every_format_gives_the_same_channel(tmp_path):
    np.savez(tmp_path / "a.npz", csi=GAINS.T, carriers=[1, 2])
    np.savez(tmp_path / "b.npz", x=GAINS[:, [0, 1, 3, 4]], timestamp_s=[0, 0.1, 0.31, 0.4])
    np.save(tmp_path / "c.npy", GAINS)
    rows = [(f"h{k}", t, g) for t in (0, 1, 3, 4) for k, g in enumerate(GAINS[:, t])]
    lines = [f"{link};{t};{g.real};{g.imag}".replace(".", ",") for link, t, g in rows]
    (tmp_path / "d.csv").write_text("\n".join(["Flight 3", "Link;Time (ms);Re;Im", *lines]))
    for name in ("a.npz", "b.npz", "c.npy", "d.csv"):
        assert same(tmp_path / name), name
    lines = [f"{20 * np.log10(abs(g))},{np.angle(g, deg=True)}" for g in GAINS[0]]
    (tmp_path / "e.csv").write_text("\n".join(["magnitude_db,phase_deg", *lines]))
    assert same(tmp_path / "e.csv", GAINS[:1])
    (tmp_path / "f.sigmf").write_bytes(recording_archive("f", np.nan_to_num(GAINS)))
    assert same(tmp_path / "f.sigmf", np.nan_to_num(GAINS))


def test_phase_jumps_are_pointed_out_and_a_reference_removes_them(tmp_path):
    rng = np.random.default_rng(0)
    gains = np.vstack([np.ones((1, 300)), Clarke(0.005).draw(2, 300, rng)])
    np.save(path := tmp_path / "h.npy", gains * np.exp(2j * np.pi * rng.random(300)))
    assert "phase jumps" in read_channel(path).warnings[0]
    assert not read_channel(path, reference_axis=0).warnings
    assert same(path, gains[1:], reference_axis=0)
    assert same(path, np.abs(gains), magnitude=True)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", "re,time\n1,2\n", {}, "no column real with imag"),
        ("a.csv", "t,re,im\n0,1,2\n0,3,4\n", {}, "line 3: the time"),
        ("a.csv", "t,re,im\n0,1,2\n1,1,2\n2,1,2\n1e12,3,4\n", {}, "limit"),
        ("a.csv", "re,im\n1,2\n", {"key": "h"}, "only to NumPy"),
        ("a.csv", "t,re,im\n0,1,2\n,3,4\n", {}, "line 3: the time is missing"),
        ("a.csv", "re,im\n1,\n,2\n", {}, "no sample"),
        ("a.npz", "text", {}, "not a NumPy file"),
        ("a.npz", {"x": np.array([{}])}, {}, "plain arrays"),
        ("a.npz", {"x": GAINS, "y": GAINS}, {}, "name the channel's key"),
        ("a.npz", {"x": np.ones((3, 3))}, {}, "name the time axis"),
        ("a.npz", {"x": ["a"]}, {}, "array of numbers"),
        ("a.npz", {"x": GAINS}, {"reference_axis": 1}, "two or more antennas"),
        ("a.npz", {"x": GAINS}, {"subcarrier_axis": 1}, "is time"),
        (
            "a.npz",
            {"x": np.ones((3, 9)), "subcarrier_index": [1]},
            {"subcarrier_axis": 0},
            "need 3",
        ),
        ("a.npz", {"x": GAINS}, {"time_axis": 2}, "has shape"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, name, content, options, cause):
    path = tmp_path / name
    path.write_text(content) if isinstance(content, str) else np.savez(path, **content)
    with pytest.raises(ValueError, match=cause):
        read_channel(path, **options)


def test_the_command_fits_on_the_first_part_alone(tmp_path):
    pytest.importorskip("torch")
    rng = np.random.default_rng(1)
    observed = observe(Clarke(0.01).draw(4, 600, rng), 10, rng)
    np.savez(tmp_path / "h.npz", h=observed)
    with pytest.raises(SystemExit, match="0"):
        main(["track", str(tmp_path / "h.npz"), "--updates", "20", "--out", str(tmp_path / "out")])
    scores = pd.read_csv(tmp_path / "out/scores.csv", index_col=0).nmse_db
    assert scores["fitted tracker"] < scores["latest sample"] - 1.5
    assert json.loads((tmp_path / "out/run.json").read_text())["inputs"]

    observed[:, 420:] = 7
    other = track(observed, updates=20).tracker
    saved = other.load(tmp_path / "out/tracker.safetensors")
    assert all(np.array_equal(saved.weights[name], other.weights[name]) for name in saved.weights)


def test_measured_wifi_is_tracked_better_than_held(outside_data):
    channel = read_channel(outside_data / "csi/intel5300_3x1_1khz.npz", reference_axis=2)
    scores = track(channel.samples[::6], updates=0).scores.set_index("estimator").nmse_db
    # Holding a sample doubles the noise, so 3 dB is the most that there is to gain.
    assert scores["tracker"] < scores["latest sample"] - 2


@pytest.mark.parametrize("lag_s", [1e-6, 3e-4, 5e-4])
def test_links_that_are_sampled_in_turn_keep_their_own_interval(tmp_path, lag_s):
    rows = [(k, t * 1e-3 + k * lag_s, g) for t in (0, 1, 3, 4) for k, g in enumerate(GAINS[:, t])]
    lines = [f"{link},{time_s},{g.real},{g.imag}" for link, time_s, g in rows]
    (tmp_path / "a.csv").write_text("\n".join(["link,time_s,real,imag", *lines]))
    assert same(tmp_path / "a.csv")


def test_measured_wifi_is_tracked_better_together_and_without_its_phase_jumps(outside_data):
    path = outside_data / "csi/intel5300_3x1_1khz.npz"
    samples = read_channel(path, reference_axis=2).samples[:, 1500:2400]
    apart, together = (
        nmse_db(model.predict(samples), samples, 600)
        for model in (JointTracker(), JointTracker().fit(samples[:, :600]))
    )
    assert together < apart - 0.15
    steady = read_channel(outside_data / "csi/intel5300_3x2_10hz.npz", subcarrier_axis=1)
    assert nmse_db(JointTracker().predict(steady.samples[::20]), steady.samples[::20], 100) < -15
