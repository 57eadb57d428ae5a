"""`feasible`, `refine`, `solve-direct` and `tune`."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import typer

from hyperrefine.api.provenance import Origin
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening, read_result
from hyperrefine.cli.options import Shared
from hyperrefine.cli.process import INTERRUPTED
from hyperrefine.cli.progress import Listener, watching
from hyperrefine.cli.run import introduce
from hyperrefine.engine.settings import Progress
from hyperrefine.errors import InputError, NoWorkersError
from hyperrefine.formats.result_file import as_result
from hyperrefine.formats.source import Source
from hyperrefine.margins import margin_of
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
    earlier = None if init is None else as_result(read_result(Source(init), shared))
    with opening(Source(data), shared, earlier, quiet=quiet, starting=True) as opened:
        dataset, formulation = opened.dataset, opened.formulation
        for path in (output, trace):
            outputs.protect(path, *dataset.other_files)
        classes = earlier.classes or earlier.labels if earlier is not None and opened.origin is Origin.SAME else None
        problem = dataset.problem(classes, intercept=formulation.intercept, joint=formulation.joint)
        start: dict[str, Any] = {} if earlier is None else {"init": opened.match(earlier, problem).result}
        introduce(opened, problem, quiet)

        saver = outputs.Saver(output, init, data, trace, *dataset.other_files)
        latest, interrupted = Result(**problem.naming, formulation=formulation), False

        def remember(step: Progress) -> None:
            nonlocal latest
            if step.w is not None:
                latest = replace(latest, w=step.w, b=step.b, iterations=step.iteration)
                saver.keep(lambda: replace(latest, data=dataset.record))

        listeners: list[Listener] = [remember] if saver.checkpoint or shared.scheduler else []
        with (
            watching(trace, quiet, listeners, start.get("init"), margin_of(formulation)) as watcher,
            redirect_stdout(io.StringIO()),  # OSQP prints even when it is told not to
        ):
            try:
                result = solve(problem, callback=watcher.callback, **formulation.given(), **start)
            except Interrupted as stop:
                result, interrupted = stop.result, True
            # In these two cases no certificate could be computed.
            except NoWorkersError:
                result = latest.unproved("the time limit while the cluster had no workers")
            except KeyboardInterrupt:
                if latest.w is None:
                    raise
                result, interrupted = latest.unproved("Ctrl-C"), True
        seconds = watcher.seconds
        dataset.check_unchanged()
        saver.finish(replace(result, data=dataset.record), earlier, is_stopped="stopped" in result.solver)
        messages.say(*result.notes)
        if not quiet:
            messages.say(*messages.summary(result, problem, seconds))
    raise typer.Exit(INTERRUPTED if interrupted else outputs.exit_code(result))
