"""Runs on a cluster against the same runs on this machine."""

import contextlib
import functools
import importlib.util
import os
import pickle
import shutil
import socket
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import cosim
import netlists
from cosim.cache import MemoryCache
from cosim.cluster import on_cluster, versions
from cosim.places import Place
from cosim.runner import Runner
from studies.cli import main
from studies.sweep.options import _run_file

BENCH = {"frequency_hz": 900e6, "input_dbm": "-30:-7:1", "load_ohm": 1e4, "engine": "ngspice"}
same = functools.partial(pd.testing.assert_frame_equal, check_exact=True)


@pytest.fixture(scope="module")
def dask(start_dask):
    dask = start_dask()
    dask.worker = dask.add_worker()
    return dask


@pytest.fixture(autouse=True)
def _the_users_folder(request, cases, monkeypatch):
    """It holds an empty cache and a deck that includes a file, and workers cannot read it."""
    if "dask" in request.fixturenames:
        folder = Path(tempfile.mkdtemp(dir=request.getfixturevalue("dask").client_folder))
        shutil.copytree(cases / "netlists" / "ordinary" / "models", folder / "models")
        shutil.copy(cases / "netlists" / "ordinary" / "include_relative.cir", folder / "mine.cir")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COSIM_CACHE_DIR", str(folder / "cache"))


@contextlib.contextmanager
def only_on(dask, **options):
    """No map may run here meanwhile."""
    with pytest.MonkeyPatch.context() as patch, on_cluster(dask.address, **options):
        patch.setattr(Place, "map", None)
        yield


def stop_after(count, stop):
    def progress(stage, done, total):
        if done == count:
            stop()

    return progress


def interrupt():
    raise KeyboardInterrupt


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_workers_are_out_of_reach_of_the_users_files(dask):
    with only_on(dask), pytest.raises(PermissionError, match="reached for"):
        Runner().map(Path.read_text, [Path("mine.cir").absolute()])


def test_a_sweep_writes_the_same_bytes_and_leaves_nothing_behind(dask):
    Path("converter.csv").write_text("input_w,efficiency\n1e-9,0.5\n1e-2,0.9\n")
    command = ["sweep", "--set=harvester.circuit=mine.cir", "--set=sweep.input_dbm=-24:-18:3"]
    command += ["--set=harvester.converter=converter.csv", "--blocks=1000"]
    before = dask.tasks_run()
    for options in (["--out=here", "--no-cache"], ["--out=there", "--scheduler", dask.address]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, *options])
    assert dask.tasks_run() > before + 3
    for path in set(Path("here").iterdir()) - {Path("here/run.json")}:
        assert path.read_bytes() == Path("there", path.name).read_bytes(), path
    assert not dask.worker.children()
    assert not (dask.folder / "cache").exists()
    held = lambda dask_scheduler: str([*dask_scheduler.tasks, *dask_scheduler.worker_plugins])  # noqa: E731
    assert dask.until(lambda: "cosim" not in dask.watcher.run_on_scheduler(held))


def test_corners_are_the_same_without_any_cache(dask):
    keys = {"harvester.circuit": "mine.cir", "harvester.load_ohm": 1e4, "sweep.input_dbm": [-20]}
    scenario = cosim.Scenario().with_overrides(keys)
    spread = dict.fromkeys(("diode_rs", "diode_cjo", "capacitor", "resistor"), 0.0)
    options = {"parts": 2, "temperature_c": 27, "spread": spread, "input_dbm": -20, "cache": False}
    with only_on(dask):
        there = cosim.corners(scenario, **options)
    here = cosim.corners(scenario, **options)
    same(there.parts, here.parts)
    same(there.band, here.band)
    assert not Path("cache").exists()


def test_a_killed_worker_costs_no_result_and_leaves_no_ngspice(dask):
    victim, ngspices = dask.add_worker(), []

    def kill():
        ngspices.extend(victim.children())
        victim.kill()

    with only_on(dask):
        there = cosim.harvest("mine.cir", progress=stop_after(6, kill), **BENCH)
    same(there, cosim.harvest("mine.cir", cache=False, **BENCH))
    assert ngspices
    assert dask.until(lambda: all(map(is_gone, ngspices)))


