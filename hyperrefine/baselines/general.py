"""The problem as the paper writes it for CVXPY, on the data as given."""

import contextlib
import io
import math
import threading
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices

# Interior-point solvers leave no multiplier at zero. Those under this share of the largest are dropped.
NEGLIGIBLE = 1e-9


class Answer(NamedTuple):
    """What a solver returned. None of it is checked yet."""

    verdict: str
    w: Floats | None = None
    b: float | None = None
    multipliers: Floats | None = None
    iterations: int = 0


def solve(problem: Problem, indices: Indices, solver: str, clock: Clock, *, any_separator: bool = False) -> Answer:
    """Hand these rows to "clarabel" or "osqp". `any_separator` drops the objective."""
    import cvxpy as cp

    w, b = cp.Variable(problem.rows.shape[1]), cp.Variable() if problem.formulation.intercept else cp.Constant(0.0)
    objective = cp.sum_squares(w if problem.scale is None else cp.multiply(problem.scale, w))
    scores = cp.multiply(problem.y[indices].astype(np.float64), problem.rows.take(indices) @ w + b)
    if problem.costs is not None:
        slack = cp.Variable(len(indices), nonneg=True)
        objective, scores = objective + 2 * problem.costs[indices] @ slack, scores + slack
    constraint = scores >= 1
    program = cp.Problem(cp.Minimize(0 if any_separator else objective), [constraint])
    options = {"time_limit": max(clock.remaining, 1e-6)} if math.isfinite(clock.remaining) else {}
    # OSQP prints even when told not to, and it handles Ctrl-C itself, saying so only there.
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()) as printed:
        _interruptibly(lambda: program.solve(solver=solver.upper(), **options), (cp.SolverError, ValueError))
    if "interrupted" in printed.getvalue():
        raise KeyboardInterrupt
    if program.status is None:
        return Answer("failed")

    answer = Answer(program.status, iterations=program.solver_stats.num_iters or 0)
    if _usable(w.value) and np.isfinite(b.value):
        answer = answer._replace(w=w.value, b=float(b.value))
    if not any_separator and _usable(duals := constraint.dual_value):
        # The objective is ‖w‖², not ½‖w‖².
        answer = answer._replace(multipliers=np.where(duals > NEGLIGIBLE * np.abs(duals).max(), duals / 2, 0.0))
    return answer


def _interruptibly(work: Callable[[], object], expected: tuple[type[Exception], ...]) -> None:
    """Work in another thread, since Python sees no Ctrl-C until Clarabel returns. Expected errors are dropped."""
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            work()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    if errors and not isinstance(errors[0], expected):
        raise errors[0]


def _usable(values: Floats | None) -> bool:
    return values is not None and bool(np.isfinite(values).all() and np.any(values))
