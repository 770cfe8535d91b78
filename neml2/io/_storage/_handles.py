"""Handles on NetCDF files that are being read: shared, tied to one file, and bounded in memory."""

from __future__ import annotations

import collections
import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from .._errors import FileFormatError
from ._lock import NETCDF_LOCK

_STORE: Any = xr.backends.NetCDF4DataStore
_MANAGER: Any = xr.backends.CachingFileManager
_CACHE_BYTES = 128 * 2**20

_shared_files: dict[tuple[object, ...], _SharedFile] = {}
_users: collections.Counter[_SharedFile] = collections.Counter()


class Handle:
    """A group of a file. It opens the path again after a close, and on each of Dask's workers."""

    def __init__(self, path: Path, group: str | None = None) -> None:
        self._cached: dict[str, int] = {}  # bytes by variable, the one that was read last at the end
        manager = _MANAGER(_Opener(str(path.absolute())), mode="r", lock=NETCDF_LOCK)
        try:
            with NETCDF_LOCK:
                self.store = _STORE(manager, group=group, mode="r", lock=NETCDF_LOCK)
        except OSError as error:
            if group is not None and "group not found" in str(error):
                raise FileFormatError(f"{path} has no group {group!r}.") from None
            raise FileFormatError(
                f"{path} cannot be opened as NetCDF ({error.strerror or error}): it is truncated or damaged, "
                "or another program is writing it."
            ) from error

    def close(self) -> None:
        self.store.close()

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """The open group, for reading this variable."""
        with NETCDF_LOCK:
            self._make_room(group := self.store.ds, name)
            yield group

    def _make_room(self, group: Any, name: str) -> None:
        """Bound what HDF5 keeps of the file, which would be tens of megabytes for each variable ever read."""
        variable = group.variables[name]
        if not isinstance(chunk := variable.chunking(), list):
            return
        # Less than a chunk would have it decompressed again for each of its steps.
        chunk_bytes = math.prod(chunk) * np.dtype(variable.dtype).itemsize
        size = min(_CACHE_BYTES, max(chunk_bytes, _CACHE_BYTES // len(group.variables)))
        if variable.get_var_chunk_cache()[0] != size:
            variable.set_var_chunk_cache(size=size)
        self._cached.pop(name, None)
        while self._cached and sum(self._cached.values()) + size > _CACHE_BYTES:
            oldest = next(iter(self._cached))
            group.variables[oldest].set_var_chunk_cache(size=1)
            del self._cached[oldest]
        self._cached[name] = size


class _SharedFile(netCDF4.Dataset):
    """One handle for all readers of a file: with strings, HDF5 crashes if one of several is closed."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> _SharedFile:
        identity = (status.st_dev, status.st_ino or path, status.st_size, status.st_mtime_ns)
        file = _shared_files.get(identity)
        if file is None:
            file = cls(path)
            if file.disk_format == "HDF5":  # a classic one may have gained a step since
                _shared_files[identity] = file
        _users[file] += 1
        return file

    def close(self) -> Any:
        _users[self] -= 1
        if _users[self] == 0:
            del _users[self]
            for identity in [identity for identity, file in _shared_files.items() if file is self]:
                del _shared_files[identity]
            super().close()


@dataclass(unsafe_hash=True)
class _Opener:
    """Opens a path as often as xarray asks, but never another file that has taken its place."""

    path: str
    first: os.stat_result | None = field(default=None, compare=False)

    def __call__(self, mode: str) -> netCDF4.Dataset:
        now = os.stat(self.path)
        first = self.first = self.first or now
        is_untouched = (now.st_size, now.st_mtime_ns) == (first.st_size, first.st_mtime_ns)
        has_grown = now.st_ino == first.st_ino and now.st_size > first.st_size  # as a recording does
        if not (is_untouched or has_grown):
            raise FileFormatError(
                f"{self.path} has changed since it was opened, so its numbers may not belong to this "
                "Dataset's labels. Open it again."
            )
        return _SharedFile.of(self.path, now)
