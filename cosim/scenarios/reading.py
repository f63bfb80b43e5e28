"""TOML documents with overrides, whose faults are told by key, file and line."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError, field_validator

import netlists
from cosim.errors import INPUT_ERRORS, InputError
from cosim.scenarios.sections import IdleKey
from cosim.scenarios.sections import Key as Key
from cosim.scenarios.sections import KeyProblem as KeyProblem
from cosim.scenarios.sections import Section as Section

FORMAT_VERSION = 1
Settings = dict[Key, Any]
"""A document's values by their full keys, such as `("relay", "antennas")`."""
Overrides = Mapping[str, Any] | Iterable[str]
"""`{"relay.antennas": 4}`, or `["relay.antennas=4"]` as on the command line."""

# What a word processor makes of quotes, minus signs and spaces.
_PLAIN = str.maketrans("“”„‘’−–\u00a0", '"""\'\'-- ')


class Document(Section):
    """The top level of a file."""

    format_version: int = FORMAT_VERSION
    """The version of the file's format. It may be left out."""

    @field_validator("format_version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise InputError(f"is {version}, and this swipt-cosim reads only {FORMAT_VERSION}")
        return version

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] | None, overrides: Overrides = ()) -> Self:
        """Read a TOML file, whose paths are relative to it, and apply `overrides`.

        With no file, every other key has its default. For a link file, users call `read_link`,
        which also finds its kind.

        :meta private:
        """
        settings, places = cls.read(path)
        return cls.from_settings(settings, overrides, places)

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None) -> tuple[Settings, dict[Key, str]]:
        """A file's values, with its paths made absolute, and where each was written.

        :meta private:
        """
        if path is None:
            return {}, {}
        settings, places = read_settings(Path(path))
        cls.anchor_paths(settings, Path(path).parent)
        return settings, places

    @classmethod
    def changes(cls, overrides: Overrides) -> tuple[Settings, dict[Key, str]]:
        """As `read`, for overrides.

        :meta private:
        """
        changes = override_settings(overrides)
        cls.anchor_paths(changes, Path.cwd())
        origin = "override" if isinstance(overrides, Mapping) else "--set"
        return changes, dict.fromkeys(changes, origin)

    def with_overrides(self, overrides: Overrides) -> Self:
        """Return a copy with some keys changed, and everything checked afresh.

        An override displaces its alternative, and any other key that it leaves without effect. For
        example, `threshold_db` displaces the rate, a distance the path loss, `harvester.load_ohm`
        the boost converter, and a single value that key's sweep.

        Parameters
        ----------
        overrides : mapping or iterable of str
            Values by their dotted keys, as in ``{"relay.antennas": 4}``, or text as on the command
            line, as in ``["relay.antennas=4"]``. A path is relative to the working folder.

        Returns
        -------
        Self
        """
        return self.from_settings(self.settings(exclude_defaults=True), overrides, {})

    def settings(self, *, exclude_defaults: bool = False) -> Settings:
        """Return every value by its full key, such as ``("relay", "antennas")``.

        Parameters
        ----------
        exclude_defaults : bool
            Leave out the keys that are at their defaults.

        Returns
        -------
        dict
        """
        return dict(flatten(self.model_dump(exclude_none=True, exclude_defaults=exclude_defaults)))

    @classmethod
    def anchor_paths(cls, settings: Settings, folder: Path) -> None:
        """Make the values that are file names absolute, from `folder`.

        :meta private:
        """

    @classmethod
    def name_of(cls, key: Key) -> Key:
        """The key to which a setting gives a value.

        :meta private:
        """
        return key

    @classmethod
    def displace(cls, settings: Settings, changes: Settings) -> None:
        """Add to `changes` what they imply, and remove the settings that they are rivals to.

        :meta private:
        """
        named = {cls.name_of(key): value for key, value in changes.items()}
        dropped = set()
        for prefix, section in cls.sections():
            if given := {key[-1]: value for key, value in named.items() if key[:-1] == prefix}:
                for name, value in section.implied(given).items():
                    if name not in given:
                        changes[(*prefix, name)] = value
                for key, rival, _ in section.alternatives:
                    for new, old in ((key, rival), (rival, key)):
                        if given.get(new) is not None and given[new] is not False:
                            dropped.add((*prefix, old))
        cls.drop(settings, dropped | named.keys())

    @classmethod
    def drop(cls, settings: Settings, names: Collection[Key]) -> bool:
        """Remove the settings of these keys or tables, and say whether there were any.

        :meta private:
        """
        found = [k for k in settings if any(cls.name_of(k)[: len(n)] == n for n in names)]
        for key in found:
            del settings[key]
        return bool(found)

    @classmethod
    def from_settings(
        cls, settings: Settings, overrides: Overrides, places: dict[Key, str]
    ) -> Self:
        """A document from its values and `overrides`. `places` says where each was written.

        :meta private:
        """
        changes, origins = cls.changes(overrides)
        return cls.merged(settings, changes, places | origins)

    @classmethod
    def merged(cls, settings: Settings, changes: Settings, places: dict[Key, str]) -> Self:
        """`settings` under `changes`, without the keys that the changes leave idle.

        :meta private:
        """
        kept, changes = dict(settings), dict(changes)
        cls.displace(kept, changes)
        while True:
            try:
                return cls.model_validate(nest(kept | changes))
            except ValidationError as error:
                # A misspelt key comes first, because it may be the cause of the others.
                fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            key, problem = _explain(fault, cls)
            is_idle = isinstance(fault.get("ctx", {}).get("error"), IdleKey)
            if not (is_idle and not cls._faults_alone(settings, key) and cls.drop(kept, [key])):
                raise InputError(f"{_place(key, places)}{'.'.join(key)} {problem}")

    @classmethod
    def _faults_alone(cls, settings: Settings, key: Key) -> bool:
        try:
            cls.model_validate(nest(settings))
        except ValidationError as error:
            return any(_explain(fault, cls)[0] == key for fault in error.errors())
        return False


