"""Whether two Datasets have the same fields, axes and labels, so that they can be parts of one."""

from collections.abc import Collection, Hashable

import xarray as xr

from .._units import same_unit
from ..axes import first_difference, show_label
from ._convention import read_roles
from ._units import recorded_unit


def find_difference(expected: xr.Dataset, found: xr.Dataset, along: Collection[Hashable]) -> str | None:
    """The first way in which `found` differs, in words. Sizes and labels may differ on the axes `along`."""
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
        if dim in expected.coords:
            old, new = expected.variables[dim], found.variables[dim]
            position = None if dim in along else first_difference(old.values, new.values)
            if position is not None:
                return (
                    f"axis {dim!r} has the label {show_label(new.values[position])} at position {position}, "
                    f"not {show_label(old.values[position])}"
                )
    for name in [name for name in (*expected.coords, *found.coords) if name not in old_roles]:
        if name not in expected.coords or name not in found.coords:
            return f"coordinate {name!r} is {'new' if name in found.coords else 'missing'}"
        old, new = expected.variables[name], found.variables[name]
        is_fixed = not set(old.dims) & set(along)
        if old.dims != new.dims or (
            is_fixed and first_difference(old.values.ravel(), new.values.ravel()) is not None
        ):
            return f"coordinate {name!r} has changed"
    for name, variable in expected.variables.items():
        before, now = recorded_unit(variable.attrs), recorded_unit(found.variables.get(name, variable).attrs)
        if not same_unit(before, now) and (name in expected.data_vars or (before and now)):
            return f"{name!r} has the unit {now!r}, not {before!r}"
    return None
