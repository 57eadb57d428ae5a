"""Several files as one dataset."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.features import check_form
from hyperrefine.formats.in_place import InPlace
from hyperrefine.formats.readers import read_content, read_labels
from hyperrefine.formats.reading import Content, Request
from hyperrefine.formats.source import Source
from hyperrefine.labels import as_labels, listing
from hyperrefine.rows.block import Held


def read_shards(shards: list[Source], request: Request) -> tuple[Content, list[int]]:
    """Their rows in order, and how many each has."""
    gaps = _numbering_gaps(shards)
    first = read_content(shards[0], request := request._replace(is_shard=True))
    if first.label_column:  # one shard may hold one class, and so not show which column has the labels
        request = request._replace(options=request.options._replace(label=first.label_column))
    contents = [first, *(read_content(shard, request) for shard in shards[1:])]
    parts = []
    for shard, content in zip(shards, contents, strict=True):
        with shard.naming():
            parts.append(in_blocks(content.X, request))
            _check_alike(content, parts[-1], first, parts[0], shards[0].name)
    counts = [part.shape[0] for part in parts]
    blocks = [block for part in parts for block in part.blocks]
    X = InPlace(blocks, (sum(counts), parts[0].shape[1]), np.result_type(*(part.dtype for part in parts)))
    y = None if first.y is None else _joined_labels(shards, [content.y for content in contents], counts)
    weights = (
        None
        if first.weights is None
        else _joined(shards, [np.ravel(c.weights) for c in contents if c.weights is not None], counts, "weights")
    )
    notes = (*dict.fromkeys(note for content in contents for note in content.notes), *gaps)
    return first._replace(X=X, y=y, weights=weights, notes=notes), counts


def read_label_shards(shards: list[Source], encoding: str | None, counts: list[int]) -> NDArray[Any]:
    """One file of labels for each shard of features."""
    if len(shards) != len(counts):
        raise InputError(f"there are {len(counts)} files of features but {len(shards)} of labels")
    return _joined_labels(shards, [read_labels(s, encoding, n) for s, n in zip(shards, counts, strict=True)], counts)


def in_blocks(X: Any, request: Request) -> InPlace:
    if isinstance(X, InPlace):
        return X
    if not isinstance(X, np.ndarray):
        raise InputError("sparse data is read from one file, on one machine; join the shards, and give no --scheduler")
    check_form(X.shape, X.dtype)
    return InPlace.cut(X.shape, X.dtype, request.scanning.block_bytes, lambda rows: Held(X[rows]))


def _check_alike(content: Content, X: InPlace, first: Content, first_X: InPlace, name: str) -> None:
    if X.shape[1] != first_X.shape[1]:
        raise InputError(f"it has {X.shape[1]:,} features, but {name} has {first_X.shape[1]:,}")
    own, other = (part.feature_names or part.list_columns for part in (content, first))
    if own != other:
        raise InputError(
            f"its columns are {listing(own or ['unnamed'])}, but those of {name} are {listing(other or ['unnamed'])}"
        )
    for what, one, two in (("labels", content.y, first.y), ("sample weights", content.weights, first.weights)):
        if (one is None) != (two is None):
            raise InputError(f"only one of it and {name} has {what}")


def _joined_labels(shards: list[Source], parts: list[Any], counts: list[int]) -> NDArray[Any]:
    for position, shard in enumerate(shards):
        with shard.naming():
            parts[position] = as_labels(parts[position])
            if (parts[position].dtype.kind == "U") != (parts[0].dtype.kind == "U"):
                raise InputError(f"of its labels and those of {shards[0].name}, some are numbers and some are text")
    return _joined(shards, parts, counts, "labels")


def _joined(shards: list[Source], parts: list[NDArray[Any]], counts: list[int], what: str) -> NDArray[Any]:
    for shard, part, count in zip(shards, parts, counts, strict=True):
        if len(part) != count:
            raise InputError(f"{shard.name}: there are {count:,} rows of features but {len(part):,} {what}")
    return np.concatenate(parts)


def _numbering_gaps(shards: list[Source]) -> list[str]:
    """Names that differ in one number alone show whether a shard is missing."""
    pieces = [re.split(r"(\d+)", shard.name) for shard in shards]
    if (total := re.search(r"\d-of-(\d+)\D*$", shards[0].name)) and len(shards) < int(total[1]):
        raise InputError(f"{shards[0].name} is one of {int(total[1])} shards, but only {len(shards)} are there")
    varying = [k for k, column in enumerate(zip(*pieces, strict=False)) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0 or len(set(map(len, pieces))) > 1:
        return []
    numbers = [int(piece[varying[0]]) for piece in pieces]
    if numbers[-1] - numbers[0] >= 2 * len(numbers):  # too sparse to be a count
        return []
    absent = sorted(set(range(numbers[0], numbers[-1])) - set(numbers))
    return (
        [f"The shards are numbered {numbers[0]} to {numbers[-1]}, and there is none numbered {listing(absent)}."]
        if absent
        else []
    )
