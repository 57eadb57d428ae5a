"""The arguments and options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hyperrefine.formats.reading import ReadOptions

Data = Annotated[str, Argument(metavar="DATA", help="An NPZ, HDF5, CSV or NPY file; - for standard input.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        readable=False,
        help="Write the result here, not to standard output.",
    ),
]
Tol = Annotated[float, Option(help="The relative gap that counts as optimal.")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop solving then, and write the best result so far.")
]
Trace = Annotated[
    Path | None, Option(metavar="FILE", readable=False, help="Write one line of JSON for each iteration.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")]


def _reading(kind: Any, metavar: str | None, text: str, *flags: str) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text, rich_help_panel="Reading the data")]


_READING = {
    "classes": _reading(tuple[str, str], "NEG POS", "Use the rows of these two classes."),
    "split": _reading(str, "NAME", "Which pair of arrays, such as train or test."),
    "x_key": _reading(str, "NAME", "The array of features."),
    "y_key": _reading(str, "NAME", "The array of labels."),
    "label": _reading(str, "COLUMN", "A table's label column, by name or by number from 1."),
    "labels": _reading(str, "FILE", "Labels in a file of their own: NPY, or one a line."),
    "columns": _reading(list[str], "A,B", "Use only these columns as features."),
    "drop": _reading(list[str], "A,B", "Leave these columns out."),
    "header": _reading(bool, None, "Whether a table has a header, where that is unclear.", "--header/--no-header"),
    "encoding": _reading(str, "NAME", "A table's text encoding, if it is not UTF-8."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the reading options in place of the command's `reading` parameter, and gather them into it."""

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _READING}
        for name in ("columns", "drop"):
            given[name] = [part.strip() for names in given[name] or () for part in names.split(",")] or None
        given["classes"] = given["classes"] and list(given["classes"])
        command(**arguments, reading=ReadOptions(**given))

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    gathering.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return gathering
