"""From the user's labels to two classes."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.errors import InputError, OptionError
from hyperrefine.numerics.arithmetic import Mask

Label = bool | int | float | str
Classes = TypeVar("Classes", bound=Sequence[Label | None])

LISTED = 12  # names that a message spells out
FIRST_COMBINING = 0x300  # text whose characters all come before this one has a single Unicode form


class Labels(NamedTuple):
    """A side is None where it has no label of its own: the rest of several classes, or the absent one."""

    negative: Label | None
    positive: Label | None


def as_labels(y: ArrayLike) -> NDArray[Any]:
    """A vector of booleans, finite numbers or strings, from a vector, a column or one-hot rows."""
    y = computed(y)
    refuse_masked(y, "labels")
    try:
        labels = np.asarray(y)
        if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
            labels = np.asarray(y, dtype=object)  # or NumPy would make text of a NaN among words
    except ValueError:
        raise InputError("the labels must be one value a row") from None
    if labels.ndim == 2 and 1 in labels.shape:
        labels = labels.ravel()
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(f"the labels must be one value a row, or one-hot rows, but have shape {labels.shape}")
    if labels.dtype.kind in "OST":
        labels = _from_objects(labels.tolist())
    if labels.dtype.kind not in "biufU":
        raise InputError(f"the labels must be numbers, booleans or text, not {labels.dtype}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        row = int(np.isfinite(labels).argmin())
        raise InputError(f"the label of row {row} (counting from 0) is {labels[row]}")
    return _in_one_form(labels) if labels.dtype.kind == "U" else labels


def computed(array: ArrayLike) -> ArrayLike:
    """A Dask array as the array that it stands for, since `np.asarray` would drop its mask."""
    return array.compute() if hasattr(type(array), "to_delayed") else array  # type: ignore[union-attr]


def _in_one_form(labels: NDArray[Any]) -> NDArray[Any]:
    """Unicode can write a word such as café in several ways. They are one label, spelt as it first is."""
    if not labels.size or np.ascontiguousarray(labels).view(np.uint32).max(initial=0) < FIRST_COMBINING:
        return labels
    words, first = labels.tolist(), dict[str, str]()
    spelling = {word: first.setdefault(unicodedata.normalize("NFC", word), word) for word in dict.fromkeys(words)}
    return labels if len(first) == len(spelling) else np.array([spelling[word] for word in words])


def labels_for(y: ArrayLike, count: int) -> NDArray[Any]:
    """`as_labels`, for so many rows."""
    if len(labels := as_labels(y)) != count:
        raise InputError(f"there are {count:,} rows of features but {len(labels):,} labels")
    return labels


def refuse_masked(array: ArrayLike, name: str) -> None:
    array = computed(array)
    if hasattr(array, "mask") and isinstance(array, np.ma.MaskedArray) and np.any(array.mask):
        raise InputError(f"the {name} have masked entries; fill them in or leave those rows out")


def choose_classes(labels: NDArray[Any], wanted: Sequence[Label | None] | None, *, lone: bool = False) -> Labels:
    """The wanted classes as the data spells them, or else its only two, the greater being positive.

    A wanted class of None stands for all the other rows. `lone` allows a single class.
    """
    if wanted is not None:
        if isinstance(wanted, str) or len(wanted) != 2:
            raise InputError("the classes must be two labels, the negative and then the positive")
        negative, positive = (None if label is None else require_label(labels, label) for label in wanted)
        if negative == positive:
            raise InputError(f"the two classes must differ, but both are {negative!r}")
        return Labels(negative, positive)

    # Two comparisons cost far less than the sort in np.unique.
    differs = labels != labels[0]
    first, second = plain_label(labels[0]), plain_label(labels[differs.argmax()])
    if first == second and lone:
        return Labels(first, None) if label_order(first)[0] <= 0 else Labels(None, first)
    if first == second:
        raise InputError(f"only one class is present: every row has the label {first!r}")
    if (differs & (labels != second)).any():
        raise OptionError(
            f"there are more than two labels ({_distinct(labels)}); choose two with",
            flag="--classes NEG POS, solve all as one problem with refine --joint, or each pair with the command pairs",
            keyword="classes=(negative, positive), solve all as one problem with refine(joint=True), "
            "or each pair with pairs()",
        )
    return Labels(*sorted((first, second), key=label_order))


def membership(labels: NDArray[Any], chosen: Labels) -> tuple[Mask, Mask]:
    """Which rows are positive, and which are of either class."""
    if chosen.positive is None:
        return labels != chosen.negative, np.ones(len(labels), dtype=bool)
    positive = labels == chosen.positive
    return positive, np.ones(len(labels), dtype=bool) if chosen.negative is None else positive | (
        labels == chosen.negative
    )


def all_classes(labels: NDArray[Any]) -> list[Label]:
    """From the least to the greatest."""
    distinct, _ = np.unique(labels, return_counts=True)  # without counts it imports numpy.ma, which is slow to load
    return sorted(map(plain_label, distinct), key=label_order)


def recognise(labels: NDArray[Any], earlier: Classes | None) -> Classes | None:
    """An earlier result's classes, if this data has them all."""
    named = [label for label in earlier or () if label is not None]
    return earlier if named and all(find_label(labels, label) is not None for label in named) else None


