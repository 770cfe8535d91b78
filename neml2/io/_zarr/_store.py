"""Reading Zarr stores of version 2 or 3, and writing version 3."""

import contextlib
import itertools
import json
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._xarray import FORMAT_ATTR, Key, chunks_touched, lazy_like, unindexed
from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import Stamp, Transfer, changed, replacing, stream, write_block_shape
from .._format import Output
from .._netcdf import Contents, contents_of

# We write every chunk, so a missing one is damage. Other writers leave out chunks that hold only the
# fill value; they also name chunks in another way, which tells their copies of our stores from ours.
_CHUNK_NAMES = {"name": "default", "separator": "."}
_MASKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}
_STORE: Any = xr.backends.ZarrStore


def is_zarr(path: Path, head: bytes) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_zarr(path: Path, group: str | None = None) -> tuple[xr.Dataset, list[str]]:
    """The contents of a store as they are stored, lazily, and the names of the groups below them."""
    zarr = import_extra("zarr", f"Reading {path}")
    fault = f"{path} cannot be opened as a Zarr group of arrays with named dimensions"
    with explained(fault, "If it is damaged, copy it again."), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as .DS_Store
        store = zarr.storage.LocalStore(path.absolute(), read_only=True)  # a path might pass for a URL
        # The consolidated metadata may be out of date, but shows what has gone missing.
        listed = list(zarr.open_group(store, path=group, mode="r").array_keys())
        root = zarr.open_group(store, path=group, mode="r", use_consolidated=False)
        is_version_2 = root.metadata.zarr_format == 2
        source = _STORE(root, mode="r", use_zarr_fill_value_as_mask=is_version_2)
        if lost := set(listed).difference(source.members):
            raise FileFormatError(f"{path} is truncated: {min(lost)!r} is gone. Copy the store again.")
        variables = {}
        for name in dict.fromkeys([*listed, *source.array_keys()]):
            try:
                array, variable = source.members[name], source.open_store_variable(name)
            except KeyError:
                if name in listed:
                    raise
                warn(f"{path}: the array {name!r} was not read, since its dimensions have no names.")
                continue
            # xarray takes Zarr 2's fill value for a missing one, but 0 is zarr's default, and a number.
            is_plain = is_version_2 and array.dtype.kind in "biufc" and _MASKING.isdisjoint(array.attrs)
            if is_plain and array.fill_value == 0:
                del variable.attrs["_FillValue"]
            variables[name] = lazy_like(variable, _Array(path, array, variable, FORMAT_ATTR in root.attrs))
        groups = [name for name, member in source.members.items() if isinstance(member, zarr.Group)]
        return unindexed(variables, source.get_attrs()), groups


