"""Independent pieces of work on every core. NumPy releases the interpreter's lock, so threads will do."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    function: Callable[[T], R], items: Sequence[T], most: int | None = None, stopping: threading.Event | None = None
) -> Generator[tuple[int, R], None, None]:
    """Each item's position and result, as they finish. Leaving early sets `stopping` and awaits those under way."""
    workers = min(cores(), len(items), most or len(items))
    if workers < 2:
        yield from enumerate(map(function, items))
        return
    from concurrent.futures import ThreadPoolExecutor, as_completed

    # With a thread on each core, BLAS's own threads would only get in the way.
    with one_blas_thread:
        executor = ThreadPoolExecutor(workers)
        try:
            positions = {executor.submit(function, item): position for position, item in enumerate(items)}
            for future in as_completed(positions):
                yield positions.pop(future), future.result()
        finally:
            if stopping:
                stopping.set()
            executor.shutdown(cancel_futures=True)


def at_once(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For a few calls of a millisecond or so, which a pool would take too long to start for."""
    results: dict[int, R] = {}

    def call(position: int) -> None:
        with suppress(MemoryError):  # then the call is made again below, where it can be raised
            results[position] = function(items[position])

    threads = [threading.Thread(target=call, args=(position,)) for position in range(1, len(items))]
    for thread in threads:
        thread.start()
    call(0)
    for thread in threads:
        thread.join()
    return [results[position] if position in results else function(item) for position, item in enumerate(items)]


class _OneBlasThread:
    """A context that may be entered by many threads at once. The last to leave restores the limit."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._libraries: list[Any] | None = None
        self._limits: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if not self._users:
                self._limits = [library.get_num_threads() for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, limit in zip(self._libraries or (), self._limits, strict=True):
                    library.set_num_threads(limit)


one_blas_thread = _OneBlasThread()
