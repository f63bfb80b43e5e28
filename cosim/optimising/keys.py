"""`--vary`: which of a scenario's keys to choose, and between what values."""

import functools
import math
import numbers
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, TypeAdapter

from cosim.circuits.parameters import Ranges, parameter_range, usual_ranges
from cosim.converters.chargers import CHARGERS
from cosim.converters.kinds import kind_of
from cosim.errors import INPUT_ERRORS, InputError
from cosim.scenarios.model import Scenario
from cosim.search.ranges import USUAL_FACTOR, Range, Values
from cosim.search.series import preferred_values
from cosim.search.vary import Vary, between, check_count, parse_span, split_items
from netlists import sizing

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier

PARAMETER = "harvester.parameters."
STAGES = f"{PARAMETER}stages"
DESIGN_POWER = "harvester.design_input_dbm"
MODEL = "model."
"""What the parameters of a user's own system start with."""
_EDGE = 1e-4
_SPAN_DB = 20.0
_USUAL: dict[str, tuple[float, float]] = {
    "antennas": (1, 8),
    "height_m": (10, 120),
    "rate_bps_hz": (0.001, 20),
    "threshold_db": (-30, 40),
    "rician_k": (0, 100),
    "nakagami_m": (0.5, 20),
    "load_ohm": (100, 1e6),
    "design_input_dbm": (-35, 10),
    "temperature_c": (-40, 125),
    "converter": (0.01, 1),
    "voc_share": (0.2, 0.95),
    "hold_v": (0.05, 3),
    "limit_v": (0.05, 3),
}
# A converter is simulated for each of these, so they come from a series, as real parts do.
_SERIES: dict[str, tuple[float, ...]] = {
    "harvester.inductor_h": tuple(preferred_values("E3", 1e-8, 5e-2)),
    "harvester.output_v": (1.2, 1.5, 1.8, 2.1, 2.5, 3.0, 3.3, 3.6, 4.2, 5.0, 6.0),
}


def changes_harvester(name: str) -> bool:
    """Whether the harvester's curve depends on this key."""
    return name == "frequency_hz" or name.startswith(("harvester.", "waveform."))


def key_schema(scenario: Scenario, name: str) -> dict[str, Any]:
    """The type and limits of a numeric key, as in JSON Schema; empty for any other name."""
    if name.startswith(MODEL):
        own = scenario.settings().get(tuple(name.split(".")))
        is_number = isinstance(own, numbers.Real) and not isinstance(own, bool)
        return {"type": "integer" if isinstance(own, int) else "number"} if is_number else {}
    *path, last = name.split(".")
    section: Any = scenario
    for part in path:
        section = getattr(section, part, None)
    is_key = isinstance(section, BaseModel) and last in type(section).model_fields
    kind: type = type(section)
    return _field_schema(kind, last) if is_key and name != "system" else {}


@functools.cache
def _field_schema(section: type[BaseModel], key: str) -> dict[str, Any]:
    field = section.model_fields[key]
    annotated: Any = Annotated[field.annotation, field]
    schema = TypeAdapter(annotated).json_schema()
    kinds = schema.get("anyOf", [schema])
    return next((kind for kind in kinds if kind.get("type") in ("number", "integer")), {})


def _limits(schema: dict[str, Any]) -> tuple[float, float]:
    low = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf))
    return low, schema.get("maximum", schema.get("exclusiveMaximum", math.inf))


def _usual_range(name: str, schema: dict[str, Any], scenario: Scenario) -> tuple[float, float]:
    (least, most), hints = _limits(schema), scenario.search_hints()
    value = scenario.settings().get(tuple(name.split(".")))
    if name.startswith(MODEL):
        raise InputError(
            f"only you know the values of {name} for which your model holds: vary it as "
            f"{name.removeprefix(MODEL)}=low:high"
        )
    if usual := hints.ranges.get(name) or _USUAL.get(name.rpartition(".")[2]):
        own = [value] if isinstance(value, int | float) and value else []
        low, high = max(min([usual[0], *own]), least), min(max([usual[1], *own]), most)
        assumed = hints.assumptions.get(name)
        return low, assumed.high if assumed and max(own, default=low) <= assumed.high else high
    if (least, most) == (0, 1):
        return _EDGE * ("minimum" not in schema), 1 - _EDGE * ("maximum" not in schema)
    if isinstance(value, int | float) and re.search(r"_db[mi]?$", name):
        return max(value - _SPAN_DB, least), min(value + _SPAN_DB, most)
    if isinstance(value, int | float) and value > 0:
        return max(value / USUAL_FACTOR, least), min(value * USUAL_FACTOR, most)
    raise InputError(f"{name} has no usual range here: vary it as {name}=low:high")


