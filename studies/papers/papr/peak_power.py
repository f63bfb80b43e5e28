"""Schemes at equal peak power: the SNR that each needs, plus its PAPR as transmitted.

An amplifier is bought for its peak, so a lower PAPR is worth only what its errors do not cost.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from cosim.papr.baselines import OFDM
from cosim.papr.comparison import CCDF, draw
from cosim.runner import Runner
from learning.papr.autoencoder import PaprAutoencoder
from link.papr.clipping import Clipped
from link.papr.framing import transmitted_papr_db
from link.papr.linear import DftSpread, Ofdm
from link.papr.peaks import exceeded_db
from link.papr.scheme import Scheme
from link.papr.transmission import TAPS, Burst
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.plan import Plan
from studies.papers.papr.schemes import SHIPPED

TARGET_BER = 1e-3
TUNED = "Clipped DFT spreading, tuned"
_CLIP_DB = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
_MOST_SNR_DB = 40


@dataclass(frozen=True)
class Channel:
    """As `Burst.error_rate` takes it. The search starts at `first_snr_db`, below any crossing."""

    taps: int | None
    rician_k: float
    first_snr_db: float
    step_db: float


CHANNELS = {
    "no fading": Channel(None, 0, 8.5, 1),
    "Rician, K = 10": Channel(1, 10, 11, 1.5),
    "multipath": Channel(TAPS, 0, 12, 2),
}


def needed_snr_db(burst: Burst, channel: Channel, seed: int) -> tuple[float, float, float]:
    """The mean SNR for `TARGET_BER`, and its 95 % interval. It is infinite past an error floor."""
    snrs_db, bers = [], []
    for snr_db in np.arange(channel.first_snr_db, _MOST_SNR_DB, channel.step_db):
        rng = np.random.default_rng([seed, 3])
        rate = burst.error_rate(snr_db, rng, taps=channel.taps, rician_k=channel.rician_k)
        snrs_db.append(snr_db)
        bers.append((rate.ber, *rate.interval()))
        if bers[-1][2] < TARGET_BER:
            break
    falls = -np.log(np.maximum(np.minimum.accumulate(bers), 1e-12)).T
    middle, low, high = (
        float(np.interp(-math.log(TARGET_BER), own, snrs_db, right=math.inf)) for own in falls
    )
    return middle, low, high


def _rows(scheme: Scheme, symbols: int, seed: int) -> pd.DataFrame:
    burst = draw(scheme, symbols, seed)
    papr_db = np.array(exceeded_db(transmitted_papr_db(burst.subcarriers), CCDF))
    needs = {name: needed_snr_db(burst, channel, seed) for name, channel in CHANNELS.items()}
    return pd.DataFrame(
        [(name, papr_db[0], own[0], *(papr_db + own)) for name, own in needs.items()],
        columns=["channel", "papr_db", "snr_db", "peak_snr_db", "peak_low_db", "peak_high_db"],
    )


def best_clipping(
    iterations: int, runner: Runner, *, symbols: int = 4000, seed: int = 0
) -> dict[str, Clipped]:
    """For each channel, the clipped DFT spreading that needs the least peak power.

    It is chosen on draws of its own.
    """
    start = Clipped(base=DftSpread(turned=True), iterations=iterations, levelled=True)
    trials = [replace(start, clip_db=db, overshoot=1.9) for db in _CLIP_DB]
    found = runner.map(partial(_rows, symbols=symbols, seed=seed + 2**32), trials, "Tuning")
    best = np.argmin([rows.peak_snr_db for rows in found], axis=0)
    return {name: trials[index] for name, index in zip(CHANNELS, best, strict=True)}


def compare_at_equal_peak(
    schemes: Mapping[str, Scheme], runner: Runner, *, symbols: int = 10_000, seed: int = 0
) -> pd.DataFrame:
    """By `scheme` and `channel`: `papr_db` as transmitted, the `snr_db` needed, and their sum.

    The sum is `peak_snr_db`, between `peak_low_db` and `peak_high_db` at 95 % or more.
    """
    measure = partial(_rows, symbols=symbols, seed=seed)
    found = runner.map(measure, list(schemes.values()), "Measuring at equal peak power")
    return (
        pd.concat(found, keys=list(schemes), names=["scheme"]).reset_index(0).reset_index(drop=True)
    )


def show(run: Run, plan: Plan, seed: int) -> list[Block]:
    tuned = best_clipping(plan.rounds[-1], run.runner, symbols=plan.tuning_symbols, seed=seed)
    shipped = PaprAutoencoder.pretrained()
    rivals = {f"{TUNED} for {channel}": scheme for channel, scheme in tuned.items()}
    schemes = {
        OFDM: Ofdm(),
        "DFT spreading": DftSpread(),
        **rivals,
        "Untrained structure": PaprAutoencoder.untrained(),
        "Shipped transmitter, linear receiver": shipped.with_linear_receiver(),
        "Shipped, without retries": PaprAutoencoder(retries=0),
        SHIPPED: shipped,
    }
    table = compare_at_equal_peak(schemes, run.runner, symbols=plan.symbols, seed=seed)
    table = table.replace({"scheme": dict.fromkeys(rivals, TUNED)})[
        ~table.scheme.isin(rivals) | (table.scheme == f"{TUNED} for " + table.channel)
    ]
    run.csv("peak_power.csv", table)
    levels = ", ".join(f"{scheme.clip_db:g} dB ({name})" for name, scheme in tuned.items())
    return [
        f"Each row gives the SNR for a BER of {TARGET_BER:g}, and the PAPR as transmitted: with a "
        "prefix of a quarter, the symbols joined, and a filter. Their sum is the peak power that "
        f"the amplifier must give, over the noise. The tuned rival has {plan.rounds[-1]} rounds of "
        f"clipping, at the level that is best for each channel on other draws: {levels}.",
        Table(
            table.sort_values("channel", kind="stable", ascending=False),
            "At equal peak power, in dB, with 95 % intervals",
            dict.fromkeys(table.columns[2:], ".2f"),
        ),
    ]
