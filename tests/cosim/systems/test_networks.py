"""The powered network, the SWIPT receiver, cooperative NOMA and the reflecting surface."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import cosim
import link
import studies
from cosim.errors import INPUT_ERRORS
from link.systems.surface import PhaseError
from studies.cli import main

FOUR_DIGITS = 5e-5
LINEAR = cosim.as_harvester(lambda rf_w: 0.5 * rf_w)


def lossless(rf_w):
    return rf_w


def s_curve(rf_w):
    """Convex, then saturating, and drawing 0.02 W all the time."""
    return rf_w**2 / (1 + rf_w**2) - 0.02


def scenario(system, top=None, **keys):
    own = {f"{system}.{key}": value for key, value in keys.items()}
    return cosim.Scenario().with_overrides({"system": system, **(top or {}), **own})


def assert_outage(made, input_dbm, expected, harvester=LINEAR):
    """Within twice the 95 % interval, which a sound estimate misses once in 10,000."""
    model = made.outage_model(runner=cosim.Runner(1, False))
    for user, found in model.estimate(harvester, np.array([input_dbm]), list(expected)).items():
        assert 2 * found.low - found.value <= expected[user] <= 2 * found.high - found.value


def test_ju_and_zhang_s_shares_and_rates():
    network = ([1, 1], lossless, 1.0, [10**2.2, 10])
    most = link.best_allocation(*network)
    shares = [most.harvest_share, *most.uplink_shares]
    assert shares == pytest.approx([0.24447, 0.71068, 0.04484], abs=5e-6)
    assert most.rates_bps_hz.sum() == pytest.approx(4.37822, abs=5e-6)
    fair = link.best_allocation(*network, objective="least")
    assert fair.rates_bps_hz == pytest.approx([1.45605] * 2, abs=5e-6)


def test_a_scenario_gives_ju_and_zhang_s_rates():
    made = scenario("wpcn", {"noise_dbm": -92}, antennas=1, extra_loss_db=[0, 6], uplink_loss_db=60)
    most = made.outage_model().allocation(cosim.as_harvester(lossless), -10, "sum")
    assert most.rates_bps_hz.sum() == pytest.approx(4.37822, rel=FOUR_DIGITS)


def test_on_a_straight_curve_the_best_sum_s_beam_is_an_eigenvector():
    channel = link.RAYLEIGH.draw((3, 5), np.random.default_rng(0)).astype(complex)
    prices = np.array([5, 20, 9])
    (beam,) = link.best_allocation(channel, lossless, 1, prices).beams
    strongest = np.linalg.eigvalsh(channel.conj().T * prices @ channel)[-1]
    assert prices @ abs(channel @ beam) ** 2 == pytest.approx(strongest, rel=1e-7)


@pytest.mark.parametrize("input_w", [0.25, 3])
@pytest.mark.parametrize("objective", ["sum", "least"])
def test_no_global_search_betters_the_allocation_on_a_real_curve(objective, input_w):
    channel, snr_per_w = np.array([[1, 0.8j], [0.9, -0.7j + 0.2]]), np.array([30, 12])
    score = np.sum if objective == "sum" else np.min

    def rates(beams, shares, turns):
        energy = (shares[:, None] * (s_curve(input_w * abs(channel @ beams) ** 2) + 0.02)).sum(0)
        return turns * np.log2(1 + snr_per_w[:, None] * (energy - 0.02).clip(0) / (turns + 1e-300))

    def cost(x):
        """Two beams, each of a tilt and a phase, and four times."""
        beams = np.stack([np.cos(x[:2] * np.pi / 2), np.sin(x[:2] * np.pi / 2)], axis=1) + 0j
        beams[:, 1] *= np.exp(2j * np.pi * x[2:4])
        return -score(rates(beams, *np.split(x[4:] / x[4:].sum(axis=0), 2)), axis=0)

    rival = optimize.differential_evolution(
        cost,
        [(1e-9, 1)] * 8,
        rng=0,
        vectorized=True,
        updating="deferred",
        maxiter=250,
        polish=False,
    )
    found = link.best_allocation(channel, s_curve, input_w, snr_per_w, objective=objective)
    own = (np.asarray(part)[..., None] for part in vars(found).values())
    assert rates(next(own), next(own), next(own))[:, 0] == pytest.approx(found.rates_bps_hz)
    assert found.harvest_share + found.uplink_shares.sum() == pytest.approx(1)
    assert score(found.rates_bps_hz) >= -rival.fun * (1 - 1e-4) > 0


def test_a_network_in_the_dead_zone_has_no_rate():
    for objective in ("sum", "least"):
        found = link.best_allocation([[1, 1], [1, -1]], s_curve, 1e-3, 10, objective=objective)
        assert not found.rates_bps_hz.any()


def test_a_powered_user_s_outage_counts_its_channel_twice():
    # The SNR is 0.5·P·|h|⁴·1e-6/1e-13, and half a block at 1 bit/s/Hz needs 3.
    made = scenario("wpcn", users=1, rician_k=0, rate_bps_hz=1)
    assert_outage(made, -20, {"user1": stats.gamma(4).cdf(math.sqrt(3 / 50))})


def test_users_in_turns_harvest_from_each_other_s_beams():
    made = scenario("wpcn", antennas=2, rician_k=0, extra_loss_db=[0, 3], rate_bps_hz=0.25)
    # The other's beam brings a uniform share u of |h|², so the SNR is 50·(1 + u)·|h|⁴.
    weak = integrate.quad(lambda u: stats.gamma(2).cdf((10**0.6 / 50 / (1 + u)) ** 0.5), 0, 1)[0]
    assert_outage(made, -20, {"user2": weak})


def test_zhang_and_ho_s_corners():
    receiver = link.SwiptReceiver(protocol="ideal", noise_w=1)
    region = link.rate_energy_region([[1, 0.5], [0.5, 1]], lossless, 100, receiver)
    assert region.rate_bps_hz[[0, -1]] == pytest.approx([10.583, 7.820], abs=5e-4)
    assert region.dc_power_w[[0, -1]] == pytest.approx([128.56, 225], abs=5e-3)
    keys = {"noise_dbm": 30, "swipt.channel_matrix": [[1, 0.5], [0.5, 1]]}
    table = scenario("swipt", keys).outage_model().regions(cosim.as_harvester(lossless), 50)
    assert table[table.protocol == "ideal"].dc_power_w.tolist() == pytest.approx(region.dc_power_w)


@pytest.mark.parametrize("noise_w", [1, 10, 50])
def test_zhou_zhang_and_ho_s_regions(noise_w):
    def region(protocol):
        receiver = link.SwiptReceiver(protocol=protocol, noise_w=noise_w, antenna_noise_w=1)
        found = link.rate_energy_region(1, lossless, 100, receiver)
        assert found.dc_power_w == pytest.approx(np.arange(101))
        return found.rate_bps_hz

    x = np.linspace(0, 1, 101)
    assert region("time-switching") == pytest.approx((1 - x) * np.log2(1 + 100 / (1 + noise_w)))
    assert region("power-splitting") == pytest.approx(
        np.log2(1 + 100 * (1 - x) / (1 - x + noise_w))
    )


def test_no_covariance_lies_outside_the_region_of_one_rectifier():
    rng = np.random.default_rng(1)
    channel = link.RAYLEIGH.draw((3, 3), rng).astype(complex)
    receiver = link.SwiptReceiver(protocol="power-splitting", noise_w=0.01, combining="rf")
    region = link.rate_energy_region(channel, s_curve, 0.4, receiver)
    roots = np.linalg.svd(channel)[2].conj().T * rng.dirichlet([0.7] * 3, 5000)[:, None] ** 0.5
    roots += 0.02 * link.complex_normal(roots.shape, rng)
    seen = channel @ (roots / np.linalg.norm(roots, axis=(1, 2), keepdims=True))
    share, power = rng.random(5000), 0.4 * seen @ seen.conj().mT
    rates = np.log2(np.linalg.det(np.eye(3) + (1 - share[:, None, None]) * power / 0.01).real)
    edge_w = np.interp(rates, region.rate_bps_hz[::-1], region.dc_power_w[::-1])
    excess_w = s_curve(share * np.trace(power, axis1=1, axis2=2).real) - edge_w
    assert -0.005 < excess_w.max() < 0.005


@pytest.mark.parametrize("protocol", ["power-splitting", "time-switching"])
def test_a_swipt_receiver_s_outage(protocol):
    keys = {"tx_antennas": 3, "nakagami_m": 2, "share": 0.8, "rate_bps_hz": 1.5}
    made = scenario("swipt", {"noise_dbm": -40}, protocol=protocol, **keys)
    snr = (2**1.5 - 1) / 0.2 if protocol == "power-splitting" else 2 ** (1.5 / 0.2) - 1
    data, energy = stats.gamma(6, scale=0.5).cdf([snr * 1e-2, 1e-6 / 0.4 / 1e-5])
    assert_outage(made, -20, {"data": data, "energy": energy, "both": max(data, energy)})


def test_noma_without_a_direct_link_is_a_bessel_function():
    keys = {"direct_link": False, "rician_k": 0, "relay_loss_db": 40, "sic_residual": 0.05}
    made, sinr = scenario("noma", evm=0.1, **keys), 4**0.35 - 1
    # The relay's SNR is 1e7·x, and the weak user's 4500·x·y.
    z = 1 / (1 / sinr - 0.01) / 4500
    weak = 1 - 2 * math.sqrt(z) * special.k1(2 * math.sqrt(z))
    strong = 1 / (0.2 / sinr - 0.05 * 0.8 - 0.01) / 1e7
    assert_outage(made, -20, {"user1": weak, "user2": strong})


def test_ordered_noma_users_follow_order_statistics():
    keys = {"ordering": "instant", "direct_loss_db": 0, "relay_loss_db": 300, "rician_k": 0}
    made = scenario("noma", {"noise_dbm": -50}, power_shares=[0.7, 0.2, 0.1], **keys)
    sinr = 4**0.35 - 1
    needed = np.maximum.accumulate([1 / (0.7 / sinr - 0.3), 1 / (0.2 / sinr - 0.1), sinr / 0.1])
    below = -np.expm1(-needed / [1e3, 1e3, 1e2])
    assert_outage(made, -20, {f"user{k + 1}": stats.binom.sf(k, 3, below[k]) for k in range(3)})


def test_an_adaptive_split_harvests_what_the_decoder_spares():
    keys = {"adaptive_split": True, "rician_k": 0, "relay_loss_db": 10, "direct_loss_db": 20}
    made, sinr = scenario("noma", {"noise_dbm": -40}, **keys), 4**0.35 - 1
    own, direct, relayed = np.random.default_rng(2).exponential(size=(3, 2_000_000))
    spare = 100 * own - sinr / 0.2
    total = 0.8 * direct / (0.2 * direct + 1) + 0.5 * spare.clip(0) * 0.1 * relayed
    assert_outage(made, -20, {"user1": np.mean(total < sinr), "user2": np.mean(spare < 0)})


@pytest.mark.parametrize("elements", [1, 16, 1000])
def test_a_surface_s_mean_gain(elements):
    expected = elements + elements * (elements - 1) * math.pi**2 / 16
    assert link.surface_gain(elements) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("bits", "noise_deg"), [(None, 0), (0, 0), (1, 0), (None, 30), (2, 20)])
def test_a_surface_s_sampled_gain_is_its_closed_form(bits, noise_deg):
    keys = {"phase_bits": bits, "phase_noise_deg": noise_deg, "elements": 8, "source_rician_k": 5}
    made = scenario("surface", **{key: value for key, value in keys.items() if value is not None})
    found = made.outage_model(precision=0.01).means(LINEAR, np.array([-20.0]))["node"]
    gain = link.surface_gain(8, link.Rician(5), phase_bits=bits, phase_noise_deg=noise_deg)
    assert found.value == pytest.approx(5 * gain / 64, abs=float((found.high - found.low)[0]))


def test_phase_errors_are_rounding_plus_noise():
    rng = np.random.default_rng(3)
    errors = np.angle(link.Gains(PhaseError(2, 10)).draw(20_000, rng), deg=True)
    own = rng.uniform(-45, 45, 20_000) + rng.normal(0, 10, 20_000)
    assert stats.ks_2samp(errors, own).pvalue > 1e-4


def test_a_surface_s_outage_and_its_path_loss():
    made = scenario("surface", elements=32, needed_w=1e-5)
    harvester = cosim.as_harvester(lambda rf_w: np.clip(0.6 * (rf_w - 4e-6), 0, 2e-4))
    assert_outage(made, -8, {"node": 4.486e-7}, harvester)
    # A flat plate of area A gives (A / (4π·d₁·d₂))².
    area_m2 = 32 * (299_792_458 / 900e6 / 2) ** 2
    placed = made.with_overrides({"surface.distance_m": 5})
    assert placed.source_loss_db == pytest.approx(-20 * math.log10(area_m2 / (4 * math.pi * 10)))


@pytest.mark.parametrize(
    ("system", "keys", "cause"),
    [
        ("wpcn", {"users": 3, "extra_loss_db": [0, 1]}, "each of 3 users"),
        ("wpcn", {"antennas": 1, "correlation": 0.5}, "one antenna"),
        ("wpcn", {"distance_m": 5, "uplink_loss_db": 50}, "follows"),
        ("swipt", {"channel_matrix": [[1, 2], [3]]}, "2 rows of 2"),
        ("swipt", {"channel_matrix": [[1]], "nakagami_m": 2}, "does not fade"),
        ("noma", {"power_shares": [0.7, 0.2]}, "add up to 1"),
        ("noma", {"direct_link": False, "direct_loss_db": 3}, "without a direct link"),
        ("surface", {"elements": 1024, "source_distance_m": 1}, "too short"),
    ],
)
def test_keys_that_do_not_fit_are_refused(system, keys, cause):
    with pytest.raises(INPUT_ERRORS, match=cause):
        scenario(system, **keys)


@pytest.mark.parametrize(
    ("system", "own_file", "words"),
    [
        ("wpcn", "beams.csv", "best sum rate"),
        ("swipt", "region.csv", "power splitting leaves"),
        ("noma", "throughput.png", "relays to the rest"),
        ("surface", "harvest.png", "phase errors cost"),
    ],
)
def test_each_example_is_reported_in_its_own_words(system, own_file, words, tmp_path):
    example = Path(studies.__file__).parent / "scenarios" / f"{system}.toml"
    quick = ["--set=harvester.efficiency=0.5", "--set=sweep.input_dbm=-24,-22", "--targets=0.1"]
    arguments = ["sweep", str(example), *quick, "--precision=0.4", "--jobs=1", f"--out={tmp_path}"]
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0
    report = re.sub(r"data:[^\"]*", "", (tmp_path / "report.html").read_text())
    assert (tmp_path / own_file).exists() and words in report
    assert not re.search(r"UAV|\b(far|near) user", report)


def test_a_user_that_only_decodes_does_not_bend_the_logistic_fit():
    model = scenario("noma").outage_model()
    assert model.deciding_range_dbm(LINEAR, "user2", -70) is None
    assert model.deciding_range_dbm(LINEAR, "user1", -20)[0] > -45
