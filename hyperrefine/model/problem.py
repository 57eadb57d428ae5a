"""Validation at the door: arrays in, a frozen problem that inner code trusts out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.errors import InputError
from hyperrefine.model.features import LARGEST_ENTRY, Features, as_rows, check_entries, feature_names
from hyperrefine.model.formulation import LARGEST_COST, Formulation
from hyperrefine.model.labels import Label, Labels, choose_classes, find_label, labels_for, membership, refuse_masked
from hyperrefine.model.stored_labels import Chosen, choose_rows, stored_column, stored_labels
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, as_dense, norm
from hyperrefine.rows import Rows
from hyperrefine.rows.column import each

# From this many rows on, y takes one byte a row.
MANY_ROWS = 2**21


class Balanced(NamedTuple):
    """Multipliers whose Σa·y·x is exactly zero in every free column. A few of them need not be floats."""

    multipliers: Floats  # rounded up
    positions: Indices  # of those that were rounded, perhaps more than once each
    remainders: Floats  # adding these there makes them exact
    integers: NDArray[Any]  # the exact multipliers, as Python integers times the unit
    unit: Any


class Balance(Protocol):
    """What the free columns of a joint problem's view demand of the multipliers of some rows."""

    def exactly(self, indices: Indices, multipliers: Floats) -> Balanced:
        """The multipliers lowered until they balance. The certificates rest on this."""

    def mended(self, indices: Indices, multipliers: Floats, caps: Floats) -> Floats:
        """Nearby multipliers from 0 to their caps that balance but for rounding, at little cost to the dual."""


@dataclass(frozen=True, eq=False)
class Problem:
    """The checked rows of two classes. Make one with `Problem.from_arrays`, and pass it as X to check the data once.

    An *index* counts these rows; a *row number* counts all the input's rows. With stored rows, `y`, `selection` and
    `weights` may each be a `StoredColumn`, which stands in for the array.
    """

    rows: Rows
    y: Floats  # ±1 for each index
    labels: Labels
    input_shape: tuple[int, int]
    selection: Indices | None  # the row number of each index, or None where they are the same
    weights: Floats | None = None  # the sample weights, all positive
    feature_names: list[str] | None = None
    record: Mapping[str, Any] = field(default_factory=dict)  # how the features were made, for the result's `data`
    formulation: Formulation = field(default_factory=Formulation)
    class_costs: tuple[float, ...] = (1.0, 1.0)  # C times the weight of the negative class, and of the positive
    scale: Floats | None = None  # what standardizing divides each column by
    balance: Balance | None = None  # only for a view whose intercepts are free columns, of scale 0

    @classmethod
    def from_arrays(
        cls,
        X: Features,
        y: ArrayLike,
        classes: Sequence[Label | None] | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        intercept: bool = True,
    ) -> "Problem":
        """Check the features `X` (n, ...) and the labels `y` (n,), and flatten each row.

        Only the rows of the two `classes`, given as (negative, positive), are kept, and of those only the ones with a
        positive `sample_weight`. Without an `intercept`, one class is enough.
        """
        rows = as_rows(X)
        shape = rows.shape
        if stored := stored_labels(y, rows):
            weights = None if sample_weight is None else _stored_weights(sample_weight, rows)
            chosen = choose_classes(stored.levels, classes, lone=not intercept)
            check = partial(_require_weight, labels=chosen, both=intercept)
            rows, signs, selection, weights = choose_rows(rows, stored, chosen, weights, check)
        else:
            labels = labels_for(y, shape[0])
            weights = None if sample_weight is None else as_weights(sample_weight, shape[0])
            chosen = choose_classes(labels, classes, lone=not intercept)
            rows, signs, selection, weights = _choose_rows(rows, labels, chosen, weights, intercept)
        check_range(rows, selection)
        return cls(rows, signs, chosen, shape, selection, weights, feature_names(X))

    def posed(self, formulation: Formulation) -> "Problem":
        """These rows with the costs and the scaling that the formulation gives them."""
        if formulation.intercept and self.y.min() == self.y.max():
            raise InputError(f"only one class is present: every row has the label {self.labels[int(self.y[0] > 0)]!r}")
        if formulation == self.formulation:
            return self
        scale = None
        if formulation.standardize:
            scale = self._deviations() if self.scale is None else self.scale
        if formulation.C is None:
            return replace(self, formulation=formulation, class_costs=(1.0,) * len(self.class_costs), scale=scale)
        costs = formulation.C * self._class_weights(formulation)
        if (
            max(costs.max() * (1 if self.weights is None else self.weights.max()), self.rows.magnitude)
            > LARGEST_COST**1.2
        ):
            raise InputError(f"a soft margin needs features, and C times weight, below {LARGEST_COST:g}; rescale them")
        return replace(self, formulation=formulation, class_costs=tuple(costs.tolist()), scale=scale)

    @property
    def naming(self) -> dict[str, Any]:
        """The fields of a result that name the classes."""
        return {"labels": self.labels}

    @property
    def divisors(self) -> Floats | None:
        """What the dual divides each column by. It has no part in a free column, whose divisor is infinite."""
        return self.scale if self.balance is None or self.scale is None else np.where(self.scale, self.scale, np.inf)

    @property
    def cost_columns(self) -> tuple[Floats, ...]:
        """What `cost_rule` needs beside y, for each row."""
        return () if self.weights is None else (self.weights,)

    @property
    def cost_rule(self) -> Callable[..., Floats]:
        """The costs of some rows from their y and their `cost_columns`. It can be sent to where the rows are."""
        return partial(_costs, self.class_costs[0], self.class_costs[1])

    def costs_of(self, indices: Indices | slice) -> Floats:
        """C times the class weight and the sample weight of these rows."""
        return self.cost_rule(*(np.asarray(column[indices]) for column in (self.y, *self.cost_columns)))

    def subset(self, indices: Indices) -> "Problem":
        """Some of the rows, in rising order, with no formulation."""
        weights = None if self.weights is None else self.weights[indices]
        numbers = self.row_numbers(indices)
        return Problem(self.rows.select(indices), self.y[indices], self.labels, self.input_shape, numbers, weights)

    def points(self, indices: Indices) -> Floats:
        """A new dense array of these rows."""
        return as_dense(self.rows.take(indices))

    def length(self, w: Floats) -> float:
        """‖w‖ in the units that margins are measured in."""
        return norm(w if self.scale is None else w * self.scale)

    def row_numbers(self, indices: Indices) -> Indices:
        return indices if self.selection is None else self.selection[indices]

    def locate(self, row_numbers: Indices) -> tuple[Indices, Mask]:
        """The index of each row number, and which of them are rows of this problem at all."""
        if self.selection is None:
            return row_numbers, (row_numbers >= 0) & (row_numbers < len(self.y))
        indices = np.minimum(np.searchsorted(self.selection, row_numbers), len(self.y) - 1)
        return indices, self.selection[indices] == row_numbers

    def _class_weights(self, formulation: Formulation) -> Floats:
        factors = np.ones(2)
        if isinstance(formulation.class_weight, Mapping):
            for label, factor in formulation.class_weight.items():
                factors[self._side(label, self.labels)] = factor
        elif formulation.class_weight and self.y.min() < self.y.max():
            totals = np.bincount(np.asarray(self.y) > 0, self.weights)
            factors = totals.sum() / (2 * totals)
        return factors

    @staticmethod
    def _side(wanted: Label, classes: Sequence[Label | None]) -> int:
        # The classes are searched together, so that "1.10" names the class spelt so and not the class "1.1".
        if (found := find_label(np.array([label for label in classes if label is not None]), wanted)) is not None:
            return classes.index(found)
        raise InputError(f"there is a weight for the class {wanted!r}, but the classes are {tuple(classes)}")

    def _deviations(self) -> Floats:
        """Each column's standard deviation under the sample weights, or 1 where it is constant."""
        weights = each(np.ones_like, self.y) if self.weights is None else self.weights
        shares = each(partial(np.multiply, 1 / float(weights.sum())), weights)
        deviations = column_deviations(self.rows, shares)
        return np.where(deviations > 0, deviations, 1.0)


