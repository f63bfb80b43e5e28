"""Compiling loops with numba, once for each install."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    """numba's own imports its whole compiler first, for 0.2 s. Only hashing text needs that."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, and cached unless no folder can be written to."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        with contextlib.suppress(RuntimeError):
            kernel._cache = _Cache(function)
        return kernel

    return decorate
