"""`cosim.compare_papr`: schemes side by side at equal power, data rate and bandwidth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from link.brief import brief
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
    """Tidy tables, each with a column `scheme`. Intervals are 95 %."""

    summary: pd.DataFrame
    """As `score` gives them."""
    ccdf: pd.DataFrame
    """`papr_db, ccdf`."""
    ber: pd.DataFrame
    """`snr_db, errors, ber, ber_low, ber_high`, with a linear amplifier."""
    amplified: pd.DataFrame
    """`backoff_db`, the same error columns, and `out_of_band_db`, of all the power sent."""
    spectrum: pd.DataFrame
    """`offset_bandwidths` from the carrier, and `density_db` over a flat band's."""

    __repr__ = brief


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
    """Send the same bits by each named scheme, through the same channels and noise.

    The amplifier is Rapp's with a smoothness of 2. Its saturation power stays 25 dB over the noise,
    so that backing its input off by `backoff_db` costs as much SNR.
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
