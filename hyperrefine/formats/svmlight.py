"""svmlight and LIBSVM files, through scikit-learn's reader. Its errors name no line, so a second pass finds it."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Content, Request
from hyperrefine.formats.text import as_text
from hyperrefine.model.features import MOST_FEATURES

_PAIR = r"(?:qid|-?\d+):[^\s:,;]*"
_ROW = re.compile(rf"(?:[^\s:]+\s+)?{_PAIR}(?:\s+{_PAIR})*")


def is_svmlight(start: bytes, encoding: str | None) -> bool:
    """Judged on the first line that has more than a label."""
    for line in start.decode(encoding or "utf-8-sig", errors="ignore").splitlines():
        if len(words := line.partition("#")[0].split()) > 1 or (words and ":" in words[0]):
            return _ROW.fullmatch(" ".join(words[:8])) is not None
    return False


def read_svmlight(file: IO[bytes], request: Request) -> Content:
    with as_text(file, request.options.encoding) as stream:
        text = stream.read()
    try:
        matrix, y = _parse(text)
        is_sound = bool(np.isfinite(matrix.data).all() and np.isfinite(y).all()) and matrix.shape[1] <= MOST_FEATURES
    except (ValueError, OverflowError):
        is_sound = False
    is_labelled = True
    if not is_sound:
        is_labelled = not all(":" in words[0] for _, words in _lines(text))
        matrix, y = _parse("\n".join(_tidied(number, words, is_labelled) for number, words in _lines(text)))

    has_zero, model = bool((matrix.indices == 0).any()), request.model
    # scikit-learn states the base when it writes any comment.
    stated = (match := re.search(r"^# Column indices are (zero|one)-based", text[:500], re.M)) and int(
        match[1] == "one"
    )
    known = [base for base in (request.options.index_base, stated, model and model.index_base) if base is not None]
    if not known and not has_zero and model and model.is_from_file and matrix.shape[1] <= model.width:
        raise InputError("it fits the result whether its indices start at 0 or at 1; say which with --index-base")
    base = known[0] if known else int(not has_zero)
    if base == 1 and has_zero:
        if request.options.index_base or stated:
            raise InputError("it has the index 0, so its indices cannot start at 1")
        raise InputError(
            "it has the index 0, but the result's data was read as starting at 1. If both start at 0, solve again "
            "with --index-base 0; if only this file does, give that option here"
        )
    width = max(matrix.shape[1] - base, model.width if model else 1)
    matrix = type(matrix)((matrix.data, matrix.indices - base, matrix.indptr), shape=(matrix.shape[0], width))
    return Content(matrix, y if is_labelled else None, f"svmlight, indices from {base}", index_base=base)


def _parse(text: str) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    matrix, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    return matrix, y


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if words := line.partition("#")[0].split():
            yield number, words


def _tidied(number: int, words: list[str], is_labelled: bool) -> str:
    """The line with its indices in rising order, or an error that says what else is wrong with it."""
    label, *pairs = words if is_labelled else ["0", *words]
    if not _is_finite(label):
        raise InputError(f"line {number} starts with {label[:40]!r}, where one numeric label should be")
    entries: dict[int, str] = {}
    for pair in pairs:
        index, colon, value = pair.partition(":")
        if index == "qid":
            continue
        if not (colon and index.isascii() and index.isdecimal()):
            raise InputError(f"line {number} holds {pair[:40]!r}, where index:value should be")
        if len(index) > 18 or int(index) >= MOST_FEATURES:
            raise InputError(
                f"line {number} has the index {index[:40]}, and the most features that w may have is {MOST_FEATURES:,}"
            )
        if int(index) in entries:
            raise InputError(f"line {number} repeats the index {index}")
        if not _is_finite(value):
            raise InputError(f"line {number}, feature {index} holds {value[:40]!r}, which is not a finite number")
        entries[int(index)] = value
    return " ".join([label, *(f"{index}:{entries[index]}" for index in sorted(entries))])


def _is_finite(word: str) -> bool:
    try:
        return math.isfinite(float(word.encode()))
    except ValueError:
        return False
