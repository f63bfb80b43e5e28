"""The verdicts must follow the measurements. Only the converter is simulated here."""

import math

import pandas as pd
import pytest

from cosim.startup.settling import StartUp
from cosim.validation import INPUT_W, Validation, converter_alone
from netlists.power_flow import SHARES
from studies.circuits.validate_report import report_validation
from studies.frame.run import start_run


@pytest.fixture(scope="module")
def converter():
    return converter_alone()


def test_the_converters_ripple_is_the_peak_that_its_power_needs(converter):
    # Each pulse draws ½LI² · Vout / (Vout - Vin). Ringing adds a little to the peak-to-peak.
    peak_a = math.sqrt(2 * INPUT_W * converter["period_s"] * (1 - 0.8 / 5) / 100e-6)
    assert 0.97 < converter["ripple_a"] / peak_a < 1.1
    assert 0.97 < converter["ripple_fast_a"] / (peak_a / 5) < 1.4
    assert converter["cold_v"] < 0.8
    assert converter["efficiency_fast"] < converter["efficiency"] < 1


def made_up(converter, pce, starts):
    budget = {f"{share}_w": 0.0 for share in SHARES} | {"input_dbm": -12, "input_w": 1.0}
    budget |= {"delivered_w": pce, "reflected_w": 0.03, "conduction_w": 0.97 - pce}
    budget |= {"pce": pce, "accounted": 1.0, "rectified_v": 0.8}
    cases = pd.MultiIndex.from_product([["real", "lossless"], ["rectifier", "chain"]])
    row = {"input_dbm": -12, "output_v": 5.0, "settle_s": 5.5e-6, "state": "starts"}
    if not starts:
        row |= {"output_v": 0.9, "settle_s": math.nan, "state": "never switches"}
    waves = pd.DataFrame({"input_dbm": -12, "time_s": [0, 1], "output_v": [0, 5]})
    cold, charged = (
        StartUp(table=pd.DataFrame([one]), waveforms=waves)
        for one in (row, row | {"settle_s": 0.1})
    )
    return Validation(
        budgets=pd.DataFrame([budget] * 4, index=cases),
        sweep=pd.DataFrame([budget]),
        built_ins=pd.DataFrame([{"circuit": "other", "pce": pce}]),
        settling=pd.DataFrame({"c_out_f": [1e-11, 1e-9], "settle_s": [1e-6, 1e-4]}),
        cold=cold,
        precharged=charged,
        converter=converter,
        checks=pd.DataFrame([{"check": "a", "difference": 1.0, "limit": 0.5, "passed": False}]),
    )


@pytest.mark.parametrize(
    ("pce", "starts", "available", "absorbed", "cold"),
    [
        (0.5, False, "not reproduced", "not reproduced", "not reproduced"),
        (0.93, True, "reproduced", "exceeded", "reproduced"),
    ],
)
def test_verdicts(converter, tmp_path, pce, starts, available, absorbed, cold):
    with start_run("validate", tmp_path) as run:
        report_validation(run, made_up(converter, pce, starts))
    verdicts = pd.read_csv(tmp_path / "claims.csv").set_index("claim")["verdict"]
    assert set(verdicts.filter(like="of available power")) == {available}
    assert set(verdicts.filter(like="of absorbed power")) == {absorbed}
    assert set(verdicts.filter(regex="5 V from cold|dBm, from cold")) == {cold}
    assert run.warnings == ["failed: a"]
