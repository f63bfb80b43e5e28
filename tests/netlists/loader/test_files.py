import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import netlists
from netlists.loader import statements
from netlists.steady.shooting import shoot
from netlists.syntax import number

CASES = Path(__file__).parents[2] / "cases" / "netlists"
CLEAN = (CASES / "ordinary" / "clean.cir").read_text()
EXPECTED = json.loads((CASES / "ordinary" / "expected.json").read_text())


def output_v(circuit):
    bench = netlists.Bench(circuit=circuit, frequency_hz=900e6, input_w=10**-4.2, load_ohm=1e4)
    return shoot(bench).output_v


@pytest.fixture
def load(tmp_path):
    """The clean deck, with pairs of old and new text swapped."""

    def edited(*swaps, encoding="utf-8", **options):
        text = CLEAN
        for old, new in zip(swaps[::2], swaps[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "deck.cir").write_text(text, encoding=encoding)
        return netlists.load_circuit(tmp_path / "deck.cir", **options)

    return edited


@pytest.mark.parametrize("path", sorted(CASES.glob("ordinary/*.cir")), ids=lambda path: path.stem)
def test_ordinary_files_give_the_clean_answer(path):
    circuit = netlists.load_circuit(path)
    assert output_v(circuit) == pytest.approx(EXPECTED["output_v"], rel=1e-3)
    assert circuit.warnings == ()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing_model", r"missing_model.cir, line 8: .*SMS7630 is not defined"),
        ("missing_include", r"missing_include.cir, line 2: .*schottky_cards.mod does not exist"),
        ("include_cycle", r"cycle_b.inc, line 2: .*cycle_a.inc -> cycle_b.inc -> cycle_a.inc"),
        ("two_ports", r"two_ports.cir, line 2: .*two ports where three"),
        ("empty", r"empty.cir is empty"),
        ("floating_output", r"floating_output.cir, line 2: .*port `out`.*`vout`"),
        ("binary_junk", r"binary_junk.cir is not a text file"),
    ],
)
def test_bad_files_name_the_cause_and_the_line(name, cause):
    with pytest.raises(ValueError, match=cause):
        netlists.load_circuit(CASES / "bad" / f"{name}.cir")


