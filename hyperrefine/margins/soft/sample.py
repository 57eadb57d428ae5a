"""The hinge loss on very many rows, from a few scans that keep nothing for each row.

A scan against a plane gives the objective and its exact subgradient, in which a row's multiplier is at its cap if it
falls short and zero otherwise. It also gives a priority sample: a row with shortfall r is drawn with probability
min(1, τ/|r|), and weighs that much more. So the sample holds every row near the margin, and stands in for the far
ones. Its problem, corrected to have the true subgradient at that plane, is solved in memory and gives a better plane.
Once the only rows that cross the margin were certain to be drawn, the sample's optimum is the optimum of all.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.active_set import ActiveSetSolver
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.newton import NewtonSolver
from hyperrefine.engine.patience import Patience
from hyperrefine.engine.working_set import EXACT, Dual, WorkingSet
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.rounds import FEW, Iterate, rounds
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest
from hyperrefine.rows import COPIED_ENTRIES

# Rows of the sample for each column. Each scan divides the plane's error by about the root of a tenth of this.
ROWS_PER_COLUMN = 400

HINGE = LOSSES["hinge"]


class _Scan(NamedTuple):
    loss: float
    short_costs: float  # Σc over the rows that fall short
    pull: Floats  # Σc·z over them
    indices: Indices  # the sample
    priorities: Floats


def sample_size(rows: Constraints) -> int:
    """Zero where a sample that fits in memory would be too small to help, or too large to save any work."""
    size = min(ROWS_PER_COLUMN * max(rows.size, 25), COPIED_ENTRIES // rows.row_entries)
    return size if ROWS_PER_COLUMN * rows.size <= 4 * size <= rows.count else 0


def sampled_steps(problem: Problem, rows: Constraints, plane: Floats, clock: Clock) -> Iterator[Iterate]:
    count, patience, none = sample_size(rows), Patience(), np.arange(0)
    scan = _scan(problem, rows, plane, count)
    while True:
        members, certain = _sampled_problem(problem, rows, plane, scan)
        previous, first = _objective(rows, plane, scan), members.scaled
        constant = scan.short_costs - float(members.costs @ members.scaled) if plane.any() else 0.0
        for local in _local_steps(members, constant, clock):
            # While weighted rows cross the margin the sample errs, and it is solved only to a share of what it gains.
            is_rough = not plane.any() or ((members.shortfalls > 0) != (first > 0))[~certain].any()
            if local.settled or (is_rough and local.gap < min(FEW**2 * (1 - local.objective / previous), FEW**4)):
                break
        scan = _scan(problem, rows, members.plane, count)
        objective = _objective(rows, members.plane, scan)
        is_gaining = patience.note("gain", abs(previous - objective) + EXACT * objective, 0.5)
        # With the sample's multipliers and the last scan's for all other rows, the dual objective is the sample's.
        has_dual = plane.any() and np.array_equal(first[~certain], members.scaled[~certain])
        # The objectives differ if a row that was not drawn has crossed the margin. The next sample will have it.
        if has_dual and (objective - local.objective <= EXACT * objective or not is_gaining):
            short = _short_rows(rows, plane)
            indices = np.sort(np.append(short, np.setdiff1d(members.indices[certain], short, assume_unique=True)))
            scaled = np.ones(len(indices))
            scaled[indices.searchsorted(members.indices[certain])] = members.scaled[certain]
            is_settled = local.settled and local.gap < FEW  # else the sample is too small to balance the multipliers
            yield Iterate(members.plane, indices, scaled, objective, local.dual_objective, len(members), is_settled)
            return
        yield Iterate(members.plane, none, np.zeros(0), objective, 0.0, len(members))
        if not is_gaining:
            return
        plane = members.plane


def _local_steps(members: WorkingSet, constant: float, clock: Clock) -> Iterator[Iterate]:
    """What Newton leaves unfinished is finished on the sample, since every step on all the rows would cost a scan."""
    yield from rounds(members, NewtonSolver(clock), HINGE, constant=constant)
    solver = ActiveSetSolver.exact(clock, members.whole, members.plane)
    yield from rounds(members, solver, HINGE, most=10 * members.whole.size, constant=constant)


def _objective(rows: Constraints, plane: Floats, scan: _Scan) -> float:
    return float(plane[: rows.width] @ plane[: rows.width]) / 2 + scan.loss


def _sampled_problem(problem: Problem, rows: Constraints, plane: Floats, scan: _Scan) -> tuple[WorkingSet, np.ndarray]:
    """The sample at this plane, and which of its rows were certain to be drawn."""
    members = WorkingSet(rows, Dual(HINGE.cap))
    members.indices = np.sort(scan.indices)
    members.constraints = rows.select(members.indices)
    members.set_plane(plane)
    factors = np.maximum(np.abs(members.shortfalls) / (scan.priorities.max() or np.inf), 1.0)
    members.costs, members.scaled = problem.costs_of(members.indices) * factors, np.zeros(len(factors))
    if plane.any():
        members.scaled, members.combination = HINGE.slope(members.shortfalls), scan.pull
        members.pull = scan.pull - members.constraints.combine(members.multipliers)
    return members, factors == 1


def _scan(problem: Problem, rows: Constraints, plane: Floats, count: int) -> _Scan:
    return rows.reduce(partial(_visit, plane, problem.cost_rule, count), partial(_merge, count), *problem.cost_columns)


def _visit(
    plane: Floats, cost_rule: Callable[..., Floats], count: int, block: Constraints, first: int, *weights: Floats
) -> _Scan:
    costs, parts = cost_rule(block.y, *weights), list[Floats]()

    def pull_of(chunk: Constraints, _: int, costs: Floats) -> Floats:
        parts.append(1 - chunk.scores(plane))
        return chunk.combine(costs * (parts[-1] > 0))

    # A stored block is read once, a chunk at a time, for both products.
    pull: Floats = block.reduce(pull_of, partial(np.add), costs)
    shortfalls = np.concatenate(parts)
    priorities = np.abs(shortfalls) * np.random.default_rng(first).random(block.count)
    chosen = lowest(priorities, count)
    sums = float(costs @ HINGE.value(shortfalls)), float(costs @ (shortfalls > 0))
    return _Scan(*sums, pull, first + chosen, priorities[chosen])


def _merge(count: int, one: _Scan, other: _Scan) -> _Scan:
    indices, priorities = np.append(one.indices, other.indices), np.append(one.priorities, other.priorities)
    chosen = lowest(priorities, count)
    sums = one.loss + other.loss, one.short_costs + other.short_costs, one.pull + other.pull
    return _Scan(*sums, indices[chosen], priorities[chosen])


def _short_rows(rows: Constraints, plane: Floats) -> Indices:
    found: Indices = rows.reduce(partial(_short_in_block, plane), partial(np.append))
    return found


def _short_in_block(plane: Floats, block: Constraints, first: int) -> Indices:
    return first + np.flatnonzero(block.scores(plane) < 1)
