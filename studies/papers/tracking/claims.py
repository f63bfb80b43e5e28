"""Each number that the paper reports for its estimator, beside what its network does here."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from studies.frame.claims import Claim, incomparable, judged
from studies.papers.tracking.accuracy import L3_SNR_DB
from studies.papers.tracking.plan import FADING, PAPER, PERFECT, over_seeds
from studies.papers.tracking.receivers import OWN_SPACING, PILOT_SNR_DB, RIVAL_SPACING

TARGET_BER = 0.02
Tables = Mapping[str, pd.DataFrame]


def _by_seed(frame: pd.DataFrame, column: str, **where: object) -> pd.Series:
    rows = frame[(frame[list(where)] == pd.Series(where)).all(axis=1)]
    return rows.set_index("seed")[column]


def _spread(values: pd.Series) -> str:
    frame = pd.DataFrame({"all": 0, "seed": values.index, "x": values.to_numpy()})
    mean, low, high = over_seeds(frame, "x").iloc[0, 1:]
    return f"{mean:.2f} ({low:.2f} to {high:.2f})" if np.isfinite(mean) else "not reached"


def _gain(claim: str, paper: float, values: pd.Series, unit: str, note: str) -> Claim:
    return judged(
        claim,
        paper=paper,
        measured=values.mean(skipna=False),
        unit=unit,
        within=0.3 if unit == "dB" else 0.04,
        better="higher",
        note=f"With its 95 % interval: {_spread(values)}. {note}",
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
    yield judged(
        "Mean square error that training aims at",
        paper=1e-3,
        measured=10 ** (_by_seed(nmse, "nmse_db", estimator=PAPER, snr_db=10).mean() / 10),
        unit="",
        within=5e-4,
        better="lower",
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
        yield _gain(f"Gain from L1 at {snr_db} dB", paper, gain_db("L1", snr_db, 0), "dB", note)
    for lost, paper in {5: 1.8, 20: 1.1, 25: 0.8}.items():
        values = gain_db("L3", L3_SNR_DB, lost)
        yield _gain(f"Gain from L3 with {lost} % lost", paper, values, "dB", note)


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
        yield _gain(claim, 2.5, lead_db(own, "dfe"), "dB", note("dfe") + more)
    rivals = {"mlp": 1.2, "tdnn": 0.8, "rnn": 1.0, "narx": 0.8}
    for rival, paper in rivals.items():
        claim = f"Gain over {rival.upper()}, with 60 % fewer pilots"
        yield _gain(claim, paper, lead_db(PAPER, rival), "dB", note(rival))
    leads = pd.concat([lead_db(PAPER, rival) for rival in rivals], axis=1)
    for word, paper, values in (
        ("Least", 0.4, leads.min(axis=1)),
        ("Most", 1.5, leads.max(axis=1)),
    ):
        yield _gain(f"{word} gain over a learned rival", paper, values, "dB", "Of the four above.")

    mean = tables["pilots"].groupby(["estimator", "pilot_share"]).ber.mean()

    def saving(own: str, rival: str) -> float:
        enough = mean[own][mean[own] <= mean[rival, 0.5]]
        return 100 * (1 - enough.index.min() / 0.5) if len(enough) else 0.0

    for rival in ("dfe", "ddfe"):
        yield judged(
            f"Pilots saved against a {rival.upper()}",
            paper=80,
            measured=saving(PAPER, rival),
            unit="%",
            within=5,
            better="higher",
            note=f"For no more errors than it has with 50 % pilots, at {PILOT_SNR_DB} dB, 2 × 2. "
            f"The tracker saves {saving('tracker', rival):.0f} %.",
        )
    best_lead = leads.mean(skipna=False).min(skipna=False)
    yield judged(
        "Pilots saved against the learned rivals",
        paper=60,
        measured=100 * (1 - RIVAL_SPACING / OWN_SPACING) * (best_lead >= 0),
        unit="%",
        within=5,
        better="higher",
        note="The saving counts if the network then needs no more SNR than any of the four.",
    )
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
            yield _gain(claim, paper, own - theirs, "bit/s/Hz", note)
    for rival, paper in {"tdnn": 1.0, "rnn": 1.2, "narx": 1.3}.items():
        own, theirs, best = (at("nmse", "nmse_db", name, 10) for name in (PAPER, rival, "tracker"))
        note = f"Taken as the fall in NMSE. The tracker gains {_spread(theirs - best)} dB."
        yield _gain(f"Gain over {rival.upper()} at 10 dB", paper, theirs - own, "dB", note)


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
