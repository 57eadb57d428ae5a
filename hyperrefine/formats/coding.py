"""How the columns of a table became features. A result records this, so that other tables are coded the same way."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.numerics.arithmetic import Floats

MISSING_RULES = ("refuse", "drop", "mean")


class CodedColumn(NamedTuple):
    """A column of numbers, unless it has `levels` or a `length`."""

    name: str  # or its number from 1, in a table with no header
    levels: tuple[str | None, ...] | None = None  # of a categorical column, where None stands for a missing cell
    length: int | None = None  # of a column of vectors

    @property
    def width(self) -> int:
        return len(self.levels) if self.levels is not None else self.length or 1

    @property
    def feature_names(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.name}={'(missing)' if level is None else level}" for level in self.levels]
        return [f"{self.name}[{k}]" for k in range(self.length)] if self.length else [self.name]


class Coding(NamedTuple):
    """The columns in the order of their features."""

    columns: tuple[CodedColumn, ...]

    @property
    def has_levels(self) -> bool:
        return any(column.levels is not None for column in self.columns)

    @property
    def is_plain(self) -> bool:
        """Whether each column is one feature as it stands."""
        return all(column.levels is None and column.length is None for column in self.columns)

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    def spans(self) -> list[tuple[CodedColumn, slice]]:
        """Each column with the positions of its features, which follow the order of its levels."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return [(column, slice(end - column.width, end)) for column, end in zip(self.columns, ends, strict=True)]

    def as_record(self) -> list[dict[str, Any]]:
        fields = ({"column": c.name, "levels": c.levels and list(c.levels), "length": c.length} for c in self.columns)
        return [{key: value for key, value in entry.items() if value is not None} for entry in fields]

    @classmethod
    def recorded_in(cls, data: Mapping[str, Any]) -> "Coding | None":
        """The coding in a result's `data`, or None if its features have no names."""
        if (entries := data.get("coding")) is None:
            names = data.get("feature_names")
            return cls(tuple(CodedColumn(str(name)) for name in names)) if names and isinstance(names, list) else None
        if not isinstance(entries, list) or not entries or not all(map(_is_entry, entries)):
            raise InputError("the result's data.coding must list columns, each with its name and any levels or length")
        return cls(
            tuple(
                CodedColumn(entry["column"], tuple(entry["levels"]) if "levels" in entry else None, entry.get("length"))
                for entry in entries
            )
        )


def recorded_means(data: Mapping[str, Any]) -> Floats | None:
    """The training mean of each feature that is not a level, from a result's `data`."""
    if (means := data.get("means")) is None:
        return None
    if not isinstance(means, list) or not all(type(mean) in (int, float) for mean in means):
        raise InputError("the result's data.means must be a list of numbers")
    return np.array(means, dtype=np.float64)


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("column"), str):
        return False
    levels, length = entry.get("levels", [None]), entry.get("length", 1)
    has_levels = isinstance(levels, list) and bool(levels) and all(isinstance(x, str | None) for x in levels)
    return has_levels and type(length) is int and length > 0
