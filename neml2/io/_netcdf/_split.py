"""`split=True`, which writes one variable per physical component, and the joining of those on reading."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from ..._xarray import base_coords, component_axis, known_positions, read_notes, stacked, usual_base_order
from ...axes import AxisError, flatten

# The attributes that say which component of which field a variable holds.
_MARKS = FIELD_ATTR, AXES_ATTR, COMPONENT_ATTR = "neml2_field", "neml2_axes", "neml2_component"


def split_components(dataset: xr.Dataset) -> xr.Dataset:
    """A Dataset of physical components, each in a variable of its own. Nothing is read."""
    axes = {dim: axis for dim in dataset.dims if (axis := component_axis(dim))}
    labels = {dim: [axis.labels[i] for i in known_positions(dataset, dim)] for dim, axis in axes.items()}
    variables: dict[Hashable, xr.Variable] = {}
    for field, variable in dataset.variables.items():
        dims = component_dims(variable)
        if not dims:
            variables[field] = variable
        elif field not in labels:
            for name, positions, component in flatten(str(field), [labels[dim] for dim in dims], ""):
                if name in dataset.variables or name in dataset.dims or name in variables:
                    problem = f"split=True would call a component of {field!r} {name!r}, which is taken"
                    raise AxisError(f"{problem}. Rename one of the two.")
                variables[name] = part = variable.isel(dict(zip(dims, positions, strict=True)))
                marks = dict(zip(_MARKS, (field, " ".join(dims), " ".join(component)), strict=True))
                long_name = _long_name(variable.attrs, field, component)
                part.attrs = {**variable.attrs, "long_name": long_name, **marks}
    return xr.Dataset(variables, attrs=dataset.attrs).set_coords(variables.keys() & dataset.coords.keys())


def join_components(dataset: xr.Dataset) -> xr.Dataset:
    """Reassemble, lazily, every complete set that `split_components` made. Other variables stay."""
    variables: dict[Hashable, xr.Variable] = {}
    tried: set[tuple[str, str]] = set()
    used: set[Hashable] = set()
    for name, variable in dataset.variables.items():
        field, axes = variable.attrs.get(FIELD_ATTR), variable.attrs.get(AXES_ATTR)
        if isinstance(field, str) and isinstance(axes, str) and (field, axes) not in tried:
            tried.add((field, axes))
            is_free = field not in dataset.variables and field not in dataset.dims and field not in variables
            if is_free and (parts := _complete_set(dataset, field, axes.split())):
                variables[field] = _joined(field, axes.split(), list(parts.values()))
                variables |= base_coords(axes.split())
                used.update(parts)
        variables[name] = variable
    if not used:
        return dataset
    kept = {name: variable for name, variable in variables.items() if name not in used}
    attrs = dict(dataset.attrs)
    if attrs.get("Conventions") == "CF-1.11":  # format 1 added it, without listing it as added
        del attrs["Conventions"]
    return xr.Dataset(kept, attrs=attrs).set_coords(kept.keys() & dataset.coords.keys())


def component_dims(variable: xr.Variable) -> list[str]:
    """A variable's component axes in the value's order, so that `F_xy` is row x even after a transpose."""
    dims = [str(dim) for dim in variable.dims if component_axis(dim)]
    noted = [dim for dim in read_notes(variable.attrs).get("base", []) if component_axis(dim)]
    return noted if set(noted) == set(dims) else usual_base_order(dims)


def _long_name(attrs: Mapping[Any, Any], field: Hashable, component: Sequence[str]) -> str:
    label = "".join(component)
    return f"{attrs['long_name']} ({label})" if "long_name" in attrs else f"{label} component of {field}"


def _complete_set(dataset: xr.Dataset, field: str, dims: list[str]) -> dict[str, xr.Variable]:
    """The variables of all of a field's components, in order. Empty if one is missing or does not match."""
    axes = [axis for dim in dims if (axis := component_axis(dim)) and dim not in dataset.dims]
    if not dims or [axis.name for axis in axes] != dims:
        return {}
    parts, kinds = {}, set()
    # Check the names too, since other tools keep the attributes through arithmetic.
    for name, _, component in flatten(field, [axis.labels for axis in axes], ""):
        part = dataset.variables.get(name)
        marks = [field, " ".join(dims), " ".join(component)]
        if part is None or [part.attrs.get(mark) for mark in _MARKS] != marks:
            return {}
        parts[name] = part
        kinds.add((part.dims, str(part.attrs.get("units"))))
    return parts if len(kinds) == 1 else {}


def _joined(field: str, dims: list[str], parts: list[xr.Variable]) -> xr.Variable:
    first = parts[0]
    base = {dim: labels.size for dim, labels in base_coords(dims).items()}
    attrs = {key: value for key, value in first.attrs.items() if key not in _MARKS}
    joined = stacked(parts, base, first.ndim, attrs)
    component = first.attrs[COMPONENT_ATTR].split()
    long_name = joined.attrs.pop("long_name", None)
    if isinstance(long_name, str) and long_name != _long_name({}, field, component):
        joined.attrs["long_name"] = long_name.removesuffix(f" ({''.join(component)})")
    return joined