def _suited(whole: Range, schema: dict[str, Any]) -> Range:
    """A key's range, on the scale that suits it."""
    name, low, high = whole.name, whole.low, whole.high
    if whole.choices:
        return whole
    if name in _SERIES:
        return Range.among(name, sorted({low, high, *(v for v in _SERIES[name] if low < v < high)}))
    if _limits(schema) == (0, 1) or (name.startswith(MODEL) and (low, high) == (0, 1)):
        # A share's range may be given as 0:1, although its ends are not allowed.
        low = _EDGE if low == 0 and "minimum" not in schema else low
        high = 1 - _EDGE if high == 1 and "maximum" not in schema else high
        if 0 < low < high < 1:
            return Range(name=name, low=low, high=high, scale="logit")
    return between(name, low, high) if low else Range(name=name, low=low, high=high)


def circuit_ranges(scenario: Scenario, rectifier: "Rectifier") -> Ranges:
    """The parameters that `cosim design` would choose."""
    return usual_ranges(rectifier.deck, rectifier.built_in, scenario.frequency_hz, {})[0]


def _about_parameters(rectifier: "Rectifier") -> str:
    if names := ", ".join(rectifier.deck.parameters):
        return f"The circuit's .params are {names}."
    return "The circuit has no .param: add one, as in .param l1=50n, and give the part {l1}."


def _group(word: str, scenario: Scenario, rectifier: "Rectifier") -> list[str]:
    """The keys for which `match` or `circuit` stands."""
    names = list(circuit_ranges(scenario, rectifier))
    if word == "match":
        if not (rectifier.built_in and (names := list(rectifier.built_in.match))):
            raise InputError(
                f"name the parts of {rectifier.name}'s match. {_about_parameters(rectifier)}"
            )
        return [PARAMETER + name for name in names]
    return [PARAMETER + name for name in names] + load_keys(scenario)


def load_keys(scenario: Scenario) -> list[str]:
    """The key that sets the rectifier's load, unless the converter does that by itself."""
    keys = scenario.harvester
    kind = kind_of(keys.converter)
    if kind == "charger" and not keys.hold_v:  # Its share is set by a pin.
        return []
    given = [
        f"harvester.{key}" for key in ("load_ohm", "voc_share", "hold_v") if getattr(keys, key)
    ]
    return given or [DESIGN_POWER] * (not keys.tracking and kind != "deck")


def _parameter_axis(name: str, span: str, scenario: Scenario, rectifier: "Rectifier") -> Range:
    short, deck, built_in = name.removeprefix(PARAMETER), rectifier.deck, rectifier.built_in
    usual = circuit_ranges(scenario, rectifier) if built_in else {}
    own = (sizing.literal_values(deck) | _parameters(scenario)).get(short)
    return replace(parameter_range(short, span, deck, built_in, usual, own), name=name)


def _parameters(scenario: Scenario) -> Values:
    return {name.lower(): value for name, value in scenario.harvester.parameters.items()}


def _model_parameters(scenario: Scenario) -> list[str]:
    return [key[1] for key in scenario.settings() if key[0] == "model"]


