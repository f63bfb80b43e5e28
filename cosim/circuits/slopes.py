"""A search's slopes in a deck's parameters: from the adjoint, wherever the engine gives one."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from cosim.circuits.engine import Engine
from cosim.search.ranges import Array, Range
from netlists.circuit import Circuit

if TYPE_CHECKING:
    from netlists.harmonic.adjoint import Adjoint
    from netlists.harmonic.gradients import Gradients

# On a range's own scale. A device's table is good to a few digits only.
_PASSIVE_STEP, _DEVICE_STEP = 1e-6, 1e-3


def inwards(one: Range, value: float, step: float) -> float:
    """A `step` in the place of `value`, towards the middle of its range."""
    return step if one.place(value) < 0.5 else -step


def slope_step(one: Range, value: float, needs_tables: bool) -> tuple[float, float]:
    """The step by which a parameter's elements are differenced: in its value, and in its place."""
    step = inwards(one, value, _DEVICE_STEP if needs_tables else _PASSIVE_STEP)
    step /= one.width if one.scale == "log" else 1
    return one.value(one.place(value) + step) - value, step


class ParameterSlopes:
    """As `Gradients.slopes`, but none where the search has to take differences."""

    def __init__(
        self, engine: Engine, circuit_at: Callable[[Mapping[str, float]], Circuit]
    ) -> None:
        self._engine, self._circuit_at = engine, circuit_at
        self._gradients: Gradients | None = None

    def __call__(
        self,
        adjoints: "Sequence[Adjoint | None]",
        values: Mapping[str, float],
        steps: Mapping[str, float],
    ) -> Array | None:
        if len(known := [adjoint for adjoint in adjoints if adjoint]) < len(adjoints):
            return None
        from netlists.harmonic.gradients import Gradients, RewiredError

        self._gradients = self._gradients or Gradients(self._engine.balance, self._circuit_at)
        try:
            return self._gradients.slopes(known, values, steps)
        except RewiredError:
            return None
