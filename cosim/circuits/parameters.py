"""A deck's parameters as ranges: which a design may choose, and between what values."""

import math
from collections.abc import Mapping

from cosim.errors import InputError
from cosim.search.ranges import Range
from cosim.search.vary import Vary, check_count, parse_span, split_items
from netlists.builtin import MOST_STAGES, PARTS, BuiltIn
from netlists.loader.deck import Deck
from netlists.sizing import LOAD, free_parameters, literal_values

Ranges = dict[str, Range]
STAGES = "stages"
USUAL_LOAD_OHM = 1e4
# 124 nH at 900 MHz: a larger coil of this Q would be near its self-resonance.
_LARGEST_COIL_OHM = 700.0


def _logarithmic(name: str, low: float, high: float, knee: float = 0.0) -> Range:
    return Range(name=name, low=low, high=high, scale="log", knee=knee)


def load_range(built_in: BuiltIn | None) -> Range:
    return _logarithmic(LOAD, 50 if built_in else 10, 1e8)


def built_in_ranges(built_in: BuiltIn, frequency_hz: float) -> Ranges:
    """Those of its match and its devices."""
    omega, ranges = 2 * math.pi * frequency_hz, []
    for name in built_in.match:
        if name.startswith("l"):
            ranges.append(_logarithmic(name, 1 / omega, _LARGEST_COIL_OHM / omega))
        else:
            knee_ohm = {"c_in": 50, "c_tank": 5000}.get(name, 2000)
            ranges.append(_logarithmic(name, 0, 1 / omega, 1 / (omega * knee_ohm)))
    for name in built_in.devices:
        ranges.append(
            _logarithmic(name, *((1e-6, 2e-3) if name.startswith("w_") else (0.01, 0.49)))
        )
    return {one.name: one for one in ranges}


def usual_ranges(
    deck: Deck, built_in: BuiltIn | None, frequency_hz: float, held: Mapping[str, float]
) -> tuple[Ranges, list[str]]:
    """What a design chooses unless it is told, and the parameters that are left as facts."""
    if built_in:
        ranges = built_in_ranges(built_in, frequency_hz)
        return {name: one for name, one in ranges.items() if name not in held}, []
    free, facts = free_parameters(deck, {n: value for n, value in held.items() if n != LOAD})
    return {name: Range.around(name, value) for name, value in free.items()}, facts


def starting_values(deck: Deck, built_in: BuiltIn | None, frequency_hz: float) -> dict[str, float]:
    """The deck's own values and a load. A built-in's match is scaled to the frequency."""
    own = literal_values(deck)
    if built_in is None:
        return own | {LOAD: USUAL_LOAD_OHM}
    scale = own["frequency"] / frequency_hz
    return own | {name: own[name] * scale for name in built_in.match} | {LOAD: built_in.load_ohm}


def parameter_range(
    name: str, span: str, deck: Deck, built_in: BuiltIn | None, usual: Ranges, own: float | None
) -> Range:
    """The range of one `.param`: that of `span`, or the `usual` one, or about its `own` value."""
    if name not in usual:
        deck.check_parameters({name: 1.0})
    if built_in and name == "part":
        return Range.among(name, sorted(PARTS.values()))
    if name == STAGES and (span or built_in):
        return parse_span(name, span or f"1:{MOST_STAGES}", whole=True)
    if span:
        return parse_span(name, span)
    if name in usual:
        return usual[name]
    if own is None or own <= 0:
        raise InputError(f"{name} is not a positive number in the deck; vary it as {name}=low:high")
    return Range.around(name, own)


def parameter_ranges(
    vary: Vary, deck: Deck, built_in: BuiltIn | None, usual: Ranges, own: Mapping[str, float]
) -> Ranges:
    """As `parameter_range`, for each item of `vary`."""
    spans = {name.lower(): span for name, span in split_items(vary)}
    check_count(len(spans), "a .param of the deck")
    return {
        name: parameter_range(name, span, deck, built_in, usual, own.get(name))
        for name, span in spans.items()
    }


def within(ranges: Ranges, values: Mapping[str, float]) -> dict[str, float]:
    """Each range's value, moved into it; its middle where `values` has none."""
    return {
        name: one.clip(values[name]) if name in values else one.value(0.5)
        for name, one in ranges.items()
    }


def restaged(values: Mapping[str, float], growth: float) -> dict[str, float]:
    """For `growth` times the stages. With narrower transistors the match sees about what it did."""

    def factor(key: str) -> float:
        name = key.rpartition(".")[2]
        return growth**2 if name == LOAD else 1 / growth if name.startswith("w_") else 1

    return {key: value * factor(key) for key, value in values.items()}
