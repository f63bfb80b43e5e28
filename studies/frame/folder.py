"""The output folder. Only a file that the product wrote, and that is unchanged, is replaced.

`run.json` holds the hash of each such file, and its own.
"""

import contextlib
import glob
import hashlib
import itertools
import json
import os
import signal
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosim.errors import InputError

RECORD = "run.json"
FORMAT_VERSION = 1
_UNSEALED = "0" * 64
# Version 0.1.0 wrote exactly these keys, and no hash of the record itself.
_FIRST_KEYS = [
    *("format_version", "command", "arguments", "inputs", "settings", "seed", "versions"),
    *("warnings", "seconds", "outputs"),
]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_writable(folder: Path) -> None:
    """Refuse a folder that results could not be written into, without creating it."""
    try:
        places = (folder.absolute(), *folder.absolute().parents)
        nearest = next(path for path in places if path.exists() or path.is_symlink())
        if not nearest.is_dir():
            raise InputError(f"--out {folder} cannot be used: {nearest} is not a folder")
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"--out {folder} cannot be written to: {error.strerror}") from None


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a failure to write it: a full disk's error names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(f"{path} could not be written: {error.strerror or error}") from error


def _encoded(record: Mapping[str, Any]) -> bytes:
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n"
    return text.encode(errors="backslashreplace")


def _sealed(record: Mapping[str, Any]) -> bytes:
    """The record, ending in the hash of what it would be with zeros in that place."""
    digest = hashlib.sha256(_encoded({**record, "sha256": _UNSEALED})).hexdigest()
    return _encoded({**record, "sha256": digest})


@dataclass(frozen=True)
class _Ledger:
    """What a folder's `run.json` says that the product wrote there."""

    folder: Path
    command: str | None = None
    latest: Collection[str] = ()
    digests: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "_Ledger":
        try:
            record = json.loads(content := (folder / RECORD).read_bytes())
            digests = {**record.get("earlier_outputs", {}), **record["outputs"]}
            if "sha256" in record:
                unsealed = content.replace(record["sha256"].encode(), _UNSEALED.encode())
                is_intact = hashlib.sha256(unsealed).hexdigest() == record["sha256"]
            else:
                is_intact = list(record) == _FIRST_KEYS and _encoded(record) == content
            digests[RECORD] = hashlib.sha256(content).hexdigest() if is_intact else ""
            return cls(folder, record["command"], list(record["outputs"]), digests)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return cls(folder)

    def is_unchanged(self, name: str) -> bool:
        path = self.folder / name
        is_plain = name in self.digests and path.is_file() and not path.is_symlink()
        return is_plain and os.access(path, os.R_OK) and file_digest(path) == self.digests[name]

    def obstacles(self, names: Iterable[str], inputs: Collection[Path]) -> list[str]:
        """Why each of these files, where it exists, may not be replaced."""
        read, found = {os.path.realpath(path) for path in inputs}, []
        for name in dict.fromkeys(names):
            if not os.path.lexists(path := self.folder / name):
                continue
            if os.path.realpath(path) in read:
                found.append(f"{path} is an input of this run")
            elif path.is_dir():
                found.append(f"{path} is a folder")
            elif name not in self.digests:
                found.append(f"{path} is not on record as written by cosim")
            elif not self.is_unchanged(name):
                found.append(f"{path} was edited after cosim wrote it")
        return found


def reserve(folder: Path, patterns: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse a folder in which a file that matches one of `patterns` may not be replaced."""
    check_writable(folder)
    names = [name for one in (*patterns, RECORD) for name in glob.glob(one, root_dir=folder)]  # noqa: PTH207
    if found := _Ledger.read(folder).obstacles(names, inputs):
        those = "it" if len(found) == 1 else "them"
        raise InputError(
            f"{'; '.join(found)}. This run would overwrite {those}: move {those} away, or choose "
            "another --out"
        )


def publish(
    folder: Path, files: Mapping[str, bytes], record: Mapping[str, Any], inputs: Collection[Path]
) -> None:
    """Write `files` and `run.json` in place of the last run's, sparing the files in `inputs`.

    The old results go before any new one appears, and `run.json` comes last. So the folder never
    mixes two runs of a command, and one that holds a `run.json` holds all that it lists. If a
    file has come to be in the way since `reserve`, the results go into a new folder inside.
    """
    ledger = _Ledger.read(folder)
    if found := ledger.obstacles([*files, RECORD], inputs):
        spare = (folder / f"set-aside-{number}" for number in itertools.count(1))
        publish(aside := next(p for p in spare if not os.path.lexists(p)), files, record, inputs)
        raise InputError(f"{'; '.join(found)}. Nothing was replaced: the results are in {aside}")

    spared = {path.resolve() for path in inputs}
    present = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    own = [n for n in present if n not in (*files, RECORD) and ledger.is_unchanged(n)]
    stale = [
        name
        for name in (own if ledger.command == record["command"] else ())
        if name in ledger.latest and (folder / name).resolve() not in spared
    ]
    record = {
        "format_version": FORMAT_VERSION,
        **record,
        "outputs": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "earlier_outputs": {name: ledger.digests[name] for name in sorted({*own} - {*stale})},
    }
    _swap(folder, {**files, RECORD: _sealed(record)}, stale)


def _swap(folder: Path, files: Mapping[str, bytes], stale: Iterable[str]) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        drafts = tempfile.TemporaryDirectory(prefix=".draft-", dir=folder)
    with drafts as draft:
        for name, content in files.items():
            with writing(folder / name):
                Path(draft, name).write_bytes(content)
        # The swap takes a moment and is seen through: Ctrl-C then comes too late to matter.
        handlers = {s: signal.signal(s, signal.SIG_IGN) for s in (signal.SIGINT, signal.SIGTERM)}
        try:
            for name in (RECORD, *stale):
                (folder / name).unlink(missing_ok=True)
            for name in files:
                with writing(folder / name):
                    Path(draft, name).replace(folder / name)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
