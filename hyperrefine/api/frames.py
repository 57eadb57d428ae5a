"""Frames are tables too: their text is coded, their gaps are dealt with, and their identifiers are left out."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Identifier, ReadOptions, Request
from hyperrefine.model.features import Features, feature_names, is_frame
from hyperrefine.model.labels import Label, labels_for
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.model.result import Pairs, Result


class Prepared(NamedTuple):
    """Features that are all numbers."""

    X: Features
    sample_weight: ArrayLike | None  # zero in a row that is left out for its missing values
    is_weighted: bool  # whether the caller gave weights
    feature_names: list[str] | None
    record: Mapping[str, Any] = {}  # the coding, for a result's `data`
    identifier: Identifier | None = None  # the column that names a frame's rows

    def described(self, problem: Problem) -> Problem:
        """A problem that was made from these features, with what a result should say of them."""
        weights = problem.weights if self.is_weighted else None
        return replace(problem, weights=weights, feature_names=self.feature_names, record=self.record)


def prepared(
    X: Features,
    y: ArrayLike | None = None,
    classes: Sequence[Label | None] | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    model: Result | Pairs | None = None,
) -> Prepared:
    """Code a frame, by the coding of an earlier `model` if there is one. Without `y`, the rows are to be predicted.

    Whatever is left out or filled in is reported as a warning. Other features pass through, unless `missing` or
    the model asks for the gaps of an array to be dealt with.
    """
    is_weighted = sample_weight is not None
    has_rule = missing not in (None, "refuse") or (model is not None and "missing" in model.data)
    if categorical is not None and not is_frame(X):
        raise InputError("categorical= applies only to a pandas or Polars frame")
    if not is_frame(X):
        if missing not in (None, "refuse") and not isinstance(X, np.ndarray | list | tuple):
            raise InputError("missing= applies only to a frame or a dense array")
        is_coded = model is not None and "coding" in model.data  # then an array holds features, not columns
        if not has_rule or is_coded or not isinstance(X, np.ndarray | list | tuple):
            return Prepared(X, sample_weight, is_weighted, feature_names(X))
    from hyperrefine.formats.recorded import model_of
    from hyperrefine.formats.tables.content import table_content
    from hyperrefine.formats.tables.frames import array_table, frame_table

    table = frame_table(X) if is_frame(X) else array_table(X)
    wanted = [categorical] if isinstance(categorical, str | int) else list(() if categorical is None else categorical)
    if absent := [name for name in wanted if name not in list(X.columns)]:
        raise InputError(f"categorical= names {absent[0]!r}, which is not a column of the frame")
    options = ReadOptions(
        classes=None if classes is None or isinstance(classes, str) or None in list(classes) else list(classes),  # type: ignore[arg-type]
        labels="y",
        missing=missing,
        categorical=[table.key(list(X.columns).index(name)) for name in wanted],
    )
    content = table_content(
        table,
        Request(options, model=model_of(model), predicting=y is None),
        None if y is None else labels_for(y, table.count),
        None if sample_weight is None else as_weights(sample_weight, table.count),
    )
    for note in content.notes:
        warnings.warn(note, stacklevel=_callers_level())
    if content.kept is not None:
        sample_weight = content.kept * (1.0 if content.weights is None else content.weights)
    record = {
        **content.record,
        **({"columns": content.columns} if "coding" in content.record and content.columns else {}),
    }
    return Prepared(content.X, sample_weight, is_weighted, content.feature_names, record, content.identifier)


def _callers_level() -> int:
    """The stack level of the first caller outside this package, to which a warning belongs."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("hyperrefine."):
        level, frame = level + 1, frame.f_back
    return level
