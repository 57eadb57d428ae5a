"""Results as JSON, and hyperplanes from elsewhere."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.errors import InputError
from hyperrefine.formats import diagnosis_file
from hyperrefine.formats.files import read_bytes, write_atomically
from hyperrefine.formats.model_files import is_model_file, read_model_file
from hyperrefine.margins import margin_of
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.features import MOST_FEATURES
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label, Labels, plain_label
from hyperrefine.model.result import JointSupport, Pairs, Result, Status, Support
from hyperrefine.numerics.arithmetic import Floats, Mask

FORMAT = "hyperrefine/1"
FIGURES = ("margin", "upper_bound", "objective", "dual_objective", "gap", "floor", "tol")
# A longer vector, nearly all of whose entries are its default, is written as the other entries and their indices.
LONGEST_DENSE = 2**21
SPARSE_SHARE = 0.01

Hyperplane = Result | Mapping[str, Any] | tuple[ArrayLike, ArrayLike]
T = TypeVar("T")


def save(result: Result | Pairs | Diagnosis, path: str | PathLike[str]) -> None:
    """Write a `result`, which is a `Result`, a `Pairs` or a `Diagnosis`, to the JSON file at `path`, atomically."""
    write_atomically(Path(path), dumps(result))


def load(path: str | PathLike[str]) -> Any:
    """Read the `Result`, the `Pairs` or the `Diagnosis` in the file at `path`.

    A bare {"w": [...], "b": ...} is read as a result, and so is a linear model of LIBSVM's or LIBLINEAR's.
    """
    return loads(read_bytes(Path(path)), str(path))


def dumps(result: Result | Pairs | Diagnosis) -> str:
    if isinstance(result, Diagnosis):
        return dump_document(_diagnosis_document(result))
    if isinstance(result, Result):
        return dump_document(as_document(result))
    head = {"format": FORMAT, "classes": result.classes, "one_vs_rest": result.one_vs_rest, "complete": result.complete}
    head |= {"solver": dict(result.solver), "notes": result.notes} if result.solver else {}
    return dump_document(
        head | result.formulation.given() | {"data": dict(result.data), "pairs": list(map(as_document, result.pairs))}
    )


def as_document(result: Result) -> dict[str, Any]:
    """The fields of a soft margin, and of any problem but the plain one, are there only where they apply."""
    document: dict[str, Any] = {"format": FORMAT, "status": result.status}
    if result.w is not None:
        w = [_written(row, 0.0) for row in result.w] if result.formulation.joint else _written(result.w, 0.0)
        document |= {"w": w, "b": np.asarray(result.b).tolist()}
    document |= result.formulation.given()
    document |= {name: getattr(result, name) for name in (*margin_of(result.formulation).figures, "tol")}
    if result.scale is not None:
        document["scale"] = _written(result.scale, 1.0)
    support = result.support and {name: part.tolist() for name, part in result.support._asdict().items()}
    if support and isinstance(result.support, JointSupport):
        support["rivals"] = result.support.rivals.tolist()
    if support and result.at_bound is not None:
        support["at_bound"] = result.at_bound.tolist()
    if result.formulation.joint:
        document["classes"] = result.classes
    else:
        document["labels"] = result.labels and result.labels._asdict()
    return document | {
        "support": support,
        "iterations": result.iterations,
        "solver": dict(result.solver),
        "notes": result.notes,
        "data": dict(result.data),
    }


def _diagnosis_document(diagnosis: Diagnosis) -> dict[str, Any]:
    proof = as_result(replace(diagnosis.origin, w=diagnosis.w, b=diagnosis.b, support=diagnosis.support))
    shared = {name: value for name, value in as_document(proof).items() if name in diagnosis_file.SHARED}
    return {"format": FORMAT} | diagnosis_file.own_fields(diagnosis) | shared


def as_diagnosis(diagnosis: Diagnosis | Mapping[str, Any]) -> Diagnosis:
    """The diagnosis with the form of its fields checked, since it may have been edited by hand."""
    document = _diagnosis_document(diagnosis) if isinstance(diagnosis, Diagnosis) else diagnosis
    _check_format(document)
    return diagnosis_file.from_fields(document, _from_document(diagnosis_file.shared_fields(document)))


def _written(vector: Floats, default: float) -> Any:
    if len(vector) > LONGEST_DENSE and len(indices := np.flatnonzero(vector != default)) < SPARSE_SHARE * len(vector):
        return {
            "size": len(vector),
            "indices": indices.tolist(),
            "values": vector[indices].tolist(),
            "default": default,
        }
    return vector.tolist()


def dump_document(document: Mapping[str, Any]) -> str:
    """Strict JSON with one field a line, so that a long array does not bury the rest."""

    def dump(name: str, value: Any) -> str:
        if name in ("pairs", "reports") and value:
            return "[\n" + ",\n".join(f"    {json.dumps(item, allow_nan=False)}" for item in value) + "\n  ]"
        return json.dumps(value, allow_nan=False)

    return (
        "{\n" + ",\n".join(f"  {json.dumps(name)}: {dump(name, value)}" for name, value in document.items()) + "\n}\n"
    )


def loads(content: bytes, source: str, *, intercept: bool = True) -> Result | Pairs | Diagnosis:
    """`source` names the content in messages. `intercept` is as for `as_result`."""
    if not content.strip():
        raise InputError(f"{source} is empty; it should hold a result or a hyperplane as JSON")
    try:
        document = None if is_model_file(content) else json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON, nor a LIBSVM or LIBLINEAR model: {error}") from None
    try:
        if is_model_file(content):
            return read_model_file(content)
        if isinstance(document, Mapping) and diagnosis_file.is_diagnosis(document):
            return as_diagnosis(document)
        return as_model(document, intercept=intercept) if isinstance(document, Mapping) else _from_document(document)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def as_model(model: Hyperplane | Pairs, *, intercept: bool = True) -> Result | Pairs:
    """`as_result`, which also takes a model of several classes."""
    if isinstance(model, Pairs):
        return replace(model, pairs=tuple(map(as_result, model.pairs)))
    if not isinstance(model, Mapping) or "pairs" not in model:
        return as_result(model, intercept=intercept)
    _check_format(model)
    results, classes, data = model["pairs"], model.get("classes"), model.get("data") or {}
    if not (isinstance(results, list) and isinstance(classes, list) and isinstance(data, Mapping)):
        raise InputError('"pairs" must be a list of results, beside a list of "classes"')
    if not _are_classes(classes):
        raise InputError('"classes" must be two or more different labels')
    solver, notes = model.get("solver") or {}, model.get("notes") or []
    if not (isinstance(solver, Mapping) and isinstance(notes, list)):
        raise InputError('"solver" must be an object, and "notes" a list')
    shape = tuple(classes), bool(model.get("one_vs_rest"))
    return Pairs(tuple(map(_from_document, results)), *shape, data, _formulation(model), solver, tuple(map(str, notes)))


def as_result(hyperplane: Hyperplane | Pairs, *, intercept: bool = True) -> Result:
    """The hyperplane as a checked result. It needs no b if it is for a problem with no `intercept`, or says so."""
    if isinstance(hyperplane, Pairs):
        raise InputError('this takes one hyperplane, not a model of several classes; choose one of its "pairs"')
    if isinstance(hyperplane, Result):
        # A result may have been built or edited by hand, so its arrays get the same checks as a file's.
        document = vars(hyperplane) | {
            "labels": hyperplane.labels and Labels(*hyperplane.labels)._asdict(),
            "support": hyperplane.support
            and Support(*hyperplane.support)._asdict()
            | {"at_bound": hyperplane.at_bound, "rivals": getattr(hyperplane.support, "rivals", None)},
            **hyperplane.formulation._asdict(),
        }
        return _from_document(document, intercept)
    if isinstance(hyperplane, tuple | list) and len(hyperplane) == 2 and np.ndim(hyperplane[0]):
        return _from_document({"w": hyperplane[0], "b": hyperplane[1]}, intercept)
    return _from_document(hyperplane, intercept)


def _from_document(document: object, intercept: bool = True) -> Result:
    """Check the form of each field. Whether it is true is for `verify` to say."""
    if diagnosis_file.is_diagnosis(document):
        raise InputError(diagnosis_file.NO_MODEL)
    if not isinstance(document, Mapping):
        raise InputError('a hyperplane must be a result, or have the form {"w": [...], "b": ...}')
    _check_format(document)
    if "w" not in document and (known := [name for name in ("coef_", "coef") if name in document]):
        names = {"w": "coef", "b": "intercept", "classes": "classes"}
        document = {ours: document.get(known[0].replace("coef", theirs)) for ours, theirs in names.items()}

    def field(name: str, parse: Callable[[Any], T], form: str) -> T | None:
        if (value := document.get(name)) is None:
            return None
        try:
            return parse(value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise InputError(f'"{name}" must be {form}') from None

    status = field("status", Status, f"one of {', '.join(Status)}")
    formulation, classes = _formulation(document), None
    b: Any
    if joint := formulation.joint or _has_rows(document.get("w"), document.get("b")):
        w = field("w", _matrix, "one row of finite numbers, or a row for each class, all of one length")
        b = field("b", _vector, "a finite number for each class")
        if w is not None and b is not None and b.tolist() == [0]:  # scikit-learn's form for no intercepts
            b = np.zeros(len(w))
        formulation, classes = formulation._replace(joint=True), field("classes", _classes, "two or more labels")
        if w is not None and any(other is not None and len(other) != len(w) for other in (b, classes)):
            raise InputError(f'"w" has {len(w):,} rows, so "b" and any "classes" must have an entry for each')
    else:
        w, b = field("w", _vector, "one row of finite numbers"), field("b", _number, "one finite number")
    if w is not None and b is None and not (intercept and formulation.intercept):
        b = np.zeros(len(w)) if joint else 0.0
    if (w is None) != (b is None) or (w is None and status not in (Status.NOT_SEPARABLE, Status.UNDECIDED)):
        raise InputError(f'the hyperplane has no "{"w" if w is None else "b"}"')
    figures: dict[str, Any] = {name: field(name, _number, "a finite number") for name in FIGURES}
    return Result(
        formulation=formulation,
        scale=field("scale", _vector, "a list of finite numbers"),
        at_bound=field("support", _at_bound, 'an object whose "at_bound" is true or false for each row'),
        status=status,
        w=w,
        b=b,
        labels=field("labels", _labels, 'an object with a "negative" and a "positive" label'),
        classes=classes,
        support=field("support", _joint_support, 'whole-number "rows" and "rivals" with as many finite "multipliers"')
        if joint
        else field("support", _support, 'whole-number "rows" with as many finite "multipliers"'),
        iterations=field("iterations", int, "a whole number") or 0,
        solver=field("solver", _mapping, "an object") or {},
        notes=field("notes", lambda notes: tuple(map(str, notes)), "a list") or (),
        data=field("data", _mapping, "an object") or {},
        **figures,
    )


def _check_format(document: Mapping[str, Any]) -> None:
    if document.get("format", FORMAT) != FORMAT:
        raise InputError(f"the format is {document['format']!r}, but this release reads {FORMAT!r}")


def _vector(value: ArrayLike | Mapping[str, Any]) -> Floats:
    """Also takes one row of a matrix, as scikit-learn's `coef_` is."""
    if isinstance(value, Mapping):
        return _expanded(value)
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype.kind not in "iufO" or (array.ndim > 1 and array.size != max(array.shape)):
        raise ValueError
    vector = array.astype(np.float64).ravel()
    if not np.isfinite(vector).all():
        raise ValueError
    return vector


