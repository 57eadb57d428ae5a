"""Float64 operations that neither overflow on extreme units nor lose a small result to cancellation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

EPS = 2.0**-52


def norm(v: Floats) -> float:
    """The Euclidean length of a vector whose squares may be out of range."""
    largest = float(np.abs(v).max())
    if not 0 < largest < math.inf:
        return largest
    unit = power_of_two(largest)
    scaled = v / unit
    return unit * math.sqrt(scaled @ scaled)


def power_of_two(value: float) -> float:
    """A power of two near a positive value, and 0.5 for zero. Scaling by it rounds nothing."""
    return math.ldexp(0.5, math.frexp(value)[1])


class Products(NamedTuple):
    value: Floats
    magnitude: Floats  # Σ|term| of each sum: rounding the inputs moves the value by up to EPS times this
    error: Floats  # a bound on the error of `value`, beyond its own last bit


def accurate_dot(matrix: Floats, v: Floats, offset: float = 0.0) -> Products:
    """`matrix @ v + offset` with about 20 more bits than float64 has.

    Both factors are split into a short head and a tail. The heads are so short that BLAS sums their
    products without rounding, so only the small tail products carry error.
    """
    terms = len(v)
    bits = (52 - terms.bit_length()) // 2
    fractions, exponents = np.frexp(v)
    fractions *= 2
    scaled = matrix * np.ldexp(0.5 * (v != 0), exponents)
    head = np.abs(scaled)
    magnitude = head @ np.abs(fractions) + abs(offset)
    grid = np.ldexp(1.0, np.frexp(head.max(axis=1))[1] - bits)

    # Adding and removing this constant rounds each row to a multiple of its grid.
    rounder = (grid * (1.5 / EPS))[:, None]
    np.add(scaled, rounder, out=head)
    head -= rounder
    scaled -= head
    v_head = np.rint(fractions * 2.0**bits) / 2.0**bits
    value = (head @ v_head + offset) + (head @ (fractions - v_head) + scaled @ fractions)
    return Products(value, magnitude, EPS * (terms + 2) * np.minimum(terms * grid, 2 * magnitude))
