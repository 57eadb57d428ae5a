"""Opening a dataset together with an earlier result, which may say how to read it and which problem it solves."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset, load_dataset
from hyperrefine.formats.reading import Request, as_flags
from hyperrefine.formats.recorded import model_of, reading_again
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
        request = Request(shared.reading, Scanning(shared.memory, source.cluster, watch), model_of(earlier), predicting)
        record = {} if earlier is None else earlier.data
        if not isinstance(recorded := record.get("options", {}), dict):
            raise InputError("the result's data.options must be an object")
        same_file = source.is_recorded_in(record)
        posed, reused = Formulation(), {}
        if same_file and earlier is not None:
            _check_shards(source, record)
            request = request._replace(options=reading_again(shared.reading, record, predicting=predicting))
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


def _check_shards(source: Source, record: Mapping[str, Any]) -> None:
    shards = record.get("shards")
    if isinstance(shards, list) and source.location == record.get("path"):
        present = [shard.path and shard.path.name for shard in source.shards]
        if absent := [entry[0] for entry in shards if isinstance(entry, list) and entry and entry[0] not in present]:
            raise InputError(f"{source.name} lacks shards that the result was made from: {listing(absent)}")
