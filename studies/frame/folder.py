"""The output folder: results appear in it whole, and nothing else in it is touched."""

import hashlib
import json
import signal
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from cosim.errors import InputError

RECORD = "run.json"
FORMAT_VERSION = 1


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


def _earlier_outputs(folder: Path, command: str) -> list[Path]:
    """The files that the last run wrote here, if it was of `command` and they are unchanged."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        digests = dict(record["outputs"]) if record["command"] == command else {}
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [
        path
        for path in folder.iterdir()
        if path.name in digests and path.is_file() and file_digest(path) == digests[path.name]
    ]


def publish(
    folder: Path, files: Mapping[str, bytes], record: Mapping[str, Any], inputs: Collection[Path]
) -> None:
    """Write `files` and `run.json` in place of the last run's, sparing the files in `inputs`.

    The old results go before any new one appears, and `run.json` comes last. So the folder never
    mixes two runs of a command, and one that holds a `run.json` holds all that it lists.
    """
    outputs = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    record = {"format_version": FORMAT_VERSION, **record, "outputs": outputs}
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n"
    files = {**files, RECORD: text.encode(errors="backslashreplace")}
    spared = {path.resolve() for path in inputs}
    for path in (folder / name for name in files):
        if path.resolve() in spared or path.is_dir():
            kind = "a folder" if path.is_dir() else "an input of this run"
            raise InputError(f"{path} is {kind} and would be overwritten: choose another --out")

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
        for name, content in files.items():
            Path(draft, name).write_bytes(content)
        stale = _earlier_outputs(folder, record["command"])
        # The swap takes a moment and is seen through: Ctrl-C then comes too late to matter.
        handlers = {s: signal.signal(s, signal.SIG_IGN) for s in (signal.SIGINT, signal.SIGTERM)}
        try:
            for path in (folder / RECORD, *stale):
                if path.resolve() not in spared:
                    path.unlink(missing_ok=True)
            for name in files:
                Path(draft, name).replace(folder / name)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
