"""`feasible`, `refine`, `solve-direct` and `tune`."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import typer

from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening, read_result
from hyperrefine.cli.matching import match
from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting, watching
from hyperrefine.cli.run import introduce
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import as_result, dumps
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Interrupted, Result


def run_solver(
    solve: Callable[..., Result],
    data: str,
    shared: Shared,
    *,
    init: str | None = None,
    output: Path | None,
    trace: Path | None,
    quiet: bool,
) -> NoReturn:
    check_streams(data, shared.reading.labels, init)
    output = outputs.checked(output, data, shared.reading.labels)  # it may replace --init, which is how a run resumes
    if trace and not outputs.checked(trace, data, shared.reading.labels, init, output):
        raise InputError("--trace needs a file, since standard output carries the result")
    earlier = None if init is None else as_result(read_result(Source(init)))
    with opening(Source(data), shared, earlier, quiet=quiet) as opened:
        dataset, formulation = opened.dataset, opened.formulation
        for path in (output, trace):
            outputs.protect(path, *dataset.other_files)
        problem = dataset.problem(
            earlier.labels if earlier and opened.same_file else None, intercept=formulation.intercept
        )
        start: dict[str, Any] = {} if earlier is None else {"init": match(opened, earlier, problem).result}
        introduce(opened, problem, quiet)

        about = Result(labels=problem.labels, formulation=formulation, data=dataset.record)
        checkpoint = outputs.Checkpoint(output, about, data, trace, *dataset.other_files)
        interrupted = False
        with watching(
            trace, quiet, checkpoint.listeners, start.get("init"), is_soft=formulation.C is not None
        ) as watcher:
            try:
                result = solve(problem, callback=watcher.callback, **formulation.given(), **start)
            except Interrupted as stop:
                result, interrupted = stop.result, True
        seconds = watcher.seconds
        dataset.check_unchanged()
        outputs.write(dumps(replace(result, data=dataset.record)), output)
        checkpoint.remove(init)
        messages.say(*result.notes)
        if not quiet:
            messages.say(*messages.summary(result, problem, seconds))
    raise typer.Exit(outputs.INTERRUPTED if interrupted else outputs.exit_code(result))


def run_tune(tune: Callable[..., Result], data: str, shared: Shared, *, output: Path | None, quiet: bool) -> NoReturn:
    check_streams(data, shared.reading.labels)
    output = outputs.checked(output, data, shared.reading.labels)
    with opening(Source(data), shared._replace(posing={}), None, quiet=quiet) as opened:
        outputs.protect(output, *opened.dataset.other_files)
        problem = opened.dataset.problem(intercept=shared.posing.get("intercept", True))
        introduce(opened, problem, quiet)
        start = time.perf_counter()
        with counting("fits") as count:
            result = tune(problem, callback=None if quiet else count, **shared.posing)
        outputs.write(dumps(replace(result, data=opened.dataset.record)), output)
        messages.say(*result.notes)
        if not quiet:
            messages.say(*messages.tuning(result), *messages.summary(result, problem, time.perf_counter() - start))
    raise typer.Exit(outputs.exit_code(result))
