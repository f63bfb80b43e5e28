"""The paper's ranking, against what was measured on its kind of channel."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from studies.frame.claims import Claim, incomparable, judged
from studies.frame.report import Table
from studies.papers.equalisers.cases import FLANNS, LEARNED, WITH_FEEDBACK
from studies.papers.equalisers.measure import TARGET_BER

_BEST = ["mlp", "rbf", "svm"]
_COMPARED = ["lms", *_BEST, "lstm", *FLANNS]
_STAND_IN = "The paper's taps and network sizes are lost, so these are ours."
_QUICK = "A quick run trains smaller networks, briefly, on fewer symbols."
_ABLATIONS = {
    **dict.fromkeys(LEARNED, "mmse"),
    **dict.fromkeys(WITH_FEEDBACK, "dfe"),
    "neural-viterbi": "mlse",
}
"""For each learned equaliser, the same receiver with a linear model in place of the learning."""
_DRAWS = 4000


def _plausible_db(rows: pd.DataFrame) -> pd.DataFrame:
    """Draws of the Eb/N0 that each equaliser needs, spread as its interval says.

    They are drawn apart, though the equalisers met the same noise, which errs on the wide side.
    """
    deviations = (rows.ebn0_high_db - rows.ebn0_low_db).abs().to_numpy() / (2 * 1.96)
    spread = np.random.default_rng(0).standard_normal((_DRAWS, len(rows))) * deviations
    return pd.DataFrame(rows.ebn0_db.to_numpy() + spread, columns=rows.index)


def claims(ranking: pd.DataFrame, costs: pd.DataFrame, quick: bool = False) -> list[Claim]:
    rows = ranking[ranking.channel == "paper"].set_index("equaliser").loc[_COMPARED]
    needs, draws = rows[["ebn0_db"]].T, _plausible_db(rows)
    work = costs.set_index("equaliser").multiplications[_COMPARED[1:]]

    def gap(
        claim: str, paper: float, of: Callable[[pd.DataFrame], pd.Series], within: float
    ) -> Claim:
        if draws.isna().any(axis=None):
            return incomparable(claim, paper=paper, unit="dB", why="A curve missed the target.")
        measured, (low, high) = of(needs).iloc[0], of(draws).quantile([0.025, 0.975])
        return judged(
            claim,
            paper=paper,
            measured=measured,
            interval=(min(low, measured), max(high, measured)),
            unit="dB",
            within=within,
            better="neither",
            unfinished=_QUICK * quick,
            stand_in=_STAND_IN,
            note=f"At a BER of {TARGET_BER:g}.",
        )

    def behind(names: list[str]) -> Callable[[pd.DataFrame], pd.Series]:
        return lambda x: x[names].mean(axis=1) - x[_BEST].mean(axis=1)

    return [
        gap("FLANN needs more SNR than MLP, RBF and SVM", 4, behind(list(FLANNS)), 1),
        gap("LSTM needs more SNR than MLP, RBF and SVM", 0.7, behind(["lstm"]), 0.3),
        gap(
            "Spread between MLP, RBF and SVM",
            0,
            lambda x: x[_BEST].max(axis=1) - x[_BEST].min(axis=1),
            0.3,
        ),
        gap("LMS is the worst: its lead over the worst", 0, lambda x: x.max(axis=1) - x.lms, 0.1),
        judged(
            "SVM is the cheapest learned equaliser: its rank",
            paper=1,
            measured=float(work.rank()["svm"]),
            unit="",
            within=0,
            better="neither",
            unfinished=_QUICK * quick,
            stand_in=_STAND_IN,
            note="By multiplications a symbol; costs.csv has the times.",
        ),
        incomparable(
            "SVM's generalisation error",
            paper=1e-5,
            why="The paper's text gives neither the SNR nor the definition of this loss.",
        ),
    ]


def learning_gain(ranking: pd.DataFrame) -> Table:
    """Each learned equaliser beside its ablation, on every channel where both were measured."""
    found = []
    for channel, part in ranking.groupby("channel", sort=False):
        rows = part.set_index("equaliser")
        needs, least, draws = rows.ebn0_db, rows.least_ber, _plausible_db(rows)
        for own, plain in _ABLATIONS.items():
            if own in rows.index and plain in rows.index:
                low, high = (draws[plain] - draws[own]).quantile([0.025, 0.975])
                gain_db = needs[plain] - needs[own]
                found.append((channel, own, plain, gain_db, low, high, least[own], least[plain]))
    columns = "channel equaliser ablation gain_db low_db high_db least_ber ablation_least_ber"
    return Table(
        pd.DataFrame(found, columns=columns.split()),
        f"Eb/N0 saved at a BER of {TARGET_BER:g}, with its 95 % interval. There is none where a "
        "curve never gets there: compare the least BERs",
        dict.fromkeys(("gain_db", "low_db", "high_db"), "+.2f"),
    )
