"""The `[sweep]` section: the input powers, and any other numeric keys to step through."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from cosim.errors import InputError
from cosim.lists import MAX_LIST_LENGTH, parse_list
from cosim.scenarios.reading import KeyProblem, Section, flatten
from link.units import dbm_to_w

INPUT_KEY = ("sweep", "input_dbm")
POWER_AXIS = "source.power_dbm"
DEFAULT_INPUT_DBM = tuple(parse_list("-28:-8:0.5").tolist())


def _numbers(value: Any) -> tuple[float, ...]:
    value = parse_list(value) if isinstance(value, str) else value
    items = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not 0 < len(items) <= MAX_LIST_LENGTH:
        raise InputError(f"must hold 1 to {MAX_LIST_LENGTH:,} values, got {len(items)}")
    try:
        numbers = tuple(float(item) for item in items if not isinstance(item, bool))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) < len(items) or not np.isfinite(numbers).all():
        raise InputError("must hold only finite numbers")
    return numbers


def axes_in(section: Mapping[str, Any]) -> dict[str, tuple[float, ...]]:
    """The values of each key but `input_dbm` in a `[sweep]` section as it was written."""
    axes = {}
    for key, value in flatten(section):
        if (name := ".".join(key).removeprefix("axes.")) != "input_dbm":
            try:
                axes[name] = _numbers(value)
            except InputError as error:
                raise KeyProblem(name, f"is not a list of numbers: {error}") from None
    return axes


class SweepSection(Section):
    """The input powers, and any other numeric keys to step through.

    Write another key under its full name, as in ``relay.height_m = "10:100:5"``. A list is
    ``"a,b,c"``, ``"first:last:step"`` or a TOML array, of up to 100,000 values. Both ends of a
    range are included, so its last step may be a short one. At most two axes may have several
    values, and the input power is one of them unless it has a single value. A sweep takes up to
    20,000 settings beside the power, a million rows and 100 different circuits.
    """

    input_dbm: tuple[float, ...] = DEFAULT_INPUT_DBM
    """The mean RF powers available at each of the harvester's antennas, in dBm, with line of sight
    and before shadowing. Where the source's power is given, they follow from it."""
    axes: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The values of the other swept keys, by their dotted names. In a file they stand directly in
    `[sweep]`."""

    @model_validator(mode="before")
    @classmethod
    def _gather_axes(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        return {key: data[key] for key in data if key == "input_dbm"} | {"axes": axes_in(data)}

    @field_validator("input_dbm", mode="before")
    @classmethod
    def _in_range(cls, value: Any) -> tuple[float, ...]:
        values = _numbers(value)
        if not -200 <= min(values) <= max(values) <= 100:
            raise InputError("must lie between -200 and 100 dBm")
        return values

    @property
    def input_w(self) -> NDArray[np.float64]:
        return dbm_to_w(self.input_dbm)

    @property
    def other_axes(self) -> dict[str, tuple[float, ...]]:
        """The axes that change more than the input power."""
        return {name: values for name, values in self.axes.items() if name != POWER_AXIS}
