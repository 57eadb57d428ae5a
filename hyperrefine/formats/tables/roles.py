"""Which column of a table holds the labels, which the weights, which names the rows, and which are features."""

from typing import NamedTuple

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import Coding
from hyperrefine.formats.reading import NO_WEIGHTS, WEIGHTS_NAME, Model, Request
from hyperrefine.formats.tables.earlier import coding_for, options_for, recorded_columns
from hyperrefine.formats.tables.identifiers import counts_rows, is_named_identifier, suspicion, why_unusable
from hyperrefine.formats.tables.label_guess import guess_label, known_classes
from hyperrefine.formats.tables.names import LABEL_NAMES
from hyperrefine.formats.tables.table import Kind, Table
from hyperrefine.model.labels import listing


class Roles(NamedTuple):
    features: list[int]
    label: int | None
    weights: int | None
    identifier: int | None
    categorical: set[int]
    coding: Coding | None  # an earlier result's, with an entry for each of `features`
    notes: list[str]
    questions: list[str]  # what only the user can settle


def assign_roles(table: Table, request: Request, key: int | None = None) -> Roles:
    """The options decide first, then an earlier result's record, then the columns' names, and last their values.

    The column `key` joins the rows to a file of labels.
    """
    return _Assignment(table, request).roles(key)


