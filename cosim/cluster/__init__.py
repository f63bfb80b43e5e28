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

    The results are those of a local run, though processors of different families can round
    differently. It holds for all the threads of this process, and `jobs` then has no effect: each
    worker runs as many tasks as it has threads.

    Parameters
    ----------
    scheduler : str or None
        Such as `tcp://head:8786`, or a Dask cluster's `scheduler_address`. With None the block
        runs on this machine.
    wait_s : float
        How long the scheduler may be without workers, in seconds, at the start or later. Raise it
        where workers wait in a batch system's queue.

    Notes
    -----
    **Tasks.** A task is a device table, a point in ngspice, up to 256 points of harmonic balance,
    10 dB of a harvester's curve, a part of `cosim.corners`, a trial of a search or a fit, or eight
    batches of bits. This machine reads your files, matches a built-in, designs the converter,
    takes the steps of a search, and trains equalisers and trackers. Those steps bound the gain.

    **Files.** A task carries its flattened netlist, tables and settings. Your own function travels
    with it, as do the modules that it imports from beside your script.

    **The cache.** Only this machine's is used. A task is sent the entries that it needs, and hands
    back those that it made. So a repeated run keeps each device table, ngspice point, span of a
    curve, start-up and power budget, and on a cluster also each point of `cosim.ber`. A fit's
    search, a sweep by harmonic balance and the training of networks start again.

    **Failures.** If a worker dies, others repeat its unfinished tasks, and one that joins takes
    tasks at once. The run stops, naming both versions, if a worker has other code or another
    ngspice, Python, NumPy, SciPy, pandas, Numba, scikit-learn or PyTorch. It also stops if no
    scheduler answers within 5 s. If this process ends, its waiting tasks are withdrawn, and running
    ones stop when they next use the cache.

    Examples
    --------
    >>> import cosim
    >>> with cosim.on_cluster("tcp://head:8786"):  # doctest: +SKIP
    ...     found = cosim.corners(parts=4000)
    """
    if scheduler is None:
        yield
        return
    if importlib.util.find_spec("distributed") is None:
        raise RunError('a scheduler needs Dask: run `pip install "swipt-cosim[cluster]"`')
    from cosim.cluster.client import connect

    with connect(scheduler, wait_s) as cluster, working_at(cluster):
        yield
