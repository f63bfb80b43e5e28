"""The outage of a relay that serves its users on harvested power."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError
from link.fading.hops import Hop, UserHop
from link.fading.power import Array, GainLaw, MixedLaw
from link.fading.quadrature import fading_mean
from link.relay.estimates import Curve, decoded_mean, decoding_failure
from link.relay.protocol import USERS, RelayProtocol, User, sinr_threshold
from link.systems.system import Harvest

__all__ = ["USERS", "Harvest", "Hop", "RelayLink", "User", "UserHop", "sinr_threshold"]


@dataclass(frozen=True, kw_only=True)
class RelayLink(RelayProtocol):
    """A relay's protocol, with the probabilities that its fading gives."""

    @functools.cached_property
    def relay_gain(self) -> GainLaw | MixedLaw:
        """The law of the gain at the relay's best antenna."""
        return self.relay.gain()

    @functools.cached_property
    def rectifier_gain(self) -> GainLaw | MixedLaw:
        """The law of the power at the hardest-driven rectifier, over the input power."""
        law = self.relay.total_gain() if self.combining == "rf" else self.relay_gain
        return MixedLaw.scaled(law, self.power_split) if self.power_split else law

    def _senders(self, user: User) -> int:
        return self.relay.antennas if self.selects_sender(user) else 1

    @functools.cached_property
    def _second_hops(self) -> dict[User, Curve]:
        """Each user's probability of failing, against its mean SNR."""

        def failure(user: User, hop: UserHop) -> Curve:
            needed_snr = self.needed_snr(user)
            if not hop.has_perfect_csi:
                return decoding_failure(hop, hop.antennas * self._senders(user), needed_snr)
            law = hop.gain(self._senders(user))
            return lambda snr: law.cdf(needed_snr / snr)

        return {user: failure(user, getattr(self, user)) for user in USERS}

    def second_hop_outage(
        self, user: User, harvested_w: ArrayLike, useful_share: Array | float = 1.0
    ) -> Array:
        """The probability that `user` cannot decode a relay that has harvested `harvested_w`."""
        if not np.all(np.isfinite(harvested_w)):
            raise InputError("the harvester gave a DC power that is not a finite number")
        return self.sent_outage(user, useful_share * self.transmit_power_w(harvested_w))

    def sent_outage(self, user: User, sent_w: Array) -> Array:
        """The probability that `user` cannot decode a clean signal that is sent with `sent_w`."""
        snr_per_w = 10 ** (-getattr(self, user).path_loss_db / 10) / self.noise_w
        with np.errstate(divide="ignore", over="ignore"):
            return self._second_hops[user](snr_per_w * sent_w)

    def first_hop_outage(self, user: User, input_w: ArrayLike) -> Array:
        """The probability that the relay cannot decode `user`'s message."""
        snr = np.asarray(input_w) / self.relay_noise_w
        if self.relay.has_perfect_csi:
            return self.relay_gain.cdf(self.needed_snr(user) / snr)
        return self._first_hops[user](snr)

    @functools.cached_property
    def _first_hops(self) -> dict[User, Curve]:
        hop = self.relay
        return {user: decoding_failure(hop, hop.antennas, self.needed_snr(user)) for user in USERS}

    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: ArrayLike
    ) -> Array:
        """The share of blocks with the hardest-driven rectifier on that side of `level_w`."""
        input_w = np.asarray(input_w, dtype=float)
        if self.relay.has_perfect_csi:
            law = self.rectifier_gain
            return (law.cdf if side == "below" else law.survival)(level_w / input_w)
        level_w /= self.feed_share
        return decoded_mean(
            lambda received_w: 1.0 * ((received_w < level_w) == (side == "below")),
            self.relay,
            noise_w=self.relay_noise_w,
            needed_snr=0,
            breaks_w=[level_w * (1 - 1e-12), level_w * (1 + 1e-12)],
        )(input_w)

    def _combined(self, user: User, fed: Harvest, breaks_w: Array) -> Curve:
        """The probability that the first hop suffices and the second fails, on all antennas."""
        from link.relay.combining import Combiner

        part, whole = (fed, np.asarray) if self.combining == "dc" else (np.asarray, fed)
        amplifies = self.forwarding == "amplify"

        def fails(sum_w: Array, share: Array) -> Array:
            return self.second_hop_outage(user, whole(sum_w.ravel()).reshape(sum_w.shape), share)

        return Combiner(
            hop=self.relay,
            function=fails,
            part=part,
            factor=functools.partial(self.useful_share, user) if amplifies else None,
            above_w=self.sensitivity_w(user),
            breaks_w=breaks_w if self.combining == "dc" else np.empty(0),
        ).mean()

    def outage_curve(self, user: User, harvest: Harvest, *, breaks_w: ArrayLike = ()) -> Curve:
        """`outage` as a function of the input power alone, whose calls share their work."""
        breaks_w = np.asarray(breaks_w, dtype=float) / self.feed_share

        def fed(received_w: Array) -> Array:
            return harvest(self.feed_share * received_w)

        def fails(received_w: Array) -> Array:
            share = self.useful_share(user, received_w) if self.forwarding == "amplify" else 1.0
            return self.second_hop_outage(user, fed(received_w), share)

        later: Curve
        if self.combines and math.isfinite(self.needed_snr(user)):
            later = self._combined(user, fed, breaks_w)
        elif self.relay.has_perfect_csi:
            above_w = self.sensitivity_w(user)
            later = functools.partial(
                fading_mean, fails, self.relay_gain, breaks_w=breaks_w, above_w=above_w
            )
        else:
            needed = self.needed_snr(user)
            later = decoded_mean(
                fails, self.relay, noise_w=self.relay_noise_w, needed_snr=needed, breaks_w=breaks_w
            )
        return lambda input_w: np.minimum(later(input_w) + self.first_hop_outage(user, input_w), 1)

    def outage(
        self, user: User, harvest: Harvest, input_w: ArrayLike, *, breaks_w: ArrayLike = ()
    ) -> Array:
        """The probability that the relay or `user` fails to decode that user's message.

        Parameters
        ----------
        harvest
            It sees each faded power, and need be neither smooth nor monotonic.
        input_w : array_like, shape (...)
            Mean RF power available at each relay antenna, before a state's loss and shadowing.
        breaks_w : array_like
            The RF powers at which the pieces of `harvest` join, such as a table's samples.

        Returns
        -------
        ndarray, shape (...)
            A sum of failure terms, so that a small value keeps its relative accuracy.
        """
        return self.outage_curve(user, harvest, breaks_w=breaks_w)(np.asarray(input_w, dtype=float))
