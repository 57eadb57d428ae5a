"""pandas and Polars frames. Neither library is imported here."""

from typing import Any

import numpy as np

from hyperrefine.formats.tables.cells import of_vectors
from hyperrefine.formats.tables.held import HeldTable
from hyperrefine.formats.tables.table import Column, Fault, Kind, Table
from hyperrefine.model.features import as_matrix, check_form, feature_names
from hyperrefine.model.labels import refuse_masked


def array_table(X: Any) -> Table:
    """An array as a table with no names, whose columns are all measurements."""
    refuse_masked(X, "features")
    table = HeldTable(None, {}, as_matrix(X))
    table.is_frame, table.measurements = True, range(table.width)
    return table


def frame_table(frame: Any) -> Table:
    check_form(frame.shape, np.dtype(np.float64))
    is_pandas, dtypes = hasattr(type(frame), "iloc"), list(frame.dtypes)
    names = feature_names(frame)
    if names is None and any(isinstance(name, str) for name in frame.columns):
        names = list(map(str, frame.columns))
    if all(isinstance(d, np.dtype) and d.kind in "iuf" if is_pandas else d.is_float() for d in set(dtypes)):
        table = HeldTable(names, {}, frame.to_numpy())  # often with no copy
    else:
        series = [column for _, column in frame.items()] if is_pandas else frame.get_columns()
        table = HeldTable(names, dict(enumerate(map(_from_pandas if is_pandas else _from_polars, series))), None)
    table.is_frame, table.count = True, len(frame)
    declared = {dtype for dtype in set(dtypes) if str(dtype).startswith(("category", "Categorical", "Enum"))}
    table.categories = {j for j, dtype in enumerate(dtypes) if dtype in declared} if declared else ()
    floats = {dtype for dtype in set(dtypes) if str(dtype).lower().startswith("float")}
    table.measurements = {j for j, dtype in enumerate(dtypes) if dtype in floats}
    return table


def _from_pandas(series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return Column(Kind.NUMBERS, series.to_numpy())
    if series.dtype.kind in "biuf":
        return Column(Kind.NUMBERS, series.to_numpy(np.float64, na_value=np.nan))
    return _from_objects([None if gap else cell for cell, gap in zip(series.tolist(), series.isna(), strict=True)])


def _from_polars(series: Any) -> Column:
    if series.dtype.is_float() or series.dtype.is_integer():
        return Column(Kind.NUMBERS, series.to_numpy())
    return _from_objects(series.to_list())


def _from_objects(cells: list[Any]) -> Column:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {list, tuple, np.ndarray}:
        try:
            return of_vectors([None if cell is None else np.asarray(cell, np.float64).ravel() for cell in cells])
        except (ValueError, TypeError):
            return Column(Kind.OTHER, np.empty(0), fault=Fault("holds lists of something other than numbers"))
    if odd := sorted(kind.__name__ for kind in kinds & {dict, set, bytes, complex, list, tuple, np.ndarray}):
        return Column(Kind.OTHER, np.empty(0), fault=Fault(f"holds {odd[0]} values, not numbers or text"))
    return Column.of_text(cells if kinds == {str} else (None if cell is None else str(cell) for cell in cells))
