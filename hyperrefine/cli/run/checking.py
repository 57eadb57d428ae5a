"""`verify`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import typer

from hyperrefine.api.verify import Report
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import Opened, data_and_result, opening, read_result, recorded_source
from hyperrefine.cli.matching import Matched, judged, match
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.formats.result_file import dump_document
from hyperrefine.model.result import Pairs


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
    earlier = read_result(result_source)
    source = source or recorded_source(earlier)
    output = outputs.checked(output, data, result_source.path or "-", source.location, shared.reading.labels)
    with opening(source, shared, earlier, quiet=quiet) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        if isinstance(earlier, Pairs):
            matches = [match(opened, one, None, earlier.data) for one in earlier.pairs]
            introduce(opened, None, quiet)
            posing = _explain(opened, matches, shared, quiet)
            results = (replace(judged(m), labels=one.labels) for m, one in zip(matches, earlier.pairs, strict=True))
            model = replace(earlier, pairs=tuple(results), data={})
            report = check(dataset.rows, dataset.y, model, sample_weight=dataset.weights, **posing)
        else:
            problem = dataset.problem(earlier.labels, intercept=opened.formulation.intercept)
            matches = [match(opened, earlier, problem)]
            introduce(opened, problem, quiet)
            report = check(problem, None, judged(matches[0]), **_explain(opened, matches, shared, quiet))

    if faults := tuple(dict.fromkeys(fault for matched in matches for fault in matched.faults)):
        report = replace(report, holds=False, faults=faults + report.faults)
    outputs.write(dump_document(_document(report)), output)
    if not quiet:
        messages.say(*messages.verdict(report))
    raise typer.Exit(0 if report.holds else 1)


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
    optional = ("C", "objective", "dual_objective", "labels", "pairs")
    return {name: value for name, value in fields.items() if value is not None or name not in optional}
