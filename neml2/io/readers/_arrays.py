"""NetCDF files and Zarr stores, ours or not."""

import warnings
from functools import partial
from pathlib import Path

import xarray as xr

from ..._mesh import Mesh
from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._storage import (
    MESH_GROUP,
    bytes_to_read,
    decode,
    is_netcdf,
    is_zarr,
    mesh_from_dataset,
    open_netcdf,
    open_zarr,
    require_memory,
)
from ._meshes import offer_mesh


def recognises(path: Path, head: bytes) -> bool:
    return is_netcdf(path, head) if head else is_zarr(path)


def read(
    path: Path, *, group: str | None = None, mask_and_scale: bool = True, decode_times: bool = True
) -> xr.Dataset:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate dimension names")  # refused when it is used
        raw, groups = (open_zarr if path.is_dir() else open_netcdf)(path, group)
        with closed_on_error(raw), explained(f"{path} has metadata that cannot be decoded"):
            dataset = decode(raw, path, mask_and_scale, decode_times)
    if MESH_GROUP in groups:
        groups.remove(MESH_GROUP)
        offer_mesh(dataset, partial(_read_mesh, path, f"{group}/{MESH_GROUP}" if group else MESH_GROUP))
    if groups:
        listing = ", ".join(repr(name if group is None else f"{group}/{name}") for name in groups)
        if not dataset.variables:
            raw.close()
            raise FileFormatError(f"{path} keeps its variables in groups: {listing}. Choose one with group=.")
        warn(f"{path} also has the groups {listing}, which were not read. Choose one with group=.")
    dataset.set_close(raw.close)
    dataset.encoding["source"] = str(path.absolute())
    return dataset


def _read_mesh(path: Path, group: str) -> Mesh:
    with read(path, group=group) as dataset:
        require_memory(path, bytes_to_read(dataset.variables.values()), "its mesh")
        return mesh_from_dataset(dataset)
