"""A file's SHA-256. The same pass checks the CRCs of an NPZ file, which scanning it in place would bypass."""

import hashlib
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO

from hyperrefine.errors import InputError
from hyperrefine.formats.files import explaining

# A zip member's data follows its local header, which has this length and ends with those of two more fields.
_ZIP_HEADER = struct.Struct("<26x2H")
# A piece stays in the processor's cache, and is large enough that the interpreter's lock is seldom needed.
_PIECE = 2**21


def digest(path: str) -> str:
    """The SHA-256 of a file in hexadecimal, once its uncompressed NPY members, if it has any, are found intact."""
    with explaining("read", path), Path(path).open("rb") as file:
        members, size = _stored_members(file), file.seek(0, 2)
        sha256, buffer = hashlib.sha256(), memoryview(bytearray(min(size, _PIECE)))
        file.seek(0)

        def advance(end: int, crc: int | None = None) -> int | None:
            while (wanted := end - file.tell()) > 0 and (count := file.readinto(buffer[:wanted])):
                sha256.update(buffer[:count])
                crc = None if crc is None else zlib.crc32(buffer[:count], crc)
            return crc

        for start, member in members:
            advance(start)
            if advance(start + member.file_size, 0) != member.CRC:
                raise InputError(f"{path}: it is cut short or damaged (bad CRC-32 for {member.filename})")
        advance(size)
    return sha256.hexdigest()


def seek_member(file: IO[bytes], member: zipfile.ZipInfo) -> int:
    """Move to the first byte of a member's data, and return that position."""
    file.seek(member.header_offset)
    return file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))), 1)


def _stored_members(file: IO[bytes]) -> list[tuple[int, zipfile.ZipInfo]]:
    """The uncompressed NPY members and where each starts, in the file's order."""
    if file.read(2) != b"PK":
        return []
    try:
        with zipfile.ZipFile(file) as archive:
            stored = [member for member in archive.infolist() if member.compress_type == zipfile.ZIP_STORED]
        starts = {seek_member(file, member): member for member in stored if member.filename.endswith(".npy")}
    except (zipfile.BadZipFile, struct.error, ValueError, NotImplementedError):
        return []  # it is no archive, or one so damaged that its reader refuses it
    return sorted(starts.items())
