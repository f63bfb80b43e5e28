"""The Python reference: every exported name, on the page of its topic."""

import ast
import functools
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from numpydoc.docscrape import NumpyDocString
from pydantic import BaseModel

from scripts.manual.attributes import PACKAGES, field_docstring, is_ours, module_docstrings

# A name belongs to the topic that lists the longest part of its module's path.
TOPICS = {
    "cosim": {
        "Scenarios and outage": "scenarios outages sweeping optimising systems",
        "Harvesters": "building harvesters exporting",
        "Circuits": "circuits startup validation",
        "Design, corners and fitting": "designing",
        "Modulated carriers and peak power": "waveforms papr",
        "Links and recordings": "links recordings equalisation tracking",
        "Placing a relay": "placement systems.relay.placement",
        "Running": "",
    },
    "cosim.plot": {"Figures": ""},
    "netlists": {"Decks and benches": ""},
    "netlists.converter": {"The boost converter": ""},
    "link": {
        "Systems and outage": "outage relay systems",
        "Fading": "fading",
        "Path loss": "budget channels.uav channels.indoor",
        "Channels and noise": "channels noise",
        "Waveforms and codes": "waveforms codes papr spatial.modem",
        "Receivers": "receivers prediction",
        "Error rates": "simulation spatial",
        "Flying networks": "network",
    },
    "learning": {"Learned estimators": ""},
}


class Export(NamedTuple):
    package: str
    name: str
    value: Any
    module: str
    """Where it is defined."""

    @property
    def path(self) -> str:
        return f"{self.package}.{self.name}"

    @property
    def is_class(self) -> bool:
        return inspect.isclass(self.value) and is_ours(self.value)

    @property
    def is_function(self) -> bool:
        return inspect.isfunction(inspect.unwrap(self.value))

    @property
    def docstring(self) -> str:
        if self.is_class or self.is_function:
            return inspect.cleandoc(self.value.__doc__ or "")
        return module_docstrings(self.module).get(self.name, "")

    @property
    def synonym_of(self) -> str | None:
        """The name under which a class that has several is described."""
        if self.value.__name__ != self.name:
            return f"{self.package}.{self.value.__name__}"
        is_coupled = any(one.value is self.value for one in exports("cosim"))
        return f"cosim.{self.name}" if is_coupled and self.package != "cosim" else None

    @property
    def topic(self) -> str:
        inner = self.module.removeprefix(f"{self.package}.") + "."
        found = [
            (len(part), topic)
            for topic, parts in TOPICS[self.package].items()
            for part in parts.split(" ")
            if not part or inner.startswith(f"{part}.")
        ]
        if not found:
            raise LookupError(f"{self.path} has no topic: add {self.module} to TOPICS")
        return max(found)[1]


