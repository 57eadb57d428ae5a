"""Fitting a hyperplane made elsewhere to the columns and classes of the data at hand."""

from dataclasses import replace
from typing import Any

import numpy as np

from hyperrefine.errors import InputError, OptionError
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import Label, Labels, find_label, listing
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status

# Two labels, or the classes of a joint problem
Named = tuple[Label | None, ...]


def fitted(result: Result, problem: Problem) -> Result:
    """The result with its weights in the order of the problem's columns, once it is known to be as wide."""
    if result.formulation.joint and not problem.formulation.joint:
        raise OptionError("the result has weights for each class, so it needs", flag="--joint", keyword="joint=True")
    if isinstance(problem, JointProblem):
        result = _for_classes(result, problem.classes)
    return with_columns(result, problem.feature_names, problem.rows.shape[1])[0]


def with_columns(result: Result, names: list[str] | None, width: int) -> tuple[Result, tuple[str, ...]]:
    """The result for data with these columns, and what that took."""
    then, w = result.data.get("feature_names"), result.w
    if w is None:
        return result, ()
    if w.shape[-1] != width:
        raise InputError(f"the hyperplane has {w.shape[-1]:,} weights but the data has {width:,} features")
    if not (isinstance(then, list) and names and then != names and len(then) == width):
        return result, ()
    position = {str(name): j for j, name in enumerate(then)}
    if len(position) == width and position.keys() == set(names):
        order = [position[name] for name in names]
        scale = result.scale[order] if result.scale is not None and len(result.scale) == width else result.scale
        moved = replace(result, w=w[..., order], scale=scale, data={**result.data, "feature_names": names})
        return moved, ("The weights were matched to the columns by name.",)
    if any(position.get(name, j) != j for j, name in enumerate(names)):
        raise InputError(f"the result is for the columns {listing(then)}, but the data has {listing(names)}")
    return result, (f"The result is for the columns {listing(then)}; they were matched by position.",)


def widened(result: Result, width: int) -> Result:
    """The result with weight zero on the features that its own sparse data never mentioned."""
    if result.w is None or (more := width - result.w.shape[-1]) <= 0:
        return result
    scale = None if result.scale is None else np.append(result.scale, np.ones(more))
    return replace(result, w=np.pad(result.w, [(0, 0)] * (result.w.ndim - 1) + [(0, more)]), scale=scale)


def with_classes(result: Result, labels: Named) -> tuple[Result, tuple[str, ...]]:
    """The result with its sign for these classes, and what that took. `fitted` orders the rows of a joint result."""
    if not isinstance(labels, Labels):
        return result, ()
    if result.w is None or result.labels is None or result.labels == labels:
        return result, ()
    if result.labels[::-1] == labels:
        turned = replace(result, w=-result.w, b=0.0 - (result.b or 0.0))
        return turned, ("The result has the classes the other way round, so its hyperplane was reversed.",)
    return result, (f"The result is for the classes {tuple(result.labels)}, not {tuple(labels)}.",)


def _for_classes(result: Result, classes: tuple[Label, ...]) -> Result:
    """A joint result with a row of w for each of these classes, in order. Unnamed rows are taken to be in order."""
    if result.w is not None and not result.formulation.joint:
        raise InputError(f"a joint problem needs a row of w for each of its {len(classes)} classes, not one hyperplane")
    if result.classes == classes:
        return result
    if result.w is None:
        return hyperplane_alone(result)
    if result.classes is None:
        if len(result.w) != len(classes):
            raise InputError(f"w has {len(result.w):,} rows, but the data has {len(classes):,} classes")
        return replace(result, classes=classes)
    found = [find_label(np.array(result.classes), label) for label in classes]
    if None in found:
        absent = classes[found.index(None)]
        raise InputError(f"the result has no weights for the class {absent!r}, only for {listing(result.classes)}")
    order = list(map(result.classes.index, found))
    return replace(hyperplane_alone(result), w=result.w[order], b=result.b[order], classes=classes)


def hyperplane_alone(result: Result) -> Result:
    """A result without the figures and multipliers that hold only for the data and problem it was made for."""
    status = result.status if result.status is Status.SEPARATING else None
    form: dict[str, Any] = {"classes": result.classes, "formulation": Formulation(joint=result.formulation.joint)}
    return Result(status=Status.UNDECIDED if result.w is None else status, w=result.w, b=result.b, **form)
