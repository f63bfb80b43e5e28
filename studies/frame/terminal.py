"""Printing on a terminal whose encoding lacks some characters, such as Latin-1."""

import codecs
import io
import sys
import unicodedata

_SPELLINGS = {
    **{"Ω": "ohm", "µ": "u", "°": "deg", "±": "+/-", "×": "x", "·": "*", "≤": "<=", "≥": ">="},
    **{"−": "-", "–": "-", "⁻": "^-", "≈": "~", "→": "->", "“": '"', "”": '"', "’": "'"},
}


def _spelt(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        return name.split()[-1].lower()
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (plain or character.encode("ascii", "backslashreplace")).decode()


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelt, error.object[error.start : error.end])), error.end


def spell_for_terminal() -> None:
    """From now on, a character that cannot be printed is spelt out: `50 Ω` becomes `50 ohm`."""
    codecs.register_error("cosim-spell", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="cosim-spell")
