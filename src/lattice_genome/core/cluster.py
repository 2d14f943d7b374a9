"""Run work on a Dask cluster, if the user has one. Nothing here starts one, or listens on a port."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from lattice_genome.core.compute import Item, Result
from lattice_genome.core.errors import InputError


def current_client() -> Any:
    """Return the user's current ``Client``, or None. Without one, Dask is not even imported."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Make the scheduler at `address` the current one inside the block."""
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}. Start one with 'dask scheduler', and give "
            "its address like tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield


def on_cluster(
    client: Any, function: Callable[[Any, Item], Result], shared: Any, items: Iterable[Item]
) -> Iterator[Result]:
    """Yield ``function(shared, item)`` in order, with a few tasks a worker under way.

    `shared` is sent once, as a task, so that the scheduler can rebuild it if workers die.
    """
    import dask
    from distributed import KilledWorker

    held, running = client.compute(dask.delayed(shared, traverse=False)), deque[Any]()
    try:
        for item in items:
            running.append(client.submit(function, held, item, pure=False))
            while len(running) > 8 + 3 * sum(client.nthreads().values()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except KilledWorker:
        raise InputError(
            "the cluster's workers keep dying. Give each more memory, and run again."
        ) from None
