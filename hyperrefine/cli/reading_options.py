"""The options that say how to read the data."""

import functools
from typing import Annotated, Any

from typer import Option

from hyperrefine.formats.reading import ReadOptions


def in_panel(panel: str, kind: Any, metavar: str | None, text: str, *flags: str, **more: Any) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, **more)]


_reading = functools.partial(in_panel, "Reading the data")

READING_OPTIONS = {
    "classes": _reading(tuple[str, str], "NEG POS", "Use only the rows of these two classes. The second is positive."),
    "split": _reading(str, "NAME", "Which split of the arrays or shards, such as train or test."),
    "x_key": _reading(str, "NAME", "The array of features."),
    "y_key": _reading(str, "NAME", "The array of labels."),
    "label": _reading(str, "COLUMN", "A table's label column, by name or by number from 1."),
    "labels": _reading(str, "FILE", "Labels in a file of their own: NPY, one a line, or a row key and a label."),
    "columns": _reading(list[str], "A,B", "Use only these columns as features."),
    "drop": _reading(list[str], "A,B", "Leave these columns out."),
    "keep": _reading(list[str], "A,B", "Keep these columns as features, although they look like identifiers."),
    "categorical": _reading(list[str], "A,B", "Code these columns as categories, although they hold numbers."),
    "missing": _reading(str, "refuse|drop|mean", "Refuse missing values, leave their rows out, or fill in the mean."),
    "transpose": _reading(
        bool, None, "The samples are the columns, and the first column names the features.", "--transpose"
    ),
    "separator": _reading(str, "CHAR", "What separates the cells, where that is unclear."),
    "sheet": _reading(str, "NAME", "Which sheet of a workbook."),
    "header": _reading(bool, None, "Whether a table has a header, where that is unclear.", "--header/--no-header"),
    "encoding": _reading(str, "NAME", "The text encoding, if it is not UTF-8."),
    "sample_weight": _reading(str, "NAME", "The column or array of row weights, or none. Default: sample_weight."),
    "index_base": _reading(int, "0|1", "The number of an svmlight file's first feature.", min=0, max=1),
}


def split_list(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values or () for part in value.split(",")] or None


def gather_reading(given: dict[str, Any]) -> ReadOptions:
    given |= {name: split_list(given[name]) for name in ("columns", "drop", "keep", "categorical")}
    given["classes"] = given["classes"] and list(given["classes"])
    return ReadOptions(*map(given.get, ReadOptions._fields))
