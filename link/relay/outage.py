"""The outage of a relay that serves its users on harvested power."""

from __future__ import annotations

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
    """A relay that serves one or two users on harvested power, under independent block fading.

    The relay harvests for `harvest_fraction` of a block, and spends that energy in `transmit_share`
    of the rest. It listens for as long as it sends. Every receiver takes its best antenna. Under
    NOMA the relay sends from the antenna that suits the far user. Under orthogonal access the users
    take turns on both hops, each with all the power and with the antenna that suits it.

    ``cosim.Scenario().relay_link()`` builds one from a scenario's keys.

    Parameters
    ----------
    relay : Hop
        The hop from the source to the relay.
    far, near : UserHop
        The hops to the users. Under single access, give the same one as both.
    noise_w : float
        The noise power at every receiver, in watts.
    harvest_fraction : float
        The share α of a block that is spent harvesting. It is 0 under power splitting.
    transmit_share : float
        The share of the remaining time in which the relay sends.
    far_power_share : float
        The far user's share of the power under NOMA.
    pa_efficiency : float
        The efficiency of the relay's power amplifier.
    circuit_power_w : float
        What the relay's electronics draw outside `harvest_fraction`, in watts.
    access : {"noma", "orthogonal", "single"}
        How the users share the relay. "single" serves the far user alone.
    far_time_share : float
        The far user's share of the time under orthogonal access.
    sic_residual : float
        The share of the far user's power that successive interference cancellation (SIC) leaves.
    pilot_share : float
        The share of the sending time that carries pilots, at the data's power.
    power_split : float
        The share ρ of the received power that is harvested while the relay listens. 0 is time
        switching.
    antenna_noise_w : float
        The part of `noise_w` that arrives with the signal, so that a power splitter lowers it too.
    forwarding : {"decode", "amplify"}
        Decode-and-forward or amplify-and-forward. Amplifying needs perfect CSI.
    combining : {"selection", "dc", "rf"}
        Harvesting on the best antenna, with a rectifier on each, or on their sum in phase. The last
        two need perfect CSI at the relay.

    References
    ----------
    - Nasir, Zhou, Durrani and Kennedy, IEEE Trans. Wireless Commun. 12(7), 2013, for the
      time-switching and power-splitting protocols.

    Examples
    --------
    >>> import link
    >>> user = link.UserHop(antennas=1, path_loss_db=70, sinr_threshold=1.0)
    >>> relay = link.RelayLink(
    ...     relay=link.Hop(antennas=2, rician_k=10),
    ...     far=user,
    ...     near=user,
    ...     access="single",
    ...     noise_w=1e-13,
    ...     harvest_fraction=0.3,
    ...     transmit_share=0.5,
    ...     far_power_share=0.8,
    ... )
    >>> relay.outage("far", lambda rf_w: rf_w / 2, [1e-5, 1e-4]).round(4)
    array([0.0385, 0.0005])
    """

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
        self, user: User, harvested_w: ArrayLike, amplify_factor: Array | float = 1.0
    ) -> Array:
        """Return the probability that a user cannot decode the relay, given the relay's harvest.

        Parameters
        ----------
        user : {"far", "near"}
            The user.
        harvested_w : array_like, shape (...)
            The DC power that the harvester delivers while it is fed, in watts.
        amplify_factor : float or ndarray, shape (...)
            The factor on the relay's power under amplify-and-forward, from the method
            `amplify_factor`.

        Returns
        -------
        ndarray, shape (...)
        """
        if not np.all(np.isfinite(harvested_w)):
            raise InputError("the harvester gave a DC power that is not a finite number")
        return self.sent_outage(user, amplify_factor * self.transmit_power_w(harvested_w))

    def sent_outage(self, user: User, sent_w: Array) -> Array:
        """Return the probability that a user cannot decode a noiseless signal from the relay.

        Parameters
        ----------
        user : {"far", "near"}
            The user.
        sent_w : ndarray, shape (...)
            The relay's transmit power, in watts.

        Returns
        -------
        ndarray, shape (...)
        """
        snr_per_w = 10 ** (-getattr(self, user).path_loss_db / 10) / self.noise_w
        with np.errstate(divide="ignore", over="ignore"):
            return self._second_hops[user](snr_per_w * sent_w)

    def first_hop_outage(self, user: User, input_w: ArrayLike) -> Array:
        """Return the probability that the relay cannot decode a user's message.

        Parameters
        ----------
        user : {"far", "near"}
            The user.
        input_w : array_like, shape (...)
            The mean RF power available at each relay antenna, in watts.

        Returns
        -------
        ndarray, shape (...)
        """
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
        """Return the share of blocks with the hardest-driven rectifier on one side of a power.

        Parameters
        ----------
        side : {"below", "above"}
            The side.
        level_w : float
            The RF power at the rectifier, in watts.
        input_w : array_like, shape (...)
            The mean RF power available at each relay antenna, in watts.

        Returns
        -------
        ndarray, shape (...)
        """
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
            factor=functools.partial(self.amplify_factor, user) if amplifies else None,
            above_w=self.sensitivity_w(user),
            breaks_w=breaks_w if self.combining == "dc" else np.empty(0),
        ).mean()

    def outage_curve(self, user: User, harvest: Harvest, *, breaks_w: ArrayLike = ()) -> Curve:
        """Return `outage` as a function of the input power alone, whose calls share their work.

        Parameters
        ----------
        user, harvest, breaks_w
            As for `outage`.

        Returns
        -------
        callable
            A function from an array of mean RF powers, in watts, to outage probabilities.
        """
        breaks_w = np.asarray(breaks_w, dtype=float) / self.feed_share

        def fed(received_w: Array) -> Array:
            return harvest(self.feed_share * received_w)

        def fails(received_w: Array) -> Array:
            share = self.amplify_factor(user, received_w) if self.forwarding == "amplify" else 1.0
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
        r"""Return the probability that the relay or a user fails to decode that user's message.

        With the gain g of the relay's best antenna, the least gain :math:`g_0` at which the relay
        decodes, and the second hop's outage :math:`Q` for a given harvest,

        .. math::

            P_\mathrm{out} = F(g_0) + \int_{g_0}^\infty Q(\mathrm{harvest}(P g)) \, f(g) \, dg.

        Parameters
        ----------
        user : {"far", "near"}
            The user.
        harvest : callable
            A function from an array of RF watts to DC watts. It sees each faded power, and need be
            neither smooth nor monotonic.
        input_w : array_like, shape (...)
            The mean RF power P available at each relay antenna, in watts, before a state's loss and
            shadowing.
        breaks_w : array_like
            The RF powers at which the pieces of `harvest` join, such as a table's samples. A notch
            much narrower than the fading must be named here.

        Returns
        -------
        ndarray, shape (...)

        Notes
        -----
        The outage is a sum of failure terms, so small values keep their relative accuracy down to
        1e-80. `fading_mean` takes the integral for many input powers at once. Shadowing is
        convolved into each state's tabulated gain, so it adds no integral.

        With imperfect CSI the first hop's density depends on the power. Each power then takes its
        own integral, which is much slower, and values keep their relative accuracy down to about
        1e-13. Combining needs the joint law of a sum and a maximum, which takes one pass for each
        input power at a cost that grows with the number of antennas.

        ``pytest tests/link/relay`` holds the relative error under these limits:

        - 1e-5 against Marcum's Q by its series, for K from 0 to 3,000 and probabilities down to
          1e-40.
        - 1e-4 against sums of Bessel K₁: for a linear harvester on 1 to 3 Rayleigh antennas, with
          two shadowed states on both hops, and with power splitting.
        - 1e-4 against a fixed fine mesh over SciPy's distributions, for a curve with a dead zone,
          kinks, a dip and a fall to zero; K to 1,000; 1 to 16 antennas; path loss from 0 to 70 dB;
          and outage down to 1e-20.
        - 1e-4 against SciPy's distributions summed over 0.001 to 20 dB of shadowing, for K to
          3,000, 1 to 64 antennas and probabilities down to 1e-15.
        - 1e-4 against Rayleigh closed forms for selection and detection on estimates, and for one
          hop with shadowing.
        - 2e-4 against the noncentral χ² law, for combining 2 to 8 antennas with a linear harvester
          and K to 300.
        - 1e-3 against a double integral, for two antennas behind splitters, under each combining
          and forwarding, on a curve with a dead zone and a fall.
        """
        return self.outage_curve(user, harvest, breaks_w=breaks_w)(np.asarray(input_w, dtype=float))
