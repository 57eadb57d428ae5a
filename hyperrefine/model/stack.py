"""Small dense problems of one shape, held side by side so that one NumPy operation serves them all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices


class Stack(NamedTuple):
    """The problems have one formulation."""

    points: Floats  # (problems, rows, features), or (1, rows, features) where the problems share their rows
    y: Floats  # (problems, rows), each ±1
    problem: Callable[[int], Problem]  # makes the problem at a position, for work that is done one at a time
    model: Problem  # one of the problems
    is_alike: bool  # whether all have the model's labels, row numbers and names, so that it describes them all

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> Self:
        everything = np.arange(len(problems[0].y))
        points = np.stack([problem.points(everything) for problem in problems])
        return cls(points, np.stack([problem.y for problem in problems]), problems.__getitem__, problems[0], False)

    def described_by(self, position: int) -> Problem:
        """A problem with the labels, row numbers and names of the one at this position."""
        return self.model if self.is_alike else self.problem(position)


def some(shared: Floats, positions: Indices) -> Floats:
    """The entries for these problems of an array that has an entry for each problem, or one entry for all."""
    return shared if len(shared) == 1 else shared[positions]
