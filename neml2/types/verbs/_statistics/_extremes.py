"""The smallest and largest entries along axes, and their positions and labels."""

import math
from typing import Any

import torch

from ...._compat import can_read, is_compiling
from ...._core import (
    BETWEEN,
    COMPARED,
    MOVED,
    Core,
    CoreT,
    is_scalar,
    moved,
    named_after,
    relabelled,
    with_attrs,
)
from ...._engines import holds_codes, inexact, reduce, refuse_rotations, take
from ...._kernels.statistics import extreme, extreme_position
from ....axes import AxisError, Labels, Positions, code_attrs
from .._arguments import Dim, axis_positions, labels_as_scalar, required_labels
from .._lookup import index_of


class Place(dict[str, Any]):
    """A dict from axis names to positions or labels, whose repr shows single entries as plain numbers."""

    def __repr__(self) -> str:
        is_single = all([not x.ndim and can_read(x._data) for x in self.values() if isinstance(x, Core)])
        return repr({name: x.item() if is_single and is_scalar(x) else x for name, x in self.items()})


def extreme_of(value: CoreT, verb: str, dim: Dim, skipna: bool, largest: bool) -> CoreT:
    refuse_rotations(value, verb)
    positions = axis_positions(value._layout, dim)
    rule = MOVED if holds_codes(value) else BETWEEN  # codes keep the attrs that give their texts
    return reduce(value, positions, lambda data, axes: extreme(data, axes, skipna, largest), rule)


def position_of_extreme(value: Core, verb: str, dim: Dim, skipna: bool, largest: bool) -> Any:
    axes, data = _axes(value, verb, dim), value._data
    found = [named_after(verb, [value], index) for index in _positions(value, axes, skipna, largest)]
    if skipna and can_read(data) and data.isnan().all(axes).any():
        raise AxisError(
            f"some rows along axis {value.dims[axes[0]]!r} are all NaN, so they have no position to give. "
            "Remove them with dropna(..., how='all'), or use idxmin or idxmax, which give NaN there."
        )
    if isinstance(dim, str | None):
        return found[0]
    place = {_name(value, axis): index for axis, index in zip(axes, found, strict=True)}
    return place if is_compiling() else Place(place)


def label_of_extreme(value: Core, verb: str, dim: Dim, skipna: bool, largest: bool) -> Any:
    axes, missing = _axes(value, verb, dim), value._data.isnan()
    undefined = missing.all(axes) if skipna else missing.any(axes)
    place = Place()
    for axis, index in zip(axes, _positions(value, axes, skipna, largest), strict=True):
        name = _name(value, axis)
        labels = required_labels(value, name).values
        if labels.dtype.kind in "biuf" or index.ndim:
            place[name] = named_after(verb, [value], labels_at(value, verb, name, index, undefined))
        else:  # one text or date, which needs no `Scalar`
            label = labels[int(index._data)]
            place[name] = math.nan if undefined else str(label) if isinstance(label, str) else label
    return next(iter(place.values())) if isinstance(dim, str | None) else place


def _axes(value: Core, verb: str, dim: Dim) -> Positions:
    if not is_scalar(value):
        raise TypeError(
            f"{verb} takes a Scalar, not {type(value).__name__}. "
            "Take a measure or a component first, such as norm(x) or x.component(...)."
        )
    axes = axis_positions(value._layout, dim)
    if not axes or (dim is None and len(axes) > 1):
        raise AxisError(
            f"the axis to search is not clear. Say which, as in dim='time'; {verb}(...) takes them all."
        )
    return axes


def _name(value: Core, axis: int) -> str:
    name = value.dims[axis]
    if name is None:
        raise AxisError("an unnamed axis has no labels. Name it, or use argmin or argmax along it alone.")
    return name


def _positions(value: CoreT, axes: Positions, skipna: bool, largest: bool) -> list[CoreT]:
    """The position of the extreme on each of the axes."""
    flat = reduce(value, axes, lambda data, _: extreme_position(data, axes, skipna, largest), COMPARED)
    rest, found = flat._data, []
    for axis in reversed(axes[1:]):
        rest, index = rest.div(value.shape[axis], rounding_mode="floor"), rest.remainder(value.shape[axis])
        found.append(moved(flat, index))
    return [moved(flat, rest), *reversed(found)]


def labels_at(value: Core, verb: str, name: str, index: Core, undefined: torch.Tensor) -> Core:
    """The labels of the axis `name` at `index`, and NaN where `undefined`. Text labels become codes."""
    remedy = (
        f"x.coords[{name!r}][x.{verb.replace('idx', 'arg')}({name!r})] gives them as an array, "
        f"and x.to_xarray().{verb}({name!r}) as a DataArray."
    )
    entries = value._labels[name].values
    if is_text := entries.dtype.kind in "UTO" and all([isinstance(entry, str) for entry in entries]):
        codes, texts = index_of(value._labels[name]).factorize()
        value = relabelled(value, {**value._labels, name: Labels(codes)})
    labels = labels_as_scalar(value, name, remedy)
    picked = take(labels._data[(None,) * index.ndim], [index._data])
    result: Core = BETWEEN.result([labels], picked, index._layout, index._labels, type(value), also=[index])
    if is_text:
        result = with_attrs(result, code_attrs(list(texts)))
    if can_read(undefined) and not undefined.any():
        return result  # integer labels stay integers
    return moved(result, inexact(result)._data.masked_fill(undefined, math.nan))
