"""Reordering components by their labels, and scaling them between physical and Mandel form."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from .._core import as_data, to_storage
from .._lazy import Source, lazy_tensor
from ..axes import AxisError, BaseAxis, Labels, Layout, Role, component_positions
from ._convention import (
    AXIS_ATTR,
    Packing,
    check_packing,
    component_axis,
    packed_name,
    read_notes,
    with_renamed_axes,
)
from ._lazy import BLOCK_BYTES, Key, blocks, cast, is_stacked, lazy_like, pick, stored_chunks


def _mandel_weights(axes: Sequence[BaseAxis | None], dtype: DTypeLike) -> NDArray[Any]:
    """The Mandel weights of some axes, shaped to broadcast. None stands for an axis without weights."""
    ones = torch.from_numpy(np.ones([axis.size if axis else 1 for axis in axes], dtype))
    return to_storage(ones, Layout(base=tuple(axis and axis.name for axis in axes))).numpy()


def _scale(operation: np.ufunc, data: NDArray[Any], weights: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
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


def _holds_counts(variable: xr.Variable) -> bool:
    """Whether a variable holds booleans, or the integers of a value. Neither gets Mandel weights."""
    kind = variable.dtype.kind
    return kind == "b" or (kind in "iu" and bool(read_notes(variable.attrs).get("counts")))


def repack(dataset: xr.Dataset, packing: Packing) -> xr.Dataset:
    """Lazily convert the fields to physical or to Mandel components."""
    check_packing(packing)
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
            elif variable.dtype.kind in "iufc" and not _holds_counts(variable):
                variable = _rescaled(variable, positions, packing)
            variable.dims = tuple(names.get(dim, dim) for dim in variable.dims)
            variable.attrs = with_renamed_axes(variable.attrs, names)
        variables[names.get(name, name)] = variable
    coords = {names.get(name, name) for name in dataset.coords}
    return xr.Dataset(variables, attrs=dataset.attrs).set_coords(coords)


def known_positions(dataset: xr.Dataset, dim: Hashable) -> list[int]:
    """For each entry of a reserved base axis, the position of its component in the type's order."""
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
    variable = cast(variable, np.float64) if variable.dtype.kind in "iu" else variable
    axes = [component_axis(dim) if dim in positions else None for dim in variable.dims]
    order = tuple(positions.get(dim, slice(None)) for dim in variable.dims)
    weights = pick(_mandel_weights(axes, variable.dtype.newbyteorder("=")), order)
    operation = np.multiply if packing == "mandel" else np.divide
    if variable.chunks is not None:
        return variable.copy(deep=False, data=operation(variable.data, weights))
    read = partial(_read_scaled, operation, variable.copy(deep=False), weights)
    return lazy_like(variable, read, weights.dtype)


def _read_scaled(operation: np.ufunc, variable: xr.Variable, weights: NDArray[Any], key: Key) -> NDArray[Any]:
    block = variable[key].values
    key = tuple(part if size > 1 else slice(None) for part, size in zip(key, weights.shape, strict=True))
    return _scale(operation, block, pick(weights, key), np.empty(block.shape, weights.dtype))


class Axis(NamedTuple):
    """What one xarray dimension becomes in a value."""

    name: str | None
    role: Role
    labels: Labels | None = None
    order: list[int] | None = None  # the position of each component, if they are not in the type's order
    unweighted: BaseAxis | None = None  # set if the numbers along it still need their Mandel weights


def lazy_numbers(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], chunks: Any) -> Any:
    shape, axes = [variable.sizes[dim] for dim in dims], [axis._replace(labels=None) for axis in axes]
    dtype = as_data(np.empty(0, _stored_dtype(variable, axes))).dtype
    read = partial(_read_block, variable.to_base_variable(), dims, axes)
    lengths = [int(np.max(chunks[dim])) for dim in dims]
    return lazy_tensor(Source(read, shape, lengths, [x.role == "base" for x in axes], dtype.itemsize), dtype)


def _read_block(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], key: Key) -> NDArray[Any]:
    block = variable[dict(zip(dims, key, strict=True))]
    if block.chunks is not None:  # this runs inside a task, so use a cluster only if it holds the data
        is_remote = "distributed" in sys.modules and sys.modules["distributed"].futures_of(block.data)
        block = block.compute(scheduler=None if is_remote else "synchronous")
    return (
        _stacked_numbers(block, dims, axes) if is_stacked(block) else stored_numbers(block, dims, axes, False)
    )


def _in_order(variable: xr.Variable, dims: list[Hashable], axes: list[Axis]) -> NDArray[Any]:
    """The numbers in the value's order of axes and components. It copies only to reorder components."""
    data = np.asarray(variable.values).transpose([variable.dims.index(dim) for dim in dims])
    for position, axis in enumerate(axes):
        data = data if axis.order is None else data.take(axis.order, position)
    return data


def _needs_weights(variable: xr.Variable, axes: list[Axis]) -> bool:
    return any([axis.unweighted for axis in axes]) and not _holds_counts(variable)


def _stacked_numbers(variable: xr.Variable, dims: list[Hashable], axes: list[Axis]) -> NDArray[Any]:
    """Like `stored_numbers` for a stacked variable, but each component stays contiguous."""
    data = _in_order(variable, dims, axes).astype(_stored_dtype(variable, axes), copy=False)
    if _needs_weights(variable, axes):
        weights = _mandel_weights([axis.unweighted for axis in axes], data.dtype)
        for place in map(tuple, np.argwhere(weights != 1)):
            key = [at if size > 1 else slice(None) for at, size in zip(place, weights.shape, strict=True)]
            data[tuple(key)] *= weights[place]
    return data


def _stored_dtype(variable: xr.Variable, axes: list[Axis]) -> np.dtype[Any]:
    needs_floats = _needs_weights(variable, axes) and variable.dtype.kind in "iu"
    return np.dtype(np.float64) if needs_floats else variable.dtype.newbyteorder("=")


def stored_numbers(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], take: bool) -> NDArray[Any]:
    """A contiguous array in the value's order, with Mandel weights. It is a copy unless `take` is set."""
    dtype = _stored_dtype(variable, axes)
    if is_stacked(variable):  # interleave the components one block at a time, while it is in the CPU cache
        numbers = np.empty([variable.sizes[dim] for dim in dims], dtype)
        base = {dim: variable.sizes[dim] for dim, x in zip(dims, axes, strict=True) if x.role == "base"}
        for where in blocks(
            variable.sizes, 2 * BLOCK_BYTES // dtype.itemsize, stored_chunks(variable) | base
        ):
            key: Any = (*[where[dim] for dim in dims], ...)
            block = torch.from_numpy(_stacked_numbers(variable[where], dims, axes))
            # torch copies twice as fast as numpy here, provided that there is a third axis.
            torch.from_numpy(numbers[key])[None].copy_(block[None])
        return numbers
    data = _in_order(variable, dims, axes)
    take = take or any(axis.order is not None for axis in axes)
    in_place = take and data.dtype == dtype and data.flags.writeable and data.flags.c_contiguous and data.size
    if not _needs_weights(variable, axes):
        return data if in_place else np.array(data, dtype, order="C")
    weights = _mandel_weights([axis.unweighted for axis in axes], dtype)
    return _scale(np.multiply, data, weights, data if in_place else np.empty(data.shape, dtype))
