"""Indexing a view with torch's rules."""

import operator
from typing import Any

import numpy as np
import torch

from ..._compat import can_read
from ..._core import Core, CoreT, is_scalar
from ..._engines import pick, pick_together, select, with_new_axes
from ...axes import AxisError, Layout, Role, merge_labels

_ALL = slice(None)


def index_axes(value: CoreT, start: int, stop: int, key: Any, role: Role | None) -> CoreT:
    """Index the axes from `start` to `stop`. `role` is their role, or None if they are batch and sub axes."""
    if type(key) is int and start < stop:
        return select(value, start, key)
    layout, result = value._layout, value
    positions, indices = [], []
    position = original = start  # of the next axis, in the result so far and in the value
    for entry in _expanded_key(value, start, stop, key):
        if entry is None:
            its_role = role or _new_axis_role(layout, original)
            result = with_new_axes(result, its_role, position - result._layout.span(its_role).start, [None])
        elif isinstance(entry, torch.Tensor):
            positions.append(position)
            indices.append(entry)
        elif not isinstance(entry, slice):
            result, position = select(result, position, entry), position - 1
        elif (entry.start, entry.stop, entry.step) != (None, None, None):
            result = pick(result, position, entry)
        position, original = position + 1, original + (entry is not None)
    if len(indices) == 1 and indices[0].ndim == 1:
        return pick(result, positions[0], indices[0])
    return pick_together(result, positions, indices) if indices else result


def _expanded_key(value: Core, start: int, stop: int, key: Any) -> list[Any]:
    """The key as a list of None, integers, slices and integer tensors, with no ellipsis or mask."""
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
        return slice(*[x if x is None or isinstance(x, torch.SymInt) else _as_position(x) for x in ends])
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
    """The data of a `Scalar` index. Raises if its names conflict with the axes that it indexes."""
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
