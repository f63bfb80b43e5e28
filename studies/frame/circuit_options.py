"""The options of the commands that take a circuit."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cosim.errors import InputError

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from netlists import Antenna as MeasuredAntenna
    from studies.frame.run import Run


class EngineChoice(StrEnum):
    auto = "auto"
    ngspice = "ngspice"
    hb = "hb"


Circuit = Annotated[
    str,
    typer.Argument(
        metavar="CIRCUIT", help="A built-in's name, or a SPICE file with three or four ports."
    ),
]
Frequency = Annotated[
    float | None, typer.Option("--frequency-hz", metavar="F", help="The carrier, such as 900e6.")
]
Powers = Annotated[
    str | None,
    typer.Option("--input-dbm", metavar="LIST", help="Available power: a,b,c or first:last:step."),
]
Loads = Annotated[
    str | None, typer.Option("--load-ohm", metavar="LIST", help="The resistor on the output.")
]
Temperature = Annotated[
    float | None, typer.Option("--temperature-c", metavar="T", help="27, or the deck's own.")
]
Engine = Annotated[EngineChoice, typer.Option("--engine", case_sensitive=False, help="The solver.")]
Subckt = Annotated[
    str | None, typer.Option("--subckt", metavar="NAME", help="The subcircuit to use.")
]
Ports = Annotated[
    str | None,
    typer.Option(
        "--ports", metavar="NODES", help="Its ports, as RF,OUT,REF or as RF+,RF-,OUT+,OUT-."
    ),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Set a .param of the deck."),
]
SourceOhm = Annotated[
    str | None,
    typer.Option(
        "--source-ohm", metavar="Z", help="Source impedance, such as 30+45j; 50, or the deck's own."
    ),
]
Antenna = Annotated[
    Path | None,
    typer.Option("--antenna", metavar="FILE.s1p", help="A Touchstone file as the source."),
]
AntennaDc = Annotated[
    str | None,
    typer.Option(
        "--antenna-dc", metavar="open|short|R", help="The antenna at DC, if its file does not tell."
    ),
]
AntennaHarmonics = Annotated[
    str | None,
    typer.Option(
        "--antenna-harmonics",
        metavar="open|short|extend|R",
        help="The antenna beyond its file's band.",
    ),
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
    if not rectifier.built_in and (parts := rectifier.deck.bench.parts):
        run.summary.append(parts)
    return rectifier


def conditions(rectifier: "Rectifier", **given: Any) -> dict[str, Any]:
    """The options `given`, with the values of the deck's own bench for those that were left out."""
    return {name: rectifier.condition(name, value) for name, value in given.items()}


def choose_source(
    run: "Run",
    rectifier: "Rectifier",
    source_ohm: str | None,
    antenna: Path | None,
    antenna_dc: str | None,
    antenna_harmonics: str | None,
) -> "complex | MeasuredAntenna":
    """The source that the options describe, recorded in `run`."""
    import netlists

    beyond = {"antenna_dc": antenna_dc, "antenna_harmonics": antenna_harmonics}
    beyond = {name: value for name, value in beyond.items() if value is not None}
    if antenna is not None:
        if source_ohm is not None:
            raise InputError("give one of --source-ohm and --antenna")
        source = netlists.Antenna(antenna, antenna_dc, antenna_harmonics)
        run.read([antenna])
        run.settings |= {"antenna": str(antenna), **beyond}
        return source
    if beyond:
        raise InputError(f"--{min(beyond).replace('_', '-')} goes with --antenna")
    text = run.settings["source_ohm"] = source_ohm or f"{rectifier.source(None):.12g}"
    try:
        return complex(text.replace(" ", ""))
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
