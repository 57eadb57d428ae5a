"""`verify`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import typer

from hyperrefine.api.provenance import CHANGED, Matched
from hyperrefine.api.verify import Report
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import Opened, StaleLabelsError, data_and_result, opening, read_saved, recorded_source
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.formats.result_file import dump_document
from hyperrefine.formats.source import Source
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.result import Pairs, Result


def run_verify(
    check: Callable[..., Report],
    data: str | None,
    result: str | None,
    shared: Shared,
    *,
    output: Path | None,
    quiet: bool,
) -> NoReturn:
    source, result_source = data_and_result(data, result, shared.reading.labels)
    saved = read_saved(result_source, shared)
    earlier = saved.origin if isinstance(saved, Diagnosis) else saved
    source = source or recorded_source(earlier)
    output = outputs.checked(output, data, result_source.path or "-", source.location, shared.reading.labels)
    try:
        report = _report(check, source, saved, shared, output, quiet)
        lines = messages.verdict(report)
    except StaleLabelsError as error:
        outputs.protect(output, earlier.data["options"]["labels"])
        report, lines = Report(faults=(CHANGED,)), [f"FAILED: {error}."]
    outputs.write(dump_document(_document(report)), output)
    if not quiet:
        messages.say(*lines)
    raise typer.Exit(0 if report.holds else 1)


def _report(
    check: Callable[..., Report],
    source: Source,
    saved: Result | Pairs | Diagnosis,
    shared: Shared,
    output: Path | None,
    quiet: bool,
) -> Report:
    earlier = saved.origin if isinstance(saved, Diagnosis) else saved
    with opening(source, shared, earlier, quiet=quiet) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        if isinstance(earlier, Pairs):
            matches = opened.match_each(earlier)
            introduce(opened, None, quiet)
            posing = _explain(opened, matches, shared, quiet)
            results = (replace(m.claims, labels=m.result.labels, solver=m.result.solver) for m in matches)
            model = replace(earlier, pairs=tuple(results), data={})
            report = check(dataset.rows, dataset.y, model, sample_weight=dataset.weights, **posing)
        else:
            intercept, joint = opened.formulation.intercept, earlier.formulation.joint
            problem = dataset.problem(earlier.classes or earlier.labels, intercept=intercept, joint=joint)
            matches = [opened.match(earlier, problem)]
            introduce(opened, problem, quiet)
            if isinstance(saved, Diagnosis):  # its proof holds or fails on any data, so nothing of it is set aside
                report = check(problem, None, replace(saved, data={}), **shared.posing)
            else:
                report = check(problem, None, matches[0].claims, **_explain(opened, matches, shared, quiet))
        dataset.check_unchanged()

    if faults := tuple(dict.fromkeys(fault for matched in matches for fault in matched.faults)):
        return replace(report, holds=False, faults=faults + report.faults)
    return report


def _explain(opened: Opened, matches: list[Matched], shared: Shared, quiet: bool) -> dict[str, Any]:
    """Say how the result was matched, and return the keywords that pose the problem."""
    is_own = all(matched.is_own for matched in matches)
    if not is_own and not quiet:
        messages.say("The result was made from other data, so only its hyperplane is judged.")
    messages.say(*dict.fromkeys(note for matched in matches for note in matched.notes))
    return shared.posing if is_own else opened.formulation.given()


def _document(report: Report) -> dict[str, Any]:
    fields = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(report).items()}
    fields["labels"] = report.labels and report.labels._asdict()
    fields["pairs"] = None if report.pairs is None else list(map(_document, report.pairs))
    optional = ("C", "objective", "dual_objective", "labels", "pairs", "separation")
    return {name: value for name, value in fields.items() if value is not None or name not in optional}
