import sys
import threading
import types

import pytest

import cosim
from cosim import progress
from cosim.runner import Runner, accepts_runner

QUICK = {"sweep.ebn0_db": "0,2", "stop.bits": 100}


@accepts_runner
def work(body, *, jobs=None, cache=True, progress=None):
    return body(Runner(jobs, cache, progress))


@pytest.fixture
def notebook(monkeypatch):
    """A kernel without ipywidgets, where the bar is text."""
    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)


@pytest.mark.parametrize("choice", [None, False])
def test_a_script_prints_nothing(capsys, choice):
    cosim.ber(overrides=QUICK, jobs=1, progress=choice)
    assert capsys.readouterr() == ("", "")


def test_a_bar_is_shown_on_request_and_changes_no_result(capsys):
    table = cosim.ber(overrides=QUICK, jobs=1, progress=True)
    out, err = capsys.readouterr()
    assert not out and "Counting errors" in err and "0/2" in err
    assert table.equals(cosim.ber(overrides=QUICK, jobs=1))


def test_a_runner_shows_its_own_stages(capsys):
    assert Runner(1, progress=True).map(abs, [-1, -2], "Mine") == [1, 2]
    assert "Mine" in capsys.readouterr().err


def test_a_notebook_gets_a_bar_during_a_step_that_says_nothing(notebook, monkeypatch, capsys):
    monkeypatch.setattr(progress, "NOTEBOOK_DELAY_S", 0.01)

    def slow(runner):
        runner.report("Simulating", 0, 1)
        runner.progress._timer.join()

    work(slow)
    assert "Simulating" in capsys.readouterr().err


def test_quick_work_in_a_notebook_gets_no_bar_then_or_later(notebook, monkeypatch, capsys):
    monkeypatch.setattr(progress, "NOTEBOOK_DELAY_S", 600)
    timer = work(lambda runner: runner.report("Simulating", 0, 1) or runner.progress._timer)
    timer.join(10)
    assert not timer.is_alive() and capsys.readouterr() == ("", "")


def test_only_the_users_own_call_gets_the_notebooks_bar(notebook):
    def listener(runner):
        return runner.progress

    heard = []
    thread = threading.Thread(target=lambda: heard.append(work(listener)))
    thread.start()
    thread.join()
    assert heard == [None]
    assert work(lambda _: work(listener)) is None
    assert work(listener, progress=False) is None
    assert isinstance(work(listener), progress.Bar)


def test_a_failure_leaves_no_bar_open():
    bars = []

    def fails(runner):
        runner.report("Simulating", 1, None)
        runner.report("Checking", 1, 3)
        bars.append(runner.progress._tqdm)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work(fails, progress=True)
    assert (bars[0].desc, bars[0].total, bars[0].disable) == ("Checking", 3, True)


def test_a_progress_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="progress must be True, False or a function"):
        cosim.ber(progress="tqdm")
