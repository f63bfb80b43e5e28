"""An estimator's error against SNR, in the form that the outage model takes.

The error is measured to a few percent, by running the estimator on simulated pilots with fixed
seeds. It is that of predicting the next pilot, which is as stale as an estimate ever gets. `ls` and
`mmse` use one pilot, and differ by a factor that detection does not notice. A line of sight has 0.7
of the maximum Doppler shift, and a hop with several states uses its least K-factor.
"""

import functools
from collections.abc import Callable, Iterable

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import expit, logit

from learning.tracking.tracker import ChannelTracker
from link.channels.profiles import LOS_DOPPLER_SHARE
from link.fading.hops import ErrorVariance
from link.prediction.clarke import Clarke, gaussian
from link.prediction.streams import Gains, Reals
from link.prediction.tuning import tuned
from link.prediction.wiener import wiener_error

_SNR_DB = np.array([-20.0, -15, -10, -5, 0, 5, 10, 15, 20, 27, 35, 45, 60])
_LINKS, _STEPS, _SKIP = 16, 1500, 500


def unexplained(estimates: Gains, gains: Gains) -> float:
    """The share of the gains' power that is left by the best real multiple of the estimates."""
    factor = np.vdot(estimates, gains).real / (np.vdot(estimates, estimates).real + 1e-300)
    return float(np.sum(np.abs(gains - factor * estimates) ** 2) / np.sum(np.abs(gains) ** 2))


def _errors(name: str, fading: Clarke) -> list[float]:
    noises = 10 ** (-_SNR_DB / 10)
    if name == "informed-wiener":
        return [wiener_error(fading, noise) for noise in noises]
    if name in ("ls", "mmse"):  # They differ by a factor, which detection does not notice.
        return list(1 - fading.correlation(1)[1].real ** 2 / (1 + noises))
    # Every SNR and estimator meets the same fading and noise, so that differences are precise.
    rng = np.random.default_rng(0)
    gains = fading.draw(_LINKS, _STEPS, rng)
    observed = np.vstack(gains + np.sqrt(noises)[:, None, None] * gaussian(gains.shape, rng))
    if name == "tracker":
        predicted = ChannelTracker.pretrained().predict(observed)
    else:
        predicted = tuned(name, fading, np.repeat(_SNR_DB, _LINKS), rng).extend(observed)
    at_each_snr = np.split(predicted[:, _SKIP:-1], len(noises))
    return [unexplained(estimates, gains[:, _SKIP + 1 :]) for estimates in at_each_snr]


@functools.lru_cache(maxsize=256)
def error_curve(name: str, doppler_per_pilot: float, rician_k: float) -> Callable[[Reals], Reals]:
    """The error variance against a pilot's linear SNR.

    Below -20 dB what is explained falls with the SNR, and above 60 dB the error stays as it is.
    """
    errors = np.clip(
        _errors(name, Clarke(doppler_per_pilot, rician_k, LOS_DOPPLER_SHARE)), 1e-12, 1 - 1e-9
    )
    log_odds = PchipInterpolator(_SNR_DB, logit(errors))

    def error(snr: Reals) -> Reals:
        snr_db = 10 * np.log10(np.maximum(snr, 1e-60))
        shortfall = np.maximum(_SNR_DB[0] - snr_db, 0) * np.log(10) / 10
        return expit(log_odds(np.clip(snr_db, _SNR_DB[0], _SNR_DB[-1])) + shortfall)

    return error


def hop_error(name: str, doppler_per_pilot: float, rician_ks: Iterable[float]) -> ErrorVariance:
    """The error on a hop whose states have `rician_ks`: that in the state with the weakest ray."""
    return error_curve(name, doppler_per_pilot, float(f"{min(rician_ks):.2g}"))
