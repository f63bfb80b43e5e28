"""The client's side: it hands out batches of items, and serves its cache to the workers."""

import contextlib
import functools
import hashlib
import logging
import pickle
import queue
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import distributed
from distributed.comm import get_address_host_port

from cosim.cache import DiskCache, MemoryCache, Store
from cosim.cluster import worker
from cosim.cluster.pickling import pack
from cosim.cluster.versions import require_same, versions
from cosim.errors import InputError, RunError
from cosim.places import Map, Place, Results, in_threads

_CONNECT_S = 5.0
_POLL_S = 0.5
_SERVERS = 4
# A map of more items than this for each of the cluster's threads is sent in batches.
_BATCHES_A_THREAD = 16
_MOST_DRIVERS = 32
_RESUME = "Run the same command again to resume"


class Cluster(Place):
    """A connection to a scheduler, for one run."""

    def __init__(self, client: distributed.Client, address: str, wait_s: float) -> None:
        self._client, self._address, self._wait_s = client, address, wait_s
        self._memory = MemoryCache()
        self._functions: dict[str, bytes] = {}
        self._threads = self._await_workers()
        self._requests = distributed.Queue(f"cosim-{uuid.uuid4().hex}", client)
        self._reply_queue = functools.cache(lambda name: distributed.Queue(name, client))
        self._replied: set[distributed.Queue] = set()
        self._servers = [threading.Thread(target=self._serve, daemon=True) for _ in range(_SERVERS)]
        for server in self._servers:
            server.start()

    def _await_workers(self) -> int:
        """The cluster's threads, once it has any."""
        deadline = time.monotonic() + self._wait_s
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() >= deadline:
                raise RunError(
                    f"the scheduler at {self._address} has had no workers for {self._wait_s:g} s: "
                    f"start some with `dask worker {self._address}`"
                )
            time.sleep(_POLL_S)
        return threads

    def check_workers(self) -> None:
        own = versions()
        for address, its in self._client.run(worker.own_versions, on_error="return").items():
            if isinstance(its, OSError):  # It has just left.
                continue
            if isinstance(its, BaseException):
                raise RunError(
                    f"the worker at {address} cannot load swipt-cosim ({its}): install "
                    f"version {own['swipt-cosim']} there, with Python {own['Python']}"
                )
            require_same(address, its, own)

    def _answer(self, action: str, *arguments: Any) -> bytes | None:
        if action == "function":
            return self._functions.get(*arguments)
        cache, name, *entry = arguments
        if action == "read":
            return self.store(cache).read(name)
        self.store(cache).write(name, bytes(*entry))
        return None

    def _serve(self) -> None:
        # A lost connection ends this thread, and `_next` reports it.
        with contextlib.suppress(OSError, RuntimeError, CancelledError):
            while request := self._requests.get():
                self._replied.add(replies := self._reply_queue(request[0]))
                replies.put(self._answer(*request[1:]))

    def close(self) -> None:
        """Leave nothing on the scheduler, and no ngspice on the workers."""
        if self._client.status != "running":
            return
        with contextlib.suppress(OSError, CancelledError):
            for _ in self._servers:
                self._requests.put(None)
            for used in (self._requests, *self._replied):
                used.close()
            self._client.run(
                worker.leave, self._requests.name, on_error="ignore", callback_timeout=_CONNECT_S
            )

    def store(self, cache: bool) -> Store:
        """Without the cache, memory takes its place, so that workers still share device tables."""
        return DiskCache(versions().get("ngspice", "")) if cache else self._memory

    def task_keys(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[str]:
        common = f"task {versions()} {_digest(pack(function))}"
        return [f"{common} {_digest(pack(item))}" for item in items]

    @contextlib.contextmanager
    def pool(self, jobs: int | None) -> Iterator[Map]:
        """Workers keep a function from round to round, with whatever it has trained."""
        tag = uuid.uuid4().hex

        def in_order(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
            results = dict(self._spread(function, items, tag))
            return [results[index] for index in range(len(items))]

        yield in_order

    def drive(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Results:
        return in_threads(function, items, min(2 * self._threads, _MOST_DRIVERS))

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int | None
    ) -> Results:
        return self._spread(function, items, uuid.uuid4().hex)

    def _spread(self, function: Callable[[Any], Any], items: Sequence[Any], tag: str) -> Results:
        size = max(1, len(items) // (_BATCHES_A_THREAD * self._threads))
        starts, packed = range(0, len(items), size), pack(function)
        self._functions[name := tag + _digest(packed)] = packed
        run = functools.partial(worker.run_batch, self._requests.name, versions(), name)
        tasks = [pickle.dumps(functools.partial(run, pack(items[i : i + size]))) for i in starts]
        try:
            with contextlib.closing(self._gather(tasks)) as outcomes:
                for index, outcome in outcomes:
                    if isinstance(results := pickle.loads(outcome), Exception):
                        raise results
                    yield from enumerate(results, starts[index])
        finally:
            del self._functions[name]

    def _gather(self, tasks: list[bytes]) -> Results:
        """Each task's place and outcome, as they end. Leaving early withdraws the others."""
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        with self._explained(), contextlib.ExitStack() as held:
            futures = self._client.map(
                lambda task: pickle.loads(task)(),  # Sent by value: the scheduler needs only Dask.
                tasks,
                key=[f"cosim-{uuid.uuid4().hex}" for _ in tasks],
                retries=1,
            )
            for index, future in enumerate(futures):
                held.callback(future.release)
                future.add_done_callback(lambda _, index=index: ended.put(index))
            for _ in futures:
                index = self._next(ended)
                yield index, futures[index].result()
                futures[index].release()

    def _next(self, ended: "queue.SimpleQueue[int]") -> int:
        while True:
            with contextlib.suppress(queue.Empty):
                return ended.get(timeout=_POLL_S)
            if not all(server.is_alive() for server in self._servers):
                raise ConnectionError
            self._threads = self._await_workers()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise RunError(
                f"one task ended several workers in turn, perhaps for lack of memory. {_RESUME}"
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise RunError(f"lost the scheduler at {self._address}. {_RESUME}") from None


def _digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each fault that is raised here in one line."""
    logger = logging.getLogger("distributed.client")
    before, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            # The graph holds only the work, and `check_workers` is stricter about versions.
            warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions")
            yield
    finally:
        logger.disabled = before


def _open(address: str) -> distributed.Client:
    try:
        host, port = get_address_host_port(address)
        if not host or not 0 < port < 2**16:
            raise ValueError
    except ValueError:
        raise InputError(
            f"a scheduler's address is such as tcp://head:8786, got {address!r}"
        ) from None
    try:
        return distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, AssertionError):
        raise RunError(
            f"no Dask scheduler answered at {address} within {_CONNECT_S:g} s: check the address, "
            "or start one with `dask scheduler`"
        ) from None


@contextlib.contextmanager
def connect(address: str, wait_s: float) -> Iterator[Cluster]:
    """The cluster at `address`, once it has workers and all of them match this machine."""
    with (
        _quiet_dask(),
        contextlib.closing(_open(address)) as client,
        contextlib.closing(Cluster(client, address, wait_s)) as cluster,
    ):
        cluster.check_workers()
        yield cluster
