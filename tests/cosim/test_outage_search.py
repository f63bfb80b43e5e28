import math

import numpy as np
import pytest
from scipy import stats

from cosim.outages.search import OutageSearch


def counted(law):
    calls = []

    def curve(input_dbm):
        calls.append(len(input_dbm))
        return law.cdf(10 ** (-input_dbm / 10))

    return curve, calls


@pytest.mark.parametrize("m", [0.5, 1, 4, 30, 1e3, 1e6, 1e10])
@pytest.mark.parametrize("target", [0.9, 0.1, 1e-3, 1e-9])
def test_the_power_needed_is_the_laws_quantile_however_steep(m, target):
    law = stats.gamma(m, scale=1 / m)
    first_dbm, last_dbm = OutageSearch(counted(law)[0], -20.3, 200.4).window_dbm(target)
    assert first_dbm == pytest.approx(-10 * math.log10(law.ppf(target)), abs=1e-4)
    assert math.isnan(last_dbm)


def test_known_points_are_not_computed_again():
    law, known_dbm = stats.gamma(2, scale=0.5), np.arange(-10, 31.0)
    curve, calls = counted(law)
    search = OutageSearch(curve, -10, 30.3, known=(known_dbm, law.cdf(10 ** (-known_dbm / 10))))
    assert search.window_dbm(0.01)[0] == pytest.approx(-10 * math.log10(law.ppf(0.01)), abs=1e-4)
    assert calls == [3]


def test_a_window_between_two_steps_is_found_in_its_dip():
    def curve(input_dbm):
        return np.minimum(1e-3 + (input_dbm - 4.45) ** 2, 1)

    window_dbm = OutageSearch(curve, -10, 10).window_dbm(0.011)
    assert window_dbm == pytest.approx((4.35, 4.55), abs=1e-4)
