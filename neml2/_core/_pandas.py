"""A `Series` or `DataFrame` is read by its labels, where they are ones that the value has."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._kernels.dtypes import is_inexact
from ..axes import MANDEL_SUFFIX, AxisError, AxisLabels, Layout, base_axis
from ._inputs import as_data, as_names, axis_labels
from ._mandel import to_storage
from ._state import Core


def is_pandas(source: object) -> bool:
    return hasattr(source, "iloc")


def in_order_of(table: Any, wanted: Sequence[Any]) -> tuple[Any, list[bool]]:
    """The table with each axis in the order of some labels, if it has just those; and whether each had."""
    import pandas as pd

    matched = []
    for axis, labels in enumerate(wanted if len(wanted) == table.ndim else ()):
        index = table.axes[axis]
        is_default = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
        is_candidate = labels is not None and not is_default and index.is_unique and len(index) == len(labels)
        order = index.get_indexer(labels) if is_candidate else [-1]
        matched.append(sorted(order) == list(range(len(index))))
        table = table.take(order, axis=axis) if matched[-1] else table
    return table, matched


def by_label(table: Any, layout: Layout, labels: AxisLabels, like: torch.Tensor) -> torch.Tensor:
    """The stored numbers of a table, which are `like` by position. Components are taken as physical."""
    fixed = [base_axis(name) for name in layout.dims]
    own = [labels[name].values if name in labels else None for name in layout.dims]
    table, matched = in_order_of(
        table, [axis.labels if axis else x for axis, x in zip(fixed, own, strict=True)]
    )
    if not any(matched):
        return like
    is_physical = [
        found and not str(index.name).endswith(MANDEL_SUFFIX)
        for found, index in zip(matched, table.axes, strict=True)
    ]
    names = [name if physical else None for name, physical in zip(layout.dims, is_physical, strict=True)]
    return to_storage(as_data(table, like.dtype, like.device), layout.renamed(names))


def component_data(
    function: str, data: Any, components: Sequence[Sequence[str]], options: Mapping[str, Any]
) -> torch.Tensor:
    """Bare numbers that end in these components, as a floating tensor in the dtype that `options` ask for."""
    if isinstance(data, Core):
        raise TypeError(f"{function} takes a torch.Tensor, an array or a list, not {type(data).__name__}.")
    if is_pandas(data):
        dims, coords = as_names(options.get("dims") or ()), options.get("coords") or {}
        lead = [axis_labels(name, coords[name]).values if name and name in coords else None for name in dims]
        data, _ = in_order_of(data, [*(lead or [None] * (data.ndim - len(components))), *components])
    base_shape = [len(labels) for labels in components]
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