def _homes(package: str) -> dict[str, str]:
    """The module from which a package takes each name."""
    source = Path(str(importlib.import_module(package).__file__))
    source = stub if (stub := source.with_suffix(".pyi")).exists() else source
    return {
        alias.asname or alias.name: f"{package}." * bool(node.level) + str(node.module)
        for node in ast.parse(source.read_text("utf-8")).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


@functools.cache
def exports(package: str) -> list[Export]:
    module, homes = importlib.import_module(package), _homes(package)
    found = [Export(package, name, getattr(module, name), homes[name]) for name in module.__all__]
    found = [one for one in found if not inspect.ismodule(one.value)]
    return sorted(found, key=lambda one: (not one.is_function, not one.is_class, one.name.lower()))


def members(export: Export) -> dict[str, Any]:
    """A class's public methods and properties, less those that an exported base describes.

    `:meta private:` in a docstring marks one that only the package itself calls.
    """
    kind = export.value
    exported = [one.value for one in exports(export.package) if one.is_class]
    shown = {base for one in kind.__mro__[1:] if one in exported for base in one.__mro__}
    found = {}
    for base in reversed([one for one in kind.__mro__ if is_ours(one) and one not in shown]):
        for name, raw in vars(base).items():
            member = getattr(raw, "__func__", raw)
            is_property = isinstance(member, property | functools.cached_property)
            is_public = name[0] != "_" or name == "__call__"
            if is_public and (is_property or inspect.isfunction(member)):
                found[name] = member
    foreign = [base for base in kind.__mro__ if base in shown or not is_ours(base)]
    return {
        name: member
        for name, member in found.items()
        if member.__doc__ or not any(name in vars(base) for base in foreign)
        if ":meta private:" not in member_docstring(kind, name)
    }


def member_docstring(kind: type, name: str) -> str:
    """That of the nearest class that has one."""
    texts = (vars(base)[name].__doc__ for base in kind.__mro__ if name in vars(base))
    return inspect.cleandoc(next(filter(None, texts), ""))


def listed(docstring: str, *sections: str) -> set[str]:
    """The names that have an entry in these sections."""
    parsed = NumpyDocString(docstring)
    entries = [entry for section in sections for entry in parsed[section] if any(entry.desc)]
    return {name for entry in entries for name in re.findall(r"\w+", entry.name)}


def arguments(export: Export) -> list[inspect.Parameter]:
    """Those of a function, or of a class that is built from named values."""
    if export.is_class and issubclass(export.value, BaseModel | BaseException):
        return []
    found = list(inspect.signature(export.value).parameters.values())
    is_open = export.is_class and [one.name for one in found] in (["args", "kwargs"], [])
    return [] if is_open else [one for one in found if one.name[0] != "_"]


def _indented(text: str) -> str:
    return textwrap.indent(text, "   ")


def _entry(export: Export) -> Iterator[str]:
    if export.is_function:
        yield f".. autofunction:: {export.name}"
    elif not export.is_class:
        yield f".. py:data:: {export.name}\n\n{_indented(export.docstring)}"
    elif other := export.synonym_of:
        yield f".. py:class:: {export.name}\n\n   Another name for `{other}`."
    else:
        kind = export.value
        yield f".. autoclass:: {export.name}" + "()" * (not arguments(export))
        exported = [one.value for one in exports(export.package) if one.is_class]
        if base := next((one for one in kind.__mro__[1:] if one in exported), None):
            yield f"   It has the methods of `{export.package}.{base.__name__}`."
        described = listed(export.docstring, "Parameters", "Attributes")
        fields = [one.name for one in arguments(export)] + list(inspect.get_annotations(kind))
        for name in dict.fromkeys(() if issubclass(kind, BaseModel) else fields):
            if name[0] != "_" and name not in described and (text := field_docstring(kind, name)):
                yield _indented(f".. py:attribute:: {name}\n\n{_indented(text)}")
        for name, member in members(export).items():
            yield f"   .. auto{'method' if inspect.isfunction(member) else 'property'}:: {name}"


def _summary(export: Export) -> str:
    return " ".join(export.docstring.partition("\n\n")[0].split())


def page_name(package: str, topic: str) -> str:
    return re.sub(r"\W+", "-", f"api {package} {topic.lower()}")


def pages(package: str) -> Iterator[tuple[str, str]]:
    """Each topic's name and reStructuredText."""
    for topic in TOPICS[package]:
        names = [one for one in exports(package) if one.topic == topic]
        title = f"{package}: {topic[0].lower()}{topic[1:]}"
        rows = [f"   * - :py:obj:`~{one.path}`\n     - {_summary(one)}" for one in names]
        parts = [
            f"{title}\n{'=' * len(title)}",
            f".. currentmodule:: {package}",
            ".. list-table::\n   :class: summary\n\n" + "\n".join(rows),
            *(part for one in names for part in _entry(one)),
        ]
        yield page_name(package, topic), "\n\n".join(parts) + "\n"


def overview() -> str:
    """The Markdown that ends `api.md`: every name, by package and topic."""
    parts = []
    for package in PACKAGES:
        parts.append(f"## `{package}`\n\n| Topic | Names |\n|---|---|")
        for topic in TOPICS[package]:
            names = [f"{{py:obj}}`~{one.path}`" for one in exports(package) if one.topic == topic]
            page = f"generated/{page_name(package, topic)}.rst"
            parts.append(f"| [{topic}]({page}) | {', '.join(names)} |")
        parts.append("")
    return "\n".join(parts)