def _items(
    vary: Vary, scenario: Scenario, rectifier: "Rectifier | None"
) -> Iterator[tuple[str, str]]:
    """Each key's full name, and the range given for it."""
    for name, span in split_items(vary):
        own = _model_parameters(scenario)
        alike = [one for one in own if one.lower() == name.lower().removeprefix(MODEL)]
        if name.removeprefix(MODEL) in own or len(alike) == 1:
            yield MODEL + (alike[0] if len(alike) == 1 else name.removeprefix(MODEL)), span
            continue
        name = name.lower()
        if rectifier and name in rectifier.deck.parameters and not key_schema(scenario, name):
            yield PARAMETER + name, span
        elif name not in ("match", "circuit") and not name.startswith(PARAMETER):
            yield name, span
        elif rectifier is None:
            raise InputError(f"{name} needs a circuit, and this harvester is none")
        elif name.startswith(PARAMETER):
            yield name, span
        else:
            yield from ((key, "") for key in _group(name, scenario, rectifier))


def _refuse_key(name: str, scenario: Scenario, rectifier: "Rectifier | None") -> None:
    if name.startswith(("sweep.", "format_version")) or name == "input_dbm":
        raise InputError(f"{name} cannot be varied: each input power gets its own optimum")
    try:
        scenario.with_overrides({name: 1})
    except INPUT_ERRORS as error:
        if "not a known key" in str(error) or "not a parameter" in str(error):
            cause = str(error).removeprefix("override: ")
            if rectifier and "." not in name and "Did you mean" not in cause:
                cause = f"{name} is neither a key nor a .param. {_about_parameters(rectifier)}"
            if "." not in name and (own := _model_parameters(scenario)):
                cause = cause.rstrip(".") + f". The system's parameters are {', '.join(own)}"
            raise InputError(cause) from None
    raise InputError(f"{name} is not a number, so it cannot be varied: set it, and compare runs")


def _hardware_choices(name: str, scenario: Scenario) -> Sequence[float]:
    """The values that the converter can be set to, where those are few."""
    chip = CHARGERS.get(str(scenario.harvester.converter))
    if name == "harvester.output_v":
        low_v, high_v = chip.output_v if chip else (0, math.inf)
        return [volts for volts in _SERIES[name] if low_v <= volts <= high_v]
    return sorted(chip.shares or ()) if chip and name == "harvester.voc_share" else ()


def parse_vary(vary: Vary, scenario: Scenario, rectifier: "Rectifier | None") -> list[Range]:
    """An axis for each `key`, `key=low:high` or `key=first:last:step`, separated by commas."""
    spans: dict[str, str] = {}
    for name, span in _items(vary, scenario, rectifier):
        spans[name] = span or spans.get(name, "")
    check_count(len(spans), scenario.search_hints().example)
    axes = []
    for name, span in spans.items():
        if rectifier and name.startswith(PARAMETER):
            axes.append(_parameter_axis(name, span, scenario, rectifier))
        elif not (schema := key_schema(scenario, name)) or name == "format_version":
            _refuse_key(name, scenario, rectifier)
        elif span:
            # A user's parameter may be a real number whose default happens to be whole.
            is_real = name.startswith(MODEL) and not re.fullmatch(r"[-+\d\s:]+", span)
            whole = schema["type"] == "integer" and not is_real
            axes.append(_suited(parse_span(name, span, whole=whole), schema))
        elif choices := _hardware_choices(name, scenario):
            axes.append(Range.among(name, choices))
        else:
            low, high = _usual_range(name, schema, scenario)
            axes.append(
                _suited(between(name, low, high, whole=schema["type"] == "integer"), schema)
            )
    return axes


def own_values(axes: Sequence[Range], scenario: Scenario, rectifier: "Rectifier | None") -> Values:
    """The scenario's values, each moved into its range; the middle of that where it has none."""
    given: dict[str, Any] = {".".join(key): value for key, value in scenario.settings().items()}
    if rectifier and any(axis.name.startswith(PARAMETER) for axis in axes):
        matched = rectifier.parameters(scenario.frequency_hz, scenario.harvester.parameters)
        given |= {
            PARAMETER + n: v for n, v in (sizing.literal_values(rectifier.deck) | matched).items()
        }
    values = {}
    for axis in axes:
        value = given.get(axis.name)
        values[axis.name] = axis.clip(value) if isinstance(value, int | float) else axis.value(0.5)
    return values