def column_deviations(rows: Rows, shares: Floats) -> Floats:
    """Each column's standard deviation, where the rows' `shares` sum to 1. That of a constant column is zero."""
    (first,) = as_dense(rows.take(np.array([0])))
    # Taken this way, the mean of a constant column is that constant exactly.
    deviations = rows.deviations(shares, first + rows.weighted_sum(shares, first))
    return np.where(deviations > 1 / LARGEST_ENTRY, deviations, 0.0)


def _choose_rows(rows: Rows, labels: NDArray[Any], chosen: Labels, weights: Floats | None, intercept: bool) -> Chosen:
    positive, used = membership(labels, chosen)
    if weights is not None:
        used &= weights > 0
    selection = None
    if not used.all():
        selection = np.flatnonzero(used)
        positive, weights = positive[selection], None if weights is None else weights[selection]
        _require_weight(positive, chosen, both=intercept)
        rows = rows.select(selection)
    return Chosen(
        rows, positive.astype(np.float64 if len(positive) < MANY_ROWS else np.int8) * 2 - 1, selection, weights
    )


def check_range(rows: Rows, selection: Indices | None) -> None:
    """Refuse entries that are not finite, or too large or small to work with. `selection` numbers the rows."""
    check_entries(rows, selection)
    if 0 < rows.magnitude < 1 / LARGEST_ENTRY:
        raise InputError(f"every feature is below {1 / LARGEST_ENTRY:g} in size, so w would overflow; rescale them")


def _costs(negative: float, positive: float, y: Floats, weights: Floats | None = None) -> Floats:
    costs = np.full(len(y), negative) if negative == positive else np.where(y > 0, positive, negative)
    return costs if weights is None else costs * weights


def as_weights(sample_weight: ArrayLike, count: int) -> Floats:
    refuse_masked(sample_weight, "sample weights")
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (ValueError, TypeError):
        raise InputError("the sample weights must be numbers") from None
    if weights.size != count or (weights.ndim > 1 and count not in weights.shape):
        raise InputError(f"there are {count:,} rows, but the sample weights have shape {weights.shape}")
    weights = weights.ravel()
    if not (valid := _is_weight(weights)).all():
        row = int(valid.argmin())
        need = f"zero, or from {LARGEST_COST**-2:g} to {LARGEST_COST:g}"
        raise InputError(f"the weight of row {row} (counting from 0) is {weights[row]}; a weight must be {need}")
    return weights


def _stored_weights(sample_weight: ArrayLike, rows: Rows) -> Any:
    """`as_weights`, but a stored column stays stored. A faulty one is read whole, so that the error can name a row."""
    if (column := stored_column(sample_weight, rows)) is not None and column.dtype.kind in "biuf":
        weights = each(partial(np.asarray, dtype=np.float64), column)
        with suppress(InputError):
            if each(_is_weight, weights).min():
                return weights
    return as_weights(sample_weight, rows.shape[0])


def _is_weight(weights: Floats) -> Mask:
    return (weights == 0) | ((weights >= LARGEST_COST**-2) & (weights <= LARGEST_COST))


def _require_weight(positive: Mask, labels: Labels, *, both: bool) -> None:
    if not len(positive):
        raise InputError("every row has weight zero")
    if both and positive.all() == positive.any():
        raise InputError(f"only one class has any weight: every row of {labels[int(not positive[0])]!r} has zero")
