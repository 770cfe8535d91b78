"""Picking entries by position along named axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..._compat import can_read, eager_cache, is_compiling
from ..._core import NO_ATTRS, NO_LABELS, Core, CoreT, as_array, line_up, wrap
from ..._engines import as_table, take
from ..._kernels.basics import is_inexact
from ...axes import AxisError, Layout, merge_labels
from ._arguments import PositionError, as_key, axis_position, scalar_argument

_BOUNDS = (int, type(None), np.integer, torch.SymInt)


def pick(value: CoreT, keys: Mapping[str, Any]) -> CoreT:
    """The entries at these positions. `Scalar` keys pick together, pointwise; the others pick alone."""
    pointwise = None
    for name, key in keys.items():
        if type(key) is int:
            value = _pick_one(value, name, key)
        elif isinstance(key, slice):
            value = _pick_slice(value, name, key)
        elif not isinstance(key, Core):
            value = _pick_array(value, name, key)
        elif key.dtype == torch.bool:
            value = _pick_array(value, name, _mask_along(value, name, key))
        else:
            pointwise = {**(pointwise or {}), name: scalar_argument(key, f"the index of {name!r}")}
    if pointwise is None:
        return value
    _check_apart(pointwise, [name for name in keys if name not in pointwise])
    return _pick_pointwise(value, pointwise)


@eager_cache
def _without(layout: Layout, name: str) -> tuple[int, Layout]:
    position = axis_position(layout, name)
    return position, layout.without((position,))


def _pick_one(value: CoreT, name: str, index: int) -> CoreT:
    position, layout = _without(value._layout, name)
    try:
        data = value._data.select(position, index) if position else value._data[index]
    except (IndexError, ValueError):  # the second for an integer beyond 64 bits
        raise _out_of_range(name, index, value._data.shape[position]) from None
    if is_compiling():
        return wrap(type(value), data, layout, NO_LABELS, NO_ATTRS)
    labels = value._stored_labels
    if name in labels:
        labels = labels.copy()
        del labels[name]
    return wrap(type(value), data, layout, labels, value._stored_attrs)


def _pick_slice(value: CoreT, name: str, key: slice) -> CoreT:
    position, _ = _without(value._layout, name)
    for bound in (key.start, key.stop, key.step):
        if not isinstance(bound, _BOUNDS):
            raise _not_positions(name, f"a slice with {bound!r}")
    step = 1 if key.step is None else key.step
    if step == 0:
        raise AxisError(f"the slice of axis {name!r} has step 0. Give any other step.")
    data, forward = value._data, key
    if step < 0:  # torch slices only forwards
        start, stop = [None if bound is None else -1 - bound for bound in (key.start, key.stop)]
        data, forward = data.flip(position), slice(start, stop, -step)
    data = data[(slice(None),) * position + (forward,)] if position else data[forward]
    return _along(value, name, data, key)


def _pick_array(value: CoreT, name: str, key: Any) -> CoreT:
    position = axis_position(value._layout, name)
    size = value._data.shape[position]
    index = _as_index_tensor(value, name, key)
    if index.ndim > 1:
        raise AxisError(
            f"the index of {name!r} has {index.ndim} axes without names. "
            "Give a flat list, or wrap it as Scalar(index, dims=(...)) to pick pointwise."
        )
    if index.dtype == torch.bool:
        if index.shape != (size,):
            raise PositionError(
                f"a mask of shape {tuple(index.shape)} does not fit axis {name!r} of size {size}. "
                "Give one boolean for each entry."
            )
        index = index.nonzero()[:, 0]
    if index.ndim == 0:
        if can_read(index):
            return _pick_one(value, name, int(index))
        return _pick_one(_pick_array(value, name, index[None]), name, 0)
    index = _checked(name, index, size)
    data = value._data.index_select(position, torch.where(index < 0, index + size, index).to(value.device))
    return _along(value, name, data, index)


def _as_index_tensor(value: Core, name: str, key: Any) -> torch.Tensor:
    if isinstance(key, list | tuple | range) and is_compiling():
        key = torch.tensor(list(key)) if len(key) else torch.zeros(0, dtype=torch.int64)
    if isinstance(key, torch.Tensor):
        if is_inexact(key):
            raise _not_positions(name, str(key.dtype))
        return key
    array = as_key(value, name, key)
    if array.size and array.dtype.kind not in "biu":
        raise _not_positions(name, repr(key) if array.ndim == 0 else str(array.dtype))
    return torch.from_numpy(array.astype(bool if array.dtype.kind == "b" else np.int64))


def _along(value: CoreT, name: str, data: torch.Tensor, key: slice | torch.Tensor) -> CoreT:
    """The value around data that was picked with `key`, and with its labels picked alike."""
    labels = value._labels
    if name in labels:
        if isinstance(key, slice):
            labels = {**labels, name: labels[name][key]}
        elif can_read(key):
            labels = {**labels, name: labels[name][as_array(key)]}
        else:
            labels = {other: axis for other, axis in labels.items() if other != name}
    return wrap(type(value), data, value._layout, labels, value._attrs)


def _mask_along(value: Core, name: str, mask: Core) -> torch.Tensor:
    if mask.dims != (name,):
        raise AxisError(
            f"a boolean index of {name!r} must be a Scalar on that axis alone, not {mask._describe()}. "
            "Use .where(mask) to blank entries, or reduce the mask with .any(...) or .all(...)."
        )
    merge_labels((value._labels, mask._labels))
    return mask._data


def _check_apart(pointwise: Mapping[str, Core], others: Sequence[str]) -> None:
    """An index made for each grain would be paired with other grains once those are selected too."""
    for name, index in pointwise.items():
        for other in others:
            if other in index.dims:
                raise AxisError(
                    f"the index of {name!r} lies along {other!r}, which is being selected too. "
                    f"Select along {name!r} first, and along {other!r} in a second call."
                )


def _pick_pointwise(value: CoreT, keys: Mapping[str, Core]) -> CoreT:
    positions = [axis_position(value._layout, name) for name in keys]
    for name, key in keys.items():
        if is_inexact(key._data):
            raise _not_positions(name, f"a Scalar of {key.dtype}; Scalar(..., dtype=torch.int64) holds them")
        if len(keys) == 1 and key.dims == (name,):
            return _pick_array(value, name, key._data)
    (table, *indices), layout, labels = line_up([as_table(value, positions), *keys.values()])
    indices = [
        _checked(name, index, value._data.shape[position]).to(table.device)
        for name, index, position in zip(keys, indices, positions, strict=True)
    ]
    layout = layout.with_base(value._layout.base).checked()
    return wrap(type(value), take(table, indices), layout, labels, value._attrs)


def _checked(name: str, index: torch.Tensor, size: int) -> torch.Tensor:
    index = index.to(torch.int64)
    if can_read(index):
        outside = (index < -size) | (index >= size)
        if outside.any():
            raise _out_of_range(name, int(index[outside][0]), size)
    return index


def _out_of_range(name: str, index: int, size: int) -> PositionError:
    remedy = f"Give one from {-size} to {size - 1}, or use sel for labels." if size else "It is empty."
    return PositionError(f"axis {name!r} of size {size} has no position {index}. {remedy}")


def _not_positions(name: str, what: str) -> PositionError:
    return PositionError(f"positions along {name!r} are integers, not {what}. Use sel to select by label.")
