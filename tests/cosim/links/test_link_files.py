import pytest

from cosim.links import kinds
from cosim.links.reading import read_link
from cosim.links.taps import read_taps
from cosim.runner import Runner


@pytest.fixture
def write(tmp_path):
    def write(text, name="link.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("", "flat"),
        ("channel=rayleigh rx_antennas=2 tx_antennas=2", "flat"),
        ("channel=TDL_B rx_antennas=2", "ofdm"),
        ("fft_size=64 channel=awgn", "ofdm"),
        ("channel.delays_s=0 channel.powers_db=0", "ofdm"),
        ("channel.delay_spread_s=1e-7", "ofdm"),
        ("channel.doppler_hz=70", "ofdm"),
        ("access=both rx_antennas=2", "noma"),
        ("input_dbm=-10 near_modulation=bpsk", "relay"),
        ("kind=NOMA", "noma"),
    ],
)
def test_keys_imply_the_kind(words, kind):
    assert read_link(None, words.split()).kind == kind


def test_an_empty_table_implies_its_kind(write):
    assert read_link(write("[ofdm]")).kind == "ofdm"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pulse]\nrolof = 0.2", r"line 2: pulse.rolof .* Did you mean pulse.rolloff"),
        ("\nmodulation = '32qam'", "line 2: modulation .*one of bpsk"),
        ("kind = 'laser'", "line 1: kind must be one of"),
        ("[channel]\nmodel = 'rayleigh'\nrician_k = 3", "line 3: .* no effect"),
        ("[mimo]\ntx_antennas = 2", "cannot be told apart"),
        ("[ofdm]\nfft_size = 16", "line 1: ofdm is wrong: prefix"),
        ("[ofdm]\npattern = [[0, -1], [0]]", "line 2: ofdm.pattern must have"),
        ("[ofdm]\n[noma]", "of one kind"),
        ("[channel]\ndelays_s = [0, 1e-6]\npowers_db = [0]", "line 3: .* a power for each"),
        ("[relay]\nantennas = 0", "line 2: relay.antennas"),
        ("[relay]\n[sweep]\nebn0_db = 3", "line 3: .* set sweep.input_dbm"),
        ("[interference]\nsir_db = 3", "must name a SigMF"),
        ("\nchannel = 'tdl-f'", "line 2: channel.model .*rayleigh.*tdl-e.*got 'tdl-f'"),
        ("[channel]\nmodel = 'rayleigh'\ntx_correlation = 0.9", "line 3: .* with one antenna"),
        ("[channel]\nmodel = 'eva'\nrx_correlation = 0.9", "line 3: .* with one antenna"),
        ("[stop]\nbits = 5\nprecision = 0.01", "line 3: stop.precision has no effect"),
        ("# nothing", "holds no keys"),
        ("bits = 0", "line 1: stop.bits"),
        ("bits = 5\n[stop]\nbits = 6", "twice"),
        ("[sweep]\nebn0_db = '0:100:0.01'", "1 to 1,000 values"),
    ],
)
def test_faults_are_told_by_line(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_link(write(text))


def test_overrides_displace_the_keys_that_they_make_idle(write):
    path = write("[channel]\nrician_k = 3\n[stop]\nbits = 9")
    keys = read_link(path, ["channel=rayleigh", "stop.precision=0.5"])
    assert (keys.channel.model, keys.stop.bits) == ("rayleigh", None)
    assert "channel.rician_k" not in keys.keys_in_force()
    assert read_link(write("[stop]\nprecision = 0.5\nmax_bits = 5"), ["bits=9"]).stop.bits == 9
    path = write("[channel]\nmodel = 'tdl-c'\ndelay_spread_s = 1e-7")
    taps = write("delay_ns,power_db\n0,0\n50,-3\n", "taps.csv")
    assert read_link(path, {"taps": taps}).build(Runner()).files == (taps,)


def test_a_relay_follows_its_scenario_or_says_why_not(write):
    write("[harvester]\nefficiency = 0.5\n[sweep]\ninput_dbm = [-9, -3]", "s.toml")
    path = write("scenario = 's.toml'")
    assert read_link(path).points() == (-9, -3)
    assert read_link(path, ["input_dbm=1"]).points() == (1,)
    for text, message in [
        ("csi_error = 0.1", "known channels"),
        ("sweep.far.antennas = [1, 2]", "also sweeps"),
    ]:
        write(text, "s.toml")
        with pytest.raises(ValueError, match=message):
            read_link(path).build(Runner())


def test_a_scenario_file_stands_for_its_relay(write, monkeypatch, tmp_path):
    write("rate_bps_hz = 0.5\n[relay]\nantennas = 3\n[sweep]\ninput_dbm = [-9, -3]", "s.toml")
    monkeypatch.chdir(tmp_path.parent)
    keys = read_link(f"{tmp_path.name}/s.toml", ["modulation=bpsk", "far.antennas=4"])
    scenario = keys.read_scenario()
    assert (keys.points(), scenario.relay.antennas, scenario.far.antennas) == ((-9, -3), 3, 4)
    assert read_link(write("estimator = 'lmmse'")).kind == "ofdm"
    assert read_link(write("access = 'both'\n[sweep]\nebn0_db = 3")).kind == "noma"


def test_a_scenario_is_known_by_its_own_tables_and_axes(write):
    assert read_link(write("[waveform]\nkind = 'ofdm'")).read_scenario().waveform.kind == "ofdm"
    assert read_link(write("[storage]\ncapacitance_f = 1e-6")).kind == "relay"
    for axis in ("relay.antennas", '"relay.antennas"'):
        keys = read_link(write(f"[relay]\nrician_k = 1\n[sweep]\n{axis} = [1, 2]"))
        with pytest.raises(ValueError, match=r"also sweeps relay\.antennas"):
            keys.build(Runner())


def test_a_new_module_is_a_new_kind(tmp_path, write, monkeypatch):
    text = "from cosim.links.keys import LinkFile\nclass KIND(LinkFile):\n"
    text += "    selected_by = ('echo',)\n    shorthands = {'lag': 'echo'}\n    echo: int = 1\n"
    text += "    def build(self, runner): ...\n"
    write(text, "echoing.py")
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    kinds.link_kinds.cache_clear()
    try:
        keys = read_link(None, ["lag=3"])
    finally:
        kinds.link_kinds.cache_clear()
    assert (keys.kind, keys.echo) == ("echoing", 3)


@pytest.mark.parametrize(
    "text",
    [
        "delay_ns,power_db\n0,0\n1500,-10\n",
        "My channel\n\nTap;Delay (µs);Relative power [dB]\n1;0;0\n2;1,5;-10\n",
        "power_linear\tdelay_s\n1\t0\n0.1\t1.5e-6\n",
    ],
)
def test_taps_are_read_in_any_unit(write, text):
    delays_s, powers_db = read_taps(write(text, "taps.csv"), 9)
    assert delays_s == pytest.approx((0, 1.5e-6)) and powers_db == pytest.approx((0, -10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("delay,power_db\n0,0\n", "unit of 'delay'"),
        ("delay_ns,power_db\n0,0\n5,\n", "line 3: power_linear is empty"),
        ("delay_ns,power_db\n-5,0\n", "line 2: a delay"),
        ("delay_ns,power_db\n0,0\n5,-1\n0,0\n9,-2\n", "line 4: the delays start again"),
    ],
)
def test_bad_taps_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_taps(write(text, "taps.csv"), 9)
