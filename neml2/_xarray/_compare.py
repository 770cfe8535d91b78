"""Whether two Datasets have the same fields, axes and labels, so that they can be parts of one."""

from collections.abc import Collection, Hashable

import xarray as xr

from .._units import same_unit
from ..axes import first_difference, show_label
from ._convention import read_roles
from ._units import recorded_unit


def find_difference(expected: xr.Dataset, found: xr.Dataset, along: Collection[Hashable]) -> str | None:
    """Describe the first difference in structure. Sizes and labels may differ on the axes `along`."""
    for name in [*expected.data_vars, *found.data_vars]:
        if name not in found.data_vars or name not in expected.data_vars:
            return f"field {name!r} is {'new' if name in found.data_vars else 'missing'}"
        old, new = expected.variables[name], found.variables[name]
        if set(old.dims) != set(new.dims):
            return f"field {name!r} has the axes {new.dims}, not {old.dims}"
        if old.dtype != new.dtype:
            return f"field {name!r} has dtype {new.dtype}, not {old.dtype}"
    old_roles, new_roles = read_roles(expected), read_roles(found)
    for dim in [*expected.dims, *found.dims]:
        if dim not in old_roles or dim not in new_roles:
            return f"axis {dim!r} is {'new' if dim in new_roles else 'missing'}"
        if old_roles[dim] != new_roles[dim]:
            return f"axis {dim!r} has role {new_roles[dim]!r}, not {old_roles[dim]!r}"
        if dim not in along and expected.sizes[dim] != found.sizes[dim]:
            return f"axis {dim!r} has size {found.sizes[dim]}, not {expected.sizes[dim]}"
        if (dim in expected.coords) != (dim in found.coords):
            return f"axis {dim!r} has {'gained' if dim in found.coords else 'lost its'} labels"
        if dim in expected.coords and dim not in along:
            was, now = expected.variables[dim].values, found.variables[dim].values
            if (at := first_difference(was, now)) is not None:
                label = show_label(now[at])
                return f"axis {dim!r} has the label {label} at position {at}, not {show_label(was[at])}"
    for name in [name for name in (*expected.coords, *found.coords) if name not in old_roles]:
        if name not in expected.coords or name not in found.coords:
            return f"coordinate {name!r} is {'new' if name in found.coords else 'missing'}"
        old, new = expected.variables[name], found.variables[name]
        is_fixed = set(old.dims).isdisjoint(along)
        if old.dims != new.dims or (
            is_fixed and first_difference(old.values.ravel(), new.values.ravel()) is not None
        ):
            return f"coordinate {name!r} has changed"
    for name, variable in expected.variables.items():
        before, after = (recorded_unit(x.attrs) for x in (variable, found.variables.get(name, variable)))
        if not same_unit(before, after) and (name in expected.data_vars or (before and after)):
            return f"{name!r} has the unit {after!r}, not {before!r}"
    return None
