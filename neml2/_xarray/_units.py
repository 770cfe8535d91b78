"""Units on xarray objects.

xarray keeps attrs through `x ** 2` and `xr.concat`, so the unit in them can be stale. We therefore mark the
units that we hand out. A marked unit is trusted only while the variable still has its `encoding`, which
arithmetic drops, and has not grown.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import xarray as xr

from .._units import DIFFERENCE, is_difference, same_unit, udunits, unit_in, without_unit
from ._convention import UNITS_ATTR

XarrayT = TypeVar("XarrayT", xr.Dataset, xr.DataArray)

_SHAPE = "original_shape"  # in the encoding, where xarray's NetCDF readers put it too


class _HandedOut(str):
    """A unit that we put in attrs, as opposed to the same text put there later by the user."""


def file_unit_attrs(unit: str | None) -> dict[str, Any]:
    """The attrs that record a unit: `units` spelt for UDUNITS, and `neml2_units` in our own spelling."""
    if not unit:
        return {}
    return {"units": udunits(unit), **(DIFFERENCE if is_difference(unit) else {}), UNITS_ATTR: unit}


def recorded_unit(attrs: Mapping[Any, Any]) -> str | None:
    """The unit that attrs record: `neml2_units`, unless `units` has been changed since."""
    return str(attrs[UNITS_ATTR]) if _is_ours(attrs) else unit_in(attrs)


def _is_ours(attrs: Mapping[Any, Any]) -> bool:
    own, written = attrs.get(UNITS_ATTR), unit_in(attrs)
    return isinstance(own, str) and (same_unit(own, written) or udunits(own) == attrs.get("units"))


def mark_units(dataset: xr.Dataset) -> xr.Dataset:
    """Mark the units of the fields of a Dataset that we have just made."""
    for name in dataset.data_vars:
        variable = dataset.variables[name]
        if (unit := recorded_unit(variable.attrs)) is not None:
            variable.attrs |= {"units": _HandedOut(variable.attrs["units"]), UNITS_ATTR: _HandedOut(unit)}
            variable.encoding[_SHAPE] = variable.shape
    return dataset


def without_stale_units(obj: XarrayT) -> XarrayT:
    """Remove the unit of each variable that xarray has computed since we handed it out."""
    if not any(map(_is_stale, _variables(obj))):
        return obj
    obj = obj.copy(deep=False)
    for variable in filter(_is_stale, _variables(obj)):
        variable.attrs = without_unit({key: x for key, x in variable.attrs.items() if key != UNITS_ATTR})
    return obj


def _variables(obj: xr.Dataset | xr.DataArray) -> list[xr.Variable]:
    return [obj.variable] if isinstance(obj, xr.DataArray) else [obj.variables[x] for x in obj.data_vars]


def _is_stale(variable: xr.Variable) -> bool:
    units, mark = variable.attrs.get("units"), variable.attrs.get(UNITS_ATTR)
    if units is None or (isinstance(mark, _HandedOut) and not isinstance(units, _HandedOut)):
        return False
    has_grown = variable.size > math.prod(variable.encoding.get(_SHAPE, variable.shape))
    return has_grown or (not variable.encoding and _is_ours(variable.attrs))
