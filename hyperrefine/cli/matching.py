"""Whether an earlier result was made from the data at hand, and how it applies if not."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hyperrefine.api.alignment import hyperplane_alone, widened, with_classes, with_columns
from hyperrefine.cli.inputs import Opened
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result


class Matched(NamedTuple):
    """An earlier result as it applies to the data at hand."""

    result: Result
    is_own: bool  # it was made from this data
    faults: tuple[str, ...]  # ways in which it does not fit its own data file
    notes: tuple[str, ...]  # what matching it to other data took


def match(opened: Opened, earlier: Result, problem: Problem | None, record: Mapping[str, Any] | None = None) -> Matched:
    """For one of several results, give no `problem` and the `record` of them all."""
    dataset, record = opened.dataset, earlier.data if record is None else record
    now = dataset.record | ({"labels": problem.labels} if problem else {})
    then = {**record, "labels": earlier.labels}
    differing = {key for key, value in now.items() if then.get(key) not in (None, value)}
    if "shape" in record and record.get("weighted") != now.get("weighted"):
        differing.add("weighted")
    # The command's own options can make another problem of the same file. A result from Python names no file.
    if "fingerprint" in record and not (opened.same_file and opened.overridden):
        is_own = opened.same_file
    else:
        is_own = not differing & {"shape", "feature_names", "found_in", "labels", "labels_fingerprint", "weighted"}
        is_own &= "options" not in record or dataset.options.sample_weight == record["options"].get("sample_weight")

    faults = []
    if opened.same_file and ("fingerprint" in differing or (is_own and "labels_fingerprint" in differing)):
        faults.append("the data has changed since the result was written")
    elif is_own:
        faults += [f"the stated {key} is not the data's" for key in ("shape", "feature_names") if key in differing]
    if "index_base" in dataset.record and "index_base" in record:
        earlier = widened(earlier, dataset.rows.shape[1])
    if is_own:
        return Matched(replace(earlier, data={}), True, tuple(faults), ())
    earlier, notes = with_columns(replace(earlier, data=record), dataset.record["feature_names"], dataset.rows.shape[1])
    earlier, more = with_classes(earlier, problem.labels) if problem else (earlier, ())
    return Matched(replace(earlier, data={}), False, tuple(faults), notes + more)


def judged(matched: Matched) -> Result:
    """Of a result from other data, only the hyperplane is."""
    return matched.result if matched.is_own else hyperplane_alone(matched.result)
