"""A harvester's table gives the clean file's curve, or a refusal whose option then gives it."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
from cosim.designing.fitting_rows import read_rows
from cosim.errors import InputError
from cosim.tables import Choices
from studies.frame.table_options import table_keywords

CASES = Path(__file__).parents[2] / "cases" / "tables"
DBM = np.arange(-30, 1, 5)
PERCENT = np.array([12, 25, 38.5, 51.2, 58.5, 54, 40])
UW = 10 * PERCENT * 10 ** (DBM / 10)
VOLTS = np.sqrt(UW * 1e-6 * 1e4)


def body(pattern, scale=1.0, shift=0.0):
    """The clean curve's rows into 10 kΩ, each written as `pattern` says."""
    rows = []
    for n, (p, e, w, v) in enumerate(
        zip(DBM, PERCENT * scale, UW * scale, VOLTS * scale**0.5, strict=True)
    ):
        fields = {"n": n + 1, "p": p + shift, "mw": 10 ** (p / 10), "e": e, "f": e / 100, "w": w}
        fields |= {"v": v, "mv": 1e3 * v, "ua": 100 * v, "a": v / 1e4, "t": 23 + (n % 3 > 0) / 10}
        rows.append(pattern.format(**{name: f"{value:.6g}" for name, value in fields.items()}))
    return "\n".join(rows) + "\n"


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    return cosim.measured_curve(tmp_path / "t.csv", frequency_hz=900e6, **options)


def assert_clean(curve):
    np.testing.assert_allclose(curve.input_w, 1e-3 * 10 ** (DBM / 10), rtol=2e-5)
    np.testing.assert_allclose(curve.output_w, UW * 1e-6, rtol=2e-5)


def suggested(error):
    """The first option that a refusal shows, as keywords."""
    kind, entries = re.search(r"harvester\.table_(\w+) = (\{.*?\})", str(error.value)).groups()
    return {kind: tomllib.loads(f"x = {entries}")["x"]}


@pytest.mark.parametrize(
    "case", list(pd.read_csv(CASES / "cases.csv").itertuples()), ids=lambda c: c.table
)
def test_the_reference_tables(case):
    try:
        curve = cosim.measured_curve(CASES / case.table, frequency_hz=900e6)
    except InputError as error:
        assert not case.same_as_clean
        assert re.search(case.or_names, str(error).replace(str(CASES / case.table), ""), re.I)
    else:
        assert case.same_as_clean
        assert_clean(curve)


