"""What version 0.1.0 wrote, and what its users wrote for it, still opens whole."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
import learning
from cosim.scenarios.reading import flatten
from studies.cli import main

STORED = Path(__file__).parent / "cases" / "version-1"


@pytest.mark.parametrize("path", sorted(STORED.rglob("*.toml")), ids=lambda path: path.name)
def test_every_number_of_a_scenario_or_link_file_is_kept(path):
    read = cosim.read_link if path.parent.name == "links" else cosim.Scenario.from_file
    kept = dict(flatten(read(path).model_dump()))
    written = flatten(tomllib.loads(path.read_text("utf-8")))
    numbers = {k: v for k, v in written if isinstance(v, int | float) and k[0] != "sweep"}
    numbers.pop(("format_version",), None)
    assert numbers and numbers == {key: kept[key] for key in numbers}


def test_a_results_folder_is_recognised_and_its_recording_scored(tmp_path):
    folder = shutil.copytree(STORED / "results-folder", tmp_path / "out")
    with pytest.raises(SystemExit, match="0"):
        main(["ber", "--score", str(folder / "received.sigmf"), "--out", str(folder)])
    assert pd.read_csv(folder / "ber.csv")[["bits", "errors"]].values.tolist() == [[32768, 442]]


@pytest.mark.parametrize("name", ["ber.csv", "run.json"])
def test_an_edit_in_a_results_folder_is_noticed(tmp_path, capsys, name):
    folder = shutil.copytree(STORED / "results-folder", tmp_path / "out")
    (folder / name).write_bytes(
        (folder / name).read_bytes().replace(b'"seed": 0', b'"a": 0') + b" "
    )
    with pytest.raises(SystemExit, match="2"):
        main(["ber", "--out", str(folder)])
    assert f"{name} was edited" in capsys.readouterr().err


def test_saved_models_predict_as_they_did():
    answers = np.load(STORED / "models/answers.npz")
    for name in ("dfe", "mlse", "polynomial"):
        equaliser = learning.load_equaliser(STORED / f"models/{name}.safetensors")
        np.testing.assert_array_equal(equaliser.predict(answers["received"]), answers[name])
    grnn = learning.GRNN.load(STORED / "models/grnn.safetensors")
    np.testing.assert_allclose(grnn.predict([[2.5], [7.25]]), answers["grnn"], rtol=1e-12)


def test_a_saved_autoencoder_and_tracker_give_what_they_gave():
    answers = np.load(STORED / "models/learned-answers.npz")
    papr = learning.PaprAutoencoder.load(STORED / "models/autoencoder.safetensors")
    np.testing.assert_allclose(papr.encode(answers["bits"]), answers["sent"], atol=1e-4)
    np.testing.assert_array_equal(papr.decode(answers["heard"], 1, 0.32), answers["decoded"])
    tracker = learning.ChannelTracker.load(STORED / "models/tracker.safetensors")
    np.testing.assert_allclose(
        tracker.predict(answers["observed"]), answers["predicted"], atol=1e-4
    )


def test_a_compact_networks_checkpoint_is_continued(tmp_path):
    pytest.importorskip("torch")
    from learning.papr.training import Recipe, train

    path, steps = shutil.copy(STORED / "models/compact-checkpoint.safetensors", tmp_path), []
    recipe = Recipe(papr_weight=0.012, steps=3, batch=4, width=2, shaping_steps=1, passes=1)
    train(recipe, checkpoint=path, progress=lambda stage, done, total: steps.append(done))
    assert steps == [3]


def test_a_finished_checkpoint_is_loaded_and_not_trained_again(tmp_path):
    pytest.importorskip("torch")
    path, steps = Path(shutil.copy(STORED / "models/checkpoint.safetensors", tmp_path)), []
    recipe = {"subcarriers": 8, "width": 8, "layers": 1, "steps": 2, "batch": 4}
    cosim.dense_autoencoder(checkpoint=path, progress=lambda *step: steps.append(step), **recipe)
    assert not steps
    assert path.read_bytes() == (STORED / "models" / path.name).read_bytes()
