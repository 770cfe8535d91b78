"""Zarr stores: version 3 out, 2 and 3 in."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .._errors import FileFormatError, import_extra
from .._xarray import FORMAT_ATTR
from ._encode import Contents
from ._stream import Transfer, write_block_shape

# We write every chunk, so a missing one is damage. Other writers leave out chunks that hold only the
# fill value; they also name chunks in another way, which tells their copies of our stores from ours.
_CHUNK_NAMES = {"name": "default", "separator": "."}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_zarr(path: Path, group: str | None = None) -> tuple[xr.Dataset, list[str]]:
    """The contents of a store as they are stored, lazily, and the names of the groups below them."""
    zarr = import_extra("zarr", f"Reading {path}")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as .DS_Store
            store = zarr.storage.LocalStore(path.absolute(), read_only=True)  # a path might pass for a URL
            root = zarr.open_group(store, path=group, mode="r")
            raw = xr.open_dataset(
                store,
                engine="zarr",
                group=group,
                consolidated=False if root.metadata.consolidated_metadata is None else None,
                decode_cf=False,
                cache=False,
                create_default_indexes=False,
            )
            members = dict(root.members())
    except (KeyError, ValueError, TypeError, FileNotFoundError) as error:
        raise FileFormatError(
            f"{path} cannot be opened as a Zarr group of arrays with named dimensions: {error}"
        ) from error
    groups = [name for name, member in members.items() if isinstance(member, zarr.Group)]
    if FORMAT_ATTR in raw.attrs:
        for name in members.keys() - groups:
            _check_complete(path, members[name])
    return raw, groups


def _check_complete(path: Path, array: Any) -> None:
    if array.metadata.zarr_format == 3 and getattr(array.metadata.chunk_key_encoding, "separator", "") == ".":
        found = sum(1 for file in (path / array.path).glob("c*") if file.suffix != ".partial")
        if array.size and found < array.nchunks:
            raise FileFormatError(
                f"{path} is truncated: {array.basename!r} has {found:,} of its {array.nchunks:,} chunks. "
                "Copy the store again."
            )


@contextlib.contextmanager
def create_zarr(path: Path, contents: Contents, compression: int = 0) -> Iterator[list[Transfer]]:
    """Define a store, for the transfers that fill it."""
    zarr = import_extra("zarr", "Writing a Zarr store")
    root = zarr.create_group(path, zarr_format=3, attributes=contents.attrs)
    codec = (
        zarr.codecs.BloscCodec(cname="zstd", clevel=compression, shuffle="shuffle") if compression else None
    )
    transfers = []
    with warnings.catch_warnings():
        # Consolidated metadata and characters are beyond the specification, but xarray expects the first.
        warnings.filterwarnings("ignore", ".*Zarr (format |V)3 specification")
        for name, variable in contents.variables.items():
            array = root.create_array(
                name,
                shape=variable.shape,
                chunks=write_block_shape(variable),
                dtype=str if variable.dtype.kind == "O" else variable.dtype,
                fill_value=np.nan if variable.dtype.kind == "f" else None,
                compressors=codec,
                dimension_names=variable.dims,
                attributes=variable.attrs,
                chunk_key_encoding=_CHUNK_NAMES,
                config={"write_empty_chunks": True},
            )
            transfers.append(Transfer(variable, array.__setitem__))
        zarr.consolidate_metadata(path)
    yield transfers
