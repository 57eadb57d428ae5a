"""Conjugate gradients on the multipliers of sparse free rows, which follow the valleys that sweeps cannot.

The most frequent words give the rows' Gram matrix its largest eigenvalues. The preconditioner has those columns
exactly, and the diagonal of all the others, which on text saves from half to nine tenths of the steps.
"""

from typing import Any

import numpy as np

from hyperrefine.engine import sweeps
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.working_set import EXACT
from hyperrefine.numerics.arithmetic import Floats, lowest, with_entries
from hyperrefine.numerics.kernels import BUDGET, compiled
from hyperrefine.rows.sparse import SparseRows

# The preconditioner has this many columns exactly. Its diagonal is raised by this share of its mean, because a row of
# frequent words alone would have none.
FREQUENT = 512
FLOOR = 0.1


class Valley:
    def __init__(
        self, rows: Constraints, squares: Floats, curvatures: Floats, penalty: float, *, is_long: bool
    ) -> None:
        """`squares` are the rows' squared lengths. Unless the valley `is_long`, the diagonal alone preconditions it."""
        self._rows = rows = rows.narrowed()
        preconditioner = _preconditioner(rows, FREQUENT * is_long, squares + curvatures)
        self._system = (*rows.as_csr(), rows.width, rows.y, curvatures, penalty, *preconditioner)

    def follow(self, a: Floats, caps: Floats, residual: Floats, accuracy: float, clock: Clock) -> None:
        """Change the multipliers in place, until that share of the residual is left or the kernel's budget is spent."""
        entries = self._rows.matrix.nnz
        budget = min(len(a), BUDGET // (2 * entries + 1) + 1)
        steps = compiled(sweeps.conjugate_gradients)(*self._system, a, caps, residual, accuracy, budget)
        clock.work += 1e-9 * steps * entries


def _preconditioner(rows: Constraints, count: int, diagonal: Floats) -> tuple[Any, Floats, Floats]:
    """The `frequent` columns, the `scales` and the `core` that `sweeps.conjugate_gradients` takes."""
    if count:
        matrix = rows.matrix[:, np.sort(lowest(-rows.sizes[: rows.width], count))]
    else:
        matrix = type(rows.matrix)((rows.count, 0))
    frequent = Constraints(SparseRows(matrix), rows.y, 0).as_csr()
    rest = np.abs(diagonal - compiled(sweeps.row_squares)(frequent[0], frequent[2]))
    scales = 1 / (rest + FLOOR * float(rest.mean()) + EXACT * float(diagonal.mean()) + 1e-300)
    weighted = with_entries(matrix, matrix.data * scales.repeat(np.diff(matrix.indptr)))
    products = (matrix.T @ weighted).toarray() if count else np.empty((0, 0))
    return frequent, scales, np.linalg.inv(np.eye(len(products)) + products)
