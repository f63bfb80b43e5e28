"""Running the work of every `Runner` on a Dask cluster."""

import contextlib
import importlib.util
from collections.abc import Iterator

from cosim.errors import RunError
from cosim.places import working_at

WAIT_S = 10.0


@contextlib.contextmanager
def on_cluster(scheduler: str | None, *, wait_s: float = WAIT_S) -> Iterator[None]:
    """Run the block's work on the workers of the Dask scheduler at this address.

    The results are those of a local run, and this machine's cache is the only one used. With no
    `scheduler` the block runs as it would without.

    Parameters
    ----------
    scheduler
        Such as `tcp://head:8786`, or a Dask cluster's `scheduler_address`.
    wait_s
        How long the scheduler may be without workers, at the start or later.
    """
    if scheduler is None:
        yield
        return
    if importlib.util.find_spec("distributed") is None:
        raise RunError('a scheduler needs Dask: run `pip install "swipt-cosim[cluster]"`')
    from cosim.cluster.client import connect

    with connect(scheduler, wait_s) as cluster, working_at(cluster):
        yield
