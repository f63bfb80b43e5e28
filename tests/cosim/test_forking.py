import os
import signal
import sys

import psutil
import pytest

from cosim.errors import InputError, RunError
from cosim.runner import Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere threads serve.")


def test_results_come_in_order_from_other_processes_that_then_end():
    offset, heard = 10, []
    runner = Runner(jobs=2, progress=lambda *step: heard.append(step[1]))
    found = runner.map(lambda n: (n + offset, os.getpid()), range(7), "Adding", forked=True)
    sums, workers = zip(*found, strict=True)
    assert sums == tuple(range(10, 17)) and heard == list(range(8))
    assert len(set(workers)) == 2 and not any(map(psutil.pid_exists, workers))


def test_a_map_within_a_worker_stays_there():
    runner = Runner(jobs=2)

    def inner(_):
        return set(runner.map(lambda _: os.getpid(), range(3), forked=True)) == {os.getpid()}

    assert runner.map(inner, range(2), forked=True) == [True, True]


def test_an_error_arrives_as_itself_and_a_killed_worker_is_named():
    def refuse(n):
        raise InputError(f"no {n}")

    with pytest.raises(InputError, match=r"no [01]"):
        Runner(jobs=2).map(refuse, range(2), forked=True)
    own = os.getpid()
    with pytest.raises(RunError, match="worker process ended"):
        Runner(jobs=2).map(
            lambda _: os.getpid() == own or signal.raise_signal(signal.SIGKILL),
            range(2),
            forked=True,
        )
