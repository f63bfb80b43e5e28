from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from cosim.runner import Runner
from studies.papers.equalisers import figures, measure
from studies.papers.equalisers.cases import FLANNS, OPTIMUM, cases
from studies.papers.equalisers.claims import claims, learning_gain


def test_the_crossing_of_a_coarse_waterfall_is_exact():
    ebn0_db = np.array([0, 4, 8])
    curve = pd.DataFrame({"ebn0_db": ebn0_db, "bits": 10**9})
    curve["ber"] = ndtr(-np.sqrt(2 * 10 ** (ebn0_db / 10)))
    assert measure.crossing_db(curve) == pytest.approx(10 * np.log10(ndtri(1e-3) ** 2 / 2))
    assert np.isnan(measure.crossing_db(curve[:2]))


def test_every_label_makes_a_link():
    for case in [*cases(True).values(), *cases(False).values()]:
        for label in case.labels:
            equaliser = case.link(label, 10, 0).equaliser
            assert label == OPTIMUM or equaliser.name == label.split()[0]


def test_the_optimum_ranks_first_where_the_channel_has_a_null():
    case = replace(cases(True)["proakis-b"], labels=("lms", "dfe", OPTIMUM))
    ranking = measure.ranking(measure.error_rates([case], Runner(1), 0))
    assert ranking.equaliser.tolist() == [OPTIMUM, "dfe", "lms"]


def test_no_two_curves_of_a_panel_have_one_colour_and_line():
    case = cases(False)["nonlinear"]
    rates = pd.DataFrame({"equaliser": case.labels, "channel": case.name, "ebn0_db": 3})
    rates = rates.assign(errors=9, ber=0.01, ber_low=0.005, ber_high=0.02)
    for axes in figures.families(rates, case).axes:
        looks = [(bars[0].get_color(), bars[0].get_linestyle()) for bars in axes.containers]
        assert len(set(looks)) == len(looks) > 4


def test_verdicts_follow_the_measurements():
    needs = {"lms": 15, "mlp": 8, "rbf": 8, "svm": 8.1, "lstm": 8.7} | dict.fromkeys(FLANNS, 12)
    table = pd.DataFrame({"channel": "paper", "equaliser": needs.keys(), "ebn0_db": needs.values()})
    table = table.assign(ebn0_low_db=table.ebn0_db - 0.05, ebn0_high_db=table.ebn0_db + 0.05)
    costs = table.assign(multiplications=np.where(table.equaliser == "svm", 1, 9))
    assert [claim.verdict for claim in claims(table, costs)[:5]] == ["reproduced"] * 5
    assert {claim.verdict for claim in claims(table, costs, quick=True)[:5]} == {"inconclusive"}
    wide = claims(table.assign(ebn0_low_db=table.ebn0_db - 4), costs)
    assert {claim.verdict for claim in wide[:3]} == {"inconclusive"}
    upset = claims(table.assign(ebn0_db=np.arange(8)), costs.assign(multiplications=np.arange(8)))
    assert [claim.verdict for claim in upset[1:5]] == ["not comparable"] * 4  # The channel is ours.


def test_each_learned_equaliser_is_set_beside_its_ablation():
    needs = {"mmse": 12, "mlp": 9, "mlse": np.nan, "neural-viterbi": 7}
    table = pd.DataFrame({"channel": "a", "equaliser": needs.keys(), "ebn0_db": needs.values()})
    table = table.assign(ebn0_low_db=table.ebn0_db - 0.3, ebn0_high_db=table.ebn0_db + 0.3)
    mlp, viterbi = learning_gain(table.assign(least_ber=0)).frame.itertuples()
    assert (mlp.ablation, mlp.gain_db) == ("mmse", 3) and np.isnan(viterbi.gain_db)
    assert abs(mlp.high_db - 3 - 0.3 * np.sqrt(2)) < 0.04
