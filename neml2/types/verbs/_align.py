"""Bringing values onto the same labels, which arithmetic never does unasked."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ..._compat import untraced
from ..._core import Core, axis_attrs, entry_point, relabelled, wrong_types
from ..._engines import reindex
from ...axes import (
    AxisError,
    Labels,
    first_difference,
    merge_labels,
    on_common_mesh,
    snapped,
    with_coordinates,
)
from ._arguments import as_tuple, one_of, require_axis, required_labels
from ._lookup import find_labels, index_of
from ._units import in_same_coordinate_units

Join = Literal["inner", "outer", "left", "right", "exact", "override"]


@entry_point()
@untraced
def align(
    *values: Any, join: Join, fill_value: Any = math.nan, exclude: str | Iterable[str] = ()
) -> tuple[Any, ...]:
    """`neml2.align` of values."""
    one_of(join, "join", get_args(Join))
    if not all([isinstance(value, Core) for value in values]):
        raise wrong_types("align", ["values"], values)
    excluded = as_tuple(exclude)
    results = in_same_coordinate_units(values)
    for dim in excluded:
        require_axis(values, dim)
    for name in dict.fromkeys([name for value in values for name in value._layout.lead]):
        sharing = [number for number, value in enumerate(values) if name in value._layout.lead]
        if name is not None and name not in excluded and len(sharing) > 1:
            results = _rounded_alike(results, name, join)
            if join == "exact":
                merge_labels([{name: v._labels[name]} if name in v._labels else {} for v in results])
            aligned = _align_axis([results[number] for number in sharing], name, join, fill_value)
            for number, value in zip(sharing, aligned, strict=True):
                results[number] = value
    return tuple(results)


def _rounded_alike(values: Sequence[Core], name: str, join: str) -> list[Core]:
    """The values with labels that differ by rounding made equal: to those that are kept, or the finest."""
    axes = list({value._labels[name]: None for value in values if name in value._labelled})
    if all([axis.equals(axes[0]) for axis in axes]):
        return list(values)
    axes = axes[::-1] if join == "right" else axes
    if join in ("inner", "outer"):
        axes.sort(key=lambda axis: -axis.values.itemsize)
    earlier: dict[np.dtype[Any], NDArray[Any]] = {}  # apart, since rounding depends on the dtype
    changed = {}
    for axis in [axis for axis in axes if axis.values.dtype.kind in "iuf"]:
        own = axis.values
        for known in earlier.values():
            labels = snapped(own, known)
            if first_difference(labels, own) is not None:
                _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
                own = np.where(counts[places] > 1, own, labels)  # two that are near one label stay apart
                changed[axis] = Labels(own, axis.attrs)
        earlier[own.dtype] = np.union1d(earlier.get(own.dtype, own), own)
    return [
        _labelled(value, name, changed[value._labels[name]]) if value._labels.get(name) in changed else value
        for value in values
    ]


def _align_axis(values: Sequence[Core], name: str, join: str, fill_value: Any) -> Sequence[Core]:
    axes = [value._labels[name] for value in values if name in value._labelled]
    sizes = [value.sizes[name] for value in values]
    same_size = all([size == sizes[0] for size in sizes])
    if same_size and not axes:
        return values
    if same_size and join == "override":
        return [_labelled(value, name, axes[0]) for value in values]
    if same_size and all([axes[0].equals(axis) for axis in axes]):
        labels = on_common_mesh(name, axes[0].with_attrs(axis_attrs(name, axes)), axes)
        return [_labelled(value, name, labels) for value in values]
    if join in ("exact", "override"):
        raise AxisError(
            f"axis {name!r} has the sizes {', '.join(map(str, sizes))}, and join={join!r} moves no entries. "
            "Use 'inner', 'outer', 'left' or 'right'."
        )
    axes = [required_labels(value, name) for value in values]
    attrs = axis_attrs(name, axes)
    labels = on_common_mesh(name, Labels(_joined(axes, join), attrs), axes)
    return [
        reindex("align", value, name, find_labels(name, axis, labels.values), labels, fill_value)
        for value, axis in zip(values, axes, strict=True)
    ]


def _joined(axes: Sequence[Labels], join: str) -> Any:
    if join in ("left", "right"):
        return axes[0 if join == "left" else -1].values
    indexes = [index_of(axis) for axis in dict.fromkeys(axes)]
    joined = functools.reduce(lambda a, b: a.union(b) if join == "outer" else a.intersection(b), indexes)
    dtypes = [axis.values.dtype for axis in axes]
    return np.asarray(joined, dtypes[0] if len(set(dtypes)) == 1 and dtypes[0].kind in "iu" else None)


def _labelled(value: Core, name: str, labels: Labels) -> Core:
    return relabelled(value, with_coordinates(value._labels, {name: labels.with_auxiliary({})}))
