"""Indexing by position within a span of axes, as torch does it, with names, roles and labels kept right."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._compat import can_read, eager_cache
from ..._core import Core, CoreT, is_scalar, wrap
from ...axes import AxisError, Layout, Names, Role, base_axis, layout_of, merge_labels

Axis = tuple[str | None, Role]
_ALL = slice(None)


def index_axes(value: CoreT, start: int, stop: int, key: Any, role: Role | None) -> CoreT:
    """Index the axes from `start` to `stop`. They have one `role`, or None for batch and sub together."""
    layout, shape = value._layout, value._data.shape
    axes: list[Axis] = list(zip(layout.dims, layout.roles, strict=True))
    entries = _spelt_out(value, start, stop, key)
    basic: list[Any] = [_ALL] * start
    kept, labels = axes[:start], dict(value._labels)
    picks: list[tuple[int, torch.Tensor]] = []  # a position after basic indexing, and the index for it
    position = start
    for entry in entries:
        if entry is None:
            basic.append(None)
            kept.append((None, role or _new_axis_role(layout, position)))
            continue
        name, its_role = axes[position]
        if isinstance(entry, slice) and (entry.step or 1) < 0:  # torch has no negative steps
            first, end, step = entry.indices(shape[position])
            entry = torch.arange(first, min(first, end), step)
        if isinstance(entry, slice | torch.Tensor):
            whole = isinstance(entry, slice) and (entry.start, entry.stop, entry.step) == (None, None, None)
            if isinstance(entry, torch.Tensor):
                _check_bounds(name, shape[position], entry)
                picks.append((len(kept), entry))
            if name is not None and name in labels and not whole:
                axis = labels.pop(name)
                if isinstance(entry, slice):
                    labels[name] = axis[entry]
                elif entry.ndim == 1 and can_read(entry):
                    labels[name] = axis[np.array(entry.tolist(), dtype=np.intp)]
            basic.append(entry if isinstance(entry, slice) else _ALL)
            # Some of a type's components are not that type's axis any more.
            kept.append((name if whole or base_axis(name) is None else None, its_role))
        else:
            _check_bounds(name, shape[position], entry)
            basic.append(entry)
        position += 1
    data, kept = value._data[tuple(basic)], kept + axes[position:]
    if picks:
        data, kept = _pick(data, kept, picks)
    result = layout_of(kept)
    labels = {name: axis for name, axis in labels.items() if name in result.dims}
    return wrap(type(value), data, result, labels, value._attrs)


def index_region(value: CoreT, role: Role, key: Any) -> CoreT:
    """`index_axes` on one region, with a short cut for a single integer."""
    if type(key) is int and (first := _first_axis(value._layout, role)) is not None:
        position, names, layout = first
        data = value._data
        size = data.shape[position]
        if -size <= key < size:
            data = data[key] if position == 0 else data.select(position, key)
            return wrap(type(value), data, layout, value._labels_without(names), value._attrs)
    span = value._layout.span(role)
    return index_axes(value, span.start, span.stop, key, role)


@eager_cache
def _first_axis(layout: Layout, role: Role) -> tuple[int, Names, Layout] | None:
    """The position and name of a region's first axis, and the layout without it."""
    names, position = layout.region(role), layout.span(role).start
    return (position, names[:1], layout.without([position])) if names else None


