"""Finding the columns that an earlier result records in the table at hand."""

import re
from collections import Counter

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import CodedColumn, Coding
from hyperrefine.formats.reading import COLUMN_OPTIONS, Model, ReadOptions, Request
from hyperrefine.formats.tables.table import Table


def recorded_columns(table: Table, coding: Coding | None, request: Request) -> tuple[list[int], list[str]]:
    """Where an earlier result's columns are in this table; or else nothing, and the names that it lacks."""
    model = request.model
    if not model or not coding:
        return [], []
    names = [column.name for column in coding.columns]
    if model.columns:  # they are numbers. The table may be the result's own without its labels.
        label = model.label_column or ""
        gone = int(label) if label.isdecimal() and table.width == model.columns - 1 else None
        if not all(map(str.isdecimal, names)) or table.names or not (gone or table.width == model.columns):
            return [], []
        return [table.find(str(int(name) - (gone is not None and int(name) > gone))) for name in names], []
    if not table.names:
        return [], []
    unnamed = [j for j, name in enumerate(table.names) if not name]
    found, absent, seen = [], [], Counter[str]()
    for name in names:  # columns of one name go in order
        matches = table.matches(name) or [j for j in unnamed if name in ("", table.key(j))]
        if seen[name] < len(matches):
            found.append(matches[seen[name]])
        else:
            absent.append(name)
        seen[name] += 1
    for name in seen:
        if len(table.matches(name)) > seen[name] and request.predicting and not model.is_own:
            raise InputError(f"several columns are named {name}; list the features with --columns")
    return ([], absent) if absent else (found, [])


def options_for(table: Table, request: Request) -> ReadOptions:
    """A table with no header that is laid out as an earlier result's own is read the same way."""
    options, model = request.options, request.model
    if not model or table.names or not (model.is_own or model.columns == table.width):
        return options
    options = options.completed_by({k: v for k, v in model.options.given().items() if k in COLUMN_OPTIONS})
    return options._replace(label=options.label or (None if options.labels else model.label_column))


def coding_for(table: Table, model: Model | None) -> Coding | None:
    """Results of release 0.2.0 name the features e[0], e[1], ... of a column of vectors e, and have no coding."""
    coding = model.coding if model else None
    if not coding or not coding.is_plain or not table.names:
        return coding
    columns: list[CodedColumn] = []
    for column in coding.columns:
        element = (
            column.name.endswith("]") and not table.matches(column.name) and re.fullmatch(r"(.*)\[(\d+)\]", column.name)
        )
        if element and columns and columns[-1] == CodedColumn(element[1], length=int(element[2])):
            columns.pop()
        columns.append(CodedColumn(element[1], length=int(element[2]) + 1) if element else column)
    return Coding(tuple(columns))
