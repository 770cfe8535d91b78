"""Variables that are computed block by block when read, with or without dask."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

# One slice or array of positions per axis, each indexing its own axis.
Key = tuple[Any, ...]

# Large enough to hide the cost of a call, and for numpy to ask for huge pages.
BLOCK_BYTES = 16 * 2**20


class _LazyArray(BackendArray):
    def __init__(self, read: Callable[[Key], NDArray[Any]], shape: Sequence[int], dtype: DTypeLike) -> None:
        self.read, self.shape, self.dtype = read, tuple(shape), np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._get)

    def _get(self, key: Key) -> NDArray[Any]:
        dropped = [axis for axis, part in enumerate(key) if isinstance(part, int | np.integer)]
        kept = [slice(part, part + 1 or None) if axis in dropped else part for axis, part in enumerate(key)]
        return np.asarray(self.read(tuple(kept))).squeeze(tuple(dropped))


def lazy_variable(
    read: Callable[[Key], NDArray[Any]], sizes: Mapping[Any, int], dtype: DTypeLike, like: xr.Variable
) -> xr.Variable:
    """A variable with the attrs of `like`, whose blocks come from `read`. It pickles if `read` does."""
    data: Any = indexing.LazilyIndexedArray(_LazyArray(read, list(sizes.values()), dtype))
    return xr.Variable(tuple(sizes), indexing.CopyOnWriteArray(data), like.attrs, like.encoding)


def map_entries(
    function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, dtype: DTypeLike
) -> xr.Variable:
    """Apply an entrywise function lazily."""
    if variable.chunks is not None:
        return variable.copy(deep=False, data=variable.data.map_blocks(function, dtype=dtype))
    return lazy_variable(partial(_read_mapped, function, variable), variable.sizes, dtype, variable)


def _read_mapped(function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, key: Key) -> Any:
    return function(variable[key].values)


def is_lazy(variable: xr.Variable) -> bool:
    return not variable._in_memory


def stored_chunks(variable: xr.Variable) -> dict[Hashable, int]:
    """The size of the pieces in which a variable lies in its file, by dimension."""
    preferred = variable.encoding.get("preferred_chunks", {})
    return {dim: size for dim, size in preferred.items() if dim in variable.dims and isinstance(size, int)}


def block_shape(sizes: Mapping[Any, int], limit: int, multiples: Mapping[Any, int]) -> tuple[int, ...]:
    """The most contiguous block of up to `limit` entries whose sides are multiples of those given."""
    block = [max(1, min(multiples.get(dim, 1), size)) for dim, size in sizes.items()]
    for axis, size in reversed(list(enumerate(sizes.values()))):
        block[axis] = max(1, min(block[axis] * max(1, limit // math.prod(block)), size))
    return tuple(block)


def block_keys(shape: Sequence[int], block: Sequence[int]) -> Iterator[Key]:
    """The slices that tile an array with blocks, in storage order."""
    starts = [range(0, size, step) for size, step in zip(shape, block, strict=True)]
    for corner in itertools.product(*starts):
        sides = zip(corner, block, shape, strict=True)
        yield tuple(slice(start, min(start + step, size)) for start, step, size in sides)
