"""Several hyperplanes at once, such as the checkpoints of a training run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hyperrefine.errors import InputError, naming
from hyperrefine.formats.result_file import as_result
from hyperrefine.model.result import Pairs, Result


def as_results(hyperplanes: Any, *, intercept: bool = True) -> list[Result]:
    """One hyperplane or a stack of them, as checked results. `intercept` is as for `as_result`."""
    if (items := unstacked(hyperplanes)) is None:
        return [as_result(hyperplanes, intercept=intercept)]
    results = []
    for position, item in enumerate(items):
        with naming("hyperplane", position):
            results.append(as_result(item, intercept=intercept))
    return results


def unstacked(value: Any) -> list[Any] | None:
    """The hyperplanes of a stack, unchecked, or None if this is one model.

    A stack is a list of hyperplanes, or a pair or a mapping with w of shape (k, d) and b of shape (k,). One row with
    one b is a single hyperplane, since that is how scikit-learn stores it.
    """
    if isinstance(value, list | tuple):
        if all(map(_is_model, value)):
            return list(value)
        if len(value) != 2:
            return None
        w, b = value
    elif isinstance(value, Mapping) and "format" not in value and "classes" not in value:
        w, b = value.get("w"), value.get("b")
    else:
        return None
    if _depth(w) != 2 or len(w) < 2 or (len(w[0]) == 1 and np.size(b) == 1):  # the last is one w, as a column
        return None
    if b is not None and not (_depth(b) and len(b) == len(w)):
        raise InputError(f'"w" has {len(w):,} rows, so "b" must have a number for each of those hyperplanes')
    shared = dict(value) if isinstance(value, Mapping) else {}
    return [shared | {"w": row, "b": None if b is None else b[position]} for position, row in enumerate(w)]


def _is_model(value: Any) -> bool:
    """A pair (w, b) is told from a list of two weights by its first item, which is not a number."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2 and _depth(value[0]) > 0 and np.size(value[1]) == 1
    return is_pair or isinstance(value, Result | Pairs | Mapping)


def _depth(value: Any) -> int:
    """The number of axes, judged by first items alone. A sparse matrix has none here, since it is never a stack."""
    if isinstance(value, list | tuple):
        return 1 + _depth(value[0]) if value else 1
    return np.ndim(value) if hasattr(value, "__array__") else 0
