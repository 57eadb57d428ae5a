"""How many flipped labels `report` finds."""

import itertools
import time

import numpy as np

import hyperrefine
from benchmarks import datasets
from benchmarks.harness import heading, report_targets, row

TITLE = "Mislabelled rows"
METHOD = """Twenty labels, drawn at random, are flipped in a pair of the embedding classes. A model is fitted to those
rows, and the figure is how many of the 20 are among the first 30 suspects of `report`. Every fourth pair is used if it
is separable before the flips, each with its own draw, and the pairs are grouped by that margin. Classes with a narrow
margin overlap in meaning, so many of their own rows look as wrong as a flipped one. The last column ranks the rows by
the soft margin's own scores instead."""

FLIPPED, LISTED, WANTED = 20, 30, 18
MODELS = {"Hard margin": None, "Soft margin, C = 1000": 1000.0}
BANDS = [(0.08, np.inf), (0.06, 0.08), (0.04, 0.06), (0.0, 0.04)]


def found(X, y, seed):
    """The flipped rows among the suspects of each model, then among the last one's worst rows, and a report's time."""
    flipped, y, counts = np.random.default_rng(seed).choice(len(y), FLIPPED, replace=False), y.copy(), []
    y[flipped] *= -1
    for C in MODELS.values():
        model = hyperrefine.refine(X, y, C=C)
        start = time.perf_counter()
        suspects = hyperrefine.report(X, y, model, suspects=LISTED).suspects
        seconds = time.perf_counter() - start
        counts.append(np.isin([suspect.row for suspect in suspects], flipped).sum())
    worst = np.argsort(y * hyperrefine.predict(X, model, output="scores"))[:LISTED]
    return *counts, np.isin(worst, flipped).sum(), seconds


def main(arguments):
    rows, sections = datasets.embeddings(arguments.data)
    margins, outcomes = [], []
    for k, classes in list(enumerate(itertools.combinations(np.unique(sections), 2)))[:: 37 if arguments.smoke else 4]:
        X, y = datasets.pair(rows, sections, *classes)
        if clean := hyperrefine.refine(X, y):
            margins.append(clean.margin)
            outcomes.append(found(X, y, k))
    margins, outcomes = np.array(margins), np.array(outcomes)

    heading(
        "Margin before the flips", "Pairs", *(f"{name}: mean, least, share with 18+" for name in MODELS), "Own scores"
    )
    for low, high in [*BANDS, (0.0, np.inf)]:
        if len(band := outcomes[(low <= margins) & (margins < high)]):
            name = f"{low} to {high}" if high < np.inf else f"{low} or more" if low else "Any"
            cells = (f"{x.mean():.1f}, {x.min():.0f}, {(x >= WANTED).mean():.0%}" for x in band.T[: len(MODELS)])
            row(name, len(band), *cells, f"{band[:, -2].mean():.1f}")
    print(f"\nThe median report takes {np.median(outcomes[:, -1]):.2f} s.")
    medians = np.median(outcomes, axis=0)
    return report_targets(
        [
            (f"Flipped labels found, median pair. {name}", WANTED, f"{median:g}", median >= WANTED)
            for name, median in zip(MODELS, medians, strict=False)
        ]
    )
