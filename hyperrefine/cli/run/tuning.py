"""`tune`."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import typer

from hyperrefine.api.predict import classes_of
from hyperrefine.api.scores import spelled_out
from hyperrefine.api.tune import is_two_classes
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening
from hyperrefine.cli.options import Shared
from hyperrefine.cli.process import INTERRUPTED
from hyperrefine.cli.progress import counting
from hyperrefine.cli.run import introduce
from hyperrefine.errors import InputError
from hyperrefine.formats.source import Source
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.result import Interrupted, Pairs, Result


def run_tune(
    tune: Callable[..., Result | Pairs],
    data: str,
    shared: Shared,
    *,
    among: list[str] | None,
    one_vs_rest: bool,
    output: Path | None,
    quiet: bool,
) -> NoReturn:
    if among and shared.reading.classes:
        raise InputError("give --among or --classes, not both")
    check_streams(data, shared.reading.labels)
    output = outputs.checked(output, data, shared.reading.labels)
    reading = shared.reading._replace(classes=among or shared.reading.classes)
    with opening(Source(data), shared._replace(reading=reading, posing={}), None, quiet=quiet) as opened:
        dataset, problem, posed = opened.dataset, None, Formulation(**shared.posing)
        outputs.protect(output, *dataset.other_files)
        assert dataset.y is not None
        given: dict[str, Any]
        if posed.joint or is_two_classes(dataset.y, reading.classes, one_vs_rest):
            given = {"X": (problem := dataset.problem(intercept=posed.intercept, joint=posed.joint))}
        else:
            given = {"X": dataset.rows, "y": dataset.y, "classes": reading.classes, "sample_weight": dataset.weights}
        introduce(opened, problem, quiet)
        if problem is None and not (quiet or one_vs_rest or among):
            messages.say(
                "There are more than two labels, so each pair is solved, as by the command pairs. "
                "Choose two with --classes NEG POS, or solve all as one problem with --joint."
            )
        start, interrupted = time.perf_counter(), False
        with counting("fits") as count:
            try:
                model = tune(**given, one_vs_rest=one_vs_rest, callback=None if quiet else count, **shared.posing)
            except Interrupted as stop:
                if not stop.result.solver["tuning"]["table"]:  # there is nothing to replace an older output with
                    raise
                model, interrupted = stop.result, True
        seconds = time.perf_counter() - start
        dataset.check_unchanged()
        if isinstance(model, Pairs):
            from hyperrefine.cli.run.pairs import recorded  # brings in Rich

            model, results, summary = recorded(model, opened), model.pairs, messages.pairs_summary(model, seconds)
        else:
            assert problem is not None
            model, results = replace(model, data=dataset.record), (model,)
            summary = messages.summary(results[0], problem, seconds)
        outputs.Saver(output, None).finish(model, None, is_stopped=interrupted)
        messages.say(*([] if quiet else _table(model)), *model.notes, *([] if quiet else summary))
    raise typer.Exit(INTERRUPTED if interrupted else outputs.exit_code(*results))


def _table(model: Result | Pairs) -> list[str]:
    tuning = model.solver["tuning"]
    width = max(len(score := spelled_out(tuning["score"])) + 1, 9)
    lines = [f"{'C':>10} {score:>{width}} {'deviation':>10} {'support vectors':>16}"]
    for row in tuning["table"]:
        figures = f"{row['C']:>10g} {row['score']:>{width}.4f} {row['deviation']:>10.4f} {row['support']:>16,.0f}"
        lines.append(figures + "  chosen" * (row["C"] == model.formulation.C))
    if len(classes := classes_of(model)) == 2 and "accuracy" not in score:
        lines.append(f"The {score} is that of the positive class, {classes[1]!r}. --classes NEG POS chooses it.")
    return lines
