"""Tables that are in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.tables.cells import typed
from hyperrefine.formats.tables.table import Column, Kind, Table, chunks_of


class HeldTable(Table):
    """Any column that is not among `columns` holds numbers, and is the column of `matrix` in the same position."""

    def __init__(self, names: list[str] | None, columns: Mapping[int, Column], matrix: NDArray[Any] | None) -> None:
        self.names, self._columns, self._matrix = names, dict(columns), matrix
        self.count, self.width = (len(columns[0].values), len(columns)) if matrix is None else matrix.shape
        self._typed: dict[int, Column] = {}

    def stored(self, column: int) -> Column:
        return self._columns.get(column) or self.column(column)

    def column(self, column: int) -> Column:
        if column not in self._columns:
            assert self._matrix is not None
            return Column(Kind.NUMBERS, self._matrix[:, column])
        if column not in self._typed:
            self._typed[column] = typed(self._columns[column], self._is_decimal)
        return self._typed[column]

    def numbers(self, columns: list[int]) -> NDArray[Any]:
        apart = {k: self.column(j) for k, j in enumerate(columns) if j in self._columns}
        if self._matrix is None or any(column.length for column in apart.values()):
            return np.column_stack([self.column(j).values for j in columns])
        if not apart and columns == list(range(self.width)):
            return self._matrix
        matrix = self._matrix.take(columns, axis=1)
        for k, column in apart.items():
            matrix[:, k] = column.values
        return matrix

    def _is_decimal(self, mark: str) -> bool:
        return mark == "."


class Transposed(HeldTable):
    """A table whose samples were its columns. Its header becomes a first column, which names the rows."""

    def __init__(self, table: Table) -> None:
        has_names = table.names is not None or table.column(0).kind is Kind.TEXT
        if not (samples := list(range(has_names, table.width))):
            raise InputError("it has no columns of samples after the first, which names the features")
        names = [name.strip() for name in table.stored(0).strings()] if has_names else None
        columns, matrix = {}, None
        if table.names and names:
            names, columns, self.index = [table.names[0], *names], {0: Column.of_text(table.names[1:])}, (0,)
        if all(table.leading(j).kind is Kind.NUMBERS for j in samples):
            numbers = np.concatenate(list(chunks_of(table.numbers(samples))))
            matrix = np.hstack([np.zeros((len(samples), len(columns))), numbers.T])
        elif other := [j for j in samples if table.leading(j).kind in (Kind.VECTORS, Kind.OTHER)]:
            raise InputError(f"{table.title(other[0])} holds neither numbers nor text, so it cannot be transposed")
        else:
            rows = zip(*(column.strings() for column in table.all_stored(samples)), strict=True)
            columns |= dict(enumerate(map(Column.of_text, rows), len(columns)))
        super().__init__(names, columns, matrix)
        self.notes, self.is_text, self._first = table.notes, table.is_text, 1 + has_names

    def place(self, row: int) -> str:
        return f"the sample in the file's column {row + self._first}"
