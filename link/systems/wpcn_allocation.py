"""The beams and time shares that give a wireless-powered network its best sum or least rate."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import lambertw

from link.checks import require_choice, require_positive
from link.errors import InputError
from link.fading.law import Complex
from link.fading.power import Array
from link.systems.system import Harvest

Objective = Literal["sum", "least"]

_RANDOM_STARTS, _CLIMBED, _CLIMBS = 200, 8, 25
_STEPS = np.geomspace(1e-4, 30, 12)
_MOST_ROUNDS, _MOST_BEAMS = 60, 24
_TOLERANCE = 1e-7
_EXACTING = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_LN2 = math.log(2)


@dataclass(frozen=True)
class Allocation:
    """A wireless-powered network's beams and time shares. All the shares add up to 1.

    Attributes
    ----------
    beams : ndarray of complex, shape (beams, antennas)
        Weights of unit norm. User k receives ``input_w * abs(channel[k] @ beam) ** 2``.
    beam_shares : ndarray, shape (beams,)
        The share of a block for which the beacon sends each beam.
    uplink_shares : ndarray, shape (users,)
        The share of a block in which each user sends.
    rates_bps_hz : ndarray, shape (users,)
        Each user's rate over the whole block, in bit/s/Hz.
    """

    beams: Complex
    beam_shares: Array
    uplink_shares: Array
    rates_bps_hz: Array

    @property
    def harvest_share(self) -> float:
        """The share of a block for which the beacon sends."""
        return float(self.beam_shares.sum())


def best_allocation(
    channel: ArrayLike,
    harvest: Harvest,
    input_w: float,
    snr_per_w: ArrayLike,
    *,
    objective: Objective = "sum",
) -> Allocation:
    r"""Find the best beams and time shares of harvest-then-transmit, with perfect CSI.

    The beacon sends one energy beam at a time, at full power. User k then spends the energy
    :math:`E_k` that it has harvested, in its share :math:`\tau_k` of the block, at the rate

    .. math::

        R_k = \tau_k \log_2\left(1 + s_k E_k / \tau_k\right).

    Parameters
    ----------
    channel : array_like, shape (users, antennas)
        Complex amplitude gains from the beacon. One axis means one antenna.
    harvest : callable
        A function from an array of RF watts to DC watts. Give a harvester's `net_power_w` to count
        what it draws: a negative value at 0 W is paid while the beacon is silent.
    input_w : float
        The RF power in watts that a gain of 1 brings.
    snr_per_w : array_like, shape (users,)
        The linear SNR s at the beacon for each watt of DC power that a user spends.
    objective : {"sum", "least"}
        The rate to maximise: the sum rate, or the weakest user's (max-min fairness).

    Returns
    -------
    Allocation

    Notes
    -----
    The shares are optimal for the beams: in closed form for the sum rate, and by linear programming
    for the least rate, which may take several beams in turn. A real harvester's curve is not
    concave, so each beam is the best of many starts, and is not proved optimal.

    References
    ----------
    - H. Ju and R. Zhang, "Throughput maximization in wireless powered communication networks",
      arXiv:1304.7886.

    Examples
    --------
    Ju and Zhang's two users, whose end-to-end gains are 22 and 10 dB, on a lossless harvester:

    >>> import link
    >>> plan = link.best_allocation([1, 1], lambda rf_w: rf_w, 1.0, snr_per_w=[10**2.2, 10])
    >>> print(round(plan.harvest_share, 5), plan.uplink_shares.round(5))
    0.24447 [0.71068 0.04484]
    >>> print(plan.rates_bps_hz.sum().round(5))
    4.37822
    """
    require_choice(("sum", "least"), objective=objective)
    require_positive(input_w=input_w, snr_per_w=snr_per_w)
    gains = np.asarray(channel, complex)
    gains = gains[:, None] if gains.ndim == 1 else gains
    if gains.ndim != 2 or not np.all(np.isfinite(gains)) or not gains.any(axis=1).all():
        raise InputError("channel must be finite, of shape (users, antennas), with no row of zeros")
    if np.size(snr_per_w) not in (1, len(gains)):
        raise InputError(f"snr_per_w must have a value for each of the {len(gains)} users")
    network = _Network(gains, harvest, input_w, np.broadcast_to(snr_per_w, len(gains)))
    return _best_sum(network) if objective == "sum" else _best_least(network)


class _Network:
    """Energies are in units of the SNR that they buy over a whole block."""

    def __init__(
        self, channel: Complex, harvest: Harvest, input_w: float, snr_per_w: Array
    ) -> None:
        self.channel, self.users = channel, len(channel)
        self._harvest, self._input_w, self._snr_per_w = harvest, input_w, snr_per_w
        self.idle = -np.minimum(self._income(np.zeros((1, self.users)))[0], 0)
        self.aimed = _unit(channel.conj())
        weights = np.random.default_rng(0).standard_normal((_RANDOM_STARTS, self.users, 2))
        self._starts = np.vstack([self.aimed, _unit(weights.view(complex)[..., 0] @ self.aimed)])

    def _income(self, gains: Array) -> Array:
        dc_w = np.reshape(self._harvest(self._input_w * gains.ravel()), gains.shape)
        if not np.all(np.isfinite(dc_w)):
            raise InputError("the harvester gave a DC power that is not a finite number")
        return self._snr_per_w * dc_w

    def income(self, beams: Complex) -> Array:
        """Each user's net income (..., users) under each beam (..., antennas)."""
        return self._income(np.square(abs(beams @ self.channel.T), dtype=float))

    def best_beam(self, prices: Array) -> Complex:
        """The beam whose incomes are worth the most, by gradient steps from the best starts."""
        if self.channel.shape[1] == 1:
            return self.aimed[0]
        beams = self._starts[np.argsort(-self.income(self._starts) @ prices)[:_CLIMBED]]
        best = -np.inf
        for _ in range(_CLIMBS):
            gains = abs(fields := beams @ self.channel.T) ** 2
            rise = self._income(gains * (1 + 1e-4)) - self._income(gains * (1 - 1e-4))
            ascent = (prices * rise / (gains + 1e-300) * fields) @ self.channel.conj()
            ascent -= beams * np.vecdot(beams, ascent)[:, None]
            trials = _unit(beams + np.append(0, _STEPS)[:, None, None] * _unit(ascent))
            worth = self.income(trials) @ prices
            beams = trials[worth.argmax(axis=0), np.arange(len(beams))]
            before, best = best, worth.max(axis=0).sum()
            if best - before <= 1e-10 * abs(best):
                break
        return beams[worth.max(axis=0).argmax()]

    def allocation(self, beams: Complex, beam_shares: Array, turns: Array) -> Allocation:
        energy = beam_shares @ self.income(beams) - (1 - beam_shares.sum()) * self.idle
        rates = turns * np.log1p(energy.clip(0) / np.maximum(turns, 1e-300)) / _LN2
        first = np.take_along_axis(beams, abs(beams).argmax(axis=1)[:, None], axis=1)
        return Allocation(beams * abs(first) / first, beam_shares, turns, rates)

    def silent(self) -> Allocation:
        return Allocation(self.aimed[:1], np.ones(1), np.zeros(self.users), np.zeros(self.users))


