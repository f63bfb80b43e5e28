"""The `[source]` section: the transmitter that powers a system."""

from cosim.scenarios.sections import Section
from cosim.scenarios.values import GainDbi, Length, LevelDbm


class SourceSection(Section):
    """The transmitter that powers the system: a base station, a beacon or a reader."""

    eirp_dbm: LevelDbm = 36.0
    """The source's effective isotropic radiated power, in dBm. It turns an input power into a
    range, and a swept distance into an input power."""
    power_dbm: LevelDbm | None = None
    """The transmit power in dBm, in place of `sweep.input_dbm`. The input power then follows from
    the harvester's `distance_m`, which must be given."""
    eirp_sets_input: bool = False
    """Whether the input power follows from `eirp_dbm` and the harvester's `distance_m`. A sweep of
    the distance or of the EIRP implies it, unless the input power is given."""
    antenna_gain_dbi: GainDbi = 0.0
    """The gain of the source's antenna towards the harvester, in dBi."""
    height_m: Length = 0.0
    """The height of the source's antenna above the ground, in metres."""

    def idle_keys(self) -> dict[str, str]:
        return {} if self.power_dbm is None else {"eirp_sets_input": "beside source.power_dbm"}

    @property
    def sent_dbm(self) -> float | None:
        """The transmit power, where the input power follows from it."""
        return self.eirp_dbm - self.antenna_gain_dbi if self.eirp_sets_input else self.power_dbm
