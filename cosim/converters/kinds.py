"""The kinds of converter, the settings that each takes, and which of those go together."""

from pathlib import Path
from typing import Any

from cosim.converters.chargers import CHARGERS
from cosim.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm")
BOOSTS = ("boost", "timer")
"""The built-in boost converter: with its control, and with the free-running timer alone."""
NAMES = (*BOOSTS, *CHARGERS)
OUTPUT_V = 5.0
LOAD_KEYS = ("load_ohm", "tracking", "voc_share", "hold_v")
"""Each says what the converter's input does, so one at most is given."""

_HOLDING = ("voc_share", "hold_v", "controller_w")
_SETTINGS = {
    "boost": ("output_v", "inductor_h", "limit_v", *_HOLDING),
    "timer": ("output_v", "inductor_h", "controller_w"),
    "charger": ("output_v", *_HOLDING),
    "efficiency": _HOLDING,
    "table": (*_HOLDING, "converter_columns", "converter_rows"),
    "deck": ("output_v",),
    "resistor": (),
}
SETTINGS = tuple(dict.fromkeys(key for keys in _SETTINGS.values() for key in keys))


def names_a_file(converter: object) -> bool:
    """Whether a value of `converter` is a path."""
    is_text = isinstance(converter, str)
    return isinstance(converter, Path) or (is_text and Path(str(converter)).suffix[1:2].isalpha())


def parse_converter(value: Any) -> str | float | Path | None:
    """A name in lower case, an efficiency, or a file's name as it was given."""
    if isinstance(value, str) and not names_a_file(value):
        if (word := value.strip().lower()) in NAMES:
            return word
        value = float(word) if word.replace(".", "", 1).isdecimal() else value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if value is None or names_a_file(value) or (is_number and 0 < value <= 1):
        return value
    names = ", ".join(f'"{name}"' for name in NAMES)
    raise InputError(
        f'must be {names}, a file such as "my_boost.cir", or an efficiency above 0 and at most 1, '
        f"got {value!r}"
    )


def kind_of(converter: object) -> str:
    """boost, timer, charger, table, deck, efficiency, or resistor where there is none."""
    if names_a_file(converter):
        return "table" if Path(str(converter)).suffix.lower() in TABLE_SUFFIXES else "deck"
    word = str(converter).strip().lower()
    if word in NAMES:
        return "charger" if word in CHARGERS else word
    return "resistor" if converter is None else "efficiency"


def unused_with(converter: object) -> tuple[str, ...]:
    """Those of `SETTINGS` that have no effect with `converter`."""
    return tuple(key for key in SETTINGS if key not in _SETTINGS[kind_of(converter)])


def store_v(converter: object, output_v: float) -> float:
    """The store's voltage. A charger that cannot reach the default takes its own highest."""
    if output_v == OUTPUT_V and (chip := CHARGERS.get(str(converter))):
        return min(output_v, chip.output_v[1])
    return output_v


def conflict(keys: Any) -> tuple[str, str] | None:
    """The first setting of a chain or a `[harvester]` that cannot be met, and why."""
    kind, given = kind_of(keys.converter), [key for key in LOAD_KEYS if getattr(keys, key)]
    named = f'converter = "{keys.converter}"'
    if keys.load_ohm is not None and kind in (*BOOSTS, "charger"):
        return "load_ohm", f"conflicts with {named}, which sets the load itself: remove one"
    if len(given) > 1:
        return given[0], f"conflicts with {given[1]}: both set the rectifier's load, so give one"
    if kind == "deck" and (keys.tracking or keys.load_ohm):
        return given[0], "has no effect: a SPICE converter runs as written"
    if keys.limit_v is not None and (keys.tracking or keys.hold_v):
        return "limit_v", f"has no effect with {given[0]}: remove one"
    if chip := CHARGERS.get(str(keys.converter)):
        volts = {"output_v": store_v(keys.converter, keys.output_v), "hold_v": keys.hold_v}
        for key, (low, high) in (("output_v", chip.output_v), ("hold_v", chip.input_v)):
            if volts[key] is not None and not low <= volts[key] <= high:
                return key, f"must be from {low:g} to {high:g} V for the {chip.name}"
        if chip.shares and keys.voc_share not in (None, *chip.shares):
            choices = ", ".join(map(str, chip.shares))
            return "voc_share", f"must be one of {choices} for the {chip.name}"
    return None
