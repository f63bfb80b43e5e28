"""The options that `cosim settle` and `cosim losses` share."""

from enum import StrEnum
from typing import Annotated

import typer

from cosim.errors import InputError


class ConverterChoice(StrEnum):
    boost = "boost"


Converter = Annotated[
    ConverterChoice | None,
    typer.Option("--converter", case_sensitive=False, help="Simulate the whole chain."),
]
OutputVoltage = Annotated[
    float | None,
    typer.Option("--output-v", metavar="V", help="The converter's output; 5 by default."),
]
Inductor = Annotated[
    float | None,
    typer.Option("--inductor-h", metavar="L", help="The converter's inductor; 100e-6 by default."),
]


def converter_settings(converter: ConverterChoice | None, **given: float | None) -> dict:
    """The converter and those of its options that were given. Without one, none may be."""
    given = {name: value for name, value in given.items() if value is not None}
    if converter is None and given:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} needs --converter boost")
    return {"converter": converter and converter.value, **given}
