"""Picking entries by position."""

from collections.abc import Sequence

import torch

from .._compat import can_read, eager_cache, is_compiling, read_numbers
from .._core import (
    MOVED,
    NO_LABELS,
    Core,
    CoreT,
    acting_along,
    labels_without,
    line_up,
    moved,
    with_labels,
    with_whole_axes,
    without_reserved_name,
)
from .._kernels.dtypes import computable, on_bits
from ..axes import AxisError, Labels, Layout, Names, PositionError, Positions, merge_labels, with_entry
from ._tables import as_table, take


@eager_cache
def without_axes(layout: Layout, positions: Positions) -> tuple[Layout, Names]:
    """The layout that is left when some axes go, and their names."""
    return with_whole_axes(layout.without(positions)), tuple([layout.dims[axis] for axis in positions])


def select(value: CoreT, position: int, index: int) -> CoreT:
    """One entry of an axis, which goes. Its labels stay, as scalar coordinates."""
    layout, gone = without_axes(value._layout, (position,))
    try:
        data = value._data.select(position, index) if position else value._data[index]
    except (IndexError, ValueError):  # the second for an integer beyond 64 bits
        raise _out_of_range(value, position, index) from None
    source = acting_along(value, (position,))
    result = MOVED.result((source,), data, layout, labels := labels_without(value, gone))
    if labels is not NO_LABELS and (name := gone[0]) in value._stored_labels and name:
        result._stored_labels = with_entry(labels, name, value._stored_labels[name], index)
    return result


def pick(value: CoreT, position: int, key: slice | torch.Tensor) -> CoreT:
    """The entries of an axis in a slice, or at a vector of positions. Their labels come with them."""
    if not isinstance(key, slice) or (key.start, key.stop, key.step) != (None, None, None):
        value = acting_along(value, (position,))
    data, name = value._data, value._layout.dims[position]
    if isinstance(key, slice):
        forward = key
        if key.step is not None and key.step < 0:  # torch slices only forwards
            start, stop = [None if bound is None else -1 - bound for bound in (key.start, key.stop)]
            data, forward = on_bits(lambda x: x.flip(position), data), slice(start, stop, -key.step)
        elif key.step == 0:
            raise AxisError(f"the slice of {value._layout.show(position)} has step 0. Give any other step.")
        data = data[(slice(None),) * position + (forward,)]
    else:
        key = _checked(value, position, key)
        index = torch.where(key < 0, key + data.shape[position], key).to(data.device)
        data = entries_at(data, position, index)
    labels, axis = labels_without(value, [name]), value._labels.get(name or "")
    if axis is not None and (isinstance(key, slice) or can_read(key)):
        labels = with_labels(labels, name, axis[key if isinstance(key, slice) else read_numbers(key)])
    return moved(value, data, without_reserved_name(value._layout, position), labels)


def entries_at(data: torch.Tensor, position: int, index: torch.Tensor) -> torch.Tensor:
    if is_compiling() or data.is_contiguous():
        return on_bits(lambda x: x.index_select(position, index), data)
    # There, index_select would first copy the whole.
    return on_bits(lambda x: x[(*[slice(None)] * position, index)].contiguous(), data)


def pick_by_name(value: CoreT, positions: Sequence[int], indices: Sequence[Core]) -> CoreT:
    """One entry for each point of some `Scalar`s, which line up with the other axes as in arithmetic."""
    value = acting_along(value, positions)
    (table, *lined_up), layout, labels = line_up([as_table(value, positions), *indices])
    checked = [_checked(value, position, index) for position, index in zip(positions, lined_up, strict=True)]
    for position, index in zip(positions, indices, strict=True):
        axis = value._labels.get(value.dims[position] or "")
        if axis is not None and index.ndim == 0 and can_read(index._data):
            labels = with_entry(labels, str(value.dims[position]), axis, int(index._data))
        if axis is not None and axis.auxiliary and index.ndim == 1 and can_read(index._data):
            picked = Labels.blank(len(axis)).with_auxiliary(axis.auxiliary)[read_numbers(index._data)]
            labels = merge_labels([labels, with_labels({}, index.dims[0], picked)])
    return moved(
        value,
        take(table, [index.to(table.device) for index in checked]),
        layout.with_base(value._layout.base).checked(),
        labels,
    )


def pick_together(value: CoreT, positions: Sequence[int], indices: Sequence[torch.Tensor]) -> CoreT:
    """One entry for each point of some tensors, which broadcast and give unnamed axes, as in torch."""
    role = value._layout.roles[positions[0]]
    if value._layout.roles[positions[-1]] != role:
        raise AxisError(
            "the index picks from batch and sub axes together, so its result would have no role. "
            "Give the axes one role with retag first, or index one region at a time."
        )
    try:
        rank = len(torch.broadcast_shapes(*[index.shape for index in indices]))
    except RuntimeError:
        shapes = [tuple(index.shape) for index in indices]
        raise IndexError(f"indices of shapes {shapes} do not broadcast against each other.") from None
    # As in torch, separated indices put their axes first: here, first in their region.
    start = value._layout.span(role).start
    target = positions[0] if positions[-1] - positions[0] == len(positions) - 1 else start
    data = value._data.movedim(tuple(positions), tuple(range(target, target + len(positions))))
    key: list[slice | torch.Tensor] = [slice(None)] * target
    key += [_checked(value, position, index) for position, index in zip(positions, indices, strict=True)]
    layout, _ = without_axes(value._layout, tuple(positions))
    return moved(
        acting_along(value, positions),
        data[tuple(key)],
        layout.with_axes(role, target - start, (None,) * rank),
    )


def _checked(value: Core, position: int, index: torch.Tensor) -> torch.Tensor:
    index, size = computable(index).long(), value._data.shape[position]
    if can_read(index):
        outside = (index < -size) | (index >= size)
        if outside.any():
            raise _out_of_range(value, position, int(index[outside][0]))
    return index


def _out_of_range(value: Core, position: int, index: int) -> PositionError:
    size = value._data.shape[position]
    remedy = f"Give one from {-size} to {size - 1} as the index, or use sel for labels."
    axis = f"{value._layout.show(position)} of size {size}"
    return PositionError(f"{axis} has no position {index}. {remedy if size else 'It is empty.'}")
