"""Least squares in whole numbers, by the reduction of Lenstra, Lenstra and Lovász and Babai's nearest plane."""

import math

import numpy as np

from hyperrefine.numerics.arithmetic import Floats

# Lovász's condition: two neighbours are swapped if that shrinks the first one's square to under this share.
LOVASZ = 0.75


def nearest_combination(vectors: Floats, target: Floats, penalty: float) -> Floats:
    """Whole numbers k, one for each row of `vectors`, that make ‖k·vectors − target‖² + penalty²·‖k‖² small."""
    count = len(vectors)
    system = np.block([[vectors.T, target[:, None]], [penalty * np.eye(count), np.zeros((count, 1))]])
    # The target is the last column of the triangle, so that every rotation turns it too.
    triangle, combinations = np.asarray(np.linalg.qr(system, mode="r"))[:count], np.eye(count, count + 1)

    def shorten(column: int) -> None:
        for other in reversed(range(column)):
            if times := np.rint(triangle[other, column] / triangle[other, other]):
                triangle[:, column] -= times * triangle[:, other]
                combinations[:, column] -= times * combinations[:, other]

    column = 1
    while column < count:
        shorten(column)
        pair = slice(column - 1, column + 1)
        (first, above), (_, below) = triangle[pair, pair].tolist()
        if not (length := math.hypot(above, below)) < math.sqrt(LOVASZ) * abs(first):
            column += 1
            continue
        triangle[:, pair], combinations[:, pair] = triangle[:, pair][:, ::-1], combinations[:, pair][:, ::-1]
        triangle[pair] = np.array([[above, below], [-below, above]]) / length @ triangle[pair]
        triangle[column, column - 1], column = 0.0, max(column - 1, 1)
    shorten(count)
    return -combinations[:, count]
