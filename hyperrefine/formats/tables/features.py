"""Coding the feature columns of a table, and dealing with their missing cells."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import CodedColumn, Coding
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import as_categories
from hyperrefine.formats.tables.matrix import Assembly, Survey, assembled, survey
from hyperrefine.formats.tables.roles import Roles
from hyperrefine.formats.tables.table import Column, Kind, Table
from hyperrefine.model.labels import LISTED, label_order, listing
from hyperrefine.numerics.arithmetic import Floats, Mask


class Coded(NamedTuple):
    X: Any  # an array, a sparse matrix, or an `InPlace`
    coding: Coding
    means: Floats | None  # of the features that are not levels; None if they were not scanned
    incomplete: Mask  # the rows that `drop` leaves out
    notes: list[str]


class _Gaps(NamedTuple):
    column: int
    cells: int
    first: int


def code_features(
    table: Table, roles: Roles, shares: Floats, missing: str, request: Request, faults: list[str]
) -> Coded:
    """Levels and means come from an earlier result if there is one, and else from the rows with positive `shares`.

    Every fault of the columns is raised in one error, together with these `faults`.
    """
    earlier = dict(zip(roles.features, roles.coding.columns, strict=True)) if roles.coding else {}
    numeric, texts = _sort_columns(table, roles, earlier, faults)
    dropping = missing == "drop" and not request.predicting
    incomplete = np.zeros(table.count, dtype=bool)
    for text in texts.values():
        incomplete |= text.gaps
    numbers = table.numbers(numeric) if numeric else np.empty((table.count, 0))
    found = None
    if isinstance(numbers, np.ndarray) or missing != "refuse" or table.may_have_gaps(numeric):
        found = survey(numbers, shares, ~incomplete if dropping else None)
        incomplete |= found.rows
    gaps = _count_gaps(table, numeric, found, texts, shares > 0)
    if gaps and missing == "refuse":
        faults.append(_gaps_fault(table, gaps, predicting=request.predicting))
    if faults:
        raise InputError(
            ". Also, ".join(faults[:LISTED])
            + f". There are {len(faults) - LISTED:,} more faults" * (len(faults) > LISTED)
        )

    used = (shares > 0) & ~incomplete if dropping else shares > 0
    if not used.any():
        raise InputError(
            f"every row has a missing value: {_by_column(table, gaps)}" if gaps else "every row has weight zero"
        )
    columns = [
        CodedColumn(table.key(j), earlier[j].levels if earlier else _levels(texts[j], used))
        if j in texts
        else CodedColumn(table.key(j), length=table.leading(j).length)
        for j in roles.features
    ]
    coding, notes = Coding(tuple(columns)), list[str]()
    spans = dict(zip(roles.features, coding.spans(), strict=True))
    ones = np.empty((table.count, len(texts)), dtype=np.int32)
    for k, (j, text) in enumerate(texts.items()):
        ones[:, k] = _ones(text, *spans[j])
        notes += _unseen(table.title(j), text, used & (ones[:, k] < 0) & ~text.gaps)

    means = None if found is None else found.means
    if request.model and (roles.coding or request.predicting or request.model.means is not None):
        means = _earlier_means(request, numbers.shape[1], is_needed=not dropping and bool(found and found.counts.any()))
    fill = None if found is None or not found.rows.any() else found.means if means is None else means
    positions = np.array([k for j in numeric for k in range(spans[j][1].start, spans[j][1].stop)], dtype=np.intp)
    X = assembled(numbers, ones, Assembly(sum(column.width for column in columns), positions, fill), request.scanning)
    if gaps:
        count = int((incomplete & (shares > 0)).sum())
        action = "Left out" if dropping else "Filled in"
        notes.append(f"{action} {count:,} row{'s' * (count > 1)} with missing values: {_by_column(table, gaps)}.")
    return Coded(X, coding, means, incomplete & dropping, notes)


def _sort_columns(
    table: Table, roles: Roles, earlier: dict[int, CodedColumn], faults: list[str]
) -> tuple[list[int], dict[int, Column]]:
    """The columns of numbers or vectors, and the text of the categorical ones. The others get a fault."""
    numeric, categorical, mixed, unusable = list[int](), list[int](), list[str](), list[str]()
    for j in roles.features:
        leading, then = table.leading(j), earlier.get(j)
        is_scalar = leading.kind in (Kind.NUMBERS, Kind.TEXT)
        if is_scalar and (then.levels is not None if then else j in roles.categorical):
            categorical.append(j)
        elif leading.fault:
            faults.append(f"{table.cell(leading.fault.row, j)} {leading.fault.cause}")
            (mixed if is_scalar else unusable).append(table.key(j))
        elif then is None and leading.kind is Kind.TEXT:
            categorical.append(j)
        elif then and leading.kind is Kind.TEXT:
            row = int(leading.gaps.argmin())
            cell = leading.levels[leading.values[row]][:40]
            faults.append(f"{table.cell(row, j)} holds {cell!r}, but the result has numbers in that column")
        elif then and (then.levels is not None or then.length != leading.length):
            lengths = f"{leading.length or 1} and {then.width}"
            faults.append(f"the lists of {table.title(j)} are not as long as the result's; the lengths are {lengths}")
        else:
            numeric.append(j)
    if mixed or unusable:
        names, several = (mixed + unusable)[:LISTED], len(mixed + unusable) > 1
        advice = "mend the cells"
        if not earlier:
            advice += f", or leave the column{'s' * several} out"
            advice += "" if table.is_frame else f" with {table.option('drop', names)}"
            advice += f", or code categories with {table.option('categorical', mixed[:LISTED])}" * bool(mixed)
        faults[min(len(faults), LISTED) - 1] += f"; {advice}"
    return numeric, dict(zip(categorical, map(as_categories, table.all_stored(categorical)), strict=True))


def _count_gaps(
    table: Table, numeric: list[int], found: Survey | None, texts: dict[int, Column], used: Mask
) -> list[_Gaps]:
    gaps = [
        _Gaps(j, int(rows.sum()), int(rows.argmax())) for j, text in texts.items() if (rows := text.gaps & used).any()
    ]
    if found is not None and found.counts.any():
        starts = np.cumsum([0, *(table.leading(j).length or 1 for j in numeric)])[:-1]
        counts, firsts = np.maximum.reduceat(found.counts, starts), np.minimum.reduceat(found.firsts, starts)
        gaps += [_Gaps(j, int(n), int(row)) for j, n, row in zip(numeric, counts, firsts, strict=True) if n]
    return sorted(gaps)


def _by_column(table: Table, gaps: list[_Gaps]) -> str:
    return listing([f"{gap.cells:,} in {table.title(gap.column)}" for gap in gaps])


def _gaps_fault(table: Table, gaps: list[_Gaps], *, predicting: bool) -> str:
    first = min(gaps, key=lambda gap: gap.first)
    advice = f"fill them in with {table.option('missing', 'mean')}"
    advice += f", or leave their rows out with {table.option('missing', 'drop')}" * (not predicting)
    place = table.cell(first.first, first.column)
    return f"values are missing: {_by_column(table, gaps)} (the first at {place}); {advice}"


def _levels(text: Column, used: Mask) -> tuple[str | None, ...]:
    counts = np.bincount(text.values[used] + 1, minlength=1)
    levels = sorted((text.levels[code] for code in np.flatnonzero(counts[1:]).tolist()), key=label_order)
    return (*levels, *[None] * bool(counts[0]))


def _ones(text: Column, column: CodedColumn, span: slice) -> NDArray[np.int32]:
    feature = {level: span.start + k for k, level in enumerate(column.levels or ())}
    return np.array([feature.get(level, -1) for level in (*text.levels, None)], dtype=np.int32)[text.values]


def _unseen(title: str, text: Column, rows: Mask) -> list[str]:
    if not (count := int(rows.sum())):
        return []
    levels = listing([repr(text.levels[code]) for code in sorted(set(text.values[rows].tolist()))])
    return [
        f"In {title}, {count:,} row{'s have' if count > 1 else ' has'} an unseen level, coded as all zeros: {levels}."
    ]


def _earlier_means(request: Request, count: int, *, is_needed: bool) -> Floats | None:
    means = request.model.means if request.model else None
    if means is not None and len(means) == count:
        return means
    if is_needed:
        raise InputError("values are missing, and the result records no means to fill them in with; solve it again")
    return None
