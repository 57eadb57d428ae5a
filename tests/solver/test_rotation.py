import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperrefine.solver.hard.rotation import centre, ratio_test, rotate
from tests.generated import planted


@given(seed=st.integers(0, 2**32))
def test_no_other_alpha_gives_a_greater_margin(seed):
    rng = np.random.default_rng(seed)
    X, y = planted(rng, 300, 4, 0.3)
    w, u = np.append(1, rng.uniform(-0.05, 0.05, 3)), np.append(1, rng.uniform(-1, 1, 3) * rng.choice([0.02, 1]))
    current = centre(w, y * (X @ w), y.astype(float), 0.0)
    turned, alpha = rotate(current, u, y * (X @ u + rng.normal()), y.astype(float))

    def margin(alpha):
        v = (1 - alpha) * current.separator.w + alpha * u
        return ((X @ v)[y > 0].min() - (X @ v)[y < 0].max()) / 2 / np.linalg.norm(v)

    assert turned.separator.margin == pytest.approx(margin(alpha), rel=1e-12)
    assert turned.separator.margin >= max(map(margin, np.linspace(0, 1, 201))) - 1e-12


def test_the_ratio_test_finds_the_first_row_to_reach_the_slab():
    scores, u_scores = np.array([1.0, 2.0, 1.5, 3.0]), np.array([1.0, -2.0, 0.5, 9.0])
    assert ratio_test(scores, u_scores, np.array([1, 2])) == (0.25, 1)
