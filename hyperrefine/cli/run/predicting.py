"""`predict`."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyperrefine.api.alignment import widened
from hyperrefine.api.predict import (
    calibration_of,
    class_names,
    class_positions,
    class_scores_of,
    classes_of,
    for_columns,
    hyperplanes,
    predict,
    predicted_classes,
    required_calibration,
    with_labels,
)
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening, read_result
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.formats.dataset import Dataset
from hyperrefine.formats.source import Source
from hyperrefine.model.features import check_entries
from hyperrefine.model.labels import all_classes, printable, require_label
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask

MISSING = "NA"
# A spreadsheet runs a cell that starts with one of these characters, unless it is a number or a sign alone.
FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)?([eE][+-]?\d+)?\Z)\s*[=+\-@]|\t")


def run_predict(data: str, result: str, shared: Shared, *, kind: str, output: Path | None, quiet: bool) -> None:
    """`kind` is "table", or an `output` of the function `predict`."""
    check_streams(data, result, shared.reading.labels)
    output = outputs.checked(output, data, result, shared.reading.labels)
    model = read_result(Source(result), shared)
    hyperplanes(model)
    if kind == "probabilities":
        required_calibration(model)
    spell = printable if outputs.is_terminal(output) else _on_one_line
    with opening(Source(data), shared, model, quiet=quiet, predicting=True) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        introduce(opened, None, quiet)
        with dataset.source.naming():
            model, numbers = for_data(model, dataset), chosen_rows(dataset)
            rows = dataset.rows if len(numbers) == dataset.rows.shape[0] else dataset.rows.select(numbers)
            is_empty = np.zeros(len(numbers), dtype=bool) if dataset.kept is None else ~dataset.kept[numbers]
            check_entries(rows)
            model, predicted = for_columns(model, None, rows.shape[1]), None
            if kind == "table":
                predicted = (scores := class_scores_of(rows, model)).argmax(axis=1)
                text = _table(dataset, numbers, model, scores, is_empty, spell)
            elif kind == "labels":
                names, predicted = [spell(str(name)) for name in class_names(model)], predicted_classes(rows, model)
                text = _as_text([names[k] for k in predicted.tolist()], is_empty, 1)
            else:
                values = predict(rows, model, output=kind).reshape(len(numbers), -1)
                text = _as_text([",".join(map(repr, row)) for row in values.tolist()], is_empty, values.shape[1])
            accuracy = []
            if dataset.y is not None and not quiet:
                predicted = predicted_classes(rows, model) if predicted is None else predicted
                truth = class_positions(dataset.y[numbers], classes_of(model))
                accuracy = [_accuracy(predicted[~is_empty], truth[~is_empty])]
        dataset.check_unchanged()
    outputs.write(text, output)
    messages.say(*accuracy)


def for_data(model: Result | Pairs, dataset: Dataset) -> Result | Pairs:
    """A model is widened to a sparse file's features, and a bare hyperplane takes the file's two labels."""
    width = dataset.rows.shape[1] if "index_base" in dataset.record and "index_base" in model.data else 0
    if isinstance(model, Pairs):
        return replace(model, pairs=tuple(widened(result, width) for result in model.pairs))
    model = widened(model, width)
    if model.labels is None and model.classes is None and dataset.y is not None:
        wanted = dataset.options.classes
        classes = [require_label(dataset.y, label) for label in wanted] if wanted else all_classes(dataset.y)
        return with_labels(model, classes)
    return model


def chosen_rows(dataset: Dataset) -> Indices:
    """The numbers of all the rows, or of those whose class the option `classes` names."""
    if not dataset.options.classes or (labels := dataset.y) is None:
        return np.arange(dataset.rows.shape[0])
    chosen = np.flatnonzero(np.isin(labels, [require_label(labels, label) for label in dataset.options.classes]))
    if len(chosen) < len(labels):
        messages.say(f"Left out {len(labels) - len(chosen):,} rows of other classes.")
    return chosen


def _as_text(lines: list[str], is_empty: Mask, width: int) -> str:
    for row in np.flatnonzero(is_empty):
        lines[row] = ",".join([MISSING] * width)
    return "\n".join(lines) + "\n"


def _table(
    dataset: Dataset,
    numbers: Indices,
    model: Result | Pairs,
    scores: Floats,
    is_empty: Mask,
    spell: Callable[[str], str],
) -> str:
    """The score and the probability are those of the positive class, or among more classes of the predicted one."""

    def as_cells(texts: Iterable[str]) -> list[str]:
        plain = (text if text.isprintable() else spell(text) for text in texts)
        return ["'" + text if FORMULA.match(text) else text for text in plain]

    predicted, names = scores.argmax(axis=1), as_cells(map(str, class_names(model)))
    shown = np.arange(len(scores)), 1 if scores.shape[1] == 2 else predicted
    columns = {"label": [names[k] for k in predicted.tolist()], "score": scores[shown].tolist()}
    if (calibration := calibration_of(model)) is not None:
        columns["probability"] = calibration.probabilities(scores)[shown].tolist()
    for row in np.flatnonzero(is_empty):
        for column in columns.values():
            column[row] = MISSING
    key, keys = "row", numbers.tolist()
    if (identifier := dataset.identifier) is not None:
        values = identifier.values()
        key, keys = (
            identifier.name if identifier.name not in ("", *columns) else "id",
            as_cells(values[k] for k in keys),
        )
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(as_cells([key, *columns]))
    writer.writerows(zip(keys, *columns.values(), strict=True))
    return text.getvalue()


def _on_one_line(label: str) -> str:
    """A line break of any kind is written as an escape, so that there is still one line a row."""
    return "".join(c if c.splitlines() == [c] else printable(c) for c in label)


def _accuracy(predicted: Indices, truth: Indices) -> str:
    right, known = int((predicted == truth).sum()), int((truth >= 0).sum())
    if not known:
        return "No accuracy: none of the file's labels is a class of the result."
    more = "1 more has a label" if len(truth) - known == 1 else f"{len(truth) - known:,} more have labels"
    others = f" {more} that the result does not know." * (known < len(truth))
    return f"accuracy {right / known:.4f} ({right:,} of {known:,} rows).{others}"
