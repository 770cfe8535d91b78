"""Zarr stores, which hold what a NetCDF file would."""

from functools import partial

from .._format import Format
from .._netcdf import OPTIONS, read_arrays
from ._store import is_zarr, open_zarr, write

FORMAT = Format(
    "Zarr",
    is_zarr,
    partial(read_arrays, opener=open_zarr),
    OPTIONS,
    {".zarr": write},
    ("mandel", "split", "compression"),
)
