"""`predict`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.api.alignment import widened
from hyperrefine.api.predict import distances, hyperplanes, labels_of, predict
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import check_streams, opening, read_result
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.formats.dataset import Dataset
from hyperrefine.formats.source import Source
from hyperrefine.model.labels import Label, Labels, all_classes, find_label, printable, require_label
from hyperrefine.model.result import Pairs, Result


def run_predict(data: str, result: str, shared: Shared, *, kind: str, output: Path | None, quiet: bool) -> None:
    check_streams(data, result, shared.reading.labels)
    output = outputs.checked(output, data, result, shared.reading.labels)
    model = read_result(Source(result), shared)
    hyperplanes(model)
    with opening(Source(data), shared, model, quiet=quiet, predicting=True) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        introduce(opened, None, quiet)
        model, rows, truth = _for_data(model, dataset), dataset.rows, dataset.y
        is_empty = np.zeros(rows.shape[0], dtype=bool) if dataset.kept is None else ~dataset.kept
        with dataset.source.naming():
            if dataset.options.classes and truth is not None:
                chosen = np.flatnonzero(np.isin(truth, [require_label(truth, c) for c in dataset.options.classes]))
                if len(chosen) < len(truth):
                    messages.say(f"Left out {len(truth) - len(chosen):,} rows of other classes.")
                    rows, truth, is_empty = rows.select(chosen), truth[chosen], is_empty[chosen]
            scores = predict(rows, model, output="scores").reshape(rows.shape[0], -1)
        dataset.check_unchanged()
    labels = labels_of(model, scores)
    if kind == "labels":
        lines = _as_lines(labels, printable if outputs.is_terminal(output) else _on_one_line)
    else:
        lines = [
            ",".join(map(repr, row)) for row in (scores if kind == "scores" else distances(model, scores)).tolist()
        ]
    for row in np.flatnonzero(is_empty):
        lines[row] = ",".join(["NA"] * (1 if kind == "labels" else scores.shape[1]))
    outputs.write("\n".join(lines) + "\n", output)
    if truth is not None and not quiet:
        messages.say(_accuracy(model, labels[~is_empty], scores[~is_empty], truth[~is_empty]))


def _for_data(model: Result | Pairs, dataset: Dataset) -> Result | Pairs:
    """The reader has put the columns in the model's order. A bare hyperplane takes the file's two labels."""
    width = dataset.rows.shape[1] if "index_base" in dataset.record and "index_base" in model.data else 0
    if isinstance(model, Pairs):
        return replace(model, pairs=tuple(widened(result, width) for result in model.pairs))
    if model.labels is None and dataset.y is not None:
        wanted = dataset.options.classes
        classes = [require_label(dataset.y, label) for label in wanted] if wanted else all_classes(dataset.y)
        model = replace(model, labels=Labels(*classes)) if len(classes) == 2 else model
    return widened(model, width)


def _as_lines(labels: NDArray[Any], spell: Callable[[str], str]) -> list[str]:
    values = labels.tolist()
    spelled = {label: spell(str(label)) for label in set(values)}
    return [spelled[label] for label in values]


def _on_one_line(label: str) -> str:
    """A line break of any kind is written as an escape, so that there is still one line a row."""
    return "".join(c if c.splitlines() == [c] else printable(c) for c in label)


def _accuracy(model: Result | Pairs, labels: NDArray[Any], scores: NDArray[Any], truth: NDArray[Any]) -> str:
    classes: tuple[Label | None, ...] = model.classes if isinstance(model, Pairs) else model.labels or (-1, 1)
    is_known, is_right = np.zeros((2, len(truth)), dtype=bool)
    for label in classes:
        if label is not None and (own := find_label(truth, label)) is not None:
            is_known |= truth == own
            is_right |= (truth == own) & (labels == label)
    if None in classes:  # every other label is on the side that has none of its own
        is_right |= ~is_known & ((scores[:, 0] > 0) == (classes[1] is None))
        is_known[:] = True
    right, known = int(is_right.sum()), int(is_known.sum())
    if not known:
        return "No accuracy: none of the file's labels is a class of the result."
    others = f" {len(truth) - known:,} more have labels that the result does not know." * (known < len(truth))
    return f"accuracy {right / known:.4f} ({right:,} of {known:,} rows).{others}"
