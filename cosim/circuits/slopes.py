"""A search's slopes in a deck's parameters: from the adjoint, wherever the engine gives one."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from cosim.circuits.engine import Engine
from cosim.search.ranges import Array
from netlists.circuit import Circuit

if TYPE_CHECKING:
    from netlists.harmonic.adjoint import Adjoint
    from netlists.harmonic.gradients import Gradients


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
