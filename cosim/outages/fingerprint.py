"""A cache key for a user's model, which changes whenever the model or what it uses does.

It rests on two things. One is the code and every value that the code can reach. The other is what
the model gives for fixed trial draws, which also shows what it reads from files or the environment.
A model with a part that cannot be followed has no key, and is never cached.
"""

import hashlib
import marshal
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cosim.harvesters.base import Array, Harvester
from link.systems.system import System

_TRIAL_DRAWS = 256
_TRIAL_W = np.geomspace(1e-12, 100, 1401)
_MOST_TRIAL_POWERS = 8
_MOST_PARTS = 200_000
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...), np.generic, Path)
_OWN_PACKAGES = ("netlists", "link", "learning", "cosim", "studies")
_LIBRARY_FOLDERS = tuple(
    {sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()}
)


def is_library(module_name: str | None) -> bool:
    """Whether a module is Python's, this product's or installed, as against a user's own."""
    if (module := sys.modules.get(module_name or "")) is None or module_name == "__main__":
        return False
    top = str(module_name).partition(".")[0]
    if top in _OWN_PACKAGES or top in sys.builtin_module_names:
        return True
    file = vars(module).get("__file__") or vars(sys.modules.get(top, module)).get("__file__")
    return str(file).startswith(_LIBRARY_FOLDERS)


def _names(code: types.CodeType) -> set[str]:
    inner = [_names(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    return set(code.co_names).union(*inner)


def _library_name(module_name: str, name: str) -> str:
    version = vars(sys.modules[module_name.partition(".")[0]]).get("__version__")
    return f"{module_name} {name} {version}"


def _function_parts(function: types.FunctionType) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    # A wrapper carries the name of what it wraps, so its own globals say whose it is.
    if is_library(home := function.__globals__.get("__name__")):
        yield _library_name(str(home), function.__code__.co_qualname)
        return
    yield from (function.__code__, vars(function))
    for name in sorted(_names(function.__code__)):
        yield function.__globals__.get(name)
        # What the function imports as it runs.
        if not is_library(name):
            yield sys.modules.get(name)


def _parts(thing: Any) -> Iterator[Any]:
    """What `thing` is made of. Bytes and plain values end the descent."""
    if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield from (str(thing.dtype), thing.shape, thing.tobytes())
    elif type(thing) in (list, tuple):
        yield from thing
    elif isinstance(thing, set | frozenset):
        yield from sorted(thing, key=repr)
    elif type(thing) in (dict, types.MappingProxyType):
        yield from thing.items()
    elif isinstance(thing, types.CodeType):
        yield from (thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames)
    elif isinstance(thing, types.FunctionType):
        yield from _function_parts(thing)
    elif isinstance(thing, types.ModuleType | type):
        home = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__
        if is_library(home):
            yield _library_name(home, thing.__name__)
        else:
            yield from (getattr(thing, "__bases__", None), _members(vars(thing)))
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, types.MethodType):
        yield from (thing.__func__, thing.__self__)
    elif (inner := getattr(thing, "py_func", getattr(thing, "__wrapped__", None))) is not None:
        yield inner  # A compiled or a memoised function, or a static method.
    elif isinstance(reduced := thing.__reduce_ex__(4), str):
        yield from (reduced, getattr(thing, "__module__", None))
    else:
        yield [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _members(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Without what Python keeps there for itself."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _digest(root: Any) -> str:
    digest, seen, stack = hashlib.sha256(), dict[int, tuple[int, Any]](), [root]
    for _ in range(_MOST_PARTS):
        if not stack:
            return digest.hexdigest()
        thing = stack.pop()
        if isinstance(thing, _PLAIN):
            digest.update(marshal.dumps(thing if type(thing) is bytes else repr(thing), 2))
        elif id(thing) in seen:
            digest.update(f"again {seen[id(thing)][0]};".encode())
        else:
            seen[id(thing)] = len(seen), thing
            parts = list(_parts(thing))
            digest.update(f"{type(thing).__name__} of {len(parts)};".encode())
            stack += parts
    raise pickle.PicklingError("too many parts")


def _behaviour(system: System, harvester: Harvester, input_w: Array) -> list[Any]:
    """The harvester's curve, and the margins in ordinary blocks and in deep fades."""
    rng = np.random.default_rng(0)
    gains = system.draw(_TRIAL_DRAWS, rng)
    for name, drawn in gains.items():
        depth = 10 ** (-4 * rng.random(_TRIAL_DRAWS) ** 3)
        gains[name] = (drawn.T * depth).T
    powers_w = np.quantile(input_w, np.linspace(0, 1, min(input_w.size, _MOST_TRIAL_POWERS)))
    curve_w = harvester.net_power_w(np.r_[_TRIAL_W, harvester.breaks_w])
    return [curve_w, [system.margins(power_w, harvester, gains) for power_w in powers_w]]


def fingerprint(system: System, harvester: Harvester, input_w: Array) -> str | None:
    """The key of a system on a harvester, or none if they hold something that has no value."""
    behaviour = _behaviour(system, harvester, input_w)
    # Any other harvester is the product's, and its samples say all there is to say.
    own_code = harvester if harvester.kind == "function" else harvester.breaks_w
    try:
        return _digest([behaviour, system, own_code])
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, NotImplementedError):
        return None
