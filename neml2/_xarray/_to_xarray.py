"""From values to xarray."""

import copy
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from .._core import Lazy
from .._fields import Fields, SharedAxis, check_fields, check_names_apart, shared_axes, shared_scalars
from .._lazy import as_dask
from ..axes import MESH, ROLES, AxisError, Labels, auxiliaries, base_axis, merge_labels
from ..types import Scalar, Tensor, Value
from ._convention import (
    CONVENTION_ATTRS,
    FORMAT_ATTR,
    FORMAT_VERSION,
    Packing,
    base_coords,
    lone_half,
    packed_name,
    usual_base_order,
    with_notes,
    write_roles,
)
from ._lazy import Key, lazy_variable
from ._packing import repack
from ._units import file_unit_attrs, mark_units


def as_dataset(fields: Mapping[str, Value], packing: Packing) -> xr.Dataset:
    """A lazy Dataset that reads from the values' own memory. Lazy values become Dask arrays."""
    check_fields(fields)
    for name, value in fields.items():
        if value.data.layout != torch.strided:
            raise TypeError(f"field {name!r} is sparse, which xarray cannot hold. Use data.to_dense().")
    axes = shared_axes("fields", fields, _exported_dims)
    coordinate_fields = [name for name in fields if name in axes or packed_name(name, "mandel") in axes]
    for name in coordinate_fields:
        _add_coordinate_field(axes, name, fields)

    coords: dict[Hashable, xr.Variable] = base_coords(list(axes))
    for dim, axis in axes.items():
        if axis.labels is not None and not axis.labels.is_blank:
            dtype = dim in coordinate_fields and _numpy_dtype(dim, fields[dim]).name
            coords[dim] = _coordinate(dim, (dim,), axis.labels, field=dtype)
            coords[dim].encoding = {MESH: axis.labels.origin[MESH]} if MESH in axis.labels.origin else {}
    labels = {dim: axis.labels for dim, axis in axes.items() if axis.labels is not None}
    check_names_apart(fields, auxiliary := auxiliaries(labels, axes))
    for name, (dim, entries) in auxiliary.items():
        has_gaps = entries.values.dtype.kind == "O" and bool((entries.values != entries.values).any())
        coords[name] = _coordinate(name, (dim,), entries, auxiliary=True, gaps=has_gaps)
    for name, entry in shared_scalars(fields).items():
        owners = [field for field, value in fields.items() if name in value._scalars]
        coords[name] = _coordinate(name, (), entry, of=len(owners) < len(fields) and owners)
    variables = {name: _variable(name, value) for name, value in fields.items() if name not in axes}
    if lazy := [name for name in variables if isinstance(fields[name]._data, Lazy)]:
        for name, array in zip(lazy, as_dask([fields[name] for name in lazy]), strict=True):
            variables[name] = xr.Variable(variables[name].dims, array, variables[name].attrs)
    attrs = copy.deepcopy(fields.attrs) if isinstance(fields, Fields) else {}
    dataset = xr.Dataset(variables, coords, {**attrs, FORMAT_ATTR: FORMAT_VERSION})
    return mark_units(repack(write_roles(dataset, {dim: axis.role for dim, axis in axes.items()}), packing))


def _exported_dims(value: Value) -> tuple[str, ...]:
    """The dimension names of the stored numbers. Unnamed axes are numbered from the right: `batch_0`."""
    return tuple(
        f"{role}_{len(names) - 1 - position}" if name is None else packed_name(name, "mandel")
        for role, names in zip(ROLES, value._layout, strict=True)
        for position, name in enumerate(names)
    )


def _add_coordinate_field(axes: dict[str, SharedAxis], name: str, fields: Mapping[str, Value]) -> None:
    """Take a field that is named like an axis as that axis's labels."""
    value = fields[name]
    problem = f"field {name!r} is named like an axis, so xarray would take it for that axis's labels"
    if not isinstance(value, Scalar) or value.dims != (name,):
        remedy = f"Give the field another name, such as {f'{name}_values'!r}."
        raise AxisError(f"{problem}, but it is {value._describe()}. {remedy}")
    supplied = Labels(np.asarray(_variable(name, value)), value._attrs)
    axis = axes[name]
    if axis.labels is not None and not axis.labels.is_blank:
        try:
            merge_labels([{name: axis.labels}, {name: supplied}])
        except AxisError as error:
            raise AxisError(
                f"{problem}, but the two differ. Rename the field or the axis. With the axis as operand 1 "
                f"and the field as operand 2, the {str(error).partition('. ')[0]}."
            ) from None
        supplied = Labels(axis.labels.values, {**axis.labels.attrs, **supplied.attrs})
    axes[name] = axis._replace(labels=supplied.with_auxiliary(axis.labels.auxiliary if axis.labels else {}))


def _coordinate(name: str, dims: tuple[str, ...], labels: Labels, **notes: Any) -> xr.Variable:
    values, owner = labels.values, f"{'axis' if dims == (name,) else 'coordinate'} {name!r}"
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in ("ps", "fs", "as"):
        raise TypeError(
            f"{owner} has labels of dtype {values.dtype}, which xarray would round to nanoseconds. "
            "Label it with plain numbers, and state their units."
        )
    attrs = with_notes(_own_attrs(labels.attrs, owner), **notes)
    return xr.Variable(dims, values.copy() if dims else values.reshape(()).copy(), attrs)


def _variable(name: str, value: Value) -> xr.Variable:
    dims, dtype = _exported_dims(value), _numpy_dtype(name, value)
    base = list(dims[value._layout.span("base")])
    # xarray reorders axes freely, so a Tensor's base order is noted unless the names imply it.
    needs_order = isinstance(value, Tensor) and (base != usual_base_order(base) or lone_half(base))
    is_weighted = any((axis := base_axis(dim)) and axis.weights for dim in value._layout.base)
    attrs = with_notes(
        _own_attrs(value._stored_attrs, f"field {name!r}") | file_unit_attrs(value._unit),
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
            raise ValueError(f"{owner} has an attribute {key!r}, a name reserved for files. Choose another.")
    return copy.deepcopy(dict(attrs))