HEAD = "Pin (dBm),PCE (%)\n"
CLEAN = HEAD + body("{p},{e}")
ORDINARY = {
    "prefixes": "Pin (dBm),Vout (V),Load (kΩ)\n" + body("{p},{mv}m,10k"),
    "units in cells": "Pin,Vout,Load\n" + body("{p} dBm,{mv} mV,10 kΩ"),
    "bare load": "Pin (dBm),Vout (V),RL\n" + body("{p},{v},10K"),
    "letter as mark": "Pin (dBm),Vout (V),load_ohm\n" + body("{p},{v},10k0"),
    "mega": "Pin (dBm),Vout (V),load_ohm,Frequency\n" + body("{p},{v},0.01M,900M"),
    "meg": "Pin (dBm),Vout (V),load_ohm,freq_hz\n" + body("{p},{v},.01Meg,0.9G"),
    "current and load": "Pin (dBm),Idc (uA),R (Ohms)\n" + body("{p},{ua},10000"),
    "negative rectifier": "Pin (dBm),Vout (V),load_ohm\n" + body("{p},-{v},1e4"),
    "sinking meter": "Pin (dBm),Voltage (Volts),Current (Amps)\n" + body("{p},{v},-{a}"),
    "all that agree": "Pin (dBm),Pin (mW),Vout (V),Iout (uA),RL (kΩ),Pout (uW),Efficiency\n"
    + body("{p},{mw},{v},{ua},10,{w},{e}"),
    "a bare load that is checked": "level_dbm,vout_mv,resistance,pwr_uw\n"
    + body("{p},{mv},10,{w}"),
    "bookkeeping": "No.,Time,Pin (dBm),S11 (dB),PCE (%),Temp (°C),Board,Notes\n"
    + body("{n},10:0{n}:00,{p},-1{n}.5,{e},{t},3,ok"),
    "the input's own readings": "Pin (dBm),Vin (V),Vo (V),I_in_uA,Rin (Ω),R (Ω)\n"
    + body("{p},0.{n},{v},{n},5{n},1e4"),
    "in a unit": "Pin in dBm,Voltage in (V),Voltage in mV,Load in ohm\n" + body("{p},{n},{mv},1e4"),
    "levels without their sign": "Pin (-dBm),PCE (%)\n" + body("{p},{e}").replace("-", ""),
    "aligned, with a few notes": "Pin (dBm)  PCE (%)  Notes\n" + body("{p}  {e}")[:-1] + "  hot\n",
    "the carrier in a file's name": "File," + HEAD + body("run_900MHz_{n}.csv,{p},{e}"),
    "one space": "Pin (dBm) PCE (%)\n" + body("{p} {e}"),
    "aligned words": "  Input power [dBm]    DC power [uW]\n  ------   -----\n"
    + body("  {p}   {w}"),
    "gnuplot": "# sweep 4\n#  Pin (dBm)   PCE (%)\n" + body("{p} {e}"),
    "markdown": "| Pin (dBm) | PCE (%) |\n|---|--:|\n" + body("| {p} | {e} |"),
    "title with the carrier": "Board A at 900 MHz, RBW 1 MHz\nFrequency (GHz),0.9\n" + CLEAN,
    "headings of blocks": HEAD
    + "2.45 GHz\n"
    + body("{p},{e}", 1.1)
    + "900MHz,\n"
    + body("{p},{e}"),
    "a mean below": CLEAN + "Average,39.9\n",
    "repeats": HEAD + body("{p},{e}", 1.02) + body("{p},{e}", 0.98),
    "numbered runs": "Run," + HEAD + body("1,{p},{e}", 1.02) + body("2,{p},{e}", 0.98),
    "noise on a voltage": "Pin (dBm),Vout (V),load_ohm\n-60,-0.0004,1e4\n" + body("{p},{v},1e4"),
    "noise of both signs": "Pin (dBm),Pout (uW)\n-70,4e-4\n-65,-2e-4\n-60,3e-4\n" + body("{p},{w}"),
    "noise on both": "Pin (dBm),Vout (V),Iout (uA)\n-60,-4e-4,-0.03\n" + body("{p},{v},{ua}"),
    **{
        f"overflow {word}": "Pin (dBm),Pout (pW)\n" + body("{p},{w}e6") + f"10,{word}\n"
        for word in ("+9.90000000E+37", "9.91e37", "-9.9E37", "OVLD", "O.L", "inf", "4294967295")
    },
    "no level": "Pin (dBm),Pout (uW)\n-999,3\n" + body("{p},{w}"),
    "a shorted load": "Pin (dBm),Vout (V),load_ohm\n" + body("{p},{v},1e4") + "5,0.2,0\n",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_bench_files(tmp_path, name):
    curve = read(tmp_path, ORDINARY[name])
    assert_clean(curve)
    is_cut = re.match("noise|overflow|no level|a shorted|a mean", name)
    assert any("left out" in warning for warning in curve.warnings) == bool(is_cut)


def two(header, first, second, scale=1.3, shift=0.0):
    return f"{header},{HEAD}" + body(first + ",{p},{e}") + body(second + ",{p},{e}", scale, shift)


def in_turn(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *sorted(rows, key=lambda row: float(row.split(",")[-2]))])


