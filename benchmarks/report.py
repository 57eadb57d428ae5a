"""How many flipped labels `report` finds."""

import itertools

import numpy as np

import hyperrefine
from benchmarks import datasets
from benchmarks.harness import heading, report_targets, row

TITLE = "Mislabelled rows"
METHOD = """In every separable pair of the embedding classes, 20 labels are drawn at random and flipped. A model is
fitted to those rows, a hard and a soft margin in turn, and the figure is how many of the 20 are among the first 30
suspects of `report`. The pairs are grouped by their margin before the flips. Classes with a narrow margin overlap in
meaning, so many of their own rows look as wrong as a flipped one. The last column ranks the rows by the model's own
scores instead."""

FLIPPED, LISTED, WANTED = 20, 30, 18
MODELS = {"Hard margin": None, "Soft margin, C = 1000": 1000.0}
BANDS = {"0.08 or more": (0.08, np.inf), "0.06 to 0.08": (0.06, 0.08), "0.04 to 0.06": (0.04, 0.06)}
BANDS["under 0.04"] = (0.0, 0.04)


def found(X, y, C, seed):
    """The flipped rows among the suspects, and among the rows that the model scores worst if it has a hyperplane."""
    flipped, y = np.random.default_rng(seed).choice(len(y), FLIPPED, replace=False), y.copy()
    y[flipped] *= -1
    model = hyperrefine.refine(X, y, C=C)
    suspects = [suspect.row for suspect in hyperrefine.report(X, y, model, suspects=LISTED).suspects]
    own = np.isin(np.argsort(y * (X @ model.w + model.b))[:LISTED], flipped).sum() if model else np.nan
    return np.isin(suspects, flipped).sum(), own


def main(arguments):
    rows, sections = datasets.embeddings(arguments.data)
    outcomes = []
    for k, classes in list(enumerate(itertools.combinations(np.unique(sections), 2)))[:: 37 if arguments.smoke else 1]:
        X, y = datasets.pair(rows, sections, *classes)
        if clean := hyperrefine.refine(X, y):
            outcomes.append((clean.margin, k % 2, *found(X, y, list(MODELS.values())[k % 2], k)))
    margins, kinds, counts, own = np.array(outcomes).T

    groups = {f"Margin {name}": (low <= margins) & (margins < high) for name, (low, high) in BANDS.items()}
    groups |= {name: kinds == kind for kind, name in enumerate(MODELS)} | {"All": margins > 0}
    heading("Pairs", "Number", "Mean found", "Fewest", f"Share with {WANTED} or more", "Mean by the model's own scores")
    for name, group in groups.items():
        if len(some := counts[group]):
            figures = f"{some.mean():.1f}", f"{some.min():.0f}", f"{(some >= WANTED).mean():.0%}"
            row(name, len(some), *figures, f"{np.nanmean(own[group]):.1f}")
    median = np.median(counts)
    return report_targets([("Flipped labels found in the median pair", WANTED, f"{median:g}", median >= WANTED)])
