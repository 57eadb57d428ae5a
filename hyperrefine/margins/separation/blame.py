"""The columns to blame: a set that has the data's kind of separation, and loses it if any one is dropped.

Dropping columns can never create a separation, so a column that is needed once is needed in every smaller set. The
search drops the columns that weigh least in the last hyperplane, many at a time while that works.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.margins.hard.certificate import lower_bound
from hyperrefine.margins.separation.certificate import Finding, Proof
from hyperrefine.margins.separation.reduction import decide, problem_of, separate
from hyperrefine.model.diagnosis import Separation
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Status
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest

# The pool starts with this many rows for each column, and for 32 more. Twice the columns is where overlap sets in.
POOLED = 4


class Trial(NamedTuple):
    """What some of the columns do by themselves."""

    separates: bool | None  # as all the columns do; None if that could be proved neither way
    w: Floats | None = None  # with a weight for every column of the data
    perfect: int = 0


class Blame(NamedTuple):
    features: Indices
    perfect: int  # how many rows they predict perfectly
    is_minimal: bool


class Trials:
    """Tries sets of columns on a pool of rows that is enough to decide for all of them."""

    def __init__(self, problem: Problem, proof: Proof, finding: Finding, clock: Clock) -> None:
        assert proof.w is not None
        self._problem, self._clock = problem, clock
        self._is_complete = proof.witness is None
        if proof.witness is None:
            self._fill(self._nearest(proof.w, proof.b))
        else:  # the witness spans the other tied rows in any columns, so those add nothing
            self._fill(np.sort(np.append(proof.witness.indices, finding.perfect)))

    def __call__(self, features: Indices) -> Trial:
        if not len(features):
            return Trial(False)
        return self._completely(features) if self._is_complete else self._at_all(features)

    def spreads(self) -> Floats:
        rows = problem_of(self._points, self._problem.y[self._pool], False).rows
        shares = np.full(len(self._pool), 1 / len(self._pool))
        return rows.deviations(shares, rows.weighted_sum(shares) * self._problem.formulation.intercept)

    def _at_all(self, features: Indices) -> Trial:
        proof, finding = decide(self._on(features), self._clock)
        if finding.separation is Separation.UNDECIDED:
            return Trial(None)
        return Trial(False) if proof.w is None else Trial(True, self._widened(proof.w, features), len(finding.perfect))

    def _completely(self, features: Indices) -> Trial:
        """An overlap in the pool holds for all the rows. A separator is checked, and the pool grows if it fails."""
        while result := separate(self._on(features), self._clock):
            assert result.w is not None
            w, b, count = self._widened(result.w, features), result.b or 0.0, len(self._problem.y)
            if len(self._pool) == count or lower_bound(self._problem, w, b).separates:
                return Trial(True, w, count)
            pool = np.union1d(self._pool, self._nearest(w, b))
            self._fill(pool if len(pool) > len(self._pool) else np.arange(count))
        return Trial(False if result.status is Status.NOT_SEPARABLE else None)

    def _nearest(self, w: Floats, b: float) -> Indices:
        """The rows of each class that score least."""
        y, count = self._problem.y, POOLED * (int(np.count_nonzero(w)) + 32) // 2
        scores = y * (self._problem.rows.dot(w) + b)
        classes = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
        return np.sort(np.concatenate([indices[lowest(scores[indices], count)] for indices in classes]))

    def _fill(self, pool: Indices) -> None:
        self._pool, self._points = pool, self._problem.rows.take(pool)

    def _on(self, features: Indices) -> Problem:
        points = self._points[:, features]
        points = np.ascontiguousarray(points) if isinstance(points, np.ndarray) else points
        return problem_of(points, self._problem.y[self._pool], self._problem.formulation.intercept)

    def _widened(self, w: Floats, features: Indices) -> Floats:
        whole = np.zeros(self._problem.rows.shape[1])
        whole[features] = w
        return whole


def narrowing(trials: Trials, w: Floats, perfect: int) -> Iterator[Blame]:
    """Ever smaller sets that separate, from the columns of `w`, which predicts so many rows perfectly."""
    spreads, is_needed, is_proved = trials.spreads(), np.zeros(len(w), bool), True
    features = np.flatnonzero(w)
    step = len(features)
    while len(doubtful := features[~is_needed[features]]):
        yield Blame(features, perfect, False)
        step = max(min(step, len(doubtful) // 2), 1)
        dropped = doubtful[np.argsort(np.abs(w[doubtful]) * spreads[doubtful], kind="stable")[:step]]
        trial = trials(np.setdiff1d(features, dropped, assume_unique=True))
        if trial.w is not None:
            w, perfect, features, step = trial.w, trial.perfect, np.flatnonzero(trial.w), 2 * step
        elif step == 1:
            is_needed[dropped], is_proved = True, is_proved and trial.separates is False
        else:
            step //= 4
    yield Blame(features, perfect, is_proved)
