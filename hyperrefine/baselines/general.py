"""The problem as the paper writes it for CVXPY, on the data as given.

CVXPY compiles the problem and reads the answer back, with its default settings for each solver. The solvers are called
from here, because `Problem.solve` can be neither watched nor stopped, and warns of what the certificate judges anyway.
"""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.settings import Callback, Progress
from hyperrefine.margins import margin_of
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import allowed

# Interior-point solvers leave no multiplier at zero. Those under this share of the largest are dropped.
NEGLIGIBLE = 1e-9
OSQP_SETTINGS = {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iter": 10_000, "polishing": True, "verbose": False}
# A wait is cut into pieces of this many seconds, because on Windows Ctrl-C does not end one.
POLL_SECONDS = 0.1

# OSQP replaces the process's handler of Ctrl-C while it solves. Overlapping solves would leave it replaced for good.
_osqp_lock = threading.Lock()

# A solver calls this from its own thread, with its figures or None, and is told whether to stop.
Ask = Callable[[Any], bool]


class Answer(NamedTuple):
    """What a solver returned. None of it is checked yet."""

    verdict: str
    w: Floats | None = None
    b: float | None = None
    multipliers: Floats | None = None
    iterations: int = 0
    is_stopped: bool = False  # by the callback


def solve(
    problem: Problem,
    indices: Indices,
    solver: str,
    clock: Clock,
    *,
    any_separator: bool = False,
    callback: Callback | None = None,
) -> Answer:
    """Hand these rows to "clarabel" or "osqp". `any_separator` drops the objective.

    Clarabel tells the `callback` of each iteration. OSQP has no way to.
    """
    import cvxpy as cp

    w, b = cp.Variable(problem.rows.shape[1]), cp.Variable() if problem.formulation.intercept else cp.Constant(0.0)
    objective = cp.sum_squares(w if problem.scale is None else cp.multiply(problem.scale, w))
    scores = cp.multiply(problem.y[indices].astype(np.float64), problem.rows.take(indices) @ w + b)
    slack, losses = margin_of(problem.formulation).shortfall_terms(cp, problem, indices)
    if slack is not None:
        objective, scores = objective + 2 * losses, scores + slack
    constraint = scores >= 1
    program = cp.Problem(cp.Minimize(0 if any_separator else objective), [constraint])
    is_stopped = False

    def on_iteration(info: Any) -> bool:
        nonlocal is_stopped
        if callback and info is not None and info.iterations:
            is_stopped = bool(callback(_progress(info, problem, len(indices), clock)))
        return is_stopped or (info is not None and clock.is_up())

    run, threads = _clarabel if solver == "clarabel" else _osqp, allowed()
    try:
        data, chain, inverse = program.get_problem_data(solver.upper(), solver_opts={})
    except (cp.SolverError, ValueError):
        return Answer("failed")
    try:
        raw = _in_own_thread(lambda ask: run(data, max(clock.remaining, 1e-6), threads, ask), on_iteration)
    except _Failed:
        return Answer("failed")
    solution = chain.invert(raw, inverse)
    if solution.status in cp.settings.ERROR:
        return Answer("failed", is_stopped=is_stopped)

    # The objective above is ‖w‖², not ½‖w‖², so the multipliers are halved.
    answer = Answer(solution.status, iterations=solution.attr.get("num_iters") or 0, is_stopped=is_stopped)
    weights, intercept = solution.primal_vars.get(w.id), solution.primal_vars.get(getattr(b, "id", None), 0.0)
    if _usable(weights) and np.isfinite(intercept).all():
        answer = answer._replace(w=np.ravel(weights), b=float(np.ravel(intercept)[0]))
    if not any_separator and _usable(duals := solution.dual_vars.get(constraint.id)):
        duals = np.ravel(duals)
        answer = answer._replace(multipliers=np.where(duals > NEGLIGIBLE * np.abs(duals).max(), duals / 2, 0.0))
    return answer


class _Failed(Exception):
    """The solver refused the problem, as it does when the data overflows."""


def _clarabel(data: dict[str, Any], seconds: float, threads: int, ask: Ask) -> Any:
    import clarabel
    from scipy import sparse

    settings, dims, size = clarabel.DefaultSettings(), data["dims"], len(data["c"])
    settings.verbose, settings.time_limit, settings.max_threads = False, seconds, threads
    quadratic = sparse.triu(data.get("P", sparse.csc_array((size, size)))).tocsc()
    cones = [clarabel.ZeroConeT(dims.zero)] * bool(dims.zero) + [clarabel.NonnegativeConeT(dims.nonneg)]
    solver = clarabel.DefaultSolver(quadratic, data["c"], data["A"], data["b"], cones, settings)
    solver.set_termination_callback(ask)
    raw = solver.solve()
    status = str(raw.status).replace("CallbackTerminated", "MaxIterations")  # CVXPY keeps the iterate for the latter
    fields = {name: getattr(raw, name) for name in ("x", "z", "obj_val", "solve_time", "iterations")}
    return SimpleNamespace(status=status, **fields)


def _osqp(data: dict[str, Any], seconds: float, threads: int, ask: Ask) -> Any:
    import osqp
    from scipy import sparse

    rows = sparse.csc_matrix(sparse.vstack([data["A"], data["F"]]))
    lower = np.concatenate([data["b"], np.full(len(data["G"]), -np.inf)])
    upper = np.concatenate([data["b"], data["G"]])
    solver = osqp.OSQP()
    try:
        limit = {"time_limit": seconds} if np.isfinite(seconds) else {}
        solver.setup(sparse.csc_matrix(data["P"]), data["q"], rows, lower, upper, **OSQP_SETTINGS, **limit)
    except Exception:  # its type differs between releases of OSQP
        raise _Failed from None
    with _osqp_lock:
        if ask(None) or (raw := solver.solve(raise_error=False)).info.status == "interrupted":
            raise KeyboardInterrupt
    return raw


def _progress(info: Any, problem: Problem, rows: int, clock: Clock) -> Progress:
    """An interior iterate is not feasible, so it gives no margin."""
    known = {"objective": info.cost_primal / 2, "dual_objective": info.cost_dual / 2}
    bounds = {name: known[name] for name in margin_of(problem.formulation).bounds if name in known}
    return Progress(info.iterations, None, None, info.gap_rel, rows, None, clock.elapsed, None, None, **bounds)


def _in_own_thread(work: Callable[[Ask], Any], answer: Ask) -> Any:
    """Python sees no Ctrl-C inside a solver, so the solver gets a thread, and its questions are answered in this one.

    After Ctrl-C or an error the solver is told to stop and is waited for, since a thread that is still inside it
    can crash the interpreter as that exits.
    """
    questions, answers, done = SimpleQueue[Any](), SimpleQueue[bool](), object()
    outcome: list[Any] = []

    def ask(figures: Any) -> bool:
        questions.put(figures)
        return answers.get()

    def attempt() -> None:
        try:
            outcome.append(work(ask))
        except BaseException as error:
            outcome.append(error)
        questions.put(done)

    def next_question() -> Any:
        while True:
            try:
                return questions.get(timeout=POLL_SECONDS)
            except Empty:
                continue

    thread = threading.Thread(target=attempt, name="general solver", daemon=True)
    try:
        thread.start()
        while (question := next_question()) is not done:
            answers.put(answer(question))
    finally:
        answers.put(True)
        while thread.is_alive():
            thread.join(POLL_SECONDS)
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]


def _usable(values: Floats | None) -> bool:
    return values is not None and bool(np.isfinite(values).all() and np.any(values))
