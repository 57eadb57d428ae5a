"""A table of typed columns, whatever it was read from."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import InPlace
from hyperrefine.model.labels import listing, plain_label
from hyperrefine.numerics.arithmetic import Mask
from hyperrefine.rows import blocks
from hyperrefine.rows.block import Held

# The first rows, which show a column's form. It takes more of them to show whether text is mostly distinct.
LEADING_ROWS = 64
LEADING_TEXT_ROWS = 2**16


class Kind(Enum):
    NUMBERS = auto()  # booleans too
    VECTORS = auto()  # a list of numbers in each cell
    TEXT = auto()
    OTHER = auto()  # a type that cannot be a feature, such as a struct


class Fault(NamedTuple):
    """Why a column cannot be a feature as it is."""

    cause: str  # it follows the column's name in a message
    row: int | None = None


class Column(NamedTuple):
    """Missing numbers are NaN. For text, `values` holds positions in `levels`, and −1 where a cell is missing."""

    kind: Kind
    values: NDArray[Any]
    levels: Sequence[str] = ()
    fault: Fault | None = None

    @classmethod
    def of_text(cls, cells: Iterable[str | None]) -> "Column":
        positions: dict[str | None, int] = defaultdict(count().__next__, {None: -1})
        codes = np.fromiter(map(positions.__getitem__, cells), np.int32)
        return cls(Kind.TEXT, codes, [level for level in positions if level is not None])

    @property
    def gaps(self) -> Mask:
        """Which cells of a column of text or numbers are missing."""
        return self.values < 0 if self.kind is Kind.TEXT else self.values != self.values

    @property
    def length(self) -> int | None:
        """How many numbers each cell holds, in a column of vectors."""
        return self.values.shape[1] if self.kind is Kind.VECTORS else None

    def renamed(self, levels: Iterable[str | None]) -> "Column":
        """Text with each level replaced. Levels that become equal merge, and those that become None are missing."""
        merged = Column.of_text([*levels, None])
        return merged._replace(values=merged.values[self.values])

    def as_text(self) -> "Column":
        if self.kind is not Kind.NUMBERS:
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        return Column(Kind.TEXT, codes).renamed(None if x != x else str(plain_label(x)) for x in distinct)

    def strings(self) -> list[str]:
        """Each cell as text, which is empty if the cell is missing."""
        text = self.as_text()
        return np.array([*text.levels, ""], dtype=object)[text.values].tolist()


class Table(ABC):
    """Columns are numbered from 0. A column is read when it is first asked for, so a table may exceed memory."""

    names: list[str] | None  # None without a header
    width: int
    count: int  # of rows
    notes: tuple[str, ...] = ()  # what the reader left out
    index: Collection[int] = ()  # the columns that the source marks as naming its rows
    categories: Collection[int] = ()  # the columns that the source marks as categorical
    measurements: Collection[int] = ()  # the columns whose values are not to be taken for row numbers
    empty_rows: Sequence[int] = ()  # in which no cell is filled
    is_text = False  # the source has no types, so each was inferred from the cells
    is_frame = False  # it was passed from Python

    @abstractmethod
    def stored(self, column: int) -> Column:
        """The column as the source has it. In a text file that is text, spelt as it was written."""

    @abstractmethod
    def column(self, column: int) -> Column:
        """The column with its type inferred from its cells."""

    @abstractmethod
    def numbers(self, columns: list[int]) -> NDArray[Any] | InPlace:
        """These columns of numbers and vectors side by side."""

    def all_stored(self, columns: list[int]) -> list[Column]:
        """`stored` for several columns, which a text file reads in one pass."""
        return list(map(self.stored, columns))

    def is_spelt_out(self, column: int) -> bool:
        """Whether `stored` is to be had without reading the source again."""
        return True

    def leading(self, column: int) -> Column:
        """The first cells of `column`, as many as are cheap to read."""
        return self.column(column)

    def may_have_gaps(self, columns: list[int]) -> bool:
        """False if the source states that none of these cells is missing, which saves a scan of a large file."""
        return True

    def is_in_place(self, columns: list[int]) -> bool:
        """Whether `numbers` would leave these columns in their files."""
        return False

    def stored_in_place(self, column: int) -> Any:
        """The `stored` numbers or text of a column without gaps as a `StoredColumn`, or None if that cannot be."""
        return None

    def place(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def key(self, column: int) -> str:
        """What `find` finds the column by."""
        return self.names[column] if self.names and self.names[column] else str(column + 1)

    def title(self, column: int) -> str:
        return f"column {self.key(column)}"

    def matches(self, name: str) -> list[int]:
        """The columns of exactly this name, or else those that differ from it only in case or in a leading #."""
        if not hasattr(self, "_by_name"):
            self._by_name: dict[str, list[int]] = defaultdict(list)
            for j, own in enumerate(self.names or ()):
                self._by_name[_loosely(own)].append(j)
        alike = self._by_name.get(_loosely(name), []) if name else []
        return [j for j in alike if self.key(j) == name] or alike

    def find(self, name: str) -> int:
        """A column by its name, or else by its number, counting from 1."""
        if len(matches := self.matches(name)) > 1:
            raise InputError(f"several columns are named {name}; give the column's number, counting from 1")
        if matches:
            return matches[0]
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        known = f"are {listing(self.names)}" if self.names else f"have no names, and are numbered 1 to {self.width}"
        raise InputError(f"there is no column {name}; the columns {known}")

    def cell(self, row: int | None, column: int) -> str:
        return self.title(column) if row is None else f"{self.place(row)}, {self.title(column)}"

    def option(self, name: str, value: str | list[str]) -> str:
        """A reading option as this table's user would write it."""
        if self.is_frame:
            return f"{name}={value!r}"
        text = value if isinstance(value, str) else ",".join(value)
        return f"--{name} {text!r}" if " " in text else f"--{name} {text}"


def _loosely(name: str) -> str:
    return name.lower().lstrip("# ") or name


def chunks_of(numbers: NDArray[Any] | InPlace) -> Iterator[NDArray[Any]]:
    """The rows in order, some at a time."""
    if isinstance(numbers, InPlace):
        return (chunk for block in numbers.blocks for chunk in block.chunks())
    return (numbers[rows] for rows in blocks(len(numbers), max(numbers.shape[1], 1)))


def in_blocks(X: NDArray[Any] | InPlace, block_bytes: int) -> InPlace:
    return X if isinstance(X, InPlace) else InPlace.cut(X.shape, X.dtype, block_bytes, lambda rows: Held(X[rows]))


def joined_blocks(parts: list[InPlace]) -> InPlace:
    shape = (sum(part.shape[0] for part in parts), parts[0].shape[1])
    return InPlace([block for part in parts for block in part.blocks], shape, np.result_type(*{p.dtype for p in parts}))