def anchored(name: str | Path, folder: Path) -> Path:
    """The absolute path that a document in `folder` means by `name`, with either slash."""
    return (folder / Path(str(name).replace("\\", "/")).expanduser()).absolute()


def read_settings(path: Path) -> tuple[Settings, dict[Key, str]]:
    """A TOML file's values, and the file and line of each key and section, for messages."""
    text = "\n".join(netlists.read_text(path).lstrip("\ufeff").splitlines())
    places = {key: f"{path}, line {line}" for key, line in _key_lines(text)}
    return dict(flatten(_parse(text, path))), places


def override_settings(overrides: Overrides) -> Settings:
    """The values that `overrides` give. Of two for one key, the later holds."""
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_parse_override, overrides)
    changes: Settings = {}
    for name, value in pairs:
        changes |= flatten(value, tuple(name.split(".")))
    return changes


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        text = text.translate(_PLAIN)
    except RecursionError:
        raise InputError(f"{path} nests its values too deeply") from None
    try:
        return tomllib.loads(text + "\n")
    except tomllib.TOMLDecodeError as error:
        found = re.fullmatch(r"(.*) \(at line (\d+), .*", str(error))
        if not found:
            raise InputError(f"{path} is not valid TOML: {error}") from None
        line = (text + "\n").split("\n")[int(found[2]) - 1].strip()[:80]
        if "overwrite" in found[1] or "twice" in found[1]:
            hint = "it is given twice"
        elif "\\" in line:
            hint = "write a path with forward slashes"
        else:
            hint = 'write key = value, with text and ranges in "quotes" and numbers like 0.5 or 9e8'
        raise InputError(f"{path}, line {found[2]}: `{line}` is not valid TOML: {hint}") from None


