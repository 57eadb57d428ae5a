"""Loops that NumPy cannot express, written once in plain Python and compiled by Numba when that pays.

Loading Numba takes about half a second, which is longer than most solves. So the library keeps a tally of the time
that it expects to have spent without kernels, and loads them when the tally would have covered a good part of that.
The tally comes from the shapes of the problems and not from a clock, so the same program takes the same path.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats

F = TypeVar("F", bound=Callable[..., Any])
Four = tuple[float, float, float, float]

# The kernels load once the tally reaches this many seconds.
WORTH_LOADING = 0.3
# A kernel returns after about this many multiplications, a fraction of a second, so that a solve can be stopped.
BUDGET = 2**30
# Sums may be reordered and fused, which vector instructions need. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
# A helper allocates no array, so it need not count references to its slices. That is half the time of a small solve.
_HELPER_OPTIONS = _OPTIONS | {"_nrt": False}

COMPILING = "hyperrefine is compiling its fast loops. That takes some seconds, and they are kept for later runs."
NOT_KEPT = (
    "hyperrefine is compiling its fast loops. To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
)

_tally, _reluctance = 0.0, 1
_is_announced = False
_unregistered: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
_nested: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_lock = threading.Lock()


def repay(seconds: float = 0.0) -> bool:
    """Add work that is expected to take this long without kernels, and say whether to use them."""
    global _tally
    _tally += seconds
    return _tally >= WORTH_LOADING * _reluctance


@contextmanager
def reluctantly() -> Iterator[None]:
    """Wait for twenty times the usual work. A process that will soon end has less to gain from loading the kernels."""
    global _reluctance
    before, _reluctance = _reluctance, 20
    try:
        yield
    finally:
        _reluctance = before


def would_repay(seconds: float) -> bool:
    """As `repay`, for work that is tallied piece by piece anyway if it is done without kernels."""
    return _tally + seconds >= WORTH_LOADING * _reluctance and repay(seconds)


def helper(function: F) -> F:
    """Mark a function that kernels call. It must not allocate an array."""
    _unregistered.append((function, function))
    return function


def with_loop(loop: Callable[..., Any]) -> Callable[[F], F]:
    """Mark a NumPy one-liner that kernels call, and give the loop that is compiled in its place."""

    def mark(function: F) -> F:
        _unregistered.append((function, loop))
        return function

    return mark


def nested(kernel: F) -> F:
    """Mark a kernel that another kernel calls. Both then share its machine code, so it is compiled only once."""
    _nested.append(kernel)
    return kernel


def compiled(kernel: F) -> F:
    """The kernel as machine code, from Numba's cache on disk if it has been compiled before."""
    if kernel not in _compiled:
        with _lock:
            _compiled[kernel] = _compiled.get(kernel) or _compile(kernel)
    return _compiled[kernel]


@contextmanager
def unannounced() -> Iterator[None]:
    """Say nothing of a compilation inside this block."""
    global _is_announced
    before, _is_announced = _is_announced, True
    try:
        yield
    finally:
        _is_announced = before


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles afresh for each layout and for writable arrays, so the user's arrays all reach it in one form."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _compile(kernel: Callable[..., Any]) -> Any:
    from numba.extending import overload

    if not _compiled:
        _unregistered.append((prefetch, _prefetch_instruction()))
    while _unregistered:
        function, body = _unregistered.pop()
        overload(function, jit_options=_HELPER_OPTIONS, strict=False)(_always(body))
    while _nested:
        inner = _nested.pop()
        overload(inner, jit_options=_OPTIONS, strict=False)(
            _always(_calling(_compiled.setdefault(inner, _dispatcher(inner))))
        )
    return _compiled.get(kernel) or _dispatcher(kernel)


def _dispatcher(kernel: Callable[..., Any]) -> Any:
    import numba

    try:
        dispatcher, notice = numba.njit(cache=True, **_OPTIONS)(kernel), COMPILING
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        dispatcher, notice = numba.njit(**_OPTIONS)(kernel), NOT_KEPT
    compile_afresh = dispatcher._compiler.compile  # called only when the cache has no entry

    def announced(*arguments: Any) -> Any:
        _announce(notice)
        return compile_afresh(*arguments)

    dispatcher._compiler.compile = announced
    return dispatcher


def _announce(notice: str) -> None:
    """Tell someone who waits at a terminal why, once. Elsewhere it is a log record that is hidden by default."""
    import logging

    global _is_announced
    if not _is_announced:
        _is_announced = True
        is_watched = sys.stderr is not None and sys.stderr.isatty()
        logging.getLogger("hyperrefine").log(logging.WARNING if is_watched else logging.INFO, notice)


