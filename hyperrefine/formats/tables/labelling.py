"""A column of labels, spelt as the user spelt them."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.tables.cells import BOOLEANS, as_number, cleaned, is_number, standard_spelling
from hyperrefine.formats.tables.table import Column, Kind, Table
from hyperrefine.model.labels import Label, listing
from hyperrefine.numerics.arithmetic import Mask

# A number that would not be written this way again, such as 007, 250.10 or 1E5.
_CODE = re.compile(r"0\d+([.,]\d*)?|\d+[.,]\d*[1-9]0+|\d+[eE]\d+")


class LabelColumn(NamedTuple):
    values: NDArray[Any]  # where a label is missing, it holds another row's
    gaps: Mask
    notes: tuple[str, ...] = ()


def label_column(table: Table, column: int, classes: tuple[Label | None, ...] = ()) -> LabelColumn:
    """The labels are read as numbers or as text if an earlier result's `classes` are."""
    stored = table.stored(column)
    if stored.kind is Kind.OTHER:
        assert stored.fault is not None
        raise InputError(f"{table.cell(stored.fault.row, column)} {stored.fault.cause}")
    if stored.kind is Kind.VECTORS:  # one-hot rows
        return LabelColumn(stored.values, np.zeros(table.count, dtype=bool))
    if stored.kind is Kind.NUMBERS:
        values, gaps, notes = stored.values, stored.gaps, tuple[str, ...]()
    else:
        text = cleaned(stored) if table.is_text else stored
        levels, notes = _typed(text, classes) if table.is_text else (np.array(text.levels, dtype=str), ())
        values, gaps = levels[text.values] if len(levels) else np.zeros(table.count), text.gaps
    return LabelColumn(np.where(gaps, values[gaps.argmin()], values) if gaps.any() else values, gaps, notes)


def _typed(text: Column, classes: tuple[Label | None, ...]) -> tuple[NDArray[Any], tuple[str, ...]]:
    """A label for each level, and a note on the spellings that became one label."""
    levels, known = text.levels, {isinstance(label, str) for label in classes if label is not None}
    labels: list[Any]
    are_numbers = all(map(is_number, levels)) and known != {True}
    if are_numbers and (known or not any(map(_CODE.fullmatch, levels))) and all(map(_is_exact, levels)):
        labels = list(map(as_number, levels))
    elif all(level.lower() in BOOLEANS for level in levels) and known != {True}:
        labels = [BOOLEANS[level.lower()] for level in levels]
    else:  # each value keeps the spelling that an earlier result has for it, or else its first
        first = {standard_spelling(label): label for label in classes if isinstance(label, str)}
        labels = [level if level in classes else first.setdefault(standard_spelling(level), level) for level in levels]
    spellings: dict[Any, list[str]] = {}
    for label, level in zip(labels, levels, strict=True):
        spellings.setdefault(label, []).append(level)
    merged = [" and ".join(map(ascii, group)) for group in spellings.values() if len(group) > 1]
    return np.array(labels), (f"Read as one label: {listing(merged)}.",) * bool(merged)


def _is_exact(number: str) -> bool:
    """Whether it is short enough that no other number becomes the same label."""
    return isinstance(value := as_number(number), int) or abs(value) < 2**53
