"""A model's multipliers in the form of `support_` and `dual_coef_`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from hyperrefine.model.result import JointSupport, Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix
from hyperrefine.rows import COPIED_ENTRIES

# For each entry of the matrix: its row of `coef_`, its row of the data, and its value.
Entries = tuple[Indices, Indices, Floats]


def signed_multipliers(model: Pairs | Result, labels: NDArray[Any]) -> tuple[Indices, Matrix]:
    """The rows that support any hyperplane, and a matrix whose product with those rows is `coef_`.

    A row supports only the pairs of its own class, so with many classes the matrix is huge and nearly all zero. It is
    then a CSR array.
    """
    parts = _of_pairs(model, labels) if isinstance(model, Pairs) else _of_joint(model, labels)
    hyperplanes, rows, values = map(np.concatenate, zip(*parts, strict=True))
    is_support = np.bincount(rows, minlength=len(labels)) > 0
    support, columns = np.flatnonzero(is_support), (is_support.cumsum() - 1)[rows]
    count = len(model.pairs if isinstance(model, Pairs) else model.b)
    matrix = coo_array((values, (hyperplanes, columns)), shape=(count, len(support)))
    return support, matrix.tocsr() if count > 1 and count * len(support) > COPIED_ENTRIES else matrix.toarray()


def _of_pairs(model: Pairs, labels: NDArray[Any]) -> Iterator[Entries]:
    for position, result in enumerate(model.pairs):
        assert result.support is not None
        assert result.labels is not None
        rows, multipliers = result.support
        is_positive = labels[rows] == result.labels.positive
        yield np.full(len(rows), position), rows, np.where(is_positive, multipliers, -multipliers)


def _of_joint(result: Result, labels: NDArray[Any]) -> Iterator[Entries]:
    """Each multiplier adds its row to the weights of the row's own class, and takes it from those of the rival."""
    assert isinstance(result.support, JointSupport)
    rows, multipliers = result.support
    positions = {label: position for position, label in enumerate(result.classes or ())}
    yield np.array([positions[label] for label in labels[rows].tolist()], dtype=np.intp), rows, multipliers
    yield result.support.rivals, rows, -multipliers
