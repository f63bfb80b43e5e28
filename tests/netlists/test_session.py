import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import netlists
from netlists.spice import session

DIVIDER = ["v1 a 0 sin(3 1 1g)", "r1 a b 2k", "r2 b 0 1k", ".save b"]
ENDLESS = "tran 1p 1 0.9999999999 1p"


def workers(process=None):
    return [
        child for child in psutil.Process(process).children() if "worker.py" in str(child.cmdline())
    ]


def test_a_bad_deck_does_not_poison_the_next():
    with pytest.raises(session.SpiceError, match="ngspice"):
        session.analyse(["d1 a 0 no_such_model"], "op")
    assert session.analyse(DIVIDER, "op")["b"] == pytest.approx(1)


def test_a_run_past_its_time_limit_is_ended():
    netlists.stop_workers()
    with pytest.raises(session.WorkerError, match=r"within 0\.3 s"):
        session.analyse(DIVIDER, ENDLESS, time_limit_s=0.3)
    assert not workers()


def test_a_killed_worker_is_reported_and_replaced():
    netlists.stop_workers()
    session.analyse(DIVIDER, "op")
    (worker,) = workers()
    folder = Path(worker.cwd())
    threading.Timer(0.2, worker.kill).start()
    with pytest.raises(session.WorkerError, match="killed"):
        session.analyse(DIVIDER, ENDLESS)
    assert not folder.exists()
    assert session.analyse(DIVIDER, "op")["b"] == pytest.approx(1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(stop):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from netlists.spice import session\n"
        f"session.analyse({DIVIDER}, 'op'); print(flush=True)\n"
        f"session.analyse({DIVIDER}, {ENDLESS!r})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        parent.stdout.readline()
        (worker,) = workers(parent.pid)
        folder = Path(worker.cwd())
        parent.send_signal(stop)
    psutil.wait_procs([worker], timeout=5)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert not folder.exists()


@pytest.mark.parametrize("arguments", [[], ["."]])
def test_a_worker_that_is_run_by_hand_removes_nothing(tmp_path, arguments):
    """As an editor runs the file that is open. It took the working folder for its own."""
    (folder := tmp_path / "work").mkdir()
    (folder / "mine.cir").touch()
    command = [sys.executable, "-P", Path(session.__file__).with_name("worker.py"), *arguments]
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True)
    assert (folder / "mine.cir").exists()
    assert done.returncode and b"netlists.spice.session" in done.stderr


def test_a_missing_ngspice_says_how_to_install_it(tmp_path):
    command = [sys.executable, "-m", "studies", "harvest", "doubler", "--frequency-hz=900e6"]
    done = subprocess.run(
        [*command, "--input-dbm=-12", "--load-ohm=1e4", "--out", tmp_path],
        env=os.environ | {"NGSPICE_LIBRARY_PATH": "/no/libngspice.so"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "apt-get install" in done.stderr
    assert "Traceback" not in done.stderr


NO_POSIX = """
import os, select, signal, subprocess, sys
for module, names in [
    (os, "fork register_at_fork setsid setpgid killpg getuid mkfifo"),
    (signal, "SIGHUP SIGALRM SIGPIPE alarm setitimer pthread_sigmask"),
    (select, "poll epoll"),
]:
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "multiprocessing.connection"]))
start = subprocess.Popen.__init__
def refuse(self, *arguments, **options):
    assert not {"pass_fds", "preexec_fn", "start_new_session", "process_group"} & set(options)
    start(self, *arguments, **options)
subprocess.Popen.__init__ = refuse
open(os.path.join(os.path.dirname(__file__), "patched"), "a").write(".")
"""


def test_a_run_needs_no_call_that_only_posix_has(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_POSIX)
    script = f"from netlists.spice import session; print(*session.analyse({DIVIDER}, 'op')['b'])"
    places = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])
    command, environment = [sys.executable, "-c", script], os.environ | {"PYTHONPATH": places}
    assert float(subprocess.check_output(command, env=environment)) == pytest.approx(1)
    assert (tmp_path / "patched").read_text() == "..", "both the parent and the worker lack them"


def test_a_forked_child_starts_a_worker_of_its_own():
    script = (
        "import os; from netlists.spice import session as s\n"
        "s._pool().idle.append(s._borrow())\n"
        "first = s._pool().idle[0].process.pid\n"
        f"if not os.fork(): s.analyse({DIVIDER}, 'op'); print(s._borrow().process.pid != first)\n"
        "else: os.wait(); print(s._borrow().process.pid == first)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"True", b"True"]


def test_the_version_needs_no_worker_and_is_a_workers():
    session.stop_idle_workers()
    asked = session.ngspice_version.__wrapped__()
    assert not session._pool().idle
    session.analyse(DIVIDER, "op")
    assert asked == session._pool().idle[0].version
