"""Which column of a table holds the labels, which the weights, and which are features."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import COLUMN_OPTIONS, NO_WEIGHTS, WEIGHTS_NAME, Model, Request
from hyperrefine.model.labels import find_label, listing

LABEL_NAMES = ("label", "class", "target", "labels")
# A column of whole numbers with more values than this is not taken for the labels unless it is named so.
MOST_CLASSES = 20

_ROW_NAME = re.compile(r"(.*[ _.])?id|index|idx|row[ _.]?(names?|number)?|unnamed: 0.*|#|no\.?")

# The distinct values of a column
Distinct = Callable[[int], NDArray[Any]]


class Roles(NamedTuple):
    features: list[int]
    label: int | None
    weights: int | None
    notes: tuple[str, ...]


def column_name(names: list[str] | None, column: int) -> str:
    return f"column {names[column] if names and names[column] else column + 1}"


class Columns:
    """What the names and the options settle. `roles` settles the rest from the values of the `doubtful` columns."""

    def __init__(self, names: list[str] | None, width: int, request: Request, index: Collection[int] = ()) -> None:
        """The `index` columns are a frame's, and have no role unless their names or the options give them one."""
        self._names, self._width, self._is_shard = names, width, request.is_shard
        self._lowered = [name.lower() for name in names or [""] * width]
        self._model = request.model if request.predicting else None
        options, self._notes = request.options, list[str]()
        if self._model and not names and self._model.columns == width:  # it is laid out as the model's own table was
            options = options.completed_by(
                {k: v for k, v in self._model.options.given().items() if k in COLUMN_OPTIONS}
            )
            options = options._replace(label=options.label or (None if options.labels else self._model.label_column))
        self._options, self._is_told = options, request.options.label is not None
        self.weights, unused = self._weights()
        self.picked = [self.find(name) for name in options.columns or ()] or self._by_name(self._model)
        dropped = {self.find(name) for name in options.drop or ()} | (unused - set(self.picked))
        given = {*self.picked, *dropped, *([] if options.label is None else [self.find(options.label)])}
        unused = {j for j in index if j not in given and self._lowered[j] not in LABEL_NAMES}
        self._notes += [f"Left out {self.name(j)}, the frame's index." for j in sorted(unused)]
        dropped |= unused
        self.features = self.picked or [j for j in range(width) if j not in dropped]
        self._suspects = [] if self.picked else [j for j in self.features if self._may_number_rows(j)]
        self.candidates = [] if options.labels else self._label_candidates(dropped | set(self.picked))
        self._spare = [j for j in range(width) if j not in dropped] if self.picked and not options.columns else []

    @property
    def doubtful(self) -> set[int]:
        return {*self.candidates, *self._suspects}

    def roles(self, distinct: Distinct, rows: int) -> Roles:
        counters = [j for j in self._suspects if self._numbers_rows(j, distinct(j), rows)]
        features, label = [j for j in self.features if j not in counters], None
        if not self._options.labels and not self._is_unlabelled(features):
            label = self._choose_label(
                [j for j in self.candidates if j not in counters] or self.candidates, distinct, rows
            )
        if label is not None and self._model and not self._names and not self._is_told:
            self._check_classes(label, distinct(label))
        if not (features := [j for j in features if j != label]):
            raise InputError("it has no feature columns")
        notes = [f"Left out {self.name(j)}, which numbers the rows." for j in counters if j != label]
        if spare := [self.name(j) for j in sorted(set(self._spare) - {*features, label})]:
            notes.append(f"Left out {listing(spare)}, which the result does not use.")
        return Roles(features, label, self.weights, (*self._notes, *notes))

    def name(self, column: int) -> str:
        return column_name(self._names, column)

    def key(self, column: int) -> str:
        """What `find` would find the column by."""
        return self._names[column] if self._names and self._names[column] else str(column + 1)

    def find(self, name: str) -> int:
        """By name, or else by number, counting from 1."""
        if len(matches := self._matches(name)) > 1:
            raise InputError(f"several columns are named {name}; give the column's number, counting from 1")
        if matches:
            return matches[0]
        if name.isdecimal() and 1 <= int(name) <= self._width:
            return int(name) - 1
        known = f"are {listing(self._names)}" if self._names else f"have no names, and are numbered 1 to {self._width}"
        raise InputError(f"there is no column {name}; the columns {known}")

    def _matches(self, name: str) -> list[int]:
        exact, lowered = [j for j, own in enumerate(self._names or ()) if own == name], name.lower()
        return exact or [j for j, own in enumerate(self._lowered) if own and own == lowered]

    def _weights(self) -> tuple[int | None, set[int]]:
        """The column of weights, and the columns that are no features on that account."""
        option, named = self._options.sample_weight, self._matches(WEIGHTS_NAME) + self._matches(WEIGHTS_NAME + "s")
        named = [
            j for j in named if j not in map(self.find, [*(self._options.columns or ()), *(self._options.drop or ())])
        ]
        column = self.find(option) if option not in (None, NO_WEIGHTS) and option else None
        if option is None and named:
            column = named[0]
        self._notes += [f"Left out {self.name(j)}." for j in named if j != column]
        return None if self._model else column, {j for j in (*named, column) if j is not None}

    def _by_name(self, model: Model | None) -> list[int]:
        """The columns that a model names, if this table names its own."""
        if not (model and model.names and self._names) or len(set(model.names)) < len(model.names):
            return []
        positions = {name: j for j, name in enumerate(self._names)}
        if len(positions) == self._width and positions.keys() >= set(model.names):
            return [positions[name] for name in model.names]
        if absent := [name for name in model.names if not self._matches(name)]:
            cause = f"it lacks the result's column{'s' * (len(absent) > 1)} {listing(absent)}"
            raise InputError(
                f"{cause}; its own are {listing(self._names)}. To match by position, list them with --columns"
            )
        return [self.find(name) for name in model.names]

    def _label_candidates(self, excluded: set[int]) -> list[int]:
        if self._options.label is not None:
            return [self.find(self._options.label)]
        recorded = self._model and self._model.label_column
        if recorded and (matches := [j for j in self._matches(recorded) if j not in excluded]):
            return matches[:1]
        named = [j for j, name in enumerate(self._lowered) if name in LABEL_NAMES and j not in excluded]
        if len(named) > 1:
            raise self._ask_for_label(named)
        if named or (self._model and self.picked):
            return named
        left = [j for j in range(self._width) if j not in excluded]
        inner = [j for j in left if not self._may_number_rows(j)]
        return sorted({*inner[:1], *inner[-1:], *(j for j in left if self._lowered[j] == "y")})

    def _is_unlabelled(self, features: list[int]) -> bool:
        """Only rows to predict may be. They are if the model needs every column that could be a label."""
        if self._model is None or self._options.label is not None:
            return False
        if self.picked or any(self._lowered[j] in LABEL_NAMES for j in self.candidates):
            return not self.candidates
        return len(features) != self._model.width + 1

    def _choose_label(self, candidates: list[int], distinct: Distinct, rows: int) -> int:
        if len(candidates) == 1:
            return candidates[0]
        values, most, classes = {j: distinct(j) for j in candidates}, max(rows // 2, 2), self._options.classes

        def can_be_labels(some: NDArray[Any]) -> bool:
            discrete = some.dtype.kind != "f" or not (some % 1).any()
            if self._is_shard:  # it may hold any share of the classes, down to one
                return len(some) <= 2 or (discrete and len(some) <= MOST_CLASSES)
            if classes:
                return len(some) <= most and all(find_label(some, label) is not None for label in classes)
            return len(some) == 2 or (discrete and 2 < len(some) <= min(most, MOST_CLASSES))

        known = [j for j in candidates if self._known(values[j]) == len(values[j])]
        possible = known or [j for j in candidates if can_be_labels(values[j])]
        # A last column that is constant is better reported as one class than asked about.
        found = possible or [j for j in candidates[-1:] if len(values[j]) == 1]
        if len(found) != 1:
            raise self._ask_for_label(found)
        return found[0]

    def _check_classes(self, column: int, values: NDArray[Any]) -> None:
        """Nothing but its values shows that an unnamed column of rows to predict is no feature."""
        if self._model and self._model.classes and not self._known(values) and values.dtype.kind != "U":
            raise InputError(
                f"{self.name(column)} holds none of the result's classes; give --label, --drop or --columns"
            )

    def _known(self, values: NDArray[Any]) -> int:
        """How many of these distinct values are classes of the model."""
        classes = self._model.classes if self._model else ()
        return sum(label is not None and find_label(values, label) is not None for label in classes)

    def _ask_for_label(self, candidates: list[int]) -> InputError:
        cause = " or ".join(map(self.name, candidates)) or "no column looks as if it"
        return InputError(f"{cause} could hold the labels; name the right one with --label")

    def _may_number_rows(self, column: int) -> bool:
        name = self._lowered[column]
        return self._names is not None and (_ROW_NAME.fullmatch(name) is not None if name else column == 0)

    def _numbers_rows(self, column: int, values: NDArray[Any], rows: int) -> bool:
        """Such a column makes sorted data falsely separable. One named index may also be a real measurement."""
        if values.dtype.kind == "f" and (values % 1).any():
            return False
        name = self._lowered[column]
        return name in ("", "id") or name.startswith("unnamed") or len(values) == rows
