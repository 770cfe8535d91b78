"""A variable's numbers as a value stores them: in its order of axes and components, with Mandel weights."""

import sys
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from .._core import as_data
from .._lazy import Source, lazy_tensor
from ..axes import (
    BaseAxis,
    Labels,
    Role,
)
from ._lazy import BLOCK_BYTES, STACKED, Key, blocks, is_in_memory, stored_chunks
from ._packing import holds_counts, scale, weights_along


class Axis(NamedTuple):
    """What one dimension becomes in a value."""

    name: str | None
    role: Role
    labels: Labels | None = None
    order: list[int] | None = None  # where the components are, if not in the type's order
    unweighted: BaseAxis | None = None  # set if the numbers along it still need their Mandel weights


def lazy_numbers(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], chunks: Any) -> Any:
    shape, axes = [variable.sizes[dim] for dim in dims], [axis._replace(labels=None) for axis in axes]
    dtype = as_data(np.empty(0, _stored_dtype(variable, axes))).dtype
    read = partial(_read_block, variable.to_base_variable(), dims, axes)
    lengths = [int(np.max(chunks[dim])) for dim in dims]
    return lazy_tensor(Source(read, shape, lengths, [x.role == "base" for x in axes], dtype.itemsize), dtype)


def _read_block(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], key: Key) -> NDArray[Any]:
    block = variable[dict(zip(dims, key, strict=True))]
    if block.chunks is not None:  # this is a task already, so only data on a cluster are asked of that
        is_remote = "distributed" in sys.modules and sys.modules["distributed"].futures_of(block.data)
        block = block.compute(scheduler=None if is_remote else "synchronous")
    return _weighted(block, dims, axes) if _is_stacked(block) else stored_numbers(block, dims, axes, False)


def _is_stacked(variable: xr.Variable) -> bool:
    return STACKED in variable.encoding and not is_in_memory(variable) and variable.chunks is None


def _in_order(variable: xr.Variable, dims: list[Hashable], axes: list[Axis]) -> NDArray[Any]:
    """The numbers in the value's order of axes and components: a copy only if components had to move."""
    data = np.asarray(variable.values).transpose([variable.dims.index(dim) for dim in dims])
    for position, axis in enumerate(axes):
        data = data if axis.order is None else data.take(axis.order, position)
    return data


def _needs_weights(variable: xr.Variable, axes: list[Axis]) -> bool:
    return any([axis.unweighted for axis in axes]) and not holds_counts(variable)


def _weighted(variable: xr.Variable, dims: list[Hashable], axes: list[Axis]) -> NDArray[Any]:
    """`stored_numbers` of a stacked variable, with each component left contiguous."""
    data = _in_order(variable, dims, axes).astype(_stored_dtype(variable, axes), copy=False)
    if _needs_weights(variable, axes):
        weights = weights_along([axis.unweighted for axis in axes], data.dtype)
        for place in map(tuple, np.argwhere(weights != 1)):
            key = [at if size > 1 else slice(None) for at, size in zip(place, weights.shape, strict=True)]
            data[tuple(key)] *= weights[place]
    return data


def _stored_dtype(variable: xr.Variable, axes: list[Axis]) -> np.dtype[Any]:
    needs_floats = _needs_weights(variable, axes) and variable.dtype.kind in "iu"
    return np.dtype(np.float64) if needs_floats else variable.dtype.newbyteorder("=")


def stored_numbers(variable: xr.Variable, dims: list[Hashable], axes: list[Axis], take: bool) -> NDArray[Any]:
    """A contiguous array of our own, in the value's order of axes and components, with Mandel weights."""
    if _is_stacked(variable):  # a block at a time, which is interleaved while it is in the cache
        numbers = np.empty([variable.sizes[dim] for dim in dims], _stored_dtype(variable, axes))
        whole = {
            dim: variable.sizes[dim] for dim, axis in zip(dims, axes, strict=True) if axis.role == "base"
        }
        for where in blocks(
            variable.sizes, 2 * BLOCK_BYTES // numbers.itemsize, stored_chunks(variable) | whole
        ):
            key: Any = (*[where[dim] for dim in dims], ...)
            block = torch.from_numpy(_weighted(variable[where], dims, axes))
            # Twice as fast as numpy, given a third axis.
            torch.from_numpy(numbers[key])[None].copy_(block[None])
        return numbers
    data, dtype = _in_order(variable, dims, axes), _stored_dtype(variable, axes)
    take = take or any(axis.order is not None for axis in axes)
    in_place = take and data.dtype == dtype and data.flags.writeable and data.flags.c_contiguous and data.size
    if not _needs_weights(variable, axes):
        return data if in_place else np.array(data, dtype, order="C")
    weights = weights_along([axis.unweighted for axis in axes], dtype)
    return scale(np.multiply, data, weights, data if in_place else np.empty(data.shape, dtype))
