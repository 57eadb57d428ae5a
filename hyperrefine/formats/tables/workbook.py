"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.layout import Record
from hyperrefine.formats.tables.records import RecordTable
from hyperrefine.formats.tables.table import Table
from hyperrefine.model.labels import listing


def read_workbook(file: IO[bytes], request: Request) -> Table:
    """The sheet that is asked for, or else the only one that holds a table."""
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        names, wanted = workbook.sheet_names, request.options.sheet
        if wanted is not None and wanted not in names:
            raise InputError(f"there is no sheet {wanted}; the sheets are {listing(names)}")
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in ([wanted] if wanted else names)]
        filled = [sheet for sheet in sheets if sheet.height]
        tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
        if len(tables) > 1:
            raise InputError(f"it has several sheets; choose one with --sheet: {listing([s.name for s in tables])}")
        if not tables:
            raise InputError("it is empty")
        rows, above = tables[0].to_python(), (tables[0].start or (0, 0))[0]
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook, and may be damaged or locked ({error})") from None

    def records() -> Iterator[Record]:
        return (Record(number, list(map(_as_text, row))) for number, row in enumerate(rows, above + 1))

    table = RecordTable(records, request)
    if len(filled) > 1:
        table.notes += (f"Read the sheet {tables[0].name}, the only one that holds a table.",)
    return table


def _as_text(cell: Any) -> str:
    """A workbook stores every number as a float, and this text gives the same float back."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
