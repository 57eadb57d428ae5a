"""The linear systems of a Newton step on a working set."""

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.linear import solve_bordered, solve_definite
from hyperrefine.solver.hard.working_set import WorkingSet


def solve_on_rows(
    members: WorkingSet, free: Indices, ridge: float, target: Floats | float
) -> tuple[Floats, float, Floats]:
    """The (w, b) that minimise ridge·‖w‖² + ‖target − score‖² over the free rows, and the multipliers.

    There is a multiplier a for every member, zero off the free rows, with w = Σa·z and Σa·y = 0.
    """
    size = len(free)
    y = members.y[free]
    matrix = members.gram(np.concatenate([free, free[:1], free[:1]]))  # two more rows, for the right-hand sides
    matrix.flat[:: size + 3] += ridge
    matrix[size, :size], matrix[size + 1, :size] = target, y
    solution = solve_bordered(matrix, size)
    with_target, with_y = y @ solution
    b = float(with_target / with_y)
    solution = solution[:, 0] - b * solution[:, 1]
    multipliers = np.zeros(len(members))
    multipliers[free] = solution
    return multipliers @ members.z, b, multipliers


def solve_on_features(members: WorkingSet, free: Indices, ridge: float, target: float) -> tuple[Floats, float, Floats]:
    """The same from a d × d system. Its multipliers are residuals over the ridge, which must not be tiny."""
    y, z = members.y[free], members.z[free]
    mean = y @ z / len(free)
    z -= y[:, None] * mean  # centred on these rows, the intercept drops out of the system
    matrix = z.T @ z
    matrix.flat[:: len(matrix) + 1] += ridge
    w = solve_definite(matrix, target * z.sum(axis=0))
    level = target * float(y.mean())
    multipliers = np.zeros(len(members))
    multipliers[free] = (target - z @ w - level * y) / ridge
    return w, level - float(mean @ w), multipliers
