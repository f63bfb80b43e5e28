"""`cosim.compare_papr`: schemes side by side at equal power, data rate and bandwidth."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from link.brief import brief, brief_html
from link.channels.amplifier import Rapp
from link.papr import peaks
from link.papr.framing import transmitted_papr_db
from link.papr.scheme import Scheme
from link.papr.transmission import TAPS, Burst
from link.simulation.counts import ErrorRate
from link.units import to_db

SNR_DB = 25.0
CCDF = 1e-3
_THRESHOLDS_DB = np.arange(0, 501) / 25


@dataclass(frozen=True, eq=False)
class PaprComparison:
    """The tables of `cosim.compare_papr`. Each has a column `scheme`, and intervals are 95 %.

    Attributes
    ----------
    summary : pandas.DataFrame
        A row for each scheme. `papr_db` (with `papr_low_db` and `papr_high_db`) is the PAPR at a
        CCDF of 1e-3 with 4× oversampling. `papr_1x_db` (with its interval) and `papr_16x_db` have
        other oversampling, and `papr_transmitted_db` has the cyclic prefix and transmit filter.
        `errors`, `ber`, `ber_low` and `ber_high` are at an SNR of 25 dB.
    ccdf : pandas.DataFrame
        `papr_db`, and the share `ccdf` of symbols that exceed it.
    ber : pandas.DataFrame
        `snr_db`, `errors`, `ber`, `ber_low` and `ber_high`, with a linear amplifier.
    amplified : pandas.DataFrame
        `backoff_db`, the same error columns, and `out_of_band_db`, the share of the transmitted
        power that falls outside the subcarriers.
    spectrum : pandas.DataFrame
        `offset_bandwidths` from the carrier, and `density_db` relative to a flat band's.
    """

    summary: pd.DataFrame
    ccdf: pd.DataFrame
    ber: pd.DataFrame
    amplified: pd.DataFrame
    spectrum: pd.DataFrame

    __repr__ = brief
    _repr_html_ = brief_html


def _errors(rate: ErrorRate) -> dict[str, float]:
    low, high = rate.interval()
    return {"errors": rate.errors, "ber": rate.ber, "ber_low": low, "ber_high": high}


def _score(burst: Burst, seed: int, taps: int | None) -> dict[str, float]:
    def level(oversampling: int) -> tuple[float, float, float]:
        return peaks.exceeded_db(peaks.papr_db(burst.subcarriers, oversampling), CCDF)

    return {
        **dict(zip(["papr_db", "papr_low_db", "papr_high_db"], level(4), strict=True)),
        **dict(zip(["papr_1x_db", "papr_1x_low_db", "papr_1x_high_db"], level(1), strict=True)),
        "papr_16x_db": level(16)[0],
        "papr_transmitted_db": peaks.exceeded_db(transmitted_papr_db(burst.subcarriers), CCDF)[0],
        **_errors(burst.error_rate(SNR_DB, np.random.default_rng([seed, 3]), taps=taps)),
    }


def draw(scheme: Scheme, symbols: int, seed: int) -> Burst:
    """The same bits for every scheme, from a stream that no training draws from."""
    return Burst.draw(scheme, symbols, np.random.default_rng([seed, 2]))


def score(scheme: Scheme, symbols: int, seed: int) -> dict[str, float]:
    """The PAPR at CCDF 1e-3 by 4×, 1× and 16× oversampling and as transmitted, and a BER.

    The BER is at 25 dB over 8 taps.
    """
    return _score(draw(scheme, symbols, seed), seed, TAPS)


def _measure(
    scheme: Scheme,
    *,
    symbols: int,
    snr_db: list[float],
    backoff_db: list[float],
    spectrum_backoff_db: float,
    taps: int | None,
    seed: int,
) -> list[pd.DataFrame]:
    burst, count = draw(scheme, symbols, seed), scheme.shape[1]

    def errors(snr_db: float, amplifier: Rapp | None = None) -> dict[str, float]:
        rng = np.random.default_rng([seed, 3])
        return _errors(burst.error_rate(snr_db, rng, taps=taps, amplifier=amplifier))

    def amplified(backoff_db: float) -> dict[str, float]:
        offsets, shares = peaks.line_spectrum(burst.envelope(amplifier := Rapp(backoff_db)))
        outside = shares[(offsets < -(count // 2)) | (offsets >= (count + 1) // 2)].sum()
        row = {"backoff_db": backoff_db, **errors(SNR_DB - backoff_db, amplifier)}
        return row | {"out_of_band_db": float(to_db(outside))}

    shares = peaks.ccdf(peaks.papr_db(burst.subcarriers), _THRESHOLDS_DB)
    offsets, lines = peaks.line_spectrum(burst.envelope(Rapp(spectrum_backoff_db)))
    return [
        pd.DataFrame([_score(burst, seed, taps)]),
        pd.DataFrame({"papr_db": _THRESHOLDS_DB, "ccdf": shares})[: np.count_nonzero(shares) + 1],
        pd.DataFrame([{"snr_db": snr, **errors(snr)} for snr in snr_db]),
        pd.DataFrame([amplified(backoff) for backoff in backoff_db]),
        pd.DataFrame({"offset_bandwidths": offsets / count, "density_db": to_db(lines * count)}),
    ]


@accepts_runner
def compare_papr(
    schemes: Mapping[str, Scheme],
    *,
    symbols: int = 20_000,
    snr_db: Values = "0:30:5",
    backoff_db: Values = "0:10:2",
    spectrum_backoff_db: float = 4.0,
    taps: int | None = TAPS,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> PaprComparison:
    """Compare OFDM schemes' PAPR, bit error rate and spectrum, at equal power and data rate.

    Every scheme sends the same uncoded bits through the same channels and noise, with perfect CSI
    at the receiver. A symbol's PAPR is its peak power over the mean power of the whole signal.

    Parameters
    ----------
    schemes : mapping of str to link.Scheme
        The schemes by name. They must have the same numbers of bits and subcarriers.
    symbols : int, default 20000
        The OFDM symbols to send by each, at least 1,000.
    snr_db : float, sequence or str, default "0:30:5"
        The mean SNRs on a subcarrier at which to count errors with a linear amplifier.
    backoff_db : float, sequence or str, default "0:10:2"
        The input back-offs of a `link.Rapp` amplifier with a smoothness of 2. Its saturation power
        stays 25 dB over the noise, so each decibel of back-off costs one of SNR.
    spectrum_backoff_db : float, default 4
        The back-off at which the spectrum is taken.
    taps : int or None, default 8
        The channel's equal Rayleigh taps, drawn anew for each symbol. None means no fading.
    seed : int, default 0
        The seed of the bits, channels and noise.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    PaprComparison

    Notes
    -----
    Oversampling pads the spectrum with zeros. For the PAPR *as transmitted*, each symbol gets a
    cyclic prefix of a quarter, the symbols are joined, and a raised-cosine filter that is flat over
    the subcarriers ends 25 % beyond them. It rings where symbols meet. `link.papr.framing` gives
    that signal and its PAPR, at 8× oversampling, for any prefix and roll-off.

    Spectra take each symbol as periodic, and so leave out the skirts of the edges between symbols.
    """
    if len(shapes := {scheme.shape for scheme in schemes.values()}) != 1:
        raise InputError(
            f"the schemes must share their bits and subcarriers to compare, got {sorted(shapes)}"
        )
    if symbols * CCDF < 1:
        raise InputError(f"symbols must be at least {1 / CCDF:,.0f}, got {symbols}")
    measure = partial(
        _measure,
        symbols=symbols,
        snr_db=list(as_values("snr_db", snr_db)),
        backoff_db=list(as_values("backoff_db", backoff_db)),
        spectrum_backoff_db=spectrum_backoff_db,
        taps=taps,
        seed=seed,
    )
    found = Runner(jobs, cache, progress).map(measure, list(schemes.values()), "Measuring schemes")
    joined = (
        pd.concat(own, keys=list(schemes), names=["scheme"]) for own in zip(*found, strict=True)
    )
    return PaprComparison(*(table.reset_index(0).reset_index(drop=True) for table in joined))
