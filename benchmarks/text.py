"""Real sparse data."""

from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import datasets, race
from benchmarks.harness import heading, headline, lead_of, report_targets, row, times

TITLE = "Text and other sparse data"
METHOD = """
Each problem is the hinge loss at C = 1, with one topic or section against the rest, on scikit-learn's default TF-IDF
unless it says counts. `refine` runs to a certified gap of 1e-5, and again to its default of 1e-9. Both are compared
with the peer at 1e-5. The peers are LinearSVC at four intercept scalings, and multi-core LIBLINEAR and ReHLine at two.
The solver was not tuned on the topics that are kept aside.
"""
PEERS = ("LinearSVC", "LinearSVC (3)", "LIBLINEAR", "ReHLine", "LinearSVC (0.3)", "LinearSVC (10)")
PEERS += ("LIBLINEAR (3)", "ReHLine (3)")
LIMIT = 4.0  # seconds for a peer


class Measured(NamedTuple):
    loose: race.Race
    tight: race.Run

    @property
    def tight_lead(self):
        return self.loose.peer.seconds / self.tight.seconds


def catalogue(folder, topics, sections):
    reuters = {f"Reuters, {topic}": partial(datasets.reuters, folder, topic) for topic in topics}
    return reuters | {f"Debian, {section}": partial(datasets.debian, folder, section) for section in sections}


def measure(title, problems):
    heading(title, "Shape", "To 1e-5, ms", *race.COLUMNS[2:], "To 1e-9, ms", "Lead at 1e-9")
    table = {}
    for name, load in problems.items():
        X, y = load()
        tight = race.solve(X, y, C=1)
        table[name] = found = Measured(race.race(X, y, PEERS, LIMIT, tight.result, C=1, tol=1e-5), tight)
        row(name, *found.loose.cells, tight, times(found.tight_lead))
    return table


def main(arguments):
    folder = arguments.data
    tuned = catalogue(folder, ("acq", "corn", "earn"), ("utils", "net"))
    tuned["Reuters, earn, counts"] = partial(datasets.reuters, folder, "earn", tfidf=False)
    tuned |= {name: partial(datasets.platt, folder, name) for name in ("a8a", "w8a")}
    aside = catalogue(folder, ("crude", "trade", "money-fx", "ship"), ("admin", "science"))
    if arguments.smoke:
        tuned = aside = {"a8a": tuned["a8a"]}
    tuned, aside = measure("Tuned on", tuned), measure("Kept aside", aside)

    every = tuned | aside
    leads, tight = [found.loose.lead for found in every.values()], [found.tight_lead for found in every.values()]
    leads_aside = [found.loose.lead for found in aside.values()]
    headline("Text and sparse, tuned on, to 1e-5", *(found.loose.lead for found in tuned.values()))
    headline("Text, kept aside, to 1e-5", *leads_aside)
    headline("Text and sparse, to 1e-9 (peer to 1e-5)", *tight)
    debian = [(name, found.tight) for name, found in every.items() if name.startswith("Debian")]
    return report_targets(
        [
            race.all_proved(run for found in every.values() for run in (found.loose.ours, found.tight)),
            lead_of("At 1e-5, geometric mean", 3, geometric_mean(leads)),
            lead_of("At 1e-5, the worst", 1, min(leads)),
            lead_of("At 1e-5, geometric mean of the text kept aside", 2, geometric_mean(leads_aside)),
            lead_of("At 1e-9, geometric mean", 1, geometric_mean(tight)),
            *((f"{name}, to 1e-9", "10 s", f"{run.seconds:.1f} s", run.seconds < 10) for name, run in debian),
        ]
    )
