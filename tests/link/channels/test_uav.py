import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import link


@pytest.mark.parametrize(
    ("environment", "angle_deg"),
    [("suburban", 20.34), ("urban", 42.44), ("dense-urban", 54.62), ("high-rise-urban", 75.52)],
)
def test_al_houranis_angles_of_widest_coverage(environment, angle_deg):
    def mean_loss_db(angle):
        height_m = 100 * np.tan(np.radians(angle))
        states = link.al_hourani(
            environment, height_m=height_m, ground_distance_m=100, frequency_hz=2e9
        )
        return sum(state.probability * state.path_loss_db for state in states)

    # Loss grows as distance squared at any angle, so least loss at one radius is widest coverage.
    coarse = min(range(1, 90), key=mean_loss_db)
    best = minimize_scalar(mean_loss_db, bounds=(coarse - 1, coarse + 1))
    assert best.x == pytest.approx(angle_deg, abs=0.005)


def tr36777(scenario, height_m, ground_m):
    return link.tr36777(scenario, height_m=height_m, ground_distance_m=ground_m, frequency_hz=2.6e9)


def test_tr36777_gives_the_check_values_of_other_implementations():
    for *place, clear in [
        ("rma-av", 25, 800, 0.90410),
        ("uma-av", 50, 500, 0.88875),
        ("umi-av", 100, 300, 0.77117),
    ]:
        assert tr36777(*place)[0].probability == pytest.approx(clear, abs=1e-5)
    for scenario, height_m, mast_m, distance_m, losses_db in [
        ("rma-av", 50, 35, 1000, [103.267]),
        ("uma-av", 100, 25, 520, [96.052, 110.153]),
        ("umi-av", 100, 10, 200, [88.096, 105.128]),
    ]:
        states = tr36777(scenario, height_m, np.sqrt(distance_m**2 - (height_m - mast_m) ** 2))
        assert [state.path_loss_db for state in states] == pytest.approx(losses_db, abs=1e-3)


@given(st.sampled_from(["rma-av", "uma-av", "umi-av"]), st.floats(23, 300), st.floats(1, 4000))
def test_states_share_out_all_the_probability(scenario, height_m, ground_m):
    states = tr36777(scenario, height_m, ground_m)
    assert sum(state.probability for state in states) == pytest.approx(1)
    assert all(state.line_of_sight == (state.rician_k > 0) for state in states)


@pytest.mark.parametrize(
    "place", [("uma-av", 20, 99), ("rma-av", 301, 99), ("umi-av", 50, 5e3), ("uma-av", 25, 0)]
)
def test_tr36777_is_refused_outside_its_validity(place):
    with pytest.raises(ValueError):
        tr36777(*place)


def test_air_to_air_line_of_sight_equals_that_of_random_cities():
    clear, _ = link.air_to_air(
        "urban", height_m=20, other_height_m=50, ground_distance_m=500, frequency_hz=1e9
    )
    # 12.2 buildings a kilometre put six below the ray.
    roofs_m = np.random.default_rng(0).rayleigh(15, (100_000, 6))
    seen = np.all(roofs_m < np.arange(22.5, 50, 5), axis=1)
    assert clear.probability == pytest.approx(seen.mean(), abs=5 * seen.std() / seen.size**0.5)
    assert clear.path_loss_db == pytest.approx(32.45 + 20 * np.log10(np.hypot(500, 30)), abs=0.01)
