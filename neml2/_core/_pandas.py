"""Converting a constructor's data to stored numbers: Mandel weights, and the order of a pandas table."""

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

_NEEDS_PACKING = (
    "an array, list or table with shears needs packing='physical' if it holds the tensor's components, "
    "as to_numpy() gives them, or packing='mandel' if its shears carry √2, as in .data. "
    "from_voigt reads engineering shears and other orders."
)


def stored_numbers(
    source: object,
    data: torch.Tensor,
    layout: Layout,
    coords: Coords | None,
    packing: str | None,
    has_dtype: bool,
) -> torch.Tensor:
    """The numbers to store. `data` is `source` as a tensor, already in the wanted dtype and on the device."""
    if packing not in (None, "physical", "mandel"):
        raise ValueError(f"packing must be 'physical' or 'mandel', not {packing!r}.")
    if isinstance(source, Core):
        if packing is not None:
            raise TypeError("packing= describes bare numbers, and a value knows its own. Leave it out.")
        return recast(source._data, data, layout)
    if _is_pandas(source):
        axes = [base_axis(name) or name for name in layout.dims]
        shown, ordered = _shown_packing(source, axes), _in_order(source, axes, coords)
        if shown == "mandel" and packing == "physical":
            raise ValueError("the table's axis says that it is in Mandel form. Leave out packing=.")
        data = data if ordered is source else as_data(ordered, data.dtype, data.device)
        source, packing = ordered, packing or shown
    if not is_weighted(layout) or data.dtype == torch.bool:
        return data
    if packing == "physical":
        return to_storage(data, layout)
    if packing is None and not isinstance(source, torch.Tensor):
        numbers = data if is_inexact(data) else data.double()
        is_shear = mandel_weights(numbers, layout) != 1
        refuse_if_any((numbers != 0) & numbers.isfinite() & is_shear, ValueError, _NEEDS_PACKING)
    elif not is_inexact(data):  # integers hold physical components
        if has_dtype:
            given = as_data(source)
            return recast(given if packing is None else given.double(), data, layout)
        return data if packing is None else data.double()
    return data


def _is_pandas(source: object) -> bool:
    return hasattr(source, "iloc")


def _shown_packing(table: Any, axes: Sequence[BaseAxis | str | None]) -> str | None:
    """The packing that a table's headings show, as those from `to_pandas` do; None if they show none."""
    packings = set()
    for axis, index in zip(axes, table.axes, strict=True):
        if isinstance(axis, BaseAxis) and axis.weights is not None:
            has_our_labels = _is_permutation(component_positions(axis, index))
            packings.add("mandel" if _is_mandel(index) else "physical" if has_our_labels else None)
    return packings.pop() if len(packings) == 1 else None


def _in_order(table: Any, axes: Sequence[BaseAxis | str | None], coords: Coords | None) -> Any:
    """Reorder a table's rows and columns to match the value's components or labels."""
    for number, axis in enumerate(axes if len(axes) == table.ndim else ()):
        index = table.axes[number]
        if isinstance(axis, BaseAxis):
            places = _component_places(axis, index)
        else:
            places = _label_places(index, axis, coords[axis]) if axis and coords and axis in coords else None
        if places is not None:
            table = table.take(np.argsort(np.array(places, dtype=int)), axis=number)
    return table


def _is_permutation(places: Sequence[int | None]) -> bool:
    return set(places) == set(range(len(places)))


def _component_places(axis: BaseAxis, index: Any) -> list[int | None] | None:
    """The component that each heading names, as `xy`, `s_xy` and `S12 (MPa)` do; None if they name none."""
    if _is_permutation(places := component_positions(axis, index)):
        return places
    names = [name.lower() for name in index if isinstance(name, str)]
    if len(names) != axis.size:
        return None
    start, end = _prefix_length(names), _prefix_length([name[::-1] for name in names])
    for digits in ("123", "012"):
        letters = str.maketrans(digits, "xyz")
        places = component_positions(axis, [x[start : len(x) - end].translate(letters) for x in names])
        if _is_permutation(places):
            return places
    if axis.weights is not None and any([re.search("[xyz]{2}|[0-3]{2}", name) for name in names]):
        raise AxisError(
            f"the names {list(index)} do not give each of {' '.join(axis.labels)} once. Rename them, or give "
            "table.to_numpy() to from_voigt with its order."
        )
    return None


def _prefix_length(names: Sequence[str]) -> int:
    return len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _label_places(index: Any, name: str, given: Any) -> list[int | None] | None:
    """The position of each index entry among an axis's labels; None if the rows are to stay in order."""
    import pandas as pd

    is_default = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    labels = axis_labels(name, given).values
    column = given[0] if isinstance(given, tuple) else given
    if is_default or (_is_pandas(column) and column.index.equals(index)):  # labels from the same table
        return None
    known = pd.Index(labels.astype(labels.dtype.newbyteorder("=")))
    found = pd.Index(snapped(index.to_numpy(), labels))
    if len(found) != len(known) or found.equals(known):  # the caller refuses unequal lengths
        return None
    where = {label: place for place, label in enumerate(known)}
    places = [where.get(label) for label in found]
    if not _is_permutation(places):
        raise AxisError(
            f"the table's index does not hold each label of axis {name!r} once. Select those rows with .loc, "
            "or pass table.to_numpy() to label the rows by position."
        )
    if index.name is None and _is_permutation(list(index)):
        raise AxisError(
            f"the table's index could hold the labels of axis {name!r}, or old row numbers, as after "
            f"sort_values. For labels, pass table.rename_axis({name!r}); for row numbers, table.to_numpy()."
        )
    return places


def _is_mandel(index: Any) -> bool:
    return str(index.name).endswith(MANDEL_SUFFIX)


def component_data(
    function: str, data: Any, components: Sequence[BaseAxis], options: Mapping[str, Any]
) -> torch.Tensor:
    """Convert an array whose last axes are these components to a floating-point tensor."""
    if isinstance(data, Core):
        raise TypeError(f"{function} takes a torch.Tensor, an array or a list, not {type(data).__name__}.")
    if _is_pandas(data):
        if any(map(_is_mandel, data.axes)):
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
