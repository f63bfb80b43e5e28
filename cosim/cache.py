"""Results kept on disk under a hash of everything that they depend on."""

import contextlib
import functools
import hashlib
import os
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import platformdirs

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    """`COSIM_CACHE_DIR`, or the user's cache folder. It may be deleted at any time."""
    return Path(os.environ.get("COSIM_CACHE_DIR") or platformdirs.user_cache_dir("swipt-cosim"))


@functools.cache
def _product_digest() -> bytes:
    """A hash of the code that fills the cache, which changes more often than its version does."""
    root = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for package in ("netlists", "cosim"):
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


class DiskCache:
    """Named arrays by key. Entries appear whole or not at all, so runs can share the folder."""

    def __init__(self, ngspice_version: str) -> None:
        self._folder = cache_folder()
        self._salt = _product_digest() + ngspice_version.encode()

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(self._salt + key.encode()).hexdigest()}.npz"

    def get(self, key: str) -> Arrays | None:
        """The entry for `key`; none if it is absent or fails its checksum."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as entry:
                return dict(entry)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def __setitem__(self, key: str, arrays: Arrays) -> None:
        # A full or read-only disk costs the next run some time, and must not cost this one.
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                draft = Path(scratch, "entry.npz")
                np.savez(draft, allow_pickle=False, **arrays)
                draft.replace(self._path(key))
