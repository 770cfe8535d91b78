"""Bringing values onto the same labels, which arithmetic never does unasked."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVarTuple, cast

import numpy as np

from ..._compat import untraced
from ..._core import Core, axis_attrs, entry_point, relabelled, with_labels, wrong_types
from ..._engines import reindex
from ...axes import AxisError, Labels, first_difference, merge_labels, snapped
from ._arguments import as_tuple, one_of, require_axis, required_labels
from ._lookup import as_index, find_labels

JOINS = ("inner", "outer", "left", "right", "exact", "override")

Values = TypeVarTuple("Values")


@entry_point()
@untraced
def align(
    *values: *Values,
    join: Literal["inner", "outer", "left", "right", "exact", "override"],
    fill_value: Any = math.nan,
    exclude: str | Iterable[str] = (),
) -> tuple[*Values]:
    """Give values of any types the same labels on the axes that they share. Rounding does not count.

    Args:
        values: the values.
        join: which labels to keep: those in all ("inner") or in any ("outer", sorted); the first value's
            ("left") or the last's ("right"). "exact" only checks, and "override" puts the first value's
            labels on the others without moving an entry.
        fill_value: the physical components of entries that a value lacks.
        exclude: axes to leave as they are.

    Examples:
        >>> import neml2
        >>> a = neml2.Scalar([1, 2, 3], dims="time", coords={"time": [0, 1, 2]})
        >>> b = neml2.Scalar([20, 30, 40], dims="time", coords={"time": [1, 2, 3]})
        >>> a, b = neml2.align(a, b, join="inner")
        >>> (a + b).data.tolist()
        [22.0, 33.0]
    """
    one_of(join, "join", JOINS)
    if not all([isinstance(value, Core) for value in values]):
        raise wrong_types("align", ["values"], values)
    return _aligned(cast(Any, values), join, fill_value, as_tuple(exclude))


def _aligned(values: Sequence[Core], join: str, fill_value: Any, excluded: tuple[str, ...]) -> Any:
    results = list(values)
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
    results = list(values)
    axes = {number: value._labels[name] for number, value in enumerate(values) if name in value._labels}
    order = sorted(axes, reverse=join == "right")
    if join in ("inner", "outer"):
        order.sort(key=lambda number: -axes[number].values.itemsize)
    for earlier, number in itertools.combinations(order, 2):
        own = results[number]._labels[name].values
        labels = snapped(own, results[earlier]._labels[name].values)
        if first_difference(labels, own) is not None:
            _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
            labels = np.where(counts[places] > 1, own, labels)  # two that are near one label stay apart
            results[number] = _labelled(results[number], name, Labels(labels, axes[number].attrs))
    return results


def _align_axis(values: Sequence[Core], name: str, join: str, fill_value: Any) -> Sequence[Core]:
    axes = [value._labels[name] for value in values if name in value._labels]
    sizes = [value.sizes[name] for value in values]
    same_size = all([size == sizes[0] for size in sizes])
    if same_size and not axes:
        return values
    if same_size and join == "override":
        return [_labelled(value, name, axes[0]) for value in values]
    if same_size and all([axes[0].equals(axis) for axis in axes]):
        labels = axes[0].with_attrs(axis_attrs(name, axes))
        return [_labelled(value, name, labels) for value in values]
    if join in ("exact", "override"):
        raise AxisError(
            f"axis {name!r} has the sizes {', '.join(map(str, sizes))}, and join={join!r} moves no entries. "
            "Use 'inner', 'outer', 'left' or 'right'."
        )
    axes = [required_labels(value, name) for value in values]
    attrs = axis_attrs(name, axes)
    labels = Labels(_joined(axes, join), attrs)
    return [
        reindex("align", value, name, find_labels(name, axis.values, labels.values), labels, fill_value)
        for value, axis in zip(values, axes, strict=True)
    ]


def _joined(axes: Sequence[Labels], join: str) -> Any:
    if join in ("left", "right"):
        return axes[0 if join == "left" else -1].values
    indexes = [as_index(axis.values) for axis in axes]
    joined = functools.reduce(lambda a, b: a.union(b) if join == "outer" else a.intersection(b), indexes)
    dtypes = [axis.values.dtype for axis in axes]
    return np.asarray(joined, dtypes[0] if len(set(dtypes)) == 1 and dtypes[0].kind in "iu" else None)


def _labelled(value: Core, name: str, labels: Labels) -> Core:
    return relabelled(value, with_labels(value._labels, name, labels))
