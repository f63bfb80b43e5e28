"""Compiling loops with numba, once for each install."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
from numba.core.runtime import rtsys


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """numba's own imports its whole compiler first, for 0.2 s. Only hashing text needs that."""
    rtsys.initialize(context)
    with contextlib.suppress(OSError):
        return cache._load_overload(signature, context)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, and cached unless no folder can be written to."""

    def decorate(function: Callable[..., Any]) -> Any:
        jit = functools.partial(numba.njit, nogil=True, no_cfunc_wrapper=True, **options)
        try:
            kernel = jit(cache=True)(function)
        except RuntimeError:
            return jit()(function)
        if hasattr(getattr(kernel, "_cache", None), "_load_overload"):
            kernel._cache.load_overload = functools.partial(_load, kernel._cache)
        return kernel

    return decorate


def inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For what only compiled code calls: it needs no way in from Python, and no cache."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
