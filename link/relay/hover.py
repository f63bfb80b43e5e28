"""The power that a multirotor needs to hover, by momentum theory."""

import math

from scipy.constants import g

from link.checks import require_positive


def hover_power_w(
    *, mass_kg: float, rotors: int, rotor_diameter_m: float, efficiency: float, air_kg_per_m3: float
) -> float:
    """The weight times the induced velocity, over `efficiency`.

    That is the rotors' figure of merit times the efficiency of the motors and their drivers.
    """
    require_positive(mass_kg=mass_kg, rotors=rotors, rotor_diameter_m=rotor_diameter_m)
    require_positive(efficiency=efficiency, air_kg_per_m3=air_kg_per_m3)
    weight_n, area_m2 = mass_kg * g, rotors * math.pi * rotor_diameter_m**2 / 4
    return weight_n * math.sqrt(weight_n / (2 * air_kg_per_m3 * area_m2)) / efficiency
