import numpy as np
import pytest

from cosim.placement.analysis import place
from cosim.placement.measurements import learn_link
from cosim.placement.positions import read_fleet

CLEAN = [[120.125, 180.5, 100], [1260.25, -95.5, 110], [310.75, 340.125, 90]]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file.csv").write_bytes(text.encode(encoding))
        return tmp_path / "file.csv"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "x_m,y_m,z_m\n120.125,180.5,100\n1260.25,-95.5,110\n310.75,340.125,90",
        "Survey;;\r\nX (m);Y (m);Z (m)\r\n120,125;180,5;100\r\n"
        "1.260,25;-95,5;110\r\n310,75;340,125;90\r\n;;\r\n",
        "x_m;y_m;z_m\n120,125;180,500;100\n1260,250;-95,500;110\n310,750;340,125;90\n",
        "x_m,y_m,z_m\nm,m,m\n120.125,180.5,100\n1260.25,-95.5,110\n310.75,340.125,90\n",
        "Altitude\tNorth\tEast\nm\tm\tkm\n100\t180.5\t0.120125\n110\t−95.5\t1.26025\n90\t340.125\t0.31075\n",
        'uav,x,y,z,\nA,120.125,180.5,100,\nB,"1,260.25",-95.5,110,\nC,310.75,340.125,90,\nAverage,5,1,100,\n',
        "id,time_s,x_m,y_m,z_m\n1,0.1,120.125,180.5,100\n2,0.2,1260.25,-95.5,110\n3,0.2,310.75,340.125,90\n",
    ],
)
def test_a_spreadsheets_file_reads_as_the_clean_one(saved, text, encoding):
    assert read_fleet(saved(text, encoding)).positions_m == pytest.approx(np.array([CLEAN]))


@pytest.mark.parametrize(("separator", "mark"), [(";", ","), (";", "."), ("\t", ",")])
def test_three_decimals_are_read_where_thousands_would_be_no_network(saved, separator, mark):
    text = "x_m|y_m\n120.125|180.500\n260.250|95.500\n310.750|340.125"
    fleet = read_fleet(saved(text.replace("|", separator).replace(".", mark)))
    assert fleet.positions_m[0, :, :2].tolist() == [
        [120.125, 180.5],
        [260.25, 95.5],
        [310.75, 340.125],
    ]
    assert "three decimals" in fleet.warnings[0]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_fleet, "x_m;y_m\n1,200;3,400\n1,900;2,850\n2,300;3,100"),
        (read_fleet, "Easting;Northing\n530,120;180,450\n530,900;180,020\n531,300;181,100"),
        (read_fleet, "x_mm;y_mm\n120,000;180,000\n260,000;95,000\n310,000;340,000"),
        (read_fleet, "x_m;y_m\n950;20\n700;310\n120,000;40"),
        (read_fleet, "t;uav;x;y\n0;a;1,000;1,000\n2000;a;50,000;1,000\n4000;a;99,000;1,000"),
        (learn_link, "distance_m;throughput_bps\n1,000;480,000\n1,500;310,000\n2,000;12,000"),
    ],
)
def test_numbers_that_may_be_thousands_are_refused(saved, read, text):
    with pytest.raises(ValueError, match=r"line \d: .* thousands"):
        read(saved(text))


def test_only_a_rows_label_makes_it_a_summary_and_that_is_said(saved):
    text = "uav;x_m;y_m;signal\n;1;2;good\n;3;4;average\nc;5;6;poor\nMittelwert;3;4;\n"
    fleet = read_fleet(saved(text))
    assert fleet.names == ["line 2", "line 3", "c"]
    assert len(fleet.warnings) == 1 and fleet.warnings[0].endswith("means: line 5.")


def test_an_empty_column_of_heights_means_a_plane(saved):
    fleet = read_fleet(saved("x_m,y_m,z_m\n1,2,\n3,4,\n"))
    assert fleet.positions_m.tolist() == [[[1, 2, 0], [3, 4, 0]]] and not fleet.has_heights


