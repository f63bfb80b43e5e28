"""Packing work for the journey to a worker, and results for the way back. Nothing is stored so."""

import functools
import io
import sys
import sysconfig
import threading
import types
from typing import Any

import cloudpickle

from cosim.runner import Runner

_STANDARD = sysconfig.get_path("stdlib")
_OWN = ("netlists", "link", "learning", "cosim", "studies")
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_MEMO = type(functools.cache(print))


def _new_memo(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def _is_users(module: str) -> bool:
    """Whether a module is a script or a file beside one, which a worker cannot import."""
    if module == "__main__" or module not in sys.modules:  # The latter has come by value.
        return True
    file = getattr(sys.modules[module], "__file__", None) or ""
    is_installed = file.startswith(_STANDARD) or "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not is_installed and module.partition(".")[0] not in _OWN


def _send_if_users(module: str) -> None:
    if module != "__main__" and module in sys.modules and _is_users(module):
        cloudpickle.register_pickle_by_value(sys.modules[module])


class _Pickler(cloudpickle.Pickler):
    """What belongs to one process arrives anew: locks open, memos empty and runners silent."""

    def reducer_override(self, thing: Any) -> Any:
        if type(thing) in _LOCKS:
            return _LOCKS[type(thing)], ()
        if isinstance(thing, Runner):
            return object.__new__, (type(thing),), vars(thing) | {"jobs": None, "progress": None}
        if isinstance(thing, types.ModuleType):
            _send_if_users(thing.__name__)
        elif isinstance(thing, types.FunctionType | type):
            _send_if_users(thing.__module__)
        elif isinstance(thing, _MEMO):
            memo: Any = thing
            is_local = hasattr(memo.__wrapped__, "__self__") or "<" in memo.__qualname__
            if is_local or _is_users(memo.__module__):
                return _new_memo, (memo.__wrapped__, memo.cache_parameters())
        return super().reducer_override(thing)


def pack(thing: object) -> bytes:
    """The bytes that `pickle.loads` makes a copy from, closures included."""
    file = io.BytesIO()
    _Pickler(file).dump(thing)
    return file.getvalue()
