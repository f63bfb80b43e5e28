"""The bench of a function that works at one point."""

from collections.abc import Mapping

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import as_value
from link.units import dbm_to_w
from netlists.steady.bench import Bench


def single_bench(
    rectifier: Rectifier,
    engine: Engine,
    frequency_hz: float | None,
    input_dbm: float | None,
    load_ohm: float | None,
    temperature_c: float | None,
    parameters: Mapping[str, float] | None,
    source: Source,
) -> Bench:
    """With the deck's own values for those that are left out, and its antenna checked."""

    def value(name: str, given: float | None) -> float:
        return as_value(name, rectifier.condition(name, given))

    frequency_hz = value("frequency_hz", frequency_hz)
    if (load_ohm := value("load_ohm", load_ohm)) <= 0:
        raise InputError(f"load_ohm must be positive, got {load_ohm:g}")
    bench = Bench(
        circuit=rectifier.circuit(frequency_hz, parameters),
        frequency_hz=frequency_hz,
        input_w=float(dbm_to_w(value("input_dbm", input_dbm))),
        load_ohm=load_ohm,
        source_ohm=rectifier.source(source),
        temperature_c=value("temperature_c", temperature_c),
    )
    check_antenna([bench], engine)
    return bench
