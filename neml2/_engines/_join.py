"""Joining values along an axis that they have, or along a new one."""

from collections.abc import Sequence

import torch

from .._core import (
    JOINED,
    Core,
    CoreT,
    acting_along,
    check_traced_labels,
    expand_lead,
    joined_labels,
    labels_on,
    line_up,
    with_labels,
    with_name,
    without_reserved_name,
    wrap,
)
from ..axes import AxisError, Layout, Role


def join(
    parts: Sequence[CoreT],
    positions: Sequence[int | None],
    axis: tuple[str | None, Role, int],
    *,
    broadcast: bool,
) -> CoreT:
    """Concatenate values of one type and dtype. The joined axis has labels if all the parts have.

    Args:
        parts: the values.
        positions: the position of the axis in each part, or None if the part lacks it and is a single entry.
        axis: the name and role of the joined axis, and its position within that region.
        broadcast: whether the other axes broadcast. If not, they must be the same in all parts.
    """
    name, role, at = axis
    parts = [x if own is None else acting_along(x, (own,)) for x, own in zip(parts, positions, strict=True)]
    check_traced_labels(parts)
    rests = [_with_joined_axis_last(part, position) for part, position in zip(parts, positions, strict=True)]
    data, layout, labels = line_up(rests, broadcast_base=True)
    if broadcast:
        data = expand_lead(data, layout)
    else:
        _check_same_axes(rests, data, layout)
    if name is not None and all([name in part._labels for part in parts]):
        labels = with_labels(labels, name, joined_labels(name, [part._labels[name] for part in parts]))
    layout = layout.with_axes(role, at, [name]).checked()
    position = layout.span(role).start + at
    joined = torch.cat([tensor.movedim(-1, position) for tensor in data], position)
    layout = without_reserved_name(layout, position) if len(parts) > 1 else layout
    result = JOINED.result(parts, joined, layout, labels)
    return result if all([part.name == result.name for part in parts]) else with_name(result, None)


def _with_joined_axis_last(part: Core, position: int | None) -> Core:
    """The part with the joined axis last in its data and absent from its layout, for `line_up`."""
    if position is None:
        return wrap(Core, part._data.unsqueeze(-1), part._layout, part._labels)
    others = part._layout.without([position])
    return wrap(Core, part._data.movedim(position, -1), others, labels_on(part, others))


def _check_same_axes(parts: Sequence[Core], data: Sequence[torch.Tensor], layout: Layout) -> None:
    for part, tensor in zip(parts, data, strict=True):
        for position, name in enumerate(layout.dims):
            lacks_it = name is not None and position < len(layout.lead) and name not in part.dims
            if lacks_it or tensor.shape[position] != data[0].shape[position]:
                raise AxisError(
                    f"the operands differ on {layout.show(position)}, and joining does not broadcast. "
                    "Give them the same axes first, with named, expand or broadcast_like."
                )
