"""Reading a NetCDF file or a Zarr store, from any program, and decoding it into a lazy Dataset."""

import json
import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import MeshParts
from ..._xarray import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    Key,
    add_mesh,
    block_shape,
    chunks_touched,
    described_topology,
    lazy_like,
    map_entries,
    mesh_variables,
    read_fields,
    stored_chunks,
    warning_if_damaged,
    with_renamed_axes,
    without_added,
)
from ...axes import Labels, warn
from ...types import Vec
from .._errors import FileFormatError, closed_on_error, explained
from .._files import Stamp, bytes_to_read, changed, decode_attrs, extra_attrs, has_time_units, require_memory
from .._format import Option
from ._encode import NAMES_ATTR, with_renamed_variables
from ._file import open_netcdf
from ._split import join_components
from ._times import RESOLUTION_ATTR, resolution

RECORDER_ATTR = "neml2_recorder"
OPTIONS = (
    Option("group", "NAME", "the group that holds the variables"),
    Option("mask_and_scale", None, "leave packed and missing values as stored"),
    Option("decode_times", None, "leave dates as stored"),
)

# Takes a path and a group. Returns the raw contents, and the names of the subgroups.
Opener = Callable[[Path, str | None], tuple[xr.Dataset, list[str]]]

_MESH_GROUP = "neml2_mesh"  # in format 1
_BYTES_PER_CHUNK = 1000  # for the libraries' bookkeeping
_FILL_ATTRS = ("_FillValue", "missing_value")
_SAMPLE_ENTRIES = 2**20  # searched for unwritten integers on opening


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
        warnings.filterwarnings("ignore", "Duplicate dimension names")  # such a variable raises on use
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


def original_names(attrs: Mapping[Any, Any], kind: str) -> dict[Hashable, str]:
    """The original name for each substitute among a file's "dimensions" or "variables"."""
    return dict(json.loads(attrs.get(NAMES_ATTR, "{}")).get(kind, {}))


def decode(raw: xr.Dataset, path: Path, mask_and_scale: bool = True, decode_times: bool = True) -> xr.Dataset:
    """Undo `encode`, the CF conventions' packing and masking, and `split=True`."""
    _check_version(raw.attrs, path)
    whole = [v for name, v in raw.variables.items() if name in raw.dims or v.dtype.kind in "OSTU"]
    require_memory(path, bytes_to_read(whole), "its labels and text")
    raw = _without_unlabelled_steps(raw)
    is_ours = FORMAT_ATTR in raw.attrs
    variables = {name: _prepared(path, name, x, mask_and_scale, is_ours) for name, x in raw.variables.items()}
    dates = _dates(variables) if decode_times else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multiple fill values")  # all are masked, as they should be
        decoded = xr.decode_cf(
            xr.Dataset(variables, attrs=raw.attrs),
            mask_and_scale=mask_and_scale,
            decode_times={str(name): dates.get(name, False) for name in variables},
            decode_timedelta=xr.coders.CFTimedeltaCoder(decode_via_units=False),
        )

    dims, names = original_names(raw.attrs, "dimensions"), original_names(raw.attrs, "variables")
    restored = {}
    for name in variables:
        variable = decoded.variables[name].to_base_variable()
        if name in decoded.coords and variable.dtype.kind in "OT":
            labels = variable.values
            if all(isinstance(label, str) for label in labels.flat):
                variable = variable.copy(data=np.array(labels.tolist(), dtype=str).reshape(labels.shape))
        chunks = {dims.get(dim, dim): size for dim, size in stored_chunks(variable).items()}
        variable.dims = tuple(dims.get(dim, dim) for dim in variable.dims)
        attrs = without_added(decode_attrs(_without_added_name(variable.attrs)))
        variable.attrs = with_renamed_axes(with_renamed_variables(attrs, names), dims)
        variable.encoding = {"preferred_chunks": chunks} if chunks else {}
        restored[names.get(name, name)] = variable
    attrs = {key: value for key, value in decoded.attrs.items() if key not in (NAMES_ATTR, RECORDER_ATTR)}
    dataset = xr.Dataset(restored, attrs=without_added(decode_attrs(attrs)))
    dataset = dataset.set_coords([names.get(name, name) for name in decoded.coords])
    mesh = mesh_variables(dataset)
    if "connectivity" in mesh:
        require_memory(path, bytes_to_read([dataset.variables[mesh["connectivity"]]]), "its mesh")
    return join_components(dataset.drop_vars([name for part, name in mesh.items() if "ugrid" in part]))


