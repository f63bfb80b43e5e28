"""The black-box estimators, against systems whose outage and means are known exactly."""

import numpy as np
import pytest
from scipy import special, stats

import link
from benchmarks.exact_systems import CASES, RF_W, harvest, power
from link import RAYLEIGH, Gains, System
from link.errors import InputError
from link.outage import rare

ONE, FOUR = Gains(RAYLEIGH), Gains(RAYLEIGH, 4)


def outage(system, input_w=1e-3, seed=0, **options):
    (found,) = link.estimate_outage(
        system, harvest, input_w, rng=np.random.default_rng(seed), **options
    ).values()
    return found


def is_near(found, exact):
    """Within twice the 95 % interval, which a sound estimate misses once in 10,000."""
    return np.all((2 * found.low - found.value <= exact) & (exact <= 2 * found.high - found.value))


@pytest.mark.parametrize("name", CASES)
def test_each_awkward_system_is_estimated_down_to_its_rarest_point(name):
    case = CASES[name]
    input_w = case.input_w(3)
    found = outage(case.system, input_w, precision=0.3)
    assert found.precise.all()
    assert is_near(found, case.outage(input_w))


def test_intervals_cover_the_exact_outage():
    covered = []
    for name in ("two-hops", "hidden-floor", "yes-or-no"):
        input_w = CASES[name].input_w(5)[3:]
        exact = CASES[name].outage(input_w)
        for seed in range(12):
            found = outage(CASES[name].system, input_w, seed)
            covered += [*((found.low <= exact) & (exact <= found.high))]
    assert sum(covered) >= stats.binom.ppf(1e-3, len(covered), 0.95)


def test_a_cancellation_that_hides_behind_a_steeper_way_to_fail_is_found():
    def two_ways(input_w, harvest, *, h, paths):
        return input_w / RF_W * np.minimum(power(h).sum(axis=1), 1e5 * power(paths.sum(axis=1)))

    input_w = np.array([1e-4, 1e-2])
    exact = stats.gamma(4).cdf(RF_W / input_w) + RF_W / input_w / 2e5
    system = System(two_ways, h=FOUR, paths=Gains(RAYLEIGH, 2))
    assert is_near(outage(system, input_w, precision=0.3), exact)


def test_a_margin_that_ignores_the_power():
    def interfered(input_w, harvest, *, h, other):
        return 300 * power(h).sum(axis=1) / power(other)

    found = outage(System(interfered, h=FOUR, other=ONE))
    assert found.precise and is_near(found, 301.0**-4)


def test_a_yes_or_no_cancellation_that_nothing_leads_to_is_bounded_and_not_called_precise():
    found = outage(System(lambda input_w, harvest, h: power(h.sum(axis=1)) > 4e-6, h=FOUR))
    assert not found.precise and found.low < 1e-6 < found.high < 1e-4


def test_certain_and_impossible_outage():
    always = outage(System(lambda input_w, harvest, h: 0 * power(h), h=ONE))
    assert always.value == always.high == 1 and always.low > 0.99 and always.precise
    for margin, bound in [(lambda h: 2 + power(h), 1e-12), (lambda h: 2.0, 1e-4)]:
        never = outage(System(lambda input_w, harvest, h, f=margin: f(h), h=ONE))
        assert never.value == never.low == 0 < never.high <= bound and not never.precise


def test_a_system_without_fading_is_exact():
    for gains in ({}, {"h": Gains(link.STEADY)}):
        system = System(lambda input_w, harvest, h=1: harvest(input_w * abs(h)) / 1e-6, **gains)
        found = outage(system, [[RF_W * 1.01], [RF_W * 0.99]])
        assert found.value.tolist() == found.low.tolist() == found.high.tolist() == [[0], [1]]


def test_outage_under_the_lowest_is_bounded_and_a_lower_lowest_reaches_it():
    case = CASES["best-of-12"]
    assert (bounded := outage(case.system, 1e-4)).value == 0
    assert case.exact(1e-4) < bounded.high == 1e-12
    assert is_near(outage(case.system, 1e-4, lowest=1e-18), case.exact(1e-4))


def test_it_says_when_its_work_runs_out(monkeypatch):
    monkeypatch.setattr(rare, "_WORK", 1e5)
    found = outage(CASES["cancelling-second-hop"].system, 1e-3)
    assert not found.precise and found.low < CASES["cancelling-second-hop"].exact(1e-3) < found.high


