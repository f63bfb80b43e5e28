"""Why shooting found no steady state: an oscillation that can be seen, or the part at fault."""

import math

import numpy as np

from netlists.circuit import Circuit, Element
from netlists.spice.session import SpiceError
from netlists.steady.cycles import CycleMap, State
from netlists.syntax import number

_STEPS = 64
_WATCHED_CYCLES = (200, 203, 400, 407)
_SWING = 0.005


def meyer_mosfets(circuit: Circuit) -> list[Element]:
    """The MOSFETs of levels 1 to 9 with Meyer's gate capacitances, which do not conserve charge."""

    def is_meyer(given: dict[str, str]) -> bool:
        level = round(number(given.get("level", "1")))
        return level in (2, 3, 9) or (level in (1, 6) and "tox" in given)

    mosfets = (element for element in circuit.elements if element.kind == "m")
    return [e for e in mosfets if is_meyer(circuit.models_of(e)[0].parameters)]


def _oscillates(cycle_map: CycleMap, state: State) -> bool:
    """Whether a plain run goes on differing from one cycle to the next, without dying away."""
    cycle_map.steps_left = math.inf
    try:
        runs = [
            cycle_map.run(state, _STEPS, cycle_map.periods(cycles)) for cycles in _WATCHED_CYCLES
        ]
    except SpiceError:
        return False
    swings = [np.abs(run.ringing[cycle_map.is_voltage]).max(initial=0) for run in runs]
    early, late = max(swings[:2]), max(swings[2:])
    return late > max(0.5 * early, _SWING * runs[-1].peak[cycle_map.is_voltage].max(initial=0))


def diagnose(cycle_map: CycleMap, state: State, cause: object) -> str:
    """What to tell the user about a search that ended near `state` for that `cause`."""
    circuit = cycle_map.bench.circuit
    if _oscillates(cycle_map, state):
        return "it oscillates: left to run, its cycles go on differing from one another"
    for suspects, fault in [
        (meyer_mosfets(circuit), "gate capacitances that jump and lose charge; use a BSIM model"),
        ([e for e in circuit.elements if e.kind in "sw"], "a resistance that jumps"),
        (
            [e for e in circuit.elements if e.kind == "b"],
            "a formula, in which a jump would do this",
        ),
    ]:
        if suspects:
            labels = ", ".join(element.label.upper() for element in suspects[:4])
            return f"{cause}. {labels} {'has' if len(suspects) == 1 else 'have'} {fault}"
    return str(cause)
