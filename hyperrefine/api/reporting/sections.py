"""A report in words and tables. The terminal and the page show these same sections, and each escapes them its way."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from hyperrefine.api.reporting.findings import ModelReport, Scores, Shuffles
from hyperrefine.api.scores import spelled_out

# Random labels that are separable this often would pass a test at the usual level of significance.
OFTEN = 0.05
# Beyond this many classes, the commonest errors are listed in place of the confusion matrix.
MOST_IN_MATRIX = 20
UNDEFINED = "-"


class Figure(NamedTuple):
    """A cell that holds a number. Any other cell is plain text."""

    text: str
    shade: float = 0.0  # from −1 for bad to 1 for good, where a page can colour the cell
    bar: float = 0.0  # from −1 to 1, where a page can draw the number


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Figure]]


class Section(NamedTuple):
    title: str
    text: str
    table: Table | None = None
    is_warning: bool = False


def sections(report: ModelReport) -> list[Section]:
    parts = [*_introduction(report), *_scores(report), *_features(report), *_suspects(report)]
    is_least = len(report.classes) > 2 and not report.problem.get("joint")
    return [*parts, _shuffles(report.shuffles, is_least)] if report.shuffles else parts


def _introduction(report: ModelReport) -> Iterator[Section]:
    text = f"This report is on {_count(report.rows, 'row')}, for a model of {len(report.classes):,} classes"
    text += f" with C = {report.problem['C']:g}." if "C" in report.problem else "."
    text += " Each row counts by its sample weight." * report.weighted
    if report.left_out:
        text += f" It leaves out {_count(report.left_out, 'row')} whose label the model does not know."
    if report.training_rows is None:
        text += " Whether the model was fitted to these rows is not known. If it was, the scores flatter it."
    text += " They are not the data that it was fitted to." * (report.training_rows is False)
    yield Section("", text)
    if report.scores is None:
        text = "The classes overlap, so the hard margin found no hyperplane to score. A soft margin allows overlap."
        yield Section("No hyperplane", text, is_warning=True)
    elif report.training_rows:
        text = "The model was fitted to these rows, so the scores flatter it. Judge it on rows that it has not seen."
        yield Section("These are the training rows", text, is_warning=True)
    if (chance := report.chance_of_separation or 0.0) >= OFTEN:
        often = "nearly always" if chance >= 0.995 else f"about {chance:.0%} of the time"
        text = (
            f"On as many rows and columns as the model was fitted to, random labels could be separable {often}. So "
            "separation alone is weak evidence of a pattern. Held-out rows or the margins of shuffled labels can "
            "show whether there is one."
        )
        yield Section("Separation may be chance", text, is_warning=True)


def _scores(report: ModelReport) -> Iterator[Section]:
    if report.scores is None or report.baseline is None or report.confusion is None:
        return
    whose = f"those of the class {report.classes[1]!r}" if len(report.classes) == 2 else "means over the classes"
    text = f"The baseline always predicts the largest class, {report.majority!r}. Precision, recall, F1 and AUC are "
    both = (("model", report.scores), ("baseline", report.baseline))
    rows: list[list[str | Figure]] = [[name, *map(_share, scores)] for name, scores in both]
    yield Section("Scores", f"{text}{whose}.", Table(["", *map(spelled_out, Scores._fields)], rows))

    weakest = min((scores for scores in report.by_class if scores.rows), key=lambda scores: scores.recall or 0.0)
    position = report.classes.index(weakest.label)
    missed = sum(count for k, count in enumerate(report.confusion[position]) if k != position)
    unit = "weight" if report.weighted else "rows"
    text = f"The class of lowest recall is {weakest.label!r}: the model misses {_amount(missed)} of its "
    text += f"total weight of {_amount(weakest.rows)}." if report.weighted else f"{_count(int(weakest.rows), 'row')}."
    rows = [[str(one.label), Figure(_amount(one.rows)), *map(_share, one[2:])] for one in report.by_class]
    table = Table(["class", unit, "precision", "recall", "F1", "AUC"], rows)
    yield Section("By class", text if missed else "The model gives every row its own label.", table)
    yield _confusion(report.confusion, list(map(str, report.classes)), unit)


def _confusion(matrix: list[list[float]], names: list[str], unit: str) -> Section:
    rows: list[list[str | Figure]]
    if len(names) > MOST_IN_MATRIX:
        errors = [(n, i, j) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j]
        errors.sort(key=lambda error: -error[0])
        rows = [[names[i], names[j], Figure(_amount(n))] for n, i, j in errors[:MOST_IN_MATRIX]]
        text = "There are too many classes to show the whole confusion matrix, which the JSON has."
        return Section("Commonest errors", text, Table(["label", "predicted", unit], rows) if rows else None)
    rows = [
        [names[i], *(Figure(_amount(n), (1 if i == j else -1) * n / (sum(row) or 1)) for j, n in enumerate(row))]
        for i, row in enumerate(matrix)
    ]
    text = "Each line is a true label, and each column a prediction."
    return Section("Confusion matrix", text, Table(["", *names], rows))


def _features(report: ModelReport) -> Iterator[Section]:
    if not report.features:
        return
    greatest = max(abs(feature.per_deviation) for feature in report.features)
    rows: list[list[str | Figure]] = [
        [name, str(favours), Figure(f"{weight:.4g}"), Figure(f"{effect:+.4g}", bar=effect / greatest)]
        for _, name, weight, effect, favours in report.features
    ]
    text = (
        "The last column is the change in the score when the feature rises by one standard deviation of these rows. "
        "Correlated features share their weight, so a small one does not show that a feature is irrelevant."
    )
    yield Section("Features that weigh most", text, Table(["feature", "favours", "weight", "per deviation"], rows))


def _suspects(report: ModelReport) -> Iterator[Section]:
    if report.doubted is None:
        return
    judge = "the model"
    if report.suspects_by == "cross_validation":
        judge = "a smooth classifier that was fitted without them"
    title = "Rows most likely to be mislabelled"
    if not report.suspects:
        yield Section(title, f"All the rows get their own labels from {judge}.")
        return
    text = f"{_count(report.doubted, 'row')} got another label from {judge}. The firmest disagreements come first"
    text += f", and {len(report.suspects):,} are listed" * (len(report.suspects) < report.doubted)
    text += ". A row may be merely unusual, so check before you change it. Rows count from 0."
    is_named = report.suspects[0].identifier is not None
    rows: list[list[str | Figure]] = [
        [*[name or ""] * is_named, Figure(str(row)), str(label), str(predicted), Figure(f"{shortfall:.3f}")]
        for row, name, label, predicted, shortfall in report.suspects
    ]
    yield Section(title, text, Table([*["identifier"] * is_named, "row", "label", "looks like", "shortfall"], rows))


def _shuffles(shuffles: Shuffles, is_least: bool) -> Section:
    margins = sorted(filter(None, shuffles.shuffled))
    figures = {"real labels": shuffles.margin}
    if margins:
        figures |= {"shuffled, widest": margins[-1], "shuffled, median of the separable": median(margins)}
    greatest = max(margin or 0.0 for margin in figures.values())
    rows: list[list[str | Figure]] = [
        [name, Figure("overlap") if margin is None else Figure(f"{margin:.4g}", bar=margin / greatest)]
        for name, margin in figures.items()
    ]
    text = (
        f"These rows are separable under {len(margins):,} of {_count(len(shuffles.shuffled), 'shuffle')} of their "
        f"labels. The p-value of the real margin is {shuffles.p_value:.3g}."
    )
    text += " Each margin is the least between any of the classes." * is_least
    return Section("Margins of shuffled labels", text, Table(["labels", "margin"], rows))


def _share(value: float | None) -> Figure:
    return Figure(UNDEFINED if value is None else f"{value:.4f}")


def _amount(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
