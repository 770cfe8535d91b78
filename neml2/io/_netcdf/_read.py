"""Reading a NetCDF file or a Zarr store as a lazy Dataset."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from ..._mesh import MeshParts
from ..._xarray import add_mesh, described_topology, read_fields, warning_if_damaged
from ...axes import Labels, warn
from ...types import Vec
from .._errors import FileFormatError, closed_on_error, explained
from .._files import Stamp, bytes_to_read, changed, require_memory
from .._format import Option
from ._decode import decode
from ._file import open_netcdf

OPTIONS = (
    Option("group", "NAME", "the group that holds the variables"),
    Option("mask_and_scale", None, "leave packed and missing values as stored"),
    Option("decode_times", None, "leave dates as stored"),
)

# Takes a path and a group. Returns the raw contents, and the names of the subgroups.
Opener = Callable[[Path, str | None], tuple[xr.Dataset, list[str]]]
_MESH_GROUP = "neml2_mesh"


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
        warnings.filterwarnings(
            "ignore", "Duplicate dimension names"
        )  # such a variable raises when it is used
        raw, groups = opener(path, group)
        with closed_on_error(raw), explained(f"{path} has metadata that cannot be decoded"):
            dataset = decode(raw, path, mask_and_scale, decode_times)
    dataset.set_close(raw.close)
    dataset.encoding["source"] = str(path.absolute())
    groups = [f"{group}/{name}" if group else name for name in groups]
    with closed_on_error(raw):
        for name in [name for name in groups if name.rpartition("/")[2] == _MESH_GROUP]:
            groups.remove(name)
            with warning_if_damaged(path), read_arrays(path, opener, group=name) as stored:
                add_mesh(dataset, _mesh_of_format_1(path, stored))
            if Stamp.of(path) != before:  # the path was opened twice, and may have been replaced between
                raise changed(path)
        if listing := ", ".join(map(repr, groups)):
            if not dataset.variables:
                raise FileFormatError(
                    f"{path} keeps its variables in groups: {listing}. Choose one with group=."
                )
            warn(f"{path} also has the groups {listing}, which were not read. Choose one with group=.")
    return dataset


def _mesh_of_format_1(path: Path, group: xr.Dataset) -> MeshParts:
    """Format 1 kept the mesh in a group of its own, with the blocks' connectivity concatenated."""
    require_memory(path, bytes_to_read(group.variables.values()), "its mesh")
    description = json.loads(group.attrs["mesh"])
    position = read_fields(group[["position"]], None)["position"]
    if not isinstance(position, Vec):
        raise ValueError("its positions are not vectors")
    ids = position._labels["node"], Labels(group["element"].values, group["element"].attrs)
    ends = np.cumsum([np.prod(block["shape"]) for block in description["blocks"]], dtype=int)
    rows = np.split(group["connectivity"].values, ends)
    sets = [group[name].values for name in ("set_nodes", "set_elements", "set_sides")]
    return MeshParts(described_topology(description, ids, rows, sets), position, description["axis"])
