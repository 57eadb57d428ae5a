"""Telling a file's format from its first bytes. Each reader's library is imported only when it is needed."""

import re
from typing import IO

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import InPlace
from hyperrefine.formats.numpy_files import read_column, read_features, read_npz
from hyperrefine.formats.reading import ARRAY_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, Content, GivenLabels, Request
from hyperrefine.formats.source import Source, peek
from hyperrefine.formats.tables.table import Table
from hyperrefine.model.labels import as_labels
from hyperrefine.model.stored_labels import checked_labels

_HDF5 = b"\x89HDF\r\n\x1a\n"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_NPY = b"\x93NUMPY"
_UNSUPPORTED = {
    b"# Created by Octave": "it is in Octave's text format; save it with save -v7",
    b"\x80": "it looks like a pickle, which is never opened; save the arrays with numpy.savez",
    b"ARROW1": "it is an Arrow or Feather file; save it as Parquet",
    b"\x28\xb5\x2f\xfd": "it is compressed with Zstandard; unpack it, or pipe it in through zstdcat",
    b"svm_type ": "it is a LIBSVM model, not data; name the data first and the model after it",
    b"solver_type ": "it is a LIBLINEAR model, not data; name the data first and the model after it",
}
_NOT_FOR_ARRAYS = (*TABLE_OPTIONS, *TEXT_OPTIONS, "sheet", "index_base")
_NOT_FOR_TABLES = (*ARRAY_OPTIONS, "index_base")


def read_content(source: Source, request: Request) -> Content | Table:
    with source.reading(request.scanning.memory) as (file, path):
        found = _read(file, request._replace(path=path))
        if not request.options.transpose:
            return found
        if isinstance(found, Table):
            from hyperrefine.formats.tables.held import Transposed

            return Transposed(found)
        if isinstance(found.X, InPlace) or found.X.ndim != 2 or found.index_base is not None:
            raise InputError("--transpose applies only to a table, or to one matrix that is small enough for --memory")
        return found._replace(X=found.X.T, feature_names=None)


def _read(file: IO[bytes], request: Request) -> Content | Table:
    start, refuse = peek(file), request.options.refuse
    if _is_workbook(file):
        from hyperrefine.formats.tables.workbook import read_workbook

        refuse((*_NOT_FOR_TABLES, "separator"), "a workbook")
        return read_workbook(file, request)
    if start.startswith(_ZIP):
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
        from hyperrefine.formats.tables.parquet import ParquetTable

        refuse((*_NOT_FOR_TABLES, *TEXT_OPTIONS, "sheet"), "a Parquet file")
        return ParquetTable(file, request)
    for signature, advice in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError(advice)
    if re.match(rb"(\xef\xbb\xbf)?(\s|%[^\n]*\n)*@relation\s", start, re.IGNORECASE):
        from hyperrefine.formats.tables.arff import read_arff

        refuse((*_NOT_FOR_TABLES, *TEXT_OPTIONS, "sheet"), "an ARFF file")
        return read_arff(file, request.options.encoding)
    from hyperrefine.formats.svmlight import is_svmlight, read_svmlight

    if request.options.separator is None and is_svmlight(start, request.options.encoding):
        refuse((*ARRAY_OPTIONS, *TABLE_OPTIONS, *TEXT_OPTIONS, "sheet", "sample_weight"), "an svmlight file")
        return read_svmlight(file, request)
    from hyperrefine.formats.tables.delimited import DelimitedTable

    refuse((*_NOT_FOR_TABLES, "sheet"), "a text table")
    return DelimitedTable(file, request)


def read_labels(source: Source, request: Request, rows: int) -> GivenLabels:
    """The labels for so many `rows`, from a file of their own."""
    with source.reading() as (file, path):
        if peek(file).startswith(_NPY):
            return GivenLabels(checked_labels(read_column(file, request._replace(path=path))))
        from hyperrefine.formats.tables.label_file import LabelLines, labels_in

        is_binary = _is_parquet(peek(file)) or _is_workbook(file)
        table = _read(file, Request()) if is_binary else LabelLines(file, request.options.encoding, rows)
        assert isinstance(table, Table)
        given = labels_in(table, request)
        return given._replace(values=as_labels(given.values))


def _is_workbook(file: IO[bytes]) -> bool:
    """Excel's old format has a signature of its own. The others are zip files, as NPZ is, with telling members."""
    if not (start := peek(file)).startswith(_ZIP):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]
    is_office = first_member.startswith((b"[Content_Types]", b"_rels/", b"docProps/", b"xl/"))
    return is_office or b"opendocument.spreadsheet" in start[:128]


def _is_hdf5(file: IO[bytes]) -> bool:
    """The signature is at the start, or after a user block whose size is a power of two, 512 or more."""
    offset = 0
    while (found := file.read(len(_HDF5))) and found != _HDF5:
        offset = file.seek(max(2 * offset, 512))
    file.seek(0)
    return found == _HDF5


def _is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable()  # or it is a column's name
