"""The reference of scenarios and link files, from the models that check them."""

import importlib
import inspect
import itertools
import json
import textwrap
import types
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from numpydoc.docscrape_sphinx import SphinxDocString
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from cosim.links.kinds import link_kinds
from cosim.scenarios.model import DEFAULT_SYSTEM, Scenario, system_names
from scripts.manual.attributes import field_docstring

_WORDS = {float: "number", int: "integer", bool: "true or false", str: "text", complex: "complex"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


class Key(NamedTuple):
    section: str
    name: str
    values: str
    default: str
    description: str

    @property
    def dotted(self) -> str:
        return f"{self.section}.{self.name}".lstrip(".")


class Schema(NamedTuple):
    page: str
    title: str
    lead: str
    keys: list[Key]
    model: type[BaseModel]


def _number(value: float) -> str:
    short = f"{value:g}" if float(f"{value:g}") == value else repr(value)
    return short.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def _toml(value: Any) -> str:
    if isinstance(value, tuple | list):
        steps = {round(b - a, 9) for a, b in itertools.pairwise(value) if len(value) > 5}
        if len(steps) == 1:
            return json.dumps(":".join(map(_number, (value[0], value[-1], *steps))))
        return f"[{', '.join(map(_toml, value))}]"
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return _number(value) if is_number else json.dumps(value, default=str)


def _bounds(metadata: Any) -> Iterator[tuple[str, str]]:
    for item in metadata:
        if isinstance(item, FieldInfo):
            yield from _bounds(item.metadata)
        for name, sign in _BOUNDS.items():
            if (bound := getattr(item, name, None)) is not None:
                yield sign, _number(bound)


def values_in_words(annotation: Any, metadata: Any = ()) -> str:
    """A key's type and range, such as `number > 0, ≤ 1`."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return values_in_words(parts[0], (*parts[1:], *metadata))
    if origin in (typing.Union, types.UnionType):
        kinds = (values_in_words(part, metadata) for part in parts if part is not type(None))
        return " or ".join(dict.fromkeys(kinds))
    if origin is Literal:
        return ", ".join(f"``{_toml(part)}``" for part in parts)
    if origin in (tuple, list):
        kinds = dict.fromkeys(values_in_words(part) for part in parts if part is not ...)
        return f"list ({' or '.join(kinds)})"
    if origin is dict or (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return "table"
    # Of two bounds with one sign, the later narrows the earlier.
    bounds = [f"{sign}\N{NO-BREAK SPACE}{bound}" for sign, bound in dict(_bounds(metadata)).items()]
    return f"{_WORDS.get(annotation, 'text')} {', '.join(bounds)}".strip()


def keys_of(model: type[BaseModel], section: str = "", given: Any = None) -> Iterator[Key]:
    """A table's keys, and then those of the tables inside it. `given` holds their defaults."""
    inner = []
    # A table's own keys come before those that it shares with others.
    own_first = [name for base in model.__mro__ for name in inspect.get_annotations(base)]
    for name, field in sorted(model.model_fields.items(), key=lambda f: own_first.index(f[0])):
        if field.exclude:  # An inherited key that this system fixes.
            continue
        default = getattr(given, name) if given else field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            inner += keys_of(type(default), f"{section}.{name}".lstrip("."), default)
            continue
        is_unset = field.is_required() or default in (None, {}, ())
        values = values_in_words(field.annotation, field.metadata)
        text = field_docstring(model, name) or field.description or ""
        yield Key(section, name, values, "" if is_unset else _toml(default), text)
    yield from inner


def schemas() -> Iterator[Schema]:
    common = list(keys_of(Scenario))
    lead = "Every system takes these keys, unless its own page gives one another default."
    yield Schema("keys-scenario", "Every scenario", lead, common, Scenario)
    for name in sorted(system_names(), key=lambda name: name != DEFAULT_SYSTEM):
        model = importlib.import_module(f"cosim.systems.{name}").SCENARIO
        own = [key for key in keys_of(model) if key not in common and key.dotted != "system"]
        lead = f'With ``system = "{name}"``, these join the keys of :doc:`keys-scenario`.'
        yield Schema(f"keys-{name}", f"Scenario: {name}", lead, own, model)
    for name, model in link_kinds().items():
        lead = f'{model.title}, for `cosim ber` with ``kind = "{name}"``. {model.ebn0_definition}'
        own = [key for key in keys_of(model) if key.dotted != "kind"]
        yield Schema(f"keys-link-{name}", f"Link file: {name}", lead, own, model)


def label(page: str, dotted: str) -> str:
    return f"{page}-{dotted}".replace(".", "-").replace("_", "-")


def _introduction(model: type[BaseModel]) -> str:
    return str(SphinxDocString(inspect.cleandoc(model.__doc__ or ""))).strip()


def table_of(model: type[BaseModel], section: str) -> type[BaseModel]:
    for name in section.split("."):
        model = type(model.model_fields[name].get_default(call_default_factory=True))
    return model


def page(schema: Schema) -> str:
    """Its reStructuredText: a table for each section."""
    parts = [f"{schema.title}\n{'=' * len(schema.title)}", schema.lead]
    if schema.model is not Scenario:
        parts.append(_introduction(schema.model))
    for section in dict.fromkeys(key.section for key in schema.keys):
        heading = f"[{section}]" if section else "Top level"
        rows = ["   * - Key\n     - Meaning\n     - Values\n     - Default"]
        rows += [
            f"   * - .. _{label(schema.page, key.dotted)}:\n\n       **{key.name}**\n"
            f"     - {textwrap.indent(key.description, ' ' * 7).lstrip()}\n"
            f"     - {key.values}\n"
            f"     - {f'``{key.default}``' if key.default else ''}"
            for key in schema.keys
            if key.section == section
        ]
        parts += [
            f".. _{label(schema.page, f'table.{section}').rstrip('-')}:",
            f"{heading}\n{'-' * len(heading)}",
            _introduction(table_of(schema.model, section)) if section else "",
            ".. list-table::\n   :header-rows: 1\n   :class: keys\n\n" + "\n".join(rows),
        ]
    if hasattr(schema.model, "relay_link"):
        method = f"{schema.model.__module__}::{schema.model.__name__}.relay_link"
        parts += ["In Python\n---------", f".. automethod:: {method}"]
    return "\n\n".join(parts) + "\n"
