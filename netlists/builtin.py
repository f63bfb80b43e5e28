"""The rectifiers that ship with the product, and loading a circuit by name or by path."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netlists.circuit import Circuit
from netlists.errors import InputError
from netlists.loader.deck import Deck, read_deck
from netlists.sizing import literal_values
from netlists.syntax import number

FOLDER = Path(__file__).parent / "circuits"
DESIGN_INPUT_W = 10**-4.2
"""-12 dBm, at which the built-ins are matched."""
MOST_STAGES = 8
_BALUN = ("c_match", "l_match", "l_tank", "c_tank")
PARTS = {"sms7630": 7630.0, "sms7621": 7621.0, "hsms285x": 2850.0, "hsms282x": 2820.0}


@dataclass(frozen=True)
class BuiltIn:
    """A deck in `circuits/`, and which of its parameters a design may choose."""

    file: str
    match: tuple[str, ...] = ("l_match", "c_match", "c_in")
    """Empty for a deck that follows its `frequency` by formulas of its own."""
    devices: tuple[str, ...] = ()
    """The transistors' widths and biases."""
    preset: Mapping[str, float] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.file}.cir"

    @property
    def load_ohm(self) -> float:
        """The load that the file's values were chosen for."""
        return number(self.path.read_text("utf-8").partition("r_load=")[2].split()[0])

    def at_frequency(self, deck: Deck, frequency_hz: float) -> dict[str, float]:
        """The parameters that follow the frequency by rule: capacitors grow as it falls."""
        own = literal_values(deck)
        growth = max(1.0, own["frequency"] / frequency_hz)
        storage: dict[str, float] = {
            name: own[name] * growth for name in ("c_pump", "c_out") if name in own
        }
        return {"frequency": frequency_hz, **storage, **self.preset}


_SCHOTTKY = {
    "half-wave": BuiltIn("half-wave", ("l_match", "c_match")),
    "doubler": BuiltIn("doubler"),
    "greinacher": BuiltIn("greinacher"),
    "board": BuiltIn("board", match=()),
}
BUILT_IN = {
    "tg-dickson": BuiltIn("tg-dickson", devices=("w_n", "w_p")),
    "dickson": BuiltIn("dickson", devices=("w_n",)),
    "cross-coupled": BuiltIn("cross-coupled", _BALUN, ("w_n", "w_p")),
    "tuned-bridge": BuiltIn(
        "tuned-bridge", (*_BALUN, "l_series"), ("w_n", "w_p", "bias_n", "bias_p")
    ),
    **_SCHOTTKY,
    **{
        f"{name}-{part}": BuiltIn(entry.file, entry.match, preset={"part": code})
        for name, entry in _SCHOTTKY.items()
        for part, code in PARTS.items()
    },
}


def built_in(source: str | Path) -> BuiltIn | None:
    """The built-in of that name. A `Path` is always a file."""
    return BUILT_IN.get(source.lower()) if isinstance(source, str) else None


def check_choices(parameters: Mapping[str, float]) -> None:
    """Refuse values that a built-in's deck would read as something else."""
    for name, allowed in [("stages", range(1, MOST_STAGES + 1)), ("part", PARTS.values())]:
        if name in parameters and parameters[name] not in allowed:
            choices = ", ".join(f"{value:g}" for value in allowed)
            raise InputError(f"{name} must be one of {choices}, got {parameters[name]:g}")
    for name, value in parameters.items():
        if value < 0 or (value == 0 and not name.startswith("c_")):
            raise InputError(f"{name} must be positive, got {value:g}")


def load_deck(
    source: str | Path, *, subckt: str | None = None, ports: Sequence[str] | None = None
) -> Deck:
    """The deck of a built-in, or of a SPICE file. See `read_deck` for `subckt` and `ports`."""
    entry = built_in(source)
    path = entry.path if entry else Path(source)
    if not path.suffix and not path.exists():
        close = difflib.get_close_matches(path.name.lower(), BUILT_IN, 1)
        hint = f"did you mean {close[0]}?" if close else f"the built-ins are {', '.join(BUILT_IN)}"
        raise InputError(f"`{source}` is neither a file nor a built-in circuit; {hint}")
    return read_deck(path, subckt=subckt, ports=ports)


def load_circuit(
    source: str | Path,
    *,
    subckt: str | None = None,
    ports: Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Circuit:
    """The flat circuit of a file or a built-in, as written but for `parameters`.

    `cosim.Rectifier` also matches a built-in for the frequency in use.
    """
    parameters = {name.lower(): value for name, value in (parameters or {}).items()}
    if entry := built_in(source):
        parameters = {**entry.preset, **parameters}
        check_choices(parameters)
    return load_deck(source, subckt=subckt, ports=ports).circuit(parameters)
