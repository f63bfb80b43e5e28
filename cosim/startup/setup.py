"""What `settle` and `losses` share: a rectifier on its bench, and the converter behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Runner
from link.units import dbm_to_w
from netlists.steady.bench import Bench

if TYPE_CHECKING:
    from cosim.converters.base import Converter, Harvested
    from cosim.converters.chain import Chain

MOST_POWERS = 1000


@dataclass(frozen=True)
class Setup:
    engine: Engine
    bench: Bench
    """At the first power, with the output shorted."""
    input_dbm: list[float]
    attrs: dict[str, list]
    """The deck's `warnings` and `files`, for a DataFrame."""

    def at(self, input_dbm: float, load_ohm: float = 0.0) -> Bench:
        return replace(self.bench, input_w=float(dbm_to_w(input_dbm)), load_ohm=load_ohm)

    def design(self, converter: str | float | Path, **settings: Any) -> "tuple[Chain, Converter]":
        """The converter that a scenario with this rectifier and these `settings` would get."""
        from cosim.building.chain import Chain, design_converter

        chain = Chain(
            circuit=self.bench.circuit,
            frequency_hz=self.bench.frequency_hz,
            converter=converter,
            temperature_c=self.bench.temperature_c,
            source_ohm=self.bench.source_ohm,
            engine=self.engine.name,
            **settings,
        )
        self.attrs["files"] += chain.converter_files
        self.engine.runner.report("Designing the converter", 0)
        self.engine.prepare([self.bench])
        return chain, design_converter(chain, self.engine)

    def steady(self, converter: "Converter", input_dbm: float) -> "Harvested":
        """The chain's steady state, as a scenario's curve has it."""
        from cosim.building.chain import spot_checks

        return self.engine.checked(
            lambda engine: converter.harvest(engine.solver(), self.at(input_dbm)),
            lambda harvested: spot_checks([harvested]),
        )


def refuse_without(converter: object, **settings: float | None) -> None:
    """A converter's settings mean nothing for the rectifier alone."""
    given = [name for name, value in settings.items() if value is not None]
    if converter is None and given:
        raise InputError(f"{given[0]} needs a converter")


def set_up(
    circuit: str | Path | Rectifier,
    runner: Runner,
    *,
    frequency_hz: float,
    input_dbm: Values,
    load_ohm: float | None,
    converter: str | float | Path | None,
    temperature_c: float | None,
    parameters: Mapping[str, float] | None,
    source: Source,
    engine: str,
) -> Setup:
    """Check the arguments, which are those of `cosim.settle`, and load the circuit."""
    solver, powers_dbm = Engine(engine, runner), as_values("input_dbm", input_dbm)
    if load_ohm is None and converter is None:
        raise InputError("give load_ohm for the rectifier alone, or a converter such as boost")
    if load_ohm is not None and not 0 < load_ohm <= 1e12:
        raise InputError(f"load_ohm must be positive and at most 1e12, got {load_ohm:g}")
    if len(powers_dbm) > MOST_POWERS:
        raise InputError(f"input_dbm has {len(powers_dbm):,} values; the limit is {MOST_POWERS:,}")
    if outside := [dbm for dbm in powers_dbm if not -120 <= dbm <= 60]:
        raise InputError(f"input_dbm must be from -120 to 60, got {outside[0]:g}")
    rectifier = Rectifier.of(circuit, runner)
    bench = Bench(
        circuit=rectifier.circuit(frequency_hz, parameters),
        frequency_hz=float(frequency_hz),
        input_w=float(dbm_to_w(powers_dbm[0])),
        load_ohm=0.0,
        source_ohm=rectifier.source(source),
        temperature_c=float(rectifier.condition("temperature_c", temperature_c)),
    )
    powers_w = dbm_to_w(powers_dbm).tolist()
    resistor = replace(bench, load_ohm=0.0 if converter else load_ohm or 0.0)
    check_antenna([replace(resistor, input_w=power_w) for power_w in powers_w], solver)
    attrs: dict[str, list] = {
        "warnings": list(bench.circuit.warnings),
        "files": list(rectifier.deck.files),
    }
    return Setup(solver, bench, powers_dbm, attrs)
