"""Opening a dataset together with an earlier result, which may say how to read it and which problem it solves."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset, load_dataset
from hyperrefine.formats.reading import NO_WEIGHTS, Model, ReadOptions, Request, as_flags
from hyperrefine.formats.result_file import loads
from hyperrefine.formats.source import Source
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import listing
from hyperrefine.model.result import Pairs, Result
from hyperrefine.rows.stored import Scanning


class Opened(NamedTuple):
    dataset: Dataset
    formulation: Formulation
    same_file: bool  # as the earlier result's
    overridden: bool  # the command's own options read it in another way
    remarks: tuple[str, ...]


def read_result(source: Source) -> Result | Pairs:
    if source.path is None and sys.stdin and sys.stdin.isatty():
        raise InputError("name a result file, or pipe a result in")
    with source.open() as file:
        return loads(file.read(), source.name)


def data_and_result(data: str | None, result: str | None, labels: str | None) -> tuple[Source | None, Source]:
    """One file alone may be either. The result is then the one on standard input, or the data the one it records."""
    check_streams(data, result, labels)
    source = None if data is None else Source(data)
    if result is None and source and (source.path is None or _is_result(source)):
        return None, source
    check_streams(data, result or "-", labels)
    return source, Source(result or "-")


def check_streams(*names: str | None) -> None:
    if names.count("-") > 1:
        raise InputError("only one input can come from standard input")


def recorded_source(result: Result | Pairs) -> Source:
    if not isinstance(path := result.data.get("path"), str) or "\0" in path:
        raise InputError("the result does not record a data file; name one before the result")
    return Source(path)


@contextmanager
def opening(
    source: Source, shared: Shared, earlier: Result | Pairs | None, *, quiet: bool, predicting: bool = False
) -> Iterator[Opened]:
    """The data can be scanned until the block ends."""
    with ExitStack() as stack:
        if shared.scheduler is not None:
            from hyperrefine.rows.cluster import connect

            source.cluster = stack.enter_context(connect(shared.scheduler))
        watch = None if quiet else stack.enter_context(counting("scanned blocks"))
        request = Request(shared.reading, Scanning(shared.memory, source.cluster, watch), _model(earlier), predicting)
        record = {} if earlier is None else earlier.data
        if not isinstance(recorded := record.get("options", {}), dict):
            raise InputError("the result's data.options must be an object")
        same_file = source.is_recorded_in(record)
        posed, reused = Formulation(), {}
        if same_file and earlier is not None:
            _check_shards(source, record)
            request = request._replace(options=_reading_again(shared.reading, record, predicting=predicting))
            reused = {key: value for key, value in request.options.given().items() if key not in shared.reading.given()}
        # A result from Python names no file, so its problem goes with it to any.
        if earlier is not None and not predicting and (same_file or "fingerprint" not in record):
            posed = earlier.formulation
        formulation = shared.formulation(posed)
        reused |= {key: value for key, value in formulation.given().items() if key not in shared.posing}
        dataset = load_dataset(source, request)
        overridden = any(dataset.record["options"][key] != recorded.get(key) for key in shared.reading.given())
        remarks = (f"Reusing {as_flags(reused)} from the result.",) if reused else ()
        if earlier is not None and not predicting and posed is not earlier.formulation:
            left = {key: value for key, value in earlier.formulation.given().items() if key not in shared.posing}
            note = f"The result is for another file, so its {as_flags(left)} is not reused."
            dataset = dataset._replace(notes=dataset.notes + (note,) * bool(left))
        yield Opened(dataset, formulation, same_file, overridden, remarks)


def _is_result(source: Source) -> bool:
    if source.shards:
        return False
    with source.open() as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def _model(earlier: Result | Pairs | None) -> Model | None:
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


def _reading_again(given: ReadOptions, record: Mapping[str, Any], *, predicting: bool) -> ReadOptions:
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


def _check_shards(source: Source, record: Mapping[str, Any]) -> None:
    shards = record.get("shards")
    if isinstance(shards, list) and source.location == record.get("path"):
        present = [shard.path and shard.path.name for shard in source.shards]
        if absent := [entry[0] for entry in shards if isinstance(entry, list) and entry and entry[0] not in present]:
            raise InputError(f"{source.name} lacks shards that the result was made from: {listing(absent)}")
