"""Several files as one dataset."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.in_place import InPlace
from hyperrefine.formats.readers import read_content, read_labels
from hyperrefine.formats.reading import Content, GivenLabels, Request
from hyperrefine.formats.shard_names import check_complete, choose_split, numbering_gaps
from hyperrefine.formats.source import Source
from hyperrefine.formats.tables.table import Table, in_blocks, joined_blocks
from hyperrefine.model.labels import as_labels, listing
from hyperrefine.model.stored_labels import checked_labels
from hyperrefine.rows.column import StoredColumn


def read_shards(shards: list[Source], request: Request) -> tuple[Content | Table, list[int]]:
    """Their rows in order, and how many each gives. A shard of another split gives none."""
    if (chosen := choose_split(shards, request.options.split)) is None:
        chosen = shards
    else:
        request = request._replace(options=request.options._replace(split=None))
    check_complete(chosen)
    notes, request = numbering_gaps(chosen), request._replace(is_shard=True)
    tables, contents = dict[Source, Table](), dict[Source, Content]()
    for shard in chosen:
        try:
            if isinstance(found := read_content(shard, request), Table):
                tables[shard] = found
                continue
            with shard.naming():
                contents[shard] = found = found._replace(X=as_blocks(found.X, request))
                _check_alike(found, *next(iter(contents.items())))
        except NoRowsError:
            notes.append(f"Left out {shard.name}, which has no rows.")
    if not contents and not tables:
        raise InputError(f"{chosen[0].name} has no rows, and nor has any other shard")
    if contents and tables:
        raise InputError(f"{next(iter(tables)).name} holds a table, but {next(iter(contents)).name} holds arrays")
    counts = {shard: table.count for shard, table in tables.items()} | {s: c.X.shape[0] for s, c in contents.items()}
    whole: Content | Table
    if tables:
        from hyperrefine.formats.tables.joined import Joined

        whole = Joined({shard.name: table for shard, table in tables.items()}, request.scanning.block_bytes)
        whole.notes += tuple(notes)
    else:
        whole = _joined_arrays(contents, notes)
    return whole, [counts.get(shard, 0) for shard in shards]


def _joined_arrays(contents: dict[Source, Content], notes: list[str]) -> Content:
    filled, parts = list(contents), list(contents.values())
    first, counts = parts[0], [part.X.shape[0] for part in parts]
    whole = first._replace(
        X=joined_blocks([part.X for part in parts]),
        notes=(*dict.fromkeys(note for part in parts for note in part.notes), *notes),
        linked=tuple(path for part in parts for path in part.linked),
    )
    if first.y is not None:
        whole = whole._replace(y=_joined_labels(filled, [part.y for part in parts], counts))
    if first.weights is not None:
        weights = [_flat(part.weights) for part in parts if part.weights is not None]
        whole = whole._replace(weights=_joined(filled, weights, counts, "weights"))
    return whole


def read_label_shards(shards: list[Source], request: Request, counts: list[int]) -> GivenLabels:
    """One file of labels for each shard of features."""
    if len(shards) != len(counts):
        raise InputError(f"there are {len(counts)} files of features but {len(shards)} of labels")
    shards, counts = [shard for shard, count in zip(shards, counts, strict=True) if count], list(filter(None, counts))
    parts = [
        read_labels(shard, request._replace(is_shard=True), count) for shard, count in zip(shards, counts, strict=True)
    ]
    return GivenLabels(
        _joined_labels(shards, [part.values for part in parts], counts),
        [key for part in parts for key in part.keys or ()] if all(part.keys for part in parts) else None,
        parts[0].key_name,
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def as_blocks(X: Any, request: Request) -> InPlace:
    if not isinstance(X, InPlace | np.ndarray):
        raise InputError(
            "sparse data is read from one file and scanned on one machine, so it takes no shards or --scheduler"
        )
    return in_blocks(X, request.scanning.block_bytes)


def without_partitions(shards: list[Source], request: Request) -> Request:
    """Folders named column=value hold a column that is in none of the files, so the user must leave it out."""
    folders = {part for shard in shards if shard.path for part in shard.path.parts[:-1] if "=" in part}
    values = Counter(part.partition("=")[0] for part in folders)
    keys, options = {key for key, count in values.items() if count > 1}, request.options
    if (unread := sorted(keys.difference(options.drop or ()))) and not options.columns:
        raise InputError(
            f"the shards' folder names hold the column {unread[0]}, which is not read; "
            f"save it within the files, or leave it out with --drop {unread[0]}"
        )
    return request._replace(options=options._replace(drop=[n for n in options.drop or () if n not in keys] or None))


def _check_alike(content: Content, shard: Source, first: Content) -> None:
    name, own, other = shard.name, content.feature_names, first.feature_names
    if content.X.shape[1] != first.X.shape[1]:
        raise InputError(f"it has {content.X.shape[1]:,} features, but {name} has {first.X.shape[1]:,}")
    if own != other:
        raise InputError(
            f"its columns are {listing(own or ['unnamed'])}, but those of {name} are {listing(other or ['unnamed'])}"
        )
    if content.source != first.source:
        raise InputError(f"it gives {content.source}, but {name} gives {first.source}")
    for what, one, two in (("labels", content.y, first.y), ("sample weights", content.weights, first.weights)):
        if (one is None) != (two is None):
            raise InputError(f"only one of it and {name} has {what}")


def _joined_labels(shards: list[Source], parts: list[Any], counts: list[int]) -> NDArray[Any]:
    for position, shard in enumerate(shards):
        with shard.naming():
            parts[position] = checked_labels(parts[position])
            if (parts[position].dtype.kind in "SU") != (parts[0].dtype.kind in "SU"):
                raise InputError(f"of its labels and those of {shards[0].name}, some are numbers and some are text")
    if {"S", "U"} <= {part.dtype.kind for part in parts}:  # NumPy would take the bytes for ASCII
        parts = list(map(as_labels, parts))
    return _joined(shards, parts, counts, "labels")


def _flat(weights: Any) -> Any:
    return weights if isinstance(weights, StoredColumn) else weights.ravel()


def _joined(shards: list[Source], parts: list[NDArray[Any]], counts: list[int], what: str) -> NDArray[Any]:
    for shard, part, count in zip(shards, parts, counts, strict=True):
        if len(part) != count:
            raise InputError(f"{shard.name}: there are {count:,} rows of features but {len(part):,} {what}")
    return StoredColumn.joined(parts)
