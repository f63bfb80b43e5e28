import numpy as np
import pytest

from learning import storage


def test_a_model_comes_back_whole_and_any_changed_byte_is_noticed(tmp_path):
    path = tmp_path / "model.safetensors"
    storage.save_model(path, "toy", {"taps": np.int64(3)}, {"w": np.arange(6.0).reshape(2, 3).T})
    settings, arrays = storage.load_model(path, "toy")
    assert settings == {"taps": 3}
    np.testing.assert_array_equal(arrays["w"], [[0, 3], [1, 4], [2, 5]])
    content = path.read_bytes()
    for index in (content.index(b"taps"), content.index(b"format_version"), len(content) - 1):
        path.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            storage.load_model(path, "toy")


def test_other_kinds_newer_formats_and_missing_folders_are_named(tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    storage.save_model(path, "toy", {}, {})
    with pytest.raises(ValueError, match="holds a toy"):
        storage.load_model(path, "tracker")
    with pytest.raises(ValueError, match="no folder"):
        storage.save_model(tmp_path / "absent" / "model", "toy", {}, {})
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="newer"):
        storage.load_model(path, "toy")


def test_only_an_undamaged_model_or_an_empty_file_is_replaced(tmp_path):
    (path := tmp_path / "model.safetensors").touch()
    for version in (1, 2):
        storage.save_model(path, "toy", {"version": version}, {"w": np.ones(2)})
    assert storage.load_model(path, "toy")[0] == {"version": 2}
    for content in (path.read_bytes()[:-1] + b"!", b"my notes"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is not replaced"):
            storage.save_model(path, "toy", {}, {})
        assert path.read_bytes() == content
