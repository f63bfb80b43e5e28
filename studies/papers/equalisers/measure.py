"""The study's measurements, as tidy tables."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from cosim.building.harvester import ScenarioHarvester
from cosim.links.equalised_link import EqualisedLink
from cosim.links.error_rates import point_rng, rate_columns
from cosim.runner import Runner
from learning.equalisers.base import Equaliser
from link.relay.outage import RelayLink
from link.simulation.monte_carlo import ONLY_USER, simulate
from link.units import to_db
from link.waveforms.modems import Modem
from studies.papers.equalisers.cases import OPTIMUM, Case
from studies.papers.equalisers.input_power import BerCurve, SecondHop, q_factor_db

TARGET_BER = 1e-3
RELAY_TARGETS = (1e-2, 1e-3)
_TIMED_SYMBOLS = 50_000
# Past this many errors in a tenth of the bits, the other bits would not show in a figure.
_PLENTY = 1000


def _rate(link: EqualisedLink, bits: int, seed: int, ebn0_db: float) -> dict:
    """Every equaliser meets the same symbols and noise, and every point the same fades."""
    rng = point_rng(seed, 0 if link.channel.fades else ebn0_db)
    rate = simulate(link, rng, bits=bits // 10)[ONLY_USER]
    if rate.errors < _PLENTY or rate.trials < 50:
        rate += simulate(link, rng, bits=bits - rate.bits)[ONLY_USER]
    return rate_columns(rate, 0.95)


def error_rates(cases: Iterable[Case], runner: Runner, seed: int) -> pd.DataFrame:
    """A curve for each equaliser on each channel. It ends at the first count of no errors."""

    def curve(job: tuple[Case, str]) -> list[dict]:
        case, label = job
        rows = []
        for ebn0_db in case.ebn0_db:
            rate = _rate(case.link(label, ebn0_db, seed), case.bits, seed, ebn0_db)
            about = {"channel": case.name, "modulation": case.modulation, "equaliser": label}
            rows.append(about | {"ebn0_db": ebn0_db} | rate)
            if not rate["errors"]:
                break
        return rows

    jobs = [(case, label) for case in cases for label in case.labels]
    curves = runner.map(curve, jobs, "Error rates", resume=True)
    return pd.DataFrame([row for rows in curves for row in rows])


def crossing_db(curve: pd.DataFrame, column: str = "ber") -> float:
    """Where a curve first falls through `TARGET_BER`, or NaN. No errors count as half of one."""
    spare_db = q_factor_db(np.maximum(curve[column], 0.5 / curve.bits)) - q_factor_db(TARGET_BER)
    spare_db = np.asarray(spare_db)
    if not (after := int(np.argmax(spare_db >= 0))):
        return math.nan
    pair = slice(after - 1, after + 1)
    return float(np.interp(0, spare_db[pair], curve.ebn0_db.iloc[pair]))


def ranking(rates: pd.DataFrame) -> pd.DataFrame:
    """The Eb/N0 for the target, between those at which the two ends of the intervals cross it."""
    columns = {"ebn0_db": "ber", "ebn0_low_db": "ber_low", "ebn0_high_db": "ber_high"}
    rows = [
        {"channel": channel, "equaliser": label}
        | {name: crossing_db(curve, column) for name, column in columns.items()}
        | {"least_ber": curve.ber.min()}
        for (channel, label), curve in rates.groupby(["channel", "equaliser"], sort=False)
    ]
    channels = pd.DataFrame(rows).groupby("channel", sort=False)
    return pd.concat([part.sort_values(["ebn0_db", "least_ber"]) for _, part in channels])


def training_lengths(
    case: Case, ebn0_db: float, labels: Sequence[str], runner: Runner, seed: int
) -> pd.DataFrame:
    def point(job: tuple[str, int]) -> dict:
        link = replace(case, training_symbols=job[1]).link(job[0], ebn0_db, seed)
        about = {"equaliser": job[0], "training_symbols": job[1], "ebn0_db": ebn0_db}
        return about | _rate(link, case.bits, seed, ebn0_db)

    lengths = (200, 1000) if case.quick else (100, 300, 1000, 3000, 10_000)
    jobs = [(label, length) for label in labels for length in lengths]
    return pd.DataFrame(runner.map(point, jobs, "Training lengths", resume=True))


def costs(
    case: Case, ebn0_db: float, runner: Runner, seed: int
) -> tuple[pd.DataFrame, dict[str, Equaliser]]:
    """Counted operations and processor time, one equaliser at a time, and the trained ones."""

    def cost(label: str) -> tuple[dict, Equaliser]:
        link, rng = case.link(label, ebn0_db, seed), np.random.default_rng(seed)
        (heard, known), (received, _) = (
            link.draw(count, rng) for count in (case.training_symbols, _TIMED_SYMBOLS)
        )
        start = time.thread_time()
        equaliser = clone(link.equaliser).fit(heard, link.modem.map(known))
        fitted = time.thread_time()
        equaliser.predict(received)
        speed = _TIMED_SYMBOLS / max(time.thread_time() - fitted, 1e-9)
        row = {"equaliser": label, **equaliser.operations()._asdict()}
        return row | {"fit_s": fitted - start, "symbols_per_s": speed}, equaliser

    labels = [label for label in case.labels if label != OPTIMUM]
    rows, trained = zip(*replace(runner, jobs=1).map(cost, labels, "Costs"), strict=True)
    return pd.DataFrame(rows), dict(zip(labels, trained, strict=True))


def learning_curves(trained: dict[str, Equaliser]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"equaliser": label, "progress": np.linspace(0, 1, len(curve)), "loss": curve})
        for label, equaliser in trained.items()
        if (curve := getattr(equaliser, "loss_curve_", None)) is not None
    )


def input_powers(
    rates: pd.DataFrame, link: RelayLink, harvester: ScenarioHarvester
) -> pd.DataFrame:
    rows = []
    for (channel, label), curve in rates.groupby(["channel", "equaliser"], sort=False):
        snr_db = curve.ebn0_db + to_db(Modem(curve.modulation.iloc[0]).bits_per_symbol)
        hop = SecondHop(link, harvester, BerCurve(snr_db, curve.ber))
        about = {"channel": channel, "equaliser": label}
        rows += [
            about | {"target_ber": target, "input_dbm": hop.required_input_dbm(target)}
            for target in RELAY_TARGETS
        ]
    return pd.DataFrame(rows)
