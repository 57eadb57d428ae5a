"""The one pool of threads. NumPy and the kernels release the interpreter's lock, so threads can use every core.

BLAS is held at one thread while the library works. Its own threads spin between products, which makes two processes
on the same cores many times slower than one. Large products are split over this pool, whose idle threads sleep.
"""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from hyperrefine.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

# Handing work to another thread takes about as long as scanning this many entries.
ENTRIES_PER_THREAD = 2**20

# The most threads that the current call may use. It is 1 inside the pool, so nested work never waits for the pool.
_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allowed() -> int:
    """The most threads that the current call may use. Outside `limited` it is 1."""
    return _allowed.get() or 1


@contextmanager
def limited(n_jobs: int | None = None) -> Iterator[None]:
    """Use at most `n_jobs` threads, or by default as many as the caller allows BLAS. −1 is every core, as in joblib."""
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise InputError(f"the number of jobs must be a whole number, 1 or more, or -1 for every core; got {n_jobs}")
    callers_limit = _blas.hold()
    try:
        most = callers_limit if n_jobs is None else n_jobs if n_jobs > 0 else max(cores() + 1 + n_jobs, 1)
        outer = _allowed.get()
        token = _allowed.set(outer if outer and n_jobs is None else min(most, outer or cores()))
        try:
            yield
        finally:
            _allowed.reset(token)
    finally:
        _blas.release()


def limit_new_blas() -> None:
    """Hold a BLAS at one thread that an import has loaded since the current call began."""
    if _allowed.get():
        _blas.hold()
        _blas.release()


def with_threads(function: Callable[P, R]) -> Callable[P, R]:
    """Run a library function within the limit that its keyword `n_jobs` gives."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        with limited(keywords.get("n_jobs")):  # type: ignore[arg-type]
            return function(*arguments, **keywords)

    return call


def runs(count: int, entries: int) -> list[slice]:
    """Cut `count` rows into one run for each thread that a scan of so many entries can keep busy."""
    height = -(-count // min(allowed(), 1 + entries // ENTRIES_PER_THREAD)) or 1
    return [slice(first, min(first + height, count)) for first in range(0, max(count, 1), height)]


def in_threads(
    function: Callable[[T], R], items: Sequence[T], most: int | None = None, stopping: threading.Event | None = None
) -> Generator[tuple[int, R], None, None]:
    """Each item's position and result, as they finish. Leaving early sets `stopping` and awaits those under way."""
    workers = min(allowed(), len(items), most or len(items))
    if workers < 2:
        yield from enumerate(map(function, items))
        return
    waiting, stopping = iter(range(len(items))), stopping or threading.Event()
    finished: SimpleQueue[tuple[int, Any, BaseException | None] | None] = SimpleQueue()
    running = [True] * workers

    def work() -> None:
        for position in waiting:
            if stopping.is_set():
                break
            try:
                finished.put((position, function(items[position]), None))
            except BaseException as error:
                finished.put((position, None, error))
        running.pop()
        finished.put(None)

    _pool().start(work, workers)
    try:
        while running or not finished.empty():
            if outcome := finished.get():
                if outcome[2] is not None:
                    raise outcome[2]
                yield outcome[:2]
    finally:
        if running:
            stopping.set()
        while running:
            finished.get()


def at_once(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order, for a few calls as short as a millisecond. The calling thread takes a share of them."""
    workers = min(allowed(), len(items))
    if workers < 2:
        return list(map(function, items))
    waiting, finished = iter(range(len(items))), SimpleQueue[tuple[int, Any, Exception | None]]()

    def work() -> None:
        for position in waiting:
            try:
                finished.put((position, function(items[position]), None))
            except Exception as error:
                finished.put((position, None, error))

    _pool().start(work, workers - 1)
    work()
    outcomes = sorted((finished.get() for _ in items), key=lambda outcome: outcome[0])
    for _, _, error in outcomes:
        if error is not None:
            raise error
    return [result for _, result, _ in outcomes]


class _Pool:
    """It is built on SimpleQueue because Ctrl-C can leave the locks of concurrent.futures in a broken state."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        for _ in range(cores()):
            threading.Thread(target=self._serve, name="hyperrefine", daemon=True).start()

    def start(self, job: Callable[[], None], copies: int) -> None:
        for _ in range(copies):
            self._jobs.put(job)

    def _serve(self) -> None:
        import numpy as np

        _allowed.set(1)
        np.seterr(all="ignore")  # the solver and the certificates test for overflow themselves
        while True:
            self._jobs.get()()


class _OneBlasThread:
    """threadpoolctl's limit, shared by overlapping calls: the first sets it, and the last restores the caller's own."""

    def __init__(self) -> None:
        self._lock, self._limits = threading.RLock(), ExitStack()
        self._users, self._callers_limit, self._held = 0, 1, None

    def hold(self) -> int:
        """Returns the number of threads that the caller allowed BLAS."""
        with self._lock:
            controller = _controller("scipy.linalg" in sys.modules)
            if not self._users:
                limits = [blas.num_threads for blas in controller.lib_controllers if _has_threads(blas)]
                self._callers_limit = min(limits, default=cores())
            if controller is not self._held:
                self._limits.enter_context(controller.limit(limits=1))
            self._users, self._held = self._users + 1, controller
            return self._callers_limit

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()
                self._held = None


def _has_threads(blas: Any) -> bool:
    return getattr(blas, "threading_layer", None) != "disabled"


@cache
def _controller(with_scipy: bool) -> Any:
    """The BLAS libraries now loaded. SciPy brings one of its own, so they are looked up again once it is imported."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_pool, _blas = cache(_Pool), _OneBlasThread()
if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
