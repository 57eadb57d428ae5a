"""Telling a file's format from its first bytes. Each reader's library is imported only when it is needed."""

from typing import IO, Any

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.numpy_files import read_features, read_npy, read_npz
from hyperrefine.formats.reading import ARRAY_OPTIONS, COLUMN_OPTIONS, Content, Request
from hyperrefine.formats.source import Source, peek

_HDF5 = b"\x89HDF\r\n\x1a\n"
_NPY = b"\x93NUMPY"
_UNSUPPORTED = {
    b"# Created by Octave": "it is in Octave's text format; save it with save -v7",
    b"\x80": "it looks like a pickle, which is never opened; save the arrays with numpy.savez",
    b"ARROW1": "it is an Arrow or Feather file; save it as Parquet",
    b"\xd0\xcf\x11\xe0": "it is an Excel workbook; save it as CSV",
    b"\x28\xb5\x2f\xfd": "it is compressed with Zstandard; unpack it, or pipe it in through zstdcat",
    b"svm_type ": "it is a LIBSVM model, not data; name the data first and the model after it",
    b"solver_type ": "it is a LIBLINEAR model, not data; name the data first and the model after it",
}
_NOT_FOR_ARRAYS = (*COLUMN_OPTIONS, "header", "index_base")


def read_content(source: Source, request: Request) -> Content:
    with source.reading(request.scanning.memory) as (file, path):
        start, request, refuse = peek(file), request._replace(path=path), request.options.refuse
        if start.startswith(b"PK") and start[2:4] in (b"\x03\x04", b"\x05\x06"):
            refuse(_NOT_FOR_ARRAYS, "an NPZ file")
            return read_npz(file, request)
        if start.startswith(_NPY):
            refuse((*_NOT_FOR_ARRAYS, *ARRAY_OPTIONS, "sample_weight"), "an NPY file")
            return Content(read_features(file, request), None, "one array")
        if _is_hdf5(file):
            from hyperrefine.formats.hdf5 import read_hdf5

            refuse(_NOT_FOR_ARRAYS, "an HDF5 file")
            return read_hdf5(file, request)
        if start.startswith(b"MATLAB 5.0"):
            from hyperrefine.formats.matlab import read_matlab

            refuse(_NOT_FOR_ARRAYS, "a MATLAB file")
            return read_matlab(file, request)
        if _is_parquet(start):
            from hyperrefine.formats.parquet import read_parquet

            refuse((*ARRAY_OPTIONS, "header", "index_base"), "a Parquet file")
            return read_parquet(file, request)
        for signature, advice in _UNSUPPORTED.items():
            if start.startswith(signature):
                raise InputError(advice)
        from hyperrefine.formats.svmlight import is_svmlight, read_svmlight
        from hyperrefine.formats.table import read_table

        if is_svmlight(start, request.options.encoding):
            refuse((*ARRAY_OPTIONS, *COLUMN_OPTIONS, "header", "sample_weight"), "an svmlight file")
            return read_svmlight(file, request)
        refuse((*ARRAY_OPTIONS, "index_base"), "a table")
        return read_table(file, request)


def read_labels(source: Source, encoding: str | None, rows: int) -> NDArray[Any]:
    from hyperrefine.formats.table import read_label_lines

    with source.reading() as (file, _):
        if peek(file).startswith(_NPY):
            return read_npy(file)
        if _is_parquet(peek(file)):
            from hyperrefine.formats.parquet import read_label_column

            return read_label_column(file)
        return read_label_lines(file, encoding, rows)


def _is_hdf5(file: IO[bytes]) -> bool:
    """The signature is at the start, or after a user block whose size is a power of two, 512 or more."""
    offset = 0
    while (found := file.read(len(_HDF5))) and found != _HDF5:
        offset = file.seek(max(2 * offset, 512))
    file.seek(0)
    return found == _HDF5


def _is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable()  # or it is a column's name
