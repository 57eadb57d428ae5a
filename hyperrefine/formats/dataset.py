"""From a data file to checked rows and labels, with a record of how they were read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import Coding
from hyperrefine.formats.in_place import InPlace, Stamp
from hyperrefine.formats.pairing import by_position, labelled_content
from hyperrefine.formats.readers import read_content, read_labels
from hyperrefine.formats.reading import Content, Identifier, ReadOptions, Request
from hyperrefine.formats.recorded import bound_to
from hyperrefine.formats.shard_names import choose_split
from hyperrefine.formats.shards import as_blocks, read_label_shards, read_shards, without_partitions
from hyperrefine.formats.source import Source
from hyperrefine.formats.tables.table import Table
from hyperrefine.formats.text import check_encoding
from hyperrefine.model.features import as_rows
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import Label, all_classes, as_labels, labels_for, listing, recognise
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.model.stored_labels import checked_labels, label_values
from hyperrefine.numerics.arithmetic import Floats, Mask
from hyperrefine.rows import Rows
from hyperrefine.rows.column import StoredColumn
from hyperrefine.rows.stored import StoredRows


class Dataset(NamedTuple):
    source: Source
    options: ReadOptions
    rows: Rows
    labels: Any  # `y`, or a stored column if the rows are stored
    row_weights: Any  # `weights`, likewise
    description: dict[str, Any]  # `record` without the file's fingerprint
    found_in: str
    notes: tuple[str, ...]
    stamps: list[Stamp]
    other_files: tuple[str | None, ...]  # that it was read from
    identifier: Identifier | None  # the column that names a table's rows
    kept: Mask | None  # false in rows that are left out for missing values, or are too empty to predict
    is_hashed: bool  # rows to predict are not

    @property
    def y(self) -> NDArray[Any] | None:
        """All the labels, in memory. They are None only in rows to predict."""
        return as_labels(self.labels) if isinstance(self.labels, StoredColumn) else self.labels

    @property
    def weights(self) -> Floats | None:
        """All the weights, in memory. A row that is left out for its missing values has zero."""
        weights = self.row_weights
        return as_weights(weights, len(weights)) if isinstance(weights, StoredColumn) else weights

    @property
    def record(self) -> dict[str, Any]:
        """The `data` of a result. It waits for the fingerprint, which is computed while the data is solved."""
        return self.description | {"fingerprint": self.source.fingerprint if self.is_hashed else None}

    @property
    def coding(self) -> Coding | None:
        """The column and the level that each feature came from, or None if the features have no names."""
        return Coding.recorded_in(self.description)

    def check_unchanged(self) -> None:
        """A result must be for the files as they now are, even if their rows were kept in memory."""
        for stamp in self.stamps:
            stamp.check()
        _ = self.record  # hashing an NPZ file also tests its checksums

    def problem(
        self, earlier: Sequence[Label | None] | None = None, *, intercept: bool = True, joint: bool = False
    ) -> Problem:
        """Without the option `classes`, an `earlier` result's are used if the data has them."""
        assert self.labels is not None
        # Labels that make no problem have often been read from the wrong column, so an error says which it was.
        with self.source.naming(self.description["found_in"] if "label_column" in self.description else None):
            classes = self.options.classes or recognise(self._levels, earlier)
            kind = JointProblem if joint else Problem
            problem = kind.from_arrays(self.rows, self.labels, classes, self.row_weights, intercept=intercept)
        weights = problem.weights if self.description.get("weighted") else None
        return replace(problem, feature_names=self.description["feature_names"], weights=weights)

    def summary(self, problem: Problem | None = None) -> str:
        total, width = self.rows.shape
        used = total if problem is None else len(problem.y)
        if isinstance(problem, JointProblem):
            classes = f"classes {listing(list(map(repr, problem.classes)))}"
        elif problem is not None:
            positives = (used + int(problem.y.sum())) // 2
            sides = zip(("negative", "positive"), problem.labels, (used - positives, positives), strict=True)
            classes = ", ".join(
                f"{side} {'the rest' if label is None else repr(label)} ({n:,})" for side, label, n in sides if n
            )
        elif self.labels is None:
            classes = "no labels"
        else:
            classes = f"classes {listing([repr(label) for label in all_classes(self._levels)])}"
        rows = f"{used:,}{f' of {total:,}' if used < total else ''} row{'s' * (total > 1)}"
        return f"Read {self.source.name} ({self.found_in}): {rows}, {width:,} feature{'s' * (width > 1)}; {classes}."

    @property
    def _levels(self) -> NDArray[Any]:
        return label_values(self.labels) if isinstance(self.labels, StoredColumn) else self.labels


