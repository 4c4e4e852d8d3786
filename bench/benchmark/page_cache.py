"""Moves files into and out of the kernel's page cache."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

from .commands import output_of

# The kernel cuts a longer request for read-ahead down to the device's limit.
ADVICE_BYTES = 128 * 1024

# Going over a large file that is cached already takes longer than a short case.
_filled: set[Path] = set()


def drop(path: Path) -> None:
    _filled.discard(path)
    with path.open("rb") as file:
        os.fsync(file.fileno())  # dirty pages would stay
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fill(path: Path) -> None:
    if path in _filled:
        return
    _filled.add(path)
    with path.open("rb") as file, open(os.devnull, "wb") as nowhere:
        for start, end in _extents(file.fileno()):
            for offset in range(start, end, ADVICE_BYTES):
                os.posix_fadvise(file.fileno(), offset, ADVICE_BYTES, os.POSIX_FADV_WILLNEED)
            while start < end:
                start += os.sendfile(nowhere.fileno(), file.fileno(), start, end - start)


def cached_bytes(path: Path) -> int:
    return int(output_of(["fincore", "--bytes", "--noheadings", "--output=RES", path]))


def _extents(descriptor: int) -> Iterator[tuple[int, int]]:
    """Yield the parts of a file that hold data: a disk image is mostly holes."""
    end = 0
    while True:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = os.lseek(descriptor, start, os.SEEK_HOLE)
        yield start, end
