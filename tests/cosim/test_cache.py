import os

import numpy as np
import pytest

import cosim
from cosim import cache
from cosim.cache_space import entries
from cosim.errors import InputError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_every_flipped_bit_and_every_cut_is_a_miss():
    store = cache.MemoryCache()
    cache.save(store, "key", {"v": np.arange(3.0)})
    assert list(cache.load(store, "key")) == ["v"]
    ((name, whole),) = store._entries.items()
    for bit in range(8 * len(whole)):
        flipped = (int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole))
        for damaged in (flipped, whole[: bit // 8]):
            store.write(name, damaged)
            assert cache.load(store, "key") is None


def test_the_limit_holds_and_what_was_used_longest_ago_goes(folder, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_LIMIT_MB", "0.1")
    (folder / "mine.npz").write_bytes(bytes(200_000))
    store = cache.DiskCache("")
    for index in range(40):
        store.write(str(index), bytes(8000))
        os.utime(store._path(str(index)), (index, index))
        assert store.read("0")
        assert sum(entry.size_bytes for entry in entries(folder)) <= 100_000
    kept = [index for index in range(1, 40) if store.read(str(index))]
    assert len(kept) >= 8 and kept == list(range(40 - len(kept), 40))
    assert cosim.clear_cache() == 8000 * (len(kept) + 1)
    assert [path.name for path in folder.iterdir()] == ["mine.npz"]


@pytest.mark.parametrize("text", ["2 GB", "-1", "nan"])
def test_a_limit_that_is_no_size_is_refused(folder, monkeypatch, text):
    monkeypatch.setenv("COSIM_CACHE_LIMIT_MB", text)
    with pytest.raises(InputError, match="COSIM_CACHE_LIMIT_MB"):
        cache.DiskCache("")
