import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import link
from link import FlatLink, Modem, NomaLink, OfdmLink, Superposition
from link.relay.outage import Hop, RelayLink, UserHop

FADINGS = [None, link.RAYLEIGH, link.Rician(4), link.Nakagami(0.6), link.Nakagami(3)]
QPSK, QAM16 = Modem("qpsk"), Modem("16qam")
TDL_A = link.Multipath(link.DelayProfile.standard("tdl-a", 300e-9), 350.2)


def assert_rates(simulated, expected=None, bits=500_000):
    """Each of a few hundred checks has a false-alarm rate of 1e-6."""
    expected = expected or simulated.theory()
    rates = link.simulate(simulated, np.random.default_rng(0), bits=bits)
    assert rates.keys() == expected.keys()
    for user, rate in rates.items():
        low, high = rate.interval(1 - 1e-6)
        assert rate.bits == bits and low <= expected[user] <= high < 1.6 * low


@pytest.mark.parametrize("fading", FADINGS, ids=str)
@pytest.mark.parametrize("name", link.MODULATIONS)
def test_every_modem_in_every_fading_follows_theory(name, fading):
    assert_rates(FlatLink(modem=Modem(name), ebn0_db=4, fading=fading))


@pytest.mark.parametrize("fading", FADINGS, ids=str)
@pytest.mark.parametrize(
    ("detector", "tx", "rx"),
    [("mrc", 1, 3), ("selection", 1, 8), ("alamouti", 2, 1), ("alamouti", 2, 2)],
)
def test_diversity_follows_theory(detector, tx, rx, fading):
    assert_rates(
        FlatLink(
            modem=QAM16, ebn0_db=2, fading=fading, detector=detector, tx_antennas=tx, rx_antennas=rx
        )
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"detector": "zf", "tx_antennas": 8, "rx_antennas": 8},
        {"detector": "zf", "tx_antennas": 2, "rx_antennas": 3},
        {"block_symbols": 30},
        {"block_symbols": 100, "doppler_per_symbol": 0.01, "fading": link.Rician(2)},
        {"pulse": link.RootRaisedCosine()},
    ],
    ids=str,
)
def test_other_flat_links_follow_theory(changes):
    assert_rates(replace(FlatLink(modem=QAM16, ebn0_db=5, fading=link.RAYLEIGH), **changes))


def test_fully_correlated_antennas_give_power_but_no_diversity():
    one = FlatLink(modem=QPSK, ebn0_db=5 + 10 * np.log10(2), fading=link.Rician(1))
    assert_rates(replace(one, ebn0_db=5, rx_antennas=2, rx_correlation=1), one.theory())


def test_an_amplifier_only_shrinks_qpsk():
    clean = FlatLink(modem=QPSK, ebn0_db=6 - 10 * np.log10(2))
    assert_rates(replace(clean, ebn0_db=6, amplifier=link.Rapp(0, 1)), clean.theory())


def test_detectors_rank_as_they_must_on_eight_antennas():
    base = FlatLink(modem=QPSK, ebn0_db=-2, fading=link.RAYLEIGH, tx_antennas=8, rx_antennas=8)
    ml, mmse, zf = (
        link.simulate(replace(base, detector=d), np.random.default_rng(0), bits=200_000)[
            "all"
        ].interval()
        for d in ("ml", "lmmse", "zf")
    )
    assert ml[1] < mmse[0] and mmse[1] < zf[0]


@pytest.mark.parametrize("ebn0_db", [-10, 10, 40, 80])
@pytest.mark.parametrize("branches", [1, 2, 8])
def test_theory_equals_the_textbook_formulas(ebn0_db, branches):
    def theory(**settings):
        return FlatLink(modem=QPSK, ebn0_db=ebn0_db, **settings).theory()["all"]

    snr = 10 ** (ebn0_db / 10)
    one = 0.5 / (1 + snr + math.sqrt(snr * (1 + snr)))
    mrc = one**branches * sum(
        math.comb(branches - 1 + k, k) * (1 - one) ** k for k in range(branches)
    )
    assert theory(fading=link.RAYLEIGH, rx_antennas=branches) == pytest.approx(mrc, rel=1e-8, abs=0)
    assert theory(fading=link.Nakagami(0.5)) == pytest.approx(
        math.atan((2 * snr) ** -0.5) / math.pi, rel=1e-8, abs=0
    )
    assert theory() == pytest.approx(norm.sf(math.sqrt(2 * snr)), rel=1e-8, abs=0)


