"""The published values, each beside the product's own with the paper's ideal harvester."""

import math
from collections.abc import Iterator

import numpy as np

import cosim
from link.systems.surface import surface_gain
from link.systems.swipt import SwiptReceiver, rate_energy_region
from link.systems.wpcn_allocation import best_allocation
from link.units import from_db
from link.waveforms.multisines import fourth_order_a
from studies.frame.claims import Claim, judged
from studies.papers.systems.plan import FACTORY

END_TO_END = from_db(np.array([22.0, 10.0]))
"""Of the two users of Ju and Zhang."""


def _lossless(rf_w: np.ndarray) -> np.ndarray:
    return rf_w


def _same(claim: str, paper: float, measured: float, unit: str = "", digits: int = 4) -> Claim:
    within = 0.5 * 10 ** (math.floor(math.log10(paper)) - digits + 1)
    return judged(claim, paper=paper, measured=measured, unit=unit, within=within, better="neither")


def _network() -> Iterator[Claim]:
    most, fair = (
        best_allocation(np.ones(2), _lossless, 1.0, END_TO_END, objective=objective)
        for objective in ("sum", "least")
    )
    yield _same("Ju and Zhang: the beacon's share", 0.24447, most.harvest_share)
    for user, paper in enumerate((0.71068, 0.04484)):
        yield _same(f"Ju and Zhang: user {user + 1}'s share", paper, most.uplink_shares[user])
    yield _same("Ju and Zhang: the sum rate", 4.37822, most.rates_bps_hz.sum(), "bit/s/Hz")
    yield _same("Ju and Zhang: the equal rate", 1.45605, fair.rates_bps_hz.min(), "bit/s/Hz")


def _regions() -> Iterator[Claim]:
    receiver = SwiptReceiver(protocol="ideal", noise_w=1)
    region = rate_energy_region([[1, 0.5], [0.5, 1]], _lossless, 100, receiver)
    for at, corner, rate, power in ((0, "rate", 10.583, 128.56), (-1, "power", 7.820, 225)):
        name = f"Zhang and Ho: at the most {corner},"
        yield _same(f"{name} the rate", rate, region.rate_bps_hz[at], "bit/s/Hz")
        yield _same(f"{name} the power", power, region.dc_power_w[at])
    for noise in (1, 10, 50):
        for protocol, paper in (
            ("time-switching", math.log2(1 + 100 / (1 + noise)) / 2),
            ("power-splitting", math.log2(1 + 50 / (0.5 + noise))),
        ):
            receiver = SwiptReceiver(protocol=protocol, noise_w=noise, antenna_noise_w=1)  # type: ignore[arg-type]
            region = rate_energy_region(1, _lossless, 100, receiver)
            name = f"Zhou, Zhang and Ho: {protocol} at half the power, conversion noise {noise}"
            rate = float(np.interp(50, region.dc_power_w, region.rate_bps_hz))
            yield _same(name, paper, rate, "bit/s/Hz")


def claims() -> list[Claim]:
    found = [*_network(), *_regions()]
    for tones, paper in ((1, 1.8436), (4, 2.0949), (16, 3.2346)):
        current_ua = 1e6 * fourth_order_a(np.full(tones, tones**-0.5), 1e-5)
        found.append(_same(f"Clerckx and Bayguzina: z at N = {tones}", paper, current_ua, "µA"))
    exact = 32 + 32 * 31 * math.pi**2 / 16
    found.append(_same("A surface of 32 elements: the mean gain", exact, surface_gain(32)))
    factory = cosim.Scenario.model_validate(FACTORY).outage_model()
    steady = factory.ranges(cosim.harvester(efficiency=1)).set_index("event")  # type: ignore[attr-defined]
    return [
        *found,
        _same("Kota et al.: the downlink's range", 37.2, steady.range_m["downlink"], "m", 3),
    ]
