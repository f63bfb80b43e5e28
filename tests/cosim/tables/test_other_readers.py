"""The rule for tables holds for converters, positions, links, channels, taps and symbols alike."""

import re

import numpy as np
import pytest

import cosim
import link
from cosim.building.harvester import scenario_chain
from cosim.converters.efficiency_table import read_efficiency
from cosim.errors import InputError
from cosim.links.reading import read_link
from cosim.links.symbols import read_symbols
from cosim.links.taps import read_taps
from cosim.placement.measurements import learn_link
from cosim.placement.positions import read_fleet
from cosim.tables import Choices
from cosim.tracking.measurements import read_channel

READERS = {
    "converter": lambda path, **chosen: read_efficiency(path, Choices(**chosen)),
    "positions": read_fleet,
    "link": learn_link,
    "channel": read_channel,
    "taps": lambda path, **chosen: read_taps(path, 9, **chosen),
    "symbols": lambda path, **chosen: read_symbols(path, link.Modem("qpsk"), Choices(**chosen)),
}


@pytest.mark.parametrize(
    ("reader", "rows", "cause"),
    [
        ("converter", "Vstor,Pin (uW),Eff (%) 3,5,50 3,500,70 5,8,60 5,800,80", "each Vstor"),
        ("converter", "Source(V),Pin(uW),Eff(%) 1,5,50 1,500,70", "'Source(V)'"),
        ("converter", "Vin(V),Iin(mA),Pin(uW),Eff(%) 1,5,5,50 1,9,9,70", "contradict"),
        ("converter", "Pin(uW),Pout(uW),Eff(%) 10,2,50 100,70,70", "contradict"),
        ("converter", "Pin(uW),Eff(%) 10,0.5 100,0.7", "may be a fraction"),
        ("positions", "x,y 0.12,0.18 0.26,0.09 0.31,0.34", "degrees or km"),
        ("positions", "layout,x,y 1,0,0 1,90,5 2,0,9 2,70,70", "each layout"),
        ("positions", "uav,x,y a,0,0 b,90,5 a,0,9", "'a' has come before"),
        ("positions", "x,y,AGL 0,0,10 90,5,20", "'AGL'"),
        ("positions", "t,uav,x,y 1.7e12,a,0,0 1.700000001e12,a,90,5", "too large for seconds"),
        ("positions", "0,0 90,5 3,70", "no header"),
        ("link", "mcs,distance_m,throughput_bps 0,1,9 0,5,8 0,9,7 7,1,50 7,5,9 7,9,0", "each mcs"),
        ("link", "distance_m,throughput(MBps) 1,9 5,8 9,7", "bytes"),
        ("channel", "path,re,im a,1,0 a,2,0 b,3,0 b,4,0", "each path"),
        ("channel", "user,t,re,im 1,0,1,0 2,1,2,0 1,2,3,0 2,3,4,0", "each user"),
        ("channel", "re,im,mag,phase_rad 0,1,1,90 0.707,0.707,1.001,45.01", "contradict"),
        ("channel", "mag,phase 1,90 2,45", "unit of 'phase'"),
        ("channel", "re,im,Time(min) 1,0,0 2,0,1", "unit of 'Time(min)'"),
        ("taps", "model,delay_ns,power_db A,0,0 A,90,-3 B,10,0 B,50,-9", "each model"),
        ("taps", "delay_ns,power_db,K(dB) 0,0,13 90,-3,0", "'K(dB)'"),
        ("taps", "delay_ns,power_db,fading 0,0,los 0,-9,Rayleigh 9,-3,Rayleigh", "line of sight"),
        ("symbols", "stream,label 1,0 2,3 1,1 2,2", "each stream"),
        ("symbols", "label,i,q 0,1,1 0,-1,1", "not the same"),
        ("symbols", "0 1 1 0", "no header"),
    ],
)
def test_a_refusal_names_the_doubt_and_its_option_settles_it(tmp_path, reader, rows, cause):
    (path := tmp_path / "t.csv").write_text(re.sub(r" (?!\()", "\n", rows))
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        READERS[reader](path)
    kind = re.search(r"[-_](column|rows)", str(error.value))[1]
    pattern = rf"-{kind} '?(\w+)=([^\s']+?)['.,]*(?: |$)|_{kind}s? = . (\w+) = \"(.*?)\""
    pairs = {a or c: b or d for a, b, c, d in re.findall(pattern, str(error.value))}
    READERS[reader](path, **{"rows" if kind == "rows" else "columns": pairs})


def test_a_converters_bare_vin_is_asked_for_and_then_kept(cases):
    keys = {
        "harvester.circuit": "doubler",
        "harvester.converter": cases / "tables/converter_bare_vin.csv",
    }
    with pytest.raises(InputError, match=r"converter_columns = \{ input_v = \"Vin\" \}"):
        scenario_chain(cosim.Scenario().with_overrides(keys), cosim.Runner())
    keys["harvester.converter_columns"] = {"input_v": "Vin"}
    table = scenario_chain(cosim.Scenario().with_overrides(keys), cosim.Runner())[1].own_converter
    assert table.input_v == (0.7, 1.5) and table.output_w(0.5, 1e-4) == 0


def test_degrees_are_not_taken_for_metres(cases):
    with pytest.raises(InputError, match=r"degrees.*--column x_m=X --column y_m=Y"):
        read_fleet(cases / "tables/degrees_as_x_y.csv")


def test_links_under_channel_stay_apart_and_an_overflow_is_lost(tmp_path):
    (tmp_path / "h.csv").write_text("channel,re,im\n1,1,0\n2,5,0\n1,9.9e37,0\n2,6,1\n")
    np.testing.assert_array_equal(
        read_channel(tmp_path / "h.csv").samples, [[1, np.nan], [5, 6 + 1j]]
    )


def test_a_link_file_chooses_one_profile_of_a_table(tmp_path):
    (tmp_path / "p.csv").write_text("model,tau,power_db\nA,0,0\nA,90,-3\nB,0,0\nB,50,-9\n")
    words = [
        f"taps={tmp_path / 'p.csv'}",
        "channel.taps_rows.model=B",
        "channel.taps_columns.delay_ns=tau",
    ]
    assert read_link(None, words).channel.profile().delays_s == pytest.approx((0, 50e-9))


@pytest.mark.parametrize(
    "head", ["x (in),y (in),z,n", "x (km),y (km),z,n", "# all in feet\nx,y,z,n", "x,y,z,unit"]
)
def test_a_bare_length_is_not_in_metres_where_the_table_names_another_unit(tmp_path, head):
    (path := tmp_path / "p.csv").write_text(f"{head}\n0,0,5,ft\n10,20,6,ft\n")
    with pytest.raises(InputError, match=r"--column '?[xz]_m="):
        read_fleet(path)


def test_a_converters_output_may_be_a_voltage_with_a_current(tmp_path):
    head = "Vin (V),Iin (uA),Vout (V),Iout (uA),Efficiency (%)\n"
    (path := tmp_path / "c.csv").write_text(head + "0.5,100,3,10,\n0.5,1000,3,130,\n")
    assert read_efficiency(path).efficiency.tolist() == pytest.approx([0.6, 0.78])
    for rows, cause in [
        ("0.5,100,3,1.0,60\n0.5,1000,3,13.0,78\n", "contradict"),
        ("0.5,100,3,10,60\n0.5,1000,2,195,78\n", "a series for each Vout"),
    ]:
        path.write_text(head + rows)
        with pytest.raises(InputError, match=cause):
            read_efficiency(path)
