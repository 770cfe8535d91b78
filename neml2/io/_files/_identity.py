"""Telling the file that was opened from another at its path."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from .._errors import FileFormatError


class Stamp(NamedTuple):
    """What the file system knows of a file. Every write changes it."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, file: Path | int) -> Self:
        status = os.stat(file)
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def changed(path: Path) -> FileFormatError:
    return FileFormatError(
        f"{path} has changed since it was opened, so its numbers may not belong to this Dataset's labels. "
        "Open it again."
    )
