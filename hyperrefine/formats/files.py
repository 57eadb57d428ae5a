"""Opening and replacing files, with failures as input errors."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperrefine.errors import InputError

STDIN, STDOUT, STDERR = range(3)


@contextmanager
def explaining(action: str, path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action} {path}: {error.strerror or error}") from None


def read_bytes(path: Path) -> bytes:
    with explaining("read", path):
        return path.read_bytes()


def check_writable(path: Path) -> None:
    """Find out before any long work, and without touching the file."""
    with explaining("write", path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a directory")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        if not is_stream(path):
            scratch = _scratch(_resolved(path))
            scratch.touch(exist_ok=False)
            scratch.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never part of either."""
    content = content.encode() if isinstance(content, str) else content
    with explaining("write", path):
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
            return
        target = _resolved(path)  # a link stays a link
        scratch = _scratch(target)
        try:
            with scratch.open("xb") as file:
                if target.exists():
                    scratch.chmod(stat.S_IMODE(target.stat().st_mode))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def would_replace(path: Path, other: Path | str) -> bool:
    """Whether writing to the path would replace the other file, where "-" is whatever standard input reads."""
    if is_stream(path):
        return False
    if other == "-":
        return _is_same(path, STDIN)
    return _resolved(path) == _resolved(Path(other)) or _is_same(path, Path(other))


def is_stream(path: Path) -> bool:
    """A device, a pipe, or the file behind /dev/stdout or /dev/stderr. It is added to, never replaced."""
    return path.exists() and (not path.is_file() or _is_same(path, STDOUT) or _is_same(path, STDERR))


def _is_same(path: Path, other: Path | int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(other) if isinstance(other, int) else other.stat())
    except OSError:
        return False


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _scratch(target: Path) -> Path:
    return target.with_name(f".hyperrefine-{os.urandom(6).hex()}.tmp")
