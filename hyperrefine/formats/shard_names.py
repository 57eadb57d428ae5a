"""What the names of shards say: which split each belongs to, and whether one is missing."""

import os
import re
from collections import defaultdict
from pathlib import Path

from hyperrefine.errors import InputError
from hyperrefine.formats.source import USUAL_SPLIT, Source
from hyperrefine.model.labels import listing

# The value of --split that joins every split, as in Hugging Face's `datasets`.
ALL_SPLITS = "all"

# A name such as train-00001-of-00005.parquet, in which a hash may follow the total.
_COUNTED = re.compile(r"(?P<series>.*?)[-_.]?(?P<number>\d+)-of-(?P<total>\d+)")
# Files of these kinds can hold several splits each.
_ARCHIVES = {".npz", ".h5", ".hdf5", ".hdf", ".mat"}


def choose_split(shards: list[Source], wanted: str | None) -> list[Source] | None:
    """The shards of the `wanted` split, or None if the names do not divide the shards into splits."""
    splits = splits_of(shards)
    if wanted is None:
        if len(splits) > 1:
            raise InputError(
                f"the shards belong to several splits; choose one with --split: {listing(list(splits))}, "
                f"or {ALL_SPLITS} to join them"
            )
        return None
    if not splits or (len(splits) == 1 and Path(shards[0].name).suffix in _ARCHIVES):
        return None
    if wanted in splits:
        return splits[wanted]
    if wanted == ALL_SPLITS:
        return shards
    if len(matching := [name for name in splits if wanted.lower() in re.split(r"[\W_]+", name.lower())]) == 1:
        return splits[matching[0]]
    raise InputError(f"there is no split {wanted}; the shards belong to {listing(list(splits))}")


def splits_of(shards: list[Source]) -> dict[str, list[Source]]:
    """The shards of each split that a file's name, or the name of a folder that not all of them share, gives."""
    paths = [Path(shard.name).absolute() for shard in shards]
    root = os.path.commonpath([path.parent for path in paths])
    splits = defaultdict(list)
    for shard, path in zip(shards, paths, strict=True):
        counted = _COUNTED.match(path.name)
        series = counted["series"] if counted else ""
        usual = USUAL_SPLIT.search(path.name) or USUAL_SPLIT.search(str(path.parent.relative_to(root)))
        if name := usual[0].lower() if usual and not USUAL_SPLIT.search(series) else series:
            splits[name].append(shard)
    return dict(splits)


def check_complete(shards: list[Source]) -> None:
    """Names that state how many shards there are must each be there once."""
    series = defaultdict(list)
    for shard in shards:
        if counted := _COUNTED.match(Path(shard.name).name):
            series[Path(shard.name).parent, counted["series"]].append((shard, counted))
    for members in series.values():
        (first, counted), seen = members[0], dict[int, Source]()
        total = int(counted["total"])
        for shard, counted in members:
            if int(counted["total"]) != total or seen.setdefault(int(counted["number"]), shard) is not shard:
                other = seen.get(int(counted["number"]), first)
                raise InputError(f"{other.name} and {shard.name} are shards of two versions of the data; remove one")
        if (count := len(members)) < total:
            raise InputError(
                f"{first.name} is one of {total} shards, but only {count} {'are' if count > 1 else 'is'} there"
            )


def numbering_gaps(shards: list[Source]) -> list[str]:
    """A note of the numbers that are absent from names which differ in one number alone."""
    pieces = [re.split(r"(\d+)", shard.name) for shard in shards]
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
