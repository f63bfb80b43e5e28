import numpy as np
import pytest
from scipy.optimize import brentq

import cosim
from studies.frame.report import Report
from studies.frame.run import start_run
from studies.papers.systems import WRITES, optima, published
from studies.papers.systems.plan import BUILT_IN, IDEAL, Plan


def test_every_published_value_comes_out():
    claims = published.claims()
    assert len(claims) == 20
    assert [claim.claim for claim in claims if claim.verdict != "reproduced"] == []


def test_a_square_law_rectifier_turns_the_ranking_of_the_receivers(tmp_path, blank_figures):
    square = cosim.as_harvester(lambda w: w * np.minimum(w / 1e-3, 0.5))
    harvesters = {IDEAL: cosim.harvester(efficiency=0.5), BUILT_IN: square}
    with start_run("study", tmp_path, writes=f"{WRITES} network.csv regions.csv") as run:
        plan = Plan(run, Report(""), harvesters, quick=True, seed=0)
        lead, rate = next(optima.receiver(plan)), next(optima.network(plan))
    # For a tenth of the most power, a square law needs the share √0.1 of the signal.
    kept = 1 - 0.1**0.5
    exact = np.log2(1 + 100 * kept / (kept + 10)) - 0.9 * np.log2(1 + 100 / 11)
    assert lead[IDEAL] > 0 > lead[BUILT_IN] == pytest.approx(exact, abs=1e-3)
    assert rate[IDEAL] == pytest.approx(4.37822, abs=1e-4)
    # Ju and Zhang's solution, for the users' gains at the square law's efficiencies.
    gain = 10**2.2 * 0.02 + 10 * 0.02 * 10**-0.6
    z = brentq(lambda z: z * np.log(z) - z + 1 - gain, 1, 100)
    assert rate[BUILT_IN] == pytest.approx(gain / (gain + z - 1) * np.log2(z))
