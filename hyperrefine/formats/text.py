"""Bytes as text."""

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from hyperrefine.errors import InputError


@contextmanager
def as_text(file: IO[bytes], encoding: str | None) -> Iterator[IO[str]]:
    try:
        yield io.TextIOWrapper(file, encoding=encoding or "utf-8-sig")
    except UnicodeError:
        raise InputError(
            f"it is not {encoding or 'UTF-8'} text, nor NPZ, NPY, HDF5 or Parquet; "
            "if it is a table, name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except csv.Error as error:
        raise InputError(f"it cannot be read as a table ({error}); look for a quote that is never closed") from None


def check_encoding(name: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=codecs.lookup(name).name)
    except LookupError:
        raise InputError(f"there is no text encoding named {name}") from None
