"""The proof of a diagnosis, checked against the data alone. It decides every verdict.

With z = y·(x, 1), the rows fall into two sets in exactly one way (Goldman and Tucker). Some plane v has z·v > 0 on the
*perfect* rows and z·v = 0 on the *tied* rows. Some multipliers λ > 0 on the tied rows have Σλ·z = 0, so any plane that
has no row on its wrong side passes through all of them. It is enough to give λ on a *witness* whose rows span the
tied rows. Separation is complete if no row is tied, quasi-complete if some are, and there is overlap if all are.
"""

from typing import NamedTuple

import numpy as np

from hyperrefine.margins.hard.certificate import give_a_bound, lower_bound, upper_bound
from hyperrefine.margins.separation.span import Span, entries_in, tie_rounding
from hyperrefine.model.diagnosis import Separation
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, absolute, accurate_dot, norm, used_columns
from hyperrefine.numerics.linear import inner_products
from hyperrefine.rows import blocks

# Beside tied rows, a perfect row must score this many times the rounding of a tie. One in between proves nothing,
# since the noise in a column that was computed from others would otherwise pass for a separation.
CLEARANCE = 64.0
# The witness is factorised as a dense matrix of at most this many entries.
LARGEST_WITNESS = 2**26
# Entries that are scored at a time.
SCORED_ENTRIES = 2**19


class Witness(NamedTuple):
    indices: Indices
    multipliers: Floats


class Proof(NamedTuple):
    w: Floats | None = None
    b: float = 0.0
    witness: Witness | None = None


class Finding(NamedTuple):
    separation: Separation
    perfect: Indices
    rank: int = 0  # of the tied rows
    fault: str | None = None  # why the proof fails


def undecided(fault: str) -> Finding:
    return Finding(Separation.UNDECIDED, np.arange(0), 0, fault)


def certify(problem: Problem, proof: Proof) -> Finding:
    (w, b, witness), everything = proof, np.arange(len(problem.y))
    if w is not None and not w.any():
        return undecided("w is zero, so it is not a hyperplane")
    if witness is None:
        if w is not None and lower_bound(problem, w, b).separates:
            return Finding(Separation.COMPLETE, everything)
        return undecided("there is neither a hyperplane that separates every row nor a witness")
    perfect = everything[:0]
    if w is not None:
        perfect, wrong = sides(problem, w, b)
        if len(wrong):
            return undecided(f"row {problem.row_numbers(wrong)[0]} is neither on the hyperplane nor on its own side")
        if not len(perfect) or np.isin(witness.indices, perfect).any():
            return undecided("the hyperplane must pass through the witness, and leave some other row on its own side")
    if (span := proved_span(problem, witness)) is None:
        return undecided("the multipliers do not prove that the rows of the witness overlap")
    if len(outside := strays(problem, span, np.delete(everything, np.append(perfect, witness.indices)))):
        return undecided(f"row {problem.row_numbers(outside)[0]} is not in the span of the witness")
    return Finding(Separation.QUASI_COMPLETE if len(perfect) else Separation.OVERLAP, perfect, span.rank)


def sides(problem: Problem, w: Floats, b: float) -> tuple[Indices, Indices]:
    """The rows that are clearly on their own side of a hyperplane, and those that are neither there nor on it."""
    used, count = np.flatnonzero(w), len(problem.y)
    is_perfect, is_tied = np.empty(count, bool), np.empty(count, bool)
    for part in blocks(count, problem.rows.row_entries, SCORED_ENTRIES):
        points = problem.rows.take(np.arange(part.start, part.stop))[:, used]
        scores = problem.y[part] * (points @ w[used] + b)
        sizes = absolute(points) @ np.abs(w[used]) + abs(b)
        rounding = tie_rounding(len(used) + 1) * sizes
        # A product that overflowed or underflowed says nothing of the row's side.
        is_sound = np.isfinite(sizes) & ((rounding > np.finfo(float).tiny) | (entries_in(points, 1) + abs(b) == 0))
        is_perfect[part], is_tied[part] = scores > CLEARANCE * rounding, is_sound & (np.abs(scores) <= rounding)
        is_perfect[part] &= is_sound
    return np.flatnonzero(is_perfect), np.flatnonzero(~is_perfect & ~is_tied)


def strays(problem: Problem, span: Span, indices: Indices) -> Indices:
    """Those of these rows that are not in the span."""
    if span.is_everything or not len(indices):
        return indices[:0]
    parts = blocks(len(indices), problem.rows.row_entries, SCORED_ENTRIES)
    return indices[np.concatenate([entries_in(span.outside(problem.rows.take(indices[p])), 1) > 0 for p in parts])]


def span_of(problem: Problem, indices: Indices) -> Span | None:
    """The span of these rows, or None if they are too many to factorise."""
    points = problem.rows.take(indices)
    width = used_columns(points)[1].shape[1]
    return Span(points, problem.formulation.intercept) if len(indices) * width <= LARGEST_WITNESS else None


def proved_span(problem: Problem, witness: Witness, span: Span | None = None) -> Span | None:
    """The span of the witness, if exact multipliers near these are positive on every one of its rows.

    That Σλ·z rounds to zero is not enough, because a multiplier of 1e-20 could then be put on any row. Let A have the
    rows λ·z in independent columns. The multipliers λ·(1 − δ) cancel exactly for some δ no longer than ‖Σλ·z‖ / σ,
    where σ is the least singular value of A. So they are all positive if ‖Σλ·z‖ < σ.
    """
    indices, multipliers = witness
    if not (len(indices) and multipliers.min() > 0 and give_a_bound(problem, *witness)):
        return None
    if not upper_bound(problem, *witness).hulls_meet or (span := span or span_of(problem, indices)) is None:
        return None
    if not span.rank:
        return span
    signed = multipliers / multipliers.max() * problem.y[indices]
    matrix, error = span.coordinates * signed[:, None], span.error * np.abs(signed)[:, None]
    units = np.linalg.norm(matrix, axis=0)
    if len(indices) <= span.rank or not units.min() > 0:
        return None
    total = accurate_dot(span.coordinates.T, signed)
    residual = norm((np.abs(total.value) + total.error + error.sum(axis=0)) / units)
    return span if _exceeds(matrix / units, 2 * residual + float(np.linalg.norm(error / units))) else None


def _exceeds(matrix: Floats, bound: float) -> bool:
    """Whether the least singular value of a tall matrix with columns of unit length is above the bound."""
    # LAPACK's values err by a modest multiple of ε times the largest. This multiple is above NumPy's for a rank.
    rounding = sum(matrix.shape) * EPS
    # The Gram matrix is much quicker. It errs by `rounding` in each entry, and its norm is at most its trace.
    if np.linalg.eigvalsh(inner_products(matrix.T))[0] > bound**2 + 2 * rounding * matrix.shape[1]:
        return True
    values = np.linalg.svd(matrix, compute_uv=False)
    return bool(values[-1] - rounding * values[0] > bound)
