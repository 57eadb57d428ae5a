"""Each rung of the ladders answers the data that it is there for, and the driver keeps its promises."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import hyperrefine
from hyperrefine.engine import axes, clock
from hyperrefine.margins.hard import stages
from hyperrefine.margins.soft import stages as soft_stages
from tests import families, generated, generated_soft
from tests.conftest import EIGHT_X, EIGHT_Y

pytestmark = pytest.mark.usefixtures("either_core")


def random_labels(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)), rng.permutation(np.resize([-1, 1], n))


def test_rows_that_only_dead_columns_separate():
    X, y = random_labels(60, 10)
    X[:, 3] = y * np.abs(X[:, 3]) * 5e-33
    assert hyperrefine.feasible(X, y).status == "separating"
    result = hyperrefine.refine(X, y)
    assert (result.status, "stopped" in result.solver) == ("approximate", False)
    assert "column 3 (counting from 0)" in result.notes[0]
    assert not hyperrefine.refine(X, y, callback=lambda progress: progress.margin is not None).notes
    assert hyperrefine.refine(X, y, standardize=True).status == "optimal"
    assert hyperrefine.refine(np.delete(X, 3, axis=1), y).status == "not_separable"


@pytest.mark.parametrize("width", [80, 200])
def test_low_rank_but_for_rounding_is_solved_on_its_principal_axes(width, monkeypatch):
    monkeypatch.setattr(stages, "LARGEST_SVD", 10)
    monkeypatch.setattr(axes, "LARGEST_SVD", 10)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((90, 4), "f4") @ rng.standard_normal((4, width), "f4"), np.resize([-1, 1], 90)
    result = hyperrefine.refine(X, y)
    assert (result.status, result.solver["stage"]) == ("optimal", "principal axes")
    generated.judge(generated.Case("low rank", X, y), result)


@pytest.mark.parametrize("keywords", [{}, {"C": 1.0}, {"C": 1.0, "loss": "squared_hinge"}])
def test_nanoseconds_are_proved_to_the_tolerance_and_not_just_to_the_floor(keywords):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal((200, 3)), 1.7e18 + 1e9 * rng.integers(0, 3 * 10**7, 200)])
    y = np.sign(X[:, 0] + (X[:, 3] - X[:, 3].mean()) / 1e16 + rng.standard_normal(200) * bool(keywords))
    result = hyperrefine.refine(X, y, **keywords)
    report = hyperrefine.verify(X, y, result, exact=True)
    assert report.holds
    assert report.gap <= 1e-9


@pytest.mark.parametrize("keywords", [{}, {"C": 0.01, "loss": "squared_hinge"}])
def test_nanoseconds_when_every_row_is_a_support_vector(keywords):
    X, y = random_labels(30, 3000)
    X[:, 0] = 1.7e18 + 1e9 * np.random.default_rng(0).integers(0, 3 * 10**7, 30)
    result = hyperrefine.refine(X, y, **keywords)
    assert len(result.support.rows) == 30
    assert hyperrefine.verify(X, y, result, exact=True).gap <= 1e-9 >= result.gap


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("ticks", [1e3, 1e9])
def test_two_timestamps_whose_difference_matters(ticks, loss):
    rng = np.random.default_rng(0)
    created, delay, other = 1.7e9 + rng.uniform(0, 3e7, 300), rng.uniform(0, 5, 300), rng.normal(size=300)
    X = np.column_stack([other, (created * ticks).round(), ((created + delay) * ticks).round()])
    y, keywords = np.sign(other + delay / 2 - 1 + rng.logistic(size=300)).astype(int), {"C": 1, "loss": loss}
    generated_soft.judge(X, y, keywords, hyperrefine.refine(X, y, **keywords), resolvable=np.inf)


def test_a_rare_class_has_w_of_zero():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 8)) < 0.2, np.where(rng.random(3000) < 0.1, 1, -1)
    result = hyperrefine.refine(X, y, C=1000)
    assert (result.status, result.b, result.w.any()) == ("optimal", -1, False)
    assert result.objective == pytest.approx(2000 * np.count_nonzero(y > 0))


def test_a_witness_of_many_sparse_rows():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2600, 650), density=0.02, format="csr", random_state=rng)
    y = rng.permutation(np.resize([-1, 1], 2600))
    result = hyperrefine.refine(X, y)
    assert result.status == "not_separable"
    assert hyperrefine.verify(X, y, result, expect="not-separable")


def test_a_very_wide_table_of_counts():
    X, y = np.random.default_rng(0).integers(0, 9999, (10, 50_000)), np.repeat([0, 1], 5)
    assert hyperrefine.refine(X, y, C=1).margin == pytest.approx(hyperrefine.refine(X, y).margin, rel=1e-9)
    assert hyperrefine.refine(X, y, C=1).status == "optimal"


@pytest.mark.parametrize("C", [1e-2, 1e8])
def test_a_large_cost_on_unscaled_overlapping_rows(C):
    X, y = families.timestamps(np.random.default_rng(5))
    y[::7] *= -1
    generated_soft.judge(X, y, {"C": C}, hyperrefine.refine(X, y, C=C), resolvable=np.inf)


@pytest.mark.parametrize("C", [None, 1])
def test_a_long_step_still_reports_and_can_be_stopped(C, monkeypatch):
    monkeypatch.setattr(clock, "SILENT_SECONDS", 0.0)
    X, y = random_labels(100, 80)
    steps = []
    result = hyperrefine.refine(X, y, C=C, callback=steps.append)
    assert len(steps) > result.iterations == steps[-1].iteration
    stopped = hyperrefine.refine(X, y, C=C, callback=lambda step: True)
    assert (stopped.solver["stopped"], stopped.iterations) == ("the callback", 0)


def test_the_count_of_iterations_runs_on_through_the_stages():
    steps = []
    result = hyperrefine.refine(EIGHT_X * [1, 1e200], EIGHT_Y, callback=steps.append)
    assert result.solver["stage"] not in ("newton", "active set")
    assert [step.iteration for step in steps] == list(range(1, result.iterations + 1))


def test_the_certificates_import_no_solver():
    """Only the package's own `__init__` is stubbed out, since that imports everything."""
    script = (
        "import importlib.util, sys, types\n"
        "package = sys.modules['hyperrefine'] = types.ModuleType('hyperrefine')\n"
        "package.__path__ = [sys.argv[1]]\n"
        "import hyperrefine.margins.hard.certificate, hyperrefine.margins.soft.certificate, hyperrefine.margins.exact\n"
        "print([name for name in sys.modules if name.startswith('hyperrefine.engine')])"
    )
    command = [sys.executable, "-c", script, hyperrefine.__path__[0]]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("seed", [386, 2630, 2906, 2971, 4022, 6019, 9209])
