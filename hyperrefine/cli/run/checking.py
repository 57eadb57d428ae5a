"""`verify`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import typer

from hyperrefine.api.provenance import CHANGED, Matched, labels_of, match
from hyperrefine.api.verify import Report, Reports
from hyperrefine.api.verify_many import as_optimum, is_one_model, posing_model, refuse_optimum
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import (
    Opened,
    StaleLabelsError,
    check_streams,
    data_and_result,
    opening,
    read_result,
    recorded_source,
    result_bytes,
)
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.formats.hyperplanes import Hyperplanes, hyperplanes_in
from hyperrefine.formats.result_file import dump_document, loads
from hyperrefine.formats.source import Source
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.labels import listing
from hyperrefine.model.result import Pairs, Result

Saved = Result | Pairs | Diagnosis | Hyperplanes


def run_verify(
    check: Callable[..., Any],
    data: str | None,
    result: str | None,
    shared: Shared,
    *,
    optimum: str | None,
    output: Path | None,
    quiet: bool,
) -> NoReturn:
    source, result_source = data_and_result(data, result, shared.reading.labels)
    check_streams(optimum, "-" if result_source.path is None else None, data if source else None, shared.reading.labels)
    known = None if optimum is None else as_optimum(read_result(Source(optimum), shared))
    saved = _read(result_source, shared, known)
    earlier = _leading(saved, known)
    source = source or recorded_source(earlier)
    output = outputs.checked(output, data, result_source.path or "-", source.location, shared.reading.labels, optimum)
    try:
        report = _report(check, source, saved, known, shared, output, quiet)
        lines = _verdicts(report) if isinstance(report, Reports) else messages.verdict(report)
    except StaleLabelsError as error:
        outputs.protect(output, earlier.data["options"]["labels"])
        report, lines = Report(faults=(CHANGED,)), [f"FAILED: {error}."]
    outputs.write(dump_document(_document(report)), output)
    if not quiet:
        messages.say(*lines)
    raise typer.Exit(0 if report.holds else 1)


def _read(source: Source, shared: Shared, known: Result | None) -> Saved:
    content = result_bytes(source)
    intercept = shared.posing.get("intercept", known is None or known.formulation.intercept)
    with source.naming():
        stack = hyperplanes_in(content, intercept=intercept)
    return stack or loads(content, source.name, intercept=intercept)


def _leading(saved: Saved, known: Result | None) -> Result | Pairs:
    """The model that says how to read the data, and which problem to pose."""
    if isinstance(saved, Diagnosis):
        return saved.origin
    return posing_model(saved.results[0] if isinstance(saved, Hyperplanes) else saved, known)


def _report(
    check: Callable[..., Any],
    source: Source,
    saved: Saved,
    known: Result | None,
    shared: Shared,
    output: Path | None,
    quiet: bool,
) -> Report | Reports:
    earlier = _leading(saved, known)
    with opening(source, shared, earlier, quiet=quiet) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        joint = shared.posing.get("joint")
        if isinstance(saved, Hyperplanes) and is_one_model(
            saved, dataset.labels, dataset.options.classes, joint, known
        ):
            earlier = _leading(saved := saved.as_joint(), known)
        if isinstance(earlier, Pairs):
            refuse_optimum(known)
            matches = opened.match_each(earlier)
            introduce(opened, None, quiet)
            posing = _explain(opened, matches, shared, quiet)
            results = (replace(m.claims, labels=m.result.labels, solver=m.result.solver) for m in matches)
            model = replace(earlier, pairs=tuple(results), data={})
            report = check(dataset.rows, dataset.y, model, sample_weight=dataset.weights, **posing)
        else:
            intercept, joint = opened.formulation.intercept, earlier.formulation.joint
            problem = dataset.problem(earlier.classes or earlier.labels, intercept=intercept, joint=joint)
            claims = (
                saved.results if isinstance(saved, Hyperplanes) else [saved if isinstance(saved, Result) else earlier]
            )
            matches = [opened.match(claim, problem) for claim in claims]
            introduce(opened, problem, quiet)
            if known is not None:  # its proof is checked on this data, whichever file and problem it records
                aligned = match(known, dataset.record, labels_of(problem)).result
                known = replace(aligned, formulation=opened.formulation._replace(joint=known.formulation.joint))
            if isinstance(saved, Diagnosis):  # its proof holds or fails on any data, so nothing of it is set aside
                report = check(problem, None, replace(saved, data={}), optimum=known, **shared.posing)
            else:
                judged = [m.claims for m in matches] if isinstance(saved, Hyperplanes) else matches[0].claims
                with _saying_warnings():
                    report = check(problem, None, judged, optimum=known, **_explain(opened, matches, shared, quiet))
        dataset.check_unchanged()

    if isinstance(report, Reports):
        return Reports(_with_faults(one, [matched]) for one, matched in zip(report, matches, strict=True))
    return _with_faults(report, matches)


def _with_faults(report: Report, matches: list[Matched]) -> Report:
    if faults := tuple(dict.fromkeys(fault for matched in matches for fault in matched.faults)):
        return replace(report, holds=False, faults=faults + report.faults)
    return report


@contextmanager
def _saying_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: messages.say(str(message))
        yield


def _verdicts(reports: Reports) -> list[str]:
    failed = [position for position, report in enumerate(reports) if not report.holds]
    expected = " or ".join(dict.fromkeys(report.expect for report in reports))
    line = (
        f"{'FAILED' if failed else 'verified'}: {len(reports) - len(failed):,} of {len(reports):,} hold as {expected}"
    )
    lines = [line + f"; these do not, counting from 0: {listing(failed)}" * bool(failed) + "."]
    angles = {position: one.angle_degrees for position, one in enumerate(reports) if one.angle_degrees is not None}
    if angles:
        nearest = min(angles, key=angles.__getitem__)
        lines.append(f"The nearest to the optimal direction is hyperplane {nearest}, at {angles[nearest]:.3g} degrees.")
    return lines


def _explain(opened: Opened, matches: list[Matched], shared: Shared, quiet: bool) -> dict[str, Any]:
    """Say how the result was matched, and return the keywords that pose the problem."""
    is_own = all(matched.is_own for matched in matches)
    if not is_own and not quiet:
        messages.say("The result was made from other data, so only its hyperplane is judged.")
    messages.say(*dict.fromkeys(note for matched in matches for note in matched.notes))
    return shared.posing if is_own else opened.formulation.given()


def _document(report: Report | Reports) -> dict[str, Any]:
    if isinstance(report, Reports):
        return {"holds": report.holds, "reports": list(map(_document, report))}
    fields = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(report).items()}
    fields["labels"] = report.labels and report.labels._asdict()
    fields["pairs"] = None if report.pairs is None else list(map(_document, report.pairs))
    optional = ("C", "objective", "dual_objective", "labels", "pairs", "separation")
    return {name: value for name, value in fields.items() if value is not None or name not in optional}