def _spelt_out(value: Core, start: int, stop: int, key: Any) -> list[Any]:
    """The key as None, integers, slices and integer tensors, without an ellipsis or masks."""
    given = [_as_entry(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    if len([entry for entry in given if entry is Ellipsis]) > 1:
        raise IndexError("an index can hold only one ellipsis (...).")
    used = sum([_axes_used(entry) for entry in given])
    if used > stop - start:
        raise IndexError(
            f"too many indices: {used} for a region of {stop - start} axes in {value._describe()}. "
            "Each view indexes its own axes only."
        )
    entries: list[Any] = []
    position = start
    for entry in given:
        count = stop - start - used if entry is Ellipsis else _axes_used(entry)
        if isinstance(entry, Core):
            entry = _scalar_as_index(value, position, entry)
        if entry is Ellipsis:
            entries += [_ALL] * count
        elif isinstance(entry, torch.Tensor) and entry.dtype == torch.bool:
            sizes = tuple(value._data.shape[position : position + count])
            if tuple(entry.shape) != sizes:
                raise IndexError(f"a mask of shape {tuple(entry.shape)} does not fit axes of shape {sizes}.")
            entries += entry.nonzero(as_tuple=True)
        elif isinstance(entry, torch.Tensor) and entry.ndim == 0 and can_read(entry):
            entries.append(int(entry))
        else:
            entries.append(entry)
        position += count
    return entries


def _as_entry(entry: Any) -> Any:
    if entry is None or entry is Ellipsis or isinstance(entry, torch.SymInt):
        return entry
    if isinstance(entry, slice):
        ends = [entry.start, entry.stop, entry.step]
        return slice(
            *[end if end is None or isinstance(end, torch.SymInt) else _as_position(end) for end in ends]
        )
    if isinstance(entry, list | tuple | range) and not any([isinstance(item, str) for item in entry]):
        entry = torch.tensor(entry) if len(entry) else torch.zeros(0, dtype=torch.int64)
    elif isinstance(entry, np.ndarray) and entry.dtype.kind in "biuf":
        entry = torch.from_numpy(entry.copy())
    if isinstance(entry, torch.Tensor) or is_scalar(entry):
        dtype = entry.dtype
        if not (dtype.is_floating_point or dtype.is_complex or (dtype == torch.bool and entry.ndim == 0)):
            return entry if dtype == torch.bool else entry.to(torch.int64)
        raise TypeError(f"an index holds integers or is a mask with axes, not {dtype} of rank {entry.ndim}.")
    return _as_position(entry)


def _as_position(entry: Any) -> int:
    if isinstance(entry, bool) or not isinstance(entry, int | np.integer | torch.Tensor):
        raise TypeError(
            f"a region is indexed by position, not by a {type(entry).__name__}. Use .sel(...) for labels."
        )
    return entry if isinstance(entry, int) else operator.index(entry)


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if isinstance(entry, torch.Tensor | Core) and entry.dtype == torch.bool else 1


def _scalar_as_index(value: Core, position: int, index: Core) -> torch.Tensor:
    """A `Scalar`'s numbers, once its names are found to agree with the axes that it indexes."""
    stop = position + _axes_used(index)
    faced, names = value._layout.dims[position:stop], index._layout.dims
    if index.dtype != torch.bool:
        for name in names:
            if name is not None and name in value._layout.dims and name not in faced:
                raise AxisError(f"the index varies along axis {name!r}. To pick pointwise, use .isel(...).")
        return index._data
    order = list(range(len(names)))
    if None not in faced and set(faced) == set(names):
        order = [names.index(name) for name in faced]
    roles, mask_roles = value._layout.roles[position:stop], index._layout.roles
    for ours, role, axis in zip(faced, roles, order, strict=True):
        theirs = names[axis]
        if mask_roles[axis] != role or (
            theirs not in (None, ours) and (ours is not None or theirs in value._layout.dims)
        ):
            raise AxisError(
                f"{mask_roles[axis]} axis {theirs!r} of the mask faces {role} axis {ours!r}. "
                "Put the mask at that axis's position in the index, or use .where(...)."
            )
    merge_labels([value._labels, index._labels])
    return index._data.permute(order)


def _check_bounds(name: str | None, size: int, index: Any) -> None:
    if isinstance(index, torch.Tensor):
        if not can_read(index) or index.numel() == 0:
            return
        index = int(index.max()) if index.max() >= size else int(index.min())
    if not -size <= index < size:
        axis = "an unnamed axis" if name is None else f"axis {name!r}"
        raise IndexError(f"index {index} is out of range for {axis} of size {size}.")


def _new_axis_role(layout: Layout, position: int) -> Role:
    boundary = layout.span("sub").start
    if position <= boundary:  # as in NEML2
        return "batch"
    if position < len(layout.lead):
        return "sub"
    raise AxisError(
        "a new last axis could be meant as a batch axis or as a sub axis. "
        "Use dynamic_batch.unsqueeze or sub_batch.unsqueeze to say which."
    )


def _pick(
    data: torch.Tensor, axes: list[Axis], picks: Sequence[tuple[int, torch.Tensor]]
) -> tuple[torch.Tensor, list[Axis]]:
    """Index with tensors, which broadcast against each other and together give new axes."""
    positions, indices = [pick[0] for pick in picks], [pick[1] for pick in picks]
    role = axes[positions[0]][1]
    if axes[positions[-1]][1] != role:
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
    adjacent = positions[-1] - positions[0] == len(positions) - 1
    target = positions[0] if adjacent else [axis[1] for axis in axes].index(role)
    data = data.movedim(positions, list(range(target, target + len(positions))))
    new: list[Axis] = [axes[target]] if len(picks) == 1 and rank == 1 else [(None, role)] * rank
    rest = [axis for position, axis in enumerate(axes) if position not in positions]
    key: list[slice | torch.Tensor] = [_ALL] * target
    return data[(*key, *indices)], rest[:target] + new + rest[target:]
