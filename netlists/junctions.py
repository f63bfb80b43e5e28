"""Whether a circuit's diodes still have a junction potential at a temperature."""

import functools
import math

from netlists.circuit import Circuit
from netlists.errors import InputError

_VOLTS_PER_K = 8.617333e-5
_REFERENCE_K = 300.15
# The capacitance law is singular at zero, and means nothing under the thermal voltage.
_LOWEST_V = 0.026


def _band_term_v(kelvin: float) -> float:
    """The part of SPICE's law that does not scale with VJ. It takes every junction for silicon."""
    gap_v, ratio = 1.16 - 7.02e-4 * kelvin**2 / (kelvin + 1108), kelvin / _REFERENCE_K
    return gap_v - 1.1150877 * ratio - 3 * _VOLTS_PER_K * kelvin * math.log(ratio)


@functools.lru_cache(256)
def check_junctions(circuit: Circuit, temperature_c: float) -> None:
    """Refuse a diode whose VJ ngspice's temperature law takes to nothing."""
    options = dict(option.split()[1].split("=") for option in circuit.options)
    for element in circuit.elements:
        for model in circuit.models_of(element) if element.kind == "d" else ():
            card = {name: float(text) for name, text in model.parameters.items()}
            own = dict(word.split("=") for word in element.rest.split() if "=" in word)
            heat_c = float(own.get("temp", temperature_c + float(own.get("dtemp", 0))))
            kelvin, nominal_k = (
                heat_c + 273.15,
                card.get("tnom", float(options.get("tnom", 27))) + 273.15,
            )
            for capacitance, potential, slope in [("cjo", "vj", "tpb"), ("cjsw", "php", "tphp")]:
                given_v = card.get(potential, 1.0)
                if card.get("tlevc"):
                    hot_v = given_v - card.get(slope, 0) * (kelvin - _REFERENCE_K)
                else:
                    scaled_v = (given_v - _band_term_v(nominal_k)) * kelvin / nominal_k
                    hot_v = scaled_v + _band_term_v(kelvin)
                if card.get(capacitance) and hot_v < min(_LOWEST_V, given_v / 2):
                    raise InputError(
                        f"at {heat_c:g} °C SPICE's temperature law takes {potential.upper()}="
                        f"{given_v:g} of {model.name.upper()} to {hot_v:.3f} V, where its "
                        "capacitance has no meaning; give TLEVC=1 to hold it, or refit the card"
                    )
