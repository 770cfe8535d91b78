"""From the raw contents of a NetCDF file or Zarr store, ours or not, to a lazy Dataset."""

import json
import math
import warnings
from collections.abc import Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    Key,
    chunks_touched,
    lazy_like,
    map_entries,
    mesh_variables,
    stored_chunks,
    with_renamed_axes,
    without_added,
)
from .._errors import FileFormatError
from .._files import bytes_to_read, decode_attrs, extra_attrs, has_time_units, require_memory
from ._encode import NAMES_ATTR
from ._format_1 import without_added_name
from ._missing import FILL_ATTRS, default_fill, with_missing_marked
from ._names import with_renamed_variables
from ._split import join_components
from ._times import RESOLUTION_ATTR, resolution

RECORDER_ATTR = "neml2_recorder"

_BYTES_PER_CHUNK = 1000  # for the libraries' bookkeeping


def original_names(attrs: Mapping[Any, Any], kind: str) -> dict[Hashable, str]:
    """The names behind the stand-ins of a file's "dimensions" or "variables"."""
    return dict(json.loads(attrs.get(NAMES_ATTR, "{}")).get(kind, {}))


def decode(raw: xr.Dataset, path: Path, mask_and_scale: bool = True, decode_times: bool = True) -> xr.Dataset:
    """Undo `encode`, the CF conventions' packing and masking, and `split=True`."""
    _check_version(raw.attrs, path)
    whole = [v for name, v in raw.variables.items() if name in raw.dims or v.dtype.kind in "OSTU"]
    require_memory(path, bytes_to_read(whole), "its labels and text")
    raw = _without_unlabelled_steps(raw)
    variables = {
        name: _prepared(path, name, var, mask_and_scale, FORMAT_ATTR in raw.attrs)
        for name, var in raw.variables.items()
    }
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
        attrs = without_added(decode_attrs(without_added_name(variable.attrs)))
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


def _check_version(attrs: Mapping[Any, Any], path: Path) -> None:
    version = attrs.get(FORMAT_ATTR, FORMAT_VERSION)
    if not isinstance(version, int | float | np.number) or not version >= 1:
        raise FileFormatError(
            f"{path} has {FORMAT_ATTR} = {version!r}, which is not a version of the format."
        )
    if version not in range(FORMAT_VERSION + 1):
        raise FileFormatError(
            f"{path} has {FORMAT_ATTR} = {version}, which is newer than format {FORMAT_VERSION} that this "
            "release reads. Upgrade neml2-named."
        )


def _without_unlabelled_steps(raw: xr.Dataset) -> xr.Dataset:
    """A recording without the steps at its end that another program began and never labelled."""
    dim = raw.attrs.get(RECORDER_ATTR)
    if dim not in raw.variables or raw.variables[dim].dims != (dim,):
        return raw
    labels = raw.variables[dim].values
    labelled = np.flatnonzero((labels == labels) & (labels != default_fill(labels.dtype)))
    return raw.isel({dim: slice(labelled[-1] + 1 if len(labelled) else 0)})


def _prepared(path: Path, name: Hashable, variable: xr.Variable, mask: bool, is_ours: bool) -> xr.Variable:
    """A raw variable that refuses absurd reads, and that xarray will then decode without loss."""
    dtype = variable.dtype
    variable = lazy_like(variable, partial(_read, path, name, variable))
    attrs = variable.attrs
    if dtype.names == ("r", "i") and dtype[0] == dtype[1] and dtype[0].kind == "f":
        return map_entries(_as_complex, variable, f"c{dtype.itemsize}")
    if dtype.kind in "OSTU":  # text has no NaN; what was never written reads as it is stored
        variable.attrs = {key: value for key, value in attrs.items() if key not in FILL_ATTRS}
        return variable
    return with_missing_marked(path, name, variable, is_ours) if mask else variable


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
