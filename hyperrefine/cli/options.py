"""The arguments and options that commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from hyperrefine.cli.reading_options import READING_OPTIONS, gather_reading, in_panel
from hyperrefine.errors import InputError
from hyperrefine.formats.reading import ReadOptions
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.numerics.threads import limited
from hyperrefine.rows.stored import DEFAULT_MEMORY

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table (CSV, Excel, Parquet), arrays (NPZ, NPY, HDF5, MATLAB) or an svmlight file. "
        "It may also be a folder or a glob of shards, or - for standard input.",
    ),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", readable=False, help="Write the result here, not to standard output."),
]
Tol = Annotated[float, Option(help="The relative gap that counts as optimal.")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop after this long, and write the best result so far.")
]
Trace = Annotated[
    Path | None, Option(metavar="FILE", readable=False, help="Write one line of JSON for each iteration.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")]

SMALLEST_MEMORY = 2**10


class Shared(NamedTuple):
    """The options of the three groups below."""

    reading: ReadOptions
    posing: dict[str, Any]  # those that were given, of the fields of a `Formulation`
    memory: int
    scheduler: str | None

    def formulation(self, earlier: Formulation) -> Formulation:
        """The earlier one, wherever these options are silent."""
        return earlier.changed(*map(self.posing.get, Formulation._fields))


_problem = functools.partial(in_panel, "The problem")
_scale = functools.partial(in_panel, "Large data")

_SHARED = {
    "C": _problem(float, "NUMBER", "Solve the soft margin, with this cost of a violation; inf for the hard one.", "-C"),
    "loss": _problem(str, "NAME", "With -C: hinge, the default, or squared-hinge."),
    "class_weight": _problem(str, "WEIGHTS", "balanced, none, or a weight by label, as in spam=5,ham=1."),
    "intercept": _problem(
        bool, None, "Fit an intercept, which is the default, or fix it at zero.", "--intercept/--no-intercept"
    ),
    "standardize": _problem(
        bool, None, "Measure each feature in standard deviations.", "--standardize/--no-standardize"
    ),
    "joint": _problem(bool, None, "Solve all the classes as one problem, with weights for each.", "--joint"),
    **READING_OPTIONS,
    "memory": _scale(str, "SIZE", "The budget, as in 4GB. Large files are scanned from disk. Default: 1GiB."),
    "scheduler": _scale(str, "ADDRESS", "Scan the data on this Dask cluster; local starts one here."),
    "jobs": _scale(int, "N", "The most threads to use, BLAS included. Default: all that the process is allowed."),
}

Command = Callable[..., None]


def with_shared_options(*left_out: str) -> Callable[[Command], Command]:
    """Give a command the shared options, except those `left_out`, and pass their values in its `shared` parameter."""
    offered = {name: annotation for name, annotation in _SHARED.items() if name not in left_out}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in offered}
            with limited(given["jobs"]):
                command(**arguments, shared=_gather(given))

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "shared"]
        own += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in offered.items()
        ]
        gathering.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return gathering

    return decorate


def _gather(given: dict[str, Any]) -> Shared:
    if given.get("class_weight") is not None:
        given["class_weight"] = _class_weight(given["class_weight"])
    posing = {name: given[name] for name in Formulation._fields if given.get(name) is not None}
    memory = DEFAULT_MEMORY if given.get("memory") is None else _size(given["memory"])
    return Shared(gather_reading(given), posing, memory, given.get("scheduler"))


def _class_weight(text: str) -> ClassWeight:
    if text.lower() in ("balanced", "none"):
        return text.lower()
    try:
        items = [item.rpartition("=" if "=" in item else ":")[::2] for item in text.split(",")]
        if all(label for label, _ in items) and len(dict(items)) == len(items):
            return {label.strip(): float(weight) for label, weight in items}
    except ValueError:
        pass
    raise InputError(f"--class-weight takes balanced, none, or one weight a label, as in spam=5,ham=1; got {text}")


def _size(text: str) -> int:
    if match := re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", text.strip().lower()):
        number, prefix, is_binary = match.groups()
        size = int(float(number) * (1024 if is_binary else 1000) ** " kmgt".index(prefix or " "))
        if size >= SMALLEST_MEMORY:
            return size
    raise InputError(f"--memory takes a size of 1KiB or more, as in 500MB or 4GiB; got {text}")