def require_label(labels: NDArray[Any], wanted: Label) -> Label:
    if (found := find_label(labels, wanted)) is None:
        raise InputError(f"no row has the label {wanted!r}; the labels are {_distinct(labels)}")
    return found


def find_label(labels: NDArray[Any], wanted: Label) -> Label | None:
    """The label that `wanted` names, where the text "+1" names the number 1, and 7 names "007" if nothing else."""
    target: Label | None = wanted
    if labels.dtype.kind == "U":
        target = str(wanted)
    elif isinstance(wanted, str):
        target = {"true": True, "false": False}.get(wanted.lower(), _parse_number(wanted))
    if target is None:
        return None
    matches = labels == target
    if matches.any():
        return plain_label(labels[matches.argmax()])
    if labels.dtype.kind != "U":
        return None
    alike = [label for label in set(labels.tolist()) if _value(label) == _value(str(wanted))]
    return alike[0] if len(alike) == 1 else None


def _value(text: str) -> int | float | str:
    return unicodedata.normalize("NFC", text) if (number := _parse_number(text)) is None else number


def _parse_number(text: str) -> int | float | None:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None


def listing(items: Sequence[object]) -> str:
    """The first few items for a message, with a count of the rest."""
    shown = ", ".join(map(str, items[:LISTED]))
    return shown if len(items) <= LISTED else f"{shown} and {len(items) - LISTED:,} more"


def printable(text: str) -> str:
    """A control character from a file must not reach a terminal or a picture as one."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _distinct(labels: NDArray[Any]) -> str:
    return listing([repr(plain_label(label)) for label in np.unique(labels)])


def label_order(label: Label) -> tuple[float, str]:
    """Numbers compare as numbers, even when they are stored as text."""
    number = _parse_number(label) if isinstance(label, str) else label
    return (math.inf if number is None or number != number else number, str(label))


def plain_label(label: np.generic) -> Label:
    value: Label = label.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_one_hot(labels: NDArray[Any]) -> bool:
    if labels.dtype.kind not in "biuf":
        return False
    return bool(((labels == 0) | (labels == 1)).all() and (labels.sum(axis=1) == 1).all())


def _from_objects(values: list[Any]) -> NDArray[Any]:
    try:
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
    except UnicodeDecodeError:
        raise InputError("the labels are bytes that are not UTF-8 text") from None
    is_text = any(isinstance(value, str) for value in values)
    for row, value in enumerate(values):
        if not isinstance(value, str if is_text else (int, float, np.number, np.bool_)):
            raise InputError(f"the labels must be all numbers or all text, but row {row} has {value!r}")
    return np.array(values)
