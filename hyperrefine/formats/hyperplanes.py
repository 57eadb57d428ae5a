"""Several hyperplanes at once, such as the checkpoints of a training run."""

import json
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.errors import InputError, naming
from hyperrefine.formats.result_file import FORMAT, as_result
from hyperrefine.model.result import Pairs, Result

# A mapping with any of these fields is one model, even if its w has several rows.
_OF_ONE_MODEL = ("format", "classes", "joint", "status")


class Hyperplanes(NamedTuple):
    results: list[Result]
    is_matrix: bool  # they came as the rows of one w, which could also be a joint model with a row for each class

    def as_joint(self) -> Result:
        w, b = np.array([one.w for one in self.results]), np.array([one.b for one in self.results])
        return Result(w=w, b=b, formulation=self.results[0].formulation._replace(joint=True))


def as_hyperplanes(value: Any, *, intercept: bool = True) -> Hyperplanes | None:
    """The checked hyperplanes of a stack, or None if this is one model. `intercept` is as for `as_result`.

    A stack is a list of hyperplanes, or a pair or a mapping with w of shape (k, d) and b of shape (k,). One row with
    one b is a single hyperplane, since that is how scikit-learn stores it.
    """
    is_list = isinstance(value, list | tuple) and len(value) > 0 and all(map(_is_model, value))
    if (items := value if is_list else _rows(value)) is None:
        return None
    results = []
    for position, item in enumerate(items):
        with naming("hyperplane", position):
            results.append(as_result(item, intercept=intercept))
    return Hyperplanes(results, not is_list)


def hyperplanes_in(content: bytes, *, intercept: bool = True) -> Hyperplanes | None:
    """`as_hyperplanes` for a file's content. Whatever is not JSON is left for the reader of one result to explain."""
    if content.startswith(b'{\n  "format": ' + json.dumps(FORMAT).encode()):  # a long result is not parsed twice
        return None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return (
        as_hyperplanes(document, intercept=intercept) if isinstance(document, Mapping) or _is_listed(document) else None
    )


def _is_listed(document: Any) -> bool:
    return isinstance(document, list) and all(isinstance(item, Mapping) for item in document)


def _rows(value: Any) -> list[dict[str, Any]] | None:
    """A hyperplane for each row of w."""
    if isinstance(value, list | tuple) and len(value) == 2:
        value = {"w": value[0], "b": value[1]}
    if not isinstance(value, Mapping) or any(name in value for name in _OF_ONE_MODEL):
        return None
    w: Any = value.get("w")
    b: Any = value.get("b")
    if _depth(w) != 2 or len(w) < 2:
        return None
    w = w if isinstance(w, list | tuple) else np.asarray(w)
    if len(w[0]) == 1 and not (_depth(b) and len(b) > 1):  # one w, as a column
        return None
    if isinstance(b, Real) and b == 0:  # scikit-learn's form for no intercepts
        b = [0.0] * len(w)
    if b is not None and not (_depth(b) and len(b) == len(w)):
        raise InputError(f'"w" has {len(w):,} rows, so "b" must have a number for each')
    return [{**value, "w": row, "b": one} for row, one in zip(w, [None] * len(w) if b is None else b, strict=True)]


def _is_model(value: Any) -> bool:
    """A pair (w, b) is told from a list of two weights by its first item, which is not a number."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2 and _depth(value[0]) > 0
    return is_pair or isinstance(value, Result | Pairs | Mapping)


def _depth(value: Any) -> int:
    """The number of axes, judged by first items alone. A sparse matrix has none here, since it is never a stack."""
    if isinstance(value, list | tuple):
        return 1 + _depth(value[0]) if value else 1
    return np.ndim(value) if hasattr(value, "__array__") else 0
