"""How a result says that its data was read."""

from collections.abc import Mapping
from typing import Any

from hyperrefine.errors import InputError
from hyperrefine.formats.coding import Coding, recorded_means
from hyperrefine.formats.reading import NO_WEIGHTS, Model, ReadOptions, Request
from hyperrefine.formats.shard_names import ALL_SPLITS, splits_of
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Pairs, Result


def model_of(earlier: Result | Pairs | None) -> Model | None:
    if earlier is None:
        return None
    results = earlier.pairs if isinstance(earlier, Pairs) else (earlier,)
    width = next((result.w.shape[-1] for result in results if result.w is not None), 1)
    record = earlier.data

    def stated(key: str, kind: type) -> Any:
        return record[key] if isinstance(record.get(key), kind) else None

    return Model(
        width,
        Coding.recorded_in(record),
        earlier.classes if isinstance(earlier, Pairs) else earlier.classes or earlier.labels or (),
        ReadOptions().completed_by(stated("options", dict) or {}),
        # Release 0.1.0 has the label column only in found_in.
        stated("label_column", str) or (stated("found_in", str) or "").partition("labels in column ")[2] or None,
        stated("columns", int),
        stated("index_base", int) if record.get("index_base") in (0, 1) else None,
        "fingerprint" in record,
        record,
        recorded_means(record),
        stated("missing", str),
        bool(record.get("weighted")),
    )


def bound_to(source: Source, request: Request) -> Request:
    """The request with its model as that applies to this file."""
    if (model := request.model) is None:
        return request
    is_own = model.record.get("fingerprint") is not None and source.fingerprint == model.record["fingerprint"]
    if (
        is_own and not request.options.split and source.shards and len(splits_of(source.shards)) > 1
    ):  # release 0.2.0 joined them
        request = request._replace(options=request.options._replace(split=ALL_SPLITS))
    then, now = (options._replace(labels=None, split=None) for options in (model.options, request.options))
    if request.starting and not (is_own and then == now):  # a start must not change the problem
        model = model._replace(coding=None, means=None, missing=None, label_column=None, columns=None, classes=())
        return request._replace(model=model)
    return request._replace(model=model._replace(is_own=is_own))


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
