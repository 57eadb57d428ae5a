"""`diagnose`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import typer

from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening
from hyperrefine.cli.options import Shared
from hyperrefine.cli.process import INTERRUPTED
from hyperrefine.cli.run import introduce
from hyperrefine.formats.result_file import dumps
from hyperrefine.formats.source import Source
from hyperrefine.model.diagnosis import Diagnosis, Separation
from hyperrefine.model.result import Interrupted, Status


def run_diagnose(
    diagnose: Callable[..., Diagnosis], data: str, shared: Shared, *, output: Path | None, quiet: bool
) -> NoReturn:
    check_streams(data, shared.reading.labels)
    output = outputs.checked(output, data, shared.reading.labels)
    with opening(Source(data), shared, None, quiet=quiet) as opened:
        dataset, intercept = opened.dataset, opened.formulation.intercept
        outputs.protect(output, *dataset.other_files)
        problem = dataset.problem(intercept=intercept)
        introduce(opened, problem, quiet)
        try:
            diagnosis = diagnose(problem, intercept=intercept)
            code = outputs.EXIT_CODES[Status.UNDECIDED] if diagnosis.separation is Separation.UNDECIDED else 0
        except Interrupted as stop:
            if stop.result.separation is Separation.UNDECIDED:  # there is nothing to replace an older output with
                raise
            diagnosis, code = stop.result, INTERRUPTED
        dataset.check_unchanged()
        text = dumps(replace(diagnosis, data=dataset.record))
    outputs.write(text, output)
    if not quiet:
        messages.say(*diagnosis.explanation)
    raise typer.Exit(code)
