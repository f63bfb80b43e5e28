"""The docstrings that follow assignments, which Python itself throws away."""

import ast
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator

PACKAGES = ("cosim", "cosim.plot", "netlists", "netlists.converter", "link", "learning")


def is_ours(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] in PACKAGES


def _documented(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, str]]:
    for node, following in itertools.pairwise([*body, None]):
        if isinstance(node, ast.ClassDef):
            yield from _documented(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(text := getattr(following.value, "value", None), str):
                yield prefix + ast.unparse(target), inspect.cleandoc(text)


@functools.cache
def module_docstrings(module: str) -> dict[str, str]:
    """By `NAME` for a constant, and by `Class.name` for a field."""
    return dict(_documented(ast.parse(inspect.getsource(sys.modules[module])).body, ""))


def field_docstring(kind: type, name: str) -> str:
    """That of the nearest class that has one."""
    texts = (
        module_docstrings(base.__module__).get(f"{base.__qualname__}.{name}")
        for base in filter(is_ours, kind.__mro__)
    )
    return next(filter(None, texts), "")
