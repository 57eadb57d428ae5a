"""The active-set solver on a stack of small problems.

On a small problem, nearly all the time of an ordinary solve goes to the Python around the kernel. Here one call of a
kernel solves them all, and NumPy does all else for the whole stack at once. Problems that share their rows
also share their Gram matrix, up to its signs. Nothing here copes with extreme units: a problem that has them
fails its certificate, and is then solved in the ordinary way.
"""

import math
from typing import NamedTuple

import numpy as np

from hyperrefine.engine import pivoting
from hyperrefine.engine.active_set import HEADROOM
from hyperrefine.engine.working_set import EXACT, Dual
from hyperrefine.model.stack import Stack
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask

# Beyond these sizes of one problem, the ordinary solver's working set gains more than its Python costs.
MOST_ROWS, MOST_ENTRIES = 512, 2**18
# A stack's Gram matrices or rows have about this many entries in all, and a stack has at most so many problems.
STACK_ENTRIES, TALLEST_STACK = 2**21, 256
# Once the margin is under this share of the length of a row, the kernel watches for an overlap.
THIN = 1e-3
# In a witness, a multiplier under this share of the largest is the rounding of a zero.
NEGLIGIBLE = 1e-12
# The intercept's column is this many times the length of a row. A larger one costs the Gram matrix more digits.
INTERCEPT_SIZE = 4.0
# The guess at the support vectors takes this many steps, and fills at most this share of a basis.
GUESSING_STEPS, GUESSED_SHARE = 32, 0.8


def stack_height(count: int, width: int) -> int:
    """How many problems of this shape to solve together, or 0 if they are too large to gain from it."""
    if count > MOST_ROWS or count * width > MOST_ENTRIES:
        return 0
    return min(STACK_ENTRIES // (count * max(count, width)), TALLEST_STACK)


class Solved(NamedTuple):
    """Every array has the problems along its first axis. Nothing in it is checked yet."""

    w: Floats
    b: Floats
    multipliers: Floats
    changes: Indices  # of the basis
    is_unbounded: Mask  # the multipliers are a witness of overlap, with the sum 1 in each class, and there is no w
    radius: Floats  # the length of a typical centred row, for each dataset


def solve_all(stack: Stack, dual: Dual, costs: Floats | None = None) -> Solved:
    """`costs` has one for each row of each problem. The hard margin has none."""
    points, y, formulation = stack.points, stack.y, stack.model.formulation
    width, centre = points.shape[2], points.mean(axis=1) * formulation.intercept
    rows, scale = np.empty((*points.shape[:2], width + 1)), np.ones((1, width))
    features = np.subtract(points, centre[:, None], out=rows[:, :, :-1])
    if formulation.standardize:
        scale = np.array([stack.problem(position).scale for position in range(len(points))])
        features /= scale[:, None]
    radius = np.sqrt(np.einsum("kij,kij->k", features, features) / y.shape[1])
    # The intercept is a column with a proximal term. A small cost would let it move too slowly while no row is free.
    slowest = 0.0 if costs is None else HEADROOM / math.sqrt(dual.cap * float(costs.mean()))
    unit = np.maximum(INTERCEPT_SIZE * radius, slowest) * formulation.intercept
    rows[:, :, -1] = unit[:, None]

    by_gram = y.shape[1] < 4 * width or bool(dual.curvature)
    grams, guesses = rows @ rows.mT if by_gram else np.empty((0, 0, 0)), np.empty((len(y), 0), dtype=np.intp)
    if costs is None and len(grams) == 1 and len(y) >= GUESSING_STEPS:
        # Here the intercept gets a column of ordinary size, so that it does not limit the length of a step.
        guesses = _likely_support(grams[0] - unit**2 * (1 - 1 / (INTERCEPT_SIZE**2 * width)), y, width)
    limits = np.ones(len(y)) * (np.inf if costs is not None else (THIN * radius) ** -2)
    costs = np.ones(y.shape) if costs is None else costs
    a, planes = np.zeros(y.shape), np.zeros((len(y), width + 1))
    changes, is_unbounded = np.zeros(len(y), dtype=np.intp), np.zeros(len(y), dtype=bool)
    rank = y.shape[1] if dual.curvature else width + formulation.intercept
    problems = (grams, rows, y, dual.curvature / costs, dual.cap * costs, guesses, limits)
    kernels.compiled(pivoting.pivot_stack)(*problems, rank, EXACT, a, planes, changes, is_unbounded)

    witnesses = a[is_unbounded]
    witnesses[witnesses < NEGLIGIBLE * witnesses.max(axis=1, keepdims=True)] = 0.0
    a[is_unbounded] = witnesses * ((1 + formulation.intercept) / witnesses.sum(axis=1, keepdims=True))
    w = planes[:, :-1] / scale + 0.0  # adding zero turns −0.0 into 0.0
    return Solved(w, planes[:, -1] * unit - np.vecdot(w, centre) + 0.0, a, changes, is_unbounded, radius)


def _likely_support(gram: Floats, y: Floats, width: int) -> Indices:
    """For each problem, the rows that weigh most after a few accelerated gradient steps on the dual, then −1s.

    A basis that starts with them needs half of the exchanges. Each step is one matrix product for all the problems.
    """
    probe = y[0]
    for _ in range(GUESSING_STEPS // 2):  # the power method, for the largest eigenvalue
        probe = gram @ (probe / np.abs(probe).max())
    step = (np.eye(len(gram)) - gram / (1.2 * np.abs(probe).max())).astype(np.float32)
    signs = y.astype(np.float32)
    a = ahead = np.zeros_like(signs)
    for count in range(GUESSING_STEPS):
        last, a = a, np.maximum((ahead * signs) @ step * signs + 1, 0)
        ahead = a + count / (count + 3) * (a - last)
    counts = np.minimum(np.count_nonzero(a, axis=1), width) * GUESSED_SHARE
    return np.where(np.arange(len(gram)) < counts[:, None], np.argsort(-a), -1)
