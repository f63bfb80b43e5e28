"""Saved models: named arrays and JSON settings in one safetensors file, never a pickle."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from link.errors import InputError

FORMAT_VERSION = 1


def _digest(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    """safetensors itself notices no change to the numbers in a file."""
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def save_model(
    path: str | Path, kind: str, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a model of real arrays. It replaces only a saved model, whole or not at all."""
    path = Path(path).resolve() if Path(path).is_symlink() else Path(path)
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}")
    if path.exists() and (path.stat().st_size or not path.is_file()):
        try:
            _read(path)
        except InputError as error:
            raise InputError(f"{error}, so it is not replaced: name another file") from None
    header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": dict(settings)}
    text = json.dumps(header, default=lambda value: value.tolist())
    stored = {name: np.array(array, order="C") for name, array in arrays.items()}
    content = safetensors.numpy.save(stored, {"swipt-cosim": text, "sha256": _digest(text, stored)})
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:  # A full disk's error names no file, and others name the draft.
        raise OSError(error.errno, error.strerror, str(path)) from None


def saved_bytes(save: Callable[[Path], None]) -> bytes:
    """The content of the file that a model's `save` writes."""
    with tempfile.TemporaryDirectory() as scratch:
        save(path := Path(scratch, "model"))
        return path.read_bytes()


def _read(path: str | Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _digest(metadata["swipt-cosim"], arrays):
            raise InputError("checksum")
        header = json.loads(metadata["swipt-cosim"])
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError):
        raise InputError(f"{path} is not a model saved by swipt-cosim, or is damaged") from None
    return header, arrays


def load_model(path: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays of a file that `save_model` wrote for `kind`."""
    header, arrays = _read(path)
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer swipt-cosim; upgrade to open it")
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}")
    return header["settings"], arrays