def test_theory_at_known_points():
    assert FlatLink(modem=QAM16, ebn0_db=10).theory()["all"] == pytest.approx(1.754e-3, abs=5e-7)
    for fading in (link.Rician(1e4), link.Nakagami(1e4)):
        steady = link.average_over_fading(lambda snr: snr, 3, fading, combined=8)
        assert steady == pytest.approx(24, rel=1e-8)


@pytest.mark.parametrize(
    ("domain", "frames", "published", "standard_error"),
    [("frequency", 4000, 0.0327, 0.0003), ("time", 1500, 0.0382, 0.0004)],
)
def test_mimo_ofdm_has_the_error_rate_of_sionna(domain, frames, published, standard_error):
    ofdm = OfdmLink(
        modem=QAM16,
        ebn0_db=20 - 10 * np.log10(4),
        channel=TDL_A,
        grid=link.OfdmGrid(antennas=2),
        rx_antennas=2,
        domain=domain,
    )
    rate = link.simulate(ofdm, np.random.default_rng(0), bits=frames * 16384)["all"]
    assert rate.trials == frames
    assert rate.ber == pytest.approx(
        published, abs=4 * np.hypot(standard_error, 0.019 / frames**0.5)
    )


@pytest.mark.parametrize(
    ("detector", "tx", "rx"), [("mrc", 1, 2), ("zf", 2, 2), ("alamouti", 2, 1)]
)
@pytest.mark.parametrize(("domain", "prefix"), [("frequency", 0), ("time", 0), ("time", 9)])
def test_ofdm_on_one_steady_path_is_flat_fading(detector, tx, rx, domain, prefix):
    shared = {"modem": QPSK, "ebn0_db": 3, "detector": detector, "rx_antennas": rx}
    grid = link.OfdmGrid(fft_size=24, prefix=prefix, symbols=1, pilot_symbols=(), antennas=tx)
    channel = link.Multipath(link.DelayProfile((0,), (0,)))
    ofdm = OfdmLink(channel=channel, grid=grid, domain=domain, estimator="perfect", **shared)
    flat = FlatLink(fading=link.RAYLEIGH, tx_antennas=tx, **shared)
    assert_rates(ofdm, flat.theory(), bits=200_000)


@pytest.mark.parametrize("domain", ["frequency", "time"])
def test_better_estimates_give_fewer_errors_and_clipping_more(domain):
    base = OfdmLink(modem=QAM16, ebn0_db=10, channel=TDL_A, domain=domain)
    links = [replace(base, estimator=e) for e in ("perfect", "lmmse", "ls")] + [
        replace(base, amplifier=link.Rapp(2))
    ]
    errors = [link.simulate(x, np.random.default_rng(0), bits=10**6)["all"].errors for x in links]
    assert errors == sorted(set(errors))


def test_ofdm_with_known_gains_follows_theory():
    assert_rates(OfdmLink(modem=QAM16, ebn0_db=10, channel=TDL_A, estimator="perfect"), bits=10**7)


@pytest.mark.parametrize("fading", [None, link.Rician(2)], ids=str)
@pytest.mark.parametrize("orthogonal", [False, True])
@pytest.mark.parametrize(
    ("far", "near", "share"),
    [("qpsk", "qpsk", 0.8), ("bpsk", "16qam", 0.7), ("16qam", "8qam", 0.9), ("qpsk", "qpsk", 0.5)],
)
def test_noma_follows_theory(far, near, share, orthogonal, fading):
    superposition = Superposition(Modem(far), Modem(near), share)
    assert_rates(
        NomaLink(
            superposition=superposition,
            ebn0_db=0,
            near_gain_db=3,
            fading=fading,
            rx_antennas=2,
            orthogonal=orthogonal,
        )
    )


