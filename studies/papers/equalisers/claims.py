"""The paper's ranking, against what was measured on its kind of channel."""

import pandas as pd

from studies.frame.claims import Claim, incomparable, judged
from studies.papers.equalisers.cases import FLANNS
from studies.papers.equalisers.measure import TARGET_BER

_BEST = ["mlp", "rbf", "svm"]
_COMPARED = ["lms", *_BEST, "lstm", *FLANNS]
_AT = f"At a BER of {TARGET_BER:g}, on a stand-in for the paper's channel."


def claims(ranking: pd.DataFrame, costs: pd.DataFrame) -> list[Claim]:
    needs = ranking[ranking.channel == "paper"].set_index("equaliser").ebn0_db[_COMPARED]
    work = costs.set_index("equaliser").multiplications[_COMPARED[1:]]

    def gap(claim: str, paper: float, measured: float, within: float) -> Claim:
        if needs.isna().any():
            return incomparable(claim, paper=paper, unit="dB", why="A curve missed the target.")
        return judged(
            claim,
            paper=paper,
            measured=measured,
            unit="dB",
            within=within,
            better="neither",
            note=_AT,
        )

    best = needs[_BEST]
    return [
        gap(
            "FLANN needs more SNR than MLP, RBF and SVM",
            4,
            needs[list(FLANNS)].mean() - best.mean(),
            1,
        ),
        gap("LSTM needs more SNR than MLP, RBF and SVM", 0.7, needs["lstm"] - best.mean(), 0.3),
        gap("Spread between MLP, RBF and SVM", 0, best.max() - best.min(), 0.3),
        gap("LMS is the worst: its lead over the worst", 0, needs.max() - needs["lms"], 0.1),
        judged(
            "SVM is the cheapest learned equaliser: its rank",
            paper=1,
            measured=float(work.rank()["svm"]),
            unit="",
            within=0,
            better="neither",
            note="By multiplications a symbol; costs.csv has the times.",
        ),
        incomparable(
            "SVM's generalisation error",
            paper=1e-5,
            why="The paper's text gives neither the SNR nor the definition of this loss.",
        ),
    ]
