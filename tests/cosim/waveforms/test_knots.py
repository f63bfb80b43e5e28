import numpy as np

from cosim.waveforms.knots import Knots

POWERS_DBM = np.arange(-30, 10.1, 0.25).tolist()


def filled(value, kind):
    knots, known, kinds = Knots(POWERS_DBM, 5), {}, {}
    while wanted := knots.wanted(known, kinds):
        known |= {p: value(p) for p in wanted}
        kinds |= {p: kind(p) for p in wanted}
    found = known | {p: x for p, x, _ in knots.between(known, kinds)}
    return np.array([found[p] for p in POWERS_DBM]), sorted(known)


def test_a_smooth_correction_takes_few_knots():
    def value(dbm):
        return 1 - 0.05 * np.tanh((dbm + 12) / 8)

    found, knots = filled(value, lambda _: "alike")
    np.testing.assert_allclose(found, value(np.array(POWERS_DBM)), atol=5e-4)
    assert len(knots) < len(POWERS_DBM) / 8


def test_a_change_of_kind_is_found_exactly_and_never_bridged():
    found, _ = filled(lambda p: 1.0 + 1e-4 * (p > -7.3), lambda p: str(p > -7.3))
    np.testing.assert_array_equal(found, 1.0 + 1e-4 * (np.array(POWERS_DBM) > -7.3))


def test_without_a_kind_every_power_is_a_knot():
    assert filled(lambda _: 1.0, lambda _: None)[1] == POWERS_DBM


def test_a_dip_is_found_where_the_time_constant_falls():
    powers_dbm = np.arange(-14.0, -7).tolist()
    true = dict(zip(powers_dbm, [1, 1, 1, 1, 0.994, 0.992, 0.999], strict=True))
    times_s = dict(zip(powers_dbm, [102, 88, 66, 42, 32, 8, 6], strict=True))
    knots, known, kinds = Knots(powers_dbm, 5, times_s), {}, dict.fromkeys(powers_dbm, "alike")
    while wanted := knots.wanted(known, kinds):
        known |= {p: true[p] for p in wanted}
    assert known.keys() >= {-10, -9}
