"""One scan of the rows against a local optimum. Each block returns only the few rows that the next step needs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.constraints import Constraints
from hyperrefine.margins.hard.records import Front
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest


class Question(NamedTuple):
    plane: Floats
    members: Indices  # rows that are not to be offered again
    most: int  # the most newcomers that are wanted
    near: float  # only rows that score below this can be newcomers
    violated: float  # a row that scores below this is a violator
    start: Floats | None = None  # the plane that is to be rotated
    ceiling: float = -np.inf  # a row that scores above this cannot be the nearest during that rotation


class Survey(NamedTuple):
    newcomers: Indices  # the outside rows of least score
    scores: Floats  # theirs
    violators: int  # among all the outside rows
    front: Front


def survey(rows: Constraints, question: Question) -> Survey:
    return rows.reduce(partial(_visit, question), partial(_merge, question.most))


def _visit(question: Question, block: Constraints, first: int) -> Survey:
    plane, members, count, near, violated, start, ceiling = question
    scores, sides = block.scores(plane), block.sides
    if start is None:
        low = np.array([np.where(sides < 0, scores, np.inf).argmin(), np.where(sides < 0, np.inf, scores).argmin()])
        front = Front(first + low, sides[low], scores[low], scores[low])
    else:
        low = np.flatnonzero(scores <= ceiling)
        before = (
            block.select(low).scores(start)
            if 0 < 4 * len(low) < block.count
            else block.scores(start)[low]
            if len(low)
            else scores[low]
        )
        front = Front(first + low, sides[low], before, scores[low]).pruned()
    scores[members[(members >= first) & (members < first + block.count)] - first] = np.inf
    outside = np.flatnonzero(scores < near)
    scores = scores[outside]
    chosen = lowest(scores, count)
    return Survey(first + outside[chosen], scores[chosen], int(np.count_nonzero(scores < violated)), front)


def _merge(count: int, one: Survey, other: Survey) -> Survey:
    newcomers, scores = np.append(one.newcomers, other.newcomers), np.append(one.scores, other.scores)
    chosen = lowest(scores, count)
    return Survey(
        newcomers[chosen], scores[chosen], one.violators + other.violators, one.front.joined(other.front).pruned()
    )
