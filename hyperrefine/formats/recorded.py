"""How a result says that its data was read."""

from collections.abc import Mapping
from typing import Any

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import NO_WEIGHTS, Model, ReadOptions
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Pairs, Result


def model_of(earlier: Result | Pairs | None) -> Model | None:
    if earlier is None:
        return None
    results = earlier.pairs if isinstance(earlier, Pairs) else (earlier,)
    width = next((len(result.w) for result in results if result.w is not None), 1)
    record = earlier.data

    def stated(key: str, kind: type) -> Any:
        return record[key] if isinstance(record.get(key), kind) else None

    return Model(
        width,
        stated("feature_names", list) and list(map(str, record["feature_names"])),
        earlier.classes if isinstance(earlier, Pairs) else earlier.labels or (),
        ReadOptions().completed_by(stated("options", dict) or {}),
        stated("label_column", str),
        stated("columns", int),
        stated("index_base", int) if record.get("index_base") in (0, 1) else None,
        "fingerprint" in record,
    )


def reading_again(given: ReadOptions, record: Mapping[str, Any], *, predicting: bool) -> ReadOptions:
    """The options for a result's own file."""
    recorded = record.get("options") or {}
    options = given.completed_by(recorded)
    if options.labels and not given.labels:
        if predicting and Source(options.labels).location is None:
            options = options._replace(labels=None)
        elif options.labels == "-":
            raise InputError("the result's labels came through a pipe; give them again with --labels")
    weights = recorded.get("sample_weight", NO_WEIGHTS)
    is_unused_column = weights not in (NO_WEIGHTS, options.sample_weight) and "label_column" in record
    if is_unused_column and not options.columns:  # it does not become a feature
        options = options._replace(drop=[*(options.drop or ()), weights])
    return options
