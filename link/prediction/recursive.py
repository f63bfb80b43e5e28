"""Predictors with one or two states: LS, MMSE, the decision-feedback loop's LMS, and Kalman."""

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_positive
from link.errors import InputError
from link.kernels import kernel
from link.prediction.streams import Gains, Reals, Stream


@kernel
def _lms(observed: Gains, settings: Reals, state: Gains, out: Gains) -> None:
    for link in range(observed.shape[0]):
        step_size, scale, value = settings[0, link], settings[1, link], state[link]
        for t in range(observed.shape[1]):
            if not np.isnan(observed[link, t]):
                value += step_size * (observed[link, t] - value)
            out[link, t] = scale * value
        state[link] = value


class Lms(Stream):
    """A running average, times `scale`: the estimator inside the DFE and the DDFE.

    The two settings, which may differ between links, span every first-order filter.
    """

    def __init__(self, links: int, step_size: ArrayLike, scale: ArrayLike = 1.0) -> None:
        super().__init__(links)
        if not np.all(np.greater(step_size, 0) & np.less(step_size, 2) & np.isfinite(scale)):
            raise InputError("step_size must be between 0 and 2, and scale must be finite")
        self._settings = np.array([np.broadcast_to(x, links) for x in (step_size, scale)], float)
        self._state = np.zeros(links, complex)

    def _advance(self, observed: Gains) -> Gains:
        out = np.empty_like(observed)
        _lms(observed, self._settings, self._state, out)
        return out


def least_squares(links: int) -> Lms:
    """The latest sample, held."""
    return Lms(links, 1.0)


def mmse(links: int, noise_variance: ArrayLike) -> Lms:
    """The latest sample, shrunk as is best for a gain of unit power."""
    return Lms(links, 1.0, 1 / (1 + np.asarray(noise_variance)))


@kernel
def _kalman(observed: Gains, models: Reals, means: Gains, spreads: Reals, out: Gains) -> None:
    """The state is the gain at the coming step and at the one before it."""
    for link in range(observed.shape[0]):
        for t in range(observed.shape[1]):
            sample = observed[link, t]
            lost = np.isnan(sample)
            for k in range(models.shape[1]):
                a, b, drive = models[link, k, 0], models[link, k, 1], models[link, k, 2]
                new, old = means[link, k, 0], means[link, k, 1]
                p, c, q = spreads[link, k, 0], spreads[link, k, 1], spreads[link, k, 2]
                if not lost:
                    weight = 1 / (p + models[link, k, 3])
                    surprise = (sample - new) * weight
                    new, old = new + p * surprise, old + c * surprise
                    p, c, q = p - p * p * weight, c - p * c * weight, q - c * c * weight
                out[link, t, k] = means[link, k, 0] = a * new + b * old
                means[link, k, 1] = new
                spreads[link, k, 0] = a * a * p + 2 * a * b * c + b * b * q + drive
                spreads[link, k, 1] = a * p + b * c
                spreads[link, k, 2] = p


class KalmanBank:
    """Kalman filters for gains that ring like a damped oscillator, exact under any loss.

    The settings broadcast to (links, filters). The oscillator rings at the RMS Doppler shift of
    Clarke's spectrum, and `damping` is its decay for each radian.
    """

    def __init__(
        self,
        links: int,
        doppler_per_step: ArrayLike,
        noise_variance: ArrayLike,
        damping: ArrayLike = 0.25,
    ) -> None:
        require_positive(
            doppler_per_step=doppler_per_step, noise_variance=noise_variance, damping=damping
        )
        angle = np.sqrt(2) * np.pi * np.asarray(doppler_per_step)
        radius = np.exp(-np.asarray(damping) * angle)
        a, b = 2 * radius * np.cos(angle), -(radius**2)
        lag_one = a / (1 - b)
        drive = (1 - b * b) * (1 - lag_one**2)
        ones = np.ones((links, 1))
        parts = np.broadcast_arrays(a, b, drive, noise_variance, ones, lag_one, ones)
        self._models, self._spreads = np.stack(parts[:4], -1), np.stack(parts[4:], -1)
        self._means = np.zeros((*self._models.shape[:2], 2), complex)

    def advance(self, observed: Gains) -> Gains:
        """Each filter's predictions, with shape (links, steps, filters)."""
        out = np.empty((*observed.shape, self._models.shape[1]), complex)
        _kalman(observed, self._models, self._means, self._spreads, out)
        return out


class Kalman(Stream):
    """One filter of `KalmanBank` for each link."""

    def __init__(
        self,
        links: int,
        doppler_per_step: ArrayLike,
        noise_variance: ArrayLike,
        damping: ArrayLike = 0.25,
    ) -> None:
        super().__init__(links)
        settings = (np.reshape(x, (-1, 1)) for x in (doppler_per_step, noise_variance, damping))
        self._bank = KalmanBank(links, *settings)

    def _advance(self, observed: Gains) -> Gains:
        return self._bank.advance(observed)[..., 0]