def _parse_override(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise InputError(f"--set takes KEY=VALUE, such as relay.antennas=4, got {text!r}")
    # A shell eats quotes, so what is not a TOML value is text. 10:20:10 would be a time of day.
    if re.fullmatch(r"[\d.]+:[\d:.]*", value):
        return name, value
    try:
        return name, tomllib.loads("value = " + re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", value))[
            "value"
        ]
    except tomllib.TOMLDecodeError:
        return name, value


def flatten(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """The values in nested tables, each with its full key."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from flatten(inner, (*key, name))
    else:
        yield key, value


def nest(settings: Settings) -> dict[str, Any]:
    """Nested tables again; the inverse of `flatten`."""
    document: dict[str, Any] = {}
    for key, value in settings.items():
        table = document
        for name in key[:-1]:
            if not isinstance(table.get(name), dict):
                table[name] = {}
            table = table[name]
        table[key[-1]] = value
    return document


def _key_lines(text: str) -> Iterator[tuple[Key, int]]:
    """Where each section and key stands, which tomllib does not tell."""
    section: Key = ()
    for number, line in enumerate(text.split("\n"), 1):
        if found := re.match(r"""\s*(?:\[+([\w."' -]+)\]|([\w."' \t-]+)=)""", line):
            key = tuple(name.strip("\"' \t") for name in (found[1] or found[2]).split("."))
            section = key if found[1] else section
            yield key if found[1] else section + key, number


def _place(key: Key, places: dict[Key, str]) -> str:
    """Where `key` was given, or else the nearest table around it, as the start of a message."""
    if swept := [place for place in places if ".".join(place) == ".".join(("sweep", *key))]:
        return f"{places[swept[0]]}: "
    for length in range(len(key), 0, -1):
        if inside := [place for place in places if place[:length] == key[:length]]:
            return f"{places[min(inside, key=len)]}: "
    return ""


def _known_keys(model: type[BaseModel], prefix: Key = ()) -> Iterator[Key]:
    for name, field in model.model_fields.items():
        yield (*prefix, name)
        if isinstance(field.default, BaseModel):
            yield from _known_keys(type(field.default), (*prefix, name))


def _suggest(key: Key, model: type[BaseModel]) -> str:
    known = list(_known_keys(model))
    name = key[-1].lower()

    def likeness(other: Key) -> float:
        # A unit left off or changed is the commonest slip; next, the right key in the wrong place.
        same_stem = other[-1].rpartition("_")[0] in {name, name.rpartition("_")[0] or name}
        ratio = difflib.SequenceMatcher(None, name, other[-1]).ratio()
        return max(ratio, 0.8 * same_stem) + 0.1 * (other[:-1] == key[:-1])

    best = max(known, key=likeness)
    if likeness(best) < 0.7:
        return "Choose from " + ", ".join(other[-1] for other in known if other[:-1] == key[:-1])
    above = ", above the first [section]" if len(best) < len(key) else ""
    return f"Did you mean {'.'.join(best)}{above}?"


def _explain(fault: Mapping[str, Any], model: type[BaseModel]) -> tuple[Key, str]:
    key = tuple(part for part in fault["loc"] if isinstance(part, str))
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, Exception) and not isinstance(cause, INPUT_ERRORS):
        raise cause  # pydantic takes any ValueError in a validator for bad input, a bug's too.
    if fault["type"] == "extra_forbidden":
        return key, f"is not a known key. {_suggest(key, model)}"
    if isinstance(cause, KeyProblem):
        return (*key, *cause.key.split(".")), cause.problem
    if cause is not None:
        return key, str(cause) if re.match("must|is|cannot", str(cause)) else f"is wrong: {cause}"
    if fault["type"] == "model_type":
        return key, f"must be a section: write [{key[-1]}] above its keys"
    wanted = re.sub(r"^Input should|, (unable|got).*", "", fault["msg"])
    return key, f"must{wanted}, got {str(fault['input'])[:60]}"
