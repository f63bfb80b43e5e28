"""The version, and the BibTeX of the models that a run used."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import cosim
import link
import netlists
from cosim import citations
from cosim.errors import InputError
from studies.cli import main

ROOT = Path(__file__).parents[2]
LINEAR = {"harvester.efficiency": 0.5}


def keys(text):
    return set(re.findall(r"^@\w+\{(\w+),", text, re.M)) - {"swiptcosim"}


def run(*words):
    with pytest.raises(SystemExit) as ended:
        main([str(word) for word in words])
    assert not ended.value.code


def test_the_version_is_the_same_everywhere(capsys):
    run("--version")
    assert capsys.readouterr().out == f"swipt-cosim {cosim.__version__}\n"
    assert f"\nversion: {cosim.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"Version {cosim.__version__}" in cosim.bibtex()


def test_every_entry_of_the_file_has_a_rule():
    text = (ROOT / "cosim" / "sources.bib").read_text()
    assert keys(citations.as_bibtex(keys(text))) == keys(text)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, {"ngspice", "zhao2006ptm", "gf180mcu", "nasir2013relaying"}),
        (LINEAR, {"nasir2013relaying"}),
        (LINEAR | {"far.nakagami_m": 2}, {"nasir2013relaying", "nakagami1960"}),
        (LINEAR | {"system": "wpcn", "wpcn.environment": "inf-dh"}, {"ju2014wpcn", "tr38901"}),
        (
            {"system": "surface", "harvester.circuit": "doubler-hsms285x"}
            | {"harvester.converter": 0.8},
            {"ngspice", "avago"},
        ),
    ],
)
def test_a_scenario_cites_what_it_uses_and_nothing_else(overrides, expected):
    assert keys(cosim.bibtex(cosim.Scenario().with_overrides(overrides))) == expected


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], set()),
        (["channel.model=tdl-a"], {"tr38901"}),
        (["channel.model=eva", "channel.doppler_hz=70"], {"ts36104", "clarke1968"}),
        (["channel.model=nakagami", "amplifier.model=rapp"], {"nakagami1960", "rapp1991"}),
        (["kind=spatial"], {"mesleh2008spatial"}),
        (["kind=coded"], {"dvbs2"}),
        (["mimo.tx_antennas=2", "mimo.detector=alamouti"], {"alamouti1998"}),
    ],
)
def test_a_link_file_cites_what_it_uses(overrides, expected):
    assert keys(cosim.bibtex(cosim.read_link(None, overrides))) == expected


@pytest.mark.parametrize("name", [n for n, one in netlists.BUILT_IN.items() if not one.preset])
def test_a_built_in_cites_ptm_if_its_deck_includes_those_cards(name):
    uses = any("cmos45" in path.name for path in netlists.load_deck(name).files)
    assert ("zhao2006ptm" in cosim.bibtex(name)) == uses


def test_a_deck_of_your_own_cites_its_microstrip_and_no_data_sheet(tmp_path):
    (deck := tmp_path / "mine.cir").write_text(
        "* mine\n.subckt r rf out ref\nX1 rf a ref MLIN w=1.1m l=23m h=0.8m er=4.3\n"
        "L1 a ref 30n\nD1 a out d\nC1 out ref 10p\n.ends\n.model d D(IS=5e-6)\n"
    )
    expected = {"ngspice", "hammerstad1980microstrip", "kirschning1982dispersion"}
    assert keys(cosim.bibtex(deck)) == expected
    scenario = cosim.Scenario().with_overrides({"harvester.circuit": str(deck)})
    assert expected < keys(cosim.bibtex(scenario))


def test_a_law_inside_another_is_found_and_other_things_are_refused():
    law = link.Shadowed(link.Nakagami(2), 4)
    system = cosim.System(lambda input_w, harvest, *, h: {"u": abs(h)}, h=link.Gains(law))
    assert keys(cosim.bibtex(system)) == {"nakagami1960"}
    with pytest.raises(InputError, match="got int"):
        cosim.bibtex(3)


def test_a_run_lists_its_sources_in_its_folder_report_and_record(tmp_path):
    system = ROOT / "studies" / "scenarios" / "two_hops.py"
    sets = ["--set=harvester.efficiency=0.5", "--set=sweep.input_dbm=-20,-19"]
    run("sweep", "--system", system, *sets, "--blocks=0", "--targets=0.5", "--out", tmp_path)
    assert keys((tmp_path / "cosim.bib").read_text()) == {"nakagami1960"}
    assert "@incollection{nakagami1960" in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "run.json").read_text())["cited"] == ["nakagami1960"]


@pytest.mark.skipif(not shutil.which("bibtex"), reason="BibTeX is not installed")
def test_bibtex_itself_reads_every_entry(tmp_path):
    every = keys((ROOT / "cosim" / "sources.bib").read_text())
    (tmp_path / "cosim.bib").write_text(citations.as_bibtex(every))
    (tmp_path / "paper.aux").write_text("\\citation{*}\n\\bibdata{cosim}\n\\bibstyle{unsrt}\n")
    subprocess.run(["bibtex", "paper"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.bbl").read_text().count("\\bibitem") == len(every) + 1
