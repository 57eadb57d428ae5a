"""`report`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyperrefine.api.frames import prepared
from hyperrefine.api.predict import for_columns
from hyperrefine.api.provenance import Origin
from hyperrefine.api.reporting.assembly import report_on
from hyperrefine.api.reporting.sample import Sample, is_training_data
from hyperrefine.cli import outputs
from hyperrefine.cli.inputs import Opened, data_and_result, opening, read_result, recorded_source
from hyperrefine.cli.messages import say
from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting
from hyperrefine.cli.run import introduce
from hyperrefine.cli.run.predicting import chosen_rows, for_data
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import dump_document
from hyperrefine.model.result import Pairs, Result

PAGES = (".html", ".htm")


def run_report(
    data: str | None, result: str | None, shared: Shared, wanted: dict[str, int], *, output: Path | None, quiet: bool
) -> None:
    """`wanted` holds the keywords of `report_on`."""
    is_shown = output is None and sys.stdout.isatty()
    source, result_source = data_and_result(data, result, shared.reading.labels)
    output = outputs.checked(output, data, result, shared.reading.labels)
    model = read_result(result_source, shared)
    with opening(source or recorded_source(model), shared, model, quiet=quiet, posing=False) as opened:
        dataset = opened.dataset
        assert dataset.y is not None
        outputs.protect(output, dataset.source.location, *dataset.other_files)
        introduce(opened, None, quiet)
        weights = dataset.weights
        with dataset.source.naming():
            if shared.reading.classes:
                chosen = np.zeros(len(dataset.y))
                chosen[chosen_rows(dataset)] = 1.0
                weights = chosen if weights is None else chosen * weights
            names, width = dataset.description["feature_names"], dataset.rows.shape[1]
            model = for_columns(for_data(model, dataset), names, width)
            names = names or _recorded_names(model, width)
            sample = Sample.of(dataset.rows, dataset.y, weights, model, names)
            is_training = _is_training(opened, model)
        with counting("fits") as count:
            identifiers = None if dataset.identifier is None else dataset.identifier.values
            report = report_on(sample, model, is_training, identifiers, None if quiet else count, **wanted)
        if output and output.suffix.lower() in PAGES:
            title = Path(dataset.source.name).name
            title = f"{result_source.path.name} on {title}" if result_source.path else title
            text = report.to_html(_picture(opened, model, bool(is_training)), f"Model report: {title}")
        else:
            text = f"{report}\n" if is_shown else dump_document(report.to_dict())
        dataset.check_unchanged()
    if is_shown:
        sys.stdout.write(text)
        return
    outputs.write(text, output)
    if not quiet:
        say("", *str(report).split("\n"), *["", f"Wrote {output}."] * bool(output))


def _recorded_names(model: Result | Pairs, width: int) -> list[str] | None:
    names = model.data.get("feature_names")
    return list(map(str, names)) if isinstance(names, list) and len(names) == width else None


def _is_training(opened: Opened, model: Result | Pairs) -> bool | None:
    """A copy of the training file that was saved in another form has no matching fingerprint, but is found too."""
    dataset, then = opened.dataset, model.data
    if opened.origin is Origin.SAME and then.get("shape") == list(dataset.rows.shape) and not opened.is_reread:
        return True
    assert dataset.y is not None
    data = prepared(dataset.rows, sample_weight=dataset.weights)
    verdict = is_training_data(model, data._replace(is_weighted="weighted" in dataset.description), dataset.y)
    # A training file that has been edited may well still hold most of the training rows.
    return None if opened.origin is Origin.CHANGED and not verdict else verdict


def _picture(opened: Opened, model: Result | Pairs, is_training: bool) -> bytes | None:
    """The page is still of use where Matplotlib is absent, or where the rows lack one of the two classes."""
    try:
        from hyperrefine.cli.run.plotting import noting_glyphs
        from hyperrefine.plots import as_png, for_other_data, plot

        if isinstance(model, Pairs) or model.formulation.joint:
            figure = plot(result=model)
        else:
            problem = opened.dataset.problem(model.labels, intercept=model.formulation.intercept)
            figure = plot(problem, None, replace(model, data={}) if is_training else for_other_data(model))
        with noting_glyphs():
            return as_png(figure)
    except InputError as error:
        say(f"The page has no picture: {error.for_command_line}.")
        return None
