"""From a data file to checked rows and labels, with a record of how they were read."""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import InPlace, Stamp
from hyperrefine.formats.readers import read_content, read_labels
from hyperrefine.formats.reading import Content, ReadOptions, Request
from hyperrefine.formats.shards import in_blocks, read_label_shards, read_shards
from hyperrefine.formats.source import Source
from hyperrefine.formats.text import check_encoding
from hyperrefine.model.features import as_rows
from hyperrefine.model.labels import Labels, all_classes, as_labels, labels_for, listing, recognise
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.numerics.arithmetic import Floats
from hyperrefine.rows import Rows


class Dataset(NamedTuple):
    source: Source
    options: ReadOptions
    rows: Rows
    y: NDArray[Any] | None  # None only in rows to predict
    weights: Floats | None
    record: dict[str, Any]  # the "data" of a result
    found_in: str
    notes: tuple[str, ...]
    stamps: list[Stamp]
    other_files: tuple[str | None, ...]  # that it was read from

    def check_unchanged(self) -> None:
        """A result must be for the files as they now are, even if their rows were kept in memory."""
        for stamp in self.stamps:
            stamp.check()

    def problem(self, earlier: Labels | None = None, *, intercept: bool = True) -> Problem:
        """Without the option `classes`, an `earlier` result's are used if the data has them."""
        assert self.y is not None
        with self.source.naming():
            classes = self.options.classes or recognise(self.y, earlier)
            problem = Problem.from_arrays(self.rows, self.y, classes, self.weights, intercept=intercept)
        return replace(problem, feature_names=self.record["feature_names"])

    def summary(self, problem: Problem | None = None) -> str:
        total, width = self.rows.shape
        used = total if problem is None else len(problem.y)
        if problem is not None:
            positives = int((problem.y > 0).sum())
            sides = zip(("negative", "positive"), problem.labels, (used - positives, positives), strict=True)
            classes = ", ".join(
                f"{side} {'the rest' if label is None else repr(label)} ({n:,})" for side, label, n in sides if n
            )
        else:
            classes = "no labels" if self.y is None else f"classes {listing([repr(c) for c in all_classes(self.y)])}"
        rows = f"{used:,}{f' of {total:,}' if used < total else ''} row{'s' * (total > 1)}"
        return f"Read {self.source.name} ({self.found_in}): {rows}, {width:,} feature{'s' * (width > 1)}; {classes}."


def load_dataset(source: Source, request: Request) -> Dataset:
    options = request.options
    _check_options(options)
    stamps = [Stamp.of(shard.location or shard.name) for shard in source.shards]
    hashing = threading.Thread(target=_prefetch, args=(source,), daemon=True)
    if source.location and not request.predicting:
        hashing.start()  # it takes about as long as reading does
    content, counts = read_shards(source.shards, request) if source.shards else (read_content(source, request), [])
    with source.naming():
        rows = _rows(content, request)
    y, fingerprints = content.y, {}
    if options.labels is not None:
        labels = Source(options.labels)
        if labels.shards:
            y = read_label_shards(labels.shards, options.encoding, counts or [rows.shape[0]])
        else:
            y = read_labels(labels, options.encoding, rows.shape[0])
            with labels.naming():
                if len(y := as_labels(y)) != rows.shape[0]:
                    raise InputError(f"it has {len(y):,} labels, but {source.name} has {rows.shape[0]:,} rows")
        fingerprints["labels_fingerprint"] = labels.fingerprint
        options = options._replace(labels=labels.location or "-")
    with source.naming():
        if y is None and not request.predicting:
            raise InputError("it holds no labels; give them with --labels FILE")
        y = None if y is None else labels_for(y, rows.shape[0])
        weights = None if content.weights is None else as_weights(content.weights, rows.shape[0])
    if hashing.is_alive():
        hashing.join()

    record: dict[str, Any] = {
        "path": source.location,
        "fingerprint": None if request.predicting else source.fingerprint,
        **fingerprints,
        "options": options.given(),
        "found_in": content.source,
        "shape": list(rows.shape),
        "feature_names": content.feature_names,
    }
    optional = {
        "weighted": None if weights is None else True,
        "label_column": content.label_column,
        "columns": content.columns,
        "index_base": content.index_base,
        "shards": [[shard.path and shard.path.name, n] for shard, n in zip(source.shards, counts, strict=True)] or None,
    }
    record |= {name: value for name, value in optional.items() if value is not None}
    found_in = [f"{len(counts):,} shards"] * bool(counts) + [content.source]
    found_in += [f"weights in {content.weights_source}"] * (weights is not None)
    return Dataset(
        source,
        options,
        rows,
        y,
        weights,
        record,
        ", ".join(found_in),
        content.notes,
        stamps,
        (options.labels, *content.linked),
    )


def _check_options(options: ReadOptions) -> None:
    if options.encoding is not None:
        check_encoding(options.encoding)
    for one, other in (("columns", "drop"), ("label", "labels"), ("y_key", "labels")):
        if {one, other} <= options.given().keys():
            raise InputError(f"give --{one.replace('_', '-')} or --{other}, not both")


def _rows(content: Content, request: Request) -> Rows:
    if not isinstance(content.X, InPlace) and request.scanning.cluster is None:
        return as_rows(content.X)
    X = in_blocks(content.X, request)
    return request.scanning.rows(X.blocks, X.shape[1], X.dtype)


def _prefetch(source: Source) -> None:
    with suppress(InputError):  # it is raised again where the fingerprint is used
        _ = source.fingerprint
