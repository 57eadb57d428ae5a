"""From the scores of many hyperplanes to a class for each row, without holding all the scores at once.

A hundred classes have 4,950 pairs, so the scores of all the rows can be far larger than the rows themselves.
"""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import Rows, blocks

# The most scores that one thread holds at a time.
HELD_SCORES = 2**20

# From the scores of some rows, with a column for each hyperplane, to something shorter for each of those rows.
Summary = Callable[[Floats], NDArray[Any]]


def in_blocks(rows: Rows, W: Floats, b: Floats, then: Summary | None = None) -> NDArray[Any]:
    """`then(rows @ W + b)`, computed some rows at a time. W has a column for each hyperplane."""
    return np.concatenate(rows.reduce(partial(_summaries, np.ascontiguousarray(W), b, then), add))


def greatest(by_class: Summary | None, scores: Floats) -> Indices:
    """The position of each row's greatest score, after `by_class` has made them a column for each class."""
    return (scores if by_class is None else by_class(scores)).argmax(axis=1)


def votes(count: int, scores: Floats) -> Floats:
    """The votes for each of `count` classes, given a column of scores for each pair of them in order."""
    wins, totals, first = np.zeros((len(scores), count)), np.zeros((len(scores), count)), 0
    for negative in range(count - 1):
        against = scores[:, first : (first := first + count - 1 - negative)]  # a column for each later class
        is_lost = against > 0
        wins[:, negative + 1 :] += is_lost
        wins[:, negative] += against.shape[1] - np.count_nonzero(is_lost, axis=1)
        totals[:, negative + 1 :] += against
        totals[:, negative] -= against.sum(axis=1)
    return wins + totals / (3 * (np.abs(totals) + 1))


@np.errstate(all="ignore")
def _summaries(W: Floats, b: Floats, then: Summary | None, rows: Rows, first: int) -> list[NDArray[Any]]:
    def summary(part: Rows) -> NDArray[Any]:
        scores = part.dot(W)
        scores += b
        if not np.isfinite(scores).all():
            raise InputError("the scores overflow; rescale the hyperplane")
        return scores if then is None else then(scores)

    if then is None or rows.shape[0] * len(b) <= HELD_SCORES:
        return [summary(rows)]
    parts = blocks(rows.shape[0], max(len(b), rows.row_entries), HELD_SCORES)
    return [summary(rows.select(np.arange(part.start, part.stop))) for part in parts]
