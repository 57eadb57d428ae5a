"""From a table to features, labels and weights, with a record of how they were made."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import MISSING_RULES
from hyperrefine.formats.in_place import check_row_count
from hyperrefine.formats.reading import Content, Identifier, Request
from hyperrefine.formats.tables.features import Coded, code_features
from hyperrefine.formats.tables.labelling import label_column
from hyperrefine.formats.tables.roles import Roles, assign_roles
from hyperrefine.formats.tables.table import Column, Kind, Table
from hyperrefine.formats.tables.unread import left_unread
from hyperrefine.model.labels import Label, as_labels, find_label, require_label
from hyperrefine.model.problem import as_weights
from hyperrefine.numerics.arithmetic import Floats, Mask


def table_content(
    table: Table,
    request: Request,
    y: NDArray[Any] | None = None,
    weights: Floats | None = None,
    key: int | None = None,
) -> Content:
    """`y` and `weights` are for a table that does not hold its own. The column `key` joined `y` to the rows."""
    missing = request.options.missing or (request.model and request.model.missing) or "refuse"
    if missing not in MISSING_RULES:
        raise InputError(f"the rule for missing values must be one of {', '.join(MISSING_RULES)}; got {missing!r}")
    roles = assign_roles(table, request, key)
    faults, notes, label = list(roles.questions), [*table.notes, *roles.notes], roles.label
    if missing == "refuse" and (unread := left_unread(table, roles, request)):
        coded = Coded(unread.X, unread.coding, None, np.zeros(0, dtype=bool), [])
        y, weights = y if label is None else unread.y, weights if roles.weights is None else unread.weights
        return _content(table, roles, coded, label, y, weights, notes, missing)
    check_row_count(table.count)
    kept = np.ones(table.count, dtype=bool)
    if request.predicting and missing == "refuse" and (count := len(table.empty_rows)):
        kept[list(table.empty_rows)] = False
        notes.append(f"The prediction is NA for {count:,} row{'s' * (count > 1)} of empty cells.")
    if label is not None:
        y, gaps, merged = label_column(table, label, request.model.classes if request.model else ())
        notes, gaps = [*notes, *merged], gaps & kept
        if gaps.any() and request.predicting:
            notes.append(f"Left out {table.title(label)}, in which labels are missing.")
            y = label = None
        elif gaps.any():
            kept &= ~gaps
            _report_gaps(table, label, "label", gaps, notes if missing != "refuse" and not gaps.all() else None, faults)
    if roles.weights is not None:
        weights, gaps = _weights(table, roles.weights)
        if gaps.any():
            kept &= ~gaps
            _report_gaps(table, roles.weights, "weight", gaps, notes if missing == "drop" else None, faults)
    if y is not None and not faults:
        y = as_labels(y)
    shares = (kept if y is None or faults else kept & _of_wanted_classes(y, request)).astype(np.float64)
    coded = code_features(table, roles, shares if weights is None else shares * weights, missing, request, faults)
    kept &= ~coded.incomplete
    return _content(table, roles, coded, label, y, weights, notes, missing)._replace(kept=None if kept.all() else kept)


def _content(
    table: Table, roles: Roles, coded: Coded, label: int | None, y: Any, weights: Any, notes: list[str], missing: str
) -> Content:
    is_named = table.names is not None or not coded.coding.is_plain
    return Content(
        coded.X,
        y,
        "a table" if label is None else f"labels in {table.title(label)}",
        _feature_names(table, roles, coded) if is_named else None,
        (*notes, *coded.notes),
        weights,
        None if roles.weights is None else table.title(roles.weights),
        None if label is None else table.key(label),
        columns=None if table.names else table.width,
        identifier=None if roles.identifier is None else _identifier(table, roles.identifier),
        record=_record(table, roles, coded, missing),
    )


def _report_gaps(table: Table, column: int, what: str, gaps: Mask, notes: list[str] | None, faults: list[str]) -> None:
    """Rows with no label or weight are left out with a note if `notes` is given, and are a fault if not."""
    count = int(gaps.sum())
    rows = f"{count:,} row{'s' * (count > 1)}"
    if notes is not None:
        notes.append(f"Left out {rows} with no {what}.")
    else:
        place, advice = table.cell(int(gaps.argmax()), column), table.option("missing", "drop")
        faults.append(f"{place} is empty or missing, where a {what} should be; leave out {rows} with {advice}")


def _weights(table: Table, column: int) -> tuple[Floats, Mask]:
    weights = table.column(column)
    if weights.fault:
        raise InputError(f"{table.cell(weights.fault.row, column)} {weights.fault.cause}")
    if weights.kind is not Kind.NUMBERS:
        raise InputError(f"the sample weights in {table.title(column)} must be numbers")
    return as_weights(np.where(weights.gaps, 0, weights.values), table.count), weights.gaps


def _of_wanted_classes(y: NDArray[Any], request: Request) -> Mask:
    """The rows that will be used. Missing values and levels in the others do not matter."""
    wanted: list[Label | None] = [require_label(y, label) for label in request.options.classes or ()]
    if not wanted and request.model and not request.predicting:
        wanted = [None if label is None else find_label(y, label) for label in request.model.classes]
    if not wanted or None in wanted:
        return np.ones(len(y), dtype=bool)
    return np.logical_or.reduce([y == label for label in wanted])


def _feature_names(table: Table, roles: Roles, coded: Coded) -> list[str]:
    if table.names and coded.coding.is_plain:
        return [table.names[j] for j in roles.features]
    return coded.coding.feature_names


def _identifier(table: Table, column: int) -> Identifier:
    name = table.names[column] if table.names else ""
    leading = table.leading(column)
    if len(leading.values) < table.count:  # the table is still in its file
        return Identifier(name, lambda: table.stored(column).strings())
    stored = table.stored(column) if table.is_spelt_out(column) else leading._replace(values=leading.values.copy())
    return Identifier(name, partial(Column.strings, stored))


def _record(table: Table, roles: Roles, coded: Coded, missing: str) -> dict[str, Any]:
    # Without names, only the coding can say which columns were left out unasked.
    needs_coding = not coded.coding.is_plain or (table.names is None and bool(roles.notes))
    record = {
        "coding": coded.coding.as_record() if needs_coding else None,
        "missing": None if missing == "refuse" else missing,
        "means": None if coded.means is None else coded.means.tolist(),
    }
    return {key: value for key, value in record.items() if value is not None}