def _always(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *types: body


def _calling(dispatcher: Any) -> Callable[..., Any]:
    return lambda *arguments: dispatcher(*arguments)


def prefetch(array: NDArray[Any], index: int) -> None:
    """Ask the processor to fetch an entry that will soon be read. An index past the end does no harm."""


def _prefetch_instruction() -> Callable[..., Any]:
    from llvmlite import ir
    from numba import types
    from numba.core.cgutils import get_or_insert_function
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        entries = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address, word = (
            builder.bitcast(builder.gep(entries, [arguments[1]]), ir.IntType(8).as_pointer()),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        for_reading, keep_near, is_data = word(0), word(3), word(1)
        builder.call(
            get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, for_reading, keep_near, is_data]
        )

    instruction = intrinsic(lambda context, array, index: (types.void(array, index), generate))
    return lambda array, index: instruction(array, index)


def _dot_loop(x: Floats, z: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * z[i]
    return total


@with_loop(_dot_loop)
def dot(x: Floats, z: Floats) -> float:
    return x @ z  # type: ignore[return-value]


def _add_loop(factor: float, x: Floats, z: Floats) -> None:
    for i in range(len(x)):
        z[i] += factor * x[i]


@with_loop(_add_loop)
def add(factor: float, x: Floats, z: Floats) -> None:
    """z += factor·x."""
    z += factor * x


def _dot_four_loop(a: Floats, b: Floats, c: Floats, d: Floats, z: Floats) -> Four:
    e = f = g = h = 0.0
    for i in range(len(z)):
        e, f, g, h = e + a[i] * z[i], f + b[i] * z[i], g + c[i] * z[i], h + d[i] * z[i]
    return e, f, g, h


@with_loop(_dot_four_loop)
def dot_four(a: Floats, b: Floats, c: Floats, d: Floats, z: Floats) -> Four:
    return dot(a, z), dot(b, z), dot(c, z), dot(d, z)


def _add_four_loop(factors: Four, a: Floats, b: Floats, c: Floats, d: Floats, z: Floats) -> None:
    e, f, g, h = factors
    for i in range(len(z)):
        z[i] += e * a[i] + f * b[i] + g * c[i] + h * d[i]


@with_loop(_add_four_loop)
def add_four(factors: Four, a: Floats, b: Floats, c: Floats, d: Floats, z: Floats) -> None:
    """z += each of four vectors times its factor."""
    z += np.dot(factors, (a, b, c, d))


def _products_loop(rows: Floats, v: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = dot(rows[i], v)


@with_loop(_products_loop)
def products(rows: Floats, v: Floats, out: Floats) -> None:
    """The product of v with each of the first rows, as many as `out` holds."""
    out[:] = rows[: len(out)] @ v


def _add_rows_loop(factor: float, weights: Floats, rows: Floats, z: Floats) -> None:
    held = i = j = k = 0  # the last three rows with weight, of which `held` are still to be added
    for last in range(len(weights)):
        if weights[last] != 0:
            if held == 3:
                factors = (factor * weights[i], factor * weights[j], factor * weights[k], factor * weights[last])
                add_four(factors, rows[i], rows[j], rows[k], rows[last], z)
            held, i, j, k = (held + 1) % 4, j, k, last
    for _ in range(held):
        add(factor * weights[k], rows[k], z)
        k, j = j, i


@with_loop(_add_rows_loop)
def add_rows(factor: float, weights: Floats, rows: Floats, z: Floats) -> None:
    """z += factor·Σ weight·row over the first rows."""
    z += factor * (weights @ rows[: len(weights)])


def _rotate_loop(cosine: float, sine: float, x: Floats, z: Floats) -> None:
    for i in range(len(x)):
        x[i], z[i] = cosine * x[i] + sine * z[i], cosine * z[i] - sine * x[i]


@with_loop(_rotate_loop)
def rotate(cosine: float, sine: float, x: Floats, z: Floats) -> None:
    """Apply a Givens rotation to two vectors in place."""
    x[:], z[:] = cosine * x + sine * z, cosine * z - sine * x


def _copy_loop(x: Floats, z: Floats) -> None:
    for i in range(len(x)):
        z[i] = x[i]


@with_loop(_copy_loop)
def copy(x: Floats, z: Floats) -> None:
    """Copy x to the start of z. Numba's own slice assignment takes seconds to compile."""
    z[: len(x)] = x
