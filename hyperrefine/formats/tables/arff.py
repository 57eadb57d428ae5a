"""Weka's ARFF."""

import io
import re
from typing import IO

import numpy as np

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.tables.held import HeldTable
from hyperrefine.formats.tables.table import Column, Kind, Table
from hyperrefine.formats.text import as_text


def read_arff(file: IO[bytes], encoding: str | None) -> Table:
    from scipy.io import arff

    with as_text(file, encoding) as text:
        content = text.read()
    if re.search(r"^\s*\{", content, re.MULTILINE):
        raise InputError("it is sparse ARFF, which is not read; save it as dense ARFF or as svmlight")
    # SciPy takes Weka's single quotes for quotes only if the first row has some.
    head, *data = re.split(r"(?im)^(?=@data)", content, maxsplit=1)
    content = head + "".join(part if '"' in part else part.replace("'", '"') for part in data)
    # SciPy holds levels as ASCII, so other characters travel as escapes. Numbers and keywords have none.
    content = re.sub(r"[^\0-\x7f]|~", lambda found: f"~{ord(found[0]):06x}", content)
    try:
        rows, about = arff.loadarff(io.StringIO(content))
    except (arff.ArffError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        raise InputError(f"it cannot be read as ARFF ({_restored(str(error)) or 'it has no @data section'})") from None
    if not len(rows):
        raise NoRowsError("it has no rows")
    columns = [
        Column(Kind.NUMBERS, rows[name])
        if rows[name].dtype.kind == "f"
        else Column.of_text(cell.strip("'") for cell in rows[name].astype(np.str_).tolist())
        for name in about.names()
    ]
    columns = [c.renamed(map(_restored, c.levels)) if c.kind is Kind.TEXT else c for c in columns]
    table = HeldTable([_restored(name.strip("'\"")) for name in about.names()], dict(enumerate(columns)), None)
    table.is_text, table.categories = True, {j for j, kind in enumerate(about.types()) if kind == "nominal"}
    return table


def _restored(text: str) -> str:
    return re.sub(r"~([0-9a-f]{6})", lambda found: chr(int(found[1], 16)), text)
