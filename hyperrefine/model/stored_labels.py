"""From labels and weights that stay with their blocks to a problem's signs, without holding any of them.

The distinct labels are few, so the classes are chosen among those by the same rules as for labels in memory.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.model.labels import Labels, as_labels, membership
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask
from hyperrefine.rows import Rows
from hyperrefine.rows.column import MOST_DISTINCT, StoredColumn, is_among
from hyperrefine.rows.stored import StoredRows


class StoredLabels(NamedTuple):
    column: StoredColumn
    stored: NDArray[Any]  # the distinct values, as they are stored
    levels: NDArray[Any]  # each of those as a label


class Chosen(NamedTuple):
    """The rows of two classes that have weight. Each of the columns is an array, or stands in for one."""

    rows: Rows
    y: Any
    selection: Any  # None if every row is chosen
    weights: Any


def stored_column(values: Any, rows: Rows | None) -> StoredColumn | None:
    """A column in files or a Dask vector, cut as these stored rows are, or as it is without `rows`. Otherwise None."""
    if rows is not None and not (isinstance(rows, StoredRows) and getattr(values, "shape", ()) == rows.shape[:1]):
        return None
    if isinstance(values, StoredColumn):
        is_cut = rows is None or values.partition.counts == rows.partition.counts
        return values if rows is None or is_cut else values.cut(rows.partition)
    if hasattr(type(values), "to_delayed") and hasattr(values, "chunks") and values.dtype.kind in "biufSU":
        from hyperrefine.rows.cluster import from_dask_vector

        return from_dask_vector(values, rows)
    return None


def stored_labels(y: Any, rows: Rows | None) -> StoredLabels | None:
    """None for labels that are to be read whole. Faulty ones are among those, so that the error can name a row."""
    if (column := stored_column(y, rows)) is None:
        return None
    try:
        stored = (y if isinstance(y, StoredColumn) else column).distinct
        levels = as_labels(stored)
    except InputError:
        return None
    # A label that is stored in two spellings keeps the one that comes first, and the sorted values do not say which.
    return StoredLabels(column, stored, levels) if len(np.unique(levels)) == len(stored) <= MOST_DISTINCT else None


def checked_labels(y: Any) -> Any:
    """`as_labels`, but a column in files stays there."""
    return y if isinstance(y, StoredColumn) and stored_labels(y, None) else as_labels(y)


def label_values(y: Any) -> NDArray[Any]:
    """All the labels, or only the distinct ones of a stored column or a Dask vector."""
    return as_labels(y) if (found := stored_labels(y, None)) is None else found.levels


def choose_rows(
    rows: Rows, labels: StoredLabels, classes: Labels, weights: Any, check: Callable[[Mask], None]
) -> Chosen:
    """If some rows are left out, `check` is first given a value for each class that remains: whether it is positive."""
    positive, used = membership(labels.levels, classes)
    rule = _Rule(labels.stored[positive], None if used.all() else labels.stored[used])
    column, others = labels.column, () if weights is None else (weights,)
    if rule.used is not None or others:
        counts = np.array(column.reduce(rule.counts, operator.add, *others))
        if counts.sum() < len(column):
            check(np.array([False, True])[counts.any(axis=0)])
            assert isinstance(rows, StoredRows)
            return _some_rows(rows, column, rule, counts.sum(axis=1), others)
    return Chosen(rows, column.mapped(rule.signs, np.int8), None, weights)


def _some_rows(
    rows: StoredRows, labels: StoredColumn, rule: "_Rule", counts: Indices, others: tuple[Any, ...]
) -> Chosen:
    numbers = np.flatnonzero(counts).tolist()

    def derived(function: Callable[[int], Callable[..., Any]], dtype: Any) -> Any:
        return labels.derived(
            {number: function(number) for number in numbers}, counts[numbers].tolist(), dtype, *others
        )

    kept = derived(lambda _: partial(rule.positions, 0), np.intp)
    selection = derived(lambda number: partial(rule.positions, labels.partition.starts[number]), np.intp)
    y, weights = derived(lambda _: rule.kept_signs, np.int8), None
    if others:
        weights = derived(lambda _: rule.kept_weights, np.float64)
    if isinstance(chosen := rows.select_in_blocks(numbers, kept), StoredRows):
        return Chosen(chosen, y, selection, weights)
    return Chosen(chosen, np.asarray(y, np.float64), np.asarray(selection), weights if weights is None else weights[:])


class _Rule(NamedTuple):
    """Which stored values are positive, and which are of either class. Its methods run on one block's values."""

    positive: NDArray[Any]
    used: NDArray[Any] | None  # None for all

    def signs(self, labels: NDArray[Any]) -> NDArray[np.int8]:
        return is_among(labels, self.positive).view(np.int8) * np.int8(2) - np.int8(1)

    def positions(self, first: int, labels: NDArray[Any], weights: Floats | None = None) -> Indices:
        is_used = np.ones(len(labels), dtype=bool) if self.used is None else is_among(labels, self.used)
        return first + np.flatnonzero(is_used if weights is None else is_used & (weights > 0))

    def kept_signs(self, labels: NDArray[Any], *weights: Floats) -> NDArray[np.int8]:
        return self.signs(labels[self.positions(0, labels, *weights)])

    def kept_weights(self, labels: NDArray[Any], weights: Floats) -> Floats:
        return weights[self.positions(0, labels, weights)]

    def counts(self, labels: NDArray[Any], *weights: Floats) -> list[list[int]]:
        """How many rows of the negative and of the positive class are kept, in a list that other blocks' can join."""
        return [np.bincount(self.kept_signs(labels, *weights) > 0, minlength=2).tolist()]
