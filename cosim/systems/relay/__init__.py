"""A relay that serves one or two users on harvested power, with its outage by quadrature."""

from cosim.systems.relay.scenario import RelayScenario

SCENARIO = RelayScenario
__all__ = ["SCENARIO", "RelayScenario"]
