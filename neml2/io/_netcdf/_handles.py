"""Handles for reading NetCDF files. They detect a changed file, and keep HDF5's caches bounded."""

import contextlib
import functools
import math
import os
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import block_shape
from .._errors import FileFormatError, closed_on_error, explained
from .._files import NETCDF_LOCK, Stamp, changed
from ._classic import Header, Parser

_STORE: Any = xr.backends.NetCDF4DataStore
_MANAGER: Any = xr.backends.CachingFileManager
_CACHE_BYTES = 128 * 2**20
_SAMPLE_BYTES = 32 * 2**20  # read for one checksum
_SAMPLE_ENTRIES = 2**17  # from one variable, unless a chunk has more


class Handle:
    """An open group of a file. It reopens the path after a close, and on each of Dask's workers."""

    def __init__(self, path: Path, group: str | None = None) -> None:
        self._path = path.absolute()
        self._cached: dict[str, int] = {}  # each variable's cache size, with the most recently read last
        manager = _MANAGER(_open, self._path, mode="r", lock=NETCDF_LOCK)
        remedy = "Perhaps it is truncated or damaged, or another program is writing it."
        with NETCDF_LOCK, explained(f"{path} cannot be opened as NetCDF", remedy):
            try:
                self.store = _STORE(manager, group=group, mode="r", lock=NETCDF_LOCK)
            except OSError as error:
                if "group not found" in str(error):
                    raise FileFormatError(f"{path} has no group {group!r}.") from None
                raise

    def close(self) -> None:
        self.store.close()

    def remember(self, **steps: int) -> None:
        """Record the file's state, to detect changes. `steps` limits the records that count, by dimension."""
        group = self.store.ds
        self._first = self._accepted = Stamp.of(_opening(group).raw.fileno())
        self._steps = {dim: steps.get(dim, size) for dim, size in _unlimited(group).items()}
        self._checksum = _checksum(group, self._steps) if self._steps else None

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """Yield the open group, for reading the variable `name`."""
        with (
            explained(f"{self._path} is damaged: variable {name!r} cannot be read"),
            self.unchanged() as group,
        ):
            self._limit_cache(group, name)
            yield group

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[Any]:
        """Yield the open group. Raises if the file has changed, other than by gaining steps."""
        with NETCDF_LOCK:
            group = self._checked_group()
            try:
                yield group
            finally:
                self._checked_group()

    def _checked_group(self) -> Any:
        try:
            group = self.store.ds
            now = Stamp.of(_opening(group).raw.fileno())
            if now == self._accepted or self._has_only_gained_steps(group, now):
                self._accepted = now
                return group
        except (OSError, RuntimeError, LookupError, ValueError) as error:
            raise changed(self._path) from error
        raise changed(self._path)

    def _has_only_gained_steps(self, group: Any, now: Stamp) -> bool:
        if self._checksum is None or now.inode != self._first.inode or now.size < self._first.size:
            return False
        opening = _opening(group)
        if group.disk_format == "HDF5":  # HDF5 sees new steps only if it was opened after they were written
            return now == opening.stamp and self._continues(group, now)
        # This handle may answer from its buffer, and the path may lead to another file by now.
        own = Path(f"/dev/fd/{opening.raw.fileno()}")
        with netCDF4.Dataset(own if own.exists() else self._path) as fresh:
            return self._continues(fresh, now)

    def _continues(self, group: Any, now: Stamp) -> bool:
        gains = [_unlimited(group)[dim] - size for dim, size in self._steps.items()]
        has_grown = any(gains) or now.size > self._first.size
        return has_grown and min(gains) >= 0 and _checksum(group, self._steps) == self._checksum

    def _limit_cache(self, group: Any, name: str) -> None:
        """Bound HDF5's chunk caches, which would keep tens of megabytes for each variable ever read."""
        variable = group.variables[name]
        if not isinstance(chunk := variable.chunking(), list):
            return
        # With a cache smaller than a chunk, the chunk would be decompressed again for each of its steps.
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


def _unlimited(group: Any) -> dict[str, int]:
    """The lengths of the dimensions that can grow."""
    own = {name: dim.size for name, dim in group.dimensions.items() if dim.isunlimited()}
    return own if group.parent is None else _unlimited(group.parent) | own


