"""Our LinearSVC against scikit-learn's, both at their defaults."""

import warnings
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from benchmarks import datasets
from benchmarks.harness import at_least, heading, headline, report_targets, row, timed, timed_within
from hyperrefine.estimator import LinearSVC

PEER_LIMIT = 150  # seconds
TOPICS = ("earn", "acq", "corn", "trade")
SECTIONS = ("utils", "net", "science")
# These were not run until the code was finished.
HELD_OUT_SECTIONS = ("games", "python", "sound", "fonts")

TITLE = "LinearSVC"
METHOD = f"""
Both classifiers have their default parameters: the squared hinge, C = 1, and each class against the rest. The times
are those of `fit`. Ours includes the proof of a gap of 1e-6 and may use every core, and scikit-learn's uses one. Its
fit is stopped after {PEER_LIMIT} s, and a ratio is then a lower bound. The objective is ½‖w‖² + C·Σ loss, with no
charge for either side's intercept, and the table gives ours over theirs for the worst hyperplane. Reuters and MNIST
have their usual test sets, and the others hold out a random fifth. Text is under TF-IDF, and pixels are divided by
255. A Reuters story can have several topics, so the 90 topics are 90 fits in a loop, and their accuracy is over all
the decisions. For the single fit of all topics, each story keeps its rarest one.
"""


class Task(NamedTuple):
    """Each column of the labels is one fit."""

    X: Any
    labels: Any
    X_test: Any
    labels_test: Any

    @classmethod
    def split(cls, X, y):
        X, X_test, y, y_test = train_test_split(X, y[:, None], test_size=0.2, random_state=0)
        return cls(X, y, X_test, y_test)

    def fit(self, kind):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return [kind().fit(self.X, y) for y in self.labels.T]

    def judge(self, models):
        """The objective of each hyperplane, and the test accuracy."""
        objectives = []
        for model, y in zip(models, self.labels.T, strict=True):
            signs = datasets.signs(y[:, None] == model.classes_[-len(model.coef_) :])
            shortfalls = np.maximum(1 - signs * (self.X @ model.coef_.T + model.intercept_), 0)
            objectives += list((model.coef_**2).sum(axis=1) / 2 + (shortfalls**2).sum(axis=0))
        predictions = np.column_stack([model.predict(self.X_test) for model in models])
        return np.array(objectives), float(np.mean(predictions == self.labels_test))


def reuters(folder, topics=None):
    with np.load(folder / "text" / "reuters.labels.npz") as arrays:
        labels, is_test = arrays["has_topic"], arrays["is_test"]
        labels = labels if topics is None else labels[:, np.isin(arrays["topics"], topics)]
    X = sparse.csr_matrix(datasets.text(folder, "reuters"))
    return Task(X[~is_test], labels[~is_test], X[is_test], labels[is_test])


def one_topic_each(task):
    """With each story in the rarest of its topics, so that there is one label a row."""
    rarity = 1 / task.labels.sum(axis=0)
    labels, labels_test = ((topics * rarity).argmax(axis=1)[:, None] for topics in (task.labels, task.labels_test))
    return Task(task.X, labels, task.X_test, labels_test)


def text(folder, topics, sections):
    for topic in topics:
        yield f"Reuters, {topic}", reuters(folder, [topic])
    for section in sections:
        yield f"Debian, {section}", Task.split(*datasets.debian(folder, section))


def mnist(folder, count):
    (X, y), (X_test, y_test) = (datasets.mnist(folder, split) for split in ("train", "test"))
    return Task(X[:count] / 255, y[:count, None], X_test / 255, y_test[:, None])


def groups(folder, smoke):
    """What each target is about, the lead that it wants, and its named tasks."""
    if smoke:
        yield "real text", 1.5, text(folder, TOPICS[:1], ())
        yield "1,000 rows of MNIST", 3, [("MNIST, 1,000 rows", mnist(folder, 1000))]
        return
    yield "real text", 1.5, text(folder, TOPICS, SECTIONS)
    yield "real text, held out", 1.5, text(folder, (), HELD_OUT_SECTIONS)
    yield "the 90 Reuters topics", 2, [("Reuters, 90 topics", reuters(folder))]
    yield "Reuters in one fit", 2, [("Reuters, one fit of all topics", one_topic_each(reuters(folder)))]
    yield "the 20 embedding classes", 3, [("Embeddings, 20 classes", Task.split(*datasets.embeddings(folder)))]
    yield "all of MNIST", 3, [("MNIST, 10 classes", mnist(folder, None))]


def compare(name, task):
    """Print a task's row. Returns their time, ours, and our worst objective over theirs where they finished."""

    def peer():
        models = task.fit(svm.LinearSVC)
        return lambda: task.judge(models)

    ours, models = timed(lambda: task.fit(LinearSVC))
    objectives, accuracy = task.judge(models)
    if not all(model.model_ for model in models):
        raise RuntimeError(f"on {name}, a fit ended without its proof")
    theirs, outcome = timed_within(peer, PEER_LIMIT)
    if outcome is None:
        row(name, f"{ours:.3g}", f"over {PEER_LIMIT}", f"over {PEER_LIMIT / ours:.1f}×", "", f"{accuracy:.2%}", "")
        return PEER_LIMIT, ours, None
    ratio = float((objectives / outcome[0]).max())
    row(
        name,
        f"{ours:.3g}",
        f"{theirs:.3g}",
        f"{theirs / ours:.1f}×",
        f"{ratio:.6f}",
        f"{accuracy:.2%}",
        f"{outcome[1]:.2%}",
    )
    return theirs, ours, ratio


def main(arguments):
    for task in (reuters(arguments.data, TOPICS if arguments.smoke else None), mnist(arguments.data, 300)):
        task.fit(LinearSVC)  # loads the kernels, one of which only a few rare topics reach
    heading("Data", "Ours, s", "Theirs, s", "Lead", "Objective", "Our accuracy", "Theirs")
    targets, leads, ratios = [], [], []
    for what, wanted, tasks in groups(arguments.data, arguments.smoke):
        theirs, ours, own_ratios = zip(*(compare(*task) for task in tasks), strict=True)
        targets.append(at_least(f"scikit-learn over ours, on {what}", wanted, *map(geometric_mean, (theirs, ours))))
        leads.append(geometric_mean(theirs) / geometric_mean(ours))
        ratios += [ratio for ratio in own_ratios if ratio is not None]
    headline("LinearSVC at its defaults", *leads)
    worst = max(ratios)
    targets.append(("Our objective over theirs, at worst", "at most 1.000001", f"{worst:.7f}", worst <= 1 + 1e-6))
    return report_targets(targets)
