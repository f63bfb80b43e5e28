"""Figures follow the user's settings and leave them alone, and wrong input is named."""

import gc
import inspect
import io
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cosim
from cosim import plot

TABLE = pd.DataFrame({"input_dbm": [-20, -10], "outage_a": [0.1, 0.01]})
FIGURES = sorted(set(plot.__all__) - {"figure", "save", "style"})


@pytest.fixture(autouse=True)
def _plain_matplotlib():
    with matplotlib.style.context("default"):
        yield
    plt.close("all")


@pytest.mark.parametrize("name", FIGURES)
def test_a_wrong_result_is_refused_before_a_figure_is_made(name):
    function = getattr(plot, name)
    assert {"ax", "axes"} & set(inspect.signature(function).parameters)
    for wrong in (None, pd.DataFrame({"other": [1]}), cosim.Scenario()):
        with pytest.raises(cosim.errors.InputError, match=r"takes|must be"):
            function(wrong)
    assert not plt.get_fignums()


def test_too_few_axes_and_things_that_are_none_are_refused():
    with pytest.raises(ValueError, match="needs 2 axes, got 1"):
        plot.harvester(abs, Figure().subplots())
    with pytest.raises(ValueError, match="must be matplotlib Axes"):
        plot.outage(TABLE, Figure())


def test_your_axes_follow_your_settings_and_nothing_else_changes():
    own = {"lines.linewidth": 4, "axes.prop_cycle": matplotlib.cycler(color=["#123456"])}
    with matplotlib.rc_context(own | {"font.size": 15}):
        before, figure = matplotlib.rcParams.copy(), Figure((5, 2))
        first, second, spare = given = figure.subplots(1, 3)
        assert list(plot.harvester({"mine": abs}, given)) == [first, second]
        assert matplotlib.rcParams == before
    (line,) = second.lines
    assert (line.get_linewidth(), line.get_color()) == (4, "#123456")
    assert second.xaxis.label.get_fontsize() == 15 and not spare.has_data()
    assert first.get_legend() and not figure.legends and not plt.get_fignums()
    assert figure.get_size_inches().tolist() == [5, 2]


def test_a_new_figure_is_pyplots_and_has_your_size():
    with matplotlib.rc_context({"figure.figsize": (4, 3)}):
        ax = plot.outage(TABLE)
    assert ax.figure is plt.gcf() and ax.figure.get_size_inches() == pytest.approx([4, 3])


def test_the_style_ends_with_its_block_and_otherwise_stays():
    before = matplotlib.rcParams.copy()
    with plot.style({"font.size": 7}):
        assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["axes.grid"]) == (7, True)
        ax = plot.outage(TABLE)
    assert matplotlib.rcParams == before
    # A notebook shows the figure only now.
    assert matplotlib.colors.to_hex(ax.lines[0].get_color()) == "#0072b2"
    assert ax.xaxis.label.get_fontname() == "STIXGeneral"
    with pytest.raises(ValueError, match=r"font\.sise"):
        plot.style({"font.sise": 7})
    assert matplotlib.rcParams == before
    plot.style()
    gc.collect()
    assert matplotlib.rcParams["font.size"] == 9


def test_a_saved_figure_is_two_columns_wide_with_truetype_fonts_and_repeats(tmp_path):
    for name in ("a.pdf", "b.pdf"):
        _, axes = plot.figure(columns=2, height_in=2)
        plot.outage(TABLE, axes[0])
        plot.save(axes, tmp_path / name)
    saved = (tmp_path / "a.pdf").read_bytes()
    assert saved == (tmp_path / "b.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 504 144 ]" in saved and b"/Type3" not in saved
    with pytest.raises(ValueError, match="must end in"):
        plot.save(axes, tmp_path / "figure")
    with pytest.raises(ValueError, match="ncols counts panels"):
        plot.figure(3)


@pytest.mark.parametrize("parses_math", [True, False])
def test_a_users_names_are_shown_as_they_are(parses_math):
    with matplotlib.rc_context({"text.parse_math": parses_math, "svg.fonttype": "none"}):
        ax = plot.efficiency({"$a^$": abs, "_b": abs})
        ax.figure.savefig(drawing := io.StringIO(), format="svg")
    assert ">$a^$<" in drawing.getvalue() and "_b<" in drawing.getvalue()


def test_importing_the_package_draws_in_nothing():
    code = "import sys, cosim.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
