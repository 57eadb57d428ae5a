"""Blocks on a Dask cluster. Dask remembers how each was made, so a lost worker's blocks are read again."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from hyperrefine.errors import InputError, needing
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.rows import Rows
from hyperrefine.rows.block import Block, Held, Selected
from hyperrefine.rows.stored import Scanning, StoredRows, Work

with needing("dask"):
    import dask
    import distributed

PATIENCE = 10  # seconds to wait for the scheduler, and then for a first worker
# Workers keep the blocks between scans if they fit in this share of their memory limits.
KEPT_SHARE = 0.4


class DaskStore:
    def __init__(self, parts: Sequence[Any], client: Any = None) -> None:
        """Each part is a delayed `Block`. With no client they are computed as Dask is set up to."""
        self._parts, self._client = parts, client

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        # As one opaque value, the arguments are neither searched nor hashed.
        tasks = [dask.delayed(_Call(function, arguments))(self._parts[number]) for number, arguments in work.items()]
        if self._client is None:
            yield from zip(work, dask.compute(*tasks), strict=True)
            return
        with _explaining():
            numbers = dict(zip(self._client.compute(tasks), work, strict=True))
            for batch in distributed.as_completed(list(numbers), loop=self._client.loop).batches():
                yield from zip(map(numbers.pop, batch), self._client.gather(batch), strict=True)

    def select(self, kept: Mapping[int, Indices]) -> "DaskStore":
        parts = [dask.delayed(_Call(Selected, (rows,)))(self._parts[number]) for number, rows in kept.items()]
        return DaskStore(parts if self._client is None else self._client.persist(parts), self._client)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def store(self, blocks: Sequence[Block], size: int) -> DaskStore:
        with _explaining():
            workers = self._client.run_on_scheduler(_memory_limits)
            make = Block.held if size <= KEPT_SHARE * sum(workers) else _itself
            parts = [dask.delayed(_Call(make, (block,)))() for block in blocks]
            return DaskStore(self._client.persist(parts) if make is Block.held else parts, self._client)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        with _explaining():
            return list(self._client.gather(self._client.map(function, items, pure=False)))


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """To a scheduler, or for "local" to a cluster on this machine that lasts as long as the connection."""
    for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # a failure gets one message, not their tracebacks
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}))
        try:
            target = address
            if address == "local":
                local = distributed.LocalCluster(
                    host="127.0.0.1", dashboard_address=None, silence_logs=logging.CRITICAL
                )
                target = stack.enter_context(local)
            client = distributed.Client(target, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            try:
                client.wait_for_workers(1, timeout=PATIENCE)
            except TimeoutError:
                raise InputError(
                    f"the scheduler at {address} has no workers; start some with: dask worker {address}"
                ) from None
            yield Cluster(client)
        finally:
            with suppress(OSError):
                client.close(timeout=2)


def from_dask_array(array: Any) -> Rows:
    """The array's own chunks as blocks, scanned by whichever scheduler Dask is set up to use."""
    if np.isnan(array.shape).any():
        raise InputError("the Dask array's chunk sizes are unknown; call compute_chunk_sizes() first")
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    pieces = [(count, part) for count, part in zip(array.chunks[0], array.to_delayed().ravel(), strict=True) if count]
    store = DaskStore([dask.delayed(Held)(part) for _, part in pieces])
    width = array.size // array.shape[0]
    return StoredRows(store, [count for count, _ in pieces], width, array.dtype, Scanning(memory=0))


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self.__name__ = function.__name__.strip("_")

    @np.errstate(all="ignore")
    def __call__(self, *first: Any) -> Any:
        return self._function(*first, *self._arguments)


def _itself(block: Block) -> Block:
    return block


def _memory_limits(dask_scheduler: Any) -> list[int]:
    return [worker.memory_limit or 0 for worker in dask_scheduler.workers.values()]


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise InputError("one block killed several workers in turn; give them more memory, or lower --memory") from None
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        raise InputError(f"the connection to the Dask scheduler was lost ({error})") from None
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"the cluster cannot run the scan; install the same hyperrefine on all of it ({error})"
        ) from None
