"""Opening a dataset together with an earlier result, which may say how to read it."""

import sys
from dataclasses import replace
from typing import NamedTuple

from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset, Source, load_dataset
from hyperrefine.formats.reading import ReadOptions, as_flags
from hyperrefine.formats.result_file import loads
from hyperrefine.result import Result
from hyperrefine.verification import hyperplane_alone


class Inputs(NamedTuple):
    dataset: Dataset
    earlier: Result | None
    changed: bool  # the result's own file has been altered since
    remarks: tuple[str, ...]


def read_result(source: Source) -> Result:
    if source.path is None and sys.stdin.isatty():
        raise InputError("name a result file, or pipe a result in")
    with source.open() as file:
        return loads(file.read(), source.name)


def is_result(source: Source) -> bool:
    with source.open() as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def recorded_source(result: Result) -> Source:
    if not isinstance(path := result.data.get("path"), str):
        raise InputError("the result does not record a data file; name one: hyperrefine verify DATA RESULT")
    return Source(path)


def open_inputs(source: Source, options: ReadOptions, earlier: Result | None, *, judging: bool) -> Inputs:
    """When `judging` a result from other data, it still chooses the classes, but only its hyperplane is kept."""
    if earlier is None:
        return Inputs(load_dataset(source, options), None, False, ())
    record, remarks = earlier.data, []
    recorded = record.get("options") or {}
    if not isinstance(recorded, dict):
        raise InputError("the result's data.options must be an object")
    same_place = source.location is not None and source.location == record.get("path")
    same_file = same_place or source.fingerprint == record.get("fingerprint")
    own = options.given()
    if same_file:
        options = options.completed_by(recorded)
        if reused := {name: value for name, value in options.given().items() if name not in own}:
            remarks.append(f"Reusing {as_flags(reused)} from the result.")
    dataset = load_dataset(source, options, earlier.labels if judging or same_file else None)

    now = dataset.record
    changed = same_file and any(
        key in record and key in now and record[key] != now[key] for key in ("fingerprint", "labels_fingerprint")
    )
    if options.labels and options.labels != recorded.get("labels") and changed:
        same_file = changed = False  # other labels make another dataset
    if record and not (_same_reading(earlier, dataset) and (same_file or "fingerprint" not in record)):
        earlier = _aligned(earlier, dataset, remarks)
        if judging:
            earlier = hyperplane_alone(earlier)
            remarks.append("The result was made from other data, so only its hyperplane is judged.")
    return Inputs(dataset, earlier, changed, tuple(remarks))


def _same_reading(earlier: Result, dataset: Dataset) -> bool:
    """Whether the result's file, read as it now was, gives the problem that the result solved."""
    then, now = earlier.data, dataset.record
    return earlier.labels in (None, dataset.problem.labels) and all(
        then.get(key) in (None, now[key]) for key in ("shape", "feature_names", "found_in")
    )


def _aligned(earlier: Result, dataset: Dataset, remarks: list[str]) -> Result:
    """The result with its weights and sign in this dataset's order of columns and classes."""
    then, now = earlier.data.get("feature_names"), dataset.record["feature_names"]
    w, b = earlier.w, earlier.b
    if w is not None and b is not None:
        named = isinstance(then, list) and now and len(set(now)) == len(now) == len(w)
        if named and then != now and sorted(map(str, then or ())) == sorted(now):
            position = {str(name): j for j, name in enumerate(then or ())}
            w = w[[position[name] for name in now]]
            remarks.append("Its weights were matched to the columns by name.")
        if earlier.labels and earlier.labels[::-1] == dataset.problem.labels:
            w, b = -w, -b
    return replace(earlier, w=w, b=b)
