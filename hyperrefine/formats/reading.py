"""What a reader is told, and what it returns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import Coding
from hyperrefine.model.labels import Label
from hyperrefine.numerics.arithmetic import Floats, Mask
from hyperrefine.rows.stored import Scanning

# The array or column that holds the sample weights without being asked for, and the option's word for none.
WEIGHTS_NAME = "sample_weight"
NO_WEIGHTS = "none"


class ReadOptions(NamedTuple):
    """How to read a data file. Each field is the command-line option of the same name."""

    classes: list[str] | None = None
    split: str | None = None
    x_key: str | None = None
    y_key: str | None = None
    label: str | None = None
    labels: str | None = None
    columns: list[str] | None = None
    drop: list[str] | None = None
    header: bool | None = None
    encoding: str | None = None
    sample_weight: str | None = None
    index_base: int | None = None
    keep: list[str] | None = None
    categorical: list[str] | None = None
    missing: str | None = None
    transpose: bool | None = None
    separator: str | None = None
    sheet: str | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def completed_by(self, recorded: Mapping[str, Any]) -> "ReadOptions":
        """These options, with a result's recorded ones wherever these are silent on the same matter."""
        own, reused = self.given(), {}
        for name, value in recorded.items():
            if name not in self._fields or not _fits(name, value):
                raise InputError(f"the result records a reading option that makes no sense: {name} = {value!r}")
            if not any(rival in own for rival in (name, *_RIVALS.get(name, ()))):
                reused[name] = value
        if own.get("x_key", recorded.get("x_key")) != recorded.get("x_key"):  # other rows have other labels
            reused = {name: value for name, value in reused.items() if name not in ("y_key", "labels", "sample_weight")}
        return self._replace(**reused)

    def refuse(self, names: tuple[str, ...], kind: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and (name, value) != ("sample_weight", NO_WEIGHTS):
                raise InputError(f"{as_flags({name: value})} does not apply to {kind}")


class Model(NamedTuple):
    """What an earlier result says of the data that it was made from."""

    width: int
    coding: Coding | None  # None if its features have no names
    classes: tuple[Label | None, ...]
    options: ReadOptions
    label_column: str | None
    columns: int | None  # of its table, if that had no header
    index_base: int | None
    is_from_file: bool
    record: Mapping[str, Any]  # its `data`
    means: Floats | None
    missing: str | None
    is_weighted: bool
    is_own: bool = False  # the file at hand is the one that it was made from


class Request(NamedTuple):
    options: ReadOptions = ReadOptions()
    scanning: Scanning = Scanning()
    model: Model | None = None
    predicting: bool = False  # then the labels may be absent, and the model picks the columns
    path: str | None = None  # where the file can be read in place
    is_shard: bool = False
    starting: bool = False  # the model is only the start of a solve, so it does not say how other data is read

    def leaves_in_place(self, size: int) -> bool:
        """Whether an array of so many bytes is to be scanned in its file."""
        return self.path is not None and (self.is_shard or not self.scanning.holds(size))


class Identifier(NamedTuple):
    """The column that names a table's rows."""

    name: str  # empty if the table gives it none
    values: Callable[[], list[str]]  # one for each row; a large file is read only when this is called


class RowKeys(NamedTuple):
    """A column that names the rows to which labels belong."""

    name: str  # empty for a saved index, or with no header
    values: list[str]


class GivenLabels(NamedTuple):
    """Labels from a file of their own."""

    values: NDArray[Any]
    keys: list[str] | None = None  # of the rows that they belong to
    key_name: str = ""
    notes: tuple[str, ...] = ()
    other_keys: tuple[RowKeys, ...] = ()  # to join on where the data lacks `keys`


class Content(NamedTuple):
    X: Any  # an array, a sparse matrix, or an `InPlace`
    y: NDArray[Any] | None
    source: str  # where in the file they were found
    feature_names: list[str] | None = None
    notes: tuple[str, ...] = ()  # anything left out
    weights: NDArray[Any] | None = None
    weights_source: str | None = None
    label_column: str | None = None
    index_base: int | None = None
    columns: int | None = None  # of a table with no header
    linked: tuple[str, ...] = ()  # other files that the rows came from
    kept: Mask | None = None  # the rows that are not left out for their missing values, if any are
    identifier: Identifier | None = None
    record: Mapping[str, Any] = {}  # more fields for a result's `data`


ARRAY_OPTIONS = ("split", "x_key", "y_key")
COLUMN_OPTIONS = ("label", "columns", "drop")
TABLE_OPTIONS = (*COLUMN_OPTIONS, "keep", "categorical", "missing")
TEXT_OPTIONS = ("header", "separator")

# Options that settle the same matter in another way.
_RIVALS = {
    "split": ("x_key",),
    "x_key": ("split",),
    "y_key": ("split", "labels"),
    "label": ("labels",),
    "labels": ("label", "y_key"),
    "columns": ("drop",),
    "drop": ("columns",),
}


def as_flags(options: Mapping[str, Any]) -> str:
    """The options as they would be typed."""
    words = []
    for name, value in options.items():
        flag = "-C" if name == "C" else f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            value = [f"{label}={weight:g}" for label, weight in value.items()]
        if isinstance(value, list):
            value = (" " if name == "classes" else ",").join(value)
        words.append(flag if isinstance(value, bool) else f"{flag} {value}")
    return " ".join(words)


def _fits(name: str, value: object) -> bool:
    if name in ("classes", "columns", "drop", "keep", "categorical"):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    if name == "index_base":
        return value in (0, 1)
    if name in ("header", "transpose"):
        return isinstance(value, bool)
    return isinstance(value, str) and "\0" not in value
