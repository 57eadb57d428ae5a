"""Unpacking gzip, bzip2 and xz, and refusing a small file that would unpack to a vast one."""

import importlib
import io
import re
import zlib
from typing import IO

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import check_fits

# The standard library's module for each signature.
_MODULES = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": "bz2", rb"\xfd7zXZ\x00": "lzma"}
# Measured data packs to a tenth or a twentieth of its size. Only constant or repeated data packs below a hundredth.
MOST_EXPANSION = 100
_PIECE = 2**20


def unpacked(file: IO[bytes], start: bytes, memory: int) -> IO[bytes] | None:
    """The contents of a file whose first bytes are `start`, or None if it is not compressed.

    The whole file is unpacked at once, so its checksum is always checked and readers can seek in it freely.
    """
    module = next((name for signature, name in _MODULES.items() if re.match(signature, start)), None)
    if module is None:
        return None
    library = importlib.import_module(module)
    contents, size = io.BytesIO(), 0
    try:
        with library.open(file) as stream:
            while piece := stream.read(_PIECE):
                size += len(piece)
                check_expansion(size, file.tell(), memory)
                # Contents that may yet be refused are only counted, so that a refusal takes no memory.
                if contents.tell() + len(piece) == size <= MOST_EXPANSION * file.tell():
                    contents.write(piece)
            if contents.tell() < size:
                stream.seek(contents.tell())
                while piece := stream.read(_PIECE):
                    contents.write(piece)
    except (EOFError, OSError, zlib.error, getattr(library, "LZMAError", OSError)) as error:
        raise InputError(f"it is cut short or damaged ({error})") from None
    contents.seek(0)
    return contents


def check_expansion(size: int, packed_size: int, memory: int) -> None:
    """Refuse contents of `size` bytes that exceed the `memory` budget and are out of all proportion to their file."""
    if size > max(memory, MOST_EXPANSION * packed_size):
        raise InputError(
            f"it unpacks to over {MOST_EXPANSION} times its size, and to more than the {memory:,} bytes "
            "that --memory allows; if it really is data, unpack it first or raise --memory"
        )
    check_fits(size, "unpacked, it takes at least")
