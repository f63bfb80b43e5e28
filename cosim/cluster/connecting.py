"""Reaching a Dask scheduler, or saying in one line why that failed."""

import asyncio
import contextlib
import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import distributed
from distributed.comm import get_address_host_port

from cosim.errors import InputError, RunError

_CONNECT_S = 5.0


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each fault that is raised here in one line."""
    logger = logging.getLogger("distributed.client")
    before, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            # The graph holds only the work, and `versions.py` is stricter about versions.
            warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions")
            yield
    finally:
        logger.disabled = before


async def _kind_of_server(address: str) -> str | None:
    """A `Client` would wait for ever on a port that accepts it and speaks another protocol."""
    security = distributed.Security().get_connection_args("client")
    # Whatever comes of reading another protocol as Dask's means the same: this is no scheduler.
    with contextlib.suppress(Exception):
        async with distributed.rpc(address, connection_args=security) as server:
            return (await asyncio.wait_for(server.identity(), _CONNECT_S))["type"]
    return None


@contextlib.contextmanager
def open_client(address: str) -> Iterator[distributed.Client]:
    """A client of the scheduler at `address`, for the length of the block."""
    host, port = "", 0
    with contextlib.suppress(ValueError):
        host, port = get_address_host_port(address)
    if not host or not 0 < port < 2**16:
        raise InputError(f"a scheduler's address is such as tcp://head:8786, got {address!r}")
    with ThreadPoolExecutor(1) as apart:  # In a notebook, this thread has an event loop already.
        kind = apart.submit(asyncio.run, _kind_of_server(address)).result()
    if kind != "Scheduler":
        raise RunError(
            f"no Dask scheduler answered at {address} within {_CONNECT_S:g} s: give the address "
            "that `dask scheduler` prints, usually port 8786, and not its dashboard's or a worker's"
        )
    with (
        _quiet_dask(),
        contextlib.closing(
            distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        ) as client,
    ):
        yield client
