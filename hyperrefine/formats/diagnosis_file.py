"""The JSON fields that a diagnosis has beside those of a result. `result_file` reads and writes the whole."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.model.diagnosis import Alone, Column, Diagnosis, Separation
from hyperrefine.model.result import Result, Status

# The fields that are written and read as a result's are.
SHARED = ("w", "b", "support", "labels", "intercept", "data")
NO_MODEL = "this is a diagnosis, which only verify takes; refine makes a model"


def is_diagnosis(document: object) -> bool:
    return isinstance(document, Diagnosis) or (isinstance(document, Mapping) and "separation" in document)


def own_fields(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "separation": diagnosis.separation,
        "explanation": diagnosis.explanation,
        "columns": diagnosis.columns,
        "minimal": diagnosis.minimal,
        "alone": [Alone(*one)._asdict() for one in diagnosis.alone],
        "rows": np.asarray(diagnosis.rows).tolist(),
        **({"stopped": diagnosis.stopped} if diagnosis.stopped else {}),
    }


def shared_fields(document: Mapping[str, Any]) -> dict[str, Any]:
    """As the document of a result that claims nothing."""
    return {name: document.get(name) for name in SHARED} | {"status": Status.UNDECIDED}


def from_fields(document: Mapping[str, Any], shared: Result) -> Diagnosis:
    """Check the form of each field. Whether it is true is for `verify` to say."""
    own = {}
    for name, (parse, form) in _FORMS.items():
        try:
            if name == "separation" or document.get(name) is not None:
                own[name] = parse(document[name])
        except (ValueError, TypeError, KeyError, OverflowError):
            raise InputError(f'"{name}" must be {form}') from None
    kept = {name: getattr(shared, name) for name in SHARED if name != "intercept"}
    return Diagnosis(**own, **kept, intercept=shared.formulation.intercept)


def _typed(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
        raise TypeError
    return value


def _each(parse: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda values: tuple(map(parse, _typed(values, list, tuple)))


def _column(value: Any) -> Column:
    return _typed(value, str, int)


def _alone(entry: Mapping[str, Any]) -> Alone:
    return Alone(
        _column(entry["column"]), Separation(entry["separation"]), _typed(entry["rows"], int), str(entry["rule"])
    )


def _rows(values: Any) -> Any:
    rows = np.asarray(_typed(values, list))
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind != "i"):
        raise ValueError
    return rows.astype(np.intp)


_FORMS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "separation": (Separation, f"one of {', '.join(Separation)}"),
    "explanation": (_each(str), "a list of sentences"),
    "columns": (_each(_column), "a list of names or positions"),
    "minimal": (lambda value: _typed(value, bool), "true or false"),
    "alone": (_each(_alone), 'a list of objects with a "column", its "separation", a number of "rows" and a "rule"'),
    "rows": (_rows, "a list of whole numbers"),
    "stopped": (str, "text"),
}
