"""Results kept under a hash of everything that they depend on."""

import contextlib
import functools
import hashlib
import io
import os
import threading
import uuid
from pathlib import Path
from typing import Protocol

import numpy as np

from cosim.cache_space import cache_folder, keep_within, limit_bytes
from cosim.errors import InputError

Arrays = dict[str, np.ndarray]

_MEMORY_BYTES = 256 * 2**20
_CHECKSUM_BYTES = 32


@functools.cache
def source_digest(packages: tuple[str, ...], patterns: tuple[str, ...] = ("*.py",)) -> str:
    """A hash of the product's files, which change more often than its version does."""
    root = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(path for kind in patterns for path in (root / package).rglob(kind)):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Store(Protocol):
    """Entries by name. One that was written may be gone when it is read."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, entry: bytes) -> None: ...


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _checksum(name: str, content: bytes) -> bytes:
    """Zip's own checksums leave out its headers, such as the names of the arrays."""
    return hashlib.sha256(name.encode() + content).digest()


def load(store: Store, key: str) -> Arrays | None:
    """The arrays under `key`; none if they are absent or fail their checksum."""
    entry = store.read(name := _name(key)) or b""
    content, checksum = entry[:-_CHECKSUM_BYTES], entry[-_CHECKSUM_BYTES:]
    if checksum != _checksum(name, content):
        return None
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)


def save(store: Store, key: str, arrays: Arrays) -> None:
    if objects := [name for name, array in arrays.items() if np.asarray(array).dtype.hasobject]:
        raise InputError(f"the cache keeps arrays of numbers or text, and {objects[0]} is neither")
    np.savez(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    name, content = _name(key), file.getvalue()
    store.write(name, content + _checksum(name, content))


def file_stem(name: str, ngspice_version: str) -> str:
    """What an entry's file is called. Another ngspice gives another file."""
    return _name(f"{ngspice_version} {name}")


class DiskCache:
    """A `Store` whose entries appear whole or not at all, so that runs can share the folder."""

    def __init__(self, ngspice_version: str) -> None:
        self._folder, self._limit_bytes = cache_folder(), limit_bytes()
        self._ngspice_version = ngspice_version

    def _path(self, name: str) -> Path:
        return self._folder / f"{file_stem(name, self._ngspice_version)}.npz"

    def read(self, name: str) -> bytes | None:
        entry = None
        with contextlib.suppress(OSError):
            entry = (path := self._path(name)).read_bytes()
            os.utime(path)  # What was used longest ago goes first.
        return entry

    def write(self, name: str, entry: bytes) -> None:
        path = self._path(name)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
        # A full or read-only disk costs the next run some time, and must not cost this one.
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(entry)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            keep_within(self._folder, self._limit_bytes, len(entry))


class MemoryCache:
    """A `Store` that drops the entries used longest ago when it holds too many bytes."""

    def __init__(self, most_bytes: int = _MEMORY_BYTES) -> None:
        self._entries: dict[str, bytes] = {}
        self._free_bytes = most_bytes
        self._lock = threading.Lock()

    def read(self, name: str) -> bytes | None:
        with self._lock:
            if (entry := self._entries.pop(name, None)) is not None:
                self._entries[name] = entry
            return entry

    def write(self, name: str, entry: bytes) -> None:
        with self._lock:
            self._free_bytes += len(self._entries.pop(name, b"")) - len(entry)
            self._entries[name] = entry
            while self._free_bytes < 0:
                self._free_bytes += len(self._entries.pop(next(iter(self._entries))))
