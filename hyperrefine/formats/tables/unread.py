"""A large table that needs no coding and has no gaps is left in its file whole, with its labels and its weights."""

from typing import Any, NamedTuple

from hyperrefine.formats.coding import CodedColumn, Coding
from hyperrefine.formats.in_place import InPlace
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.roles import Roles
from hyperrefine.formats.tables.table import Kind, Table


class Unread(NamedTuple):
    X: InPlace
    coding: Coding
    y: Any  # a stored column, or None if the table has no labels
    weights: Any  # likewise


def left_unread(table: Table, roles: Roles, request: Request) -> Unread | None:
    """None if some column must be read whole, to code it or to deal with its gaps."""
    if request.predicting or roles.questions or not table.is_in_place(roles.features):
        return None
    if (request.model and request.model.means is not None) or not roles.categorical.isdisjoint(roles.features):
        return None
    numeric = roles.features + ([] if roles.weights is None else [roles.weights])
    if any(column.fault or column.kind is Kind.TEXT for column in map(table.leading, numeric)):
        return None
    coding = Coding(tuple(CodedColumn(table.key(j), length=table.leading(j).length) for j in roles.features))
    if roles.coding and [column[1:] for column in roles.coding.columns] != [column[1:] for column in coding.columns]:
        return None
    wanted = [j for j in (roles.label, roles.weights) if j is not None]
    columns = {j: column for j in wanted if (column := table.stored_in_place(j)) is not None}
    if len(columns) < len(wanted) or table.may_have_gaps(roles.features + wanted):
        return None
    X = table.numbers(roles.features)
    assert isinstance(X, InPlace)
    return Unread(X, coding, *(None if j is None else columns[j] for j in (roles.label, roles.weights)))