@pytest.mark.parametrize("variable", ["$PDK_ROOT", "${PDK_ROOT}"])
def test_a_path_names_the_variable_that_is_not_set(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    (deck := tmp_path / "deck.cir").write_text(f"* deck\n.lib {variable}/models.lib tt\n")
    with pytest.raises(ValueError, match=r"line 2: .*variable PDK_ROOT is not set"):
        netlists.load_circuit(deck)


@pytest.mark.parametrize(
    "swaps",
    [
        ("56n", "0.056μ"),
        ("4.7k", "4.7kΩ"),
        ("4.7k", "4K7"),
        ("3.9", "3R9"),
        ("Rm a b 3.9", "R§m a b 3.9 tol=1 pwr=0.1 noiseless"),
        (
            "Lm rf a 56n\nRm a b 3.9",
            'Lm rf b 56n Ipk=0.4 Rser=3.9 Rpar=0 mfg="Coil, Inc" pn="0402"',
        ),
        ("Cout out ref 10p\nRbleed out ref 1e6", "Cout out ref 10p V=6.3 Rpar=1Meg"),
        (" c ", " Net-(D1-K) "),
        (" b ", " /match+ "),
        (" c ", " 1n5 "),
        ("SMS7630", "1N5711"),
        ("SMS7630", "7630"),
        ("SMS7630", "BZX5.1"),
        ("Rm a b 3.9", "Rm a b \\\n3.9"),
        ("Cs b c 2.2p", "Cs\tb\u00a0c 2.2p ic=3 // block"),
        ("Cs b c 2.2p", ".param cs = 2 * 1p1\nCs b c 'cs'"),
        ("rf out ref\n", "rf out ref params: cs=2p2\n", "c 2.2p", "c {cs}"),
        (".ends doubler", ".ENDS\n.model D D\n.lib C:\\LTC\\lib\\cmp\\standard.dio\n.backanno"),
        (".model SMS7630 D(IS=5e-6", ".model SMS7630 ako:B D(IS=5uA)\n.model B D(IS=1n"),
        (".model", ".model UNUSED D(Ron=1 Vfwd=.4)\n.param unused={no_such(1)}\n.model"),
        ("EG=0.69", "EG=0.69, TBV1=0 IBVL=0 NBVL=1"),
        ("* 900", ".title KiCad schematic\n.save all\n.probe alli\n.options gmin=1\n* 900"),
        (
            "Cm b ref 0.33p",
            "X1 b ref part m=3",
            ".model",
            ".subckt part a b\nC1 a b 55f m=2\n.ends\n.model",
        ),
        (".model SMS7630 D(IS=5e-6 RS=20", ".model SMS7630 ako:B RS=20\n.model B D(IS=5e-6 RS=99"),
        (".model SMS7630 D(", ".model SMS7630 AKO: B\n.model B D("),
        ("BV=2", "VB=2"),
        ("BV=2", "BV=0"),
        ("SMS7630", "BAT15-03W/INF"),
        ("* 900", ".5 W, 900"),
        ("3.9", "{3.9*pi/3.14159}"),
        ("3.9", "3.9 ac=1k"),
        ("0.33p", "330000aF"),
        ("3.9", "RM 1.95\n.model RM RES(R=2)"),
        ("0.33p", "CM 0.33p\n.model CM CAP(C=1 DEV=5%)"),
        ("Lm rf a 56n", "Lm rf x 14n\nL2 x y 7n\nL3 y a 7n\nK1 Lm L2 L3 {1/(0.5+2**0.5)}"),
        ("3.9", "RB l=1u w=2u r='3.9*(1+0*v(a,b))'\n.model RB r af=1"),
        ("Cs b c 2.2p", ".if (1 > 2)\nCs b c 1f\n.else\nCs b c 2.2p\n.endif"),
    ],
    ids=lambda swaps: swaps[1][:24],
)
def test_other_forms_of_the_same_circuit(load, swaps):
    assert output_v(load(*swaps)) == pytest.approx(EXPECTED["output_v"], rel=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(load, encoding):
    assert load("56n", "0.056µ", encoding=encoding) == load()


def test_short_utf8_text_is_not_taken_for_windows(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n−20.5,1\n", encoding="utf-8")
    assert netlists.read_text(tmp_path / "table.csv") == "a,b\n−20.5,1\n"


@pytest.mark.parametrize(
    ("swaps", "cause"),
    [
        (("56n", "56x"), "line 4: .*unknown suffix `x`"),
        (("56n", "56 n"), "line 4: .*not one number"),
        (("4.7k", "4,7k"), "line 3: .*not one number"),
        (("N=1.05", "N=1,05"), "line 13: .*not one number"),
        (("56n", "56n Rser=3,9"), "line 4: .*not one number"),
        (("* 900", ".param c=200a\n*", "0.33p", "{c}"), "line 1: .*two ways"),
        (("N=1.05 ", "N=1.05\n"), "line 14: .*no `\\+`"),
        (("Cm b", "L2 b ref 1u\nK1 Lm L2 1.5\nCm b"), "line 7: .*more than 1"),
        (("Cm b", "K1 Lm L9 0.5\nCm b"), "line 6: K1 needs L9"),
        (("Cm b", "M1 b b ref ref n w=20 l=0.045\n.model n nmos\nCm b"), "line 6: .*`u` missing"),
        (
            (
                "Rm a b 3.9",
                "X1 a b r rss=3.9\n.ends\n.subckt r a b rs=1\nR1 a b {rs}\n.ends\n.subckt z a",
            ),
            "line 5: .*`rss`",
        ),
        (("doubler rf out ref", "doubler RFin AGND Vrect"), "line 2: .*--ports"),
        (("56n", "{lmatch}"), "line 4: the parameter `lmatch` is not defined"),
        (("56n", "-56n"), "line 4: LM is negative"),
        (("Lm rf a 56n", "Lm rf a"), "line 4: LM needs two nodes and a value"),
        (("Cs b c", "Cs b cc"), "line 7: the node `cc` is floating"),
        (("IS=5e-6", "Ron=1 Vfwd=0.2"), "line 13: .*ideal diode"),
        (("RS=20", "RSS=20"), "line 13: ngspice does not know RSS"),
        (("D1 ref c SMS7630", "D1 ref c SMS7630 wrong=2"), "line 8: D1 has no parameter `wrong`"),
        (("D1 ref c SMS7630", "X1 ref c PART"), "line 8: the subcircuit PART is not defined"),
        (("D1 ref c SMS7630", "X1 ref c out doubler"), "line 8: .*contains itself"),
        (("D1 ref c SMS7630", "A1 ref c SMS7630"), "line 8: .*not an element"),
        (("Cm b ref 0.33p", "V1 b ref SINE(0 1 1G)"), "line 6: .*varies in time"),
        ((".ends doubler", ""), "line 2: .*no .ends"),
        ((".ends doubler", ".ends\n.model SMS7630 D(IS=1n)"), "line 14: .*already defined"),
        ((".model SMS7630", "* LTspice Encrypted File\n*"), "line 8: .*encrypted"),
        (("Cs b", "$CDNENCSTART\nee8f0b2c\nCs b"), "line 7: .*encrypted"),
        (("doubler rf out ref", "doubler out rf ref"), "line 2: .*--ports"),
        (("* 900", ".global c\nV1 c 0 1\n*"), "line 2: .*global node `c`"),
        ((".model", ".subckt other a b c\nR1 a b 1\n.ends\n.model"), "several .* --subckt"),
    ],
    ids=lambda value: value[1][:20] if isinstance(value, tuple) else "",
)
def test_what_cannot_be_run_as_written_is_refused(load, swaps, cause):
    with pytest.raises(ValueError, match=cause):
        load(*swaps)


@pytest.mark.parametrize(
    ("swaps", "warning"),
    [
        (("1e6", "1M"), "line 11: 1M is milli"),
        (("* 900", ".param Rb = 1M\n*", "1e6", "{rb}"), "line 1: 1M is milli"),
        (("c SMS7630", "c SMS7630 Temp=26.85"), "line 8: .* own TEMP"),
        (("Rbleed out ref 1e6\n.ends doubler", ".ends\nRbleed out ref 1e6"), "line 12: .* outside"),
        ((".model", ".end\n.model"), "line 14: .* after .end"),
    ],
)
def test_likely_slips_are_warned_of(load, swaps, warning):
    (found,) = (text for text in load(*swaps).warnings if "is a load inside" not in text)
    assert re.search(warning, found)


def test_a_flat_netlist_keeps_every_part_and_no_bench(load):
    flat = (
        ".subckt doubler rf out ref\n",
        "",
        ".ends doubler",
        "",
        " ref",
        " 0",
        "Rbleed out 0 1e6",
        "",
    )
    ports, whole = ["rf", "out", "0"], load("Rbleed out ref 1e6", "")
    assert load(*flat, ports=ports) == whole
    assert load(*flat, "* 900 MHz SMS7630 voltage doubler\n", "", ports=ports) == whole
    assert load(*flat, "* 900", "Rectifier for 900", ports=ports) == whole
    for bench in ["Rload out gnd 10k", "V1 rf 0 AC 1 Rser=50"]:
        assert load(*flat, ".model", f"{bench}\n.model", ports=ports) == whole


def test_a_pdks_resistor_and_diode_are_what_its_figures_say(outside_data, load):
    pdk = outside_data / "models" / "gf180mcu"
    sections = "".join(f'.lib "{pdk}/sm141064.ngspice" {s}_typical\n' for s in ("res", "diode"))
    header = f'.include "{pdk}/design.ngspice"\n{sections}*'
    poly = load(
        "* 900",
        header,
        "Rbleed out ref 1e6",
        "X1 out ref ref ppolyf_u_1k r_length=100u r_width=10u",
    )
    assert output_v(poly) == pytest.approx(output_v(load("1e6", "10k")), rel=0.02)
    assert output_v(load("* 900", header, "D1 ref c SMS7630", "D1 ref c sc_diode area=20p")) > 0


def test_subcircuit_and_ports_can_be_chosen(load):
    other = ".subckt other a b c\nR1 a b 1\n.ends\n.model"
    assert load(".model", other, subckt="DOUBLER") == load()
    assert load("doubler rf out ref", "doubler ref out rf", ports=["RF", "out", "ref"]) == load()


def test_parameters_replace_the_decks_own(load):
    swaps = "* 900", ".param Lm=1n\n*", "56n", "{lm}"
    assert output_v(load(*swaps, parameters={"LM": 56e-9})) == pytest.approx(output_v(load()))
    with pytest.raises(ValueError, match="did you mean lm"):
        load(*swaps, parameters={"lmm": 1})


def test_windows_paths_are_found(load, tmp_path):
    (tmp_path / "Models").mkdir()
    model = CLEAN.splitlines()[-1]
    (tmp_path / "Models" / "My Diode.LIB").write_text(f"{model}\n.end\n\x1a")
    assert load(model, ".lib models\\my diode.lib") == load()


def test_no_netlist_and_no_start_up_file_runs_a_command(load, tmp_path, monkeypatch):
    command = f"shell touch {tmp_path}/ran.txt"
    for name in (".spiceinit", "spice.rc"):
        (tmp_path / name).write_text(command + "\n")
    (tmp_path / "PySpice.py").write_text(f"open('{tmp_path}/ran.txt', 'w')")
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "SPICE_USERINIT_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    netlists.stop_workers()
    for name in ("control_block", "control_comment"):
        assert netlists.load_circuit(CASES / "bad" / f"{name}.cir") == load()
    backquoted = f"`touch {tmp_path}/ran.txt`"
    for text in (
        f"*ng_script\n{command}",
        f"  .CONTROL\npre_{command}\n.endc",
        f"*\r*# {command}",
        f".options a={backquoted}\n.save {backquoted}",
    ):
        assert load("* 900", f"{text}\n*") == load()
    with pytest.raises(ValueError, match="character '`'"):
        load("Rm a b", "Rm`id` a b")
    assert not list(tmp_path.rglob("ran.txt"))


def test_limits_stop_runaway_includes_and_subcircuits(load, tmp_path):
    for level in range(40):
        (tmp_path / f"{level}.inc").write_text(f".include {level + 1}.inc\n" * 2)
    (tmp_path / "40.inc").write_text("* the end\n")
    with pytest.raises(ValueError, match=f"limit .* {statements.MAX_INCLUDES}"):
        load("* 900", ".include 0.inc\n*")
    tree = "".join(
        f".subckt s{i} a b\nX1 a b s{i + 1}\nX2 a b s{i + 1}\n.ends\n" for i in range(40)
    )
    with pytest.raises(ValueError, match=r"limit of \d+ elements"):
        load("Rm a b 3.9", "X1 a b s0", ".model", f"{tree}.subckt s40 a b\nR1 a b 1\n.ends\n.model")


def test_a_pdk_loads_unchanged_with_its_randomness_off(outside_data, load):
    pdk = outside_data / "models" / "gf180mcu"
    header = f'.include "{pdk}/design.ngspice"\n.lib "{pdk}/sm141064.ngspice" typical\n'
    swaps = "D1 ref c SMS7630", "X1 ref ref c ref nmos_3p3 w=20u l=0.28u nf=4"
    first = load(*swaps, "* 900", f"{header}*")
    netlists.stop_workers()
    assert load(*swaps, "* 900", f"{header}*") == first
    switched_off = load(*swaps, "* 900", f"{header}.param sw_stat_global=0 sw_stat_mismatch=0\n*")
    assert output_v(first) == pytest.approx(output_v(switched_off), rel=1e-9)


def test_a_long_model_card_is_not_cut_short(load):
    padding = " ".join(["RS={10+1/3}"] * 300)
    assert output_v(load("D(IS", f"D({padding} IS")) == pytest.approx(output_v(load()))


@given(
    st.floats(1e-3, 999),
    st.sampled_from(
        [("f", -15), ("p", -12), ("n", -9), ("u", -6), ("m", -3), ("k", 3), ("meg", 6)]
    ),
    st.sampled_from(["", "h", "f", "ohm", "v", "a"]),
)
def test_suffixes_scale_and_units_do_not(value, scale, unit):
    text = f"{value!r}{scale[0]}{unit}"
    assert number(text) == pytest.approx(value * 10.0 ** scale[1])
