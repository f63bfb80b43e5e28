"""Each number that the paper reports for its estimator, beside what its network does here."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from studies.frame.claims import Claim, incomparable, judged, mean_interval
from studies.papers.tracking.accuracy import L3_SNR_DB
from studies.papers.tracking.plan import FADING, PAPER, PERFECT
from studies.papers.tracking.receivers import OWN_SPACING, PILOT_SNR_DB, RIVAL_SPACING
from studies.papers.tracking.training import VARIANTS

TARGET_BER = 0.02
Tables = Mapping[str, pd.DataFrame]
_OUR_RIVALS = "The paper describes neither its rivals nor this gain's measure, so both are ours."


def _by_seed(frame: pd.DataFrame, column: str, **where: object) -> pd.Series:
    rows = frame[(frame[list(where)] == pd.Series(where)).all(axis=1)]
    return rows.set_index("seed")[column]


def _spread(values: pd.Series) -> str:
    mean, (low, high) = values.mean(skipna=False), mean_interval(values)
    return f"{mean:.2f} ({low:.2f} to {high:.2f})" if np.isfinite(mean) else "not reached"


def _unfinished(tables: Tables, names: Iterable[str]) -> str:
    """Which of these networks were still improving, in any seed."""
    rows = tables["convergence"]
    late = rows.network[rows.network.isin(names) & ~rows.converged].unique()
    return f"Training had not stopped improving: {', '.join(late)}." if len(late) else ""


def _gain(
    tables: Tables,
    claim: str,
    paper: float,
    values: pd.Series,
    unit: str,
    note: str,
    compared: Collection[str],
) -> Claim:
    """From a value for each seed. Only the paper's network and its variants are the paper's own."""
    return judged(
        claim,
        paper=paper,
        measured=values.mean(skipna=False),
        interval=mean_interval(values),
        unit=unit,
        within={"dB": 0.3, "bit/s/Hz": 0.04, "%": 5}[unit],
        better="higher",
        unfinished=_unfinished(tables, compared),
        stand_in="" if set(compared) <= set(VARIANTS) else _OUR_RIVALS,
        note=note,
    )


def needed_snr_db(ber: pd.DataFrame) -> pd.DataFrame:
    """For each seed, the SNR past which the 2 × 2 link stays under `TARGET_BER`; NaN if none."""

    def crossing(rows: pd.DataFrame) -> float:
        above = np.flatnonzero(rows.ber.to_numpy() > TARGET_BER)
        if not above.size or above[-1] == len(rows) - 1:
            return math.nan
        pair = rows.iloc[[above[-1] + 1, above[-1]]]
        return float(np.interp(np.log(TARGET_BER), np.log(pair.ber + 1e-5), pair.snr_db))

    groups = ber[ber.setup == "2×2"].groupby(["estimator", "pilot_share", "seed"], sort=False)
    rows = [(*key, crossing(own)) for key, own in groups]
    return pd.DataFrame(rows, columns=["estimator", "pilot_share", "seed", "snr_db"])


def _training(tables: Tables) -> Iterator[Claim]:
    nmse = tables["nmse"]
    errors_db = _by_seed(nmse, "nmse_db", estimator=PAPER, snr_db=10)
    low, high = 10 ** (np.array(mean_interval(errors_db)) / 10)
    yield judged(
        "Mean square error that training aims at",
        paper=1e-3,
        measured=10 ** (errors_db.mean() / 10),
        interval=(low, high),
        unit="",
        within=5e-4,
        better="lower",
        unfinished=_unfinished(tables, [PAPER]),
        note=f"At the best SNR, 10 dB, and 100 Hz. No predictor can go below "
        f"{FADING.least_error(0.1):.3f} there, for gains of unit power.",
    )
    vrc, lstm = (
        nmse[nmse.estimator == name].groupby("seed").nmse_db.mean()
        for name in ("with VRC in L2", PAPER)
    )
    for claim, epochs in (
        ("VRC and LSTM learn alike up to", 50),
        ("VRC stops learning after", 500),
    ):
        why = "An epoch's size is not given, and neither is the final gap. Here LSTM is ahead by "
        yield incomparable(
            claim, paper=epochs, unit="epochs", why=f"{why}{_spread(vrc - lstm)} dB."
        )
    yield incomparable(
        "Best size of the block of known gains",
        paper=10,
        why="Its unit is not defined, and the sizes that it beat are not in the text.",
    )


def _layers(tables: Tables) -> Iterator[Claim]:
    def gain_db(layer: str, snr_db: float, lost: int) -> pd.Series:
        without, whole = (
            _by_seed(tables["ablations"], "nmse_db", estimator=e, snr_db=snr_db, lost_percent=lost)
            for e in (f"without {layer}", PAPER)
        )
        return without - whole

    note = "Taken as the fall in NMSE, against a network that is trained without the layer."
    for snr_db, paper in {0: 1.0, 1: 1.39, 2: 2.3, 4: 3.25}.items():
        claim, values = f"Gain from L1 at {snr_db} dB", gain_db("L1", snr_db, 0)
        yield _gain(tables, claim, paper, values, "dB", note, [PAPER, "without L1"])
    for lost, paper in {5: 1.8, 20: 1.1, 25: 0.8}.items():
        claim, values = f"Gain from L3 with {lost} % lost", gain_db("L3", L3_SNR_DB, lost)
        yield _gain(tables, claim, paper, values, "dB", note, [PAPER, "without L3"])


def _receivers(tables: Tables) -> Iterator[Claim]:
    needs = needed_snr_db(tables["ber"])

    def lead_db(own: str, rival: str) -> pd.Series:
        theirs, ours = (_by_seed(needs, "snr_db", estimator=name) for name in (rival, own))
        return theirs - ours

    def note(rival: str) -> str:
        return (
            f"The SNR saved at a BER of {TARGET_BER:g}, 2 × 2. Perfect knowledge of the channel, "
            f"which no estimator can beat, saves {_spread(lead_db(PERFECT, rival))} dB."
        )

    for own in (PAPER, "tracker"):
        charged = lead_db(own, "dfe") + 10 * math.log10(0.9 / 0.5)
        more = f" Counting the pilots' energy as well, the gain is {_spread(charged)} dB."
        claim = f"Gain over a DFE, with 80 % fewer pilots: {own}"
        yield _gain(tables, claim, 2.5, lead_db(own, "dfe"), "dB", note("dfe") + more, [own, "dfe"])
    rivals = {"mlp": 1.2, "tdnn": 0.8, "rnn": 1.0, "narx": 0.8}
    for rival, paper in rivals.items():
        claim = f"Gain over {rival.upper()}, with 60 % fewer pilots"
        yield _gain(tables, claim, paper, lead_db(PAPER, rival), "dB", note(rival), [PAPER, rival])
    leads = pd.concat([lead_db(PAPER, rival) for rival in rivals], axis=1)
    for word, paper, values in (
        ("Least", 0.4, leads.min(axis=1, skipna=False)),
        ("Most", 1.5, leads.max(axis=1, skipna=False)),
    ):
        claim = f"{word} gain over a learned rival"
        yield _gain(tables, claim, paper, values, "dB", "Of the four above.", [PAPER, *rivals])

    def saving(own: str, rival: str) -> pd.Series:
        rates = tables["pilots"].pivot(index="seed", columns=["estimator", "pilot_share"]).ber
        is_enough = rates[own].le(rates[rival, 0.5], axis=0)
        return (is_enough * 100 * (1 - is_enough.columns.to_numpy() / 0.5)).max(axis=1)

    for rival in ("dfe", "ddfe"):
        claim = f"Pilots saved against a {rival.upper()}"
        how = (
            f"For no more errors than it has with 50 % pilots, at {PILOT_SNR_DB} dB, 2 × 2. "
            f"The tracker saves {saving('tracker', rival).mean():.0f} %."
        )
        yield _gain(tables, claim, 80, saving(PAPER, rival), "%", how, [PAPER, rival])
    saved = 100 * (1 - RIVAL_SPACING / OWN_SPACING) * (leads >= 0).all(axis=1)
    how = "The saving counts if the network then needs no more SNR than any of the four."
    claim = "Pilots saved against the learned rivals"
    yield _gain(tables, claim, 60, saved, "%", how, [PAPER, *rivals])
    alone = tables["opening_only"].groupby(["estimator", "snr_db"]).ber.mean()
    yield incomparable(
        "Pilots needed, all at the start of a frame",
        paper=10,
        unit="%",
        why=f"No error rate is given for it. At 4 dB, 2 × 2, the BER here is {alone[PAPER, 4]:.3f} "
        f"(tracker {alone['tracker', 4]:.3f}, perfect knowledge {alone[PERFECT, 4]:.3f}), and at "
        f"10 dB {alone[PAPER, 10]:.4f} ({alone['tracker', 10]:.4f}, {alone[PERFECT, 10]:.4f}). "
        "Without later pilots, nothing undoes a slip of phase.",
    )


def _capacity(tables: Tables) -> Iterator[Claim]:
    def at(frame: str, column: str, name: str, snr_db: float, **more: str) -> pd.Series:
        return _by_seed(tables[frame], column, estimator=name, snr_db=snr_db, **more)

    reported = {
        "rnn": (0.14, 0.09),
        "tdnn": (0.19, 0.15),
        "narx": (0.19, 0.15),
        "cnn": (0.25, 0.25),
    }
    for rival, values in reported.items():
        own, theirs, best = (
            at("capacity", "capacity_bps_hz", name, 2, setup="2×2")
            for name in (PAPER, rival, PERFECT)
        )
        note = (
            "The paper's time (LS) and ensemble (MMSE) averages are one for ergodic fading. "
            f"Perfect knowledge gains {_spread(best - theirs)}."
        )
        for sense, paper in zip(("LS", "MMSE"), values, strict=True):
            claim = f"Capacity gain over {rival.upper()} at 2 dB, {sense}"
            yield _gain(tables, claim, paper, own - theirs, "bit/s/Hz", note, [PAPER, rival])
    for rival, paper in {"tdnn": 1.0, "rnn": 1.2, "narx": 1.3}.items():
        own, theirs, best = (at("nmse", "nmse_db", name, 10) for name in (PAPER, rival, "tracker"))
        note = f"Taken as the fall in NMSE. The tracker gains {_spread(theirs - best)} dB."
        claim = f"Gain over {rival.upper()} at 10 dB"
        yield _gain(tables, claim, paper, theirs - own, "dB", note, [PAPER, rival])


def ledger(tables: Tables, required: pd.DataFrame) -> list[Claim]:
    """The claims, from the study's tables and the powers that each estimator needs."""
    excess = required.query("user == 'far' and target_outage == 0.01").set_index("estimator")
    outage = incomparable(
        "Outage is near that with perfect knowledge",
        unit="dB",
        measured=float(excess.excess_db["tracker"]),
        why="No figure is given. This is the tracker's excess input power for 1 % outage of the "
        f"far user; MMSE's is {excess.excess_db['mmse']:.2f} dB.",
    )
    return [*_training(tables), *_layers(tables), *_receivers(tables), *_capacity(tables), outage]
