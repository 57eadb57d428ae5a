"""Opening and replacing files, with failures as input errors."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperrefine.errors import InputError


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
        if not _is_stream(path):
            scratch = _scratch(path.resolve())
            scratch.touch(exist_ok=False)
            scratch.unlink()


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never part of either."""
    with explaining("write", path):
        if _is_stream(path):
            path.write_text(text, encoding="utf-8")
            return
        target = path.resolve()  # a link stays a link
        scratch = _scratch(target)
        try:
            with scratch.open("x", encoding="utf-8") as file:
                if target.exists():
                    scratch.chmod(stat.S_IMODE(target.stat().st_mode))
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _scratch(target: Path) -> Path:
    return target.with_name(f".hyperrefine-{os.urandom(6).hex()}.tmp")
