import itertools

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.errors import InputError
from cosim.waveforms.ascent import resistor_output
from link.waveforms import multisines
from studies.cli import main
from tests.netlists.plain_transient import plain_modulated

CHANNEL = np.array([[1.0, 0.3j], [0.5 - 0.8j, 0.4], [-0.9j, 0.2 + 0.3j]])


@pytest.fixture(scope="module")
def doubler(cases):
    return cases / "rectifiers" / "doubler_lmatch.cir"


@pytest.fixture
def table(tmp_path):
    """A current of P/(1 + P/100 µW) amperes a watt behind 20 kΩ, less a threshold."""
    power_w, volts = np.meshgrid(1e-3 * 10 ** (np.arange(-40, 5) / 10), np.linspace(0.05, 1, 9))
    amps = 3e3 * power_w**2 / (1 + power_w / 1e-4) ** 1.5 * np.exp(-3 * volts)
    rows = {"input_w": power_w, "output_v": volts, "output_a": amps}
    pd.DataFrame({name: v.ravel() for name, v in rows.items()}).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


@pytest.mark.parametrize(("count", "current_ua"), [(1, 1.8436), (4, 2.0949), (16, 3.2346)])
def test_the_fourth_order_model_has_its_closed_form(count, current_ua):
    found_a = multisines.fourth_order_a(np.full(count, count**-0.5), 1e-5)
    assert 1e6 * found_a == pytest.approx(current_ua, abs=5e-5)


def sphere(steps):
    for a, b in itertools.product(np.linspace(0, np.pi / 2, steps), repeat=2):
        yield np.array([np.cos(a), np.sin(a) * np.cos(b), np.sin(a) * np.sin(b)])


@pytest.mark.parametrize("power_w", [1e-6, 3e-5, 1e-3])
def test_the_fourth_order_optimum_is_that_of_brute_force(power_w):
    gains = np.array([1.0, 0.8, 0.95])
    found = multisines.fourth_order_optimum(gains, power_w)
    brute_a = max(multisines.fourth_order_a(gains * x, power_w) for x in sphere(50))
    assert (
        brute_a <= multisines.fourth_order_a(gains * found, power_w) * (1 + 1e-9) < 1.001 * brute_a
    )


def test_the_adjoint_gives_the_slope_of_a_linear_filter():
    count, load_ohm, farad_hz = 128, 1e4, 2e-5
    input_w = 1e-5 * (1.2 + np.cos(2 * np.pi * np.arange(count) / count)) ** 3
    admittance = 2 / load_ohm + 2j * np.pi * np.fft.fftfreq(count, 1 / count) * farad_hz

    def respond(power_w):
        return np.fft.ifft(np.fft.fft(power_w) / admittance).real

    output = resistor_output(lambda p, v: p - v / load_ohm, respond, load_ohm, farad_hz)
    change = 1e-10 * np.sin(2 * np.pi * np.arange(count) / count + 1)
    rise_w = (output(input_w + change)[0] - output(input_w - change)[0]) / 2
    assert output(input_w)[1] @ change == pytest.approx(rise_w, rel=0.01, abs=0)


def test_the_chosen_waveform_beats_its_rivals_in_a_plain_transient(doubler):
    options = {"frequency_hz": 900e6, "bandwidth_hz": 2e6, "load_ohm": 1e4, "engine": "hb"}
    design = cosim.design_multisine(doubler, CHANNEL, input_dbm=-28, **options)
    np.testing.assert_allclose(np.sum(np.abs(design.weights) ** 2, axis=(1, 2)), 1)
    plain_w = []
    for weights in design.weights:
        arriving = np.sum(weights * CHANNEL, axis=1)
        dbm = -28 + 10 * np.log10(np.sum(np.abs(arriving) ** 2))
        tones = dict(zip([899e6, 900e6, 901e6], arriving, strict=True))
        at = {"input_dbm": dbm, "load_ohm": 1e4, "period_s": 1e-6, "lead_s": 4e-7}
        plain_w.append(plain_modulated(doubler, "doubler_lmatch", tones=tones, **at))
    np.testing.assert_allclose(design.table.output_w, plain_w, rtol=0.01)
    assert plain_w[0] > 1.01 * max(plain_w[1:])


