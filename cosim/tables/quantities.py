"""The quantities that a table's headers may name, and their units."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from link.units import dbm_to_w

Units = Mapping[str, float | Callable[[np.ndarray], np.ndarray]]
"""For each unit in lower case, the factor or function that gives SI. The first is the one that
messages suggest, and `""` allows a bare header."""
POWER: Units = {
    "dbm": dbm_to_w,
    "dbw": lambda dbw: dbm_to_w(dbw + 30),
    **{"w": 1, "mw": 1e-3, "uw": 1e-6, "nw": 1e-9, "pw": 1e-12},
    "minusdbm": lambda db: dbm_to_w(-db if (db > 0).sum() > (db < 0).sum() else db),
}
FREQUENCY: Units = {"mhz": 1e6, "hz": 1, "khz": 1e3, "ghz": 1e9}
RESISTANCE: Units = {"ohm": 1, "kohm": 1e3, "megohm": 1e6}
VOLTAGE: Units = {"v": 1, "mv": 1e-3, "uv": 1e-6}
CURRENT: Units = {"ua": 1e-6, "a": 1, "ma": 1e-3, "na": 1e-9, "pa": 1e-12}
TIME: Units = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
RATIO: Units = {"percent": 0.01, "fraction": 1, "": 1}

_SYMBOLS = {"μ": "u", "ω": "ohm", "%": "percent", "η": "eta", "°": "deg"}
_SPELT_OUT = {
    r"(?<=ohm)s$": "",
    r"(?<=.)volts?$": "v",
    r"watts?$": "w",
    r"(?<=.)amp(ere)?s?$": lambda found: found[0] if found.string.endswith("stamp") else "a",
    r"pct$": "percent",
    r"milli(?=[vwa]$)": "m",
    r"micro(?=[vwa]$)": "u",
    r"kilo(?=ohm$)": "k",
    r"mega(?=ohm$)": "meg",
}
_IN_A_UNIT = re.compile(r"(\w\w +|[(\[])in +[^\s(\[]", re.I)


def _plain(text: str) -> str:
    text = re.sub(r"M(?=\s*(Ω|Ω|[Oo]hm|OHM))", "meg", text)
    text = re.sub(r"(?<=[(\[/])\s*[-−–]\s*(?=db)", "minus", text, flags=re.I)
    return unicodedata.normalize("NFKC", text).casefold().translate(str.maketrans(_SYMBOLS))


@functools.lru_cache(maxsize=4096)
def squeeze(text: str) -> str:
    """A header or a unit without its case, spaces or punctuation, and with symbols as letters."""
    text = re.sub(r"[\W_]", "", _plain(text))
    for pattern, short in _SPELT_OUT.items():
        text = re.sub(pattern, short, text)  # type: ignore[call-overload]
    return text


def has_word(text: str, pattern: str) -> bool:
    """Whether `pattern` matches whole words of `text`, which digits and `camelCase` also part."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    words = " ".join(re.findall(r"[^\W\d_]+", _plain(spaced)))
    return bool(pattern and re.search(rf"\b(?:{pattern})\b", words))


@dataclass(frozen=True, eq=False)
class Column:
    """A quantity to look for. Its header is one of its stems followed by one of its units."""

    name: str
    """Its name in the result, which ends in its SI unit: `input_w`."""
    stems: str
    """A regular expression for the header without its unit, as `squeeze` leaves it."""
    units: Units
    loose_stems: str = ""
    """Stems that count only where no header has one of `stems`."""
    signs: str = ""
    """For a quantity that is assumed where the table lacks it: words that show that a column
    which is not understood may hold it."""

    def unit_of(self, header: str, *, loose: bool = False) -> str | None:
        """The unit in which `header` gives this quantity, if it does."""
        stems = self.loose_stems if loose else self.stems
        # `Voltage in mV` gives a unit, but `Vin (mV)` and `R_in_ohm` are those of the input.
        is_input = self.units.keys() & {"v", "a", "ohm"} and not _IN_A_UNIT.search(header)
        pattern = f"(?:{stems}){'' if is_input else '(?:in(?=.))?'}(?P<unit>{'|'.join(self.units)})"
        found = stems and re.fullmatch(pattern, squeeze(header))
        return found["unit"] if found else None

    def is_stem(self, header: str) -> bool:
        """Whether `header` names this quantity and no unit."""
        return bool(re.fullmatch(self.stems, squeeze(header)))

    def has_stem(self, header: str) -> bool:
        """Whether `header` names this quantity, with any unit or with none."""
        return self.is_stem(header) or self.is_stem(
            re.sub(r"[(\[].*|[_ /][a-zA-Z]{1,3}$", "", header)
        )

    def named(self, unit: str | None = None) -> str:
        """How an option names this quantity in `unit`, or in the usual one: `input_dbm`."""
        unit = next(iter(self.units)) if unit is None else unit
        base, _, own = self.name.rpartition("_")
        return f"{base if base and own in self.units else self.name}_{unit}".rstrip("_")
