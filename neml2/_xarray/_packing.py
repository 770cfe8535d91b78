"""Components in a Dataset: found by label, and scaled between physical and Mandel numbers."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from .._core import to_storage
from ..axes import AxisError, BaseAxis, Layout, component_positions
from ._convention import AXIS_ATTR, Packing, component_axis, packed_name, read_notes, with_renamed_axes
from ._lazy import Key, lazy_like, map_entries, pick


def weights_along(axes: Sequence[BaseAxis | None], dtype: DTypeLike) -> NDArray[Any]:
    """The weights that values give to these axes, to broadcast against an array. None is any other axis."""
    ones = torch.from_numpy(np.ones([axis.size if axis else 1 for axis in axes], dtype))
    return to_storage(ones, Layout(base=tuple(axis and axis.name for axis in axes))).numpy()


def scale(operation: np.ufunc, data: NDArray[Any], weights: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
    """Set `out` to `operation(data, weights)`, where the weights broadcast against the data."""
    leading = next((axis for axis, size in enumerate(weights.shape) if size != 1), weights.ndim)
    tail = weights.shape[leading:]
    with np.errstate(all="ignore"):
        if not (data.flags.c_contiguous and out.flags.c_contiguous and data.shape[leading:] == tail):
            operation(data, weights, out=out)
            return out
        # numpy is several times faster over long rows than over rows of six.
        row = np.tile(weights.ravel(), max(1, min(data.size, 2048) // max(1, weights.size)))
        source, target = data.reshape(-1), out.reshape(-1)
        if source.size:
            end = source.size - source.size % row.size
            operation(source[:end].reshape(-1, row.size), row, out=target[:end].reshape(-1, row.size))
            operation(source[end:], row[: source.size - end], out=target[end:])
    return out


def holds_counts(variable: xr.Variable) -> bool:
    """Whether these are booleans, or integers that came from a value. Neither is ever scaled."""
    kind = variable.dtype.kind
    return kind == "b" or (kind in "iu" and bool(read_notes(variable.attrs).get("counts")))


def repack(dataset: xr.Dataset, packing: Packing) -> xr.Dataset:
    """The same fields under a packing. Nothing is computed until it is read."""
    names = {dim: new for dim in dataset.dims if (new := packed_name(str(dim), packing)) != str(dim)}
    if not names:
        return dataset
    positions = {dim: known_positions(dataset, dim) for dim in names}
    for old, new in names.items():
        if new in dataset.dims and known_positions(dataset, new) != positions[old]:
            raise AxisError(
                f"axes {old!r} and {new!r} list their components differently, so they cannot become one. "
                "Select the same components on both with sel."
            )
    variables = {}
    for name, variable in dataset.variables.items():
        if names.keys() & variable.dims:
            variable = variable.to_base_variable()
            if name in names:
                variable.attrs = {**variable.attrs, AXIS_ATTR: names[name]}
            elif variable.dtype.kind in "iufc":
                variable = _rescaled(variable, positions, packing)
            variable.dims = tuple(names.get(dim, dim) for dim in variable.dims)
            variable.attrs = with_renamed_axes(variable.attrs, names)
        variables[names.get(name, name)] = variable
    coords = {names.get(name, name) for name in dataset.coords}
    return xr.Dataset(variables, attrs=dataset.attrs).set_coords(coords)


def known_positions(dataset: xr.Dataset, dim: Hashable) -> list[int]:
    """Which component each entry along a reserved base axis is."""
    axis = component_axis(dim)
    assert axis is not None
    positions = component_positions(axis, dataset[dim].values)
    if None in positions:
        raise AxisError(
            f"axis {dim!r} needs labels from {', '.join(axis.labels)} to tell which component is which. "
            "Give them with assign_coords."
        )
    return [position for position in positions if position is not None]


def _rescaled(
    variable: xr.Variable, positions: Mapping[Hashable, list[int]], packing: Packing
) -> xr.Variable:
    if variable.dtype.kind in "iu":
        if holds_counts(variable):
            return variable
        variable = map_entries(partial(np.asarray, dtype=np.float64), variable, np.float64)
    axes = [component_axis(dim) if dim in positions else None for dim in variable.dims]
    order = tuple(positions.get(dim, slice(None)) for dim in variable.dims)
    weights = pick(weights_along(axes, variable.dtype.newbyteorder("=")), order)
    operation = np.multiply if packing == "mandel" else np.divide
    if variable.chunks is not None:
        return variable.copy(deep=False, data=operation(variable.data, weights))
    read = partial(_read_scaled, operation, variable.copy(deep=False), weights)
    return lazy_like(variable, read, weights.dtype)


def _read_scaled(operation: np.ufunc, variable: xr.Variable, weights: NDArray[Any], key: Key) -> NDArray[Any]:
    block = variable[key].values
    key = tuple(part if size > 1 else slice(None) for part, size in zip(key, weights.shape, strict=True))
    return scale(operation, block, pick(weights, key), np.empty(block.shape, weights.dtype))
