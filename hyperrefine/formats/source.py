"""A file, a stream or a set of shards, as named on the command line."""

import glob
import hashlib
import io
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.compression import unpacked
from hyperrefine.formats.files import explaining
from hyperrefine.formats.fingerprint import digest
from hyperrefine.model.labels import listing
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows.stored import DEFAULT_MEMORY

# What counts as a shard in a folder. A glob also takes any that it matches of neither kind.
SHARD_SUFFIXES = {".npy", ".npz", ".h5", ".hdf5", ".hdf", ".mat", ".parquet", ".parq", ".pq", ".csv", ".tsv"}
# What may lie beside the shards without being one: results, checkpoints, pictures and notes.
OTHER_SUFFIXES = {".json", ".jsonl", ".partial", ".png", ".svg", ".pdf", ".md", ".log", ".yaml", ".yml", ".py", ".crc"}
PEEKED = 2**16
USUAL_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?)(?![a-z])", re.I)


class Source:
    """The name "-" is standard input. With a `cluster`, its workers read the file for the fingerprint."""

    def __init__(self, name: str) -> None:
        self.name = "standard input" if name == "-" else name
        self.path = None if name == "-" else Path(name)
        self.cluster: Any = None
        self.known_fingerprint: str | None = None  # None until the hashing has finished
        self._hashing: threading.Thread | None = None

    @cached_property
    def shards(self) -> list["Source"]:
        """The files of a folder or a glob, with the numbers in their names in rising order. Otherwise none."""
        if self.path is None or not (os.path.isdir(self.path) or self._is_glob):  # noqa: PTH112
            return []
        if self._is_glob:
            paths = [path for path in map(Path, glob.glob(self.name, recursive=True)) if _may_be_shard(path)]  # noqa: PTH207
        else:
            with explaining("read", self.name):
                paths = _shards_in(self.path)
        if not paths:
            cause = "no file matches" if self._is_glob else "it is a directory with no data files"
            raise InputError(f"cannot read {self.name}: {cause}")
        return [Source(str(path)) for path in sorted(paths, key=_natural_order)]

    @cached_property
    def location(self) -> str | None:
        """Where the data can be found again, which a pipe cannot."""
        return os.path.realpath(self.path) if self.path and (self.shards or os.path.isfile(self.path)) else None  # noqa: PTH113

    @property
    def fingerprint(self) -> str:
        """It waits for `start_hashing`, if that was called. A damaged NPZ file has none, and raises an input error."""
        if self._hashing is not None:
            self._hashing.join()
        return self.known_fingerprint or self._hash()

    def start_hashing(self) -> None:
        """Work out the fingerprint in the background, while the data is read and solved."""

        def work() -> None:
            with suppress(Exception):  # `fingerprint` then tries again, and raises it in the caller's thread
                self._hash()

        if self.location and not (self._hashing or self.known_fingerprint):
            self._hashing = threading.Thread(target=work, name="hyperrefine hashing", daemon=True)
            self._hashing.start()

    def _hash(self) -> str:
        paths = [str(shard.location or shard.name) for shard in self.shards or [self]]
        if self.location is None:
            digests = [hashlib.sha256(self._streamed).hexdigest()]
        elif self.cluster:
            digests = self.cluster.map(digest, paths)
        else:
            digests = [one for _, one in sorted(in_threads(digest, paths))]
        whole = hashlib.sha256("".join(digests).encode()).hexdigest() if self.shards else digests[0]
        self.known_fingerprint = f"sha256:{whole}"
        return self.known_fingerprint

    def would_take_in(self, path: Path) -> bool:
        """Whether a file written there would be read as one of the shards, or be in their way."""
        if not self.shards or not self.location or not _may_be_shard(path):
            return False
        target = Path(os.path.realpath(path))
        return (
            target.match(self.location.replace("/**/", "/")) if self._is_glob else target.parent == Path(self.location)
        )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            explaining("read", self.name),
            Path(self.location).open("rb") if self.location else io.BytesIO(self._streamed) as file,
        ):
            yield file

    @contextmanager
    def reading(self, memory: int = DEFAULT_MEMORY) -> Iterator[tuple[IO[bytes], str | None]]:
        """The bytes, unpacked if they are compressed, and the path at which they can be read in place, if any."""
        with self.open() as file, self.naming():
            try:
                contents = unpacked(file, peek(file), memory)
                yield (file, self.location) if contents is None else (contents, None)
            except MemoryError:
                raise InputError("it holds, or says that it holds, more than fits in memory") from None

    @contextmanager
    def naming(self, part: str | None = None) -> Iterator[None]:
        """Make an error in the input name this source, and the `part` of it that was being used."""
        name = self.name if part is None else f"{self.name} ({part})"
        try:
            yield
        except InputError as error:
            cause = error.for_command_line
            raise (NoRowsError if isinstance(error, NoRowsError) else InputError)(f"{name}: {cause}") from None

    @cached_property
    def _is_glob(self) -> bool:
        return self.path is not None and not os.path.lexists(self.path) and bool(re.search(r"[*?[]", self.name))

    @cached_property
    def _streamed(self) -> bytes:
        with explaining("read", self.name):
            if self.path:
                return self.path.read_bytes()
            return sys.stdin.buffer.read() if sys.stdin else b""


def peek(file: IO[bytes]) -> bytes:
    start = file.read(PEEKED)
    file.seek(0)
    return start


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|gzip|bz2|xz|snappy|zstd?)$", "", path.name.lower())).suffix


def _may_be_shard(path: Path) -> bool:
    is_note = path.name.lower().startswith((".", "_", "readme", "license", "licence"))
    return not is_note and _suffix(path) not in OTHER_SUFFIXES and not path.is_dir()


def _shards_in(folder: Path) -> list[Path]:
    """A folder with no data files of its own may have them in one folder within, or in a folder for each split."""
    paths = sorted(filter(_may_be_shard, folder.iterdir()))
    shown = (inner for inner in sorted(folder.iterdir()) if inner.is_dir() and not inner.name.startswith((".", "_")))
    inners = {inner: found for inner in shown if (found := SHARD_SUFFIXES.intersection(map(_suffix, inner.rglob("*"))))}
    if inners:
        has_own = not SHARD_SUFFIXES.isdisjoint(map(_suffix, paths))
        if has_own or not (len(inners) == 1 or all(USUAL_SPLIT.fullmatch(inner.name) for inner in inners)):
            inner = next(iter(inners))
            pattern = folder / "**" / f"*{min(inners[inner])}"
            raise InputError(
                f"{folder} has data in its folder {inner.name}; name the shards with a glob, as in '{pattern}'"
            )
        paths = [path for inner in inners for path in _shards_in(inner)]
    if len(kinds := {_suffix(path): path.name for path in paths}) > 1:
        raise InputError(
            f"{folder} holds several kinds of file ({listing(list(kinds.values()))}); name the shards with a glob"
        )
    return paths if kinds.keys() <= SHARD_SUFFIXES else []


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))], str(path)
