"""From a constructor's data to stored numbers. A `Series` or `DataFrame` is read by its labels."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch

from .._compat import refuse_if_any
from .._kernels.dtypes import is_inexact
from ..axes import MANDEL_SUFFIX, AxisError, BaseAxis, Layout, base_axis, component_positions, snapped
from ._inputs import Coords, as_data, as_names, axis_labels
from ._mandel import is_weighted, mandel_weights, recast, to_storage
from ._state import Core

Packing = Literal["physical", "mandel"]


def stored_numbers(
    source: object,
    data: torch.Tensor,
    layout: Layout,
    coords: Coords | None,
    packing: str | None,
    has_dtype: bool,
) -> torch.Tensor:
    """`data` has the numbers of `source` as they came, in the dtype and on the device that were asked for."""
    if packing not in (None, "physical", "mandel"):
        raise ValueError(f"packing must be 'physical' or 'mandel', not {packing!r}.")
    if isinstance(source, Core):
        if packing is not None:
            raise TypeError("packing= describes bare numbers, and a value knows its own. Leave it out.")
        return recast(source._data, data, layout)
    if is_pandas(source):
        ordered, shown = ordered_by_label(source, layout, coords)
        if shown == "mandel" and packing == "physical":
            raise ValueError("the table's axis says that it is in Mandel form. Leave out packing=.")
        data = data if ordered is source else as_data(ordered, data.dtype, data.device)
        source, packing = ordered, packing or shown
    if not is_weighted(layout) or data.dtype == torch.bool:
        return data
    if packing == "physical":
        return to_storage(data, layout)
    if packing is None and not isinstance(source, torch.Tensor):
        _refuse_shears(data if is_inexact(data) else data.double(), layout)
    elif not is_inexact(data):  # integers hold physical components
        if has_dtype:
            given = as_data(source)
            return recast(given if packing is None else given.double(), data, layout)
        return data if packing is None else data.double()
    return data


def _refuse_shears(data: torch.Tensor, layout: Layout) -> None:
    message = (
        "an array, list or table with shears needs packing='physical' if it holds the tensor's components, "
        "as to_numpy() gives them, or packing='mandel' if its shears carry √2, as in .data. "
        "from_voigt reads engineering shears and other orders."
    )
    is_shear = mandel_weights(data, layout) != 1
    refuse_if_any((data != 0) & data.isfinite() & is_shear, ValueError, message)


def is_pandas(source: object) -> bool:
    return hasattr(source, "iloc")


def ordered_by_label(table: Any, layout: Layout, coords: Coords | None) -> tuple[Any, str | None]:
    """The table in the order of a value's entries, and its packing if it shows that, as ours do."""
    axes = [base_axis(name) or name for name in layout.dims]
    packings = {
        "mandel" if _is_mandel(table, number) else "physical" if _is_ours(axis, index) else None
        for number, (axis, index) in enumerate(zip(axes, table.axes, strict=True))
        if isinstance(axis, BaseAxis) and axis.weights is not None
    }
    return _in_order(table, axes, coords), packings.pop() if len(packings) == 1 else None


def _in_order(table: Any, axes: Sequence[BaseAxis | str | None], coords: Coords | None) -> Any:
    """The table with each axis in the order of our components or labels."""
    for number, axis in enumerate(axes if len(axes) == table.ndim else ()):
        index = table.axes[number]
        if isinstance(axis, BaseAxis):
            places = _component_places(axis, index)
        else:
            places = _places(index, axis, coords[axis]) if axis and coords and axis in coords else None
        if places is not None:
            table = table.take(np.argsort(np.array(places, dtype=int)), axis=number)
    return table


def _is_order(places: Sequence[int | None]) -> bool:
    return set(places) == set(range(len(places)))


def _is_ours(axis: BaseAxis, index: Any) -> bool:
    return _is_order(component_positions(axis, index))


def _component_places(axis: BaseAxis, index: Any) -> list[int | None] | None:
    """Which component each name stands for, as `xy`, `s_xy` and `S12 (MPa)` do; None if they do not say."""
    if _is_ours(axis, index):
        return component_positions(axis, index)
    names = [name.lower() for name in index if isinstance(name, str)]
    if len(names) != axis.size:
        return None
    start, end = _shared_start(names), _shared_start([name[::-1] for name in names])
    for digits in ("123", "012"):
        letters = str.maketrans(digits, "xyz")
        places = component_positions(axis, [x[start : len(x) - end].translate(letters) for x in names])
        if _is_order(places):
            return places
    if axis.weights is not None and any([re.search("[xyz]{2}|[0-3]{2}", name) for name in names]):
        raise AxisError(
            f"the names {list(index)} do not give each of {' '.join(axis.labels)} once. Rename them, or give "
            "table.to_numpy() to from_voigt with its order."
        )
    return None


def _shared_start(names: Sequence[str]) -> int:
    return len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _places(index: Any, name: str, given: Any) -> list[int | None] | None:
    """Where each entry of an index is among an axis's labels; None if it is not meant to say."""
    import pandas as pd

    is_default = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    labels = axis_labels(name, given).values
    column = given[0] if isinstance(given, tuple) else given
    if is_default or (is_pandas(column) and column.index.equals(index)):  # labels from the same table
        return None
    known = pd.Index(labels.astype(labels.dtype.newbyteorder("=")))
    found = pd.Index(snapped(index.to_numpy(), labels))
    if len(found) != len(known) or found.equals(known):  # the first is refused with the other sizes
        return None
    where = {label: place for place, label in enumerate(known)}
    places = [where.get(label) for label in found]
    if not _is_order(places):
        raise AxisError(
            f"the table's index does not hold each label of axis {name!r} once. Select those rows with .loc, "
            "or pass table.to_numpy() to label the rows by position."
        )
    if index.name is None and _is_order(list(index)):
        raise AxisError(
            f"the table's index could hold the labels of axis {name!r}, or old row numbers, as after "
            f"sort_values. For labels, pass table.rename_axis({name!r}); for row numbers, table.to_numpy()."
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
        data = _in_order(data, [*lead, *components], options.get("coords"))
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
