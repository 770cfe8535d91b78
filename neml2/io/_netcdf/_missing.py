"""Cells without a value: outside the valid range, or never written. xarray itself masks only fill values."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import block_shape, map_entries
from .._errors import FileFormatError
from .._files import has_time_units

FILL_ATTRS = ("_FillValue", "missing_value")
_SAMPLE_ENTRIES = 2**20


def default_fill(dtype: np.dtype[Any]) -> Any:
    """What NetCDF leaves in cells that were never written."""
    return dtype.type(netCDF4.default_fillvals[dtype.str[1:]])


def with_missing_marked(path: Path, name: Hashable, variable: xr.Variable, is_ours: bool) -> xr.Variable:
    """The stored numbers, with a fill value in each missing cell, and that value in the attrs."""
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
        # A fill value makes floats of integers, so it is named only if the last block has one.
        last = [slice(-size, None) for size in block_shape(variable.sizes, _SAMPLE_ENTRIES, {})]
        if not (variable[tuple(last)].values == default_fill(dtype)).any():
            variable = map_entries(partial(_checked_for_gaps, path, name), variable, dtype)
        else:
            attrs["_FillValue"] = default_fill(dtype)
    if low is not None:
        variable = map_entries(partial(_within, low, high, attrs["_FillValue"]), variable, dtype)
    fills = [fill for key in FILL_ATTRS if key in attrs for fill in np.ravel(attrs[key])]
    is_time = has_time_units(attrs) or str(attrs.get("dtype")).startswith("timedelta64")
    if dtype.kind in "iu" and dtype.itemsize == 8 and fills and not packed and not is_time:
        return map_entries(partial(_checked_for_rounding, path, name, fills), variable, dtype)
    return variable


def _valid_range(attrs: dict[Any, Any], dtype: np.dtype[Any], packed: bool) -> tuple[Any, Any]:
    """In stored numbers, or None. The attrs go, since they would outlive unpacking and arithmetic."""
    low, high = attrs.pop("valid_min", -np.inf), attrs.pop("valid_max", np.inf)
    bounds = np.ravel(attrs.pop("valid_range", [low, high]))
    if bounds.dtype.kind not in "iuf" or len(bounds) != 2 or np.isinf(bounds).all() or "_Unsigned" in attrs:
        return None, None
    given = [x for x in (low, high) if np.isfinite(x)] or bounds
    if packed and dtype.kind != "f" and np.asarray(given).dtype.kind == "f":  # against CF, these are unpacked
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
