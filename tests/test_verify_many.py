"""`verify` with a known optimum, and with a stack of hyperplanes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hyperrefine import InputError, pairs, refine, save, verify
from hyperrefine.api import reference
from hyperrefine.model.result import Support
from tests.conftest import SAMPLES

PROBLEMS = [{}, {"intercept": False}, {"C": 1}, {"C": 0.1, "loss": "squared_hinge", "standardize": True}]


@pytest.fixture
def solves(monkeypatch):
    """Each solve that `verify` makes adds an item."""
    calls = []
    monkeypatch.setattr(reference, "refine", lambda *args, **keywords: calls.append(1) or refine(*args, **keywords))
    return calls


def dataset(seed=0):
    X = np.random.default_rng(seed).standard_normal((80, 5))
    return X, np.where(X[:, 0] + X[:, 1] > 0, "yes", "no")


def checkpoints(best):
    """Hyperplanes that approach the optimum, and end on it."""
    noise = np.random.default_rng(1).standard_normal((16, len(best.w))) * np.append(0.2 ** np.arange(15), 0)[:, None]
    return best.w + noise * np.linalg.norm(best.w), np.full(16, best.b)


def assert_same(report, alone):
    for name in ("holds", "separates", "optimal", "not_separable", "faults", "C"):
        assert getattr(report, name) == getattr(alone, name), name
    for name in ("margin", "upper_bound", "objective", "dual_objective", "gap", "angle_degrees"):
        expected = getattr(alone, name)
        assert getattr(report, name) == (None if expected is None else pytest.approx(expected, rel=1e-9, abs=1e-9)), (
            name
        )
    assert report.offending_rows.tolist() == alone.offending_rows.tolist()


@pytest.mark.parametrize("keywords", PROBLEMS, ids=str)
def test_a_stack_is_solved_once_and_judged_as_each_hyperplane_alone(keywords, solves):
    X, y = dataset()
    best = refine(X, y, **keywords)
    W, b = checkpoints(best)
    alone = [verify(X, y, plane, **keywords) for plane in zip(W, b, strict=True)]
    assert (alone[0].holds, alone[-1].holds) == (False, True)
    listed = [{"w": w.tolist(), "b": one} for w, one in zip(W, b, strict=True)]
    for stack in ((W, b), {"w": W.tolist(), "b": b}, listed, list(zip(W, b, strict=True))):
        for given, source in ((keywords, "solver"), ({"optimum": best}, "optimum")):
            solves.clear()
            reports = verify(X, y, stack, **given)
            assert len(solves) == (source == "solver")
            assert not reports
            for report, one in zip(reports, alone, strict=True):
                assert_same(report, one)
                assert report.bound_from == source
    assert verify(X, y, [best, (best.w, best.b)], **keywords)


@pytest.mark.parametrize("keywords", PROBLEMS, ids=str)
def test_a_false_or_stale_optimum_changes_no_verdict(keywords, solves):
    X, y = dataset()
    best, stale = refine(X, y, **keywords), refine(*dataset(1), **keywords)
    rows, multipliers = best.support
    fewer = refine(X, y, sample_weight=np.arange(80) != rows[multipliers.argmax()], **keywords)
    for wrong in (
        stale,
        replace(fewer, data=best.data),
        replace(best, support=Support(rows, -multipliers)),
        replace(best, support=Support(rows + 80, multipliers)),
        replace(best, support=Support(rows, multipliers[::-1])),
        replace(best, w=stale.w),
        replace(best, support=None),
    ):
        for plane in ((best.w, best.b), (wrong.w, wrong.b)):
            with pytest.warns(UserWarning, match="solved again"):
                report = verify(X, y, plane, optimum=wrong)
            assert_same(report, verify(X, y, plane, **keywords))
            assert report.bound_from == "solver"


def test_what_an_optimum_says_of_the_problem(solves):
    X, y = dataset()
    flipped, soft = np.where(np.arange(80) % 7, y, y[::-1]), refine(X, y, C=1)
    report = verify(X, flipped, (np.ones(5), 0), optimum=refine(X, flipped))
    assert (report.not_separable, report.angle_degrees, report.bound_from) == (True, None, "optimum")
    through_origin = refine(X, y, intercept=False)
    assert verify(X, y, {"w": through_origin.w}, optimum=through_origin)
    assert verify(X, y, refine(X, y), optimum=refine(X, y, classes=("yes", "no"))).angle_degrees < 1e-6
    assert not solves
    with pytest.warns(UserWarning, match="solved again"):
        assert not verify(X, y, (soft.w, soft.b), optimum=soft, C=5)


def test_a_matrix_is_a_joint_model_on_more_than_two_classes():
    X = np.random.default_rng(0).standard_normal((30, 4))
    y = X[:, :3].argmax(axis=1)
    best = refine(X, y, joint=True)
    assert verify(X, y, (best.w, best.b)).optimal
    assert verify(X, y, (best.w, best.b), optimum=best).bound_from == "optimum"
    assert [report.optimal for report in verify(X, y, [(best.w, best.b), (best.w + np.eye(3, 4), best.b)])] == [1, 0]
    assert len(verify(X, y, (best.w, best.b), classes=(0, 1))) == 3


def test_bad_stacks_and_optima():
    X, y = dataset()
    best, W = refine(X, y), np.ones((3, 5))
    for hyperplane, keywords, words in [
        ((W, [0, 0]), {}, "3 rows"),
        ((W * [[1], [np.nan], [1]], np.zeros(3)), {}, "hyperplane 1 .*finite"),
        ([best, (np.ones(4), 0)], {}, "hyperplane 1 .*4 weights"),
        (best, {"optimum": refine(X[:, :4], y)}, "optimum is not for this data"),
        (best, {"optimum": pairs(X, y)}, "the optimum: .*several classes"),
        (pairs(X, y), {"optimum": best}, "output of pairs"),
        ((W[0], 0), {"optimum": refine(X, y, C=1, sample_weight=np.arange(80))}, "sample_weight"),
    ]:
        with pytest.raises(InputError, match=words):
            verify(X, y, hyperplane, **keywords)


def test_a_checkpoint_of_zeros_fails_without_stopping_the_rest():
    X, y = dataset()
    best = refine(X, y)
    first, last = verify(X, y, (np.array([0 * best.w, best.w]), [0, best.b]))
    assert (first.holds, first.separates, last.holds) == (False, False, True)
    assert "w is zero" in first.faults[0]


def test_from_the_command_line(run, solves):
    data = SAMPLES / "iris_overlap.csv"
    run("refine", data, "-C", 2, "-o", "best.json")
    best = json.loads(Path("best.json").read_text())
    planes = [{"w": [weight * factor for weight in best["w"]], "b": best["b"] * factor} for factor in (3, 2, 1)]
    Path("list.json").write_text(json.dumps(planes))
    Path("rows.json").write_text(json.dumps({name: [plane[name] for plane in planes] for name in "wb"}))
    for arguments, source in [
        ((data, "list.json", "-C", 2), "solver"),
        ((data, "rows.json", "--optimum", "best.json"), "optimum"),
        (("list.json", "--optimum", "best.json"), "optimum"),
    ]:
        solves.clear()
        outcome = run("verify", *arguments)
        assert (outcome.code, outcome.json["holds"], len(solves)) == (1, False, source == "solver")
        assert [(one["holds"], one["bound_from"]) for one in outcome.json["reports"]] == [
            (k == 2, source) for k in range(3)
        ]
        assert "1 of 3 hold as optimal; these do not, counting from 0: 0, 1." in outcome.err

    assert run("verify", data, "--optimum", "best.json", stdin=json.dumps([best, planes[2]])).code == 0
    outcome = run("verify", data, "--optimum", "best.json", "-C", 50, stdin=json.dumps(planes[2]))
    assert (outcome.code, outcome.json["bound_from"]) == (1, "solver")
    assert "solved again" in outcome.err
    assert run("verify", "list.json", "--optimum", "best.json", "-o", "best.json").refused("already uses")
    assert run("verify", data, "--optimum", "-", stdin="{}").refused("only one input")
    save(refine(*dataset()), "other.json")
    assert run("verify", data, "list.json", "--optimum", "other.json").refused("5 ")