def _unit(vectors: Complex) -> Complex:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def _best_sum(network: _Network) -> Allocation:
    """All users send at one SNR, z − 1, where z·ln z − z + 1 is their income plus their draw."""
    best, active = network.silent(), np.ones(network.users, bool)
    while active.any():
        beam = network.best_beam(1.0 * active)
        income = network.income(beam)
        if (total := income[active].sum()) > 0:
            draw = network.idle[active].sum()
            ratio = (_common_snr(total + draw) + draw) / total
            energy = (ratio * income - network.idle).clip(0) * active
            turns = energy / energy.sum() / (1 + ratio)
            found = network.allocation(beam[None], np.array([ratio / (1 + ratio)]), turns)
            best = max(best, found, key=lambda one: one.rates_bps_hz.sum())
        if not network.idle.any():
            break
        # A user that draws more than it earns is better left out.
        active[np.where(active, income / network.idle, np.inf).argmin()] = False
    return best


def _common_snr(income: float) -> float:
    if income < 1e-8:
        return math.sqrt(2 * income) + income / 3
    return float(np.expm1(1 + lambertw((income - 1) / math.e).real))


def _best_least(network: _Network) -> Allocation:
    """A linear programme, which gains a tangent to each rate and a priced beam in each round."""
    from scipy.optimize import linprog

    users = network.users
    beams = np.vstack([network.aimed, network.best_beam(np.ones(users))])
    if not np.all((most := network.income(beams).max(axis=0)) > 0):
        return network.silent()
    # The unknowns are the rate over `scale`, the turns and the beams' shares.
    scale, best = math.log1p(most.min()) / users, network.silent()
    efficiencies = np.outer(np.geomspace(0.1, 3, 8), np.log1p(most + np.sqrt(2 * most))).clip(0, 80)
    for _ in range(_MOST_ROUNDS):
        # At s nepers a symbol, the rate is at most τ·(s − 1 + e⁻ˢ) + E·e⁻ˢ.
        slope = np.exp(-efficiencies)[..., None] / scale
        turn = (efficiencies + np.expm1(-efficiencies))[..., None] / scale * np.eye(users)
        earned = slope * network.income(beams).T
        rows = np.dstack([np.ones(slope.shape), slope * network.idle[:, None] - turn, -earned])
        rows = rows.reshape(-1, rows.shape[-1])
        whole = np.append(0, np.ones(rows.shape[1] - 1))
        solved = linprog(whole - 1, rows, np.zeros(len(rows)), [whole], [1], options=_EXACTING)
        if not solved.success:
            break
        turns, shares = np.split(solved.x[1:].clip(0), [users])
        found = network.allocation(beams[shares > 1e-9], shares[shares > 1e-9], turns)
        best = max(best, found, key=lambda one: one.rates_bps_hz.min())
        duals = -solved.ineqlin.marginals.reshape(efficiencies.shape)
        prices = (duals * slope[..., 0]).sum(axis=0)
        beam = network.best_beam(prices)
        gain = network.income(beam) @ prices - (network.income(beams) @ prices).max()
        gap = solved.x[0] - best.rates_bps_hz.min() * _LN2 / scale
        is_new = gain > 100 * _TOLERANCE * solved.x[0] and len(beams) < users + _MOST_BEAMS
        if not is_new and gap <= _TOLERANCE * solved.x[0]:
            break
        beams = np.vstack([beams, beam]) if is_new else beams
        reached = found.rates_bps_hz * _LN2 / np.maximum(turns, 1e-12)
        efficiencies = np.vstack([efficiencies, reached.clip(0, 80)])
    return best
