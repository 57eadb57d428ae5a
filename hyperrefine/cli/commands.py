"""The four commands."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

import hyperrefine
from hyperrefine.certificate import DEFAULT_TOL
from hyperrefine.cli.options import Data, Output, Quiet, TimeLimit, Tol, Trace, with_reading_options
from hyperrefine.cli.running import run_solver, run_verify
from hyperrefine.formats.reading import ReadOptions

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Method = StrEnum("Method", ["block", "paper"])
FeasibleSolver = StrEnum("FeasibleSolver", ["native", "clarabel"])
LocalSolver = StrEnum("LocalSolver", ["native", "osqp", "clarabel"])
DirectSolver = StrEnum("DirectSolver", ["clarabel", "osqp"])
Expectation = StrEnum("Expectation", ["separating", "optimal", "not-separable"])


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hyperrefine {hyperrefine.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the maximum-margin hyperplane of a labelled dataset, or prove that none exists.

    Exit codes: 0 done, 1 not separable or not verified, 2 bad input, 3 unfinished, 130 interrupted.
    """


@app.command(epilog="Example: hyperrefine feasible data.npz -o start.json")
@with_reading_options
def feasible(
    data: Data,
    reading: ReadOptions,
    output: Output = None,
    solver: Annotated[
        FeasibleSolver, Option(help="clarabel is the paper's Minimize(0), through CVXPY.")
    ] = FeasibleSolver.native,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Find any separating hyperplane, or a point in both classes' hulls as proof that none exists."""
    solve = partial(hyperrefine.feasible, solver=solver.value, time_limit=time_limit)
    run_solver(solve, data, reading, output=output, trace=trace, quiet=quiet)


@app.command(epilog="Example: hyperrefine refine mnist.npz --split train --classes 4 6 -o best.json")
@with_reading_options
def refine(
    data: Data,
    reading: ReadOptions,
    output: Output = None,
    init: Annotated[
        str | None, Option(metavar="FILE", help="Start from this result or hyperplane; - for standard input.")
    ] = None,
    method: Annotated[
        Method, Option(help="block admits many rows a step; paper is Algorithm 1, step for step.")
    ] = Method.block,
    solver: Annotated[
        LocalSolver, Option(help="What solves the local problems of --method paper.")
    ] = LocalSolver.native,
    tol: Tol = DEFAULT_TOL,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Find the maximum-margin hyperplane, with the proof that it is."""
    solve = partial(hyperrefine.refine, method=method.value, solver=solver.value, tol=tol, time_limit=time_limit)
    run_solver(solve, data, reading, init=init, output=output, trace=trace, quiet=quiet)


@app.command(epilog="Example: hyperrefine solve-direct data.csv --solver osqp --raw")
@with_reading_options
def solve_direct(
    data: Data,
    reading: ReadOptions,
    output: Output = None,
    solver: Annotated[DirectSolver, Option(help="The solver that CVXPY calls.")] = DirectSolver.clarabel,
    raw: Annotated[bool, Option("--raw", help="Keep the solver's answer as it came, even if it misses --tol.")] = False,
    tol: Tol = DEFAULT_TOL,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Hand the whole problem to a general solver, and finish its answer if that falls short."""
    solve = partial(hyperrefine.solve_direct, solver=solver.value, raw=raw, tol=tol, time_limit=time_limit)
    run_solver(solve, data, reading, output=output, trace=trace, quiet=quiet)


@app.command(epilog="Example: hyperrefine refine data.csv | hyperrefine verify")
@with_reading_options
def verify(
    reading: ReadOptions,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="The data; by default the file that the result records.")
    ] = None,
    result: Annotated[
        str | None,
        Argument(metavar="[RESULT]", help="A result or a bare hyperplane; by default standard input."),
    ] = None,
    output: Output = None,
    expect: Annotated[
        Expectation | None,
        Option(help="What must hold for exit 0. By default separating for a result of that status, else optimal."),
    ] = None,
    tol: Tol = DEFAULT_TOL,
    exact: Annotated[
        bool, Option("--exact", help="Compute the separation and both bounds in exact arithmetic.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Check a hyperplane from any source against the data, trusting no figure in its file."""
    check = partial(hyperrefine.verify, expect=expect and expect.value, tol=tol, exact=exact)
    run_verify(check, data, result, reading, output=output, quiet=quiet)