def _has_rows(w: Any, b: Any) -> bool:
    """Whether w has a row for each of several classes. A single column is a vector, unless b has as many entries."""
    try:
        shape = np.shape(w[0]) if isinstance(w, list | tuple) else np.shape(w)[1:]
        return len(shape) == 1 and np.shape(w)[0] > 1 and (shape[0] > 1 or np.size(b) > 1)
    except (ValueError, IndexError):
        return False


def _matrix(value: Any) -> Floats:
    rows = np.array([_vector(row) for row in (value.toarray() if hasattr(value, "toarray") else value)])
    if len(rows) < 2:
        raise ValueError
    return rows


def _are_classes(labels: list[Any]) -> bool:
    return all(isinstance(label, int | float | str) for label in labels) and 2 <= len(labels) == len(set(labels))


def _classes(value: Any) -> tuple[Label, ...]:
    labels = [plain_label(label) if isinstance(label, np.generic) else label for label in value]
    if isinstance(value, str | Mapping) or not _are_classes(labels):
        raise ValueError
    return tuple(labels)


def _expanded(written: Mapping[str, Any]) -> Floats:
    """The vector for the sparse form that `_written` gives."""
    size, indices, values = written["size"], _vector(written["indices"]), _vector(written["values"])
    is_rising = (np.diff(indices, prepend=-1, append=size) > 0).all()
    if not (is_rising and size <= MOST_FEATURES and len(indices) == len(values) and (indices % 1 == 0).all()):
        raise ValueError
    default = _number(written.get("default", 0.0))
    vector = np.full(size, default) if default else np.zeros(size)  # untouched zeros take no memory
    vector[indices.astype(np.intp)] = values
    return vector


