"""Dates and durations as the integers and units of the CF conventions."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import BLOCK_BYTES, blocks, map_entries, stored_chunks

RESOLUTION_ATTR = "neml2_resolution"  # the dtype's unit, for dates that are written in a coarser one

_RESOLUTIONS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_UNITS = {"D": "days", "h": "hours", "m": "minutes", **_RESOLUTIONS}
_EPOCH = " since 1970-01-01"


def encode_times(variable: xr.Variable, name: Hashable, dataset: xr.Dataset) -> tuple[xr.Variable, Any]:
    """A variable of dates or durations as int64, and the attributes that say how to get it back."""
    own, (unit, has_gaps) = np.datetime_data(variable.dtype)[0], _survey(variable)
    attrs: dict[str, Any] = {"_FillValue": np.iinfo(np.int64).min} if has_gaps else {}
    if variable.dtype.kind == "m":
        unit, attrs = own, {**attrs, "units": _UNITS[own], "dtype": variable.dtype.name}
    else:
        for other, partner in dataset.variables.items():  # CF wants dates and their bounds in one unit
            is_paired = str(partner.attrs.get("bounds")) == name or str(variable.attrs.get("bounds")) == other
            if is_paired and partner.dtype.kind == "M":
                unit = max(unit, _survey(partner)[0], key=list(_UNITS).index)
        attrs |= {"units": _UNITS[unit] + _EPOCH, "calendar": "proleptic_gregorian"}
        attrs |= {RESOLUTION_ATTR: own} if unit != own else {}
    return map_entries(partial(_counted, unit), variable, np.int64), attrs


def resolution(variable: xr.Variable) -> Any:
    """The time unit of the `datetime64` dtype into which stored dates are read."""
    ours = {units + _EPOCH: unit for unit, units in _RESOLUTIONS.items() if variable.dtype.kind == "i"}
    return variable.attrs.get(RESOLUTION_ATTR) or ours.get(variable.attrs["units"], "ns")


def _survey(variable: xr.Variable) -> tuple[str, bool]:
    """The coarsest exact unit, and whether any entry is NaT. Seconds are kept, since all tools read them."""
    units, has_gaps = ["s"] if np.datetime_data(variable.dtype)[0] == "s" else list(_UNITS), False
    for where in blocks(variable.sizes, BLOCK_BYTES // 8, stored_chunks(variable)):
        times = variable[where].values
        has_gaps |= bool(np.isnat(times).any())
        while not np.array_equal(times.astype(f"{times.dtype.kind}8[{units[0]}]"), times, equal_nan=True):
            del units[0]
    return units[0], has_gaps


def _counted(unit: str, times: NDArray[Any]) -> NDArray[np.int64]:
    return times.astype(f"{times.dtype.kind}8[{unit}]").astype(np.int64)
