"""A `Series` or `DataFrame` is read by its labels, where they are ones that the value has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._kernels.dtypes import is_inexact
from ..axes import MANDEL_SUFFIX, AxisError, BaseAxis, Layout, base_axis, component_positions, snapped, warn
from ._inputs import Coords, as_data, as_names, axis_labels
from ._mandel import to_storage
from ._state import Core


def is_pandas(source: object) -> bool:
    return hasattr(source, "iloc")


def by_label(table: Any, layout: Layout, coords: Coords | None, like: torch.Tensor) -> torch.Tensor:
    """The stored numbers of a table, which are `like` by position. Components are taken as physical."""
    ordered, named = _in_order(table, [base_axis(name) or name for name in layout.dims], coords)
    if ordered is table:
        return like
    weighted = [
        name if axis in named and not _is_mandel(table, axis) else None
        for axis, name in enumerate(layout.dims)
    ]
    return to_storage(as_data(ordered, like.dtype, like.device), layout.renamed(weighted))


def _in_order(
    table: Any, axes: Sequence[BaseAxis | str | None], coords: Coords | None
) -> tuple[Any, list[int]]:
    """The table with each axis in the order of our components or labels, and the axes that had just those."""
    named = []
    for number, axis in enumerate(axes if len(axes) == table.ndim else ()):
        index = table.axes[number]
        if isinstance(axis, BaseAxis):
            places = component_positions(axis, index)
        else:
            places = _places(index, axis, coords[axis]) if axis and coords and axis in coords else []
        if len(places) == len(index) and set(places) == set(range(len(index))):
            table = table.take(np.argsort(np.array(places, dtype=int)), axis=number)
            named.append(number)
    return table, named


def _places(index: Any, name: str, given: Any) -> list[int | None]:
    """Where each entry of an index is among an axis's labels; empty if it is not meant to say."""
    import pandas as pd

    is_default = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    labels = axis_labels(name, given).values
    column = given[0] if isinstance(given, tuple) else given
    if is_default or (is_pandas(column) and column.index.equals(index)):  # labels from the same table
        return []
    where = {
        label: place for place, label in enumerate(pd.Index(labels.astype(labels.dtype.newbyteorder("="))))
    }
    places = [where.get(label) for label in pd.Index(snapped(index.to_numpy(), labels))]
    rows = list(range(len(index)))
    if index.name is None and set(index) == set(places) == set(rows) and places != rows:
        warn(
            f"the table was reordered to match the labels of axis {name!r} by its index. If that only holds "
            "old row numbers, as after sort_values, pass table.to_numpy() instead; if not, give it a name."
        )
    return places


def _is_mandel(table: Any, axis: int) -> bool:
    return str(table.axes[axis].name).endswith(MANDEL_SUFFIX)


def component_data(
    function: str, data: Any, components: Sequence[BaseAxis], options: Mapping[str, Any]
) -> torch.Tensor:
    """Bare numbers that end in these components, as a floating tensor in the dtype that `options` ask for."""
    if isinstance(data, Core):
        raise TypeError(f"{function} takes a torch.Tensor, an array or a list, not {type(data).__name__}.")
    if is_pandas(data):
        if any([_is_mandel(data, axis) for axis in range(data.ndim)]):
            raise ValueError(
                f"{function} takes physical components. Give Mandel ones to the type's constructor."
            )
        lead = as_names(options.get("dims") or [None] * (data.ndim - len(components)))
        data, _ = _in_order(data, [*lead, *components], options.get("coords"))
    base_shape = [axis.size for axis in components]
    tensor = as_data(data, options.get("dtype"), options.get("device"))
    if tuple(tensor.shape[-len(base_shape) :]) != tuple(base_shape):
        raise AxisError(
            f"the data has shape {tuple(tensor.shape)}, which does not end in {tuple(base_shape)}. "
            "Put the components last."
        )
    if is_inexact(tensor):
        return tensor
    if options.get("dtype") is not None:
        raise TypeError(f"{function} gives floating-point numbers, not {tensor.dtype}. Leave out dtype.")
    return tensor.to(torch.float64)
