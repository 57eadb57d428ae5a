"""What `report` returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hyperrefine.model.labels import Label


class Scores(NamedTuple):
    """The last four are those of the positive class, or with more than two classes the means over them."""

    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


class ClassScores(NamedTuple):
    label: Label
    rows: float  # or their total weight
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


class Feature(NamedTuple):
    position: int  # in w, counting from 0
    name: str
    weight: float
    per_deviation: float  # the change in the score when the feature rises by one standard deviation
    favours: Label


class Suspect(NamedTuple):
    row: int  # counting from 0, among all the input's rows
    identifier: str | None
    label: Label
    predicted: Label
    shortfall: float  # how far the score of its label is below that of the predicted class


class Shuffles(NamedTuple):
    """Hard margins of the rows at hand, the least over the pairs of classes. None stands for an overlap."""

    margin: float | None
    shuffled: list[float | None]
    p_value: float


@dataclass(frozen=True, repr=False)
class ModelReport:
    """What `report` found. Print it for the text, or call `to_html` or `to_dict`.

    Attributes
    ----------
    rows, left_out, weighted
        The number of rows that count, the number with labels unknown to the model, and whether they have weights.
    training_rows : bool
        Whether the model was fitted to these rows. None if that is not known.
    classes, problem
        The model's classes in order, and its options where they are not the defaults.
    scores, baseline, majority
        The model's accuracy, balanced accuracy, precision, recall, F1 and AUC; the same for always predicting the
        largest class; and that class.
    by_class, confusion
        The scores of each class, and the confusion matrix with a list for each true class.
    features : list of Feature
        The features that weigh most.
    suspects, doubted, suspects_by
        The rows most likely to be mislabelled, how many such rows there are in all, and what judged them.
    chance_of_separation : float
        For a hard margin, the most that the share of separable labellings can be on data of this shape.
    shuffles : Shuffles
        The real margin, those of the shuffled labellings, and the p-value.
    """

    rows: int
    left_out: int
    weighted: bool
    training_rows: bool | None
    classes: list[Label]
    problem: dict[str, Any]
    scores: Scores | None = None
    baseline: Scores | None = None
    majority: Label | None = None
    by_class: list[ClassScores] = field(default_factory=list)
    confusion: list[list[float]] | None = None
    features: list[Feature] = field(default_factory=list)
    suspects_by: str | None = None
    doubted: int | None = None
    suspects: list[Suspect] = field(default_factory=list)
    chance_of_separation: float | None = None
    shuffles: Shuffles | None = None

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values, ready for `json.dump`."""
        return {name: _plain(value) for name, value in vars(self).items()}

    def to_html(self, picture: bytes | None = None, title: str = "Model report") -> str:
        """One self-contained page with this `title`. `picture` is a PNG, such as `hyperrefine.plots.as_png` makes."""
        from hyperrefine.api.reporting.page import as_page
        from hyperrefine.api.reporting.sections import sections

        return as_page(title, sections(self), picture)

    def __str__(self) -> str:
        from hyperrefine.api.reporting.sections import sections
        from hyperrefine.api.reporting.text import as_text

        return as_text(sections(self))

    def __repr__(self) -> str:
        accuracy = self.scores and self.scores.accuracy
        return f"ModelReport(rows={self.rows}, accuracy={accuracy}, suspects={len(self.suspects)})"


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return value._asdict() if hasattr(value, "_asdict") else value
