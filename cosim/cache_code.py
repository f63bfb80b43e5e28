"""The code that a cached result rests on, as a hash that leaves out docstrings and comments.

A result rests on all the code but the figures', unless the function that computes it simulates a
circuit and holds nothing from elsewhere. Then it rests on the circuit modules and on whatever they
import, at any depth, inside functions and for annotations too.
"""

import functools
import gc
import hashlib
import os
import re
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosim.cache import DiskCache, Store, load, save

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("netlists", "link", "learning", "cosim")
_FIGURES = "cosim.plot"
# Modules and packages whose keys spell out every input, the narrower group first.
_GROUPS = {
    "solvers": ("netlists",),
    "circuits": (
        *("netlists", "cosim.circuits", "cosim.converters", "cosim.waveforms.model"),
        *("cosim.building.chain", "cosim.building.off_steady", "cosim.startup"),
    ),
}
_REST = "rest"
_DEEPEST_HELD = 4

_TEXT = re.compile(
    rb'("{3}[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"{3}|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|#[^\n]*'
    rb"|'{3}[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'{3}|'[^'\\\n]*(?:\\.[^'\\\n]*)*')",
    re.DOTALL,
)
_IMPORT = re.compile(r"(?:from +([\w.]+) +)?import +(\([^)]*|.*(?:(?<=\\)\n.*)*)")
_NAME = re.compile(r"[\w.]+")
_UNFOLLOWED = re.compile(r"import_module\(|__import__\(|from +\.+[\w.]* +import")


class Code(NamedTuple):
    digest: str
    modules: frozenset[str]


Survey = dict[str, Code]
_surveys: list[Survey] = []


def without_prose(source: bytes) -> bytes:
    """`source` less its docstrings and lines of comment. Parsing it would take 20 times as long."""
    parts = _TEXT.split(source + b"\n")  # Code, then a string or a comment, and so on.
    parts[0], depth, counted = b"\n" + parts[0], 0, 0
    for at in range(1, len(parts), 2):
        is_comment = parts[at][0] == ord("#")
        if not (is_comment or parts[at].startswith(b'"' * 3)):
            continue
        code = b"".join(parts[counted:at:2])
        depth += sum(map(code.count, b"([{")) - sum(map(code.count, b")]}"))
        counted = at + 1
        before = parts[at - 1].removesuffix(b"" if is_comment else b"r").rstrip(b" ")
        starts_line = before.endswith(b"\n") and not before.endswith((b"\\\n", b"\\\r\n"))
        if starts_line and parts[at + 1].startswith((b"\n", b"\r\n")) and (is_comment or not depth):
            parts[at - 1], parts[at] = before.rstrip(), b""
            parts[at + 1] = b"\n" + parts[at + 1].lstrip(b"\r\n")
    return b"".join(parts).strip()


@functools.cache
def _sources() -> Mapping[str, bytes]:
    """By module name. All are read at once, so that a later edit is not taken for what runs."""
    found = {}
    for package in _PACKAGES:
        for folder, _, files in os.walk(_ROOT / package):
            parents = Path(folder).relative_to(_ROOT).parts
            for file in sorted(name for name in files if name.endswith((".py", ".pyi"))):
                name = ".".join((*parents, file)).removesuffix(".py").removesuffix(".__init__")
                found[name] = Path(folder, file).read_bytes()
    return found


@functools.cache
def _code(module: str) -> bytes:
    return without_prose(_sources()[module])


def _is_within(module: str, packages: Iterable[str]) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))


def _imported_by(module: str) -> Iterator[str]:
    """The modules and packages that `module` may import. A search of its text errs to more."""
    if module.endswith(".pyi"):
        return
    code = _code(module).decode()
    if _UNFOLLOWED.search(code):
        yield from _PACKAGES
    for origin, names in _IMPORT.findall(code):
        is_lazy = f"{origin}.__init__.pyi" in _sources()
        for name in _NAME.findall(names):
            path = f"{origin}.{name}" if origin else name.partition(".")[0]
            # What a package exports lazily could be in any of its modules.
            yield origin if is_lazy and path not in _sources() else path


def _modules_under(roots: Iterable[str]) -> set[str]:
    """The modules in `roots`, and all that they may run."""
    found: set[str] = set()
    waiting, met = list(roots), set()
    while waiting:
        if (name := waiting.pop()) in met:
            continue
        met.add(name)
        parts = name.split(".")
        reached = {".".join(parts[:count]) for count in range(1, len(parts) + 1)}
        if name in _sources():
            reached |= {one for one in _sources() if one.startswith(f"{name}.")}
        for module in (reached & _sources().keys()) - found:
            found.add(module)
            waiting += _imported_by(module)
    return found


def _survey() -> Survey:
    groups = {name: _modules_under(roots) for name, roots in _GROUPS.items()}
    groups[_REST] = {name for name in _sources() if not _is_within(name, [_FIGURES])}
    hashes = {
        name: hashlib.sha256(_code(name)).hexdigest() for name in set().union(*groups.values())
    }
    return {
        group: Code(_hash({name: hashes[name] for name in sorted(modules)}), frozenset(modules))
        for group, modules in groups.items()
    }


def _hash(thing: object) -> str:
    return hashlib.sha256(repr(thing).encode()).hexdigest()


@functools.cache
def text_digest() -> str:
    """A hash of all the code as it is written, with its prose and its figures."""
    return _hash({name: hashlib.sha256(text).digest() for name, text in sorted(_sources().items())})


def _kept_survey(store: Store) -> Survey:
    """It takes a tenth of a second, so the folder keeps it for as long as no file is edited."""
    if not _surveys:
        key, is_on_disk = f"survey {text_digest()}", isinstance(store, DiskCache)
        if is_on_disk and (kept := load(store, key)):
            words = {group: text.item().split() for group, text in kept.items()}
            _surveys.append({group: Code(w[0], frozenset(w[1:])) for group, w in words.items()})
        else:
            _surveys.append(survey := _survey())
            if is_on_disk:
                texts = {
                    group: " ".join([one.digest, *one.modules]) for group, one in survey.items()
                }
                save(store, key, {group: np.array(text) for group, text in texts.items()})
    return _surveys[0]


def _homes(thing: Any, inert: type, depth: int = _DEEPEST_HELD) -> Iterator[str]:
    """The modules that define `thing`, and the functions and objects that it holds."""
    if isinstance(thing, inert):
        return
    held: Iterable[Any] = ()
    if isinstance(thing, types.FunctionType):
        yield thing.__globals__.get("__name__", "")
        held = [*(thing.__closure__ or ()), *(thing.__defaults__ or ())]
    elif isinstance(thing, types.CellType):
        held, depth = gc.get_referents(thing), depth + 1
    elif isinstance(thing, types.MethodType):
        held = (thing.__self__, thing.__func__) if not isinstance(thing.__self__, inert) else ()
    elif isinstance(thing, functools.partial):
        held = (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, list | tuple):
        held = thing[:1]
    elif _is_within(home := type(thing).__module__, _PACKAGES):
        yield home
        held = list(getattr(thing, "__dict__", {}).values())
    for part in held if depth else ():
        yield from _homes(part, inert, depth - 1)


def code_of(compute: Any, store: Store, inert: type) -> Code:
    """The product's code that a call of `compute` may run. An `inert` object changes no result."""
    survey, home = _kept_survey(store), getattr(compute, "__module__", None) or ""
    for group, roots in _GROUPS.items():
        if _is_within(home, roots):
            held = {name for name in _homes(compute, inert) if name in _sources()}
            if held <= survey[group].modules:
                return survey[group]
    return survey[_REST]
