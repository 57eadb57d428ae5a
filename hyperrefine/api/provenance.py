"""Whether a result was made from the data at hand, and how it applies if it was not.

Both sides are described by a record, which is the `data` field of a result. Where both records are of files, their
fingerprints decide. Arrays are not hashed, so otherwise the result is the data's own if nothing that both records
state differs. Only a result's hyperplane carries over to other data: its figures and multipliers do not.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from hyperrefine.api.alignment import Named, hyperplane_alone, widened, with_classes, with_columns
from hyperrefine.errors import InputError
from hyperrefine.formats.source import Source
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result

Record = Mapping[str, Any]

CHANGED = "the data has changed since the result was written"
_DESCRIBING = ("shape", "feature_names", "found_in", "labels", "labels_fingerprint")


class Origin(Enum):
    """What a file is to a result."""

    SAME = auto()  # it has the recorded fingerprint, wherever it now is
    CHANGED = auto()  # it is at the recorded path, with other contents
    OTHER = auto()


class Matched(NamedTuple):
    """An earlier result as it applies to the data at hand."""

    result: Result
    is_own: bool  # it was made from this data
    faults: tuple[str, ...]  # ways in which it does not fit its own data file
    notes: tuple[str, ...]  # what matching it to other data took

    @property
    def claims(self) -> Result:
        """As much of the result as can be held against this data."""
        return self.result if self.is_own else hyperplane_alone(self.result)


def origin_of(source: Source, then: Record) -> Origin:
    """This does not parse the file, so it can decide how the file is to be read."""
    if then.get("fingerprint") is not None and source.fingerprint == then["fingerprint"]:
        return Origin.SAME
    return Origin.CHANGED if source.location is not None and source.location == then.get("path") else Origin.OTHER


def has_same_labels(path: str, then: Record) -> bool:
    """Whether the file of labels that a result records is still there, unchanged."""
    try:
        return (source := Source(path)).location is not None and source.fingerprint == then.get("labels_fingerprint")
    except InputError:
        return False


def record_of(problem: Problem) -> dict[str, Any]:
    """What arrays say of themselves."""
    stated = {"shape": list(problem.input_shape), "feature_names": problem.feature_names}
    return {key: value for key, value in stated.items() if value} | {"weighted": problem.weights is not None}


def labels_of(problem: Problem) -> Named:
    """A problem's classes, as `match` takes them."""
    return problem.classes if isinstance(problem, JointProblem) else problem.labels


def match(
    earlier: Result, now: Record, labels: Named | None, origin: Origin | None = None, *, is_reread: bool = False
) -> Matched:
    """Fit a result to the data that the record `now` describes.

    `labels` are the classes at hand, or None for the output of `pairs`. `origin` is None for arrays.
    `is_reread` says that the file was read with other options than the result records, which makes other data of it.
    """
    then = {**earlier.data, "labels": earlier.classes or earlier.labels}
    differing = _differences(then, {**now, "labels": labels} if labels else now)
    if origin is None or "fingerprint" not in then or (is_reread and origin is not Origin.OTHER):
        is_own = not differing
    else:
        is_own = origin is not Origin.OTHER

    faults = []
    if origin is Origin.CHANGED or (is_own and "labels_fingerprint" in differing):
        faults.append(CHANGED)
    elif is_own:
        faults += [f"the stated {key} is not the data's" for key in ("shape", "feature_names") if key in differing]
        if "labels" in differing:
            faults.append(f"the result is for the classes {tuple(then['labels'] or ())}, not {tuple(labels or ())}")
    width = now["shape"][1]
    if "index_base" in now and "index_base" in then:
        earlier = widened(earlier, width)
    if is_own:
        return Matched(replace(earlier, data={}), True, tuple(faults), ())
    earlier, notes = with_columns(earlier, now.get("feature_names"), width)
    earlier, more = with_classes(earlier, labels) if labels else (earlier, ())
    return Matched(replace(earlier, data={}), False, tuple(faults), notes + more)


def lacks_weights(earlier: Result, now: Record) -> bool:
    """Whether the data is the result's own but for its sample weights, which are absent."""
    return not now.get("weighted") and _differences(earlier.data, now) == {"weighted"}


def _differences(then: Record, now: Record) -> set[str]:
    differing = {key for key in _DESCRIBING if key in now and then.get(key) not in (None, now[key])}
    if "shape" in then and bool(then.get("weighted")) != bool(now.get("weighted")):
        differing.add("weighted")
    both = [record["options"] for record in (then, now) if isinstance(record.get("options"), Mapping)]
    if len(both) == 2 and both[0].get("sample_weight") != both[1].get("sample_weight"):
        differing.add("sample_weight")
    return differing