def load_dataset(source: Source, request: Request) -> Dataset:
    options = request.options
    _check_options(options)
    labels = None if options.labels is None else Source(options.labels)
    files = [file for whole in (source, labels) if whole for file in whole.shards or [whole]]
    stamps = [Stamp.of(file.location) for file in files if file.location]
    if not request.predicting:
        source.start_hashing()
    request = without_partitions(source.shards, bound_to(source, request))
    found, counts = read_shards(source.shards, request) if source.shards else (read_content(source, request), [])
    given, about_labels = None, {}
    if labels:
        count = found.count if isinstance(found, Table) else (found.X.shape or (0,))[0]
        given = (
            read_label_shards(labels.shards, request, counts or [count])
            if labels.shards
            else read_labels(labels, request, count)
        )
        about_labels = {"labels_fingerprint": labels.fingerprint}
        options = options._replace(labels=labels.location or "-")
    with source.naming():
        content = labelled_content(found, request, given, about_labels) if isinstance(found, Table) else found
        rows, y, notes = _rows(content, request), content.y, content.notes
        if given and not isinstance(found, Table):
            y, notes = by_position(given, options, *rows.shape), (*notes, *given.notes)
        if y is None and not request.predicting:
            raise InputError("it holds no labels; give them with --labels FILE")
        weights = content.weights
        if y is not None:
            y = checked_labels(y) if _stays_stored(y, rows) else labels_for(y, rows.shape[0])
        if weights is not None and not _stays_stored(weights, rows):
            weights = as_weights(weights, rows.shape[0])

    where = content.source
    if options.split and source.shards and choose_split(source.shards, options.split) is not None:
        where = f"split {options.split}, {where}"
    record: dict[str, Any] = {
        "path": source.location,
        "fingerprint": None,
        **about_labels,
        "options": options._replace(split=request.options.split).given(),
        "found_in": where,
        "shape": list(rows.shape),
        "feature_names": content.feature_names,
    }
    optional = {
        "weighted": None if weights is None else True,
        "label_column": content.label_column,
        "columns": content.columns,
        "index_base": content.index_base,
        "shards": [[shard.path and shard.path.name, n] for shard, n in zip(source.shards, counts, strict=True)] or None,
        **content.record,
    }
    record |= {name: value for name, value in optional.items() if value is not None}
    filled = sum(map(bool, counts))
    found_in = [f"{filled:,} shard{'s' * (filled > 1)}"] * bool(counts) + [where]
    found_in += [f"weights in {content.weights_source}"] * (weights is not None)
    if content.kept is not None:
        weights = np.where(content.kept, 1.0 if weights is None else weights, 0.0)
    others = (options.labels, *content.linked)
    return Dataset(
        source,
        options,
        rows,
        y,
        weights,
        record,
        ", ".join(found_in),
        notes,
        stamps,
        others,
        content.identifier,
        content.kept,
        not request.predicting,
    )


def _check_options(options: ReadOptions) -> None:
    if options.encoding is not None:
        check_encoding(options.encoding)
    for one, other in (("columns", "drop"), ("label", "labels"), ("y_key", "labels")):
        if {one, other} <= options.given().keys():
            raise InputError(f"give --{one.replace('_', '-')} or --{other}, not both")


def _stays_stored(column: Any, rows: Rows) -> bool:
    return isinstance(column, StoredColumn) and isinstance(rows, StoredRows) and len(column) == rows.shape[0]


def _rows(content: Content, request: Request) -> Rows:
    if not isinstance(content.X, InPlace) and request.scanning.cluster is None:
        return as_rows(content.X)
    X = as_blocks(content.X, request)
    return request.scanning.rows(X.blocks, X.shape[1], X.dtype)
