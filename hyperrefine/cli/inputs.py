"""Opening a dataset together with an earlier result, which may say how to read it."""

import sys
from dataclasses import replace
from typing import NamedTuple

from hyperrefine.alignment import hyperplane_alone
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset, Source, load_dataset
from hyperrefine.formats.reading import ReadOptions, as_flags
from hyperrefine.formats.result_file import loads
from hyperrefine.labels import listing
from hyperrefine.result import Result


class Inputs(NamedTuple):
    dataset: Dataset
    earlier: Result | None
    remarks: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # ways in which the result does not fit its own data file


def read_result(source: Source) -> Result:
    if source.path is None and sys.stdin and sys.stdin.isatty():
        raise InputError("name a result file, or pipe a result in")
    with source.open() as file:
        return loads(file.read(), source.name)


def is_result(source: Source) -> bool:
    with source.open() as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def recorded_source(result: Result) -> Source:
    if not isinstance(path := result.data.get("path"), str) or "\0" in path:
        raise InputError("the result does not record a data file; name one: hyperrefine verify DATA RESULT")
    return Source(path)


def open_inputs(source: Source, options: ReadOptions, earlier: Result | None, *, judging: bool) -> Inputs:
    """When `judging` a result from other data, it still chooses the classes, but only its hyperplane is kept."""
    if earlier is None:
        return Inputs(load_dataset(source, options), None)
    record, own, remarks = earlier.data, options.given(), []
    recorded = record.get("options") or {}
    if not isinstance(recorded, dict):
        raise InputError("the result's data.options must be an object")
    same_place = source.location is not None and source.location == record.get("path")
    same_file = same_place or source.fingerprint == record.get("fingerprint")
    if same_file:
        options = options.completed_by(recorded)
        if reused := {name: value for name, value in options.given().items() if name not in own}:
            remarks.append(f"Reusing {as_flags(reused)} from the result.")
    dataset = load_dataset(source, options, earlier.labels if judging or same_file else None)

    now = dataset.record | {"labels": dataset.problem.labels}
    then = {**record, "labels": earlier.labels}
    differing = {key for key, value in now.items() if then.get(key) not in (None, value)}
    # The command's own options can make another problem of the same file. A result from Python names no file.
    overridden = any(dataset.record["options"][name] != recorded.get(name) for name in own)
    if "fingerprint" in record and not (same_file and overridden):
        is_own_data = same_file
    else:
        is_own_data = not differing & {"shape", "feature_names", "found_in", "labels", "labels_fingerprint"}

    faults = []
    if same_file and ("fingerprint" in differing or (is_own_data and "labels_fingerprint" in differing)):
        faults.append("the data has changed since the result was written")
    elif is_own_data:
        faults += [f"the stated {key} is not the data's" for key in ("shape", "feature_names") if key in differing]
    if is_own_data:
        return Inputs(dataset, replace(earlier, data={}), tuple(remarks), tuple(faults))

    earlier, notes = _aligned(earlier, dataset)
    if judging:
        earlier = hyperplane_alone(earlier)
        remarks.append("The result was made from other data, so only its hyperplane is judged.")
        dataset = dataset._replace(notes=dataset.notes + notes)
    return Inputs(dataset, earlier, tuple(remarks), tuple(faults))


def _aligned(earlier: Result, dataset: Dataset) -> tuple[Result, tuple[str, ...]]:
    """The result with its weights and sign in this dataset's order of columns and classes, and what that took."""
    then, now = earlier.data.get("feature_names"), dataset.record["feature_names"]
    w, b, notes = earlier.w, earlier.b, []
    if w is None or b is None:
        return earlier, ()
    if isinstance(then, list) and now and then != now and len(then) == len(now) == len(w):
        position = {str(name): j for j, name in enumerate(then)}
        if len(position) == len(now) and position.keys() == set(now):
            w = w[[position[name] for name in now]]
            notes.append("The weights were matched to the columns by name.")
        elif any(position.get(name, j) != j for j, name in enumerate(now)):
            raise InputError(f"the result is for the columns {listing(then)}, but the data has {listing(now)}")
        else:
            notes.append(f"The result is for the columns {listing(then)}; they were matched by position.")
    labels = dataset.problem.labels
    if earlier.labels and earlier.labels[::-1] == labels:
        w, b = -w, -b
        notes.append("The result has the classes the other way round, so its hyperplane was reversed.")
    elif earlier.labels not in (None, labels):
        notes.append(f"The result is for the classes {tuple(earlier.labels or ())}, not {tuple(labels)}.")
    return replace(earlier, w=w, b=b), tuple(notes)
