"""The commands and their own options. A command that does not just solve imports its work when it runs."""

import copy
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hyperrefine
from hyperrefine.api.defaults import DEFAULT_FEATURES, DEFAULT_FOLDS, DEFAULT_GRID, DEFAULT_SUSPECTS
from hyperrefine.cli.options import Data, Output, Quiet, Shared, TimeLimit, Tol, Trace, with_shared_options
from hyperrefine.cli.reading_options import split_list
from hyperrefine.cli.run.solving import run_solver
from hyperrefine.errors import InputError
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.result import DEFAULT_TOL

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

Method = StrEnum("Method", ["block", "paper"])
FeasibleSolver = StrEnum("FeasibleSolver", ["native", "clarabel"])
LocalSolver = StrEnum("LocalSolver", ["native", "osqp", "clarabel"])
DirectSolver = StrEnum("DirectSolver", ["clarabel", "osqp", "pegasos"])
Expectation = StrEnum("Expectation", ["separating", "optimal", "not-separable", "decided"])

RecordedData = Annotated[
    str | None, Argument(metavar="[DATA]", help="The data; by default the file that the result records.")
]
PipedResult = Annotated[
    str | None,
    Argument(metavar="[RESULT]", help="A result, the output of pairs or a bare hyperplane; by default standard input."),
]


def app_for(arguments: list[str]) -> typer.Typer:
    """The app with only the command that the arguments name, if they name one.

    Typer builds the options of every command on each run, which takes longer than reading and solving a small file.
    """
    named = [
        command
        for command in app.registered_commands
        if command.callback and [command.callback.__name__.replace("_", "-")] == arguments[:1]
    ]
    narrowed = copy.copy(app)
    narrowed.registered_commands = named or app.registered_commands
    return narrowed


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"hyperrefine {line}" for line in lines)])


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hyperrefine {hyperrefine.__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("refine data.csv -o h.json", "verify data.csv h.json", "predict new.csv h.json"))
def root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fit exact linear SVMs, with a proof of the optimum or of an overlap. Start with refine, which fits a model.

    Exit codes: 0 done, 1 not separable or not verified, 2 bad input, 3 unfinished, 130 interrupted.
    """


@app.command(epilog=_examples("feasible data.npz -o start.json", "feasible data.csv --no-intercept"))
@with_shared_options("C", "loss", "class_weight")
def feasible(
    data: Data,
    shared: Shared,
    output: Output = None,
    solver: Annotated[
        FeasibleSolver, Option(help="clarabel hands the problem to Clarabel through CVXPY, for comparison.")
    ] = FeasibleSolver.native,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Find any separating hyperplane, or a point in both classes' hulls as proof that none exists."""
    solve = partial(hyperrefine.feasible, solver=solver.value, time_limit=time_limit)
    run_solver(solve, data, shared, output=output, trace=trace, quiet=quiet)


