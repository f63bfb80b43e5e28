import numpy as np
import pandas as pd
import pytest

from cosim import LogisticHarvester, measured_curve
from cosim.harvesters.formulas import fit_logistic


@pytest.fixture
def curve(tmp_path):
    def curve(text, frequency_hz=900e6, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return measured_curve(tmp_path / "t.csv", frequency_hz=frequency_hz, **options)

    return curve


def pce(curve):
    return curve.output_w / curve.input_w


@pytest.mark.parametrize(
    "text",
    [
        "input_dbm,output_w\n-20,2.5e-6\n-10,5e-5\n",
        "Board 7, run 2\n\nPin (dBm);PCE (%)\r\n−10,0;50,0\r\n;\r\n-20;25\r\nEnd of sweep",
        'P_RF [µW],"P_DC, µW"\n10,"2,5"\n100,50\n',
        "Input power\tDC power\ndBm\tmW\n-20\t0.0025\n-15\tn/a\n-10\t0.05\n",
        "input_dbm,output_mw,Load (Ω)\ndBm,mW,ohms\n-20,0.0025,1e4\n-10,0.05,1e4\n",
        "input_dbm,pce\n[dBm],[%]\n-20,25\n-10,50\n",
        "# Pin_dBm Efficiency\n  -20   25%\n  -10   50%\n",
        "sep=;\ninput_dbm;output_nw\n-20;2.500,0\n-10;50.000,0\n",
        "Pin dBm,Vout (mV),Load (MΩ)\n-20,500,0.1\n-10,500,0.005\n",
        "input_dbm,pce_absorbed,pce,\n-20,0.9,0.25,\n-10,0.9,0.5,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tables_as_people_save_them(curve, text, encoding):
    read = curve(text, encoding=encoding)
    np.testing.assert_allclose([read.input_w, read.output_w], [[1e-5, 1e-4], [2.5e-6, 5e-5]])


def test_headers_can_be_named_and_rows_chosen(curve):
    rows = [f"{name},{dbm},{uw}" for name, uw in (("a", 1), ("b", 2)) for dbm in (-20, -15, -10)]
    text = "\n".join(["Board,Level,Ch 2", *rows])
    columns = {"input_dbm": "level", "output_uw": "Ch 2"}
    np.testing.assert_allclose(curve(text, columns=columns, rows={"board": "b"}).output_w, 2e-6)
    with pytest.raises(ValueError, match="a series for each Board"):
        curve(text, columns=columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("input_dbm,pce\n", "no rows"),
        ("input_dbm,output_mw\ndBm,W\n-20,1e-3\n-10,2e-3\n", "line 2"),
        ("input_dbm,volts\n-20,1\n", "Not understood: volts"),
        ("input_dbm,pce\n-20,0.1\n-10,oops\n", "line 3: 'oops' under 'pce'"),
        ("input_dbm,pce\n#DIV/0!,0.1\n-20,0.1\n-10,0.2\n", "line 2: '#DIV/0!'"),
        ("input_dbm,pce\n-20,25\n-10,50\n", "more power .* line 3.* pce_percent"),
        ("input_dbm,pce\n-20,0.1\n-10,-0.5\n", "line 3: the output is negative"),
        ("input_dbm,pce\n-20,0,25\n", "line 2: 3 cells"),
        ("input_dbm;output_nw\n-20;2,500\n-10;50,000\n", "thousands"),
        ("input_dbm;pce\n-20;0,2\n-10;0.5\n", "decimal point on line 3"),
        ("input_dbm,pce,Efficiency\n-20,0.1,0.2\n", "could each be"),
        ("Frequency,input_dbm,pce\n900,-20,0.1\n2400,-20,0.2\n", "unit of 'Frequency'"),
        ("input_dbm,pce\n-20,0.1\n", "at least two"),
    ],
)
def test_bad_tables(curve, text, message):
    with pytest.raises(ValueError, match=message):
        curve(text)


def test_frequencies_are_matched_interpolated_or_refused(curve):
    levels = ((900, 0.2), (920, 0.4), (2400, 0.1))
    text = "f_mhz,input_dbm,pce\n" + "".join(f"{f},{p},{e}\n" for f, e in levels for p in (-20, 0))
    assert curve(text).warnings == ()
    between = curve(text, 905e6)
    np.testing.assert_allclose(pce(between), 0.25)
    assert "interpolated between 900 MHz and 920 MHz" in between.warnings[0]
    for frequency_hz in (868e6, 1400e6):
        with pytest.raises(ValueError, match="nearest frequency"):
            curve(text, frequency_hz)


def test_loads_on_different_power_steps_give_a_smooth_best_curve(curve):
    text = "load_kohm,input_dbm,pce\n1,-20,0.1\n1,-15,0.1\n1,-10,0.7\n100,-20,0.3\n100,-10,0.5\n"
    np.testing.assert_allclose(pce(curve(text)), [0.3, 0.4, 0.7])
    np.testing.assert_allclose(pce(curve(text, load_ohm=1e3)), [0.1, 0.1, 0.7])
    np.testing.assert_allclose(pce(curve(text, load_ohm=1e4)), [0.2, 0.6])
    with pytest.raises(ValueError, match="loads run from 1000 to 100000"):
        curve(text, load_ohm=50)


@pytest.mark.parametrize(
    ("name", "mhz"),
    [("sms7630_915", 900), ("sms7630_2450", 2450), ("nxp_ic_875", 875), ("nxp_ic_2500", 2500)],
)
def test_published_measurements_give_their_best_load_curve(outside_data, name, mhz):
    path = outside_data / "harvesters" / f"{name}mhz.csv"
    best_uw = pd.read_csv(path).query(f"frequency_mhz == {mhz}").groupby("p_in_dbm").p_dc_uw.max()
    np.testing.assert_allclose(
        measured_curve(path, frequency_hz=mhz * 1e6).output_w, best_uw * 1e-6
    )


def test_logistic_is_the_published_formula_and_a_fit_recovers_it():
    m, a, b = 9.079e-6, 47083, 2.9e-5
    input_w = np.geomspace(1e-6, 2e-4, 40)
    offset = 1 / (1 + np.exp(a * b))
    output_w = (m / (1 + np.exp(-a * (input_w - b))) - m * offset) / (1 - offset)
    model = LogisticHarvester(saturation_w=m, knee_w=b, steepness_per_w=a)
    np.testing.assert_allclose(model.dc_power_w(input_w), output_w)
    fitted, error_db = fit_logistic(input_w, output_w, most_output_w=1e-3)
    assert vars(fitted) == pytest.approx(vars(model), rel=1e-4)
    assert error_db < 1e-4


def test_a_fit_never_gives_more_out_than_in():
    input_w = np.geomspace(1e-6, 1e-5, 40)
    fitted, _ = fit_logistic(input_w, 0.9 * input_w * (input_w / 1e-5) ** 3, most_output_w=1)
    everywhere_w = np.geomspace(1e-9, 1, 20000)
    assert np.max(fitted.dc_power_w(everywhere_w) / everywhere_w) < 1.001
