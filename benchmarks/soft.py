"""The soft margin on dense rows."""

from statistics import geometric_mean

from benchmarks import datasets, problems, race
from benchmarks.datasets import pair, signs
from benchmarks.harness import heading, headline, lead_of, report_targets, row

TITLE = "Embeddings and images, soft margin"
METHOD = """
The hinge loss, to a gap of 1e-9. Pixels are divided by 255, and the last problem is generated. The embeddings and
MNIST at C = 0.01 are raced against every peer. On the other three a peer takes seconds, so only intelex's SVC,
LinearSVC and ReHLine run; on the generated rows, where the intercept is near zero, only the last two.
"""
LINEAR = ("LinearSVC", "LinearSVC (3)", "LinearSVC (0.3)", "LinearSVC (10)", "LIBLINEAR", "ReHLine")
KERNEL = ("intelex SVC", "Gram SVC", "SVC")
LIMIT = 12.0  # seconds for a peer
# Known optima, rounded to eight digits.
OBJECTIVES = {"MNIST 3-5, C = 0.01": 14.681613, "MNIST 3-5, C = 1": 812.56274, "Fashion 0-6, C = 1": 3515.9355}


def catalogue(arguments):
    """Each problem's name, data, C, and peers with the likely winner first."""
    X, sections = datasets.embeddings(arguments.data)
    yield "Embeddings, devel-utils", *pair(X, sections, "devel", "utils"), 10, (*KERNEL, *LINEAR)
    if arguments.smoke:
        return
    yield "Embeddings, net against the rest", X, signs(sections == "net"), 1, (*KERNEL, *LINEAR)
    yield "Embeddings, sections a to j against the rest", X, signs(sections < "k"), 10, (*LINEAR, *KERNEL)
    few = ("intelex SVC", "LinearSVC", "ReHLine")
    X, y = pair(*datasets.mnist(arguments.data), 3, 5)
    yield "MNIST 3-5", X / 255, y, 0.01, ("LinearSVC (3)", *LINEAR, *KERNEL)
    yield "MNIST 3-5", X / 255, y, 1, few
    X, y = pair(*datasets.fashion(arguments.fashion), 0, 6)
    yield "Fashion 0-6", X / 255, y, 1, few
    yield "Gaussian rows, noisy labels", *problems.noisy(200_000, 50), 1, ("ReHLine", "LinearSVC (0.3)")


def main(arguments):
    heading("Problem", *race.COLUMNS)
    races = {}
    for name, X, y, C, peers in catalogue(arguments):
        races[label := f"{name}, C = {C}"] = race.race(X, y, peers, LIMIT, C=C)
        row(label, *races[label].cells)
    leads = [found.lead for found in races.values()]
    headline("Embeddings and images, soft margin", *leads)
    targets = [
        race.all_proved(found.ours for found in races.values()),
        lead_of("Geometric mean", 20, geometric_mean(leads)),
        lead_of("The worst", 4, min(leads)),
    ]
    if not arguments.smoke:
        error = max(abs(races[name].ours.result.objective / known - 1) for name, known in OBJECTIVES.items())
        targets.append(("Error in three known objectives", "1e-7", f"{error:.0e}", error < 1e-7))
    return report_targets(targets)
