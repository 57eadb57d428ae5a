"""Float64 operations that neither overflow on extreme units nor lose a small result to cancellation."""

import copy
import itertools
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# A float64 array, or a SciPy CSR array and its transpose. SciPy is slow to import, so its types are not named.
Matrix = Any

EPS = 2.0**-52
# Products of two heads of this many bits, summed along a row, fit in the 53 of a float.
HEAD_BITS = 25
# Up to this many terms, `math.fsum` alone is quicker than NumPy's overhead.
SUMMED_ONE_BY_ONE = 500
# The terms of so many exact products stay in the processor's cache.
EXACT_RUN = 2**12


def norm(v: Floats) -> float:
    """The Euclidean length of a vector whose squares may be out of range."""
    square = float(np.vdot(v, v))
    if 1e-280 < square < 1e280:
        return math.sqrt(square)
    unit = power_of_two(float(np.abs(v).max(initial=0.0)))
    return unit * math.sqrt(np.vdot(v / unit, v / unit))


def power_of_two(value: float) -> float:
    """A power of two near a positive value, and 0.5 for zero. Scaling by it rounds nothing."""
    return math.ldexp(0.5, math.frexp(value)[1])


class Products(NamedTuple):
    value: Floats
    magnitude: Floats  # Σ|term| of each sum: rounding the inputs moves the value by up to EPS times this
    error: Floats  # a bound on the error of `value`, beyond its own last bit


def accurate_dot(matrix: Matrix, v: Floats, offset: float = 0.0) -> Products:
    """`matrix @ v + offset` with about 25 more bits than float64 has.

    Both factors are split into a short head and a tail. The heads are so short that BLAS sums their
    products without rounding, so only the small tail products carry error. A stack of matrices takes a v for each.
    """
    fractions, exponents = np.frexp(v)
    fractions *= 2
    powers, is_dense = np.ldexp(0.5 * (v != 0), exponents), isinstance(matrix, np.ndarray)
    matrix = matrix if is_dense else matrix.tocsr()
    scaled = matrix * powers[..., None, :] if is_dense else matrix.data * powers[matrix.indices]
    head = np.abs(scaled)
    heads, tails = (head, scaled) if is_dense else (with_entries(matrix, head), with_entries(matrix, scaled))
    times = stacked_dot if v.ndim > 1 else operator.matmul
    magnitude = times(heads, np.abs(fractions))
    grid = np.ldexp(1.0, np.frexp(magnitude)[1] - HEAD_BITS)

    # Adding and removing this constant rounds each row to a multiple of its grid.
    counts = v.shape[-1] if is_dense else np.diff(matrix.indptr)
    rounder = (grid * (1.5 / EPS))[..., None] if is_dense else (grid * (1.5 / EPS)).repeat(counts)
    np.add(scaled, rounder, out=head)
    head -= rounder
    scaled -= head
    v_head = np.rint(fractions * 2.0**HEAD_BITS) / 2.0**HEAD_BITS
    value = (times(heads, v_head) + offset) + (times(heads, fractions - v_head) + times(tails, fractions))
    terms = counts + 2.0
    return Products(value, magnitude + abs(offset), EPS * terms * np.minimum(terms * grid, 2 * magnitude))


def stacked_dot(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix of a stack times its own vector. A stack of one matrix serves every vector."""
    return vectors @ matrices[0].T if len(matrices) == 1 else (matrices @ vectors[:, :, None])[:, :, 0]


def exact_sums(points: Matrix, weights: Floats) -> Floats:
    """`weights @ points`, rounded once. Beyond that the error is under ε² times the sum of the terms' sizes."""
    if isinstance(points, np.ndarray):
        return np.array([math.fsum(exact_terms(column, weights)) for column in points.T])
    columns = points.tocsc()
    spans = itertools.starmap(slice, itertools.pairwise(columns.indptr))
    return np.array([math.fsum(exact_terms(columns.data[span], weights[columns.indices[span]])) for span in spans])


def exact_terms(entries: Floats, factors: Floats) -> list[float]:
    """A few floats that add up to `entries @ factors`, as nearly as `exact_sums` says.

    The leading bits of many terms are summed together in NumPy, after Rump, Ogita and Oishi.
    """
    totals = list[float]()
    for first in range(0, len(entries), EXACT_RUN):
        left, right = (_halves(values[first : first + EXACT_RUN]) for values in (entries, factors))
        terms = np.concatenate([one * other for one in left for other in right])
        while len(terms := terms[terms != 0]) > SUMMED_ONE_BY_ONE:
            if not (bound := 8 * len(terms) * float(np.abs(terms).max())) < 1e300:
                break
            # Adding and removing this rounds every term to a grid so coarse that their sum is exact in any order.
            heads = terms + power_of_two(bound) - power_of_two(bound)
            totals.append(float(heads.sum()))
            terms -= heads
        totals += terms.tolist()
    return totals


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """The leading 26 bits and the other 27. Of the four products of halves, only the least can round."""
    head = (np.ascontiguousarray(values, np.float64).view(np.int64) & -(2**27)).view(np.float64)
    return head, values - head


def with_entries(matrix: Matrix, entries: Floats) -> Matrix:
    """A CSR array with the same pattern that shares the memory of these entries."""
    twin = copy.copy(matrix)
    twin.data = entries
    return twin


def used_columns(matrix: Matrix) -> tuple[Indices | slice, Matrix]:
    """The columns to keep, and the matrix of those alone, so that the cost of very wide rows follows their entries."""
    if isinstance(matrix, np.ndarray) or not 0 < matrix.nnz < matrix.shape[1]:
        return slice(None), matrix
    matrix = matrix.tocsr()
    columns, indices = np.unique(matrix.indices, return_inverse=True)
    return columns, type(matrix)((matrix.data, indices, matrix.indptr), shape=(matrix.shape[0], len(columns)))


def shifted(matrix: Matrix, origin: Floats) -> Matrix:
    """`matrix - origin`. For a CSR array the origin is zero outside the columns that every row stores."""
    if not origin.any():
        return matrix
    if isinstance(matrix, np.ndarray):
        return matrix - origin
    return with_entries(matrix, matrix.data - origin[matrix.indices])


def absolute(matrix: Matrix) -> Matrix:
    """In place."""
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    np.abs(entries, out=entries)
    return matrix


def as_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def lowest(values: Floats, count: int) -> Indices:
    """The positions of the `count` least values, in no order."""
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, count)[:count]
