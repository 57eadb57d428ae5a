"""The race between `refine` and the fastest peer.

The peers run under a referee, a separate process that never solves with hyperrefine and forks once for each attempt.
So no peer inherits our threads or our limit on BLAS, and our own process is never forked, which would make it fault
on every page that it next writes. One side always sleeps while the other is timed.
"""

import functools
import math
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import hyperrefine
from benchmarks.fresh import first_call
from benchmarks.harness import milliseconds, stopwatch, timed, timed_within, times

# A peer's margin or objective must be within this share of the certified one.
ACCURACY = 1e-5
# A peer's first call may take this many times the steady time of the fastest so far.
PATIENCE = 1.2
# A peer is at a floor, as a penalised intercept sets, when three settings' errors differ by under this share.
PLATEAU = 0.02
# Our own solve is stopped after these seconds, and then counts as unfinished.
TIME_LIMIT = 30.0
HARD_PEERS = ("DAQP", "intelex SVC", "Gram SVC", "SVC", "PIQP", "LinearSVC", "LinearSVC (3)", "nnls")
HARD_PEERS += ("ReHLine (3)", "LIBLINEAR")
COLUMNS = ("Shape", "`refine`, ms", "First call, ms", "Fastest peer, ms", "Lead")


class Winner(NamedTuple):
    """The fastest peer. If none was accurate in time, the name is None and the seconds are the limit."""

    name: str | None
    seconds: float

    def __str__(self):
        return f"{self.name} {milliseconds(self.seconds)}" if self.name else f"none in {milliseconds(self.seconds)}"


class Run(NamedTuple):
    """One of our solves."""

    seconds: float
    result: hyperrefine.Result
    is_proved: bool

    def __str__(self):
        return milliseconds(self.seconds) + ("" if self.is_proved else f" (unfinished, gap {self.result.gap or 1:.0e})")


class Race(NamedTuple):
    shape: tuple[int, int]
    ours: Run
    first_call: float
    peer: Winner

    @property
    def lead(self):
        return self.peer.seconds / self.ours.seconds

    @property
    def cells(self):
        """The cells under COLUMNS."""
        lead = times(self.lead) if self.peer.name else f"over {times(self.lead)}"
        return "{:,} × {:,}".format(*self.shape), self.ours, milliseconds(self.first_call), self.peer, lead


def solve(X, y, **keywords):
    return confirmed(X, y, *timed(lambda: hyperrefine.refine(X, y, time_limit=TIME_LIMIT, **keywords)))


def solve_once(X, y, **keywords):
    return confirmed(X, y, *stopwatch(lambda: hyperrefine.refine(X, y, **keywords)))


def confirmed(X, y, seconds, result):
    """A run, with whether `verify` confirms from the data that it is optimal or that the classes overlap."""
    expect = {"optimal": "optimal", "not_separable": "not-separable"}.get(result.status)
    return Run(seconds, result, bool(expect and hyperrefine.verify(X, y, result, expect=expect, tol=result.tol)))


def race(X, y, names, limit, optimum=None, **keywords):
    """`refine` against these peers, who have `limit` seconds to match `optimum`, or by default our own answer."""
    ours = solve(X, y, **keywords)
    first = first_call(X, y, time_limit=TIME_LIMIT, **keywords)
    best = ours.result if optimum is None else optimum
    return Race(X.shape, ours, first, fastest(X, y, keywords.get("C"), best.w, names, limit))


def all_proved(runs):
    """The target without which no lead means anything."""
    unfinished = sum(not run.is_proved for run in runs)
    return "Solves that `verify` does not confirm", 0, unfinished, unfinished == 0


def fastest(X, y, C, optimum, names, limit):
    """The fastest of these peers to come within ACCURACY of the w `optimum`, or with no optimum just to return."""
    return _referee().submit(_fastest, X, y, C, optimum, names, limit).result()


@functools.cache
def _referee():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _keep_out_of_tables)


def _keep_out_of_tables():
    """Whatever a peer prints goes to standard error, since standard output is the page."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _fastest(X, y, C, optimum, names, limit):
    from benchmarks import peers

    task, winner = peers.Task.of(X, y, C), Winner(None, limit)
    best = None if optimum is None else task.quality(optimum[task.columns])

    def error_of(w):
        return 0.0 if best is None else 1 - task.quality(w) / best

    for name in dict.fromkeys(names):
        seconds = _seconds_to_accuracy(peers.PEERS[name](task), error_of, winner.seconds)
        if seconds < winner.seconds:
            winner = Winner(name, seconds)
    return winner


def _seconds_to_accuracy(attempts, error_of, limit):
    errors = []
    for attempt in attempts:
        seconds, error = timed_within(attempt, PATIENCE * limit, error_of, lambda error: error <= ACCURACY)
        if error is None:
            break
        if error <= ACCURACY:
            return seconds
        errors = [*errors[-2:], error]
        if len(errors) == 3 and max(errors) < (1 + PLATEAU) * min(errors):
            break
    return math.inf
