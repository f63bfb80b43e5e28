"""`cosim report`, on small studies of the tests' own."""

import html
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import studies.papers
from studies.book import chapters
from studies.book.plotted import plotted
from studies.cli import main
from studies.frame import latex
from studies.frame.claims import add_ledger, incomparable, judged
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table

AWKWARD = r"50% of a_b & <i>c</i> #1 {x} $y$ \input{z} --quick"


@pytest.fixture
def made(tmp_path, monkeypatch):
    """The studies `one`, `two` and `boards`. It lists those that ran; `two` needs a file."""
    names = []

    def study(run, quick, seed):
        name = run.settings["study"]
        names.append(name)
        if name == "two":
            run.read([Path("input.txt")])
        table = pd.DataFrame({"x_w": [-1.5, seed], "[text]": [AWKWARD[:20], "[µ] * α ≥ 10⁻⁶ 中 ж"]})
        run.csv("numbers.csv", table)
        figure, (axes,) = new_figure(row_height_in=1)
        axes.plot([1, 2], [3, 4], label="drawn")
        claims = [
            judged(AWKWARD, paper=-0.1, measured=-1 / 3, unit="dB", within=1, better="higher"),
            incomparable("NA", why="=unknown"),
        ]
        run.report = Report(f"Study {name}", AWKWARD)
        picture = run.figure("curve", figure, AWKWARD, ["numbers.csv"] * (name == "one"))
        run.report.section(AWKWARD, [AWKWARD], picture, Table(table), add_ledger(run, claims))

    for name in ("one", "two"):
        monkeypatch.setitem(
            sys.modules,
            f"studies.papers.{name}",
            SimpleNamespace(run=study, WRITES="numbers.csv curve"),
        )
    for module in ("book.chapters", "commands.study"):
        monkeypatch.setattr(f"studies.{module}.STUDIES", ["boards", "one", "two"])
    monkeypatch.delenv("COSIM_BOARDS_DIR", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("input.txt").write_text("1")
    return names


def cosim(*arguments):
    with pytest.raises(SystemExit) as end:
        main(arguments)
    return end.value.code


def report(*options):
    return cosim("report", "--only=one,two,boards", "--out=out", *options)


def test_every_study_is_a_chapter_with_a_named_source():
    names = {path.stem for path in Path(studies.papers.__path__[0]).glob("[!_]*")}
    assert set(chapters.all_names()) == {"validate", *(name.replace("_", "-") for name in names)}
    assert all(chapters.Chapter(name).paper != name for name in chapters.all_names())


def test_one_ledger_and_each_figure_traced_to_its_data_and_command(made, capsys):
    assert report("--quick", "--seed=3") == 0
    ledger = pd.read_csv("out/claims.csv", dtype=str, keep_default_na=False)
    header = "claim,paper,measured,unit,verdict,note,study,source,measured_low,measured_high"
    assert ",".join(ledger) == header and list(ledger.study) == ["one", "one", "two", "two"]
    for name, rows in ledger.groupby("source"):
        own = pd.read_csv(f"out/{name}/claims.csv", dtype=str, keep_default_na=False)
        assert rows[own.columns].values.tolist() == own.values.tolist()

    figures = pd.read_csv("out/figures.csv")
    assert list(figures.data) == ["one/numbers.csv", "two/curve.csv"]
    assert pd.read_csv("out/two/curve.csv")[["x", "y"]].values.tolist() == [[1, 3], [2, 4]]
    assert cosim(*shlex.split(figures.command[0])[1:], "--out=again") == 0
    for path in (figures.vector[0], figures.data[0], "one/table_1.tex"):
        assert Path("again", Path(path).name).read_bytes() == Path("out", path).read_bytes()
    assert Path("out", figures.vector[0]).read_bytes().startswith(b"%PDF")

    page = Path("out/report.html").read_text()
    assert "<i>" not in page
    assert AWKWARD in html.unescape(page)
    assert re.findall(r'src="(\w+)', page) == ["data", "data"]
    assert all(Path("out", link).is_file() for link in re.findall(r'href="([^#].*?)"', page))
    for text in (page, Path("out/report.tex").read_text(), capsys.readouterr().err):
        assert "This is a quick run" in text
        assert "study boards was skipped" in text


@pytest.mark.parametrize("fault", [RuntimeError("this needs PyTorch"), KeyError("a slip")])
def test_a_failed_study_costs_the_others_nothing_and_alone_runs_again(made, fault, capsys):
    def fail(*_):
        raise fault

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules["studies.papers.one"], "run", fail)
        assert report() == 1
    assert "error: the report lacks one" in capsys.readouterr().err
    assert fault.args[0] in Path("out/report.html").read_text()
    assert list(pd.read_csv("out/studies.csv").status) == ["skipped", "failed", "included"]
    assert set(pd.read_csv("out/claims.csv").study) == {"two"}
    assert report() == 0
    assert made == ["two", "one"]


def test_a_study_is_kept_until_something_that_it_depends_on_changes(made, monkeypatch):
    def remade(*options):
        made.clear()
        assert report(*options) == 0
        return made

    assert remade() == ["one", "two"]
    whole = {name: Path("out", name).read_bytes() for name in ("report.html", "report.tex")}
    assert remade() == []
    assert whole == {name: Path("out", name).read_bytes() for name in whole}
    assert "quick" not in json.loads(Path("out/run.json").read_text())["warnings"][0]
    Path("input.txt").write_text("2")
    assert remade() == ["two"]
    Path("out/one/numbers.csv").write_text("edited")
    made.clear()
    assert (report("--no-cache"), made) == (2, [])
    Path("out/one/numbers.csv").rename("mine.csv")
    assert remade() == ["one"]
    assert remade("--only=one", "--no-cache") == ["one"]
    assert remade("--only=one", "--quick") == ["one"]
    monkeypatch.setattr("studies.book.outline.versions", lambda: {"swipt-cosim": "another"})
    assert remade("--only=one", "--quick") == ["one"]


def test_an_unknown_study_is_refused_before_any_runs(made):
    assert cosim("report", "--only=one,three") == 2
    assert not made


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_and_prints_the_text_as_it_reads(made):
    assert report() == 0
    inputs = r"\input{claims}\input{one/table_1}\input{one/table_2}\end{document}"
    text = Path("out/report.tex").read_text("ascii").replace(r"\end{document}", inputs)
    Path("out/report.tex").write_text(text)
    subprocess.run(["pdflatex", "-halt-on-error", "report"], cwd="out", check=True, input=b"")
    printed = subprocess.check_output(["pdftotext", "out/report.pdf", "-"], text=True)
    assert AWKWARD.replace(" ", "") in "".join(printed.split())
    assert "U+4E2D" in printed


def test_a_table_for_a_paper():
    table = Table(
        pd.DataFrame({"name": ["R&D 5%"], "gain": [-0.25]}), "Two\nlines", {"gain": ".0%"}
    )
    lines = latex.tabulate(table).splitlines()
    assert lines[0] == "% Two lines"
    assert lines[2] == r"\begin{tabular}{lr}"
    assert lines[6] == r"R{\&}D 5{\%} & $-$25{\%} \\"


def test_what_a_figure_draws_is_recovered():
    figure, (left, right) = new_figure(2)
    left.scatter([1], [2])
    left.bar([3], [4])
    left.axhline(9)
    right.pcolormesh([0, 2], [0, 4], [[7]])
    rows = plotted(figure).fillna(0)[["panel", "kind", "x", "y", "value"]].values.tolist()
    assert rows == [[1, "bar", 3, 2, 4], [1, "point", 1, 2, 0], [2, "cell", 1, 2, 7]]