def _without_added_name(attrs: dict[Any, Any]) -> dict[Any, Any]:
    """Remove the name that format 1 gave to a split variable only because CF asks for one."""
    added = attrs.pop("neml2_added_name", None)
    return {key: x for key, x in attrs.items() if key not in ("long_name", "standard_name") or x != added}


def _check_version(attrs: Mapping[Any, Any], path: Path) -> None:
    version = attrs.get(FORMAT_ATTR, FORMAT_VERSION)
    if not isinstance(version, int | float | np.number) or not version >= 1:
        raise FileFormatError(f"{path} has {FORMAT_ATTR} = {version!r}, which is not a version.")
    if version not in range(FORMAT_VERSION + 1):
        raise FileFormatError(
            f"{path} has {FORMAT_ATTR} = {version}, which is newer than format {FORMAT_VERSION} that this "
            "release reads. Upgrade neml2-named."
        )


def _without_unlabelled_steps(raw: xr.Dataset) -> xr.Dataset:
    """Drop the steps at the end of a recording that another program began but never labelled."""
    dim = raw.attrs.get(RECORDER_ATTR)
    if dim not in raw.variables or raw.variables[dim].dims != (dim,):
        return raw
    labels = raw.variables[dim].values
    labelled = np.flatnonzero((labels == labels) & (labels != default_fill(labels.dtype)))
    return raw.isel({dim: slice(labelled[-1] + 1 if len(labelled) else 0)})


def _prepared(path: Path, name: Hashable, variable: xr.Variable, mask: bool, is_ours: bool) -> xr.Variable:
    """Wrap a raw variable so that implausibly large reads raise, and xarray decodes it without loss."""
    dtype = variable.dtype
    variable = lazy_like(variable, partial(_read, path, name, variable))
    attrs = variable.attrs
    if dtype.names == ("r", "i") and dtype[0] == dtype[1] and dtype[0].kind == "f":
        return map_entries(_as_complex, variable, f"c{dtype.itemsize}")
    if dtype.kind in "OSTU":  # text has no NaN; what was never written reads as it is stored
        variable.attrs = {key: value for key, value in attrs.items() if key not in _FILL_ATTRS}
        return variable
    return _with_missing_marked(path, name, variable, is_ours) if mask else variable


def _read(path: Path, name: Hashable, variable: xr.Variable, key: Key) -> NDArray[Any]:
    count = math.prod(map(len, chunks_touched(variable, key)))
    require_memory(path, _BYTES_PER_CHUNK * count, f"the {count:,} chunks of {name!r} in one read")
    return variable[key].values


def _as_complex(pairs: NDArray[Any]) -> NDArray[Any]:
    numbers = np.empty(pairs.shape, f"c{pairs.dtype.itemsize}")
    numbers.real, numbers.imag = pairs["r"], pairs["i"]
    return numbers


def _dates(variables: Mapping[Hashable, xr.Variable]) -> dict[Hashable, Any]:
    """A decoder for each variable that holds dates that numpy can hold. Other calendars stay numbers."""
    coders: dict[Hashable, Any] = {}
    for name, variable in variables.items():
        if not has_time_units(variable.attrs) or "units" in extra_attrs(variable.attrs):
            continue
        coder = xr.coders.CFDatetimeCoder(use_cftime=False, time_unit=resolution(variable))
        try:
            xr.decode_cf(xr.Dataset({"dates": variable}), decode_times=coder, decode_coords=False)
        except (ValueError, OverflowError):
            continue
        coders[name] = coder
        variable.attrs.pop(RESOLUTION_ATTR, None)
        if isinstance(bounds := variable.attrs.get("bounds"), str):
            coders.setdefault(bounds, coder)
    return coders


def default_fill(dtype: np.dtype[Any]) -> Any:
    """What NetCDF leaves in cells that were never written."""
    return dtype.type(netCDF4.default_fillvals[dtype.str[1:]])


