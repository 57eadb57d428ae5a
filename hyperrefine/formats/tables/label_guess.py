"""Finding the labels in a table that does not name them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import is_mostly_distinct
from hyperrefine.formats.tables.identifiers import why_unusable
from hyperrefine.formats.tables.labelling import label_column
from hyperrefine.formats.tables.table import Kind, Table
from hyperrefine.model.labels import Label, find_label

# A column of whole numbers with more values than this is not taken for the labels unless it is named so.
MOST_CLASSES = 20
# This many candidates are enough to ask about.
MOST_CANDIDATES = 12
# Most columns show in this many rows that they have too many values.
SAMPLED_ROWS = 256


def guess_label(table: Table, free: list[int], request: Request) -> tuple[int | None, list[int]]:
    """The one of these columns that holds the labels; or else None, and those that could.

    Labels are at one end of a table with no header. Under a header they could be anywhere, so the column at an end
    is taken only if no other could hold them.
    """
    free = [j for j in free if table.leading(j).kind is not Kind.OTHER]
    if not free:
        return None, []
    ends = _ends(table, free)
    named = [j for j in free if table.key(j).lower() == "y" and not table.matches("x")]
    if len(free) == 1 and table.leading(free[0]).kind is not Kind.VECTORS:
        return free[0], free
    classes = request.model.classes if request.model else ()
    if known := [j for j in sorted({*ends, *named}) if classes and _holds_only(table, j, classes)]:
        return (known[0] if len(known) == 1 else None), known
    wanted = request.options.classes or []
    if named and _could_hold_labels(table, named[0], wanted):
        return named[0], named
    candidates = []
    for j in sorted(free if table.names else ends, key=lambda j: j not in ends):
        if _could_hold_labels(table, j, wanted):
            candidates.append(j)
            if len(candidates) == MOST_CANDIDATES:
                break
    if not candidates and _distinct(table, free[-1]).shape == (1,):  # better reported as one class than asked about
        return free[-1], free[-1:]
    return (candidates[0] if len(candidates) == 1 and candidates[0] in ends else None), sorted(candidates)


def _ends(table: Table, free: list[int]) -> list[int]:
    """The first and the last column, not counting any that could be neither labels nor features."""
    first, last = (next((j for j in side if not why_unusable(table, j)), side[0]) for side in (free, free[::-1]))
    return sorted({first, last} | {j for j in (free[0], free[-1]) if table.leading(j).kind is Kind.TEXT})


def known_classes(table: Table, column: int, classes: tuple[Label | None, ...]) -> int:
    """How many of these classes the column holds."""
    labels = label_column(table, column, classes).values
    return sum(label is not None and find_label(labels, label) is not None for label in classes)


def _holds_only(table: Table, column: int, classes: tuple[Label | None, ...]) -> bool:
    count = len(_distinct(table, column))
    return 0 < count <= len(classes) and known_classes(table, column, classes) == count


def _could_hold_labels(table: Table, column: int, wanted: list[str]) -> bool:
    leading, most = table.leading(column), max(table.count // 2, 2)
    if leading.kind is Kind.NUMBERS:
        first = {
            value for value in leading.values[:: len(leading.values) // SAMPLED_ROWS + 1].tolist() if value == value
        }
        if not _are_few(first, most if wanted else min(most, MOST_CLASSES)):
            return False
    elif leading.kind is not Kind.TEXT or (len(leading.levels) > 2 and is_mostly_distinct(leading)):
        return False
    distinct = _distinct(table, column)
    if wanted:
        return len(distinct) <= most and known_classes(table, column, tuple(wanted)) == len(wanted)
    if leading.kind is Kind.TEXT:
        return len(distinct) > 1 and (not leading.fault or len(distinct) <= MOST_CLASSES)
    return len(distinct) > 1 and _are_few(set(distinct[: MOST_CLASSES + 1].tolist()), min(most, MOST_CLASSES))


def _are_few(values: set[float], most: int) -> bool:
    """Two of any kind, or a few whole numbers."""
    return len(values) <= 2 or (len(values) <= most and all(value % 1 == 0 for value in values))


def _distinct(table: Table, column: int) -> NDArray[Any]:
    if table.leading(column).kind not in (Kind.NUMBERS, Kind.TEXT):
        return np.empty(0)
    whole = table.column(column)
    ordered = np.sort(whole.values[~whole.gaps])
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