class _Assignment:
    def __init__(self, table: Table, request: Request) -> None:
        self._table, self._request, self._model = table, request, request.model
        self._options = options_for(table, request)
        self._coding = coding_for(table, request.model)
        self._notes, self._questions = list[str](), list[str]()
        self._categorical = self._found(self._options.categorical)
        self._kept = self._found(self._options.keep) | self._categorical

    def roles(self, key: int | None) -> Roles:
        table, options = self._table, self._options
        label = None if options.label is None else table.find(options.label)
        dropped = self._found(options.drop)
        picked = self._picked({*dropped, *([] if label is None else [label])})
        weights, unused = self._weights({*picked, *dropped, *self._kept})
        taken = {*dropped, *unused, *picked, label}
        free = [j for j in range(table.width) if j not in taken]
        if label is None and not options.labels:
            label = self._named_label(free)
            free = [j for j in free if j != label]

        needs_label = label is None and not options.labels
        reasons = self._identifiers(free, key, by_values=not picked and not self._fits_model(free, needs_label))
        free = [j for j in free if j not in reasons]
        if needs_label and self._has_unnamed_label(free, picked):
            label = self._guessed_label(free)
            free = [j for j in free if j != label]
        identifier = key if key is not None else next(iter(reasons), None)
        if not picked and not self._fits_model(free, needs_label=False):
            reasons |= self._unusable(free)
            free = [j for j in free if j not in reasons]
            self._ask_about_suspects(free)
        if identifier is None:
            identifier = next((j for j in reasons or (free if picked else ()) if self._names_rows(j)), None)

        features = [j for j in picked or free if j != label]
        if not options.columns:
            self._notes += self._left_out(reasons)
        if picked and not options.columns and not table.is_frame and (spare := [table.title(j) for j in free]):
            self._notes.append(f"Left out {listing(spare)}, which the result does not use.")
        if not features and not self._questions:
            raise InputError(" ".join(["it has no feature columns.", *self._notes]).removesuffix("."))
        coding = self._coding if self._coding and len(self._coding.columns) == len(features) else None
        categorical = self._categorical | set(table.categories)
        return Roles(features, label, weights, identifier, categorical, coding, self._notes, self._questions)

    def _found(self, names: list[str] | None) -> set[int]:
        return set(map(self._table.find, names or ()))

    def _picked(self, excluded: set[int]) -> list[int]:
        """The features, if the options or an earlier result name them."""
        table, predicting = self._table, self._request.predicting
        given = [table.find(name) for name in self._options.columns or ()]
        if given and predicting:
            return given
        recorded, absent = recorded_columns(table, self._coding, self._request)
        # A result that only names its columns is matched to them later, so they can stay in the table's order.
        if not predicting and self._coding and self._coding.is_plain and not self._fills():
            return given or (sorted(recorded) if excluded.isdisjoint(recorded) else [])
        if given:
            return recorded if sorted(recorded) == sorted(given) else given
        if absent and predicting and table.names:
            cause = f"it lacks the result's column{'s' * (len(absent) > 1)} {listing(absent)}"
            advice = "pass an array" if table.is_frame else "list them with --columns"
            raise InputError(f"{cause}; its own are {listing(table.names)}. To match by position, {advice}")
        return recorded if excluded.isdisjoint(recorded) else []

    def _fills(self) -> bool:
        return bool(self._options.missing or (self._model and self._model.missing))

    def _weights(self, taken: set[int]) -> tuple[int | None, set[int]]:
        """The column of weights, and all the columns that are no features on that account."""
        table, option = self._table, self._options.sample_weight
        named = [j for name in (WEIGHTS_NAME, WEIGHTS_NAME + "s") for j in table.matches(name) if j not in taken]
        named = [] if table.is_frame else named
        if option is None:
            is_unweighted = self._model and self._model.is_own and not self._model.is_weighted
            column = named[0] if named and not is_unweighted else None
        else:
            column = None if option == NO_WEIGHTS else table.find(option)
        self._notes += [f"Left out {table.title(j)}." for j in named if j != column]
        return None if self._request.predicting else column, {j for j in (*named, column) if j is not None}

    def _named_label(self, free: list[int]) -> int | None:
        table, recorded = self._table, self._model and self._model.label_column
        if recorded and (matches := [j for j in table.matches(recorded) if j in free]):
            return matches[0]
        named = [j for j in free if table.key(j).lower() in LABEL_NAMES]
        if len(named) > 1:
            self._questions.append(_label_question(table, named))
        return named[0] if named else None

    def _identifiers(self, free: list[int], key: int | None, *, by_values: bool) -> dict[int, str]:
        """The identifiers among these columns, each with the reason."""
        table, reasons = self._table, {}
        for j in free:
            if j in self._kept:
                continue
            if j == key:
                reasons[j] = "which joins the rows to their labels"
            elif j in table.index or is_named_identifier(table, j):
                reasons[j] = "which names or numbers the rows"
        left = [j for j in free if j not in reasons]
        counters = [j for j in left if j not in self._kept and counts_rows(table, j)] if by_values else []
        is_labelled = self._options.labels or len(free) < table.width - len(self._options.drop or ())
        if len(left) - len(counters) > (not is_labelled):  # a counter that is the only feature is meant as one
            reasons |= dict.fromkeys(counters, "which numbers the rows")
        return reasons

    def _fits_model(self, free: list[int], needs_label: bool) -> bool:
        """Whether an earlier result takes all of these columns, so that none is left out for its values."""
        model = self._model
        if self._request.starting and not (model and model.is_own):
            return False
        if model is None or (self._coding and self._table.names and not model.columns):
            return False
        return self._spare(free) == (needs_label and (model.is_own or not self._request.predicting))

    def _spare(self, free: list[int]) -> int:
        """How many more columns these are than an earlier result takes."""
        assert self._model is not None
        if self._coding:
            return len(free) - len(self._coding.columns)
        return sum(self._table.leading(j).length or 1 for j in free) - self._model.width

    def _has_unnamed_label(self, free: list[int], picked: list[int]) -> bool:
        """Only rows to predict may lack labels. They have them if there is one column more than the model takes."""
        if not self._request.predicting:
            return True
        return self._model is not None and not picked and self._spare(free) == 1

    def _guessed_label(self, free: list[int]) -> int | None:
        table, model = self._table, self._model
        label, candidates = guess_label(table, [j for j in free if j not in self._kept], self._request)
        if label is None:
            self._questions.append(_label_question(table, candidates))
        elif self._request.predicting and model and model.classes and not table.names:
            self._check_classes(label, model)
        return label

    def _check_classes(self, column: int, model: Model) -> None:
        """Nothing but its values shows that an unnamed column of rows to predict is no feature."""
        table = self._table
        if table.leading(column).kind is Kind.NUMBERS and not known_classes(table, column, model.classes):
            raise InputError(
                f"{table.title(column)} holds none of the result's classes; give --label, --drop or --columns"
            )

    def _unusable(self, free: list[int]) -> dict[int, str]:
        if self._table.is_frame and not self._table.names:  # its columns could not be found again
            return {}
        return {j: reason for j in free if j not in self._kept and (reason := why_unusable(self._table, j))}

    def _names_rows(self, column: int) -> bool:
        leading = self._table.leading(column)
        if leading.kind is Kind.TEXT:
            return len(leading.levels) == len(leading.values) and column == 0
        return counts_rows(self._table, column)

    def _ask_about_suspects(self, features: list[int]) -> None:
        table = self._table
        if len(features) < 2 or self._request.predicting:
            return
        for j in features:
            if j not in self._kept and j not in table.categories and (sign := suspicion(table, j, features)):
                key = [table.key(j)]
                advice = (
                    "drop it from the frame, or convert it to float to keep it"
                    if table.is_frame
                    else f"leave it out with {table.option('drop', key)}, or keep it with {table.option('keep', key)}"
                )
                self._questions.append(f"{table.title(j)} holds {sign}, as an identifier would; {advice}")

    def _left_out(self, reasons: dict[int, str]) -> list[str]:
        grouped: dict[str, list[str]] = {}
        for j, reason in reasons.items():
            grouped.setdefault(reason, []).append(self._table.title(j))
        return [f"Left out {title}, {reason}." for reason, titles in grouped.items() for title in _few(titles)]


def _few(titles: list[str]) -> list[str]:
    return titles if len(titles) <= 3 else [f"each of {listing(titles)}"]


def _label_question(table: Table, candidates: list[int]) -> str:
    titles = [table.title(j) for j in candidates]
    cause = (" or ".join(titles) if len(titles) < 4 else f"any of {listing(titles)}") or "no column looks as if it"
    return f"{cause} could hold the labels; name the right one with --label"