def _with_missing_marked(path: Path, name: Hashable, variable: xr.Variable, is_ours: bool) -> xr.Variable:
    """Put a fill value in the cells that are out of range or were never written, for xarray to mask."""
    dtype, attrs = variable.dtype, variable.attrs
    packed = "scale_factor" in attrs or "add_offset" in attrs
    if dtype.kind == "f" and np.asarray(attrs.get("missing_value")).dtype.kind == "f":
        with np.errstate(over="ignore"):  # a float64 1e20 equals no float32
            attrs["missing_value"] = np.asarray(attrs["missing_value"]).astype(dtype)[()]
    if variable.dims == (name,) or dtype.kind not in "iuf" or dtype == np.float16:
        return variable
    low, high = _valid_range(attrs, dtype, packed)
    may_be_unwritten = "_FillValue" not in attrs and "_Unsigned" not in attrs and not path.is_dir()
    if low is not None or (may_be_unwritten and (dtype.kind == "f" or (packed and dtype.itemsize > 1))):
        attrs.setdefault("_FillValue", default_fill(dtype))
    elif may_be_unwritten and dtype.kind == "i" and dtype.itemsize > 1 and not is_ours:
        # A fill value turns integers into floats, so set one only if the last block has unwritten cells.
        last = [slice(-size, None) for size in block_shape(variable.sizes, _SAMPLE_ENTRIES, {})]
        if (variable[tuple(last)].values == default_fill(dtype)).any():
            attrs["_FillValue"] = default_fill(dtype)
        else:
            variable = map_entries(partial(_checked_for_gaps, path, name), variable, dtype)
    if low is not None:
        variable = map_entries(partial(_within, low, high, attrs["_FillValue"]), variable, dtype)
    fills = [fill for key in _FILL_ATTRS if key in attrs for fill in np.ravel(attrs[key])]
    is_time = has_time_units(attrs) or str(attrs.get("dtype")).startswith("timedelta64")
    if dtype.kind in "iu" and dtype.itemsize == 8 and fills and not packed and not is_time:
        return map_entries(partial(_checked_for_rounding, path, name, fills), variable, dtype)
    return variable


def _valid_range(attrs: dict[Any, Any], dtype: np.dtype[Any], packed: bool) -> tuple[Any, Any]:
    """The valid range in stored numbers, or Nones. Its attrs are removed, since they would go stale."""
    low, high = attrs.pop("valid_min", -np.inf), attrs.pop("valid_max", np.inf)
    bounds = np.ravel(attrs.pop("valid_range", [low, high]))
    if bounds.dtype.kind not in "iuf" or len(bounds) != 2 or np.isinf(bounds).all() or "_Unsigned" in attrs:
        return None, None
    given = [x for x in (low, high) if np.isfinite(x)] or bounds
    if packed and dtype.kind != "f" and np.asarray(given).dtype.kind == "f":  # unpacked bounds, despite CF
        bounds = np.sort(np.round((bounds - attrs.get("add_offset", 0)) / attrs.get("scale_factor", 1)))
    with np.errstate(over="ignore"):  # a float32 0.1 lies above a float64 one
        return tuple(bounds.astype(dtype) if dtype.kind == "f" else bounds)


def _within(low: Any, high: Any, fill: Any, block: NDArray[Any]) -> NDArray[Any]:
    return np.where((block < low) | (block > high), block.dtype.type(fill), block)


def _checked_for_gaps(path: Path, name: Hashable, block: NDArray[Any]) -> NDArray[Any]:
    if (block == default_fill(block.dtype)).any():
        raise FileFormatError(
            f"{path}: variable {name!r} has integers that were never written. Select other entries, or pass "
            f"mask_and_scale=False to read them as {default_fill(block.dtype)}."
        )
    return block


def _checked_for_rounding(path: Path, name: Hashable, fills: list[Any], block: NDArray[Any]) -> NDArray[Any]:
    large = block[(block > 2**53) | (block < -(2**53))]
    if not np.isin(large, fills).all():
        raise FileFormatError(
            f"{path}: variable {name!r} has missing values, so it is read as float64, which would round its "
            "integers beyond 2**53. Pass mask_and_scale=False to read them as they are stored."
        )
    return block
