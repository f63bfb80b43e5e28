"""The scenario of a user's own `System`. Its parameters are the keys `model.NAME`."""

import difflib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, InstanceOf, model_validator

from cosim.outages.model import Sampling
from cosim.outages.sampled import SampledOutage
from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import Settings
from cosim.scenarios.sections import Key, KeyProblem
from link.systems.system import System


class OwnScenario(Scenario):
    """A system of your own, from ``--system FILE.py`` or ``Scenario(system=system)``."""

    system: InstanceOf[System] = Field(exclude=True)
    model: dict[str, Any] = Field(default_factory=dict)
    """Other values for the system's parameters, as `model.NAME`. A parameter may also go by its
    bare name."""

    @classmethod
    def merged_as_own(cls, settings: Settings, changes: Settings, places: dict[Key, str]) -> Self:
        """A parameter may also go by its bare name, unless that is a key of every scenario."""
        names = (settings | changes)[("system",)].parameters.keys() - cls.model_fields.keys()

        def in_full(keys: Mapping[Key, Any]) -> dict[Key, Any]:
            return {
                (*key[:-1], "model", key[-1])
                if key[:-1] in ((), ("sweep",)) and key[-1] in names
                else key: value
                for key, value in keys.items()
            }

        return super().merged_as_own(in_full(settings), in_full(changes), in_full(places))

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        known = self.system.parameters
        for name, value in self.model.items():
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"Did you mean model.{close[0]}?" if close else f"It has {list(known)}"
                raise KeyProblem(
                    f"model.{name}", f"is not a parameter of {self.system_name}. {hint}"
                )
            if isinstance(known[name], numbers.Real) and not isinstance(value, numbers.Real):
                raise KeyProblem(f"model.{name}", f"must be a number, got {str(value)[:60]}")
        return self

    @property
    def parameters(self) -> dict[str, Any]:
        """Every parameter's value. A whole number stays an integer, though sweeps hold floats."""
        values = dict(self.system.parameters)
        for name, value in self.model.items():
            is_whole = type(values[name]) is int and isinstance(value, float) and value.is_integer()
            values[name] = int(value) if is_whole else value
        return values

    def settings(self, *, exclude_defaults: bool = False) -> Settings:
        settings = super().settings(exclude_defaults=exclude_defaults)
        if exclude_defaults:
            return settings
        plain = (numbers.Real, str)
        return settings | {
            ("model", name): value
            for name, value in self.parameters.items()
            if isinstance(value, plain)
        }

    def build_model(self, sampling: Sampling) -> SampledOutage:
        return SampledOutage(self.system.with_parameters(**self.parameters), sampling)

    def describe(self) -> str:
        return f"The system {self.system_name}"

    def system_assumptions(self) -> Iterator[str]:
        if summary := (getattr(self.system.function, "__doc__", None) or "").strip():
            yield f"The model says of itself: {' '.join(summary.split(2 * chr(10))[0].split())}"
        yield "A block is in outage when its margin is under 1."
        for name, gains in self.system.gains.items():
            yield f"{name} is drawn anew in each block, apart from the other gains, as {gains!r}."


SCENARIO = OwnScenario
