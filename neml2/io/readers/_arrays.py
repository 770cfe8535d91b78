"""NetCDF files and Zarr stores, ours or not."""

import warnings
from pathlib import Path

import xarray as xr

from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._storage import decode, is_netcdf, is_zarr, open_netcdf, open_zarr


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
    if groups:
        listing = ", ".join(repr(name if group is None else f"{group}/{name}") for name in groups)
        if not dataset.variables:
            raw.close()
            raise FileFormatError(f"{path} keeps its variables in groups: {listing}. Choose one with group=.")
        warn(f"{path} also has the groups {listing}, which were not read. Choose one with group=.")
    dataset.set_close(raw.close)
    dataset.encoding["source"] = str(path.absolute())
    return dataset
