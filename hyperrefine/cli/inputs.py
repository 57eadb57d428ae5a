"""Opening a dataset together with an earlier result, which may say how to read it and which problem it solves."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from hyperrefine.api.provenance import CHANGED, Matched, Origin, has_same_labels, labels_of, match, origin_of
from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset, load_dataset
from hyperrefine.formats.diagnosis_file import NO_MODEL
from hyperrefine.formats.reading import ReadOptions, Request, as_flags
from hyperrefine.formats.recorded import model_of, reading_again
from hyperrefine.formats.result_file import loads
from hyperrefine.formats.source import Source
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import listing
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics import kernels
from hyperrefine.rows.stored import Scanning


class StaleLabelsError(InputError):
    """A data file has changed, so the labels that an earlier result records for it may belong to other rows."""


# A command on dense data of up to this many entries should be done before a compiler could have started.
SMALL_ENTRIES = 2**21


class Opened(NamedTuple):
    dataset: Dataset
    formulation: Formulation
    origin: Origin  # what the file is to the earlier result
    is_reread: bool  # the command's own options read it in another way than that result's did
    remarks: tuple[str, ...]

    def match(self, earlier: Result, problem: Problem) -> Matched:
        return match(earlier, self.dataset.record, labels_of(problem), self.origin, is_reread=self.is_reread)

    def match_each(self, model: Pairs) -> list[Matched]:
        results = (replace(result, data=model.data) for result in model.pairs)
        return [match(result, self.dataset.record, None, self.origin, is_reread=self.is_reread) for result in results]


def read_result(source: Source, shared: Shared) -> Result | Pairs:
    if isinstance(saved := read_saved(source, shared), Diagnosis):
        raise InputError(f"{source.name}: {NO_MODEL}")
    return saved


def read_saved(source: Source, shared: Shared) -> Result | Pairs | Diagnosis:
    return loads(result_bytes(source), source.name, intercept=shared.posing.get("intercept", True))


def result_bytes(source: Source) -> bytes:
    if source.path is None and sys.stdin and sys.stdin.isatty():
        raise InputError("name a result file, or pipe a result in")
    with source.open() as file:
        return file.read()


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
    source: Source,
    shared: Shared,
    earlier: Result | Pairs | None,
    *,
    quiet: bool,
    predicting: bool = False,
    starting: bool = False,
    posing: bool = True,
) -> Iterator[Opened]:
    """The data can be scanned until the block ends. A command that is not `posing` a problem reuses none."""
    posing = posing and not predicting
    with ExitStack() as stack:
        if quiet:
            stack.enter_context(kernels.unannounced())
        if shared.scheduler is not None:
            from hyperrefine.rows.cluster import connect

            source.cluster = stack.enter_context(connect(shared.scheduler))
        watch = None if quiet else stack.enter_context(counting("scanned blocks"))
        request = Request(shared.reading, Scanning(shared.memory, source.cluster, watch), model_of(earlier), predicting)
        request = request._replace(starting=starting)
        record = {} if earlier is None else earlier.data
        if not isinstance(recorded := record.get("options", {}), dict):
            raise InputError("the result's data.options must be an object")
        origin = origin_of(source, record)
        posed, reused, withheld = Formulation(joint=earlier is not None and earlier.formulation.joint), {}, {}
        if origin is not Origin.OTHER:
            _check_shards(source, record)
            withheld = _withheld(shared.reading, record, origin, predicting=predicting)
            if "labels" in withheld and not predicting:
                raise StaleLabelsError(f"{source.name}: {CHANGED}, so its labels are not reused; give --labels")
            kept = {**record, "options": {key: value for key, value in recorded.items() if key not in withheld}}
            request = request._replace(options=reading_again(shared.reading, kept, predicting=predicting))
            reused = {key: value for key, value in request.options.given().items() if key not in shared.reading.given()}
        # A result from Python names no file, so its problem goes with it to any.
        if earlier is not None and posing and (origin is not Origin.OTHER or "fingerprint" not in record):
            posed = earlier.formulation
        formulation = shared.formulation(posed)
        reused |= {key: value for key, value in formulation.given().items() if key not in shared.posing}
        dataset = load_dataset(source, request)
        if not dataset.rows.is_sparse and math.prod(dataset.rows.shape) <= SMALL_ENTRIES:
            stack.enter_context(kernels.reluctantly())
        is_reread = any(dataset.description["options"][key] != recorded.get(key) for key in shared.reading.given())
        remarks = (f"Reusing {as_flags(reused)} from the result.",) if reused else ()
        if earlier is not None and posing and posed is not earlier.formulation:
            left = {
                key: value for key, value in earlier.formulation.given().items() if key not in (*shared.posing, "joint")
            }
            note = f"The result is for another file, so its {as_flags(left)} is not reused."
            dataset = dataset._replace(notes=dataset.notes + (note,) * bool(left))
        if withheld and origin is Origin.CHANGED:
            note = f"The data has changed since the result was written, so its {as_flags(withheld)} is not reused."
            dataset = dataset._replace(notes=(*dataset.notes, note))
        yield Opened(dataset, formulation, origin, is_reread, remarks)


def _withheld(given: ReadOptions, record: Mapping[str, Any], origin: Origin, *, predicting: bool) -> dict[str, Any]:
    """The recorded labels and filter that do not apply. They are for the very rows that the result was made from."""
    options = given.completed_by(record.get("options") or {})
    is_stale = {"classes": predicting or origin is Origin.CHANGED, "labels": origin is Origin.CHANGED}
    if predicting and options.labels and not given.labels and not is_stale["labels"]:
        is_stale["labels"] = not has_same_labels(options.labels, record)
    return {key: value for key, value in options.given().items() if is_stale.get(key) and key not in given.given()}


def _is_result(source: Source) -> bool:
    if source.shards:
        return False
    with source.open() as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n[").startswith(b"{")


def _check_shards(source: Source, record: Mapping[str, Any]) -> None:
    shards = record.get("shards")
    if isinstance(shards, list) and source.location == record.get("path"):
        present = [shard.path and shard.path.name for shard in source.shards]
        if absent := [entry[0] for entry in shards if isinstance(entry, list) and entry and entry[0] not in present]:
            raise InputError(f"{source.name} lacks shards that the result was made from: {listing(absent)}")
