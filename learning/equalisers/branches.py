"""Learns the noiseless sample on every branch of a trellis, from few samples a branch.

The model is a sum of groups of features: the symbols; a small network, in which one complex neuron
mixes the symbols and hidden units bend the mix; products of symbols; and each branch by itself.
Each group has a Gaussian prior, whose variance maximises the marginal likelihood. So a group that
the data do not call for costs nothing, and a linear channel is learned as a linear one.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from link.equalisers.filters import Signal
from link.equalisers.trellis import branch_symbols

_MOST_FREE_BRANCHES = 256
_ROUNDS = 25
_NOISE_FLOOR = 1e-7


@dataclass(frozen=True)
class BranchFit:
    outputs: Signal
    noise_variance: float
    evidence: float
    """The log marginal likelihood of the samples."""
    freedom: float
    """The effective number of complex parameters."""


def _bumps(values: NDArray, centres: NDArray, width: float) -> NDArray:
    return np.exp(-0.5 * np.abs((values[:, None] - centres) / width) ** 2)


def _hidden_groups(mix: Signal) -> list[NDArray]:
    """Functions of the neuron's output, which has unit power, in families that go together."""
    power, line = np.abs(mix) ** 2, np.linspace(-2, 2, 9)
    plane = np.add.outer(line[::2], 1j * line[::2]).ravel() * 0.8
    # Bending I and Q each by itself makes these harmonics of the phase, wherever the axes lie.
    phase = (mix / (np.sqrt(power) + 0.1))[:, None]
    rings = _bumps(np.sqrt(power), np.linspace(0.4, 1.9, 4), 0.4)
    few = rings[:, 1::2] / 2
    return [
        np.column_stack([mix**2]),
        np.column_stack([mix**3]),
        np.column_stack([mix * power]),
        np.column_stack([mix.conj() ** 3]),
        np.column_stack([power, mix.conj() ** 2, mix.conj() * power]),
        np.column_stack([mix**4, mix**5, mix**2 * power, mix**3 * power, mix * power**2]) / 4,
        phase * _bumps(np.sqrt(power), 1 + line / 2, 0.35),
        phase.conj() ** 3 * rings,
        np.hstack([phase**5 * rings, phase.conj() ** 7 * few, phase**9 * few]),
        _bumps(mix, plane, 0.8),
    ]


def _symbol_groups(symbols: NDArray) -> list[NDArray]:
    """Functions of single symbols, as a transmitter's faults make, and products of several."""
    power, lags = np.abs(symbols) ** 2, range(symbols.shape[1])
    groups = [symbols.conj()]
    if np.ptp(power) > 1e-3:
        groups.append(np.hstack([symbols * power, symbols * power**2 / 2, symbols * power**0.5]))
    parts = [np.column_stack([symbols[:, k], symbols[:, k].conj()]) for k in lags]
    for count in (2, 3):
        products = [symbols**2] if count == 2 else []
        for chosen in combinations(lags, count):
            if chosen[-1] - chosen[0] < 3:
                product = np.ones((len(symbols), 1))
                for k in chosen:
                    product = (product[:, :, None] * parts[k][:, None]).reshape(len(symbols), -1)
                products.append(product)
        groups += [np.hstack(products)] if products else []
    return groups


def _neuron(symbols: NDArray, means: NDArray, weights: NDArray) -> Signal:
    """The taps whose output, once bent, best explains the branch means."""
    affine = np.column_stack([symbols, np.ones(len(symbols))]) * weights[:, None]
    wanted = means * weights
    start = np.linalg.lstsq(affine, wanted)[0][:-1] + 1e-9
    start /= np.linalg.norm(start)
    if len(start) == 1 or len(means) < 24:
        return start
    free = np.delete(np.eye(len(start)), np.abs(start).argmax(), axis=1)

    def taps(change: NDArray) -> Signal:
        moved = start + free @ np.ascontiguousarray(change).view(complex)
        return moved / np.linalg.norm(moved)

    def misfit(change: NDArray) -> NDArray:
        mix = symbols @ taps(change)
        units = [np.ones(len(mix)), mix, mix.conj(), *_hidden_groups(mix)[:-1]]
        features = np.column_stack(units) * weights[:, None]
        gram = features.conj().T @ features
        gram += 1e-4 * gram[0, 0] * np.eye(len(gram))
        return (features @ np.linalg.solve(gram, features.conj().T @ wanted) - wanted).view(float)

    return taps(least_squares(misfit, np.zeros(2 * free.shape[1]), max_nfev=8, ftol=1e-3).x)


def fit_branches(samples: Signal, branches: NDArray, points: NDArray, length: int) -> BranchFit:
    """The model of `samples`, of about unit power, each of which fell on one of `branches`."""
    symbols = branch_symbols(points.astype(complex), length)
    seen, where, counts = np.unique(branches, return_inverse=True, return_counts=True)
    means = (np.bincount(where, samples.real) + 1j * np.bincount(where, samples.imag)) / counts
    weights, scatter = np.sqrt(counts), np.sum(np.abs(samples - means[where]) ** 2)

    taps = _neuron(symbols[seen], means, weights)
    groups = [np.column_stack([symbols, np.ones(len(symbols))])]
    groups += [*_hidden_groups(symbols @ taps), *_symbol_groups(symbols)]
    if len(symbols) <= _MOST_FREE_BRANCHES:
        groups.append(np.eye(len(symbols)))
    owner = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
    features = np.hstack(groups)
    inputs, wanted = features[seen] * weights[:, None], means * weights
    if len(inputs) > len(owner):
        reduced = np.asarray(np.linalg.qr(np.column_stack([inputs, wanted]), mode="r"))
        inputs, wanted = reduced[:-1, :-1], reduced[:-1, -1]
        scatter += abs(reduced[-1, -1]) ** 2

    # MacKay's fixed-point updates, in the space of the observations.
    spare, noise, priors = len(samples) - len(wanted), 0.1, np.full(len(groups), 1e-3)
    for done in range(_ROUNDS + 1):
        priors[0] = 1.0
        covariance = (inputs * priors[owner]) @ inputs.conj().T + noise * np.eye(len(wanted))
        precision = np.linalg.inv(covariance)
        dual = precision @ wanted
        pull, unexplained = inputs.conj().T @ dual, noise * precision.trace().real
        if done < _ROUNDS:
            expected = np.einsum("np,np->p", inputs.conj(), precision @ inputs).real
            ratio = np.bincount(owner, np.abs(pull) ** 2) / (np.bincount(owner, expected) + 1e-30)
            priors = np.clip(priors * ratio, 1e-14, 10)
            misfit = scatter + noise**2 * np.vdot(dual, dual).real
            noise = max(misfit / (spare + unexplained), _NOISE_FLOOR)
    surprise = np.linalg.slogdet(covariance)[1] + np.vdot(wanted, dual).real
    surprise += spare * np.log(noise) + scatter / noise
    return BranchFit(
        features @ (priors[owner] * pull), float(noise), -surprise, len(wanted) - unexplained
    )
