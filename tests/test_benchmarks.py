"""The benchmarks' own machinery. Nothing here compares speeds."""

import math
import multiprocessing
import time
import zipfile

import pytest

from benchmarks import chart, datasets, harness, make, page, race
from benchmarks.__main__ import PARTS

needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="peers are forked")
# Earlier tests have started threads, which these children do not use.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_a_part_replaces_only_its_own_section():
    before = "Method\n<!-- begin a -->\nold\n<!-- end a -->\nMisses\n<!-- begin ab -->\nkept\n<!-- end ab -->\n"
    after = page.with_section(before, "a", "new \\1\n")
    assert after == before.replace("\nold\n", "\n\nnew \\1\n\n")
    assert page.with_section(after, "a", "new \\1") == after
    with pytest.raises(ValueError, match="begin b"):
        page.with_section(before, "b", "new")


@pytest.mark.parametrize("name", ["machine", *PARTS])
def test_the_page_has_a_place_for_each_part(name):
    assert "new figures" in page.with_section(page.PAGE.read_text(encoding="utf-8"), name, "new figures")


def test_headlines_reach_the_chart(capsys, tmp_path):
    harness.headline("Text: kept aside", 0.5, 1234.0)
    harness.headline("Tables", 3)
    found = page.headlines(capsys.readouterr().out)
    assert found == {"Text: kept aside": [0.5, 1230], "Tables": [3]}
    chart.draw(found, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@needs_fork
@pytest.mark.parametrize(
    ("errors", "counts"), [([1e-2, 1e-6], True), ([1e-2, 2e-5], False), ([math.nan], False), ([1e-3, 1e-3, 0], True)]
)
def test_a_peer_counts_only_when_it_is_accurate(errors, counts):
    attempts = (lambda error=error: error for error in errors)
    assert math.isfinite(race._seconds_to_accuracy(attempts, float, limit=30)) == counts


@needs_fork
def test_a_peer_is_stopped_at_its_limit():
    assert harness.timed_within(lambda: time.sleep(30), 0.01) == (math.inf, None)


def test_the_corpora_that_are_made_can_be_loaded(tmp_path):
    with zipfile.ZipFile(tmp_path / "reuters.zip", "w") as archive:
        archive.writestr("reuters/cats.txt", "test/1 corn grain\ntraining/2 acq\n")
        archive.writestr("reuters/test/1", "corn corn harvest")
        archive.writestr("reuters/training/2", "merger")
    make.reuters(tmp_path, tmp_path / "reuters.zip")
    X, y = datasets.reuters(tmp_path, "grain", tfidf=False)
    assert (X.toarray().tolist(), y.tolist()) == ([[2, 1, 0], [0, 0, 1]], [1, -1])

    packages = "Description: shell\nSection: utils\n\nDepends: libc\nDescription-en: proxy\nSection: net\n\n"
    (tmp_path / "packages.txt").write_text(packages)
    make.debian(tmp_path, tmp_path / "packages.txt")
    X, y = datasets.debian(tmp_path, "net")
    assert (X.shape, y.tolist()) == ((2, 4), [-1, 1])
