"""Checking that values can be fields of one result, in which axes of the same name are the same axis."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from .._core import is_argonne_value, relabelled, with_name, wrong_types
from ..axes import (
    SCALARS,
    Auxiliary,
    AxisError,
    AxisLabels,
    Labels,
    Names,
    Role,
    auxiliaries,
    merge_labels,
    placeholder_role,
    scalars,
    without_coordinates,
    without_scalars,
)
from ..types import Value


class SharedAxis(NamedTuple):
    size: int
    role: Role
    field: str  # the field that errors name: the first with labels on the axis, or else with the axis
    labels: Labels | None


def check_fields(fields: Mapping[Any, Any]) -> None:
    if not isinstance(fields, Mapping) or hasattr(type(fields), "data_vars"):
        raise TypeError(
            f"expected values by name, such as {{'stress': stress}}, but got {type(fields).__name__}."
        )
    for name, value in fields.items():
        if not isinstance(name, str) or not name:
            raise TypeError(f"{name!r} cannot name a field. Use a non-empty string.")
        if is_argonne_value(value):
            raise wrong_types(f"field {name!r}", ["our values"], [value])
        if not isinstance(value, Value):
            remedy = "neml2.from_xarray(...)" if hasattr(value, "dims") else "a type, such as Scalar(...)"
            raise TypeError(
                f"field {name!r} is a {type(value).__name__}, not a value. Wrap it with {remedy}."
            )


def share_axes(fields: Mapping[str, Value]) -> dict[str, Value]:
    """Name each value after its field, and give it the coordinates that other fields have on its axes."""
    axes = shared_axes("Fields", fields, lambda value: value.dims)
    labels = {dim: axis.labels for dim, axis in axes.items() if axis.labels is not None}
    labels = _on_one_axis_each(labels, fields)
    check_names_apart(fields, auxiliary := auxiliaries(labels, ()), axes)
    result = {}
    for name, value in fields.items():
        own = {dim: labels[dim] for dim in value.dims if dim in labels}
        if SCALARS in value._labels:  # as in xarray, drop scalar coordinates named like another field's axis
            own |= without_scalars({SCALARS: value._labels[SCALARS]}, {*axes, *auxiliary})
        result[name] = with_name(value if own == value._labels else relabelled(value, own), name)
    return result


def shared_scalars(fields: Mapping[str, Value]) -> AxisLabels:
    """The scalar coordinates on which the fields agree, except those named like a field or an axis."""
    sets = [{SCALARS: axis} for axis in {x._labels.get(SCALARS): None for x in fields.values()} if axis]
    if not sets:
        return {}
    taken = {*fields, *[name for value in fields.values() for name in (*value.dims, *value._auxiliary)]}
    return scalars(without_scalars(merge_labels(sets), taken))


def _on_one_axis_each(labels: AxisLabels, fields: Mapping[str, Value]) -> AxisLabels:
    """Keep an auxiliary coordinate that lies on several axes only on that of the first field to have it."""
    if not any([axis.auxiliary for axis in labels.values()]):
        return labels
    homes = {name: found.axis for x in reversed([*fields.values()]) for name, found in x._auxiliary.items()}
    result: AxisLabels = {}
    for dim, axis in labels.items():
        result |= without_coordinates({dim: axis}, [x for x in axis.auxiliary if homes.get(x) != dim])
    return result


def shared_axes(
    operation: str, fields: Mapping[str, Value], dims_of: Callable[[Value], Names]
) -> dict[str, SharedAxis]:
    """Every named axis. Raises if two fields differ in its role, size or labels."""
    axes: dict[str, SharedAxis] = {}
    labels: dict[str, dict[Labels, None]] = {}
    for name, value in fields.items():
        for dim, size, role in zip(dims_of(value), value.shape, value.roles, strict=True):
            if dim is None:
                continue
            new = SharedAxis(size, role, name, value._labels.get(dim))
            old = axes.setdefault(dim, new)
            try:
                axes[dim] = _merged_axis(dim, old, new)
            except AxisError as error:
                operands = [f"{axis.field!r}, {fields[axis.field]._describe()}" for axis in (old, new)]
                error._add_context(operation, operands)
                raise
            if new.labels is not None:
                labels.setdefault(dim, {})[new.labels] = None
    # Merge all at once. In pairs, a third field would bring back a coordinate on which two others disagree.
    for dim, distinct in labels.items():
        axes[dim] = axes[dim]._replace(labels=merge_labels([{dim: each} for each in distinct])[dim])
    return axes


def _merged_axis(dim: str, old: SharedAxis, new: SharedAxis) -> SharedAxis:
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
    if new.labels is None or new.labels is old.labels:
        return old
    if old.labels is None or old.labels.is_blank:
        return new
    return old._replace(labels=merge_labels([{dim: old.labels}, {dim: new.labels}])[dim])


def check_names_apart(
    fields: Mapping[str, Value], coordinates: Mapping[str, Auxiliary], axes: Collection[str | None] = ()
) -> None:
    """Raise if a name has two meanings, since `sel` and `groupby` would then skip some fields."""
    for name, (dim, _) in coordinates.items():
        if name in fields or name in axes:
            kind = "a field" if name in fields else "an axis"
            raise AxisError(
                f"{name!r} names both {kind} and a coordinate along {dim!r}. Rename one of the two, or "
                f"remove the coordinate with .drop_vars({name!r})."
            )
    for name, value in fields.items():
        if name in axes and name not in value.dims:
            raise AxisError(
                f"{name!r} names both an axis and a field that does not lie along it, {value._describe()}. "
                "Rename one of the two."
            )
