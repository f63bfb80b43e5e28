import numpy as np
import pytest

from netlists.modulated.columns import Columns
from netlists.steady.bench import ConvergenceError

STEP, COUNT = 0.04, 60
VOLTS = np.sinh(STEP * np.arange(2 * COUNT))


def filled(current_a, rows):
    """The lattice, and the nodes that were solved for it."""
    solved = []

    def solve(row, column):
        solved.append((row, column))
        return current_a(row, VOLTS[column]), 0.0

    columns = Columns(solve, (rows, len(VOLTS)), STEP, True)
    return np.transpose([columns.at(np.arange(rows), j)[0] for j in range(COUNT)]), solved


def test_a_smooth_current_takes_a_quarter_of_the_columns():
    found_a, solved = filled(lambda _, v: 9 - v - 0.05 * v**2, 1)
    np.testing.assert_allclose(found_a[0], (9 - VOLTS - 0.05 * VOLTS**2)[:COUNT], rtol=2e-4)
    assert len(solved) == len(set(solved)) <= COUNT / 4 + 1


@pytest.mark.parametrize("width_v", [0.003, 0.03, 0.1])
def test_a_breakdown_is_resolved_wherever_its_knee_lies(width_v):
    knees_v = np.linspace(1.7, 2.3, 400)

    def current_a(row, v):
        return 9 - v - 100 * width_v * np.logaddexp(0, (v - knees_v[row]) / width_v)

    found_a = filled(current_a, len(knees_v))[0]
    rows, volts = np.arange(len(knees_v))[:, None], VOLTS[:COUNT]
    # The estimate is held to 0.03 % of the current and voltage. A corner hides 8.2 times that.
    true_a = current_a(rows, volts)
    allowed_a = np.abs(current_a(rows, 1.003 * volts) - true_a) + 0.003 * np.abs(true_a)
    assert (np.abs(found_a - true_a) <= allowed_a).all()


def test_a_node_that_fails_spoils_no_other():
    def current_a(_, v):
        if v == VOLTS[24]:
            raise ConvergenceError
        return 9 - v

    found_a = filled(current_a, 1)[0][0]
    assert np.flatnonzero(np.isnan(found_a)).tolist() == [24]
