"""Systems whose outage is known exactly, each awkward for a sampler in its own way.

The exact values come from closed forms, SciPy's distributions and one-dimensional integrals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import link
from link import RAYLEIGH, Gains, System

NEEDED_W = 1e-6
DEAD_W, SLOPE, MOST_W = 4e-6, 0.6, 2e-4
RF_W = DEAD_W + NEEDED_W / SLOPE
"""What `harvest` takes to give `NEEDED_W`."""
BURNT_W = 1e-2


def harvest(rf_w: np.ndarray) -> np.ndarray:
    """A dead zone, a straight line and a plateau."""
    return np.clip(SLOPE * (rf_w - DEAD_W), 0, MOST_W)


@dataclass(frozen=True)
class Case:
    system: System
    input_dbm: tuple[float, float]
    """The ends of a curve that comes down to about 1e-9."""
    exact: Callable[[float], float]
    """The outage against the input power in watts."""

    def input_w(self, points: int = 21) -> np.ndarray:
        return 1e-3 * 10 ** (np.linspace(*self.input_dbm, points) / 10)

    def outage(self, input_w: np.ndarray) -> np.ndarray:
        return np.array([self.exact(power_w) for power_w in input_w])


def power(gains: np.ndarray) -> np.ndarray:
    return abs(gains) ** 2


def rayleigh_below(gain: np.ndarray | float) -> np.ndarray:
    return -np.expm1(-np.asarray(gain))


def either(*outages: float) -> float:
    return float(-np.expm1(np.sum(np.log1p(-np.minimum(outages, 1 - 1e-16)))))


def mean_over(law: object, function: Callable[[np.ndarray], np.ndarray], above: float = 0) -> float:
    """The mean of `function` of a gain's excess over `above`, by the trapezoid rule in its log."""
    excess = np.exp(np.arange(-60, 6, step := 0.002))
    return float(np.sum(law.pdf(above + excess) * function(excess) * excess) * step)


def fed(gain: Callable[..., np.ndarray], **gains: Gains) -> System:
    """A node that works when it harvests enough through the power gain `gain`."""

    def node(input_w: float, harvest: Callable, **drawn: np.ndarray) -> np.ndarray:
        return harvest(input_w * gain(**drawn)) / NEEDED_W

    return System(node, **gains)


def two_hops(input_w, harvest, *, first, second, needed_w=NEEDED_W):
    dc_w = harvest(input_w * (abs(first) ** 2).sum(axis=1))
    return {"user": dc_w * (abs(second) ** 2).max(axis=1) / needed_w}


def after_harvest(first: object, second_below: Callable) -> Callable[[float], float]:
    """The outage of a second hop, of that distribution function, on a first hop's harvest."""

    def outage(input_w: float) -> float:
        def fails(excess: np.ndarray) -> np.ndarray:
            return second_below(NEEDED_W / np.minimum(SLOPE * input_w * excess, MOST_W))

        return first.cdf(DEAD_W / input_w) + mean_over(first, fails, DEAD_W / input_w)

    return outage


def surface(input_w, harvest, *, incoming, outgoing, needed_w=1e-5):
    return {"user": harvest(input_w * (abs(incoming) * abs(outgoing)).mean(axis=1) ** 2) / needed_w}


def aligned_below(elements: int, gain: float) -> float:
    """P((mean of |a|·|b|)² < gain), by convolution of the density 4x·K₀(2x) on a grid."""
    x = np.linspace(0, elements * np.sqrt(gain), 4001)
    one = np.append(0, 4 * x[1:] * special.k0(2 * x[1:])) * x[1]
    total = np.append(1.0, np.zeros(len(x) - 1))
    for bit in f"{elements:b}":
        total = np.convolve(total, total)[: len(x)]
        total = np.convolve(total, one)[: len(x)] if bit == "1" else total
    return float(total.sum() - total[-1] / 2)


def surface_case(elements: int, input_dbm: tuple[float, float]) -> Case:
    gains = Gains(RAYLEIGH, elements)
    return Case(
        System(surface, incoming=gains, outgoing=gains),
        input_dbm,
        lambda input_w: aligned_below(elements, (DEAD_W + 1e-5 / SLOPE) / input_w),
    )


def overloaded(input_w, harvest, *, h):
    rf_w = input_w * power(h).mean(axis=1)
    return np.where(rf_w < BURNT_W, harvest(rf_w), 0) / NEEDED_W


def hidden_floor(input_w, harvest, *, h, control):
    return np.minimum(harvest(input_w * power(h).mean(axis=1)) / NEEDED_W, power(control) / 3e-9)


def yes_or_no(input_w, harvest, *, h):
    return harvest(input_w * power(h).sum(axis=1)) >= NEEDED_W


def interfered(input_w, harvest, *, h, others):
    return input_w * power(h).sum(axis=1) / (input_w * 0.01 * power(others).sum(axis=1) + RF_W)


def cancelling_second_hop(input_w, harvest, *, first, second):
    return harvest(input_w * power(first).sum(axis=1)) * power(second.sum(axis=1)) * 2e6 / NEEDED_W


def zero_forcing_gain(h: np.ndarray) -> np.ndarray:
    return 1 / np.linalg.inv(h.conj().mT @ h)[:, 0, 0].real


def rician_sum(k: float, count: int) -> object:
    return stats.ncx2(2 * count, 2 * count * k, scale=0.5 / (k + 1))


def mean_of(count: int) -> object:
    return stats.gamma(count, scale=1 / count)


def notched(input_w, harvest, *, h):
    rf_w = input_w * power(h).mean(axis=1)
    return np.where((rf_w > NOTCH_W[0]) & (rf_w < NOTCH_W[1]), 0, harvest(rf_w)) / NEEDED_W


