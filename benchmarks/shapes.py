"""The hard margin on other shapes of data than the paper's."""

from sklearn.datasets import load_breast_cancer

from benchmarks import datasets, problems, race
from benchmarks.datasets import pair
from benchmarks.harness import heading, headline, lead_of, report_targets, row
from benchmarks.race import HARD_PEERS

TITLE = "Other shapes, hard margin"
METHOD = """
The first three problems are real. The rest are Gaussian rows, with random labels or a planted margin. Fashion and the
tall problem are raced against DAQP and LinearSVC, breast cancer against the QP solvers and SVC, and the others against
every hard-margin peer. The chart leaves out a problem that no peer solves.
"""
LIMIT = 3.0  # seconds for a peer
WANTED = {"Near capacity": 3, "Wide": 1.5}


def catalogue(arguments):
    """Each problem's name, data, and peers with the likely winner first."""
    yield "Embeddings, fonts-games", *pair(*datasets.embeddings(arguments.data), "fonts", "games"), HARD_PEERS
    if arguments.smoke:
        return
    yield "Breast cancer, unscaled", *pair(*load_breast_cancer(return_X_y=True), 0, 1), ("PIQP", "DAQP", "nnls", "SVC")
    yield "Fashion 1-2", *pair(*datasets.fashion(arguments.fashion), 1, 2), ("DAQP", "LinearSVC")
    yield "Tiny", *problems.random_labels(100, 80), HARD_PEERS
    yield "Near capacity", *problems.random_labels(1700, 1000), ("PIQP", *HARD_PEERS)
    yield "Wide", *problems.random_labels(1000, 20_000), ("Gram SVC", *HARD_PEERS)
    yield "Tall", *problems.planted(200_000, 50, 0.01), ("DAQP", "LinearSVC")


def main(arguments):
    heading("Problem", *race.COLUMNS)
    races = {}
    for name, X, y, peers in catalogue(arguments):
        races[name] = race.race(X, y, peers, LIMIT)
        row(name, *races[name].cells)
    headline("Other shapes, hard margin", *(found.lead for found in races.values() if found.peer.name))
    leads = [lead_of(name, WANTED[name], found.lead) for name, found in races.items() if name in WANTED]
    return report_targets([race.all_proved(found.ours for found in races.values()), *leads])
