"""A search is cached by its deck and its scenario, and so must follow the files that those name."""

import shutil

import numpy as np
import pytest

import cosim
from cosim.circuits import sizing
from cosim.designing.fitting_search import Search
from cosim.optimising import designs

AT = {"frequency_hz": 9e8, "input_dbm": -15, "load_ohm": 1e4, "engine": "hb"}


class Searched(Exception):
    """The cache had no answer."""


def _searched(*_):
    raise Searched


@pytest.fixture
def deck(cases, tmp_path):
    shutil.copy(cases / "boards/coil.s2p", tmp_path)
    text = (cases / "boards/touchstone_coil.cir").read_text().replace("0.33p", "{cm}")
    (tmp_path / "deck.cir").write_text(text + ".param cm=0.33p\n")
    (tmp_path / "rows.csv").write_text("input_dbm,pce\n-25,0.2\n-20,0.33\n-15,0.45\n-10,0.52\n")
    _write_gains(tmp_path, 3)
    return tmp_path / "deck.cir"


def _write_gains(folder, shape):
    powers = np.random.default_rng(0).gamma(shape, size=200)
    np.savetxt(folder / "gains.csv", powers, header="power_mw", comments="")


def _edit_coil(folder):
    path = folder / "coil.s2p"
    path.write_text(path.read_text().replace("R 50", "R 40"))


def _scenario(deck):
    return cosim.Scenario(
        harvester={"circuit": str(deck), "load_ohm": 1e4, "engine": "hb"},
        far={"gains_table": str(deck.parent / "gains.csv")},
        sweep={"input_dbm": -15},
    )


def _design(deck):
    return cosim.design(deck, vary="cm=0.2p:0.5p", jobs=1, **AT)


def _design_for_outage(deck):
    keys = {"objective": "outage", "scenario": _scenario(deck)}
    return cosim.design(deck, vary="cm=0.2p:0.5p", jobs=1, **keys, **AT)


def _fit(deck):
    keys = {name: value for name, value in AT.items() if name != "input_dbm"}
    return cosim.fit(deck, deck.parent / "rows.csv", vary="cm=0.2p:0.5p", jobs=1, **keys)


def _optimise(deck):
    return cosim.optimise(_scenario(deck), "cm=0.2p:0.5p", jobs=1)


@pytest.mark.parametrize(
    ("run", "edit"),
    [
        *((run, _edit_coil) for run in (_design, _fit, _optimise)),
        *((run, lambda folder: _write_gains(folder, 1)) for run in (_design_for_outage, _optimise)),
    ],
)
def test_a_search_runs_again_once_a_file_that_it_reads_has_changed(deck, monkeypatch, run, edit):
    run(deck)
    # The last search of a job is the one whose result it reports.
    last = {_fit: (Search, "run"), _optimise: (designs, "_search")}.get(run, (sizing, "_size"))
    monkeypatch.setattr(*last, _searched)
    run(deck)
    edit(deck.parent)
    with pytest.raises(Searched):
        run(deck)