class _Array:
    """Reads one array, and raises if it was replaced or lacks a chunk. zarr itself would notice neither."""

    def __init__(self, path: Path, array: Any, variable: xr.Variable, is_ours: bool) -> None:
        self._path, self._variable, self._chunk_name = path, variable, array.metadata.encode_chunk_key
        self._folder = path.absolute() / array.path
        self._description = self._folder / ("zarr.json" if array.metadata.zarr_format == 3 else ".zarray")
        # A chunk of only fill values may have no file, and then any other chunk will do.
        first = self._folder / self._chunk_name((0,) * variable.ndim)
        chunks = (file for file in self._folder.rglob("[0-9c]*") if file.is_file())
        self._witness = first if first.exists() else next(chunks, first)  # a chunk that shows a rewrite
        self._stamps = self._current_stamps()
        self._has_all_chunks = is_ours and self._chunk_name((0,)) == "c.0"
        # Appending rewrites partial chunks and arrays without steps, so small arrays are compared by content.
        is_small = variable.dtype.kind in "biufc" and variable.nbytes <= 2**20 and array.nchunks <= 16
        self._checksum = self._current_checksum() if is_small else None
        if self._has_all_chunks and array.size:
            found = sum(1 for file in self._folder.glob("c*") if file.suffix != ".partial")
            if found < array.nchunks:
                raise FileFormatError(
                    f"{path} is truncated: {array.basename!r} has {found:,} of its {array.nchunks:,} chunks. "
                    "Copy the store again."
                )

    def __call__(self, key: Key) -> NDArray[Any]:
        with explained(f"{self._path} is damaged: variable {self._folder.name!r} cannot be read"):
            try:
                self._check_chunks(key)
                return self._variable[key].values
            finally:
                if (stamps := self._current_stamps()) != self._stamps and not self._has_only_grown(*stamps):
                    raise changed(self._path)

    def _current_stamps(self) -> list[Stamp | None]:
        files = self._description, self._witness
        return [Stamp.of(file) if file.exists() else None for file in files]

    def _current_checksum(self) -> int | None:
        with contextlib.suppress(Exception):  # damage is reported when the array is used
            self._check_chunks(whole := tuple(map(slice, self._variable.shape)))
            return zlib.crc32(self._variable[whole].values.tobytes())
        return None

    def _has_only_grown(self, description: Stamp | None, witness: Stamp | None) -> bool:
        if description is None:
            return False
        shape = json.loads(self._description.read_bytes())["shape"]
        if not all(now >= first for now, first in zip(shape, self._variable.shape, strict=True)):
            return False
        if self._checksum is not None:
            return self._current_checksum() == self._checksum
        return witness is not None and witness == self._stamps[1]

    def _check_chunks(self, key: Key) -> None:
        encoding = self._variable.encoding
        is_blosc = any("Blosc" in type(codec).__name__ for codec in encoding["compressors"][-1:])
        if (self._has_all_chunks or is_blosc) and not encoding["shards"]:
            for name in map(self._chunk_name, itertools.product(*chunks_touched(self._variable, key))):
                if (chunk := self._folder / name).exists() or self._has_all_chunks:
                    with chunk.open("rb") as file:
                        # Blosc takes the length in its header on trust, and reads on past a shorter chunk.
                        if is_blosc and int.from_bytes(file.read(16)[12:], "little") != chunk.stat().st_size:
                            raise EOFError(f"its chunk {name} is cut short")


def write(path: Path, output: Output) -> None:
    with replacing(path, store=True) as temporary:
        transfers = _create(temporary, contents_of(output, "Zarr"), output.compression)
        stream(transfers, output.progress, path.name)


def _create(path: Path, contents: Contents, compression: int) -> list[Transfer]:
    """Create the store's metadata, and return the transfers that fill it."""
    zarr = import_extra("zarr", "Writing a Zarr store")
    root = zarr.create_group(path, zarr_format=3, attributes=contents.attrs)
    codecs = [zarr.codecs.Crc32cCodec()]  # without a checksum, a damaged chunk reads as numbers
    if compression:
        codecs.insert(0, zarr.codecs.BloscCodec(cname="zstd", clevel=compression, shuffle="shuffle"))
    with warnings.catch_warnings():
        # The specification lacks character arrays and consolidated metadata, which xarray expects.
        warnings.filterwarnings("ignore", ".*Zarr (format |V)3 specification")
        transfers = [_define(root, name, variable, codecs) for name, variable in contents.variables.items()]
        zarr.consolidate_metadata(path)
    return transfers


def _define(group: Any, name: str, variable: xr.Variable, codecs: list[Any]) -> Transfer:
    array = group.create_array(
        name,
        shape=variable.shape,
        chunks=write_block_shape(variable),
        dtype=str if variable.dtype.kind == "O" else variable.dtype.str,  # zarr lacks np.longlong
        fill_value=np.nan if variable.dtype.kind == "f" else None,
        compressors=codecs,
        dimension_names=variable.dims,
        attributes=variable.attrs,
        chunk_key_encoding=_CHUNK_NAMES,
        config={"write_empty_chunks": True},
    )
    return Transfer(variable, array.__setitem__)
