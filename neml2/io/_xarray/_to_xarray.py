"""From values to xarray."""

import copy
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from ...axes import ROLES, AxisError, Labels, Role, base_axis, merge_labels, placeholder_role
from ...types import Scalar, Tensor, Value
from ._convention import (
    CONVENTION_ATTRS,
    FORMAT_ATTR,
    FORMAT_VERSION,
    Packing,
    base_coords,
    check_packing,
    lone_half,
    packed_name,
    usual_base_order,
    with_notes,
    write_roles,
)
from ._lazy import Key, lazy_variable
from ._packing import repack


class _Axis(NamedTuple):
    """What the fields seen so far say about one dimension."""

    size: int
    role: Role
    field: str
    labels: Labels | None


def to_xarray(fields: Mapping[str, Value], packing: Packing = "physical") -> xr.Dataset:
    """Named values as one `Dataset`: detached copies on the CPU, with their types, roles and labels.

    Args:
        fields: Values by name. Axes of one name are one axis, and must agree in size, role and labels.
        packing: "physical" gives the tensors' components; "mandel" keeps the stored numbers, on base axes
            with the suffix `_mandel`.

    Examples:
        >>> import neml2
        >>> dataset = neml2.to_xarray({"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)})
        >>> dataset["stress"].sel(sr2="xy").item()
        6.0
    """
    dataset = as_dataset(fields, packing)
    for name in dataset.data_vars:
        data = dataset.variables[name].values
        # Scaling has made a copy already; anything else is still a view of the tensor.
        source = fields[str(name)]._data
        is_shared = source.is_cpu and np.may_share_memory(data, source.numpy(force=True))
        dataset.variables[name].data = data.copy() if is_shared else data
    return dataset


def value_to_xarray(value: Value, packing: Packing = "physical") -> xr.DataArray:
    name = "value"
    while name in value.dims:
        name += "_"
    array = to_xarray({name: value}, packing)[name]
    array.name = None
    return array


def as_dataset(fields: Mapping[str, Value], packing: Packing) -> xr.Dataset:
    """A Dataset that reads from the values' own memory when it is read."""
    check_packing(packing)
    check_fields(fields)
    axes: dict[str, _Axis] = {}
    for name, value in fields.items():
        for dim, size, role in zip(_exported_dims(value), value.shape, value.roles, strict=True):
            _add_axis(axes, dim, _Axis(size, role, name, value._labels.get(dim)), fields)
    coordinate_fields = [name for name in fields if name in axes or packed_name(name, "mandel") in axes]
    for name in coordinate_fields:
        _add_coordinate_field(axes, name, fields)

    coords: dict[Hashable, xr.Variable] = base_coords(list(axes))
    for dim, axis in axes.items():
        if axis.labels is not None:
            attrs = _own_attrs(axis.labels.attrs, f"axis {dim!r}")
            if dim in coordinate_fields:
                attrs = with_notes(attrs, field=_numpy_dtype(dim, fields[dim]).name)
            coords[dim] = xr.Variable((dim,), _label_array(dim, axis.labels), attrs)
    variables = {name: _variable(name, value) for name, value in fields.items() if name not in axes}
    dataset = xr.Dataset(variables, coords, {FORMAT_ATTR: FORMAT_VERSION})
    return repack(write_roles(dataset, {dim: axis.role for dim, axis in axes.items()}), packing)


def check_fields(fields: Mapping[str, Value]) -> None:
    if isinstance(fields, xr.Dataset) or not isinstance(fields, Mapping):
        raise TypeError(
            f"expected values by name, such as {{'stress': stress}}, but got {type(fields).__name__}."
        )
    for name, value in fields.items():
        if not isinstance(name, str) or not name:
            raise TypeError(f"{name!r} cannot name a field. Use a non-empty string.")
        if not isinstance(value, Value):
            remedy = "neml2.from_xarray(...)" if hasattr(value, "dims") else "a type, such as Scalar(...)"
            raise TypeError(
                f"field {name!r} is a {type(value).__name__}, not a value. Wrap it with {remedy}."
            )
        if value.data.layout != torch.strided:
            raise TypeError(f"field {name!r} is sparse, which files and xarray are not. Use data.to_dense().")


def _exported_dims(value: Value) -> tuple[str, ...]:
    """The names of the axes that hold the stored numbers. Unnamed ones are counted from the right."""
    return tuple(
        f"{role}_{len(names) - 1 - position}" if name is None else packed_name(name, "mandel")
        for role, names in zip(ROLES, value._layout, strict=True)
        for position, name in enumerate(names)
    )