@dataclass
class _Opening:
    raw: FileIO  # the file that the library has open, even if the path is replaced later
    stamp: Stamp
    users: int = 1

    @functools.cached_property
    def header(self) -> Header:
        with open(self.raw.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            return Parser(file).header()


_openings: dict[netCDF4.Dataset, _Opening] = {}


def _opening(group: Any) -> _Opening:
    return _openings[group] if group.parent is None else _opening(group.parent)


def read_rows(variable: Any, steps: slice, entries: slice) -> NDArray[Any]:
    """Read consecutive steps and entries of a 2-D variable. Call it inside `Handle.reading`.

    It reads a classic file directly, which is three times as fast as through the library's small buffer.
    """
    opening = _opening(file := variable.group())
    extent = opening.header.variables[variable.name] if file.disk_format == "NETCDF3" else None
    if extent is None or not extent.has_records or not hasattr(os, "preadv"):
        return np.asarray(variable[steps, entries])
    rows = np.empty((steps.stop - steps.start, entries.stop - entries.start), extent.dtype)
    for step, row in enumerate(rows, int(steps.start)):
        start = extent.start + step * opening.header.record_size + int(entries.start) * rows.itemsize
        if os.preadv(opening.raw.fileno(), [row.view(np.uint8).data], start) != row.nbytes:
            return np.asarray(variable[steps, entries])
    return rows.astype(variable.dtype)


class _SharedFile(netCDF4.Dataset):
    """One handle for all readers of a file. HDF5 crashes on strings if one of several handles is closed."""

    def close(self) -> Any:
        _openings[self].users -= 1
        if _openings[self].users == 0:
            _openings.pop(self).raw.close()
            super().close()


def _open(path: Path, mode: str) -> netCDF4.Dataset:
    with closed_on_error(raw := FileIO(path)):
        stamp = Stamp.of(raw.fileno())
        for file, opening in list(_openings.items()):
            is_same = opening.stamp == stamp and os.path.sameopenfile(raw.fileno(), opening.raw.fileno())
            if is_same and file.disk_format == "HDF5":  # a classic one may have gained a step since
                opening.users += 1
                raw.close()
                return file
        with library_path(path) as alias:
            file = _SharedFile(alias)
    _openings[file] = _Opening(raw, stamp)
    if Stamp.of(path).inode == stamp.inode:
        return file
    file.close()  # the path was replaced just now, so `raw` may be another file
    return _open(path, mode)


@contextlib.contextmanager
def library_path(path: Path) -> Iterator[Path]:
    """Yield a path that the NetCDF library can open. It would turn backslashes into slashes."""
    if os.sep == "\\" or (str(path).isprintable() and "\\" not in str(path)):
        yield path
    else:
        with tempfile.TemporaryDirectory() as folder:
            (link := Path(folder, "link.nc")).symlink_to(path)
            yield link


def _checksum(group: Any, steps: Mapping[str, int]) -> int:
    """A checksum of a group's structure and of samples from both ends of each variable, within `steps`."""
    outline, samples = [], []
    for name, variable in group.variables.items():
        sizes = {dim.name: steps[dim.name] if dim.isunlimited() else dim.size for dim in variable.get_dims()}
        outline.append((name, str(variable.dtype), sizes))
        if getattr(variable.datatype, "kind", "O") in "iuf" and len(sizes) == variable.ndim:
            chunk = dict(zip(sizes, c, strict=True)) if isinstance(c := variable.chunking(), list) else {}
            # Each chunk, or each step of a classic file, costs a read.
            limit = min(_SAMPLE_ENTRIES, 256 * math.prod(chunk.values() or list(sizes.values())[1:]))
            block = block_shape(sizes, limit, chunk)
            first = tuple(slice(0, min(n, size)) for size, n in zip(sizes.values(), block, strict=True))
            last = tuple(slice(size - x.stop, size) for size, x in zip(sizes.values(), first, strict=True))
            cost = 8 * max(2**14, math.prod(block), math.prod(chunk.values()))
            samples += [(cost, name, key) for key in ([last] if first == last else [last, first])]
    total, left = zlib.crc32(repr(outline).encode()), _SAMPLE_BYTES
    for cost, name, key in sorted(samples, key=lambda sample: sample[:2]):
        if (left := left - cost) >= 0:
            with contextlib.suppress(RuntimeError):  # damage is reported when the variable is used
                total = zlib.crc32(stored(group, name)[key].tobytes(), total)
    return total


def stored(group: Any, name: str) -> Any:
    """A NetCDF variable that returns its raw entries, without masking, scaling or joining characters."""
    variable = group.variables[name]
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    return variable
