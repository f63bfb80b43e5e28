"""The cache's folder: where it is, how large it may grow, and emptying it."""

import contextlib
import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import platformdirs

from cosim.errors import InputError

DEFAULT_LIMIT_MB = 2000
# The folder may hold a user's files too, so nothing with another name is counted or removed.
_ENTRY = re.compile(r"[0-9a-f]{64}\.(npz|safetensors|[0-9a-f]{32}\.draft)")
# This file has a byte for each block in use. Runs that share the folder append to it, so none has
# to list the folder until it is full.
_TALLY = "swipt-cosim.tally"
_BLOCK_BYTES = 4096
_SHARE_KEPT = 0.8


class Entry(NamedTuple):
    used_at_ns: int
    size_bytes: int
    path: Path


def cache_folder() -> Path:
    """`COSIM_CACHE_DIR`, or the user's cache folder. It may be deleted at any time."""
    return Path(os.environ.get("COSIM_CACHE_DIR") or platformdirs.user_cache_dir("swipt-cosim"))


def limit_bytes() -> float:
    """The most that the cache may hold, from `COSIM_CACHE_LIMIT_MB`."""
    text = os.environ.get("COSIM_CACHE_LIMIT_MB") or DEFAULT_LIMIT_MB
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return 1e6 * float(text)
    raise InputError(f"COSIM_CACHE_LIMIT_MB must be a number of megabytes, got {text!r}")


def entries(folder: Path) -> list[Entry]:
    """The cache's own files in `folder`, the most recently used first."""
    found = []
    for path in folder.glob("*"):
        if _ENTRY.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):  # Another run has just removed it.
                status = path.stat()
                found.append(Entry(status.st_mtime_ns, status.st_size, path))
    return sorted(found, reverse=True)


def _blocks(size_bytes: int) -> int:
    return math.ceil(size_bytes / _BLOCK_BYTES)


def keep_within(folder: Path, most_bytes: float, added_bytes: int) -> None:
    """Count a new entry. If the cache is then over its limit, drop what was used longest ago."""
    with (folder / _TALLY).open("ab") as tally:
        is_counted = tally.tell() > 0
        tally.write(bytes(_blocks(added_bytes)))
        if is_counted and tally.tell() * _BLOCK_BYTES <= most_bytes:
            return
        used = 0
        for entry in entries(folder):
            if (used + _blocks(entry.size_bytes)) * _BLOCK_BYTES <= _SHARE_KEPT * most_bytes:
                used += _blocks(entry.size_bytes)
            else:
                entry.path.unlink(missing_ok=True)
        tally.truncate(used)


def clear_cache() -> int:
    """Empty the cache of simulations, as `cosim cache --clear` does.

    The folder is `COSIM_CACHE_DIR`, or else in the user's cache folder, and other files in it are
    left alone. No result depends on the cache, and it never needs emptying: once it passes
    `COSIM_CACHE_LIMIT_MB` (2,000 by default), the entries used longest ago go, down to 80 %.

    Returns
    -------
    int
        The bytes freed.
    """
    found = entries(folder := cache_folder())
    for path in (*(entry.path for entry in found), folder / _TALLY):
        path.unlink(missing_ok=True)
    return sum(entry.size_bytes for entry in found)
