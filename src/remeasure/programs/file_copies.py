"""Copy a folder quickly, and leave the kernel nothing to write back while something is being timed."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

_BLOCK = 1 << 18
_ZEROS = bytes(_BLOCK)


def copy_folder(source: Path, target: Path, *, without_holes: bool = False) -> None:
    """Most of a young data directory is zeros, which become holes.

    A `solid` copy has none: filling a hole would slow the first write to it.
    """
    shutil.copytree(source, target, copy_function=_copy_solid if without_holes else _copy_file)
    for parent, _, files in os.walk(target):
        for name in files:
            with Path(parent, name).open("rb") as copy:
                os.fsync(copy.fileno())


def sync_file_system(folder: Path) -> None:
    """Write out what the folder's file system has pending, such as a server's new logs and the last one's removal."""
    if sys.platform == "linux":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            ctypes.CDLL(None).syncfs(descriptor)
        finally:
            os.close(descriptor)


def _copy_solid(source: str, target: str) -> None:
    with Path(source).open("rb") as original, Path(target).open("wb") as copy:
        shutil.copyfileobj(original, copy, _BLOCK)  # shutil.copy might share the blocks, holes and all.
    shutil.copymode(source, target)


def _copy_file(source: str, target: str) -> None:
    with Path(source).open("rb", buffering=0) as original, Path(target).open("wb") as copy:
        for offset in _offsets_with_data(original.fileno()):
            if (block := os.pread(original.fileno(), _BLOCK, offset)) != _ZEROS:
                copy.seek(offset)
                copy.write(block)
        copy.truncate(os.fstat(original.fileno()).st_size)
    shutil.copymode(source, target)


def _offsets_with_data(descriptor: int) -> Iterator[int]:
    offset = 0
    while True:
        try:
            offset = os.lseek(descriptor, offset, os.SEEK_DATA) // _BLOCK * _BLOCK
        except OSError as error:
            if error.errno == errno.ENXIO:  # Only a hole is left.
                return
            raise
        yield offset
        offset += _BLOCK