def test_generated_problems_at_the_limit_of_rounding(seed):
    """Thin gaps whose intercept wanders, thin overlaps that need more rows, and a lattice whose first goal has no w."""
    case = generated.generate(seed)
    result = hyperrefine.refine(case.X, case.y)
    generated.judge(case, result)
    assert result.status in ("optimal", "not_separable")


def test_two_columns_of_nanoseconds_when_no_multiplier_is_small():
    X, y = random_labels(20_000, 5)
    X[:, :2] = 1.7e18 + 1e9 * np.random.default_rng(0).integers(0, 3 * 10**7, (20_000, 2))
    result = hyperrefine.refine(X, y, C=0.1, loss="squared_hinge")
    assert (result.status, len(result.support.rows)) == ("optimal", 20_000)
    assert hyperrefine.verify(X, y, result, exact=True).holds


@pytest.mark.parametrize("seed", range(11))
def test_the_interior_point_stage_on_each_kind_of_generated_problem(seed, monkeypatch):
    for ladder in (stages, soft_stages):
        monkeypatch.setattr(ladder, "allowance", lambda rows: -1.0)
    case = generated.generate(seed)
    generated.judge(case, result := hyperrefine.refine(case.X, case.y))
    assert result.solver["stage"] not in ("newton", "active set")
    X, y, keywords = generated_soft.generate(seed)
    generated_soft.judge(X.astype(float), y, keywords, hyperrefine.refine(X, y, **keywords))
