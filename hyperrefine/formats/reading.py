"""What a reader is told, and what it returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from hyperrefine.errors import InputError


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
        if reused.get("labels") == "-":
            raise InputError("the result's labels came through a pipe; give them again with --labels")
        return self._replace(**reused)

    def refuse(self, names: tuple[str, ...], kind: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None:
                raise InputError(f"{as_flags({name: value})} does not apply to {kind}")


class Content(NamedTuple):
    X: NDArray[Any]
    y: NDArray[Any] | None  # None where the labels are in a file of their own
    source: str  # where in the file they were found
    feature_names: list[str] | None = None
    notes: tuple[str, ...] = ()  # anything left out


ARRAY_OPTIONS = ("split", "x_key", "y_key")
TABLE_OPTIONS = ("label", "columns", "drop", "header")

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
        flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        if isinstance(value, list):
            value = (" " if name == "classes" else ",").join(value)
        words.append(flag if isinstance(value, bool) else f"{flag} {value}")
    return " ".join(words)


def _fits(name: str, value: object) -> bool:
    if name in ("classes", "columns", "drop"):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, bool) if name == "header" else isinstance(value, str) and "\0" not in value
