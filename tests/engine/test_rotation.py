import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hyperrefine
from hyperrefine import Problem
from hyperrefine.engine.constraints import Units
from hyperrefine.margins.hard import paper
from hyperrefine.margins.hard.rotation import centre, ratio_test, rotate
from hyperrefine.margins.hard.survey import Question, survey
from hyperrefine.rows.block import Held
from hyperrefine.rows.stored import Scanning
from tests.generated import planted


@given(seed=st.integers(0, 2**32))
def test_no_other_alpha_gives_a_greater_margin(seed):
    """The rows are in blocks, of which the rotation sees only each one's front."""
    rng = np.random.default_rng(seed)
    X, y = planted(rng, 300, 4, 0.3)
    stored = Scanning(memory=1024).rows([Held(part) for part in np.split(X, [70, 200])], 4, X.dtype)
    rows, nobody = Units(Problem.from_arrays(stored, y)).constraints, np.arange(0)
    start = np.array([1, *rng.uniform(-0.05, 0.05, 3), 0])
    goal = np.array([1, *rng.uniform(-1, 1, 3) * rng.choice([0.02, 1]), rng.normal()])
    front = survey(rows, Question(start, nobody, 1, 0.0, 0.0)).front
    current = centre(rows, start, front, front.end)
    ceiling = rows.select(current.nearest).scores(goal).max() + 1e-9
    turned, alpha = rotate(
        rows, current, goal, survey(rows, Question(goal, nobody, 1, 0, 0, current.plane, ceiling)).front
    )

    def margin(alpha):
        v = ((1 - alpha) * current.plane + alpha * goal)[:4]
        return ((X @ v)[y > 0].min() - (X @ v)[y < 0].max()) / 2 / np.linalg.norm(v)

    assert turned.margin == pytest.approx(margin(alpha), rel=1e-12)
    assert turned.margin >= max(map(margin, np.linspace(0, 1, 201))) - 1e-12


def test_the_ratio_test_finds_the_first_row_to_reach_the_slab():
    scores, goal_scores = np.array([1.0, 2.0, 1.5, 3.0]), np.array([1.0, -2.0, 0.5, 9.0])
    assert ratio_test(scores, goal_scores, np.array([1, 2])) == (0.25, 1)


def test_batches_on_a_pool_take_the_same_path_as_a_scan_at_each_step(monkeypatch):
    X = np.random.default_rng(1).standard_normal((600, 12))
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
