"""Schemes that lower the peak-to-average power ratio (PAPR), side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes

from cosim.plot.axes import GivenAxes, Panels, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    literal,
    restyled,
)

if TYPE_CHECKING:
    from cosim.papr.comparison import PaprComparison

Styles = Mapping[str, dict[str, Any]] | None


def ber_axis(ax: Axes, which: str, label: str = "BER") -> None:
    """A logarithmic `x` or `y` axis that ends in 0, for the points without errors."""
    (ax.set_xscale if which == "x" else ax.set_yscale)("symlog", linthresh=1e-6, linscale=0.6)
    ax.set(**{f"{which}label": label, f"{which}lim": (-4e-7, 0.5)})


def _curves(ax: Axes, table: pd.DataFrame, x: str, y: str, marker: str, styles: Styles) -> None:
    for name, rows in table.groupby("scheme", sort=False):
        own = {"marker": marker, "label": literal(name)}
        ax.plot(rows[x], rows[y], **restyled(own, (styles or {}).get(str(name), {})))


def papr(comparison: "PaprComparison", axes: GivenAxes = None, *, styles: Styles = None) -> Panels:
    """Draw the CCDF of each scheme's PAPR, and its bit error rate with a linear amplifier.

    Parameters
    ----------
    comparison : PaprComparison
        From `cosim.compare_papr`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.
    styles : dict, optional
        Keywords of `Axes.plot` by the name of a scheme, such as `{"OFDM": {"color": "k"}}`.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The CCDF, and the bit error rate against SNR on an axis that ends in 0.
    """
    from cosim.papr.comparison import CCDF

    require(comparison, "cosim.compare_papr", "PaprComparison")
    peaks, errors = panels = several(axes, 2, row_height_in=3.4)
    _curves(peaks, comparison.ccdf, "papr_db", "ccdf", "", styles)
    peaks.set(xlabel="PAPR (dB)", ylabel="CCDF", yscale="log", ylim=(CCDF / 2, 1.3))
    _curves(errors, comparison.ber, "snr_db", "ber", ".", styles)
    errors.set(xlabel="SNR (dB)")
    ber_axis(errors, "y")
    legend(panels)
    return panels


def amplifier(
    comparison: "PaprComparison", axes: GivenAxes = None, *, styles: Styles = None
) -> Panels:
    """Draw what a saturating power amplifier does to each scheme's errors and spectrum.

    Parameters
    ----------
    comparison : PaprComparison
        From `cosim.compare_papr`.
    axes : array of matplotlib.axes.Axes, optional
        Three. By default those of a new pyplot figure.
    styles : dict, optional
        Keywords of `Axes.plot` by the name of a scheme, such as `{"OFDM": {"color": "k"}}`.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The bit error rate and the power out of band against the input back-off, and the spectrum at
        the comparison's `spectrum_backoff_db`.
    """
    require(comparison, "cosim.compare_papr", "PaprComparison")
    errors, leak, spectrum = panels = several(axes, 3, across=3, row_height_in=3.3)
    _curves(errors, comparison.amplified, "backoff_db", "ber", ".", styles)
    errors.set(xlabel="Input back-off (dB)")
    ber_axis(errors, "y")
    _curves(leak, comparison.amplified, "backoff_db", "out_of_band_db", ".", styles)
    leak.set(xlabel="Input back-off (dB)", ylabel="Power out of band (dB)")
    _curves(spectrum, comparison.spectrum, "offset_bandwidths", "density_db", "", styles)
    spectrum.set(xlabel="Offset (bandwidths)", ylabel="Spectral density (dB)")
    spectrum.set(xlim=(-1.5, 1.5), ylim=(-60, 5))
    legend(panels)
    return panels
