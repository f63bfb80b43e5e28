"""The rectifiers that ship with the product, and loading a circuit by name or by path."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path

from netlists.circuit import Circuit
from netlists.loader.deck import Deck, read_deck

_FOLDER = Path(__file__).parent / "circuits"
BUILT_IN = ("tg-dickson", "doubler")


def load_deck(
    source: str | Path, *, subckt: str | None = None, ports: Sequence[str] | None = None
) -> Deck:
    """The deck of a built-in, or of a SPICE file. See `read_deck` for `subckt` and `ports`."""
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return read_deck(_FOLDER / f"{source.lower()}.cir", subckt=subckt, ports=ports)
    path = Path(source)
    if not path.suffix and not path.exists():
        close = difflib.get_close_matches(path.name.lower(), BUILT_IN, 1)
        hint = f"did you mean {close[0]}?" if close else f"the built-ins are {', '.join(BUILT_IN)}"
        raise ValueError(f"`{source}` is neither a file nor a built-in circuit; {hint}")
    return read_deck(path, subckt=subckt, ports=ports)


def load_circuit(
    source: str | Path,
    *,
    subckt: str | None = None,
    ports: Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Circuit:
    """The flat circuit of a built-in or a SPICE file, with `parameters` in place of its own."""
    return load_deck(source, subckt=subckt, ports=ports).circuit(parameters)
