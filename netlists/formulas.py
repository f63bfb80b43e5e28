"""Formulas as trees, and their values. The loader reads and writes them.

A tree is a number, a parameter's name, or `(operation, *operands)`. `("v", plus, minus)` and
`("i", element)` are the circuit's own signals.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

Expression = float | str | tuple[Any, ...]
SIGNALS = ("v", "i")
LAPLACE = "laplace_s__"
"""The `s` of a Laplace source, under a name that no parameter has."""


def _truth(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: 1.0 * test(*operands)


def _signed_power(base: Any, exponent: Any) -> Any:
    if np.iscomplexobj(base):
        return np.power(base, exponent)
    return np.power(np.abs(base), exponent) * np.where((base < 0) & (exponent % 2 == 1), -1, 1)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide,
    "<": _truth(np.less), ">": _truth(np.greater), "<=": _truth(np.less_equal),
    ">=": _truth(np.greater_equal), "==": _truth(np.equal), "!=": _truth(np.not_equal),
    "&&": _truth(np.logical_and), "||": _truth(np.logical_or), "?": np.where,
    "**": _signed_power, "min": np.minimum, "max": np.maximum, "abs": np.abs, "sgn": np.sign,
    "sqrt": np.sqrt, "exp": np.exp, "ln": np.log, "log10": np.log10, "floor": np.floor,
    "ceil": np.ceil, "nint": np.rint, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh, "cosh": np.cosh,
    "tanh": np.tanh, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
}  # fmt: skip
"""Each takes NumPy arrays, and complex ones where that has a meaning."""


def walk(tree: Expression) -> Iterator[Expression]:
    """`tree` and all its branches. A signal is a leaf."""
    waiting = [tree]
    while waiting:
        yield (branch := waiting.pop())
        if isinstance(branch, tuple) and branch[0] not in SIGNALS:
            waiting += branch[:0:-1]


def names(tree: Expression) -> set[str]:
    return {branch for branch in walk(tree) if isinstance(branch, str)}


def signals(tree: Expression) -> list[tuple[str, ...]]:
    """The voltages and currents that `tree` depends on."""
    return list(dict.fromkeys(b for b in walk(tree) if isinstance(b, tuple) and b[0] in SIGNALS))


def substitute(tree: Expression, leaf: Callable[[Any], Expression]) -> Expression:
    """`tree` with each name and signal replaced by what `leaf` makes of it."""
    if isinstance(tree, float):
        return tree
    if isinstance(tree, str) or tree[0] in SIGNALS:
        return leaf(tree)
    return tree[0], *(substitute(branch, leaf) for branch in tree[1:])


def evaluate(tree: Expression, values: Mapping[Any, Any]) -> Any:
    """The value of a simplified tree, with numbers or arrays for its names and signals."""
    if isinstance(tree, float):
        return tree
    if isinstance(tree, str) or tree[0] in SIGNALS:
        return values[tree]
    return OPERATIONS[tree[0]](*(evaluate(branch, values) for branch in tree[1:]))
