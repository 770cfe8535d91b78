"""Joining values along an axis that is given by its position in a region view."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ..._core import (
    Core,
    CoreT,
    entry_point,
    joined_attrs,
    joined_labels,
    line_up,
    promote,
    without_reserved_name,
    wrap,
    wrong_types,
)
from ...axes import Attrs, AxisError, AxisLabels, Layout, Role, layout_of
from .._views import IndexedView, KView, ShapedView, View
from ._along_views import SHAPED_VIEWS


@entry_point()
def stack(views: Iterable[ShapedView[CoreT]], dim: int = 0) -> CoreT:
    """Values of one type and shape, on a new, unnamed axis of the viewed region.

    Examples:
        >>> from neml2.types import Vec, stack
        >>> stack([Vec.zeros(4).sub_batch, Vec.ones(4).sub_batch]).shape
        torch.Size([4, 2, 3])
    """
    views = list(views)
    values = _operands("stack", views, (ShapedView,))
    data, layout, labels = _lined_up_exactly(values)
    result = type(views[0])(wrap(type(views[0]._value), data[0], layout))
    position = result._position(dim, new_axes=1)
    layout = result._layout_with_new_axes(position)
    attrs = _attrs(values, layout.roles[position])
    return wrap(type(result._value), torch.stack(data, position), layout, labels, attrs)


@entry_point()
def cat(views: Iterable[IndexedView[CoreT] | KView[CoreT]], dim: int = -1) -> CoreT:
    """Values of one type, end to end along an axis of the viewed region. Their labels are joined too.

    `dim` counts in the first view. If that axis has a name, it is found in the others by name.

    Examples:
        >>> from neml2.types import Scalar, cat
        >>> cat([Scalar([1, 2]).dynamic_batch, Scalar([3]).dynamic_batch]).data
        tensor([1., 2., 3.], dtype=torch.float64)
    """
    views = list(views)
    values = _operands("cat", views, (IndexedView, KView))
    position = views[0]._position(dim)
    role = values[0]._layout.roles[position]
    name, positions = _joined_axis(values, position)
    # The joined axis rides along behind the base while the others are lined up.
    rest = []
    for value, axis in zip(values, positions, strict=True):
        others = value._layout.without([axis])
        rest.append(wrap(Core, value._data.movedim(axis, -1), others, value._labels_on(others)))
    data, layout, labels = _lined_up_exactly(rest)
    axes = list(zip(layout.dims, layout.roles, strict=True))
    layout = layout_of([*axes[:position], (name, role), *axes[position:]]).checked()
    if name is not None and all([name in value._labels for value in values]):
        labels = {**labels, name: joined_labels(name, [value._labels[name] for value in values])}
    joined = torch.cat([tensor.movedim(-1, position) for tensor in data], position)
    layout = without_reserved_name(layout, position) if len(values) > 1 else layout
    return wrap(type(views[0]._value), joined, layout, labels, _attrs(values, role))


def _operands(function: str, views: Sequence[View[Any]], kinds: tuple[type, ...]) -> Sequence[Core]:
    if not views:
        raise AxisError("there is nothing to join. Give at least one view.")
    first = views[0]
    for view in views:
        if not isinstance(view, kinds):
            raise wrong_types(function, SHAPED_VIEWS, [view])
        if type(view) is not type(first) or type(view._value) is not type(first._value):
            raise TypeError(f"{function} takes the same view of values of one type, not {first} and {view}.")
        if [len(names) for names in view._value._layout] != [len(names) for names in first._value._layout]:
            raise AxisError(
                "the values differ in their numbers of k, batch, sub or base axes. "
                "Give them the same axes first, with retag, expand or broadcast_like."
            )
    return promote([view._value for view in views])


def _joined_axis(values: Sequence[Core], position: int) -> tuple[str | None, list[int]]:
    """The name of the joined axis, and its position in each value."""
    at_position = [value._layout.dims[position] for value in values]
    names = [name for name in at_position if name is not None]
    name = names[0] if names else None
    role = values[0]._layout.roles[position]
    if role == "base":  # base axes go by position, and keep a name only if they agree on it
        return name if set(at_position) <= {name, None} else None, [position] * len(values)
    positions = []
    for number, value in enumerate(values, 1):
        dims = value._layout.dims
        axis = dims.index(name) if name is not None and name in dims else position
        if dims[axis] not in (name, None) or value._layout.roles[axis] != role:
            raise AxisError(
                f"operand {number} has no {role} axis {name!r} to join. Rename or retag its axis."
            )
        positions.append(axis)
    return name, positions


def _lined_up_exactly(values: Sequence[Core]) -> tuple[list[torch.Tensor], Layout, AxisLabels]:
    data, layout, labels = line_up(values, broadcast_base=True)
    for number, tensor in enumerate(data, 1):
        for position, name in enumerate(layout.dims):
            if tensor.shape[position] != data[0].shape[position] or (
                name is not None and position < len(layout.lead) and name not in values[number - 1].dims
            ):
                axis = f"an unnamed {layout.roles[position]} axis" if name is None else f"axis {name!r}"
                raise AxisError(
                    f"the operands differ on {axis}, and joining does not broadcast. "
                    "Give them the same axes first, with named, expand or broadcast_like."
                )
    return data, layout, labels


def _attrs(values: Sequence[Core], role: Role) -> Attrs:
    # A base may hold a state vector, whose parts are different quantities.
    return joined_attrs(values, mixed_units=role == "base")