def relayed(harvest, input_w, loss_db):
    user = UserHop(antennas=1, rician_k=1, path_loss_db=loss_db, sinr_threshold=1)
    relay = RelayLink(
        relay=Hop(antennas=2, rician_k=0),
        far=user,
        near=user,
        noise_w=1e-13,
        harvest_fraction=0.2,
        transmit_share=0.5,
        far_power_share=0.8,
    )
    return link.RelayedLink(relay=relay, harvest=harvest, input_w=input_w)


def noma_rate(user, snr, fading, best_of):
    return link.average_over_fading(
        lambda s: link.noma_ber(Superposition(), user, s), snr, fading, best_of=best_of
    )


def test_a_relay_with_power_to_spare_errs_only_on_the_first_hop():
    expected = {user: noma_rate(user, 10, link.RAYLEIGH, 2) for user in ("far", "near")}
    assert_rates(relayed(np.ones_like, 1e-12, 0), expected)


def test_the_second_hop_runs_on_the_faded_harvest():
    # Half of the harvest is sent, so the users' mean SNR is 20 times the first hop's gain.
    expected = {}
    for user, best_of in [("far", 2), ("near", 1)]:
        gains = np.geomspace(1e-4, 40, 40)
        density = 2 * -np.expm1(-gains) * np.exp(-gains)
        rates = [noma_rate(user, 20 * gain, link.Rician(1), best_of) for gain in gains]
        expected[user] = np.trapezoid(rates * density * gains, np.log(gains))
    assert_rates(relayed(lambda power_w: 0.4 * power_w, 1e-4, 70), expected, bits=2 * 10**6)


def test_users_of_a_dead_relay_guess():
    assert_rates(relayed(np.zeros_like, 1e-4, 70), {"far": 0.5, "near": 0.5})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"detector": "alamouti"}, "tx_antennas = 2"),
        ({"rx_antennas": 9}, "from 1 to 8"),
        ({"tx_antennas": 2}, "without fading"),
        ({"fading": link.RAYLEIGH, "doppler_per_symbol": 0.1}, "block_symbols"),
    ],
)
def test_impossible_links_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        FlatLink(modem=QPSK, ebn0_db=0, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"pulse": link.RootRaisedCosine(span_symbols=2)},
        {"amplifier": link.Rapp(3)},
        {"fading": link.RAYLEIGH, "rx_antennas": 2, "rx_correlation": 0.5},
        {"fading": link.RAYLEIGH, "rx_antennas": 2, "tx_antennas": 2},
    ],
)
def test_no_theory_is_offered_where_it_would_be_wrong(settings):
    assert FlatLink(modem=QAM16, ebn0_db=10, **settings).theory() == {}


def test_the_relay_draws_each_hops_states():
    from scipy.stats import norm

    from link.fading.hops import Hop, UserHop
    from link.fading.slow import State
    from link.relay.outage import RelayLink

    states = (
        State(probability=0.7, rician_k=1e4),
        State(probability=0.3, extra_loss_db=200, shadowing_db=3, rician_k=0),
    )
    user = UserHop(antennas=2, rician_k=10, path_loss_db=0, sinr_threshold=1)
    shares = {"harvest_fraction": 0.3, "transmit_share": 0.5, "far_power_share": 0.8}
    first = Hop(antennas=2, rician_k=10, states=states)
    relay = RelayLink(relay=first, far=user, near=user, noise_w=1e-13, **shares)
    relayed = link.RelayedLink(relay=relay, harvest=lambda w: w, input_w=1e-4, block_symbols=1)
    rate = link.simulate(relayed, np.random.default_rng(0), bits=200_000)["far"]
    # Blocked, the users guess; the two bits of a symbol share their state.
    assert abs(rate.ber - 0.15) < norm.isf(1e-6) * np.sqrt(0.15 * 0.85 / 100_000)
