"""Conjugate gradients on (I + AᵀA)·u = left, for an A too large to factorise or a step that may be rough."""

import math
from collections.abc import Callable

import numpy as np

from hyperrefine.numerics.arithmetic import Floats

MOST_ITERATIONS = 1000


def excess(diagonal: Floats) -> Floats:
    """Each column's sum of squares over that of a large, but not outlying, column."""
    positive = diagonal[diagonal > 0]
    return diagonal / (1 + float(np.quantile(positive, 0.9, method="lower")) if len(positive) else 1.0)


def by_gradients(
    product: Callable[[Floats], Floats], left: Floats, accuracy: float, diagonal: Floats | None = None
) -> Floats:
    """Given the product with AᵀA, and perhaps its diagonal. It leaves `accuracy` of the residual, in `left`.

    Only the largest columns are scaled down. Scaling all would spread out the many eigenvalues that are 1.
    """
    scales = 1.0 if diagonal is None else 1 / np.maximum(excess(diagonal), 1.0)
    u, direction = np.zeros(len(left)), scales * left
    square = float(left @ direction)
    goal = accuracy**2 * square
    for _ in range(MOST_ITERATIONS):
        if not goal < square < math.inf:
            break
        image = product(direction)
        image += direction
        step = square / float(direction @ image)
        u += step * direction
        left -= step * image
        scaled = scales * left
        last, square = square, float(left @ scaled)
        direction *= square / last
        direction += scaled
    return u
