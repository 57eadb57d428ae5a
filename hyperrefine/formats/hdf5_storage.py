"""Whether an HDF5 array is all there. HDF5 gives a fill value for whatever is not, which must not pass for data."""

import math
import os
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any

import h5py
from h5py import h5s

from hyperrefine.errors import InputError


def holding_files(dataset: Any, part: Any = None, outer: tuple[Any, ...] = ()) -> list[str]:
    """The files that hold an array, once they are known to hold all of it.

    `part` is the selection that is needed, if not the whole, and `outer` are the virtual datasets that need it.
    """
    name = f"the array {dataset.name.strip('/')}" + (f" in {dataset.file.filename}" if outer else "")
    if dataset in outer:
        raise InputError(f"{name} is a virtual dataset that is made up of itself")
    if dataset.is_virtual:
        return [dataset.file.filename, *_virtual_sources(dataset, name, (*outer, dataset))]
    if dataset.external:
        return [dataset.file.filename, *_raw_files(dataset, name)]
    if dataset.size and not _is_written(dataset, part):
        raise InputError(f"{name} has shape {dataset.shape}, but not all of it was ever written")
    return [dataset.file.filename]


def _is_written(dataset: Any, part: Any) -> bool:
    if not dataset.chunks:
        return bool(dataset.id.get_storage_size())
    corners = [range(0, length, step) for length, step in zip(dataset.shape, dataset.chunks, strict=True)]
    if dataset.id.get_num_chunks() >= math.prod(map(len, corners)):
        return True
    if part is None:
        return False
    needed = [
        range(low - low % step, high + 1, step)
        for low, high, step in zip(*part.get_select_bounds(), dataset.chunks, strict=True)
    ]
    return all(dataset.id.get_chunk_info_by_coord(corner).size for corner in product(*needed))


def _raw_files(dataset: Any, name: str) -> Iterator[str]:
    folder, remaining = Path(os.fsdecode(dataset.id.get_access_plist().get_efile_prefix())), dataset.nbytes
    for file_name, offset, size in dataset.external:
        if not (size := min(size, remaining)):
            continue
        path, remaining = folder / file_name, remaining - size
        if not path.is_file():
            raise InputError(f"{name} is stored in {path.absolute()}, which is missing")
        if (present := path.stat().st_size) < offset + size:
            raise InputError(f"{name} is stored in {path}, which is cut short: {present:,} of {offset + size:,} bytes")
        yield str(path)


def _virtual_sources(dataset: Any, name: str, outer: tuple[Any, ...]) -> Iterator[str]:
    covered = h5s.create_simple(dataset.shape)
    covered.select_none()
    for target, file_name, source_name, selection in dataset.virtual_sources():
        if not (count := _selected(target, dataset.shape).get_select_npoints()):
            continue
        path = _find(dataset, file_name)
        with h5py.File(path, "r") if path else nullcontext(dataset.file if file_name == "." else {}) as holder:
            if not isinstance(source := holder.get(source_name), h5py.Dataset):
                raise InputError(f"{name} is made up of {source_name} in {file_name}, which is missing")
            part = _selected(selection, source.shape)
            if part.get_select_npoints() < count:
                raise InputError(f"{name} needs more of {source_name} in {file_name} than was ever written")
            yield from holding_files(source, part, outer)
        _add(covered, target, dataset.shape)
    if covered.get_select_npoints() < dataset.size:
        raise InputError(f"{name} is a virtual dataset, and part of it has no source, so it was never written")


def _find(dataset: Any, file_name: str) -> Path | None:
    """A virtual dataset's source file, looked for in the order in which HDF5 looks."""
    path = Path(file_name)
    prefixes = os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix()).split(os.pathsep)
    folders = [*filter(None, prefixes), str(Path(dataset.file.filename).parent), "."]
    places = [Path(folder, path.name if path.is_absolute() else path) for folder in folders]
    return next((place for place in [path] * path.is_absolute() + places if place.is_file()), None)


def _selected(selection: Any, shape: tuple[int, ...]) -> Any:
    """What a selection takes of an array of this shape."""
    space = h5s.create_simple(shape)
    space.select_none()
    _add(space, selection, shape)
    return space


def _add(space: Any, selection: Any, shape: tuple[int, ...]) -> None:
    """Add a selection, which may be unlimited, to that of `space`, and cut the sum down to the shape."""
    origin, once = (0,) * len(shape), (1,) * len(shape)
    if selection.get_select_type() == h5s.SEL_NONE or 0 in shape:
        return
    if selection.get_select_type() == h5s.SEL_ALL:
        space.select_hyperslab(origin, once, block=shape)
    elif selection.is_regular_hyperslab():
        start, stride, count, block = selection.get_regular_hyperslab()
        count, block = tuple(map(min, count, shape)), tuple(map(min, block, shape))
        space.select_hyperslab(start, count, stride, block, h5s.SELECT_OR)
    else:
        for low, high in selection.get_select_hyper_blocklist():
            space.select_hyperslab(tuple(low), once, block=tuple(high - low + 1), op=h5s.SELECT_OR)
    space.select_hyperslab(origin, once, block=shape, op=h5s.SELECT_AND)