def _number(value: ArrayLike) -> float:
    (number,) = _vector(value).tolist()
    return float(number)


def _formulation(document: Mapping[str, Any]) -> Formulation:
    for name in ("intercept", "standardize", "joint"):
        if not isinstance(document.get(name), bool | np.bool_ | None):
            raise InputError(f'"{name}" must be true or false')
    return Formulation().changed(*map(document.get, Formulation._fields))


def _at_bound(support: Mapping[str, Any]) -> Mask | None:
    if not isinstance(support, Mapping) or support.get("at_bound") is None:
        return None
    marks = np.asarray(support["at_bound"])
    if marks.shape != (len(support["rows"]),) or (marks.dtype != bool and len(marks)):
        raise ValueError
    return marks.astype(bool)


def _mapping(value: Mapping[str, Any]) -> dict[str, Any]:
    return {**value}


def _labels(value: Mapping[str, Any]) -> Labels:
    labels = Labels(value["negative"], value["positive"])
    if not all(isinstance(label, int | float | str | None) for label in labels) or labels == (None, None):
        raise TypeError
    return labels


def _support(value: Mapping[str, Any]) -> Support:
    rows, multipliers = _vector(value["rows"]), _vector(value["multipliers"])
    if len(rows) != len(multipliers) or (rows != np.rint(rows)).any() or (np.abs(rows) > 2**53).any():
        raise ValueError
    return Support(rows.astype(np.intp), multipliers)


def _joint_support(value: Mapping[str, Any]) -> JointSupport:
    return JointSupport(*_support(value), _support({**value, "rows": value["rivals"]}).rows)
