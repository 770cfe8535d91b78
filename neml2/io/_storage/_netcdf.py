"""NetCDF files: NetCDF-4 and CDF-5 out, any kind in."""

from __future__ import annotations

import contextlib
import errno
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._errors import FileFormatError
from .._xarray import Key, lazy_variable, map_entries, stored_chunks
from ._encode import Contents
from ._handles import ChunkCaches, open_store
from ._lock import NETCDF_LOCK
from ._stream import Transfer, write_block_shape

_HDF5_SIGNATURE = b"\x89HDF"


def is_hdf5(path: Path) -> bool:
    """Whether HDF5's signature is at the start or after a user block, of 512 bytes times a power of two."""
    with path.open("rb") as file:
        for offset in (0, *(2**power for power in range(9, 21))):
            file.seek(offset)
            if file.read(4) == _HDF5_SIGNATURE:
                return True
    return False


def open_netcdf(path: Path, group: str | None = None) -> tuple[xr.Dataset, list[str]]:
    """The contents of a file as they are stored, lazily, and the names of the groups below them."""
    with NETCDF_LOCK:
        try:
            store = open_store(path, group)
        except OSError as error:
            if group is not None and "group not found" in str(error):
                raise FileFormatError(f"{path} has no group {group!r}.") from None
            raise FileFormatError(
                f"{path} cannot be opened as NetCDF ({error.strerror or error}): it is truncated or damaged, "
                "or another program is writing it."
            ) from error
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Duplicate dimension names")
                raw = xr.open_dataset(store, decode_cf=False, cache=False, create_default_indexes=False)
            caches = ChunkCaches()
            for name, stored in store.ds.variables.items():
                variable = raw.variables[name]
                # xarray gives rows of varying length the dtype of their entries, until they are read.
                if isinstance(stored.datatype, netCDF4.VLType) and stored.dtype is not str:
                    raw[name] = map_entries(np.asarray, variable, object)
                elif stored_chunks(variable) and len(set(variable.dims)) == variable.ndim:
                    read = partial(_read_chunked, store, caches, name, variable.copy(deep=False))
                    variable.data = lazy_variable(read, variable.sizes, variable.dtype, variable)._data
            return raw, list(store.ds.groups)
        except BaseException as error:
            store.close()
            if isinstance(error, ValueError):
                raise FileFormatError(f"{path} does not fit in an xarray Dataset: {error}.") from error
            raise


def _read_chunked(
    store: Any, caches: ChunkCaches, name: str, variable: xr.Variable, key: Key
) -> NDArray[Any]:
    with NETCDF_LOCK:
        caches.make_room(store.ds, name)
        return variable[key].values


@contextlib.contextmanager
def create_netcdf(
    path: Path, contents: Contents, compression: int = 0, record_dim: str | None = None
) -> Iterator[list[Transfer]]:
    """Define a file, and keep it open for the transfers that fill it. With `record_dim` it is CDF-5."""
    with _library_call():
        file = netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_DATA" if record_dim else "NETCDF4")
    try:
        with _library_call():
            file.set_fill_off()  # every cell is about to be written
            file.setncatts(contents.attrs)
            for dim, size in contents.sizes.items():
                file.createDimension(str(dim), None if dim == record_dim else size)
            transfers = [
                Transfer(
                    variable, partial(_write, _define(file, name, variable, compression)), not compression
                )
                for name, variable in contents.variables.items()
            ]
        yield transfers
    except BaseException:
        with contextlib.suppress(OSError):
            _close(file)
        raise
    _close(file)


def _close(file: netCDF4.Dataset) -> None:
    with _library_call():
        try:
            file.close()
        except RuntimeError:
            # The library has let go of the file; closing it again, as its finaliser would, can crash.
            type(file)._isopen.__set__(file, 0)  # type: ignore[attr-defined]
            raise


@contextlib.contextmanager
def _library_call() -> Iterator[None]:
    with NETCDF_LOCK:
        try:
            yield
        except (RuntimeError, OSError) as error:
            # The library reports a full disk as "HDF error" or even as "Permission denied".
            said = str(getattr(error, "strerror", error))
            raise OSError(errno.EIO, f"the NetCDF library says {said!r}; the disk may be full") from error


def _define(file: netCDF4.Dataset, name: str, variable: xr.Variable, compression: int) -> Any:
    dtype: Any = variable.dtype.newbyteorder("=")  # Zarr spells out the native order, which netCDF4 minds
    options: dict[str, Any] = {}
    if dtype.kind == "c":
        if (type_name := f"_nc_{dtype.name}") not in file.cmptypes:
            file.createCompoundType(_pair(dtype), type_name)
        dtype = file.cmptypes[type_name]
    elif dtype.kind == "f" and variable.dims != (name,):
        options["fill_value"] = np.nan  # else readers would mask numbers that equal the default
    if compression and variable.ndim and variable.size:
        options |= {"compression": "zlib", "complevel": compression, "shuffle": True}
        options |= {"chunksizes": write_block_shape(variable), "chunk_cache": 1}
    target = file.createVariable(name, dtype, tuple(map(str, variable.dims)), **options)
    target.set_auto_maskandscale(False)
    target.set_auto_chartostring(False)
    target.setncatts(variable.attrs)
    return target


def _pair(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The compound type under which netCDF4 and h5py keep complex numbers."""
    return np.dtype([(part, f"f{dtype.itemsize // 2}") for part in "ri"])


def _write(target: Any, key: Key, block: NDArray[Any]) -> None:
    if block.dtype.kind == "c":
        block = np.asarray(block, order="C").view(_pair(block.dtype))
    with _library_call():
        target[key or ...] = block
