"""Opening NetCDF files of any kind, and creating NetCDF-4 and classic ones."""

import contextlib
import errno
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._xarray import Key, lazy_like, unindexed
from .._errors import FileFormatError, closed_on_error, explained
from .._files import NETCDF_LOCK, Transfer, Write, write_block_shape
from ._classic import SIGNATURES, read_header
from ._encode import Contents
from ._handles import Handle, library_path, stored

_MOST_AXES = 32


def is_netcdf(path: Path, head: bytes) -> bool:
    """Whether a file starts as NetCDF does. Raises if it is truncated before its first record."""
    if head.startswith(SIGNATURES):
        read_header(path, may_be_cut=True)
        return True
    if head and any(start.startswith(head) for start in (b"CDF", b"\x89HD")):
        raise FileFormatError(f"{path} is truncated: it ends inside its NetCDF header.")
    # HDF5 may put a user block first, of 512 bytes times a power of two.
    return any(head.startswith(b"\x89HDF", offset) for offset in (0, *(2**power for power in range(9, 21))))


def is_hdf5_with(head: bytes, mark: bytes) -> bool:
    """Whether a file is plain HDF5, not NetCDF-4, and has the bytes `mark` near its start."""
    is_hdf5 = head.startswith(b"\x89HDF")
    return is_hdf5 and mark in head and b"_Netcdf4" not in head and b"_NCProperties" not in head


def open_netcdf(path: Path, group: str | None = None) -> tuple[xr.Dataset, list[str]]:
    """The contents of a file as they are stored, lazily, and the names of the groups below them."""
    handle = Handle(path, group)
    with NETCDF_LOCK, closed_on_error(handle), explained(f"{path} does not fit in an xarray Dataset"):
        file, variables = handle.store.ds, {}
        if file.disk_format == "NETCDF3":
            read_header(path)
        _refuse_float16(path, file)
        handle.remember()
        for name, variable in handle.store.get_variables().items():
            own = file.variables[name]
            # xarray gives rows of varying length the dtype of their entries, until they are read.
            is_ragged = isinstance(own.datatype, netCDF4.VLType) and own.dtype is not str
            read = partial(_read, handle, name, variable)
            variables[name] = lazy_like(variable, read, object if is_ragged else None)
        raw = unindexed(variables, handle.store.get_attrs())
        raw.set_close(handle.close)
        return raw, list(file.groups)


def _refuse_float16(path: Path, file: netCDF4.Dataset) -> None:
    """In a plain HDF5 file, the library takes float16 for text, and crashes on reading it."""
    texts = [name for name, variable in file.variables.items() if variable.dtype is str]
    with path.open("rb") as raw:
        head = raw.read(2**20 if texts else 0)
    if not is_hdf5_with(head, b""):
        return
    with import_extra("h5py", f"Reading {path}", "xdmf").File(path, "r") as plain:
        for name in [name for name in texts if plain[file.path][name].dtype.kind == "f"]:
            raise FileFormatError(f"{path} has {name!r} in float16, which cannot be read. Use float32.")


def _read(handle: Handle, name: str, variable: xr.Variable, key: Key) -> NDArray[Any]:
    with handle.reading(name):
        return variable[key].values


@contextlib.contextmanager
def create_netcdf(path: Path, contents: Contents, compression: int = 0) -> Iterator[list[Transfer]]:
    """Define a NetCDF-4 file, and keep it open for the transfers that fill it."""
    with _writing(path, "w") as file:
        with _library_call():
            transfers = _define_all(file, contents, compression, None)
        yield transfers


@contextlib.contextmanager
def create_classic(
    path: Path, contents: Contents, record_dim: str, cdf5: bool = False
) -> Iterator[dict[str, Write]]:
    """Define a classic file, as CDF-2 unless it needs CDF-5, and yield a writer for each variable."""
    variables = contents.variables.values()
    cdf5 = cdf5 or any(
        x.dtype == np.int64 or (record_dim not in x.dims and x.nbytes >= 2**32 - 4) for x in variables
    )
    file_format = "NETCDF3_64BIT_DATA" if cdf5 else "NETCDF3_64BIT_OFFSET"
    with _writing(path, "w", file_format, _Header) as file, _library_call():
        _define_all(file, contents, 0, record_dim)
    with _writing(path, "r+") as file:
        with _library_call():
            writes = {name: partial(_write, stored(file, name)) for name in contents.variables}
        yield dict(writes)


class _Header(netCDF4.Dataset):
    """Lays out a classic file once, on closing. netCDF4 would move all the data for each new variable."""

    def _redef(self) -> None: ...

    def _enddef(self) -> None: ...


@contextlib.contextmanager
def _writing(
    path: Path, mode: str, file_format: str = "NETCDF4", cls: Any = netCDF4.Dataset
) -> Iterator[Any]:
    with library_path(path) as alias, _library_call():
        file = cls(alias, mode, format=file_format)
    try:
        with _library_call():
            file.set_fill_off()  # every cell is about to be written
        yield file
    except BaseException:
        with contextlib.suppress(OSError):
            _close(file)
        raise
    _close(file)


def _define_all(file: Any, contents: Contents, compression: int, record_dim: str | None) -> list[Transfer]:
    file.setncatts(contents.attrs)
    for dim, size in contents.sizes.items():
        file.createDimension(str(dim), None if dim == record_dim else size)
    return [
        Transfer(variable, partial(_write, _define(file, name, variable, compression)), not compression)
        for name, variable in contents.variables.items()
    ]


def _close(file: netCDF4.Dataset) -> None:
    with _library_call():
        try:
            file.close()
        except RuntimeError:
            # The library has released the file. Closing it again, as the finaliser would, can crash.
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
    if variable.ndim > _MOST_AXES and file.disk_format == "HDF5":
        raise ValueError(f"{name!r} has more than the {_MOST_AXES} axes that NetCDF-4 allows. Save to Zarr.")
    dtype: Any = variable.dtype.newbyteorder("=")  # netCDF4 warns of Zarr's explicit byte order
    attrs = dict(variable.attrs)
    options: dict[str, Any] = {"fill_value": attrs.pop("_FillValue", None)}
    if dtype.kind == "c":
        if (type_name := f"_nc_{dtype.name}") not in file.cmptypes:
            file.createCompoundType(_pair(dtype), type_name)
        dtype = file.cmptypes[type_name]
    elif dtype.kind == "f" and variable.dims != (name,):
        options["fill_value"] = np.nan  # else readers would mask numbers that equal the default
    if compression and variable.ndim and variable.size:
        options |= {"compression": "zlib", "complevel": compression, "shuffle": True}
        options |= {"chunksizes": write_block_shape(variable), "chunk_cache": 1}
    file.createVariable(name, dtype, tuple(map(str, variable.dims)), **options).setncatts(attrs)
    return stored(file, name)


def _pair(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The compound type under which netCDF4 and h5py keep complex numbers."""
    return np.dtype([(part, f"f{dtype.itemsize // 2}") for part in "ri"])


def _write(target: Any, key: Key, block: NDArray[Any]) -> None:
    if block.dtype.kind == "c":
        block = np.asarray(block, order="C").view(_pair(block.dtype))
    with _library_call():
        target[key or ...] = block
