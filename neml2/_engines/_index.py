"""Picking entries by position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._compat import can_read, eager_cache, is_compiling, read_numbers
from .._core import (
    MOVED,
    NO_LABELS,
    Core,
    CoreT,
    acting_along,
    labels_on,
    labels_without,
    line_up,
    moved,
    with_labels,
    with_whole_axes,
    without_reserved_name,
    wrap,
)
from .._kernels.dtypes import computable, on_bits
from ..axes import AxisError, Labels, Layout, Names, PositionError, Positions, merge_labels, with_entry


@eager_cache
def without_axes(layout: Layout, positions: Positions) -> tuple[Layout, Names]:
    """The layout without the axes at `positions`, and the names of those axes."""
    return with_whole_axes(layout.without(positions)), tuple([layout.dims[axis] for axis in positions])


def select(value: CoreT, position: int, index: int) -> CoreT:
    """One entry of an axis. The axis is removed, and the entry's labels become scalar coordinates."""
    layout, gone = without_axes(value._layout, (position,))
    try:
        data = value._data.select(position, index) if position else value._data[index]
    except (IndexError, ValueError):  # ValueError is for an integer beyond 64 bits
        raise _out_of_range(value, position, index) from None
    source = acting_along(value, (position,))
    result = MOVED.result((source,), data, layout, labels := labels_without(value, gone))
    if labels is not NO_LABELS and (name := gone[0]) in value._stored_labels and name:
        result._stored_labels = with_entry(labels, name, value._stored_labels[name], index)
    return result


def pick(value: CoreT, position: int, key: slice | torch.Tensor) -> CoreT:
    """The entries of an axis at a slice or at a vector of positions, together with their labels."""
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
        data = _entries_at(data, position, index)
    labels, axis = labels_without(value, [name]), value._labels.get(name or "")
    if axis is not None and (isinstance(key, slice) or can_read(key)):
        labels = with_labels(labels, name, axis[key if isinstance(key, slice) else read_numbers(key)])
    return moved(value, data, without_reserved_name(value._layout, position), labels)


def _entries_at(data: torch.Tensor, position: int, index: torch.Tensor) -> torch.Tensor:
    if is_compiling() or data.is_contiguous():
        return on_bits(lambda x: x.index_select(position, index), data)
    # On data that is not contiguous, index_select would first copy the whole tensor.
    return on_bits(lambda x: x[(*[slice(None)] * position, index)].contiguous(), data)


def pick_by_name(value: CoreT, positions: Sequence[int], indices: Sequence[Core]) -> CoreT:
    """Pointwise indexing by integer `Scalar`s, which broadcast by name against the other axes."""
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
    data = take(table, [index.to(table.device) for index in checked])
    return moved(value, data, layout.with_base(value._layout.base).checked(), labels)


def pick_together(value: CoreT, positions: Sequence[int], indices: Sequence[torch.Tensor]) -> CoreT:
    """Indexing by several integer tensors, as in torch: they broadcast, and give unnamed axes."""
    role = value._layout.roles[positions[0]]
    if value._layout.roles[positions[-1]] != role:
        raise AxisError(
            "the index picks from batch and sub axes together, so the new axes would have no role. "
            "Give the axes one role with retag first, or index one region at a time."
        )
    try:
        rank = len(torch.broadcast_shapes(*[index.shape for index in indices]))
    except RuntimeError:
        shapes = [tuple(index.shape) for index in indices]
        raise IndexError(f"indices of shapes {shapes} do not broadcast against each other.") from None
    # As in torch, the axes of indices that are not adjacent come first, but here within their region.
    start = value._layout.span(role).start
    target = positions[0] if positions[-1] - positions[0] == len(positions) - 1 else start
    data = value._data.movedim(tuple(positions), tuple(range(target, target + len(positions))))
    key: list[slice | torch.Tensor] = [slice(None)] * target
    key += [_checked(value, position, index) for position, index in zip(positions, indices, strict=True)]
    layout, _ = without_axes(value._layout, tuple(positions))
    layout = layout.with_axes(role, target - start, (None,) * rank)
    return moved(acting_along(value, positions), data[tuple(key)], layout)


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


def as_table(value: Core, positions: Sequence[int]) -> Core:
    """The value with these axes moved to the front of its base, so that `line_up` does not align them."""
    layout = value._layout.without(positions)
    lead = len(layout.lead)
    data = value._data.movedim(tuple(positions), tuple(range(lead, lead + len(positions))))
    base = (None,) * len(positions) + layout.base
    return wrap(Core, data, layout.with_base(base), labels_on(value, layout))


def take(table: torch.Tensor, indices: Sequence[torch.Tensor]) -> torch.Tensor:
    """Look up table entries point by point. The indices broadcast against the table's leading axes."""
    lead = indices[0].ndim
    if lead == 0:  # torch would read a 0-d index as a Python number, which cannot be traced
        return table[tuple([index[None] for index in indices])][0]
    own = [
        torch.arange(table.shape[axis], device=table.device).reshape(-1, *[1] * (lead - axis - 1))
        for axis in range(lead)
    ]
    return table[(*own, *indices)]


def with_unit_base(data: torch.Tensor, base_ndim: int) -> torch.Tensor:
    """The data of a `Scalar` with trailing axes of size 1, so that it broadcasts against a base."""
    return data[(..., *[None] * base_ndim)]


def partition(value: CoreT, name: str, parts: Sequence[NDArray[np.intp]]) -> Iterator[CoreT]:
    """Yield the entries at each set of positions. `map_batches` sees each part as a smaller chunk."""
    data, position, axis = value._data, value._layout.position(name), value._labels.get(name)
    if data.requires_grad and parts:
        # If each part were indexed separately, each would allocate a gradient the size of the whole.
        together = _Gather.apply(data, position, np.concatenate(parts))  # type: ignore[no-untyped-call]
        pieces = together.split([len(part) for part in parts], position)
        tensors = (piece.clone(memory_format=torch.contiguous_format) for piece in pieces)
    else:
        tensors = (_entries_at(data, position, torch.tensor(part, device=data.device)) for part in parts)
    for part, tensor in zip(parts, tensors, strict=True):
        labels = value._labels if axis is None else with_labels(value._labels, name, axis[part])
        yield moved(value, tensor, labels=labels)


class _Gather(torch.autograd.Function):
    """`index_select` that keeps its index after `backward`, so that each part can run its own `backward`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(data: torch.Tensor, position: int, index: NDArray[np.intp]) -> torch.Tensor:
        return data.index_select(position, torch.tensor(index, device=data.device))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.shape, ctx.position, ctx.index = inputs[0].shape, *inputs[1:]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        index = torch.tensor(ctx.index, device=gradient.device)
        return gradient.new_zeros(ctx.shape).index_add(ctx.position, index, gradient), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
        return _Gather.forward(tangent, ctx.position, ctx.index)
