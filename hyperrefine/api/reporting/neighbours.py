"""What the rows near each row say of its class: kernel ridge regression, scored by exact leave-one-out.

With the kernel matrix K, a diagonal penalty Λ and G = (K + Λ)⁻¹, the fit without row i gives that row the score
t_i − (G·t)_i / G_ii, where t holds the targets ±1. So one inverse serves every row and every class.
"""

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, as_dense
from hyperrefine.rows import COPIED_ENTRIES, Rows

# The inverse takes cubic time, which is under a second up to this many rows.
MOST_ROWS = 2000
# The penalty, relative to a row's similarity to itself. It keeps one wrong label from misleading its neighbours.
RIDGE = 0.5


def is_affordable(rows: Rows) -> bool:
    return rows.shape[0] <= MOST_ROWS and rows.shape[0] * rows.row_entries <= COPIED_ENTRIES


def left_out_scores(rows: Rows, truth: Indices, widths: Floats) -> Floats:
    """A column for each class, under a Gaussian kernel with these `widths` for the features. Classes are balanced."""
    points = rows.take(np.arange(len(truth)))
    points = points.multiply(1 / widths).tocsr() if rows.is_sparse else (points - points.mean(axis=0)) / widths
    products, counts = as_dense(points @ points.T), np.bincount(truth)
    squares = products.diagonal()
    kernel = np.exp(np.minimum(2 * products - squares - squares[:, None], 0)) + 1  # the 1 is an intercept
    kernel[np.diag_indices(len(truth))] += RIDGE * counts[truth] / counts.mean()
    inverse, targets = np.linalg.inv(kernel), 2 * np.eye(len(counts))[truth] - 1
    return targets - inverse @ targets / inverse.diagonal()[:, None]
