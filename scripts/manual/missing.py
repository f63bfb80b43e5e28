"""List what the reference lacks: `python -m scripts.manual.missing [PREFIX ...]`.

A prefix is the start of an exported name (`link.Rician`), of a module (`cosim.harvesters`) or of
a page of keys (`keys-sensor`, `keys-link`).
"""

import functools
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import docutils.core
import docutils.nodes
from docutils.parsers.rst import roles
from numpydoc.docscrape import NumpyDocString

from scripts.manual import api, keys
from scripts.manual.attributes import PACKAGES, field_docstring

_PARAMETERS = ("Parameters", "Other Parameters")


def markup_faults(text: str) -> Iterator[str]:
    """What docutils says of reStructuredText. Sphinx's own roles and directives pass."""
    roles.register_generic_role("title-reference", docutils.nodes.literal)
    settings = {"report_level": 5, "halt_level": 5}
    tree = docutils.core.publish_doctree(text, settings_overrides=settings)
    for message in tree.findall(docutils.nodes.system_message):
        if message["level"] > 1 and not re.match(r"Unknown (interp|direct)", message[0].astext()):
            yield f"bad markup: {message[0].astext()} (line {message.get('line')})"


def _text_faults(docstring: str) -> Iterator[str]:
    if not docstring or re.match(r"\w+\(.*\)$", docstring):  # A dataclass makes one of its own.
        yield "no docstring"
        return
    try:
        with warnings.catch_warnings(action="error"):
            parsed = NumpyDocString(docstring)
    except (ValueError, UserWarning) as fault:
        yield f"not numpydoc: {str(fault).strip()}"
        return
    parts = [[*parsed["Summary"], "", *parsed["Extended Summary"]]]
    parts += [parsed[section] for section in ("Notes", "References", "Examples")]
    sections = (*_PARAMETERS, "Attributes", "Returns", "Yields", "Raises")
    parts += [entry.desc for section in sections for entry in parsed[section]]
    yield from markup_faults("\n\n".join("\n".join(lines) for lines in parts))


def function_faults(function: Callable[..., Any], docstring: str, is_method: bool) -> Iterator[str]:
    """A method without arguments may say what it returns in its summary."""
    yield from _text_faults(docstring)
    signature = inspect.signature(function)
    taken = {n: one for n, one in signature.parameters.items() if n not in ("self", "cls")}
    described = api.listed(docstring, *_PARAMETERS)
    rest = {name for name, one in taken.items() if one.kind is one.VAR_KEYWORD}
    if absent := [name for name in taken if name not in described | rest]:
        yield f"Parameters lacks {', '.join(absent)}"
    if rest and not described - taken.keys() and not rest <= described:
        yield f"**{rest.pop()} is bare: give it an entry, or one to each of its keywords"
    elif not rest and (extra := described - taken.keys() - {"runner"}):
        yield f"Parameters has {', '.join(sorted(extra))}, which it does not take"
    parsed = NumpyDocString(docstring)
    gives = str(signature.return_annotation) not in ("None", "Iterator[None]")
    gives &= not str(signature.return_annotation).endswith("Iterator[None]")
    if gives and (taken or not is_method) and not (parsed["Returns"] or parsed["Yields"]):
        yield "no Returns"
    yield from _signature_faults(signature)


def _signature_faults(signature: inspect.Signature) -> Iterator[str]:
    if "_SupportsArray" in str(signature):
        yield "help() spells out ArrayLike: add `from __future__ import annotations` to its module"


def _faults(export: api.Export) -> Iterator[tuple[str, str]]:
    found: Iterable[str] = _text_faults(export.docstring)
    if export.is_function:
        found = function_faults(export.value, export.docstring, is_method=False)
    yield from ((export.path, fault) for fault in found)
    if not export.is_class:
        return
    kind, described = export.value, api.listed(export.docstring, *_PARAMETERS, "Attributes")
    names = [one.name for one in api.arguments(export)]
    if absent := [n for n in names if n not in described and not field_docstring(kind, n)]:
        yield export.path, f"Parameters or Attributes lacks {', '.join(absent)}"
    if names:
        yield from ((export.path, fault) for fault in _signature_faults(inspect.signature(kind)))
    for name, member in api.members(export).items():
        docstring = api.member_docstring(kind, name)
        if isinstance(member, property | functools.cached_property):
            found = () if name in described else _text_faults(docstring)
        else:
            found = function_faults(member, docstring, is_method=True)
        yield from ((f"{export.path}.{name}", fault) for fault in found)


def missing_from_docstrings(prefixes: tuple[str, ...] = PACKAGES) -> Iterator[str]:
    for package in PACKAGES:
        if any(prefix.partition(".")[0] == package.partition(".")[0] for prefix in prefixes):
            for export in api.exports(package):
                if export.path.startswith(prefixes) or export.module.startswith(prefixes):
                    place = export.module.replace(".", "/")
                    yield from (f"{place}: {name}: {fault}" for name, fault in _faults(export))


def missing_from_keys(prefixes: tuple[str, ...] = ("keys",)) -> Iterator[str]:
    for schema in keys.schemas():
        for key in schema.keys if schema.page.startswith(prefixes) else ():
            faults = markup_faults(key.description) if key.description else ["no description"]
            yield from (f"{schema.page}: {key.dotted}: {fault}" for fault in faults)


if __name__ == "__main__":
    wanted = tuple(sys.argv[1:]) or (*PACKAGES, "keys")
    lines = [*missing_from_docstrings(wanted), *missing_from_keys(wanted)]
    print(*lines, f"{len(lines)} missing", sep="\n")
    sys.exit(bool(lines))