def test_an_interrupted_run_makes_only_what_is_missing(dask):
    log = dask.folder / "made"

    def run(runner):
        def make(item):
            with log.open("a") as file:
                print(item, file=file)
            return {"square": np.array(item**2)}

        found = runner.map(lambda i: runner.remember(f"{i}", lambda: make(i)), range(24), "Stage")
        return [entry["square"] for entry in found]

    with only_on(dask), pytest.raises(KeyboardInterrupt):
        run(Runner(progress=stop_after(5, interrupt)))
    dask.until(lambda: not any(dask.watcher.processing().values()))
    kept = len(list(Path("cache").glob("*.npz")))
    log.unlink()
    with only_on(dask):
        assert run(Runner()) == [item**2 for item in range(24)]
    assert 5 <= kept == 24 - len(log.read_text().split())
    log.unlink()
    assert run(Runner())[-1] == 23**2
    assert not log.exists()


def test_error_rates_are_the_same_and_finished_points_are_kept(dask):
    keys = {"equaliser.name": "dfe", "sweep.ebn0_db": [2, 4]}
    more = keys | {"sweep.ebn0_db": [2, 4, 6]}
    counts = [dask.tasks_run()]
    for overrides, seed in [(keys, 0), (keys, 0), (more, 0), (more, 1)]:
        with only_on(dask):
            there = cosim.ber(overrides=overrides, seed=seed)
        same(there, cosim.ber(overrides=overrides, seed=seed))
        counts.append(dask.tasks_run())
    first, repeated, added, reseeded = np.diff(counts)
    assert first > 0 == repeated
    assert 0 < added < reseeded


def test_nested_maps_finish_on_one_thread_and_keep_their_order(dask):
    runner, lock = Runner(progress=lambda *_: None), threading.Lock()
    double = functools.cache(lambda value: 2 * value)

    def row(count):
        with lock:
            return os.getpid(), runner.map(double, range(count), "Inner")

    with only_on(dask):
        assert runner.map(row, []) == []
        rows = runner.map(row, range(50), "Outer")
    assert rows == [(dask.worker.pid, list(range(0, 2 * count, 2))) for count in range(50)]


