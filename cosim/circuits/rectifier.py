"""A rectifier as users name it: a file, which is never altered, or a built-in, which is matched."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cosim.circuits.engine import Engine
from cosim.errors import InputError
from cosim.runner import Runner
from netlists import builtin, sizing
from netlists.circuit import Circuit
from netlists.steady.bench import Bench

_MATCHED_HZ = (1e6, 30e9)


def _checked_hz(frequency_hz: float) -> float:
    if not _MATCHED_HZ[0] <= frequency_hz <= _MATCHED_HZ[1]:
        raise InputError(
            f"frequency_hz is {frequency_hz:g}, and a built-in is matched from 1 MHz to 30 GHz; "
            "900 MHz is written 900e6"
        )
    return frequency_hz


class Rectifier:
    """A built-in's name or a SPICE file, with `subckt` and `ports` as for `netlists.load_deck`."""

    def __init__(
        self,
        source: str | Path,
        *,
        subckt: str | None = None,
        ports: Sequence[str] | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.built_in = builtin.built_in(source)
        self.deck = builtin.load_deck(source, subckt=subckt, ports=ports)
        self.name = str(source).lower() if self.built_in else self.deck.name
        self._engine = Engine("auto", runner or Runner())
        self._matched = functools.cache(self._match)

    @classmethod
    def of(cls, circuit: "str | Path | Rectifier", runner: Runner) -> "Rectifier":
        """`circuit` itself, or the rectifier that it names."""
        return circuit if isinstance(circuit, Rectifier) else cls(circuit, runner=runner)

    def parameters(self, frequency_hz: float, given: Mapping[str, float]) -> dict[str, float]:
        """`given`, over the values that suit a built-in to the frequency, part and stage count."""
        given = {name.lower(): float(value) for name, value in given.items()}
        if self.built_in is None:
            return given
        builtin.check_choices(given)
        sizes = {*self.built_in.match, *self.built_in.devices}
        if sizes and sizes <= given.keys():  # Nothing is left to match.
            return self.built_in.at_frequency(self.deck, _checked_hz(frequency_hz)) | given
        choices = tuple((name, given[name]) for name in ("part", "stages") if name in given)
        matched = self._matched(float(frequency_hz), choices)
        return {name: value for name, value in matched.items() if name != sizing.LOAD} | given

    def circuit(
        self, frequency_hz: float, parameters: Mapping[str, float] | None = None
    ) -> Circuit:
        """The circuit to use at `frequency_hz`."""
        return self.deck.circuit(self.parameters(frequency_hz, parameters or {}))

    def _match(
        self, frequency_hz: float, choices: tuple[tuple[str, float], ...]
    ) -> dict[str, float]:
        """The match for the best load at -12 dBm. Another stage count gets new widths too."""
        assert self.built_in is not None
        own = sizing.literal_values(self.deck)
        fixed = self.built_in.at_frequency(self.deck, _checked_hz(frequency_hz)) | dict(choices)
        if all(own.get(name) == value for name, value in fixed.items()):
            return {}
        if not self.built_in.match:
            return fixed
        sizes = self.built_in.sizes(self.deck, frequency_hz)
        if fixed.get("stages", own.get("stages")) == own.get("stages"):
            sizes = {
                name: size for name, size in sizes.items() if name not in self.built_in.devices
            }
        power_w = builtin.DESIGN_INPUT_W
        bench = Bench(
            circuit=self.deck.circuit(fixed), frequency_hz=frequency_hz, input_w=power_w, load_ohm=1
        )
        goal = sizing.Goal(bench=bench, input_w=(power_w,), weights=(1,), stress_w=power_w)
        return self.optimise(self._engine, goal, sizes, fixed).values

    def optimise(
        self,
        engine: Engine,
        goal: sizing.Goal,
        sizes: Mapping[str, sizing.Size],
        fixed: Mapping[str, float],
    ) -> sizing.Sized:
        """`netlists.sizing.optimise` on this deck, through the cache."""

        def search() -> dict[str, np.ndarray]:
            engine.runner.report(f"Sizing {self.name}", 0)
            sized = sizing.optimise(self.deck, goal, sizes, fixed, engine.solver())
            values = {f"value {name}": np.array(value) for name, value in sized.values.items()}
            return values | {"score": np.array([sized.pce, sized.stress])}

        key = f"sized {engine.name} {self.deck.text({})} {goal!r} {sizes!r} {fixed!r}"
        found = engine.runner.remember(key, search)
        values = {name.removeprefix("value "): float(v) for name, v in found.items() if " " in name}
        return sizing.Sized(values, *found["score"].tolist())
