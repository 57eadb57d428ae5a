"""Columns that are no features. One that names or numbers the rows makes any data that is sorted by class separable."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.formats.tables.cells import FEW_LEVELS, is_mostly_distinct
from hyperrefine.formats.tables.names import may_name_row_number, may_name_thing, names_id, names_index
from hyperrefine.formats.tables.table import Kind, Table

# In a shorter table, measurements could count up or be distinct by chance. To be merely rising takes more rows.
FEWEST_ROWS = 6
FEWEST_RISING_ROWS = 8
# Distinct whole numbers from this size on look like serial numbers.
LARGE = 1000


def is_saved_index(table: Table, column: int) -> bool:
    """Whether the column has the name, or the lack of one, that a frame's index is saved under."""
    if table.names is None:
        return False
    if name := table.names[column]:
        return names_index(name) and not names_id(name)
    return not any(map(table.names.__getitem__, range(column)))  # an index may have several levels


def is_named_identifier(table: Table, column: int) -> bool:
    """Whether the column's name is one for identifiers, and its values agree."""
    if table.names is None:
        return False
    name = table.names[column]
    is_index = is_saved_index(table, column) or names_index(name)
    if not (is_index or names_id(name) or may_name_row_number(name)):
        return False
    leading = table.leading(column)
    if leading.kind not in (Kind.NUMBERS, Kind.TEXT) or not _are_whole(leading.values[~leading.gaps]):
        return False
    if is_index:
        return True
    distinct = len(set(leading.values.tolist()))
    if distinct <= 2 < len(leading.values) < table.count:
        distinct = len(set(table.column(column).values.tolist()))
    # An ID may repeat, as a patient's does over visits. With two values it is a flag, such as has_id.
    is_id = (names_id(name) and distinct > 2) or (may_name_thing(name) and distinct > FEW_LEVELS)
    return is_id or distinct == len(leading.values)


def counts_rows(table: Table, column: int) -> bool:
    """Whether the column is 0, 1, 2, ... or 1, 2, 3, ..., from the top or from the bottom."""
    if column in table.measurements or not _starts_sorted(table, column) or not _is_beyond_chance(table, column):
        return False
    if table.leading(column).values[0] not in (0, 1, table.count - 1, table.count):
        return False
    values = table.column(column).values
    values = values if values[0] < values[-1] else values[::-1]
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def suspicion(table: Table, column: int, features: list[int]) -> str | None:
    """What in its values suggests that a column is an identifier, if anything does. Only the user can tell."""
    is_first = column == features[0] and all(is_saved_index(table, j) for j in range(column))
    if table.count < FEWEST_ROWS or not (is_first or _starts_sorted(table, column)):
        return None
    leading = table.leading(column)
    if leading.kind is not Kind.NUMBERS or not _are_distinct_and_whole(leading.values):
        return None
    if column in table.measurements:
        return None
    if not _are_distinct_and_whole(values := table.column(column).values):
        return None
    is_long, is_serial = table.count >= FEWEST_RISING_ROWS, is_first and np.any(values % 10)
    rises = values[1:] > values[:-1]
    if (rises.all() or not rises.any()) and (
        (is_long and _is_beyond_chance(table, column)) or (is_serial and values.min() >= LARGE / 10)
    ):
        return f"distinct whole numbers that {'rise' if rises[0] else 'fall'} from row to row"
    if is_first and is_long and values.min() in (0, 1) and values.max() - values.min() == table.count - 1:
        return "the row numbers in another order"
    if is_serial and values.min() >= LARGE and not _all_look_serial(table, features):
        return "large whole numbers that are all distinct"
    return None


def why_unusable(table: Table, column: int) -> str | None:
    """Why a column says nothing about its rows that a model could use on others, if that is so."""
    leading = table.leading(column)
    if leading.kind is Kind.TEXT and not leading.fault:
        if is_mostly_distinct(leading) and (column not in table.categories or len(leading.levels) > FEW_LEVELS):
            return "whose text is mostly distinct"
        if not leading.values.any() and not table.column(column).values.any():
            return "which holds the same text in every row"
    if leading.kind is Kind.NUMBERS and math.isnan(leading.values[0]) and leading.gaps.all():
        return "which is empty" if table.column(column).gaps.all() else None
    return None


def _all_look_serial(table: Table, features: list[int]) -> bool:
    """Whether the features are all large whole numbers, as coordinates or counts are. Then none stands out."""
    columns = (table.leading(j) for j in features)
    return all(c.kind is Kind.NUMBERS and _are_whole(c.values) and c.values.min() >= LARGE for c in columns)


def _starts_sorted(table: Table, column: int) -> bool:
    leading = table.leading(column)
    first = leading.values[:FEWEST_ROWS].tolist() if leading.kind is Kind.NUMBERS else []
    is_sorted = all(a < b for a, b in pairwise(first)) or all(a > b for a, b in pairwise(first))
    return table.count >= FEWEST_ROWS and bool(first) and is_sorted


def _is_beyond_chance(table: Table, column: int) -> bool:
    """Two of the n! orders of n values are sorted, so a short and wide table has sorted columns by chance."""
    return column == 0 or math.factorial(min(table.count, 20)) > 100 * table.width


def _are_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool((np.isfinite(values) & (values == np.floor(values))).all())


def _are_distinct_and_whole(values: NDArray[Any]) -> bool:
    return _are_whole(values) and len(set(values[:64].tolist())) == len(values[:64]) and not _has_repeats(values)


def _has_repeats(values: NDArray[Any]) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())