def test_a_users_modules_travel_with_the_work(dask, monkeypatch):
    Path("their_parts.py").write_text(
        "import dataclasses, functools\n"
        "@functools.cache\ndef share(): return 0.25\n"
        "@dataclasses.dataclass\nclass Limited:\n    most_w: float\n"
        "    def __call__(self, rf_w): return min(share() * rf_w, self.most_w)\n"
    )
    Path("their_model.py").write_text(
        "import their_parts\n"
        "def doubled(rf_w): return 2 * their_parts.Limited(1.0)(rf_w), their_parts.Limited(rf_w)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    model = importlib.import_module("their_model")
    with only_on(dask):
        there = Runner().map(model.doubled, [2.0, 8.0])
    assert there == [(1.0, model.their_parts.Limited(2.0)), (2.0, model.their_parts.Limited(8.0))]


def test_a_task_gets_each_entry_that_the_client_has_and_makes_the_others(dask):
    runner = Runner()

    def makers(count):
        made = [
            runner.remember(f"{i}", lambda: {"pid": np.array(os.getpid())}) for i in range(count)
        ]
        return [int(entry["pid"]) for entry in made]

    makers(3)
    with only_on(dask):
        (there,) = runner.map(makers, [5])
    assert there == [os.getpid()] * 3 + [dask.worker.pid] * 2 == makers(5)


def test_a_task_fails_as_it_would_here(dask):
    with only_on(dask):
        with pytest.raises(ValueError, match="could not convert string to float: 'x'"):
            Runner().map(float, ["1", "x"])
        assert Runner().map(float, ["2"]) == [2.0]


@pytest.mark.parametrize(
    ("owner", "name", "cause"),
    [
        (netlists, "ngspice_version", r"has ngspice \d+, and this machine has 7:"),
        (versions, "source_digest", r"has swipt-cosim .*, and this machine has \S+ \(77\):"),
    ],
)
@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_of_another_version_is_refused(dask, owner, name, cause, joins_late, request):
    request.addfinalizer(versions.versions.cache_clear)
    with contextlib.ExitStack() as stack:
        if joins_late:
            stack.enter_context(on_cluster(dask.address))
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(owner, name, lambda *_: "7")
        versions.versions.cache_clear()
        with pytest.raises(RuntimeError, match=rf"the worker at tcp://127\S+ {cause}"):
            Runner().map(abs, [1]) if joins_late else stack.enter_context(on_cluster(dask.address))


def test_a_cluster_without_workers_or_scheduler_is_reported(start_dask):
    own = start_dask()
    with pytest.raises(RuntimeError, match=f"no workers .* `dask worker {own.address}`"):
        only_on(own, wait_s=0).__enter__()
    own.add_worker()
    own.watcher.close()
    runner = Runner(progress=stop_after(1, own.processes[0].kill))
    with pytest.raises(RuntimeError, match="lost the scheduler"), only_on(own):
        runner.map(abs, range(20), "Stage")


def test_an_address_that_leads_nowhere_is_one_line(tmp_path, monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr("cosim.cluster.connecting._CONNECT_S", 0.2)
    # Like a dashboard, `web` takes the connection and waits for a request that never comes.
    with socket.socket() as deaf, socket.create_server(("127.0.0.1", 0)) as web:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        for given, status, cause in [
            (address, 1, f"no Dask scheduler answered at {address}"),
            (f"127.0.0.1:{web.getsockname()[1]}", 1, "not its dashboard"),
            ("127.0.0.1", 2, "such as tcp://head:8786"),
            (f"tpc://{address}", 2, "such as tcp://head:8786"),
            ("", 2, "such as tcp://head:8786"),
        ]:
            with pytest.raises(SystemExit) as end:
                main(["ber", "--scheduler", given, "--out", str(tmp_path / "out")])
            (line,) = capsys.readouterr().err.splitlines()
            assert (end.value.code, cause in line) == (status, True)
    assert not list(tmp_path.iterdir())


def test_without_dask_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match=r'pip install "swipt-cosim\[cluster\]"'):
        on_cluster("127.0.0.1:1").__enter__()


def test_a_packed_rectifier_gives_the_same_circuit():
    from cosim.cluster.pickling import pack

    rectifier = cosim.Rectifier("doubler", runner=Runner(progress=threading.Condition().wait))
    assert pickle.loads(pack(rectifier)).circuit(900e6) == rectifier.circuit(900e6)


def test_memory_drops_what_was_used_longest_ago():
    memory = MemoryCache(most_bytes=6)
    for name in "abcb":
        memory.write(name, b"..")
    memory.read("a")
    memory.write("d", b"..")
    assert [name for name in "abcd" if memory.read(name)] == ["a", "b", "d"]
    memory.write("e", b"too large")
    assert memory.read("e") is None


def test_a_users_system_and_the_built_in_ones_run_on_a_worker(dask, monkeypatch):
    Path("gain.py").write_text("def power(h):\n    return abs(h) ** 2\n")
    Path("own.py").write_text(
        "import cosim, link, gain\n"
        "def node(input_w, harvest, *, h, needed_w=1e-6):\n"
        "    return harvest(input_w * gain.power(h)) / needed_w\n"
        "system = cosim.System(node, h=link.Gains(link.RAYLEIGH))\n"
    )
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    keys = {"harvester": {"efficiency": 0.5}, "sweep": {"input_dbm": -20}}
    for system in (_run_file(Path("own.py"))["system"], "backscatter"):
        scenario = cosim.Scenario(system=system, **keys)
        compare = functools.partial(
            cosim.compare_harvesters, scenario, [lambda w: w / 4], targets=[0.1], cache=False
        )
        with only_on(dask):
            there = compare(blocks=100)
        same(there.gaps, compare(blocks=0).gaps)
