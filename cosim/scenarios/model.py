"""A scenario: its top-level keys, how its sections fit together, and the link that it describes."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from cosim.errors import INPUT_ERRORS
from cosim.scenarios.alternatives import displace
from cosim.scenarios.axes import DEFAULT_INPUT_DBM, INPUT_KEY, POWER_AXIS, SweepSection, axes_in
from cosim.scenarios.harvester import HarvesterSection, anchor_harvester
from cosim.scenarios.hops import (
    FREE_SPACE,
    NLOS_KEYS,
    NearSection,
    RelaySection,
    SourceSection,
    UserSection,
)
from cosim.scenarios.in_force import unused_keys
from cosim.scenarios.protocols import check_protocol
from cosim.scenarios.reading import Document, KeyProblem, Settings, flatten, nest
from cosim.scenarios.storage import StorageSection, UavSection
from cosim.scenarios.values import Positive, Rate, ShareOrNone, ThresholdDb, any_case
from cosim.scenarios.waveform import WaveformSection, anchor_waveform
from link.budget import thermal_noise_w
from link.fading.hops import ErrorVariance, Hop, State, UserHop
from link.relay.estimates import pilot_error
from link.relay.outage import USERS, RelayLink, User, sinr_threshold
from link.relay.protocol import Access
from link.units import dbm_to_w, from_db

Estimator = Literal[
    "perfect", "ls", "mmse", "dfe", "kalman", "wiener-bank", "informed-wiener", "tracker"
]
ESTIMATORS: tuple[str, ...] = get_args(Estimator)


class Scenario(Document):
    """A harvester, the link that it powers, and the values to try."""

    frequency_hz: Annotated[float, Field(ge=1e4, le=1e12)] = 900e6
    noise_dbm: Annotated[float, Field(ge=-300, le=100)] | None = -100.0
    """None where `bandwidth_hz` is given."""
    bandwidth_hz: Annotated[float, Field(ge=1, le=1e12)] | None = None
    noise_figure_db: Annotated[float, Field(ge=0, le=100)] = 0.0
    antenna_noise_dbm: Annotated[float, Field(ge=-300, le=100)] | None = None
    """More noise at every receiver, which enters before a power splitter."""
    rate_bps_hz: Rate | None = 0.35
    """None where `threshold_db` is given."""
    threshold_db: ThresholdDb | None = None
    access: Annotated[Access, BeforeValidator(any_case)] = "noma"
    sic_residual: ShareOrNone = 0.0
    csi_error: ShareOrNone = 0.0
    pilot_symbols: Positive | None = None
    pilot_share: ShareOrNone = 0.0
    estimator: Annotated[Estimator, BeforeValidator(any_case)] | None = None
    doppler_per_symbol: Annotated[float, Field(ge=0, le=0.5)] = 100 / 14_000
    block_s: Positive | None = None
    source: SourceSection = SourceSection()
    waveform: WaveformSection = WaveformSection()
    harvester: HarvesterSection = HarvesterSection()
    relay: RelaySection = RelaySection()
    far: UserSection = UserSection()
    near: NearSection = NearSection()
    storage: StorageSection = StorageSection()
    uav: UavSection = UavSection()
    sweep: SweepSection = SweepSection()

    @model_validator(mode="before")
    @classmethod
    def _fill_implied(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        try:
            axes = axes_in(data["sweep"]) if isinstance(data.get("sweep"), Mapping) else {}
        except KeyProblem as fault:
            raise KeyProblem(f"sweep.{fault.key}", fault.problem) from None
        if axes:
            # A swept key stands at its first value, so that it is checked with the others.
            first = {tuple(name.split(".")): values[0] for name, values in axes.items()}
            data = nest(dict(flatten(data)) | first)
        for key, replaced in (("threshold_db", "rate_bps_hz"), ("bandwidth_hz", "noise_dbm")):
            if data.get(key) is not None:
                data = {replaced: None, **data}
        return data

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.rate_bps_hz is None) == (self.threshold_db is None):
            raise KeyProblem("threshold_db", "and rate_bps_hz both set the SINR needed: give one")
        if (self.noise_dbm is None) == (self.bandwidth_hz is None):
            raise KeyProblem("bandwidth_hz", "and noise_dbm both set the noise: give one")
        if self.noise_figure_db and self.bandwidth_hz is None:
            raise KeyProblem("noise_figure_db", "needs bandwidth_hz")
        if self.csi_error and self.pilot_symbols is not None:
            raise KeyProblem("pilot_symbols", "and csi_error both set the error: give one")
        if self.estimator is not None:
            self._check_estimator()
        if self.waveform.kind != "tone" and self.harvester.model in ("table", "logistic"):
            cause = f"needs a circuit: a {self.harvester.model} harvester describes one tone only"
            raise KeyProblem("waveform.kind", cause)
        if self.relay.distance_m is None:
            for key in ("power_dbm", "antenna_gain_dbi", "height_m"):
                if not self.source.is_default(key):
                    raise KeyProblem(f"source.{key}", "needs relay.distance_m")
        if self.relay.height_m and all(
            h.distance_m is None for h in (self.relay, self.far, self.near)
        ):
            raise KeyProblem("relay.height_m", "has no effect until a hop has distance_m")
        for hop in ("relay", *USERS):
            self._check_nlos_keys(hop)
            try:
                self._channel(hop)
            except INPUT_ERRORS as error:
                raise KeyProblem(hop, f"has no channel: {error}") from None
        check_protocol(self, max(s.rician_k for s in self._channel("relay")[1] or [self.relay]))
        self._derive_input()
        varied = [name for name, values in self.sweep.other_axes.items() if len(values) > 1]
        if len(self.sweep.input_dbm) > 1:
            varied.append("input_dbm" if self.source.power_dbm is None else POWER_AXIS)
        if len(varied) > 2:
            advice = f"has more than two axes ({', '.join(varied)}): give one a single value"
            raise KeyProblem("sweep", advice)
        return self

    def _check_nlos_keys(self, hop: str) -> None:
        keys = getattr(self, hop)
        clear = self.sweep.axes.get(f"{hop}.los_probability", (keys.los_probability,))
        if keys.environment == FREE_SPACE and min(clear) == 1:
            try:
                keys.refuse(NLOS_KEYS, "has no effect while there is always line of sight")
            except KeyProblem as fault:
                cause = f"{fault.problem}: remove it, or give a los_probability below 1"
                raise KeyProblem(f"{hop}.{fault.key}", cause) from None

    def _check_estimator(self) -> None:
        if self.csi_error or self.pilot_symbols is not None:
            other = "csi_error" if self.csi_error else "pilot_symbols"
            raise KeyProblem("estimator", f"and {other} both set the error: give one")
        if self.estimator == "perfect":
            return
        if not self.pilot_share:
            raise KeyProblem("estimator", "needs pilot_share, such as 0.1")
        if (doppler := self._doppler_per_pilot("far")) > 0.5:
            raise KeyProblem(
                "pilot_share",
                "gives too few pilots to sample the fading: doppler_per_symbol and relay.antennas "
                f"call for at least {2 * doppler * self.pilot_share:.3g}",
            )

    def _doppler_per_pilot(self, hop: str) -> float:
        """The relay's antennas take turns to send pilots, since any of them may be selected."""
        senders = 1 if hop == "relay" else self.relay.antennas
        return self.doppler_per_symbol * senders / self.pilot_share

    def _error_variance(self, hop: str) -> ErrorVariance:
        if self.estimator is None or self.estimator == "perfect":
            return self.csi_error if self.pilot_symbols is None else pilot_error(self.pilot_symbols)
        from cosim.tracking.estimators import hop_error

        states = self._channel(hop)[1] or [getattr(self, hop)]
        return hop_error(self.estimator, self._doppler_per_pilot(hop), (s.rician_k for s in states))

    def _derive_input(self) -> None:
        if self.source.power_dbm is None:
            return
        powers_dbm = self.sweep.axes.get(POWER_AXIS, (self.source.power_dbm,))
        loss_db = self._channel("relay")[0]
        derived = tuple(round(power_dbm - loss_db, 9) for power_dbm in powers_dbm)
        if self.sweep.input_dbm not in (DEFAULT_INPUT_DBM, derived):
            raise KeyProblem(POWER_AXIS, "and sweep.input_dbm both set the input power: give one")
        if not -200 <= min(derived) <= max(derived) <= 100:
            raise KeyProblem(POWER_AXIS, "must bring the relay between -200 and 100 dBm")
        self.__dict__["sweep"] = self.sweep.model_copy(update={"input_dbm": derived})

    @classmethod
    def anchor_paths(cls, settings: Settings, folder: Path) -> None:
        anchor_waveform(settings, folder)
        anchor_harvester(settings, folder)

    @classmethod
    def displace(cls, settings: Settings, changes: Settings) -> None:
        displace(settings, changes)

    def settings(self, *, exclude_defaults: bool = False) -> Settings:
        """The keys as they would be written: without those that follow from others."""
        settings = {
            ("sweep", *key[2:]) if key[:2] == ("sweep", "axes") else key: value
            for key, value in super().settings(exclude_defaults=exclude_defaults).items()
        }
        if self.source.power_dbm is not None:
            settings.pop(INPUT_KEY, None)
        return settings

    def keys_in_force(self, *, slots: bool = False) -> dict[str, Any]:
        """Every key that has an effect on a sweep, or on `slots`, by its dotted name."""
        unused = unused_keys(self, slots)
        return {
            ".".join(key): value
            for key, value in self.settings().items()
            if ".".join(key[:2]) not in unused
        }

    def _channel(self, hop: str) -> tuple[float, tuple[State, ...]]:
        """A hop's loss in its best state, antenna gains included, and its states."""
        keys = getattr(self, hop)
        other = self.source if hop == "relay" else keys
        loss_db, states = keys.channel(other.height_m, self.relay.height_m, self.frequency_hz)
        if keys.distance_m is None:
            return getattr(keys, "path_loss_db", math.nan), states
        return loss_db - other.antenna_gain_dbi - self.relay.antenna_gain_dbi, states

    @property
    def source_loss_db(self) -> float | None:
        """The source's power less the input power, where the relay's place is given."""
        return None if self.relay.distance_m is None else self._channel("relay")[0]

    @property
    def _antenna_noise_w(self) -> float:
        return 0.0 if self.antenna_noise_dbm is None else float(dbm_to_w(self.antenna_noise_dbm))

    @property
    def noise_w(self) -> float:
        """The noise power at every receiver, its antenna's included."""
        if self.bandwidth_hz is None:
            return float(dbm_to_w(self.noise_dbm)) + self._antenna_noise_w  # type: ignore[arg-type]
        return thermal_noise_w(self.bandwidth_hz, self.noise_figure_db) + self._antenna_noise_w

    def _threshold(self, user: User) -> float:
        own = getattr(self, user)
        keys = self if own.rate_bps_hz is None and own.threshold_db is None else own
        if keys.threshold_db is not None:
            return float(from_db(keys.threshold_db))
        assert keys.rate_bps_hz is not None
        sending = (1 - self.relay.shares["harvest_fraction"]) * self.relay.transmit_share
        return sinr_threshold(keys.rate_bps_hz, sending * (1 - self.pilot_share))

    def relay_link(self, error_variance: ErrorVariance | None = None) -> RelayLink:
        """The link, in the plain values that `link.outage` takes.

        `error_variance` describes a channel estimator, in place of the scenario's own keys.
        """

        def fading(hop: str) -> dict[str, Any]:
            keys = getattr(self, hop)
            fast = {"antennas": keys.antennas, "rician_k": keys.rician_k}
            error = self._error_variance(hop) if error_variance is None else error_variance
            return fast | {"states": self._channel(hop)[1], "error_variance": error}

        far, near = (
            UserHop(
                **fading(user),
                path_loss_db=self._channel(user)[0],
                sinr_threshold=self._threshold(user),
            )
            for user in USERS
        )
        return RelayLink(
            relay=Hop(**fading("relay")),
            far=far,
            near=far if self.access == "single" else near,
            noise_w=self.noise_w,
            antenna_noise_w=self._antenna_noise_w,
            harvest_fraction=self.relay.shares["harvest_fraction"],
            power_split=self.relay.shares["power_split"],
            forwarding=self.relay.forwarding,
            combining=self.relay.combining,
            transmit_share=self.relay.transmit_share,
            far_power_share=self.relay.far_power_share,
            far_time_share=self.relay.far_time_share,
            pa_efficiency=self.relay.pa_efficiency,
            circuit_power_w=self.relay.circuit_power_w,
            access=self.access,
            sic_residual=self.sic_residual,
            pilot_share=self.pilot_share,
        )
