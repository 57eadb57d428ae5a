import numpy as np
import pytest

import hyperrefine
from hyperrefine import Problem
from hyperrefine.solver.hard import paper
from hyperrefine.solver.hard.basis import Basis
from hyperrefine.solver.hard.systems import solve_on_features, solve_on_rows
from hyperrefine.solver.hard.witness import find_witness
from hyperrefine.solver.hard.working_set import WorkingSet


def random_problem(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return Problem.from_arrays(rng.standard_normal((n, d)), rng.permutation(np.resize([0, 1], n)))


@pytest.mark.parametrize("solve", [solve_on_rows, solve_on_features])
@pytest.mark.parametrize("size", [30, 240])
def test_each_linear_solve_meets_the_optimality_conditions(solve, size):
    members, free = WorkingSet(random_problem(250, 90), np.arange(250)), np.arange(size)
    w, b, multipliers = solve(members, free, 0.1, 1.0)
    assert multipliers @ members.z == pytest.approx(w, abs=1e-10)
    assert multipliers @ members.y == pytest.approx(0, abs=1e-10)
    assert 0.1 * multipliers[free] == pytest.approx(1 - members.scores(w, b)[free], abs=1e-10)


def test_the_gram_matrix_follows_rows_in_and_out():
    members = WorkingSet(random_problem(60, 7), np.arange(20))
    members.gram(np.arange(20))
    members.keep(np.arange(20) % 3 > 0)
    members.add(np.arange(30, 45))
    z, y = members.z, members.y
    assert z == pytest.approx(y[:, None] * (members.problem.rows.take(members.indices) - members.anchor) / members.unit)
    assert members.gram(np.arange(len(members))) == pytest.approx(z @ z.T + np.outer(y, y))


def test_the_basis_follows_columns_in_and_out():
    vectors, basis = list(np.random.default_rng(0).standard_normal((20, 20))), Basis(20)
    for vector in vectors:
        basis.append(*basis.split(vector))
    for column in (19, 0, 7):
        basis.remove(column)
        del vectors[column]
    weights = np.arange(17.0)
    inside, outside = basis.split(weights @ vectors)
    assert basis.solve(inside) == pytest.approx(weights, abs=1e-10)
    assert outside == pytest.approx(0, abs=1e-12)


def test_a_witness_sheds_the_row_that_alone_has_a_feature():
    X = np.array([[0, 0], [2, 0], [1, 0], [1, 5.0]])
    local = find_witness(Problem.from_arrays(X, [0, 0, 1, 1]), np.arange(4), np.array([0.4, 0.6, 0.9, 0.1]))
    assert local.bound.indices.tolist() == [0, 1, 2]
    assert local.bound.multipliers == pytest.approx([0.5, 0.5, 1])


def test_batches_on_a_pool_take_the_same_path_as_a_scan_at_each_step(monkeypatch):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((600, 12))
    y = np.sign(X[:, 0])
    X[:, 0] += 0.5 * y
    paths = []
    for pool, batch in ((600, 1), (4, 32)):
        monkeypatch.setattr(paper, "POOL", pool)
        monkeypatch.setattr(paper, "BATCH", batch)
        steps = []
        hyperrefine.refine(X, y, init=([1] + [0.03] * 11, 0), method="paper", callback=steps.append)
        paths.append(np.array([(step.active, step.alpha, step.margin) for step in steps]))
    assert len(paths[0]) > 10
    assert paths[1] == pytest.approx(paths[0], rel=1e-7)
