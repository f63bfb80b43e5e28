"""The relay's scenario: its keys, how they fit together, and the link that they describe."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from cosim.errors import INPUT_ERRORS
from cosim.outages.model import Sampling
from cosim.scenarios.fading import ALWAYS_CLEAR, NLOS_KEYS
from cosim.scenarios.hints import SearchHints
from cosim.scenarios.hops import FREE_SPACE
from cosim.scenarios.model import Rival
from cosim.scenarios.receivers import ReceiverScenario
from cosim.scenarios.sections import Alternatives, KeyProblem
from cosim.scenarios.storage import SLOT_SECTIONS, StorageSection, UavSection
from cosim.scenarios.values import Positive, Rate, ShareOrNone, ThresholdDb, any_case
from cosim.systems.relay import assumptions
from cosim.systems.relay.hints import search_hints
from cosim.systems.relay.outage import RelayOutage
from cosim.systems.relay.sections import (
    RATE_OR_THRESHOLD,
    NearSection,
    RelaySection,
    UserSection,
)
from link.fading.hops import ErrorVariance, Hop, UserHop
from link.fading.slow import State
from link.relay.estimates import pilot_error
from link.relay.outage import USERS, RelayLink, User, sinr_threshold
from link.relay.protocol import MAX_COMBINED_ANTENNAS, MAX_COMBINED_K, Access
from link.units import from_db

Estimator = Literal[
    "perfect", "ls", "mmse", "dfe", "kalman", "wiener-bank", "informed-wiener", "tracker"
]
ESTIMATORS: tuple[str, ...] = get_args(Estimator)
_HOPS = ("relay", *USERS)
_ACCESS_NAMES = {"noma": "NOMA", "orthogonal": "Orthogonal"}


class RelayScenario(ReceiverScenario):
    """A source, a relay that runs on what it harvests, and one or two users.

    Its `outage.csv` has `outage_far` and `outage_near`, which are the same under single access.
    These columns follow:

    - `throughput_bps_hz`: the sum over the users of rate × (1 − outage).
    - `bps_hz_per_input_w`: that over the mean input power, the source being on only while the relay
      harvests or listens.
    - `throughput_bps`, with `bandwidth_hz`.
    - `source_dbm`, the source's transmit power, with `relay.distance_m`.
    - `bits_per_source_j`, the bits for each joule that the source sends, with both.
    """

    alternatives = (
        *ReceiverScenario.alternatives,
        RATE_OR_THRESHOLD,
        Alternatives("pilot_symbols", "csi_error", "the error"),
        Alternatives("estimator", "csi_error", "the error"),
        Alternatives("estimator", "pilot_symbols", "the error"),
    )
    # The other kind of access uses the first three.
    tolerated = (
        "relay.far_time_share",
        "relay.far_power_share",
        "sic_residual",
        "doppler_per_symbol",
    )
    receiver_section = "relay"
    slot_sections = SLOT_SECTIONS
    writes = "throughput orthogonal.csv noma.csv"

    system: Literal["relay"] = "relay"
    rate_bps_hz: Rate | None = 0.35
    """The rate that each user needs over the whole block, in bit/s/Hz."""
    threshold_db: ThresholdDb | None = None
    """The SINR that each user needs, in dB, in place of `rate_bps_hz`."""
    access: Annotated[Access, BeforeValidator(any_case)] = "noma"
    """How the users share the relay: by "noma", in turns at the same rates ("orthogonal"), or with
    the far user alone ("single")."""
    sic_residual: ShareOrNone = 0.0
    """The share of the far user's power that successive interference cancellation (SIC) leaves."""
    csi_error: ShareOrNone = 0.0
    """The variance of the error in every channel estimate, over the channel's mean power. 0 is
    perfect CSI. For an unbiased estimator of normalised error v, give v / (1 + v)."""
    pilot_symbols: Positive | None = None
    """The number of pilots in an MMSE channel estimate, in place of `csi_error`. The error is then
    1 / (1 + `pilot_symbols` · SNR)."""
    pilot_share: ShareOrNone = 0.0
    """The share of the sending time that pilots take, at the data's power. It changes the
    estimate's error only with `estimator`."""
    estimator: Annotated[Estimator, BeforeValidator(any_case)] | None = None
    """A channel estimator, in place of `csi_error`. Its error is measured on simulated pilots, and
    follows from the SNR, `pilot_share` and `doppler_per_symbol`."""
    doppler_per_symbol: Annotated[float, Field(ge=0, le=0.5)] = 100 / 14_000
    """The greatest Doppler shift times a symbol's duration, on every hop, for `estimator`. The
    default is 100 Hz at 14,000 symbols a second."""
    relay: RelaySection = RelaySection()
    """The relay, and the hop that leads to it from the source."""
    far: UserSection = UserSection()
    """The far user, and the hop that leads to it from the relay."""
    near: NearSection = NearSection()
    """The near user, and the hop that leads to it from the relay."""
    storage: StorageSection = StorageSection()
    uav: UavSection = UavSection()

    def idle_keys(self) -> dict[str, str]:
        idle, access = super().idle_keys(), f'with access = "{self.access}"'
        if self.access != "orthogonal":
            idle["relay.far_time_share"] = access
        if self.access != "noma":
            idle |= dict.fromkeys(("relay.far_power_share", "sic_residual"), access)
        if self.access == "single":
            idle |= {f"near.{key}": access for key in NearSection.model_fields}
        idle["storage.on_v"] = 'with system = "relay"'
        if self.estimator is None:
            idle["doppler_per_symbol"] = "without an estimator"
        if all(getattr(self, hop).distance_m is None for hop in _HOPS):
            idle["relay.height_m"] = "until a hop has distance_m"
        for hop in _HOPS:
            keys = getattr(self, hop)
            clear = self.sweep.axes.get(f"{hop}.los_probability", (keys.los_probability,))
            if keys.environment == FREE_SPACE and min(clear) == 1:
                idle |= {f"{hop}.{key}": ALWAYS_CLEAR for key in NLOS_KEYS}
        return idle

    def first_hop_keys(self) -> list[str]:
        are_placed = self.far.distance_m is not None or self.near.distance_m is not None
        shared = ("relay.height_m", "relay.antenna_gain_dbi") * are_placed
        return [key for key in super().first_hop_keys() if key not in shared]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.rate_bps_hz is None and self.threshold_db is None:
            raise KeyProblem("threshold_db", "or rate_bps_hz must set the SINR needed: give one")
        if self.estimator is not None:
            self._check_estimator()
        for hop in _HOPS:
            try:
                self._channel(hop)
            except INPUT_ERRORS as error:
                raise KeyProblem(hop, f"has no channel: {error}") from None
        self._check_protocol()
        return self

    def _check_protocol(self) -> None:
        """Refuse the combinations that are not modelled."""
        relay = self.relay
        combines = relay.combining != "selection" and relay.antennas > 1
        unknown = ["forwarding"] * (relay.forwarding == "amplify") + ["combining"] * combines
        keys = ("csi_error", "pilot_symbols", "estimator")
        errors = [key for key in keys if getattr(self, key) not in (None, 0, "perfect")]
        if unknown and errors:
            cause = f'= "{getattr(relay, unknown[0])}" is modelled only on known channels'
            raise KeyProblem(f"relay.{unknown[0]}", f"{cause}: remove {errors[0]}")
        for hop, key in itertools.product(_HOPS, ("nakagami_m", "gains_table")):
            if errors and getattr(getattr(self, hop), key) is not None:
                cause = f"is modelled only on known channels: remove {errors[0]}"
                raise KeyProblem(f"{hop}.{key}", cause)
        if not combines:
            return
        if relay.antennas > MAX_COMBINED_ANTENNAS:
            cause = f"takes up to {MAX_COMBINED_ANTENNAS} relay.antennas"
            raise KeyProblem("relay.combining", cause)
        steadiest = max(state.rician_k for state in self._channel("relay")[1] or [relay])
        if max(steadiest, 2 * (relay.nakagami_m or 0)) > MAX_COMBINED_K or relay.gains_table:
            cause = f"takes a relay.rician_k of up to {MAX_COMBINED_K:g}, or half that nakagami_m"
            raise KeyProblem("relay.combining", cause)

    def _check_estimator(self) -> None:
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
        if self.relay.distance_m is None:
            return None
        try:
            return self._channel("relay")[0]
        except INPUT_ERRORS as error:
            raise KeyProblem("relay", f"has no channel: {error}") from None

    def _threshold(self, user: User) -> float:
        own = getattr(self, user)
        keys = self if own.rate_bps_hz is None and own.threshold_db is None else own
        if keys.threshold_db is not None:
            return float(from_db(keys.threshold_db))
        assert keys.rate_bps_hz is not None
        sending = (1 - self.relay.shares["harvest_fraction"]) * self.relay.transmit_share
        return sinr_threshold(keys.rate_bps_hz, sending * (1 - self.pilot_share))

    def relay_link(self, error_variance: ErrorVariance | None = None) -> RelayLink:
        """Return the relay's link in plain values, whose `outage` method is the quadrature itself.

        Parameters
        ----------
        error_variance : float or callable, optional
            The variance of every channel estimate's error, in place of the scenario's own keys. A
            function takes the linear SNR at one antenna, after shadowing and before fast fading, as
            in ``lambda snr: 1 / (1 + 4 * snr)``.

        Returns
        -------
        link.RelayLink
        """

        def fading(hop: str) -> dict[str, Any]:
            keys = getattr(self, hop)
            fast = {"antennas": keys.antennas, "fading": keys.fast_law()}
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
            antenna_noise_w=self.antenna_noise_w,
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

    def build_model(self, sampling: Sampling) -> RelayOutage:
        return RelayOutage(self.relay_link(), self.bandwidth_hz, self.source_loss_db)

    def describe(self) -> str:
        """Such as `A two-user, power-splitting relay`; what is the default goes unsaid."""
        relay = self.relay
        words = ["single-user" if self.access == "single" else "two-user"]
        words += [relay.protocol] * (relay.protocol != "time-switching")
        words += ["amplify-and-forward"] * (relay.forwarding == "amplify")
        words += [f"{relay.combining.upper()}-combining"] * self.relay_link().combines
        return f"A {', '.join(words)} relay"

    def hardware_assumptions(self) -> Iterator[str]:
        yield from assumptions.of_hardware(self.relay_link())
        yield from super().hardware_assumptions()

    def system_assumptions(self) -> Iterator[str]:
        return assumptions.of_link(self.relay_link(), self.estimator)

    def search_hints(self) -> SearchHints:
        users = [self.far] if self.access == "single" else [self.far, self.near]
        return search_hints(
            has_threshold=any(
                user.rate_bps_hz is None and (user.threshold_db, self.threshold_db) != (None, None)
                for user in users
            ),
            estimates_from_pilots=self.estimator not in (None, "perfect"),
        )

    def rival(self) -> Rival | None:
        if (other := {"noma": "orthogonal", "orthogonal": "noma"}.get(self.access)) is None:
            return None
        labels = _ACCESS_NAMES[self.access], _ACCESS_NAMES[other]
        return Rival(other, self.with_overrides({"access": other}), *labels)
