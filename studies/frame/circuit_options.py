"""The options of the commands that take a circuit."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from studies.frame.run import Run


class EngineChoice(StrEnum):
    auto = "auto"
    ngspice = "ngspice"
    hb = "hb"


Circuit = Annotated[
    str,
    typer.Argument(
        metavar="CIRCUIT", help="A built-in's name, or a SPICE file with a three-port .subckt."
    ),
]
Frequency = Annotated[
    float, typer.Option("--frequency-hz", metavar="F", help="The carrier, such as 900e6.")
]
Powers = Annotated[
    str,
    typer.Option("--input-dbm", metavar="LIST", help="Available power: a,b,c or first:last:step."),
]
Temperature = Annotated[float, typer.Option("--temperature-c", metavar="T")]
Engine = Annotated[EngineChoice, typer.Option("--engine", case_sensitive=False, help="The solver.")]
Subckt = Annotated[
    str | None, typer.Option("--subckt", metavar="NAME", help="The subcircuit to use.")
]
Ports = Annotated[
    str | None,
    typer.Option("--ports", metavar="RF,OUT,REF", help="Its ports, if in another order."),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Set a .param of the deck."),
]
SourceOhm = Annotated[
    str | None,
    typer.Option(
        "--source-ohm", metavar="Z", help="Source impedance, such as 30+45j; 50 by default."
    ),
]
Antenna = Annotated[
    Path | None,
    typer.Option("--antenna", metavar="FILE.s1p", help="A Touchstone file as the source."),
]


def open_rectifier(run: "Run", circuit: str, subckt: str | None, ports: str | None) -> "Rectifier":
    """Load the circuit, and record its files and ngspice's version in `run`."""
    import netlists
    from cosim.circuits.rectifier import Rectifier

    rectifier = Rectifier(
        circuit, subckt=subckt, ports=ports.split(",") if ports else None, runner=run.runner
    )
    run.read(rectifier.deck.files)
    run.versions["ngspice"] = netlists.ngspice_version()
    run.settings |= {"circuit": circuit, "subckt": rectifier.deck.name}
    return rectifier


def choose_source(run: "Run", source_ohm: str | None, antenna: Path | None) -> complex | Path:
    if antenna is not None:
        if source_ohm is not None:
            raise InputError("give one of --source-ohm and --antenna")
        if antenna.is_file():
            run.read([antenna])
        run.settings["antenna"] = str(antenna)
        return antenna
    run.settings["source_ohm"] = source_ohm or "50"
    try:
        return complex((source_ohm or "50").replace(" ", ""))
    except ValueError:
        raise InputError(
            f"--source-ohm takes a number such as 50 or 30+45j, got {source_ohm!r}"
        ) from None


def split_parameters(texts: list[str] | None) -> dict[str, str]:
    """The text after `=` in each `--param`, by name."""
    found = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.lower().partition("="))
        if not name or not value or name in found:
            raise InputError(f"--param takes NAME=VALUE, once for each name; got {text!r}")
        found[name] = value
    return found


def single_parameters(texts: list[str] | None) -> dict[str, float]:
    """Each `--param`, where a command takes one value and no list."""
    from cosim.lists import as_values

    found = {name: as_values(name, text) for name, text in split_parameters(texts).items()}
    if lists := [name for name, values in found.items() if len(values) > 1]:
        raise InputError(f"this command takes one value for --param {lists[0]}")
    return {name: values[0] for name, values in found.items()}
