"""Which keys of a scenario have no effect, so that a report leaves them out."""

from typing import TYPE_CHECKING

from cosim.scenarios.harvester import HarvesterSection
from cosim.scenarios.protocols import unused_protocol_keys
from cosim.scenarios.storage import SLOT_SECTIONS
from link.relay.protocol import USERS

if TYPE_CHECKING:
    from cosim.scenarios.model import Scenario


def unused_keys(scenario: "Scenario", slots: bool) -> set[str]:
    """The dotted names of the keys that do nothing in a sweep, or in a run of `slots`."""
    unused = {f"harvester.{key}" for key in HarvesterSection.model_fields}
    unused -= {f"harvester.{key}" for key in scenario.harvester.keys_in_force()}
    unused |= {f"waveform.{key}" for key in scenario.waveform.unused_keys()}
    unused |= {*scenario.sweep.axes, *unused_protocol_keys(scenario)}
    for name in SLOT_SECTIONS:
        keys = getattr(scenario, name)
        idle_keys = keys.unused_keys() if slots else type(keys).model_fields
        unused |= {f"{name}.{key}" for key in idle_keys}
    if scenario.access == "noma":
        unused.add("relay.far_time_share")
    else:
        unused |= {"relay.far_power_share", "sic_residual"}
    if scenario.estimator is None:
        unused.add("doppler_per_symbol")
    else:
        unused.add("csi_error")
    if scenario.bandwidth_hz is None:
        unused.add("noise_figure_db")
    if scenario.relay.distance_m is None:
        unused |= {"source.antenna_gain_dbi", "source.height_m"}
    for name in ("relay", *USERS):
        hop = getattr(scenario, name)
        idle = ["rician_k" if hop.k_from_elevation else "k_from_elevation"]
        idle += ["los_probability", "nlos_loss_db"] * (hop.los_probability == 1)
        if hop.distance_m is None:
            idle += ["environment"] + ["height_m"] * (not hop.height_m)
            idle += ["antenna_gain_dbi"] * (name != "relay")
        unused |= {f"{name}.{key}" for key in idle}
    return unused