def blocked_below(gain: float) -> float:
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)
    blocked = mean_of(4).cdf(gain * 10 ** (3 + 0.4 * nodes)) @ weights / weights.sum()
    return (1 - 1e-6) * rician_sum(10, 4).cdf(4 * gain) + 1e-6 * blocked


NOTCH_W = 3e-4, 4e-4
BLOCKAGE = link.Mixture([(1 - 1e-6, link.Rician(10)), (1e-6, link.Shadowed(RAYLEIGH, 4, 30))])
ON_OR_OFF = link.OwnFading(power=stats.bernoulli(0.8), normalise=False)

CASES = {
    "two-hops": Case(
        System(two_hops, first=Gains(RAYLEIGH, 2), second=Gains(RAYLEIGH, 4)),
        (-24, 20),
        after_harvest(stats.gamma(2), lambda gain: rayleigh_below(gain) ** 4),
    ),
    "surface": surface_case(32, (-16, -6)),
    "surface-100-gains": surface_case(50, (-16, -8)),
    "combining-100-gains": Case(
        fed(lambda h: power(h).mean(axis=1), h=Gains(link.Nakagami(2), 100)),
        (-23, -20.45),
        lambda input_w: mean_of(200).cdf(RF_W / input_w),
    ),
    "weakest-of-100": Case(
        fed(lambda h: power(h).min(axis=1), h=Gains(link.Nakagami(3), 100)),
        (-15, 16),
        lambda input_w: either(*[mean_of(3).cdf(RF_W / input_w)] * 100),
    ),
    "best-of-12": Case(
        fed(lambda h: power(h).max(axis=1), h=Gains(RAYLEIGH, 12)),
        (-28, -15.4),
        lambda input_w: rayleigh_below(RF_W / input_w) ** 12,
    ),
    "best-of-6-relays": Case(
        fed(lambda h: power(h).min(axis=2).max(axis=1), h=Gains(RAYLEIGH, (6, 2))),
        (-24, -4.5),
        lambda input_w: rayleigh_below(2 * RF_W / input_w) ** 6,
    ),
    "third-weakest-of-12": Case(
        fed(lambda h: np.sort(power(h), axis=1)[:, 2], h=Gains(RAYLEIGH, 12)),
        (-16, 15),
        lambda input_w: stats.binom.sf(2, 12, rayleigh_below(RF_W / input_w)),
    ),
    "rician-cascade": Case(
        fed(lambda a, b: power(a * b), a=Gains(link.Rician(10)), b=Gains(link.Rician(15))),
        (-22, 35),
        lambda input_w: mean_over(
            rician_sum(10, 1),
            lambda gain: rician_sum(15, 1).cdf(np.minimum(RF_W / input_w / gain, 50)),
        ),
    ),
    "overload": Case(
        System(overloaded, h=Gains(RAYLEIGH, 6)),
        (-24, 10),
        lambda input_w: mean_of(6).cdf(RF_W / input_w) + mean_of(6).sf(BURNT_W / input_w),
    ),
    "hidden-floor": Case(
        System(hidden_floor, h=Gains(RAYLEIGH, 11), control=Gains(RAYLEIGH)),
        (-23, -9),
        lambda input_w: either(mean_of(11).cdf(RF_W / input_w), rayleigh_below(3e-9)),
    ),
    "yes-or-no": Case(
        System(yes_or_no, h=Gains(link.Rician(3), 4)),
        (-28, -13),
        lambda input_w: rician_sum(3, 4).cdf(RF_W / input_w),
    ),
    "interference": Case(
        System(interfered, h=Gains(RAYLEIGH, 6), others=Gains(RAYLEIGH, 6)),
        (-30, 10),
        lambda input_w: mean_over(
            stats.gamma(6), lambda total: stats.gamma(6).cdf(0.01 * total + RF_W / input_w)
        ),
    ),
    "zero-forcing": Case(
        fed(zero_forcing_gain, h=Gains(RAYLEIGH, (4, 3))),
        (-24, 21),
        lambda input_w: stats.gamma(2).cdf(RF_W / input_w),
    ),
    "random-phases-100-gains": Case(
        fed(lambda h: power(h.sum(axis=1)) / 100, h=Gains(RAYLEIGH, 100)),
        (-20, 67),
        lambda input_w: rayleigh_below(RF_W / input_w),
    ),
    "cancelling-second-hop": Case(
        System(cancelling_second_hop, first=Gains(RAYLEIGH, 4), second=Gains(RAYLEIGH, 2)),
        (-28, 2),
        after_harvest(stats.gamma(4), lambda gain: rayleigh_below(gain / 4e6)),
    ),
    "rare-blockage": Case(
        fed(lambda h: power(h).mean(axis=1), h=Gains(BLOCKAGE, 4)),
        (-24, 20),
        lambda input_w: blocked_below(RF_W / input_w),
    ),
    "discrete": Case(
        fed(lambda h: power(h).sum(axis=1), h=Gains(ON_OR_OFF, 12)),
        (-33, -21),
        lambda input_w: stats.binom.cdf(np.ceil(RF_W / input_w) - 1, 12, 0.8),
    ),
    "correlated": Case(
        fed(lambda h: power(h).sum(axis=1), h=Gains(link.Correlated(RAYLEIGH, 0.9), 2)),
        (-24, 24),
        lambda input_w: mean_over(
            stats.expon(scale=1.9),
            lambda x: rayleigh_below(np.maximum(RF_W / input_w - x, 0) / 0.1),
        ),
    ),
    "notch": Case(
        System(notched, h=Gains(RAYLEIGH, 4)),
        (-24, 22),
        lambda input_w: mean_of(4).cdf(np.array([RF_W, *NOTCH_W]) / input_w) @ [1, -1, 1],
    ),
}
