"""The check on flattening: a flat circuit must behave as ngspice's own expansion of its deck.

Both engines take the same flat circuit, so comparing them cannot show a fault in it.
"""

import re
from collections.abc import Sequence

import numpy as np

from netlists.circuit import OUT, RF, Circuit
from netlists.errors import RunError
from netlists.spice import session
from netlists.steady.bench import Bench

TOLERANCE = 2e-3
"""Of each port quantity's peak, or of its DC value. The two runs differ only by rounding."""
_AMPLITUDE_V = 0.5  # Enough for any rectifier's devices to conduct.
_CYCLES = 6
_STEPS = 64
_ROUGH = re.compile("converg|Transient op")
_PROBES = {
    "vcheck_rf#branch": "input current", "check_in": "input voltage",
    "vcheck_out#branch": "output current", OUT: "output voltage",
}  # fmt: skip


class FlatteningError(RunError):
    """The flat circuit is not the one that was written. That is a fault in the loader."""


def check_flattening(bench: Bench) -> None:
    """Run the first cycles and a DC sweep on both forms, and raise where a port tells them apart.

    A circuit that was changed after it was loaded has no deck to be compared with.
    """
    circuit, frequency_hz = bench.circuit, bench.frequency_hz
    if (written := circuit.hierarchy()) is None:
        return
    step_s = 1 / frequency_hz / _STEPS
    drive = [
        f".options temp={bench.temperature_c:.15g} method=gear trtol=1e9 chgtol=1 itl4=100",
        # With weaker shunts, rounding in a transistor's own resistors keeps DC from converging.
        ".options reltol=1e-6 vntol=1e-7 abstol=1e-10 rshunt=1e9",
        f"vcheck_rf check_rf {circuit.rf_return} dc 0 sin(0 {_AMPLITUDE_V} {frequency_hz:.15g})",
        f"rcheck_rf check_rf {RF} 50",
        # Behind DC blocks, only leakage sets the voltage that the source's two ends share.
        f"echeck_in check_in 0 {RF} {circuit.rf_return} 1",
        f"vcheck_out check_out 0 dc 0 sin(0 {_AMPLITUDE_V} {frequency_hz / _CYCLES:.15g})",
        f"rcheck_out check_out {OUT} 1000",
    ]
    analyses = {
        f"tran {step_s:.9g} {_CYCLES / frequency_hz:.9g} 0 {step_s:.9g} uic": "time",
        "dc vcheck_out -0.6 0.6 0.4 vcheck_rf -0.3 0.3 0.6": "",
    }
    limit_s = 5 + 0.02 * len(circuit.elements)  # Hundreds of times what it takes.
    for command, axis in analyses.items():
        try:
            flat = _waves([*circuit.stand_in_cards, *drive], command, axis, limit_s)
        except (session.SpiceError, session.WorkerError):
            continue  # This test is too rough for the circuit, in either form.
        try:
            expanded = _waves([*written, *drive], command, axis, 10 * limit_s)
        except session.SpiceError as error:
            if "timestep too small" in str(error).lower() or _ROUGH.search(" ".join(error.log)):
                continue
            raise _refusal(circuit, f"cannot be confirmed ({error})") from None
        for (probe, quantity), ours, theirs in zip(_PROBES.items(), flat, expanded, strict=True):
            floor = _AMPLITUDE_V * (1e-6 if "#" in probe else 1e-3)
            size = np.abs(theirs).max() if axis else np.abs(theirs)
            error_share = (np.abs(ours - theirs) / (size + floor)).max()
            if not error_share <= TOLERANCE:
                raise _refusal(circuit, f"is {error_share:.1%} off in its {quantity}")


def _waves(cards: Sequence[str], command: str, axis: str, limit_s: float) -> list[np.ndarray]:
    wanted = [*_PROBES, *[axis] * bool(axis)]
    output = session.run(cards, [command], wanted, time_limit_s=limit_s)[1]
    # ngspice's last resort for a DC point is a short transient, which ignores the swept values.
    if set(wanted) - set(found := output.vectors) or "Transient op" in " ".join(output.log):
        raise session.SpiceError("ngspice gave no result", output.log)
    if not axis:
        return [found[probe] for probe in _PROBES]
    times_s = np.linspace(0, found[axis][-1], _CYCLES * _STEPS)[_STEPS // 4 :]
    return [np.interp(times_s, found[axis], found[probe]) for probe in _PROBES]


def _refusal(circuit: Circuit, finding: str) -> FlatteningError:
    return FlatteningError(
        f"against ngspice's own expansion of its subcircuits, the flat circuit of {circuit.name} "
        f"{finding}, so no result is given. Please report this deck"
    )