def _add_axis(axes: dict[str, _Axis], dim: str, new: _Axis, fields: Mapping[str, Value]) -> None:
    old = axes.setdefault(dim, new)
    try:
        if old.role != new.role:
            raise AxisError(
                f"axis {dim!r} has role {old.role!r} in operand 1 and role {new.role!r} in operand 2. "
                "Give it one role with retag, or rename one of the two."
            )
        if old.size != new.size:
            remedy = "Select the same entries in both, or rename one if they are different axes."
            if placeholder_role(dim):
                remedy = "Fields share their unnamed axes: if these differ, name them with .named(...)."
            raise AxisError(
                f"axis {dim!r} has size {old.size} in operand 1 and size {new.size} in operand 2. {remedy}"
            )
        if new.labels is not None and old.labels is None:
            axes[dim] = new
        elif new.labels is not None and old.labels is not None:
            axes[dim] = old._replace(labels=merge_labels([{dim: old.labels}, {dim: new.labels}])[dim])
    except AxisError as error:
        error._add_context(
            "to_xarray", [f"{axis.field!r}, {fields[axis.field]._describe()}" for axis in (old, new)]
        )
        raise


def _add_coordinate_field(axes: dict[str, _Axis], name: str, fields: Mapping[str, Value]) -> None:
    """Take a field that is named like an axis as that axis's labels."""
    value = fields[name]
    problem = f"field {name!r} is named like an axis, so xarray would take it for that axis's labels"
    if not isinstance(value, Scalar) or value.dims != (name,):
        raise AxisError(
            f"{problem}, but it is {value._describe()}. Give the field another name, such as "
            f"{f'{name}_values'!r}."
        )
    supplied = Labels(np.asarray(_variable(name, value)), value._attrs)
    axis = axes[name]
    if axis.labels is not None:
        try:
            merge_labels([{name: axis.labels}, {name: supplied}])
        except AxisError as error:
            raise AxisError(
                f"{problem}, but the two differ. Rename the field or the axis. With the axis as operand 1 "
                f"and the field as operand 2, the {str(error).partition('. ')[0]}."
            ) from None
        supplied = Labels(axis.labels.values, {**axis.labels.attrs, **supplied.attrs})
    axes[name] = axis._replace(labels=supplied)


def _label_array(dim: str, labels: Labels) -> NDArray[Any]:
    values = labels.values
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in ("ps", "fs", "as"):
        raise TypeError(
            f"axis {dim!r} has labels of dtype {values.dtype}, which xarray would round to nanoseconds. "
            "Label it with plain numbers, and state their units."
        )
    return values.copy()


def _variable(name: str, value: Value) -> xr.Variable:
    dims, dtype = _exported_dims(value), _numpy_dtype(name, value)
    base = list(dims[value._layout.span("base")])
    # xarray reorders axes freely, so a Tensor's base order is noted unless the names imply it.
    needs_order = isinstance(value, Tensor) and (base != usual_base_order(base) or lone_half(base))
    is_weighted = any((axis := base_axis(dim)) and axis.weights for dim in value._layout.base)
    attrs = with_notes(
        _own_attrs(value._attrs, f"field {name!r}"),
        base=base if needs_order else None,
        counts=is_weighted and dtype.kind in "iu",
    )
    sizes = dict(zip(dims, value.shape, strict=True))
    return lazy_variable(partial(_read, value._data.detach()), sizes, dtype, attrs)


def _read(data: torch.Tensor, key: Key) -> NDArray[Any]:
    return data[key].numpy(force=True)


def _numpy_dtype(name: str, value: Value) -> np.dtype[Any]:
    if value.device.type == "meta":
        raise ValueError(f"{name!r} is on the meta device, where it has a shape but no numbers.")
    try:
        return torch.empty(0, dtype=value.dtype, device="cpu").numpy().dtype
    except TypeError:
        raise TypeError(
            f"{name!r} has dtype {value.dtype}, which numpy and the file formats lack. "
            "Convert it with .to(torch.float32)."
        ) from None


def _own_attrs(attrs: Mapping[str, Any], owner: str) -> dict[str, Any]:
    for key in CONVENTION_ATTRS:
        if key in attrs:
            raise ValueError(f"{owner} has an attribute {key!r}, a name reserved for roles. Choose another.")
    return copy.deepcopy(dict(attrs))
