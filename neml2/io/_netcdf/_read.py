"""A NetCDF file or a Zarr store as a lazy Dataset."""

import warnings
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from ..._xarray import add_mesh, warning_if_damaged
from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._files import Stamp, changed
from .._format import Option
from ._decode import decode
from ._file import open_netcdf
from ._format_1 import MESH_GROUP, mesh_of_format_1

OPTIONS = (
    Option("group", "NAME", "the group that holds the variables"),
    Option("mask_and_scale", None, "leave packed and missing values as stored"),
    Option("decode_times", None, "leave dates as stored"),
)

# From a path and a group, the contents as they are stored, and the names of the groups below them.
Opener = Callable[[Path, str | None], tuple[xr.Dataset, list[str]]]


def read_arrays(
    path: Path,
    opener: Opener = open_netcdf,
    *,
    group: str | None = None,
    mask_and_scale: bool = True,
    decode_times: bool = True,
) -> xr.Dataset:
    before = Stamp.of(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate dimension names")  # refused when it is used
        raw, groups = opener(path, group)
        with closed_on_error(raw), explained(f"{path} has metadata that cannot be decoded"):
            dataset = decode(raw, path, mask_and_scale, decode_times)
    dataset.set_close(raw.close)
    dataset.encoding["source"] = str(path.absolute())
    groups = [f"{group}/{name}" if group else name for name in groups]
    with closed_on_error(raw):
        for name in [name for name in groups if name.rpartition("/")[2] == MESH_GROUP]:
            groups.remove(name)
            with warning_if_damaged(path), read_arrays(path, opener, group=name) as stored:
                add_mesh(dataset, mesh_of_format_1(path, stored))
            if Stamp.of(path) != before:  # the group was opened apart, and may be another file's
                raise changed(path)
        if listing := ", ".join(map(repr, groups)):
            if not dataset.variables:
                raise FileFormatError(
                    f"{path} keeps its variables in groups: {listing}. Choose one with group=."
                )
            warn(f"{path} also has the groups {listing}, which were not read. Choose one with group=.")
    return dataset
