"""Each local solver, and each way of solving a regression, against the optimality conditions themselves."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hyperrefine import Problem
from hyperrefine.engine import constraints, interior, ridge
from hyperrefine.engine.active_set import ActiveSetSolver
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Units
from hyperrefine.engine.descent import CoordinateDescent
from hyperrefine.engine.interior import InteriorPoint
from hyperrefine.engine.newton import NewtonSolver
from hyperrefine.engine.working_set import EXACT, Dual, Outcome, WorkingSet
from hyperrefine.margins.hard.witness import find_witness

DUALS = {"hard": Dual(), "hinge": Dual(cap=1.0), "squared hinge": Dual(curvature=0.5)}
SOLVERS = {
    "newton": lambda rows: NewtonSolver(Clock(None)),
    "active set by Gram matrix": lambda rows: ActiveSetSolver(Clock(None), by_gram=True, radius=rows.radius),
    "active set by rows": lambda rows: ActiveSetSolver.exact(Clock(None), rows, None),
    "descent": lambda rows: CoordinateDescent(Clock(None)),
}


def random_rows(rng, n, d, form=np.asarray):
    """The constraints, and the matrix Z that they stand for."""
    X, y = rng.standard_normal((n, d)) * (rng.random((n, d)) < 0.7), rng.permutation(np.resize([-1, 1], n))
    return Units(Problem.from_arrays(form(X), y)).constraints, np.column_stack([X, np.ones(n)]) * y[:, None]


@pytest.mark.usefixtures("either_core")
@pytest.mark.parametrize("dual", DUALS)
@pytest.mark.parametrize("name", SOLVERS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_each_solver_meets_the_optimality_conditions(name, dual, seed):
    rng = np.random.default_rng(seed)
    rows, Z = random_rows(rng, 30, 45, sparse.csr_array if name == "descent" else np.asarray)
    costs, (cap, curvature) = np.ones(30) if dual == "hard" else rng.uniform(0.02, 0.2, 30), DUALS[dual]
    members, solver = WorkingSet(rows, DUALS[dual], costs), SOLVERS[name](rows)
    assert any(solver.improve(members, EXACT) is Outcome.SOLVED for _ in range(60))
    s, excess = members.scaled, 1 - Z @ members.plane - curvature * members.scaled
    assert (costs * s) @ Z == pytest.approx(np.append(members.plane[:-1], 0), abs=1e-8)
    assert 0 <= s.min() <= s.max() <= cap
    assert excess[s < cap].max() <= 1e-9
    assert excess[s > 0].min() >= -1e-9


@pytest.mark.parametrize(("count", "form"), [(10, np.asarray), (70, np.asarray), (70, sparse.csr_array)])
def test_each_way_of_solving_the_regression(count, form, monkeypatch):
    monkeypatch.setattr(ridge, "LARGEST_FACTOR", 0)
    monkeypatch.setattr(constraints, "SMALL_SPARSE_FACTOR", 0)
    rng = np.random.default_rng(0)
    rows, Z = random_rows(rng, 80, 30, form)
    free, weights, targets = np.arange(count), rng.uniform(1, 2, count), rng.standard_normal(count)
    gradient, ridges = rng.standard_normal(31), np.append(np.where(np.arange(30) < 2, 50.0, 1.0), 0.01)
    system = ridge.System(free, weights, targets, gradient, ridges, 1e-12)
    step, _ = ridge.RidgeSolver(Clock(None)).solve(WorkingSet(rows, Dual(), np.ones(80)), system)
    assert ridges * step == pytest.approx(gradient + (weights * (targets - Z[free] @ step)) @ Z[free], abs=1e-4)


def test_slow_conjugate_gradients_give_way_to_a_factor_that_is_kept(monkeypatch):
    monkeypatch.setattr(constraints, "SMALL_SPARSE_FACTOR", 0)
    monkeypatch.setattr(ridge, "SMALL_FACTOR", 0)
    rng, clock = np.random.default_rng(0), Clock(None)
    rows, Z = random_rows(rng, 31, 30, sparse.csr_array)
    members, solver = WorkingSet(rows, Dual(), np.ones(31)), ridge.RidgeSolver(clock)
    system = ridge.System(members.indices, np.full(31, 1e6), np.ones(31), np.zeros(31), np.ones(31), 1e-12)
    solver.solve(members, system)
    assert ridge.is_factorised(rows, 31)
    solver.solve(members, system)
    work, (step, _) = clock.work, solver.solve(members, system._replace(targets=np.full(31, 2.0)))
    assert clock.work == work
    assert step == pytest.approx(np.linalg.solve(Z.T @ Z + 1e-6 * np.eye(31), 2 * Z.sum(axis=0)))


@pytest.mark.parametrize("dual", DUALS)
@pytest.mark.parametrize("shape", [(30, 45, np.asarray), (40, 30, np.asarray), (40, 30, sparse.csr_array)])
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_the_interior_point_method_ends_near_the_active_sets_optimum(shape, dual, seed, monkeypatch):
    monkeypatch.setattr(ridge, "SMALL_SPARSE_FACTOR", 0)
    rng = np.random.default_rng(seed)
    rows, _ = random_rows(rng, *shape)
    costs = np.ones(rows.count) if dual == "hard" else rng.uniform(0.2, 20, rows.count)
    members, exact = WorkingSet(rows, DUALS[dual], costs), WorkingSet(rows, DUALS[dual], costs)
    solver = ActiveSetSolver.exact(Clock(None), rows, None)
    assert any(solver.improve(exact, EXACT) is Outcome.SOLVED for _ in range(60))
    assert len(list(InteriorPoint(members, Clock(None)).steps())) < 25
    # It stops at a relative gap, and the objective rises by at least half the square of an error in w.
    error = members.plane[:-1] - exact.plane[:-1]
    assert error @ error / 2 <= interior.FEW_DOUBTS**2 * exact.multipliers.sum()
    assert len(np.setxor1d(members.free(), exact.free())) <= 1  # the solver that finishes can move a row or two


def test_the_gram_matrix_follows_rows_in_and_out():
    rows, Z = random_rows(np.random.default_rng(0), 60, 7)
    members, light, kept = WorkingSet(rows, Dual()), np.arange(7) > 0, np.arange(1, 20, 3)
    members.exchange(kept[:0], np.arange(20), rows.select(np.arange(20)))
    members.gram(light)
    indices = np.append(kept, np.arange(30, 45))
    members.exchange(kept, np.arange(30, 45), rows.select(indices))
    assert members.gram(light) == pytest.approx(Z[indices, 1:7] @ Z[indices, 1:7].T)


def test_a_heavy_column_does_not_count_toward_the_radius():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (50, 10)) * [1e12, *[1] * 9]
    rows = Units(Problem.from_arrays(X, np.arange(50) % 2)).constraints
    assert rows.radius == pytest.approx(math.hypot(constraints.DISPARITY, 3))


def test_a_witness_sheds_the_row_that_alone_has_a_feature():
    problem = Problem.from_arrays(np.array([[0, 0], [2, 0], [1, 0], [1, 5.0]]), [0, 0, 1, 1])
    witness = find_witness(problem, Clock(None), np.arange(4), np.array([0.4, 0.6, 0.9, 0.1]))
    assert witness.indices.tolist() == [0, 1, 2]
    assert witness.multipliers == pytest.approx([0.5, 0.5, 1])
