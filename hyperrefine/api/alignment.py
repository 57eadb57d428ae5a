"""Fitting a hyperplane made elsewhere to the columns and classes of the data at hand."""

from dataclasses import replace

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.model.labels import Labels, listing
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status


def fitted(result: Result, problem: Problem) -> Result:
    """The result with its weights in the order of the problem's columns, once it is known to be as wide."""
    return with_columns(result, problem.feature_names, problem.rows.shape[1])[0]


def with_columns(result: Result, names: list[str] | None, width: int) -> tuple[Result, tuple[str, ...]]:
    """The result for data with these columns, and what that took."""
    then, w = result.data.get("feature_names"), result.w
    if w is None:
        return result, ()
    if len(w) != width:
        raise InputError(f"the hyperplane has {len(w):,} weights but the data has {width:,} features")
    if not (isinstance(then, list) and names and then != names and len(then) == width):
        return result, ()
    position = {str(name): j for j, name in enumerate(then)}
    if len(position) == width and position.keys() == set(names):
        order = [position[name] for name in names]
        scale = result.scale[order] if result.scale is not None and len(result.scale) == width else result.scale
        moved = replace(result, w=w[order], scale=scale, data={**result.data, "feature_names": names})
        return moved, ("The weights were matched to the columns by name.",)
    if any(position.get(name, j) != j for j, name in enumerate(names)):
        raise InputError(f"the result is for the columns {listing(then)}, but the data has {listing(names)}")
    return result, (f"The result is for the columns {listing(then)}; they were matched by position.",)


def widened(result: Result, width: int) -> Result:
    """The result with weight zero on the features that its own sparse data never mentioned."""
    if result.w is None or (more := width - len(result.w)) <= 0:
        return result
    scale = None if result.scale is None else np.append(result.scale, np.ones(more))
    return replace(result, w=np.append(result.w, np.zeros(more)), scale=scale)


def with_classes(result: Result, labels: Labels) -> tuple[Result, tuple[str, ...]]:
    """The result with its sign for these classes, and what that took."""
    if result.w is None or result.labels is None or result.labels == labels:
        return result, ()
    if result.labels[::-1] == labels:
        turned = replace(result, w=-result.w, b=0.0 - (result.b or 0.0))
        return turned, ("The result has the classes the other way round, so its hyperplane was reversed.",)
    return result, (f"The result is for the classes {tuple(result.labels)}, not {tuple(labels)}.",)


def hyperplane_alone(result: Result) -> Result:
    """A result without the figures and multipliers that hold only for the data and problem it was made for."""
    status = result.status if result.status is Status.SEPARATING else None
    return Result(status=Status.UNDECIDED if result.w is None else status, w=result.w, b=result.b)
