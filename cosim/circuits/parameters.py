"""A deck's parameters as ranges: which a design may choose, and between what values."""

import math
from collections.abc import Mapping

from scipy.constants import speed_of_light

from cosim.errors import InputError
from cosim.search.ranges import Range
from cosim.search.series import in_series, preferred_values
from cosim.search.vary import Vary, check_count, parse_span, split_items
from netlists.builtin import MOST_STAGES, PARTS, BuiltIn
from netlists.loader.deck import Deck
from netlists.sizing import LOAD, free_parameters, line_sizes, literal_values, part_values

Ranges = dict[str, Range]
STAGES = "stages"
USUAL_LOAD_OHM = 1e4
# 124 nH at 900 MHz: a larger coil of this Q would be near its self-resonance.
_LARGEST_COIL_OHM = 700.0
_SMALLEST_SOLD = {"l": 0.5e-9, "c": 0.1e-12, "r": 0.1}
NARROWEST_M = 0.2e-3
"""The finest track that any board house etches."""
_LONGEST_M = 0.2


def _logarithmic(name: str, low: float, high: float, knee: float = 0.0) -> Range:
    return Range(name=name, low=low, high=high, scale="log", knee=knee)


def load_range(built_in: BuiltIn | None) -> Range:
    return _logarithmic(LOAD, 50 if built_in else 10, 1e8)


def coil_range(name: str, frequency_hz: float) -> Range:
    omega = 2 * math.pi * frequency_hz
    return _logarithmic(name, 1 / omega, _LARGEST_COIL_OHM / omega)


def _buildable(deck: Deck, given: Mapping[str, float], name: str, frequency_hz: float) -> Range:
    """About its own value, and no further than the part can be made or its model holds."""
    whole, own = Range.around(name, given[name]), given[name]
    low, high = whole.low, whole.high
    if (part := part_values(deck, given, [name]).get(name)) and part[0] == "l":
        high = min(high, coil_range(name, frequency_hz).high / part[1])
    elif sizes := line_sizes(deck, given, name):
        by_length = sizes & {"l", "td", "nl"}
        low, high = (own / 10, own * 10) if by_length else (own / 3, own * 3)
        if own < _LONGEST_M and sizes <= {"l", "w", "w1", "w2", "w3"}:  # It is in metres.
            low, high = max(low, NARROWEST_M), min(high, speed_of_light / frequency_hz / 2)
    return _logarithmic(name, min(low, own), max(high, own))


def in_standard_values(
    deck: Deck, ranges: Ranges, held: Mapping[str, float], series: str, vary: Vary | None = None
) -> Ranges:
    """With each part's value from `series`, and no smaller than is sold unless `vary` says so."""
    preferred_values(series, 1, 1)  # An unknown series is refused even where no part takes it.
    spanned = {name.lower() for name, span in split_items(vary or "") if span}
    free = [name for name, one in ranges.items() if name != LOAD and not one.choices]
    values = {n: v for n, v in held.items() if n != LOAD} | {n: ranges[n].value(0.5) for n in free}
    return ranges | {
        name: in_series(
            ranges[name], series, _SMALLEST_SOLD[kind] / unit * (name not in spanned), unit
        )
        for name, (kind, unit) in part_values(deck, values, free).items()
    }


def built_in_ranges(built_in: BuiltIn, frequency_hz: float) -> Ranges:
    """Those of its match and its devices."""
    omega, ranges = 2 * math.pi * frequency_hz, []
    for name in built_in.match:
        if name.startswith("l"):
            ranges.append(coil_range(name, frequency_hz))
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
    given = {name: value for name, value in held.items() if name != LOAD}
    free, facts = free_parameters(deck, given)
    return {name: _buildable(deck, given | free, name, frequency_hz) for name in free}, facts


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
