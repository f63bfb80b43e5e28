"""A cache key for any value, which changes whenever the value or a user's code in it does.

The product's own code and a library's count by their names. Something that cannot be followed has
no key, and is never cached.
"""

import functools
import hashlib
import marshal
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosim.runner import Runner

_MOST_PARTS = 200_000
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...), np.generic, Path)
_OWN_PACKAGES = ("netlists", "link", "learning", "cosim", "studies")
_KNOWN_PACKAGES = (*_OWN_PACKAGES, "numba", "numpy", "pandas", "pydantic", "scipy")
# As in the keys of their simulations. The rest of these objects is what they have worked out.
_SPELT_OUT: dict[str, Callable[[Any], str]] = {
    "cosim.converters.chain.Chain": lambda chain: chain.key,
    "netlists.circuit.Circuit": repr,
    "netlists.loader.deck.Deck": lambda deck: deck.text({}),
}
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
    elif isinstance(thing, Runner):
        return  # It changes no result.
    elif spell := _SPELT_OUT.get(f"{type(thing).__module__}.{type(thing).__name__}"):
        yield spell(thing)
    elif isinstance(thing, pd.DataFrame):
        yield from (thing.attrs, thing.index.to_numpy(), list(thing))
        yield from (column.to_numpy() for _, column in thing.items())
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
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
        if len(parts) > 2 and type(parts[2]) is dict and is_own((kind := type(thing)).__module__):
            # These follow from the rest, and are there or not by what has been asked so far.
            parts[2] = {
                name: value
                for name, value in parts[2].items()
                if not isinstance(getattr(kind, name, None), functools.cached_property)
            }
        yield parts


def is_own(module_name: str) -> bool:
    """Whether a module is this product's."""
    return module_name.partition(".")[0] in _OWN_PACKAGES


def _members(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Without what Python keeps there for itself."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _is_users(thing: Any) -> bool:
    """A package that is installed may be a user's too."""
    if isinstance(thing, types.FunctionType):
        home = thing.__globals__.get("__name__", "")
    elif isinstance(thing, types.ModuleType):
        home = thing.__name__
    else:
        home = (thing if isinstance(thing, type) else type(thing)).__module__
    top = home.partition(".")[0]
    return not (is_library(home) and (top in sys.stdlib_module_names or top in _KNOWN_PACKAGES))


def _digest(root: Any, follow_users: bool) -> str:
    digest, seen, stack = hashlib.sha256(), dict[int, tuple[int, Any]](), [root]
    for _ in range(_MOST_PARTS):
        if not stack:
            return digest.hexdigest()
        thing = stack.pop()
        if isinstance(thing, _PLAIN):
            digest.update(marshal.dumps(thing if type(thing) is bytes else repr(thing), 2))
        elif not follow_users and _is_users(thing):
            raise pickle.PicklingError("a user's code")
        elif id(thing) in seen and not isinstance(thing, np.ndarray | tuple):
            digest.update(f"again {seen[id(thing)][0]};".encode())
        else:
            seen[id(thing)] = len(seen), thing
            parts = list(_parts(thing))
            digest.update(f"{type(thing).__name__} of {len(parts)};".encode())
            stack += parts
    raise pickle.PicklingError("too many parts")


def key_of(value: Any, *, follow_users: bool = True) -> str | None:
    """The key of `value`, if it has one.

    A user's code may also read files or the environment, which no key shows. Without
    `follow_users`, a value that holds such code has no key.
    """
    try:
        return _digest(value, follow_users)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, NotImplementedError):
        return None