IN_DOUBT = {
    "Vbias": two("Vbias", "0", "0.2"),
    "DUT": two("DUT", "#A", "#B", 1.0, 2.5).replace("#", "u"),
    "Corner": in_turn(two("Corner", "tt", "ff", 1.01, 1.3)),
    "tones": in_turn(two("tones", "1", "4")),
    "Temp": "Temp,load_ohm," + HEAD + body("25,1e4,{p},{e}") + body("85,5e3,{p},{e}", 1.2),
    "second series": CLEAN + "\nBoard B\n" + HEAD + body("{p},{e}", 1.01),
    "line 13 and line 6": CLEAN + body("{p},{e}", 0.7),
    "not on one curve": CLEAN + body("{p},{e}", 0.5, 2),
    "Cable loss": "Cable loss (dB)," + HEAD + body("1.5,{p},{e}"),
    "Pin corrected": "Pin corrected (dBm)," + HEAD + body("-{n},{p},{e}"),
    "Cable (dB)": "Cable (dB)," + HEAD + body("1.5,{p},{e}"),
    "each Board": "Board," + HEAD + body("A,{p},{e}") + "B,5,20\nB,10,9\n",
    "each Chip": "Chip," + HEAD + "A" + body(",{p},{e}") + "B" + body(",{p},{e}", 0.95),
    "each T (°C)": "T (°C)," + HEAD + body("25,{p},{e}") + "85,5,20\n",
    "the input's": "R (Ω),X (Ω)," + HEAD + body("5{n},-{n},{p},{e}"),
    "By 'Notes'": "Notes," + HEAD + "at 2.45 GHz" + body(",{p},{e}"),
    "Band": "Band," + HEAD + body("900,{p},{e}"),
    "'Source'": "Source," + HEAD + body("900 MHz,{p},{e}"),
    "'ISM' is 900": "ISM," + HEAD + body("900,{p},{e}"),
    "'Tone (GHz)'": "Tone (GHz)," + HEAD + body("0.9,{p},{e}"),
    "is in percent": "Pin (dBm),Efficiency\n" + body("{p},{e}"),
    "may be a fraction": HEAD + body("{p},{f}"),
    "Pout (mW)": "Pin (dBm),Pout (uW),Pout (mW)\n" + body("{p},{w},{w}"),
    "Vout (V)": "Pin (dBm),PCE (%),Vout (V),RL (ohm)\n" + body("{p},{e},{v},5000"),
    "no header": body("{p}, {e}"),
    "by their numbers": body("{p}; {e}").replace(".", ","),
    "Curve1": "x,Curve1\n" + body("{p},{e}"),
    "unit of 'Pin'": "Pin,Vout,Load\n" + body("{p},{v},10000"),
    "line 5: more power": CLEAN.replace("-15,", "-17,9999\n-15,"),
}


@pytest.mark.parametrize("cause", IN_DOUBT)
def test_a_refusal_names_the_doubt_and_its_option_settles_it(tmp_path, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        read(tmp_path, IN_DOUBT[cause])
    curve = read(tmp_path, IN_DOUBT[cause], **suggested(error))
    assert_clean(curve)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# measured at 2.45 GHz\n" + CLEAN, "By its title its nearest frequency is 2450"),
        ("Frequency: 2.45e9\n" + CLEAN, "2450"),
        (CLEAN + "All at 5800MHz\n", "5800"),
        ("868 MHz and 900 MHz\n" + CLEAN, "frequency unclear"),
        ("Pin (dBm),Efficiency\n-50,0.02\n-45,0.1\n-40,0.6\n", "percent or a fraction"),
        ("Pin (dBm),Efficiency\n-20,0.2\n-10,50%\n", "have a % and some not"),
        ("Pin (dBm),Pin (mW),PCE (%)\n" + body("{p},{mw}e3,{e}"), "contradict"),
        ("Pin (dBm),Pout (uW)\n" + body("{p},-{w}"), "negative"),
        ("Pin (dBm),Vout (V),load_ohm\n" + body("{p},{v},10m"), "'10m'"),
        (HEAD + "20-,38\n10-,58\n", "'20-'"),
        (HEAD + "-20 dB,38\n-10 dB,58\n", "'-20dB'"),
        ("Pin (dBm)  Vout (V)  Load (ohm)\n-20  0.1  1e4\n-10  1e4\n", "line 3: 2 cells"),
        ("Pin (dBm)  PCE (%)  T (C)\n-20  38  23\n-15      23\n-10  58  23\n", "line 3: 2 cells"),
        ("Pin (dBm),Vin (V),RL (ohm)\n" + body("{p},{v},1e4"), "it has no column"),
        ("Pin (dBm),Vout (V),Rin (ohm)\n" + body("{p},{v},1e4"), "load_ohm"),
    ],
)
def test_other_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_dead_harvester_is_not_carried_down_by_the_square_law(tmp_path):
    curve = read(tmp_path, "Pin (dBm),PCE (%)\n-14,-0.02\n-12,30\n-10,50\n")
    assert curve.dc_power_w(10**-1.4 * 1e-3) == pytest.approx(0, abs=1e-15)


def test_a_curve_may_have_two_peaks(tmp_path):
    text = "input_dbm,pce\n-40,0\n-30,0.02\n-24,0.5\n-20,0.01\n-14,0\n-9,0.05\n-4,0\n"
    assert len(read(tmp_path, text).input_w) == 7


def test_a_curve_that_was_written_reads_back_with_its_drain(tmp_path):
    text = "input_dbm,output_w,net_w\n-30,0,-2e-7\n-20,2e-6,2e-6\n-10,5e-5,5e-5\n"
    assert read(tmp_path, text).idle_w == pytest.approx(2e-7)


