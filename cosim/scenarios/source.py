"""The `[source]` section: the transmitter that powers a system."""

from cosim.scenarios.sections import Section
from cosim.scenarios.values import GainDbi, Length, LevelDbm


class SourceSection(Section):
    eirp_dbm: LevelDbm = 36.0
    power_dbm: LevelDbm | None = None
    """The transmit power, from which the input power then follows."""
    eirp_sets_input: bool = False
    """Whether the input power follows from `eirp_dbm`, as it does in a sweep of the distance."""
    antenna_gain_dbi: GainDbi = 0.0
    height_m: Length = 0.0

    def idle_keys(self) -> dict[str, str]:
        return {} if self.power_dbm is None else {"eirp_sets_input": "beside source.power_dbm"}

    @property
    def sent_dbm(self) -> float | None:
        """The transmit power, where the input power follows from it."""
        return self.eirp_dbm - self.antenna_gain_dbi if self.eirp_sets_input else self.power_dbm