@app.command(
    epilog=_examples("refine mnist.npz --split train --classes 4 6 -o best.json", "refine data.csv -C 1 --standardize")
)
@with_shared_options()
def refine(
    data: Data,
    shared: Shared,
    output: Output = None,
    init: Annotated[
        str | None, Option(metavar="FILE", help="Start from this result or hyperplane; - for standard input.")
    ] = None,
    method: Annotated[
        Method, Option(help="block takes in many rows at each step; paper is the paper's Algorithm 1.")
    ] = Method.block,
    solver: Annotated[
        LocalSolver, Option(help="What solves the local problems of --method paper.")
    ] = LocalSolver.native,
    tol: Tol = DEFAULT_TOL,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Fit the maximum-margin hyperplane, or with -C the soft margin, and prove that it is optimal."""
    solve = partial(hyperrefine.refine, method=method.value, solver=solver.value, tol=tol, time_limit=time_limit)
    run_solver(solve, data, shared, init=init, output=output, trace=trace, quiet=quiet)


@app.command(
    epilog=_examples(
        "solve-direct data.csv --solver osqp --raw", "solve-direct data.csv -C 1 --solver pegasos --seed 3"
    )
)
@with_shared_options("joint", "memory", "scheduler")
def solve_direct(
    data: Data,
    shared: Shared,
    output: Output = None,
    solver: Annotated[
        DirectSolver, Option(help="A solver that CVXPY calls, or the stochastic Pegasos, which needs -C.")
    ] = DirectSolver.clarabel,
    raw: Annotated[bool, Option("--raw", help="Keep the solver's answer as it came, even if it misses --tol.")] = False,
    epochs: Annotated[int | None, Option(help="How many passes Pegasos makes over the data. Default: 25.")] = None,
    seed: Annotated[int | None, Option(help="The seed of Pegasos's draws. Default: 0.")] = None,
    tol: Tol = DEFAULT_TOL,
    time_limit: TimeLimit = None,
    trace: Trace = None,
    quiet: Quiet = False,
) -> None:
    """Hand the whole problem to another solver, for comparison."""
    solve = partial(
        hyperrefine.solve_direct, solver=solver.value, raw=raw, epochs=epochs, seed=seed, tol=tol, time_limit=time_limit
    )
    run_solver(solve, data, shared, output=output, trace=trace, quiet=quiet)


@app.command(epilog=_examples("diagnose data.csv --label died", "diagnose data.csv | hyperrefine verify"))
@with_shared_options(*(name for name in Formulation._fields if name != "intercept"))
def diagnose(
    data: Data, shared: Shared, output: Output = None, time_limit: TimeLimit = None, quiet: Quiet = False
) -> None:
    """Say whether a logistic regression has a finite estimate, and if not, which columns separate the classes."""
    from hyperrefine.cli.run.diagnosing import run_diagnose

    run_diagnose(partial(hyperrefine.diagnose, time_limit=time_limit), data, shared, output=output, quiet=quiet)


@app.command(epilog=_examples("refine data.csv | hyperrefine verify", "verify data.csv svc.json -C 1 --tol 1e-4"))
@with_shared_options()
def verify(
    shared: Shared,
    data: RecordedData = None,
    result: PipedResult = None,
    output: Output = None,
    optimum: Annotated[
        str | None,
        Option(metavar="FILE", help="An earlier result for this problem. If its proof holds, nothing is solved."),
    ] = None,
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
    """Check a hyperplane from any source, or a list of them, against the data, trusting no figure in its file."""
    from hyperrefine.cli.run.checking import run_verify

    check = partial(hyperrefine.verify, expect=expect and expect.value, tol=tol, exact=exact)
    run_verify(check, data, result, shared, optimum=optimum, output=output, quiet=quiet)


@app.command(epilog=_examples("predict new.csv h.json", "predict new.csv h.json --table -o predictions.csv"))
@with_shared_options(*Formulation._fields)
def predict(
    data: Data,
    shared: Shared,
    result: Annotated[
        str,
        Argument(metavar="[RESULT]", help="A result, the output of pairs or a bare hyperplane; - for standard input."),
    ] = "-",
    output: Output = None,
    scores: Annotated[bool, Option("--scores", help="Write w·x + b in place of each label.")] = False,
    distances: Annotated[bool, Option("--distances", help="Write the signed distance in place of each label.")] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Write the probabilities that tune --probabilities fitted.")
    ] = False,
    table: Annotated[
        bool, Option("--table", help="Write CSV: each row's identifier, label, score, and any probability.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Write one label for each row, in order, and the accuracy if the file has labels."""
    from hyperrefine.cli.run.predicting import run_predict

    flags = {"scores": scores, "distances": distances, "probabilities": probabilities, "table": table}
    kind, *others = [name for name, is_given in flags.items() if is_given] or ["labels"]
    if others:
        raise InputError(f"give --{kind} or --{others[0]}, not both")
    run_predict(data, result, shared, kind=kind, output=output, quiet=quiet)


@app.command(epilog=_examples("report test.csv h.json -o report.html", "report train.csv h.json --shuffles 99"))
@with_shared_options(*Formulation._fields)
def report(
    shared: Shared,
    data: RecordedData = None,
    result: PipedResult = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Write JSON here, or a page if the name ends in .html.",
        ),
    ] = None,
    features: Annotated[
        int, Option(metavar="N", help="How many of the weightiest features to list.")
    ] = DEFAULT_FEATURES,
    suspects: Annotated[
        int, Option(metavar="N", help="The most rows to list as mislabelled; 0 skips the search.")
    ] = DEFAULT_SUSPECTS,
    shuffles: Annotated[
        int, Option(metavar="N", help="Compare a hard margin with those of N shuffled labellings.")
    ] = 0,
    seed: Annotated[int, Option(help="The seed of the shuffles, and of the folds that find suspects.")] = 0,
    quiet: Quiet = False,
) -> None:
    """Say how good a model is on labelled rows, what it weighs, and which rows look mislabelled."""
    from hyperrefine.cli.run.reporting import run_report

    wanted = {"features": features, "suspects": suspects, "shuffles": shuffles, "seed": seed}
    run_report(data, result, shared, wanted, output=output, quiet=quiet)