@pytest.mark.parametrize("load", [{}, {"held_v": 0.3}, {"load_ohm": 2e5}])
def test_on_a_table_nothing_on_a_grid_does_better(table, load):
    design = cosim.design_multisine(table, CHANNEL, frequency_hz=9e8, input_dbm=-16, **load)
    gains, best_w = np.linalg.norm(CHANNEL, axis=1), 0
    surface = cosim.harvester(table).current_a
    turns = np.exp(2j * np.pi * np.outer(np.arange(64) / 64, np.arange(3)))
    volts = np.array([0.3]) if "held_v" in load else np.linspace(0.05, 1, 200)
    for x in sphere(9):
        amps = surface(10**-4.6 * np.abs(turns @ (gains * x))[:, None] ** 2, volts).mean(axis=0)
        if "load_ohm" in load:
            best_w = max(best_w, np.interp(0, volts / 2e5 - amps, volts) ** 2 / 2e5)
        else:
            best_w = max(best_w, np.max(volts * amps))
    assert 0.999 * best_w < design.table.output_w[0] < 1.03 * best_w
    assert design.table.gain_db[0] > 0.5


def test_a_saturating_rectifier_is_given_the_best_tone(table):
    design = cosim.design_multisine(table, CHANNEL, frequency_hz=9e8, input_dbm=-3)
    assert design.table.gain_db[0] == 0 and design.table.gain_db[3] < -0.5


def test_the_command_reads_a_channel_and_writes_what_to_send(table, tmp_path):
    # An analyser's sweep, finer than the tones and behind 20 ns of cable.
    hertz = np.linspace(894e6, 906e6, 25)
    responses = [
        np.exp(-2j * np.pi * hertz * 20e-9) * (1 + k * (hertz - 9e8) / 5e7) for k in (1, -2)
    ]
    lines = [
        f"{k + 1},{hz / 1e6},{20 * np.log10(abs(h))},{np.angle(h, deg=True)}"
        for k, response in enumerate(responses)
        for hz, h in zip(hertz, response, strict=True)
    ]
    (tmp_path / "h.csv").write_text("\n".join(["Antenna,Freq (MHz),S21 (dB),Phase (deg)", *lines]))
    options = f"--frequency-hz 9e8 --input-dbm=-20 --tones 4 --channel {tmp_path / 'h.csv'}"
    with pytest.raises(SystemExit, match="0"):
        main(["multisine", str(table), *options.split(), "--out", str(tmp_path / "out")])
    tones = pd.read_csv(tmp_path / "out/tones.csv").query("waveform == 'chosen'")
    hertz, slopes = tones.frequency_hz.to_numpy(), np.where(tones.antenna == 1, 1, -2)
    true = np.exp(-2j * np.pi * hertz * 20e-9) * (1 + slopes * (hertz - 9e8) / 5e7)
    read = tones.channel_amplitude * np.exp(1j * np.radians(tones.channel_phase_deg))
    np.testing.assert_allclose(read, true, atol=1e-6)
    sent = cosim.read_recording(tmp_path / "out/transmit.sigmf")
    time_s = np.arange(sent.samples.shape[1]) / sent.sample_rate_hz
    for row in tones.itertuples():
        tone = np.exp(2j * np.pi * (row.frequency_hz - sent.carrier_hz) * time_s)
        found = np.vdot(tone, sent.samples[row.antenna - 1]) / len(tone)
        assert found == pytest.approx(
            row.amplitude * np.exp(1j * np.radians(row.phase_deg)), abs=1e-5
        )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"channel": "tdl-z"}, "channel must be"),
        ({"channel": CHANNEL, "tones": 8}, "has 3 tones"),
        ({"channel": 1e-5 * CHANNEL}, "path loss included"),
        ({"channel": "epa", "delay_spread_s": 1e-7}, "goes only with"),
        ({"output_f": 1e-9}, "no effect on a measured table"),
        ({"held_v": 3}, "at most the table's 1 V"),
    ],
)
def test_bad_input_is_named(table, keywords, cause):
    with pytest.raises(InputError, match=cause):
        cosim.design_multisine(table, frequency_hz=9e8, input_dbm=-20, **keywords)
