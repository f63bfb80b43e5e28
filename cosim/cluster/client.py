"""The client's side: it hands out batches of items as futures, and keeps what they cache."""

import collections
import contextlib
import functools
import hashlib
import pickle
import queue
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import distributed

from cosim.cache import DiskCache, MemoryCache, Store
from cosim.cache_space import cache_folder, entries
from cosim.cluster import worker
from cosim.cluster.connecting import open_client
from cosim.cluster.pickling import pack
from cosim.cluster.versions import require_same, versions
from cosim.errors import RunError
from cosim.places import Map, Place, Results, in_threads

_POLL_S = 0.5
_LEAVING_S = 5.0
# A map of more items than this for each of the cluster's threads is sent in batches.
_BATCHES_A_THREAD = 16
# Batches wait here until they are nearly due, so that they hear of what earlier ones have cached.
_SENT_A_THREAD = 3
_MOST_DRIVERS = 32
_RESUME = "Run the same command again to resume"

_Batch = tuple[Sequence[int], dict[worker.Slot, bytes | None]]
"""The places of some items, and the cache entries that they have asked for."""


class Cluster(Place):
    """A connection to a scheduler, for one run."""

    def __init__(self, client: distributed.Client, address: str, wait_s: float) -> None:
        self._client, self._address, self._wait_s = client, address, wait_s
        self._name, self._memory, self._made = f"cosim-{uuid.uuid4().hex}", MemoryCache(), b""
        self._threads = self._await_workers()
        self._check_workers()
        client.register_plugin(worker.RunState(self._name), name=self._name)

    @functools.cached_property
    def _held(self) -> distributed.Future:
        """The marks of the entries that the cache held when work was first sent."""
        return self._share(b"".join(worker.mark(one.path.name) for one in entries(cache_folder())))

    def _key(self) -> str:
        return f"{self._name}-{uuid.uuid4().hex}"

    def _share(self, content: bytes) -> distributed.Future:
        """Unlike scattered data, a task's result is made again when its worker is lost."""
        return self._client.submit(bytes, content, key=self._key())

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

    def _check_workers(self) -> None:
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

    def close(self) -> None:
        """Leave nothing on the scheduler, and no ngspice on the workers."""
        if self._client.status == "running":
            with contextlib.suppress(OSError, CancelledError):
                leave = self._client.unregister_worker_plugin
                self._client.sync(leave, self._name, callback_timeout=_LEAVING_S)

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

    def _forked(self, *_: Any) -> None:
        """Its workers are processes already."""

    def _spread(self, function: Callable[[Any], Any], items: Sequence[Any], tag: str) -> Results:
        """Each item's place and result, as they come. Leaving early withdraws the others."""
        if not items:
            return
        size, places = max(1, len(items) // (_BATCHES_A_THREAD * self._threads)), range(len(items))
        waiting: collections.deque[_Batch] = collections.deque(
            (places[start : start + size], {}) for start in places[::size]
        )
        running: dict[distributed.Future, _Batch] = {}
        ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        packed = pack(function)
        run = pickle.dumps(functools.partial(worker.run_batch, self._name, versions(), tag))
        with contextlib.ExitStack() as held:
            with self._explained():
                shared, marks = self._share(packed), self._held
            held.callback(shared.release)
            held.callback(lambda: [future.release() for future in running])
            while waiting or running:
                while waiting and len(running) < _SENT_A_THREAD * self._threads:
                    indices, sent = batch = waiting.popleft()
                    work = pack(({index: items[index] for index in indices}, self._made, sent))
                    running[future := self._submit(run, work, shared, marks)] = batch
                    future.add_done_callback(ended.put)
                with self._explained():
                    outcome = pickle.loads((future := self._next(ended)).result())
                future.release()
                sent = running.pop(future)[1]
                self._keep(outcome.made)
                if outcome.error:
                    raise outcome.error
                if outcome.wanted:
                    more = {(c, n): self.store(c).read(n) for c, n in set(outcome.wanted.values())}
                    waiting.appendleft((list(outcome.wanted), sent | more))
                yield from outcome.results.items()

    def _submit(self, *call: object) -> distributed.Future:
        with self._explained():
            return self._client.submit(
                lambda run, *given: pickle.loads(run)(*given),  # The scheduler needs only Dask.
                *call,
                key=self._key(),
                retries=1,
            )

    def _keep(self, made: dict[worker.Slot, bytes]) -> None:
        for (cache, name), entry in made.items():
            self.store(cache).write(name, entry)
        self._made += b"".join(worker.mark(worker.stem(slot, versions())) for slot in made)

    def _next(self, ended: "queue.SimpleQueue[distributed.Future]") -> distributed.Future:
        while True:
            with contextlib.suppress(queue.Empty):
                return ended.get(timeout=_POLL_S)
            if self._client.status != "running":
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
def connect(address: str, wait_s: float) -> Iterator[Cluster]:
    """The cluster at `address`, once it has workers and all of them match this machine."""
    with (
        open_client(address) as client,
        contextlib.closing(Cluster(client, address, wait_s)) as one,
    ):
        yield one