def test_margins_do_not_depend_on_one_another_or_on_the_order_of_the_powers():
    def users(input_w, harvest, *, h):
        return {name: harvest(input_w * power(h[:, i])) / 1e-6 for i, name in enumerate("ab")}

    system, rng = System(users, h=FOUR), np.random.default_rng
    both = link.estimate_outage(system, harvest, [1e-5, 1], rng=rng(0))
    assert outage(system, [1, 1e-5, 1], margins=["b"]).value.tolist() == [
        both["b"].value[i] for i in (1, 0, 1)
    ]
    with pytest.raises(InputError, match="no margin 'c'"):
        outage(system, margins=["c"])


def test_a_function_may_change_its_gains_in_place():
    def scales(input_w, harvest, *, h):
        h *= np.sqrt(input_w)
        return harvest(power(h)) / 1e-6

    input_w = np.array([1e-5, 1e-4, 1])
    assert is_near(outage(System(scales, h=ONE), input_w), -np.expm1(-RF_W / input_w))


@pytest.mark.parametrize(
    ("margin", "cause"),
    [
        (lambda h: power(h).sum(), "mixes the draws"),
        (lambda h: power(h[:, 0]) / np.max(power(h)), "mixes the draws"),
        (lambda h: power(h[:, 0]) / np.linalg.norm(h), "mixes the draws"),
        (lambda h: 2.0 if power(h[0]) > 1 else 0.0, "for one draw"),
        (lambda h: max(power(h)), "for one draw"),
        (lambda h: power(h[0]), "one value a draw"),
        (lambda h: power(h), "one value a draw"),
        (lambda h: h.sum(axis=1), "complex"),
        (lambda h: None, "return its margins"),
        (lambda h: np.random.default_rng().random(len(h)), "call to call"),
        (lambda h: np.sqrt(power(h[:, 0]) - 0.1), "NaN"),
        (lambda h: np.sqrt(power(h[:, 0]) - 1e-7) * 1e4, "NaN"),
    ],
)
def test_a_margin_of_unsure_meaning_is_refused_by_cause(margin, cause):
    with pytest.raises(InputError, match=cause):
        outage(System(lambda input_w, harvest, h: margin(h), h=FOUR))


def test_nan_in_draws_that_do_not_count_does_no_harm():
    def margin(input_w, harvest, *, h):
        return np.sqrt(power(h) - 1e-14) * 1e3

    assert is_near(outage(System(margin, h=ONE)), 1e-6)


def test_a_fault_in_the_function_is_not_hidden():
    with pytest.raises(ValueError, match="could not be broadcast") as caught:
        outage(System(lambda input_w, harvest, h: h * np.ones(3), h=FOUR))
    assert not isinstance(caught.value, InputError)


def test_a_system_names_what_is_missing_or_misspelt():
    def node(input_w, harvest, *, h, needed_w=1e-6):
        return harvest(input_w * power(h)) / needed_w

    for arguments, cause in [
        ({}, "missing a required argument: 'h'"),
        ({"h": ONE, "neded_w": 1}, "Did you mean needed_w"),
        ({"h": RAYLEIGH}, "link.Gains"),
    ]:
        with pytest.raises(InputError, match=cause):
            System(node, **arguments)
    system = System(node, h=ONE)
    assert system.with_parameters(needed_w=2).parameters == {"needed_w": 2}
    assert system.parameters == {"needed_w": 1e-6}


def test_means_of_a_rate_and_of_a_harvest_that_rests_on_rare_peaks():
    def node(input_w, harvest, *, h):
        return {"rate": np.log2(1 + 1e6 * input_w * power(h)), "dc_w": harvest(input_w * power(h))}

    input_w = np.array([2e-7, 1e-4])
    found = link.estimate_mean(System(node, h=ONE), harvest, input_w, rng=np.random.default_rng(0))
    inverse_snr, top_w = 1e-6 / input_w, 4e-6 + 2e-4 / 0.6
    assert is_near(found["rate"], np.exp(inverse_snr) * special.exp1(inverse_snr) / np.log(2))
    dc_w = 0.6 * input_w * (np.exp(-4e-6 / input_w) - np.exp(-top_w / input_w))
    assert dc_w[0] < 1e-15 and is_near(found["dc_w"], dc_w)
    assert found["rate"].precise.all() and np.all(found["dc_w"].high < 1.05 * dc_w)


def test_an_infinite_margin_has_no_mean():
    system = System(lambda input_w, harvest, h: 1 / harvest(input_w * power(h)), h=ONE)
    with pytest.raises(InputError, match="no mean"):
        link.estimate_mean(system, harvest, 1e-5, rng=np.random.default_rng(0))
