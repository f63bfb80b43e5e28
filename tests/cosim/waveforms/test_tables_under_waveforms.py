import numpy as np
import pandas as pd
import pytest

import cosim
import link
from cosim.errors import InputError
from studies.cli import main


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A simulated doubler's sweeps into six loads."""
    path = tmp_path_factory.mktemp("bench") / "loads.csv"
    grid = {"input_dbm": "-30:0:2", "load_ohm": 21e3 * np.array([0.1, 0.3, 1, 3, 10, 50])}
    cosim.harvest("doubler", frequency_hz=900e6, engine="hb", **grid).to_csv(path, index=False)
    return path


def test_a_table_of_tones_predicts_what_its_circuit_makes_of_a_multisine(table):
    signal = cosim.waveform("multisine", tones=4, bandwidth_hz=1e5)
    at = {"frequency_hz": 900e6, "input_dbm": [-22, -14], "load_ohm": 21e3}
    true = cosim.harvest_waveform("doubler", signal, output_f=1e-3, engine="hb", **at)
    found = cosim.harvest_waveform(table, signal, **at)
    # Without the diodes' leakage, which the table only implies, the first is 1.3 dB off.
    np.testing.assert_allclose(found.gain_db, true.gain_db, atol=0.3)
    np.testing.assert_allclose(found.tone_w, true.tone_w, rtol=0.01)
    surface = cosim.harvester(table).current_a
    assert surface.leakage_a == pytest.approx(5e-6, rel=0.1)
    held = cosim.harvest("doubler", frequency_hz=900e6, input_dbm=-13, held_v=0.5)
    assert surface(10**-4.3, 0.5) == pytest.approx(held.output_a[0], rel=0.02)


@pytest.mark.parametrize("load", [{}, {"load_ohm": 1e4}, {"hold_v": 0.4}])
def test_a_scenario_takes_the_table_with_its_waveform(table, load):
    harvest = cosim.harvester(table, waveform="two-tone", **load)
    options = {name.replace("hold", "held"): value for name, value in load.items()}
    direct = cosim.harvest_waveform(table, "two-tone", frequency_hz=9e8, input_dbm=-13.1, **options)
    assert harvest(10**-4.31) == pytest.approx(direct.output_w[0], rel=0.002)


def test_the_command_says_what_is_extrapolated(table, tmp_path, capsys):
    options = ["--frequency-hz=9e8", "--input-dbm=-14,-4", "--held-v=0.4", f"--out={tmp_path}"]
    with pytest.raises(SystemExit, match="0"):
        main(["waveform", str(table), "multisine", *options])
    assert "extrapolated" in "".join(capsys.readouterr())
    assert (pd.read_csv(tmp_path / "waveform.csv").beyond_table > 0.5).tolist() == [False, True]


def test_one_curve_takes_no_waveform(cases):
    for name in ("clean.csv", "volts_and_amps.csv"):
        assert cosim.harvester(cases / "tables" / name).current_a is None
        with pytest.raises(InputError, match="one tone into one load"):
            cosim.harvester(cases / "tables" / name, waveform="ofdm")


@pytest.mark.parametrize("tones", [4, 16])
def test_measured_multisine_gains_follow_from_the_table_of_tones(outside_data, tones):
    measured = pd.read_csv(outside_data / "multisine/measured.csv").query("-14.1 < p_in_dbm < -9.9")
    outputs = measured.pivot_table("p_dc_uw", "p_in_dbm", "tones")
    sent = np.load(outside_data / f"multisine/iq_{tones}_tones.npz")
    signals = [
        link.Envelope(sent["iq"], float(sent["sample_rate_hz"])),
        cosim.waveform("multisine", tones=tones),
    ]
    table = outside_data / "harvesters/nxp_ic_875mhz.csv"
    found = cosim.harvest_waveform(
        table, signals, frequency_hz=875e6, input_dbm=outputs.index, held_v=1.75
    )
    np.testing.assert_allclose(
        found.gain_db, np.tile(10 * np.log10(outputs[tones] / outputs[1]), 2), atol=1
    )
