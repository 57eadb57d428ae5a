"""How many labellings a hyperplane can separate, whatever they mean."""

import math

import numpy as np


def separable_share(rows: int, dimensions: int) -> float:
    """The share of all labellings of so many rows that a hyperplane through the origin separates.

    By Cover's function-counting theorem it is the chance of fewer than `dimensions` heads in `rows` − 1 tosses of a
    coin. That is exact for rows in general position, and an upper bound for any others.
    """
    if dimensions >= rows:
        return 1.0
    heads = np.arange(1, dimensions)
    log_counts = np.append(0.0, np.log((rows - heads) / heads).cumsum())
    return min(math.exp(np.logaddexp.reduce(log_counts) - (rows - 1) * math.log(2)), 1.0)
