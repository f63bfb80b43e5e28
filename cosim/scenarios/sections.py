"""A table of keys, and the one place that decides which of them apply.

A section states three things: which keys are `alternatives`, what the keys that are given imply
(`implied`), and which keys its settings leave without effect (`idle_keys`). From these follow what
a file is refused for, what an override displaces, what cannot be swept, and what a report lists.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from cosim.errors import InputError

Key = tuple[str, ...]


class KeyProblem(InputError):
    """Raised by a check of several keys, to say which of its section's keys to point at."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key, self.problem = key, problem


class IdleKey(KeyProblem):
    """A key was given a value that has no effect."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause if cause.startswith("needs") else f"has no effect {cause}")


class Alternatives(NamedTuple):
    """Two keys that set the same thing. A file gives one, and an override displaces the other."""

    key: str
    rival: str
    """If its default is not none and it can be none, it is none wherever `key` is given."""
    purpose: str


class Section(BaseModel):
    """A table of keys, which refuses any that it does not know or that has no effect."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    alternatives: ClassVar[tuple[Alternatives, ...]] = ()
    tolerated: ClassVar[tuple[str, ...]] = ()
    """Keys that may hold a value while they are idle, for another command or a variant."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The values that the keys in `given` stand for, such as the model that they belong to.

        :meta private:
        """
        return {}

    def idle_keys(self) -> dict[str, str]:
        """The keys without effect, each with its cause: `needs …`, or what follows `has no effect`.

        A dotted name is that of a key in an inner section.

        :meta private:
        """
        return {}

    def all_idle_keys(self) -> dict[str, str]:
        """`idle_keys`, with those of the inner sections and the alternatives not taken.

        :meta private:
        """
        idle: dict[str, str] = {}
        for name, inner in self:
            if isinstance(inner, Section):
                idle |= {f"{name}.{key}": cause for key, cause in inner.all_idle_keys().items()}
        for key, rival, _ in self.alternatives:
            if not self.is_default(key):
                idle[rival] = f"with {key}"
        return idle | self.idle_keys()

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation != bool:  # noqa: E721
            raise InputError(f"cannot be {str(value).lower()}")
        return value

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        gone = {rival: None for key, rival in _replacing(cls) if data.get(key) is not None}
        return {**gone, **cls.implied(data), **data}

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        for key, rival, purpose in self.alternatives:
            replaces = (key, rival) in _replacing(type(self))
            has_rival = getattr(self, rival) is not None if replaces else not self.is_default(rival)
            if has_rival and not self.is_default(key):
                raise KeyProblem(key, f"and {rival} both set {purpose}: give one")
        for key, cause in self.idle_keys().items():
            if key not in self.tolerated and not self.is_default(key):
                raise IdleKey(key, cause)
        return self

    def is_default(self, name: str) -> bool:
        """Whether a key, which may be one of an inner section, is at its default or none.

        :meta private:
        """
        outer, _, key = name.partition(".")
        if key:
            return bool(getattr(self, outer).is_default(key))
        return (value := getattr(self, name)) is None or value == _defaults(type(self))[name]

    @classmethod
    def sections(cls, prefix: Key = ()) -> Iterator[tuple[Key, type["Section"]]]:
        """This section and those inside it, each with its full key.

        :meta private:
        """
        yield prefix, cls
        for name, default in _defaults(cls).items():
            if isinstance(default, Section):
                yield from type(default).sections((*prefix, name))


@functools.cache
def _defaults(section: type[Section]) -> dict[str, Any]:
    return {k: f.get_default(call_default_factory=True) for k, f in section.model_fields.items()}


@functools.cache
def _replacing(section: type[Section]) -> list[tuple[str, str]]:
    """The alternatives whose rival has a default that gives way to none."""
    return [
        (key, rival)
        for key, rival, _ in section.alternatives
        if _defaults(section)[rival] is not None
        and type(None) in getattr(section.model_fields[rival].annotation, "__args__", ())
    ]
