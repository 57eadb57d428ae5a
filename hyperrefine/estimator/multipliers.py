"""A model's multipliers in the form of `support_` and `dual_coef_`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hyperrefine.model.result import Pairs
from hyperrefine.numerics.arithmetic import Indices, Matrix
from hyperrefine.rows import COPIED_ENTRIES


def signed_multipliers(model: Pairs, labels: NDArray[Any]) -> tuple[Indices, Matrix]:
    """The rows that support any hyperplane, and a matrix whose product with those rows is `coef_`.

    A row supports only the pairs of its own class, so with many classes the matrix is huge and nearly all zero. It is
    then a CSR array.
    """
    rows, values = [], []
    for result in model.pairs:
        assert result.support is not None
        assert result.labels is not None
        own, multipliers = result.support
        rows.append(own)
        values.append(np.where(labels[own] == result.labels.positive, multipliers, -multipliers))
    numbers, is_support = np.concatenate(rows), np.zeros(len(labels), dtype=bool)
    is_support[numbers] = True
    support, pointers = np.flatnonzero(is_support), np.cumsum([0, *map(len, rows)])
    columns = (is_support.cumsum() - 1)[numbers]
    matrix = csr_array((np.concatenate(values), columns, pointers), shape=(len(rows), len(support)))
    return support, matrix if len(rows) > 1 and len(rows) * len(support) > COPIED_ENTRIES else matrix.toarray()
