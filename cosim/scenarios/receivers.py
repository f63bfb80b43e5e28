"""The keys of noise, for a system that has radio receivers."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from cosim.scenarios.model import Scenario
from cosim.scenarios.sections import Alternatives, KeyProblem
from link.budget import thermal_noise_w
from link.units import dbm_to_w

NoiseDbm = Annotated[float, Field(ge=-300, le=100)]


class ReceiverScenario(Scenario):
    alternatives: ClassVar[tuple[Alternatives, ...]] = (
        Alternatives("bandwidth_hz", "noise_dbm", "the noise"),
    )

    noise_dbm: NoiseDbm | None = -100.0
    """The noise power at every receiver, in dBm. It is added after any power splitter."""
    bandwidth_hz: Annotated[float, Field(ge=1, le=1e12)] | None = None
    """The bandwidth in hertz, in place of `noise_dbm`: the noise is then thermal, at 290 K. It also
    turns a throughput into bit/s."""
    noise_figure_db: Annotated[float, Field(ge=0, le=100)] = 0.0
    """Every receiver's noise figure in dB, with `bandwidth_hz`."""
    antenna_noise_dbm: NoiseDbm | None = None
    """Further noise at every receiver, in dBm, which enters before a power splitter."""

    def idle_keys(self) -> dict[str, str]:
        idle = {"noise_figure_db": "needs bandwidth_hz"} if self.bandwidth_hz is None else {}
        return super().idle_keys() | idle

    @model_validator(mode="after")
    def _has_noise(self) -> Self:
        if self.noise_dbm is None and self.bandwidth_hz is None:
            raise KeyProblem("bandwidth_hz", "or noise_dbm must set the noise: give one")
        return self

    @property
    def signal_bandwidth_hz(self) -> float | None:
        return self.bandwidth_hz

    @property
    def antenna_noise_w(self) -> float:
        return 0.0 if self.antenna_noise_dbm is None else float(dbm_to_w(self.antenna_noise_dbm))

    @property
    def noise_w(self) -> float:
        """The noise power at every receiver, its antenna's included."""
        if self.bandwidth_hz is None:
            return float(dbm_to_w(self.noise_dbm)) + self.antenna_noise_w  # type: ignore[arg-type]
        return thermal_noise_w(self.bandwidth_hz, self.noise_figure_db) + self.antenna_noise_w