@pytest.mark.parametrize(
    "text",
    [
        "time_s,uav,x_m,y_m\n0,a,0,0\n0,b,5,5\n2,b,7,5\n2,a,0,4\n",
        "no,drone,t (ms),x,y\n1,a,2000,0,4\n2,a,0,0,0\n3,b,0,5,5\n4,b,2000,7,5\n",
        "time_s,x_m,y_m\n0,0,0\n0,5,5\n2,0,4\n2,7,5\n",
    ],
)
def test_tracks_are_sorted_by_uav_and_time(saved, text):
    fleet = read_fleet(saved(text), step_s=1)
    assert fleet.times_s.tolist() == [0, 1, 2]
    assert fleet.positions_m[..., :2].tolist() == [
        [[0, 0], [5, 5]],
        [[0, 2], [6, 5]],
        [[0, 4], [7, 5]],
    ]


def test_tracks_on_their_own_clocks_meet_at_common_times(saved):
    rows = [f"{t + late},{late},{10 * (t + late)},0" for late in (0, 0.3) for t in range(4)]
    fleet = read_fleet(saved("\n".join(["time_s,uav,x_m,y_m", *rows])))
    assert fleet.times_s == pytest.approx([0.3, 1.3, 2.3]) and "0.3 to 3 s" in fleet.warnings[0]
    assert fleet.positions_m[..., 0] == pytest.approx(np.array([[3, 3], [13, 13], [23, 23]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x_m,y_m\n1,2\n3,\n", "line 3: y_m is empty"),
        ("x_m,y_m,z_yd\n1,2,3\n", "unit of 'z_yd'"),
        ("x_m,y_m,Height (yd)\n1,2,3\n", "unit of 'Height"),
        ("x_m,y_m,altitude_agl_m\n1,2,3\n", "--column z_m=altitude_agl_m"),
        ("x_m,y_m,Elevation (m)\n1,2,3\n", "z_m=Elevation"),
        ("x_m,y_m,h_m\n1,2,3\n", "--column z_m=h_m"),
        ("lat,lon,alt\n1,2,3\n", "not latitude"),
        ("time_s,x_m,y_m\n0,1,2\n1,2,3\n", "needs a column uav"),
        ("time_s,uav,x_m,y_m\n0,a,1,2\n1,a,1,2\n1,a,2,3\n", "line 4: this UAV is already"),
        ("time_s,uav,x_m,y_m\n0,a,1,2\n1,a,1,2\n2,b,2,3\n3,b,2,3\n", "ends at 1 s"),
    ],
)
def test_a_bad_file_names_its_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_fleet(saved(text))


@pytest.mark.parametrize(
    "header",
    ["Distance (m),Throughput (Mbit/s),a,b,c", "x_m,throughput_mbps,y_m,relay_x_m,relay_y_m"],
)
def test_the_relay_goes_where_the_measurements_say(saved, header):
    # This link does best at 200 m, as no radio model would have it.
    rng = np.random.default_rng(0)
    distance_m = rng.uniform(0, 600, 400)
    mbps = np.exp(-(((distance_m - 200) / 80) ** 2)) + rng.uniform(0, 0.05, 400)
    link = learn_link(
        saved(
            "\n".join([header, *(f"{d},{t},0,0,0" for d, t in zip(distance_m, mbps, strict=True))])
        )
    )
    found = place([[0, 0]], link=link)
    # The curve is within the noise's width of its top for 18 m either way.
    assert found.clearance_m[0] == pytest.approx(200, abs=18) and found.evaluations[0] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("distance_m,rssi_dbm\n1,2\n", "no column throughput_mbps"),
        ("distance_m,throughput\n1,2\n", "unit of 'throughput'"),
        ("x_m,y_m,throughput_bps\n1,2,3\n", "relay_x_m"),
        ("distance_m,throughput_bps\n1,2\n2,-1\n", "line 3: throughput_bps is negative"),
        ("distance_m,throughput_bps\n1,2\n2,1\n", "three distances"),
    ],
)
def test_bad_measurements_name_their_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        learn_link(saved(text))


def test_a_name_that_starts_like_a_comment_is_never_dropped(saved):
    assert read_fleet(saved("uav,x_m,y_m\n#1,1,2\n# a remark\n#2,3,4\n")).names == ["#1", "#2"]
    assert len(read_fleet(saved("x_m,y_m\n#1,2\n3,4\n")).names) == 1
    with pytest.raises(ValueError, match="line 3: the # may be part of a name"):
        read_fleet(saved("uav,x_m,y_m\nlead,1,2\n#2,3,4\n"))