@app.command(epilog=_examples("tune data.csv --standardize -o h.json", "tune data.csv --score f1 --probabilities"))
@with_shared_options("C")
def tune(
    data: Data,
    shared: Shared,
    output: Output = None,
    grid: Annotated[
        list[str] | None,
        Option(metavar="C,C", help="The values to try. Default: 0.001, 0.01 and so on to 1000."),
    ] = None,
    folds: Annotated[int, Option(help="The number of stratified folds.")] = DEFAULT_FOLDS,
    seed: Annotated[int, Option(help="The seed of the shuffle into folds.")] = 0,
    score: Annotated[
        str, Option(metavar="NAME", help="accuracy, balanced-accuracy, f1, auc or average-precision.")
    ] = "accuracy",
    probabilities: Annotated[
        bool, Option("--probabilities", help="Fit Platt's scaling to the held-out scores, for predict.")
    ] = False,
    one_vs_rest: Annotated[
        bool, Option("--one-vs-rest", help="Fit each class against the rest, and not every pair.")
    ] = False,
    among: Annotated[list[str] | None, Option(metavar="A,B,C", help="Use only these classes.")] = None,
    tol: Tol = DEFAULT_TOL,
    quiet: Quiet = False,
) -> None:
    """Choose C by cross-validation, then solve the soft margin on all rows, for any number of classes."""
    from hyperrefine.cli.run.tuning import run_tune

    try:
        values = list(map(float, split_list(grid) or DEFAULT_GRID))
    except ValueError:
        raise InputError("--grid takes numbers with commas between them, as in 0.1,1,10") from None
    run_tune(
        partial(
            hyperrefine.tune, grid=values, folds=folds, seed=seed, score=score, probabilities=probabilities, tol=tol
        ),
        data,
        shared,
        among=split_list(among),
        one_vs_rest=one_vs_rest,
        output=output,
        quiet=quiet,
    )


@app.command(epilog=_examples("pairs mnist.npz --split train -o pairs.json", "pairs data.csv --one-vs-rest -C 1"))
@with_shared_options("joint")
def pairs(
    data: Data,
    shared: Shared,
    output: Output = None,
    one_vs_rest: Annotated[
        bool | None, Option("--one-vs-rest/--one-vs-one", help="Each class against the rest, or every pair.")
    ] = None,
    among: Annotated[list[str] | None, Option(metavar="A,B,C", help="Use only these classes.")] = None,
    init: Annotated[str | None, Option(metavar="FILE", help="Start from this earlier output, finished or not.")] = None,
    tol: Tol = DEFAULT_TOL,
    time_limit: TimeLimit = None,
    quiet: Quiet = False,
) -> None:
    """Solve every pair of classes, and show their margins as a matrix."""
    from hyperrefine.cli.run.pairs import run_pairs  # brings in Rich

    solve = partial(hyperrefine.pairs, tol=tol, time_limit=time_limit)
    run_pairs(
        solve, data, shared, init=init, among=split_list(among), one_vs_rest=one_vs_rest, output=output, quiet=quiet
    )


@app.command(
    epilog=_examples(
        "plot data.csv h.json -o margin.png", "plot --trace steps.jsonl -o steps.svg", "plot pairs.json -o heat.pdf"
    )
)
@with_shared_options(*Formulation._fields)
def plot(
    shared: Shared,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", readable=False, help="The picture: .png, .svg or .pdf.")
    ],
    data: RecordedData = None,
    result: PipedResult = None,
    trace: Annotated[str | None, Option(metavar="FILE", help="Draw the progress that --trace recorded.")] = None,
    quiet: Quiet = False,
) -> None:
    """Draw a hyperplane, a proof of overlap, the course of a run, or the margins from pairs."""
    from hyperrefine.cli.run.plotting import run_plot  # brings in Matplotlib

    run_plot(data, result, shared, trace=trace, output=output, quiet=quiet)
