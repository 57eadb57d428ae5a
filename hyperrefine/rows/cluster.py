"""Blocks on a Dask cluster. Dask remembers how each was made, so a lost worker's blocks are read again."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError, NoWorkersError, needing
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.numerics.stopping import should_stop
from hyperrefine.numerics.threads import allowed
from hyperrefine.rows import Merge, Rows, T, blocks
from hyperrefine.rows.block import Block, Held
from hyperrefine.rows.column import StoredColumn
from hyperrefine.rows.stored import Scanning, StoredRows
from hyperrefine.rows.stores import Watch, Work

with needing("dask"):
    import dask
    import distributed
    from dask.delayed import Delayed

PATIENCE = 10  # seconds to wait for the scheduler, and then for a first worker
POLL_SECONDS = 0.25  # how often a wait for the workers looks at the time limit
# Workers keep the blocks between scans if they fit in this share of their memory limits.
KEPT_SHARE = 0.4
# One task merges the results of this many blocks.
MERGED_AT_ONCE = 16


class Cluster:
    """A connection to a distributed scheduler."""

    def __init__(self, client: Any, *, is_callers: bool = False) -> None:
        """On a caller's own client, nothing is kept on the workers and the errors of its tasks pass unchanged."""
        self.client, self._is_callers, self._was_interrupted = client, is_callers, False

    def await_worker(self, address: str) -> None:
        with self._explaining():
            try:
                self.client.wait_for_workers(1, timeout=PATIENCE)
            except TimeoutError:
                advice = f"start some with: dask worker {address}"
                raise InputError(f"the scheduler at {address} has no workers; {advice}") from None

    def store(self, blocks: Sequence[Block], size: int) -> "DaskStore":
        with self._explaining():
            workers = self.client.run_on_scheduler(_memory_limits)
        make = Block.held if size <= KEPT_SHARE * sum(workers) else _itself
        parts = [_task(make, block) for block in blocks]
        return DaskStore(self.persist(parts) if make is Block.held else parts, self)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        results = dict(self.compute([_task(function, item) for item in items]))
        return [results[position] for position in range(len(items))]

    def persist(self, parts: Sequence[Any]) -> Sequence[Any]:
        with self._explaining():
            return parts if self._is_callers else self.client.persist(parts)

    def compute(self, tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish.

        Dask waits for workers without end, so another thread does its waiting while this one watches the time.
        """
        arrivals = SimpleQueue[Any]()

        def collect(positions: dict[Any, int]) -> None:
            try:
                for batch in distributed.as_completed(list(positions), loop=self.client.loop).batches():
                    for outcome in zip(map(positions.pop, batch), self.client.gather(batch), strict=True):
                        arrivals.put(outcome)
            except BaseException as error:
                arrivals.put(error)

        with self._explaining():
            positions = {future: position for position, future in enumerate(self.client.compute(list(tasks)))}
            threading.Thread(target=collect, args=(positions,), daemon=True).start()
            try:
                for _ in tasks:
                    yield self._next(arrivals)
            finally:
                if unwanted := list(positions):  # this also ends the other thread
                    with suppress(Exception):
                        self.client.cancel(unwanted)

    def _next(self, arrivals: SimpleQueue[Any]) -> tuple[int, Any]:
        """With no workers, the wait ends at the time limit. After Ctrl-C it ends even for the final certificate."""
        try:
            while True:
                with suppress(Empty):
                    if isinstance(outcome := arrivals.get(timeout=POLL_SECONDS), BaseException):
                        raise outcome
                    return outcome
                if (self._was_interrupted or should_stop()) and not self.client.nthreads():
                    if self._was_interrupted:
                        raise KeyboardInterrupt
                    raise NoWorkersError("the time limit passed while the Dask cluster had no workers")
        except KeyboardInterrupt:
            self._was_interrupted = True
            raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except distributed.KilledWorker:
            advice = "give them more memory, or lower --memory"
            raise InputError(f"one block killed several workers in turn; {advice}") from None
        except Exception as error:  # what a mismatch of versions raises depends on where the two differ
            if self._is_callers:
                raise
            if isinstance(error, OSError | CancelledError) or self.client.status != "running":
                raise InputError(f"the connection to the Dask scheduler was lost ({error})") from None
            advice = "check that all of it has the same Python, Dask and hyperrefine as this machine"
            raise InputError(f"the cluster cannot run the scan ({type(error).__name__}: {error}); {advice}") from error


class DaskStore:
    def __init__(self, parts: Sequence[Any], cluster: Cluster | None) -> None:
        """Each part is a delayed `Block`. With no cluster they are computed as Dask is set up to."""
        self._parts, self._cluster = parts, cluster

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        numbers = list(work)
        return ((numbers[position], result) for position, result in self._computed(self._tasks(function, work)))

    def reduce(self, function: Callable[..., T], work: Work, merge: Merge[T], watch: Watch) -> T:
        """The workers merge neighbours in a tree, so the client receives one result however many blocks there are."""
        tasks = self._tasks(function, work)
        while len(tasks) > 1:
            groups = [tasks[first : first + MERGED_AT_ONCE] for first in range(0, len(tasks), MERGED_AT_ONCE)]
            tasks = [_task(_merged, merge, *group) for group in groups]
        ((_, result),) = self._computed(tasks)
        if watch:
            watch(len(work))
        return result

    def _tasks(self, function: Callable[..., Any], work: Work) -> list[Any]:
        return [_task(function, self._parts[number], *arguments) for number, arguments in work.items()]

    def _computed(self, tasks: list[Any]) -> Iterable[tuple[int, Any]]:
        return self._cluster.compute(tasks) if self._cluster else enumerate(dask.compute(*tasks))

    def derive(self, make: Callable[..., Any], work: Work) -> "DaskStore":
        return DaskStore(self._tasks(make, work), self._cluster)

    def part(self, number: int) -> Any:
        return self._parts[number]


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """To a scheduler, or for "local" to a cluster on this machine that lasts as long as the connection."""
    for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # a failure gets one message, not their tracebacks
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}))
        cluster = Cluster(_client(address, stack))
        cluster.await_worker(address)
        yield cluster


def _client(address: str, stack: ExitStack) -> Any:
    try:
        target = address
        if address == "local":
            workers, threads = distributed.deploy.utils.nprocesses_nthreads(allowed())
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=threads,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(local)
        client = _Client(target, timeout=PATIENCE, set_as_default=False)
    except Exception as error:  # TLS and a mismatch of versions fail in many ways
        advice = "check the address, its TLS settings, and that it runs the same release of Dask"
        raise InputError(f"cannot reach a Dask scheduler at {address} ({error}); {advice}") from None
    stack.callback(client.close_quickly)
    return client


class _Client(distributed.Client):  # type: ignore[misc]
    def start(self, **keywords: Any) -> None:
        try:
            super().start(**keywords)
        except BaseException:
            self.close_quickly()  # or the interpreter would wait for it at exit, and print a traceback
            raise

    def close_quickly(self) -> None:
        with suppress(Exception):
            self.close(timeout=2)
        self.status = "closed"


def from_dask_array(array: Any) -> Rows:
    """The array's own chunks as blocks, scanned by whichever scheduler Dask is set up to use."""
    if np.isnan(array.shape).any():
        raise InputError("the Dask array's chunk sizes are unknown; call compute_chunk_sizes() first")
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    pieces = [(count, part) for count, part in zip(array.chunks[0], array.to_delayed().ravel(), strict=True) if count]
    store = DaskStore([dask.delayed(_as_block)(part) for _, part in pieces], _default_cluster())
    width = array.size // array.shape[0]
    return StoredRows(store, [count for count, _ in pieces], width, array.dtype, Scanning(memory=0))


def from_dask_vector(vector: Any, rows: StoredRows | None) -> StoredColumn | None:
    """With a piece for each block of these rows, or for each of its own chunks. None if Dask does not hold the rows."""
    if vector.ndim != 1 or not vector.size > 0 or (rows is not None and not isinstance(rows.store, DaskStore)):
        return None
    counts = [count for count in vector.chunks[0] if count] if rows is None else rows.partition.counts
    parts = [_task(_unmasked, part) for part in vector.rechunk((tuple(counts),)).to_delayed()]
    return StoredColumn(DaskStore(parts, _default_cluster()), counts, vector.dtype)


def _unmasked(chunk: Any) -> NDArray[Any]:
    if np.ma.is_masked(chunk):
        raise InputError("the labels or weights have masked entries; fill them in or leave those rows out")
    return np.asarray(chunk)


def _default_cluster() -> Cluster | None:
    """The caller's own client. A call from inside a task is left to Dask, which frees that task's thread."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    is_main = threading.current_thread() is threading.main_thread()
    return Cluster(client, is_callers=True) if is_main and isinstance(client, distributed.Client) else None


def _as_block(chunk: Any) -> Block:
    if hasattr(chunk, "tocsr"):
        return _SparseBlock(chunk.tocsr())
    if np.ma.is_masked(chunk):
        raise InputError("the features have masked entries; fill them in or leave those rows out")
    return Held(np.asarray(chunk))


class _SparseBlock(Block):
    """A sparse chunk, which is made dense a few rows at a time."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.count = matrix, matrix.shape[0]

    def chunks(self) -> Iterator[NDArray[Any]]:
        return (self._matrix[rows].toarray() for rows in blocks(*self._matrix.shape))

    def take(self, indices: Indices) -> NDArray[Any]:
        return self._matrix[indices].toarray()


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    """A call that waits for its delayed arguments. Dask neither searches nor hashes the others."""
    call = _Call(function, tuple(... if isinstance(argument, Delayed) else argument for argument in arguments))
    return dask.delayed(call)(*(argument for argument in arguments if isinstance(argument, Delayed)))


class _Call:
    """A function with its arguments, among which an ellipsis stands for each one that Dask supplies."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self.__name__ = function.__name__.strip("_")

    @np.errstate(all="ignore")
    def __call__(self, *computed: Any) -> Any:
        supplied = iter(computed)
        return self._function(*(next(supplied) if argument is ... else argument for argument in self._arguments))


def _merged(merge: Merge[T], *parts: T) -> T:
    return reduce(merge, parts)


def _itself(block: Block) -> Block:
    return block


def _memory_limits(dask_scheduler: Any) -> list[int]:
    return [worker.memory_limit or 0 for worker in dask_scheduler.workers.values()]
