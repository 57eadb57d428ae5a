"""From a data file to a problem, with a record of how it was read."""

import codecs
import hashlib
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from numpy.typing import NDArray

from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.files import explaining
from hyperrefine.formats.numpy_files import read_npy, read_npz
from hyperrefine.formats.reading import ARRAY_OPTIONS, TABLE_OPTIONS, Content, ReadOptions
from hyperrefine.labels import Labels, as_labels, recognise
from hyperrefine.problem import Problem

_HDF5 = b"\x89HDF\r\n\x1a\n"
_HDF5_OFFSETS = (0, 512, 1024, 2048, 4096)  # a user block, such as MATLAB's, may come before the signature
_NPY = b"\x93NUMPY"
_UNSUPPORTED = {
    b"PAR1": "it is a Parquet file; save it as CSV or NPZ",
    b"MATLAB 5.0": "it is a MATLAB file older than v7.3; save it with save -v7.3",
    b"\x80": "it looks like a pickle, which is never opened; save the arrays with numpy.savez",
}


class Source:
    """A file named on the command line. "-" is standard input."""

    def __init__(self, name: str) -> None:
        self.name = "standard input" if name == "-" else name
        self.path = None if name == "-" else Path(name)

    @cached_property
    def location(self) -> str | None:
        """Where the file can be found again, which a pipe cannot."""
        return str(self.path.resolve()) if self.path and self.path.is_file() else None

    @cached_property
    def fingerprint(self) -> str:
        with self.open() as file:
            return "sha256:" + hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()

    @cached_property
    def _streamed(self) -> bytes:
        if self.path:
            return self.path.read_bytes()
        return sys.stdin.buffer.read() if sys.stdin else b""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            explaining("read", self.name),
            Path(self.location).open("rb") if self.location else io.BytesIO(self._streamed) as file,
        ):
            yield file


class Dataset(NamedTuple):
    problem: Problem
    record: dict[str, Any]  # the "data" of a result
    summary: str
    notes: tuple[str, ...]


def load_dataset(source: Source, options: ReadOptions, earlier: Labels | None = None) -> Dataset:
    """Read and check a file. Without `options.classes`, an `earlier` result's are used if the data has them."""
    if options.encoding is not None:
        _check_encoding(options.encoding)
    for one, other in (("columns", "drop"), ("label", "labels"), ("y_key", "labels")):
        if {one, other} <= options.given().keys():
            raise InputError(f"give --{one.replace('_', '-')} or --{other}, not both")
    with _reading(source) as file:
        content = _read_content(file, options)
    fingerprints, y = {"fingerprint": source.fingerprint}, content.y
    if options.labels is not None:
        label_source = Source(options.labels)
        with _reading(label_source) as file:
            y = _read_labels(file, options, len(content.X))
        fingerprints["labels_fingerprint"] = label_source.fingerprint
        options = options._replace(labels=label_source.location or "-")
    with _naming(source):
        if y is None:
            raise InputError("it holds one array; give the labels with --labels FILE")
        y = as_labels(y)
        problem = Problem.from_arrays(content.X, y, options.classes or recognise(y, earlier))

    record = {
        "path": source.location,
        **fingerprints,
        "options": options.given(),
        "found_in": content.source,
        "shape": list(problem.input_shape),
        "feature_names": content.feature_names,
    }
    return Dataset(problem, record, _summary(source, content, problem), content.notes)


def _read_content(file: IO[bytes], options: ReadOptions) -> Content:
    start = _peek(file)
    if start.startswith(b"PK") and start[2:4] in (b"\x03\x04", b"\x05\x06"):
        options.refuse(TABLE_OPTIONS, "an NPZ file")
        return read_npz(file, options)
    if start.startswith(_NPY):
        options.refuse(TABLE_OPTIONS + ARRAY_OPTIONS, "an NPY file")
        return Content(read_npy(file), None, "one array")
    if any(start.startswith(_HDF5, offset) for offset in _HDF5_OFFSETS):
        from hyperrefine.formats.hdf5 import read_hdf5  # h5py is slow to import

        options.refuse(TABLE_OPTIONS, "an HDF5 file")
        return read_hdf5(file, options)
    for signature, advice in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError(advice)
    from hyperrefine.formats.table import read_table

    options.refuse(ARRAY_OPTIONS, "a table")
    return read_table(file, options)


def _read_labels(file: IO[bytes], options: ReadOptions, rows: int) -> NDArray[Any]:
    from hyperrefine.formats.table import read_label_lines

    return read_npy(file) if _peek(file).startswith(_NPY) else read_label_lines(file, options, rows)


@contextmanager
def _reading(source: Source) -> Iterator[IO[bytes]]:
    """The file's bytes, unzipped if it is gzip."""
    with source.open() as file, _naming(source):
        try:
            if _peek(file).startswith(b"\x1f\x8b"):
                import gzip

                with gzip.GzipFile(fileobj=file, filename="") as unzipped:
                    yield cast(IO[bytes], unzipped)
            else:
                yield file
        except (EOFError, zlib.error) as error:
            raise InputError(f"it is cut short or damaged ({error})") from None
        except MemoryError:
            raise InputError("it holds, or says that it holds, more than fits in memory") from None


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        cause = error.for_command_line if isinstance(error, OptionError) else error
        raise InputError(f"{source.name}: {cause}") from None


def _peek(file: IO[bytes]) -> bytes:
    start = file.read(_HDF5_OFFSETS[-1] + len(_HDF5))
    file.seek(0)
    return start


def _check_encoding(name: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=codecs.lookup(name).name)
    except LookupError:
        raise InputError(f"there is no text encoding named {name}") from None


def _summary(source: Source, content: Content, problem: Problem) -> str:
    (used, width), total = problem.rows.shape, problem.input_shape[0]
    positives = int((problem.y > 0).sum())
    return (
        f"Read {source.name} ({content.source}): {used:,}{f' of {total:,}' if used < total else ''} rows, "
        f"{width:,} feature{'s' * (width > 1)}; negative {problem.labels.negative!r} ({used - positives:,}), "
        f"positive {problem.labels.positive!r} ({positives:,})."
    )
