"""`split=True`: one variable per physical component, and the way back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from ..._xarray import base_coords, component_axis, known_positions, read_notes, stacked, usual_base_order
from ...axes import AxisError, flatten

FIELD_ATTR = "neml2_field"
AXES_ATTR = "neml2_axes"
COMPONENT_ATTR = "neml2_component"
_MARKS = (FIELD_ATTR, AXES_ATTR, COMPONENT_ATTR)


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
                    raise AxisError(
                        f"split=True would call a component of {field!r} {name!r}, which is taken. "
                        "Rename one of the two."
                    )
                part = variable.isel(dict(zip(dims, positions, strict=True)))
                part.attrs = {
                    **variable.attrs,
                    "long_name": _long_name(variable.attrs, field, component),
                    FIELD_ATTR: field,
                    AXES_ATTR: " ".join(dims),
                    COMPONENT_ATTR: " ".join(component),
                }
                variables[name] = part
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
    if attrs.get("Conventions") == "CF-1.11":  # which format 1 added without saying so
        del attrs["Conventions"]
    return xr.Dataset(kept, attrs=attrs).set_coords(kept.keys() & dataset.coords.keys())


def component_dims(variable: xr.Variable) -> list[str]:
    """In the value's order, not xarray's, so that `F_xy` is row x and column y after any transpose."""
    dims = [str(dim) for dim in variable.dims if component_axis(dim)]
    noted = [dim for dim in read_notes(variable.attrs).get("base", []) if component_axis(dim)]
    return noted if set(noted) == set(dims) else usual_base_order(dims)


def _long_name(attrs: Mapping[Any, Any], field: Hashable, component: Sequence[str]) -> str:
    label = "".join(component)
    return f"{attrs['long_name']} ({label})" if "long_name" in attrs else f"{label} component of {field}"


def _complete_set(dataset: xr.Dataset, field: str, dims: list[str]) -> dict[str, xr.Variable]:
    """The variables that hold all components of a field, in order; empty if one is missing or unlike."""
    axes = [axis for dim in dims if (axis := component_axis(dim)) and dim not in dataset.dims]
    if not dims or [axis.name for axis in axes] != dims:
        return {}
    parts, kinds = {}, set()
    # The name counts too, since attributes outlive arithmetic in other tools.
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
    joined.encoding |= first.encoding
    component = first.attrs[COMPONENT_ATTR].split()
    long_name = joined.attrs.pop("long_name", None)
    if isinstance(long_name, str) and long_name != _long_name({}, field, component):
        joined.attrs["long_name"] = long_name.removesuffix(f" ({''.join(component)})")
    return joined
