"""How a scenario's choices of protocol fit with its other keys."""

from typing import TYPE_CHECKING

from cosim.scenarios.hops import PROTOCOL_KEYS, NearSection
from cosim.scenarios.reading import KeyProblem, Settings
from cosim.scenarios.values import any_case
from link.relay.protocol import MAX_COMBINED_ANTENNAS, MAX_COMBINED_K

if TYPE_CHECKING:
    from cosim.scenarios.model import Scenario

_OF_TWO_USERS = (
    "sic_residual",
    "relay.far_power_share",
    "relay.far_time_share",
    *(f"near.{key}" for key in NearSection.model_fields),
)


def unused_protocol_keys(scenario: "Scenario") -> dict[str, str]:
    """The keys that the protocol leaves without effect, each with the setting that does so."""
    protocol = scenario.relay.protocol
    unused = {
        f"relay.{key}": f'relay.protocol = "{protocol}"'
        for name, key in PROTOCOL_KEYS.items()
        if name != protocol
    }
    return unused | dict.fromkeys(
        _OF_TWO_USERS * (scenario.access == "single"), 'access = "single"'
    )


def displaced_protocol_keys(changes: Settings) -> set[str]:
    """The keys to which one of `changes` is the alternative."""
    chosen = any_case(changes.get(("relay", "protocol")))
    chosen = chosen or next((n for n, k in PROTOCOL_KEYS.items() if ("relay", k) in changes), None)
    dropped = {f"relay.{key}" for name, key in PROTOCOL_KEYS.items() if chosen and name != chosen}
    dropped |= {"relay.protocol"} if chosen else set()
    return dropped.union(_OF_TWO_USERS * (any_case(changes.get(("access",))) == "single"))


def check_protocol(scenario: "Scenario", highest_k: float) -> None:
    """Refuse idle keys, and combinations that are not modelled. `highest_k` is the first hop's."""
    for name, cause in unused_protocol_keys(scenario).items():
        section, _, key = name.rpartition(".")
        keys = getattr(scenario, section) if section else scenario
        if name in scenario.sweep.axes or not keys.is_default(key):
            raise KeyProblem(name, f"has no effect with {cause}: remove it")
    relay = scenario.relay
    combines = relay.combining != "selection" and relay.antennas > 1
    for key in ("csi_error", "pilot_symbols", "estimator"):
        if getattr(scenario, key) not in (None, 0, "perfect"):
            for name in ["forwarding"] * (relay.forwarding == "amplify") + ["combining"] * combines:
                cause = f'= "{getattr(relay, name)}" is modelled only on known channels'
                raise KeyProblem(f"relay.{name}", f"{cause}: remove {key}")
    if combines and relay.antennas > MAX_COMBINED_ANTENNAS:
        raise KeyProblem("relay.combining", f"takes up to {MAX_COMBINED_ANTENNAS} relay.antennas")
    if combines and highest_k > MAX_COMBINED_K:
        raise KeyProblem("relay.combining", f"takes a relay.rician_k of up to {MAX_COMBINED_K:g}")
