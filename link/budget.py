"""Link budgets: free space and thermal noise."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_within
from link.errors import InputError

SPEED_OF_LIGHT_M_S = 299_792_458.0
BOLTZMANN_J_K = 1.380649e-23
REFERENCE_K = 290.0


def thermal_noise_w(bandwidth_hz: float, noise_figure_db: float = 0.0) -> float:
    """A receiver's noise, referred to its input, with the antenna at 290 K."""
    return BOLTZMANN_J_K * REFERENCE_K * bandwidth_hz * 10 ** (noise_figure_db / 10)


def free_space_loss_db(distance_m: float, frequency_hz: float) -> float:
    """The loss between isotropic antennas, which must be a wavelength or more apart."""
    wavelengths = distance_m * frequency_hz / SPEED_OF_LIGHT_M_S
    if not wavelengths >= 1:
        raise InputError(f"antennas {distance_m:.3g} m apart are within a wavelength of each other")
    return float(20 * np.log10(4 * np.pi * wavelengths))


def path_loss_db(distance_m: float, frequency_hz: float, exponent: float = 2.0) -> float:
    r"""Return the log-distance path loss between isotropic antennas.

    The loss is that of free space for the first metre, and grows with the exponent n beyond it:

    .. math::

        L = 20 \log_{10} \frac{4 \pi d}{\lambda} + 10 (n - 2) \log_{10} \max(d / 1\,\mathrm{m}, 1).

    Parameters
    ----------
    distance_m : float
        The distance d in metres. The model is a far-field one, so less than a wavelength is
        refused.
    frequency_hz : float
        The carrier frequency in hertz.
    exponent : float
        The path-loss exponent n, from 1 to 8. 2 is free space.

    Returns
    -------
    float
        The loss in dB.

    Examples
    --------
    >>> import link
    >>> round(link.path_loss_db(10, 900e6, exponent=3), 1)
    61.5
    """
    require_within(1, 8, path_loss_exponent=exponent)
    free_db = free_space_loss_db(distance_m, frequency_hz)
    return free_db + 10 * (exponent - 2) * float(np.log10(max(distance_m, 1)))


def path_range_m(loss_db: ArrayLike, frequency_hz: float, exponent: float) -> NDArray[np.float64]:
    """The distance at which `path_loss_db` is `loss_db`; NaN under a wavelength."""
    free_m = free_space_range_m(10 ** (np.asarray(loss_db) / 10), 1, frequency_hz=frequency_hz)
    return np.where(free_m > 1, free_m ** (2 / exponent), free_m)


def free_space_range_m(
    eirp_w: ArrayLike, received_w: ArrayLike, *, frequency_hz: float, gain_dbi: float = 0.0
) -> NDArray[np.float64]:
    r"""Return the distance in free space at which an antenna has a given power available.

    By Friis's formula, with the polarisations aligned,

    .. math::

        d = \frac{\lambda}{4 \pi} \sqrt{\frac{\mathrm{EIRP} \cdot G}{P_r}}.

    Parameters
    ----------
    eirp_w : array_like, shape (...)
        The transmit power times the transmit antenna's gain, in watts.
    received_w : array_like, shape (...)
        The power into a conjugate-matched load, in watts. It is broadcast against `eirp_w`.
    frequency_hz : float
        The carrier frequency in hertz.
    gain_dbi : float
        The receiving antenna's gain G, in dBi.

    Returns
    -------
    ndarray, shape (...)
        Metres. The model is a far-field one, so a distance under one wavelength comes back as NaN.

    References
    ----------
    - H. T. Friis, Proc. IRE 34(5), 1946, doi:10.1109/JRPROC.1946.234568.

    Examples
    --------
    >>> import link
    >>> link.free_space_range_m(4.0, [1e-5, 1e-4], frequency_hz=900e6).round(1)
    array([16.8,  5.3])
    """
    if not frequency_hz > 0:
        raise InputError(f"frequency_hz must be positive, got {frequency_hz}")
    wavelength_m = SPEED_OF_LIGHT_M_S / frequency_hz
    allowed_loss = np.asarray(eirp_w) * 10 ** (gain_dbi / 10) / np.asarray(received_w)
    range_m = wavelength_m / (4 * np.pi) * np.sqrt(allowed_loss)
    return np.where(range_m >= wavelength_m, range_m, np.nan)
