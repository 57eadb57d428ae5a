"""Very many rows are solved from samples, in a few scans."""

import numpy as np
import pytest

import hyperrefine
from hyperrefine.margins.soft import stages
from hyperrefine.rows.block import Held
from hyperrefine.rows.stored import Scanning
from tests.generated import planted


@pytest.mark.parametrize(("seed", "C", "power"), [(0, 1.0, 1), (1, 1e-3, 1), (2, 100.0, 3)])
def test_samples_reach_the_optimum_in_a_few_scans(monkeypatch, seed, C, power):
    rng, scans = np.random.default_rng(seed), []
    X = rng.standard_normal((120_000, 12), dtype=np.float32)
    y, X = X.sum(axis=1) + 2 * rng.standard_normal(len(X)) > 0, X**power
    scanning = Scanning(2**20, watch=lambda done, total: scans.append(done == total))
    result = hyperrefine.refine(scanning.rows([Held(part) for part in np.split(X, 3)], 12, X.dtype), y, C=C)
    assert (result.status, result.solver["stage"]) == (hyperrefine.Status.OPTIMAL, "sample")
    assert sum(scans) <= 10
    monkeypatch.setattr(stages, "sample_size", lambda _: 0)
    assert result.objective == pytest.approx(hyperrefine.refine(X, y, C=C).objective, rel=1e-9)


def test_a_hard_margin_starts_from_a_sample_of_tall_data():
    X, y = planted(np.random.default_rng(0), 400_000, 12, 0.01)
    scans = []
    scanning = Scanning(2**20, watch=lambda done, total: scans.append(done == total))
    result = hyperrefine.refine(scanning.rows([Held(part) for part in np.split(X, 4)], 12, X.dtype), y)
    assert result.status is hyperrefine.Status.OPTIMAL
    assert sum(scans) <= 7  # with the check, the first choice of rows and the certificate
