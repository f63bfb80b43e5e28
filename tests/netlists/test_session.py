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
