"""Finding the proof of a diagnosis by facial reduction.

The hard margin either separates the rows or finds a witness. Every hyperplane with no row on its wrong side passes
through the witness, so the search goes on among those hyperplanes alone, on the rows that are outside its span. That is
again a hard margin, with fewer columns and no intercept. It ends when those rows are separated or none is left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.settings import Settings
from hyperrefine.margins import margin_of
from hyperrefine.margins.hard.witness import find_witness
from hyperrefine.margins.separation.certificate import (
    CLEARANCE,
    LARGEST_WITNESS,
    SCORED_ENTRIES,
    Finding,
    Proof,
    Witness,
    certify,
    proved_span,
    sides,
    span_of,
    strays,
    undecided,
)
from hyperrefine.margins.separation.span import Span, entries_in, stacked
from hyperrefine.model.diagnosis import Separation
from hyperrefine.model.features import as_rows
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Labels
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix
from hyperrefine.rows import blocks

# A sample has this many rows for each column, and for 32 more. Labels that are at all noisy overlap on so many.
SAMPLED = 8
# The witness takes in tied rows that rounding puts just outside its span at most this often.
MOST_MENDS = 3
# A hyperplane is tried with whole numbers of up to this many bits.
MOST_BITS = 24


class _Tied(NamedTuple):
    """A witness that the certificate accepts, and its span."""

    witness: Witness
    span: Span


def problem_of(points: Matrix, y: Floats, intercept: bool) -> Problem:
    """A hard margin on rows that need no checking."""
    return Problem(as_rows(points), y, Labels(-1, 1), points.shape, None, formulation=Formulation(intercept=intercept))


def separate(problem: Problem, clock: Clock) -> Result:
    """What `feasible` finds. It raises OutOfTime at the time limit."""
    clock.check()
    settings = Settings(Status.SEPARATING, DEFAULT_TOL, clock, None, {})
    result = margin_of(problem.formulation).solve(problem, Result(), settings)
    if result.status is Status.UNDECIDED:
        clock.check()
    return result


def decide(problem: Problem, clock: Clock) -> tuple[Proof, Finding]:
    """A proof, and what the certificate makes of it. It raises OutOfTime at the time limit."""
    result, everything = separate(problem, clock), np.arange(len(problem.y))
    if result:
        return (proof := Proof(result.w, result.b or 0.0)), certify(problem, proof)
    tied = _grown(problem, None, everything, _witnesses(problem, result, clock), clock)
    left, mends = everything, 0
    while tied is not None:
        left, reduced = _outside(problem, tied, left)
        if reduced is not None and not (result := separate(reduced, clock)):
            tied = _grown(problem, tied, left, _witnesses(reduced, result, clock), clock)
            continue
        proof = Proof(witness=tied.witness) if reduced is None else _with_plane(problem, tied, left, reduced, result)
        finding = certify(problem, proof)
        if finding.separation is not Separation.UNDECIDED or (mends := mends + 1) > MOST_MENDS:
            return proof, finding
        missed = strays(problem, tied.span, np.delete(everything, np.append(left, tied.witness.indices)))
        if not len(missed):
            return proof, finding
        missed = missed[_sample(len(missed), tied.span.rank)]
        left, tied = everything, _joined(problem, tied, Witness(missed, np.ones(len(missed))), clock)
    return Proof(), undecided("no witness could be proved, because of float64 rounding or of its size")


def _outside(problem: Problem, tied: _Tied, indices: Indices) -> tuple[Indices, Problem | None]:
    """Those of these rows that are clearly outside the span, and the problem of separating them through it."""
    indices = np.setdiff1d(indices, tied.witness.indices, assume_unique=True)
    if tied.span.is_everything or not len(indices):
        return indices[:0], None
    kept, parts = [], []
    for part in blocks(len(indices), problem.rows.row_entries, SCORED_ENTRIES):
        scores = tied.span.outside(problem.rows.take(indices[part]), CLEARANCE)
        is_outside = entries_in(scores, 1) > 0
        kept.append(indices[part][is_outside])
        parts.append(scores[is_outside])
    indices = np.concatenate(kept)
    return indices, problem_of(stacked(parts), problem.y[indices], False) if len(indices) else None


def _witnesses(problem: Problem, result: Result, clock: Clock) -> Iterator[Witness]:
    """Witnesses for rows that were not separated, the most useful first.

    The solver's own may be as small as two equal rows. One that starts from equal multipliers on a sample usually
    keeps most of the sample, so a few rounds do the work of one for each column.
    """
    count, width = problem.rows.shape
    sample = _sample(count, width)
    own = result.support and Witness(problem.locate(result.support.rows)[0], result.support.multipliers)
    if own is not None and result.status is Status.NOT_SEPARABLE and len(sample) < count:
        sample = np.union1d(sample, own.indices)
    if len(sample) * width <= LARGEST_WITNESS and (wide := find_witness(problem, clock, sample, np.ones(len(sample)))):
        yield Witness(*wide[:2])
    if own is not None:
        if pruned := find_witness(problem, clock, *own, is_careful=True):
            yield Witness(*pruned[:2])
        yield own
    if balanced := _balanced(problem, Witness(sample, np.ones(len(sample))), span_of(problem, sample), clock):
        yield balanced


def _sample(count: int, width: int) -> Indices:
    size = SAMPLED * (width + 32)
    # A fixed stride could fall in step with the order of a designed experiment.
    return np.arange(count) if count <= size else np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def _grown(
    problem: Problem, tied: _Tied | None, indices: Indices, witnesses: Iterator[Witness], clock: Clock
) -> _Tied | None:
    """With the first of these witnesses, each on some of `indices`, that provably widens the span."""
    for positions, multipliers in witnesses:
        more = Witness(indices[positions], multipliers)
        grown = _proved(problem, more, clock) if tied is None else _joined(problem, tied, more, clock)
        if grown is not None and (tied is None or grown.span.rank > tied.span.rank):
            return grown
    return None


def _joined(problem: Problem, tied: _Tied, more: Witness, clock: Clock) -> _Tied | None:
    """With more rows, whose Σλ·z is in the span. The earlier multipliers change by at most half to cancel it."""
    (indices, multipliers), added = tied.witness, more.multipliers / more.multipliers.max()
    multipliers = multipliers / multipliers.max()
    target = (added * problem.y[more.indices]) @ tied.span.in_basis(problem.rows.take(more.indices))
    matrix = tied.span.coordinates[:, : len(target)].T * (multipliers * problem.y[indices])
    units = np.linalg.norm(matrix, axis=1)
    changes = np.linalg.lstsq(matrix / units[:, None], target / units)[0]
    share = 1 / max(2 * float(np.abs(changes).max()), 1.0)
    indices, multipliers = (
        np.append(indices, more.indices),
        np.append(multipliers * (1 - share * changes), share * added),
    )
    order = indices.argsort()
    polished = find_witness(problem, clock, indices[order], multipliers[order], is_careful=True)
    return _proved(problem, Witness(*polished[:2]) if polished else Witness(indices[order], multipliers[order]), clock)


def _proved(problem: Problem, witness: Witness, clock: Clock) -> _Tied | None:
    span = span_of(problem, witness.indices)
    if span is not None and proved_span(problem, witness, span):
        return _Tied(witness, span)
    if (balanced := _balanced(problem, witness, span, clock)) and (span := proved_span(problem, balanced)):
        return _Tied(balanced, span)
    return None


def _balanced(problem: Problem, near: Witness, span: Span | None, clock: Clock) -> Witness | None:
    """A witness that also cancels the small differences between nearly dependent columns, such as powers of a year.

    The polishing cannot see those among the columns as they are, so it first works in orthonormal ones.
    """
    if span is None or not span.rank:
        return None
    axes = problem_of(np.linalg.qr(span.coordinates)[0], problem.y[near.indices], False)
    if (bound := find_witness(axes, clock, np.arange(len(near.indices)), near.multipliers)) is None:
        return None
    bound = find_witness(problem, clock, near.indices[bound.indices], bound.multipliers)
    return bound and Witness(*bound[:2])


def _with_plane(problem: Problem, tied: _Tied, left: Indices, reduced: Problem, result: Result) -> Proof:
    """The proof with the simplest hyperplane that separates the rows `left` and passes through the others."""
    assert result.w is not None
    width, proof = problem.rows.shape[1], Proof(witness=tied.witness)
    for shares in _roundings(reduced, result.w):
        for plane in tied.span.planes(shares):
            proof = Proof(plane[:width] + 0.0, float(plane[width:].sum()) + 0.0, tied.witness)
            perfect, wrong = sides(problem, plane[:width], proof.b)
            if not len(wrong) and len(perfect) == len(left):
                return proof
    return proof


def _roundings(reduced: Problem, w: Floats) -> Iterator[Floats]:
    """The first few roundings of w to whole numbers that keep half of its least score, and then w itself."""
    w = w / np.abs(w).max()
    least, found = float((reduced.y * reduced.rows.dot(w)).min()), 0
    for bits in range(MOST_BITS):
        whole = np.rint(np.ldexp(w, bits))
        if (reduced.y * reduced.rows.dot(whole)).min() >= least * 2.0**bits / 2:
            yield whole
            if (found := found + 1) == MOST_MENDS:
                break
    yield w
