"""Shards of one table, which get their roles and their coding together."""

from typing import Any

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import InPlace
from hyperrefine.formats.tables.cells import typed
from hyperrefine.formats.tables.table import (
    LEADING_ROWS,
    LEADING_TEXT_ROWS,
    Column,
    Kind,
    Table,
    in_blocks,
    joined_blocks,
)
from hyperrefine.model.labels import listing
from hyperrefine.rows.column import StoredColumn


class Joined(Table):
    """The rows of several tables in order. Named columns may be in another order in each."""

    def __init__(self, parts: dict[str, Table], block_bytes: int) -> None:
        self._parts, self._block_bytes = parts, block_bytes
        name, first = next(iter(parts.items()))
        for other, part in parts.items():
            if part.width != first.width or sorted(part.names or ()) != sorted(first.names or ()):
                own, theirs = (listing(t.names) if t.names else f"{t.width:,} with no names" for t in (part, first))
                raise InputError(f"the columns of {other} are {own}, but those of {name} are {theirs}")
        self.names, self.width, self.count = first.names, first.width, sum(part.count for part in parts.values())
        self.index, self.categories, self.is_text = first.index, first.categories, first.is_text
        self.notes = tuple(f"{name}: {note}" for name, part in parts.items() for note in part.notes)
        starts = np.cumsum([0, *(part.count for part in parts.values())]).tolist()
        self.empty_rows = [
            start + row for start, part in zip(starts, parts.values(), strict=False) for row in part.empty_rows
        ]
        self._texts: dict[int, Column] = {}

    def stored(self, column: int) -> Column:
        return self._concatenated(column, [part.stored(j) for part, j in self._each(column)])

    def column(self, column: int) -> Column:
        if column not in self._texts:
            pieces = [part.column(j) for part, j in self._each(column)]
            if all(piece.kind is Kind.NUMBERS for piece in pieces):
                return self._concatenated(column, pieces)
            self._texts[column] = typed(self.stored(column))
        return self._texts[column]

    def leading(self, column: int) -> Column:
        if self.is_text and any(part.column(j).kind is not Kind.NUMBERS for part, j in self._each(column)):
            return self.column(column)
        pieces, rows = [], 0
        for part, j in self._each(column):
            pieces.append(piece := part.leading(j))
            rows += len(piece.values)
            enough = LEADING_TEXT_ROWS if piece.kind is Kind.TEXT else LEADING_ROWS
            if rows >= enough or len(piece.values) < part.count:
                break
        return pieces[0] if len(pieces) == 1 else typed(self._concatenated(column, pieces))

    def may_have_gaps(self, columns: list[int]) -> bool:
        return any(part.may_have_gaps(self._own(part, columns)) for part in self._parts.values())

    def is_in_place(self, columns: list[int]) -> bool:
        return all(part.is_in_place(self._own(part, columns)) for part in self._parts.values())

    def stored_in_place(self, column: int) -> Any:
        pieces = [part.stored_in_place(j) for part, j in self._each(column)]
        is_alike = all(piece is not None for piece in pieces) and len({p.dtype.kind == "U" for p in pieces}) == 1
        return StoredColumn.joined(pieces) if is_alike else None

    def numbers(self, columns: list[int]) -> InPlace:
        pieces, lengths = [], [self.leading(j).length for j in columns]
        for name, part in self._parts.items():
            for j, length in zip(own := self._own(part, columns), lengths, strict=True):
                if (leading := part.leading(j)).fault:
                    raise InputError(f"in {name}, {part.cell(leading.fault.row, j)} {leading.fault.cause}")
                if leading.kind is Kind.TEXT or leading.length != length:
                    raise InputError(f"{part.title(j)} holds other kinds or lengths of values in {name} than before")
            pieces.append(in_blocks(part.numbers(own), self._block_bytes))
        return joined_blocks(pieces)

    def place(self, row: int) -> str:
        for name, part in self._parts.items():
            if row < part.count:
                return f"{part.place(row)} of {name}"
            row -= part.count
        raise IndexError(row)

    def _own(self, part: Table, columns: list[int]) -> list[int]:
        return columns if part.names == self.names else [part.find(self.key(j)) for j in columns]

    def _each(self, column: int) -> list[tuple[Table, int]]:
        parts = self._parts.values()
        is_alike = all(part.key(column) == self.key(column) for part in parts)
        return [(part, column if is_alike else self._own(part, [column])[0]) for part in parts]

    def _concatenated(self, column: int, pieces: list[Column]) -> Column:
        for name, piece in zip(self._parts, pieces, strict=False):
            if piece.kind is Kind.OTHER:
                return piece
            if not self.is_text and (piece.kind, piece.length) != (pieces[0].kind, pieces[0].length):
                raise InputError(f"{self.title(column)} holds other kinds or lengths of values in {name} than before")
        if all(piece.kind is not Kind.TEXT for piece in pieces):
            return Column(pieces[0].kind, np.concatenate([piece.values for piece in pieces]))
        codes, levels = [], list[str]()
        for piece in map(Column.as_text, pieces):
            codes.append(np.where(piece.values < 0, -1, piece.values + len(levels)))
            levels += piece.levels
        return Column(Kind.TEXT, np.concatenate(codes)).renamed(levels)
