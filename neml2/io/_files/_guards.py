"""Guards for reading: against a file that has changed, a read that is too large, and a second thread."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from ..._resources import require_available
from .._errors import FileFormatError

# An eager read may take this many bytes plus this multiple of the file's size, which no compression reaches.
_ALLOWANCE, _EXPANSION = 2**29, 10_000


class Stamp(NamedTuple):
    """Identifies a file and its version: any write or replacement changes the stamp."""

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


def require_memory(path: Path, nbytes: int, what: str) -> None:
    """Raise unless an eager read of `nbytes` is plausible for the file's size, and fits in memory."""
    if nbytes > _ALLOWANCE:
        size = sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
        if nbytes > _ALLOWANCE + _EXPANSION * size:
            raise MemoryError(
                f"{path} has {size:,} bytes, but declares {nbytes / 1e9:,.2f} GB for {what}. The limit is "
                f"{_ALLOWANCE >> 20} MiB plus {_EXPANSION:,} times the file's size. It may be damaged."
            )
    require_available(path, nbytes, what, "They are read whole, whatever chunks= says.")


def bytes_to_read(variables: Iterable[xr.Variable]) -> int:
    """The memory needed to read these variables, including a working copy of the largest."""
    sizes = [variable.nbytes for variable in variables]
    return sum(sizes) + max(sizes, default=0)


class _LibraryLock:
    """xarray's own lock, made re-entrant so that it can be held while xarray opens or closes a file."""

    def __init__(self) -> None:
        self._owner = threading.RLock()
        self._depth = 0

    def acquire(self, blocking: bool = True) -> bool:
        if not self._owner.acquire(blocking):
            return False
        acquired = False
        try:
            acquired = self._depth > 0 or NETCDF4_PYTHON_LOCK.acquire(blocking)
        finally:
            if acquired:
                self._depth += 1
            else:
                self._owner.release()
        return acquired

    def release(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            NETCDF4_PYTHON_LOCK.release()
        self._owner.release()

    __enter__ = acquire

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"  # each process has its own


# Held around every call into the NetCDF library, which is not thread-safe. Pass it as `lock=` to xarray too,
# whose default lock would deadlock with it.
NETCDF_LOCK = _LibraryLock()
