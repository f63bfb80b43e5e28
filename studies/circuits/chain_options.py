"""The options that `cosim settle` and `cosim losses` share."""

from typing import Annotated

import typer

from cosim.errors import InputError

Converter = Annotated[
    str | None,
    typer.Option(
        "--converter",
        metavar="NAME",
        help="Simulate the whole chain: boost, timer, bq25504, bq25570, aem30940, an efficiency "
        "or a file.",
    ),
]
VocShare = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Hold the input at this share of the open-circuit voltage."),
]
HoldVoltage = Annotated[
    float | None, typer.Option("--hold-v", metavar="V", help="Hold the input at this voltage.")
]
LimitVoltage = Annotated[
    float | None,
    typer.Option("--limit-v", metavar="V", help="The highest input of the boost converter."),
]
ControllerPower = Annotated[
    float | None,
    typer.Option("--controller-w", metavar="P", help="What the converter draws at all times."),
]
OutputVoltage = Annotated[
    float | None,
    typer.Option("--output-v", metavar="V", help="The converter's output; 5 by default."),
]
Inductor = Annotated[
    float | None,
    typer.Option("--inductor-h", metavar="L", help="The converter's inductor; 100e-6 by default."),
]


def converter_settings(converter: str | None, **given: float | None) -> dict:
    """The converter and those of its options that were given. Without one, none may be."""
    given = {name: value for name, value in given.items() if value is not None}
    if converter is None and given:
        raise InputError(
            f"--{next(iter(given)).replace('_', '-')} needs --converter, such as boost"
        )
    return {"converter": converter, **given}
