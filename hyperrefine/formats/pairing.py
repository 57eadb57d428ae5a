"""Pairing the rows of a data file with the labels of another: by key if both have keys, or else by position."""

from typing import Any

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Content, GivenLabels, ReadOptions, Request
from hyperrefine.formats.source import Source
from hyperrefine.formats.tables.table import Table


def labelled_content(
    table: Table, request: Request, given: GivenLabels | None, about_labels: dict[str, str]
) -> Content:
    """`about_labels` has the fingerprint of the file that `given` is from."""
    from hyperrefine.formats.tables.content import table_content

    if given is None:
        return table_content(table, request)
    from hyperrefine.formats.tables.label_file import paired

    # Release 0.2.0 paired all labels by position, and its results are for the rows as they were paired then.
    then = request.model.record if request.model and request.model.is_own else {}
    is_by_position = about_labels.items() <= then.items() and "labels_key" not in then
    try:
        pairing = None if is_by_position else paired(given, table)
    except InputError as error:
        raise InputError(f"{error}{_transpose_hint(len(given.values), table.width, request.options)}") from None
    if pairing is None:
        content = table_content(table, request, by_position(given, request.options, table.count, table.width))
        notes = ["The labels were paired with the rows by position, not by their keys."] * bool(given.keys)
    else:
        order, key = pairing
        content = table_content(table, request, given.values[order], key=key)
        content = content._replace(record={**content.record, "labels_key": table.key(key)})
        spare = len(given.values) - len(set(order.tolist()))
        notes = [f"Left out {spare:,} of the labels, whose keys are in no row."] * bool(spare)
    return content._replace(notes=(*content.notes, *given.notes, *notes))


def by_position(given: GivenLabels, options: ReadOptions, count: int, width: int) -> NDArray[Any]:
    if len(given.values) != count:
        cause = f"it has {count:,} rows, but {Source(options.labels or '-').name} has {len(given.values):,} labels"
        raise InputError(cause + _transpose_hint(len(given.values), width, options))
    return given.values


def _transpose_hint(labels: int, width: int, options: ReadOptions) -> str:
    """The columns may include one of names, and the labels a heading."""
    fits = abs(labels - width) <= 1 and not options.transpose
    return "; there is a label for each column, so if the samples are the columns, add --transpose" * fits
