"""Independent pieces of work on every core. NumPy releases the interpreter's lock, so threads will do."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from functools import cache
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
    with _blas().limit(limits=1, user_api="blas"):
        executor = ThreadPoolExecutor(workers)
        try:
            positions = {executor.submit(function, item): position for position, item in enumerate(items)}
            for future in as_completed(positions):
                yield positions.pop(future), future.result()
        finally:
            if stopping:
                stopping.set()
            executor.shutdown(cancel_futures=True)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