def test_the_scenarios_load_serves_a_table_of_voltages(tmp_path):
    assert_clean(read(tmp_path, "Pin (dBm),Vout (mV)\n" + body("{p},{mv}"), load_ohm=1e4))
    text = "Pin (dBm),Vout (mV)\n" + body("{p},{mv}")
    assert_clean(read(tmp_path, "Load: 10 kΩ\n" + text, load_ohm=1e4))
    with pytest.raises(InputError, match="line 1 gives a load of 4700 Ω"):
        read(tmp_path, "RL = 4.7k\n" + text, load_ohm=1e4)


def test_a_digitisers_columns_side_by_side_go_by_number(tmp_path):
    text = "868mhz,,900mhz,\nX,Y,X,Y\n" + body("{n},{n},{p},{e}") + "8,8,,\n"
    columns = {"input_dbm": 3, "pce_percent": 4, "ignore": "titles"}
    assert_clean(read(tmp_path, text, columns=columns))


def test_a_workbook_keeps_its_percent_format_and_its_sheets_apart(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "bench.xlsx"
    book.active.append(["Read me first"])

    def add(name, scale):
        sheet = book.create_sheet(name)
        for row in [["Rectifier"], [], [None, "Pin (dBm)", "PCE (%)"]]:
            sheet.append(row)
        for dbm, percent in zip(DBM.tolist(), PERCENT.tolist(), strict=True):
            sheet.append([None, dbm, scale * percent / 100])
            sheet.cell(sheet.max_row, 3).number_format = "0.0%"
        book.save(path)

    add("Board A", 1)
    np.testing.assert_allclose(cosim.harvester(path)(1e-4), 58.5e-6)
    add("Board B", 0.5)
    with pytest.raises(InputError, match="Board A, Board B") as error:
        cosim.harvester(path)
    assert_clean(cosim.measured_curve(path, frequency_hz=9e8, **suggested(error)))
    path.write_text(CLEAN)
    with pytest.raises(InputError, match="as a workbook"):
        cosim.harvester(path)


@settings(max_examples=15)
@given(st.permutations(range(14)), st.floats(1.3, 1.6), st.booleans())
def test_two_curves_never_merge_in_any_order(tmp_path_factory, order, scale, is_labelled):
    rows = np.array((body("1,{p},{e}") + body("2,{p},{e}", scale)).splitlines())[order]
    text = "\n".join(["k," + HEAD, *rows] if is_labelled else [HEAD, *(row[2:] for row in rows)])
    with pytest.raises(InputError, match="each k" if is_labelled else "not on one curve"):
        read(tmp_path_factory.mktemp("order"), text)


def test_one_refusal_lists_all_that_a_fit_lacks(tmp_path):
    (path := tmp_path / "m.csv").write_text("Gen,Vout\n" + body("{p},{v}"))
    with pytest.raises(InputError) as error:
        read_rows([path], Choices(), frequency_hz=None, load_ohm=None)
    assert "--frequency-hz" in str(error.value) and "--load-ohm" in str(error.value)
    words = shlex.split(re.search(r"as in (--column .*?)\. ", str(error.value))[1])
    choices = Choices(**table_keywords(words[1::2], None))
    rows, _ = read_rows([path], choices, frequency_hz=9e8, load_ohm=1e4)
    np.testing.assert_allclose(rows.pce, PERCENT / 100, rtol=2e-5)


def test_several_files_of_one_board_each_keep_their_own_title(tmp_path):
    for mhz in (868, 915):
        (tmp_path / f"{mhz}.csv").write_text(f"{mhz} MHz\n{CLEAN}")
    rows, _ = read_rows(sorted(tmp_path.iterdir()), Choices(), frequency_hz=None, load_ohm=1e4)
    assert rows.frequency_hz.tolist() == [868e6] * 7 + [915e6] * 7


def test_the_published_files_lose_only_their_impossible_rows(outside_data):
    paths = sorted((outside_data / "harvesters/raw").iterdir())
    rows, warnings = read_rows(paths, Choices(), frequency_hz=None, load_ohm=None)
    tidy = pd.read_csv(outside_data / "harvesters/sms7630_2450mhz.csv")
    np.testing.assert_allclose(np.sort(rows.pce), np.sort(tidy.efficiency_fraction), atol=1e-6)
    assert len(warnings) == 1 and "t250" in warnings[0] and "15 rows" in warnings[0]
    worst = next(path for path in paths if "t250" in path.name)
    curve = cosim.measured_curve(worst, frequency_hz=2450e6)
    assert curve.input_w[-1] == pytest.approx(10**0.85 * 1e-3) and "15 rows" in curve.warnings[0]
