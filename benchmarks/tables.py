"""Small real tables, solved as a loop solves them."""

from statistics import geometric_mean

import numpy as np
from sklearn import datasets as bundled
from sklearn.preprocessing import scale

from benchmarks import datasets, race
from benchmarks.datasets import pair, signs
from benchmarks.harness import heading, headline, lead_of, report_targets, row

TITLE = "Small tables"
METHOD = """
Each problem is the hinge loss at C = 1, to a gap of 1e-9. The solver was tuned on scikit-learn's five tables, raw and
standardised, with odd classes against even (for diabetes, a target above its median). Kept aside are pairs of classes
from those tables, and tables cut from the other datasets. The peers are PIQP, the three forms of SVC, LinearSVC at
three intercept scalings, and multi-core LIBLINEAR and ReHLine at two. A table that no peer solves is left out of the
means.
"""
PEERS = ("sparse PIQP", "SVC", "Gram SVC", "ReHLine", "ReHLine (10)", "intelex SVC", "LinearSVC", "LinearSVC (3)")
PEERS += ("LinearSVC (10)", "LIBLINEAR", "LIBLINEAR (3)")
LIMIT = 0.5  # seconds for a peer
CLASS_PAIRS = {"iris": [(0, 1), (1, 2)], "wine": [(0, 1), (0, 2), (1, 2)], "digits": [(0, 6), (1, 8), (3, 5), (4, 9)]}


def load(name):
    return getattr(bundled, f"load_{name}")(return_X_y=True)


def both_ways(name, X, y):
    yield name, X, y
    yield f"{name}, standardised", scale(X), y


def tuned_on():
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        X, y = load(name)
        positive = y > np.median(y) if name == "diabetes" else y % 2
        yield from both_ways(name.replace("_", " ").capitalize(), X, signs(positive))


def kept_aside(arguments):
    for name, pairs in CLASS_PAIRS.items():
        for negative, positive in pairs:
            yield from both_ways(f"{name.capitalize()} {negative}-{positive}", *pair(*load(name), negative, positive))
    for name, count in (("a8a", 500), ("a8a", 5000), ("w8a", 3000)):
        X, y = datasets.platt(arguments.data, name)
        chosen = np.random.default_rng(0).choice(len(y), count, replace=False)
        yield f"Rows of {name}, dense", X[chosen].toarray(), y[chosen]
    for classes, count in (((2, 4), 1000), ((7, 9), 4000)):
        X, y = pair(*datasets.fashion(arguments.fashion), *classes)
        pooled = X[:count].reshape(count, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(count, 49) / 255
        yield "Fashion {}-{}, averaged to 7 × 7".format(*classes), pooled, y[:count]


def measure(title, problems):
    heading(title, *race.COLUMNS)
    races = []
    for name, X, y in problems:
        races.append(race.race(X, y, PEERS, LIMIT, C=1))
        row(name, *races[-1].cells)
    return races


def main(arguments):
    tuned, aside = list(tuned_on()), list(kept_aside(arguments))
    if arguments.smoke:
        tuned, aside = tuned[:1], aside[-2:-1]
    groups = {"tuned on": measure("Tuned on", tuned), "kept aside": measure("Kept aside", aside)}
    targets = [race.all_proved(found.ours for races in groups.values() for found in races)]
    for name, races in groups.items():
        leads = [found.lead for found in races if found.peer.name]
        headline(f"Small tables, {name}", *leads)
        targets.append(lead_of(f"Tables {name}, geometric mean", 3, geometric_mean(leads)))
        targets.append(lead_of(f"Tables {name}, the worst", 1, min(leads)))
    return report_targets(targets)
