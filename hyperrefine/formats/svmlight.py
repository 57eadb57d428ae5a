"""svmlight and LIBSVM files.

NumPy converts the pairs of a plain file in one call. Any other file is read pair by pair, which is slower, but takes
costs and rows without labels, and names the line of a fault.
"""

import math
import re
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import NO_WEIGHTS, Content, Request
from hyperrefine.formats.text import as_text
from hyperrefine.model.features import MOST_FEATURES
from hyperrefine.numerics.arithmetic import Floats

# Rows that are compared to tell a precomputed kernel by its symmetry.
KERNEL_SAMPLE = 64

_PAIR = r"(?:qid|cost|-?\d+):[^\s:,;]*"
_ROW = re.compile(rf"(?:[^\s:]+\s+)?{_PAIR}(?:\s+{_PAIR})*")


class _Parsed(NamedTuple):
    matrix: Any  # with the indices as they are written
    y: Floats | None
    costs: Floats | None = None


def is_svmlight(start: bytes, encoding: str | None) -> bool:
    """Judged on the first line that has more than a label."""
    for line in start.decode(encoding or "utf-8-sig", errors="ignore").splitlines():
        if len(words := line.partition("#")[0].split()) > 1 or (words and ":" in words[0]):
            return _ROW.fullmatch(" ".join(words[:8])) is not None
    return False


def read_svmlight(file: IO[bytes], request: Request) -> Content:
    with as_text(file, request.options.encoding) as stream:
        text = stream.read()
    matrix, y, costs = _parse_plain(text) or _parse_lines(text)
    has_zero, model = bool((matrix.indices == 0).any()), request.model
    is_zero_based = request.options.index_base == 0 or (model and model.index_base == 0)
    if has_zero and not is_zero_based and _is_kernel(matrix):
        raise InputError(
            "it looks like LIBSVM's precomputed kernel (-t 4), in which index 0 numbers the rows and the other "
            "entries are no features; give the features themselves, or --index-base 0 if these are features"
        )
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
    content = Content(matrix, y, f"svmlight, indices from {base}", index_base=base)
    if costs is None or request.predicting or request.options.sample_weight == NO_WEIGHTS:
        return content
    return content._replace(weights=costs, weights_source="the cost: fields")


def _is_kernel(matrix: Any) -> bool:
    """Whether index 0 gives each row a number, such that row i's entry at row j's number is symmetric in i and j.

    The kernel of test rows against training rows is not symmetric. It is told by full rows that are numbered in order.
    """
    rows = matrix[:KERNEL_SAMPLE]
    numbers = rows[:, :1].toarray().ravel()
    count, width = rows.shape
    if not 2 <= count == len(set(numbers)) or (numbers % 1).any() or numbers.min() < 1:
        return False
    if count == KERNEL_SAMPLE and rows.nnz == count * width > 2 * count and (np.diff(numbers) == 1).all():
        return True
    if numbers.max() >= width:
        return False
    kernel = rows[:, numbers.astype(np.intp)].toarray()
    return bool(kernel.diagonal().any() and np.allclose(kernel, kernel.T, rtol=1e-4, atol=0))  # as printed, rounded


def _parse_plain(text: str) -> _Parsed | None:
    """None unless each line is a label and sound index:value pairs, perhaps after a query's number."""
    from scipy.sparse import csr_array

    labels, ends = array("d"), array("q", [0])

    def pairs_by_line() -> Iterator[list[str]]:
        for _, words in _lines(text):
            pairs = words[2:] if len(words) > 1 and words[1].startswith("qid:") else words[1:]
            labels.append(_number(words[0]))
            ends.append(ends[-1] + len(pairs))
            yield pairs

    pairs = chain.from_iterable(pairs_by_line())
    try:
        indices, values = np.loadtxt(chain([next(pairs)], pairs), comments=None, delimiter=":", ndmin=2, unpack=True)
    except (StopIteration, ValueError):
        return None
    y, are_indices = np.asarray(labels), (indices >= 0) & (indices < MOST_FEATURES) & (indices == np.floor(indices))
    if not (are_indices.all() and np.isfinite(values).all() and np.isfinite(y).all()):
        return None
    columns = indices.astype(np.int64)
    matrix = csr_array((values.copy(), columns, np.asarray(ends)), shape=(len(y), columns.max() + 1))
    matrix.sort_indices()
    return _Parsed(matrix, y) if matrix.has_canonical_format else None  # otherwise a line repeats an index


def _parse_lines(text: str) -> _Parsed:
    from scipy.sparse import csr_array

    is_labelled = not all(":" in words[0] for _, words in _lines(text))
    labels, values, indices, ends = array("d"), array("d"), array("q"), array("q", [0])
    costs: dict[int, float] = {}
    for row, (number, words) in enumerate(_lines(text)):
        if is_labelled:
            if not math.isfinite(label := _number(words[0])):
                raise InputError(f"line {number} starts with {words[0][:40]!r}, where one numeric label should be")
            labels.append(label)
        entries, cost = _entries(number, words[is_labelled:])
        indices.extend(entries)
        values.extend(entries.values())
        ends.append(len(values))
        if cost is not None:
            costs[row] = cost
    count, columns = len(ends) - 1, np.asarray(indices)
    matrix = csr_array((np.asarray(values), columns, np.asarray(ends)), shape=(count, columns.max(initial=0) + 1))
    matrix.sort_indices()
    weights = np.array([costs.get(row, 1.0) for row in range(count)]) if costs else None
    return _Parsed(matrix, np.asarray(labels) if is_labelled else None, weights)


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if words := line.partition("#")[0].split():
            yield number, words


def _entries(number: int, pairs: list[str]) -> tuple[dict[int, float], float | None]:
    """The values of a line by their indices, and its cost if it has one."""
    entries: dict[int, float] = {}
    cost = None
    for pair in pairs:
        name, colon, written = pair.partition(":")
        value = _number(written)
        if colon and name.isdecimal() and name.isascii():
            if len(name) > 18 or (index := int(name)) >= MOST_FEATURES:
                raise InputError(
                    f"line {number} has the index {name[:40]}, "
                    f"and the most features that w may have is {MOST_FEATURES:,}"
                )
            if index in entries:
                raise InputError(f"line {number} repeats the index {name}")
            if not math.isfinite(value):
                raise InputError(f"line {number}, feature {name} holds {written[:40]!r}, which is not a finite number")
            entries[index] = value
        elif name == "cost":
            if cost is not None or not 0 <= value < math.inf:
                raise InputError(f"line {number} holds {pair[:40]!r}, but may have one cost, of zero or more")
            cost = value
        elif name != "qid":
            raise InputError(f"line {number} holds {pair[:40]!r}, where index:value should be")
    return entries, cost


def _number(word: str) -> float:
    """NaN for what is no number."""
    try:
        return float(word) if word.isascii() else math.nan
    except ValueError:
        return math.nan
