"""Variables that are computed block by block when read, with or without dask."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

# One slice or array of positions per axis, each indexing its own axis.
Key = tuple[Any, ...]
Read = Callable[[Key], NDArray[Any]]

# Large enough to hide the cost of a call, and for numpy to ask for huge pages.
BLOCK_BYTES = 16 * 2**20
_MOST_BLOCKS = 2**22
# In an encoding: each block that is read is new, and has its parts one after another, not interleaved.
# The value is what `stored_chunks` says of those parts.
STACKED = "neml2_stacked"


class _LazyArray(BackendArray):
    def __init__(self, read: Read, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.read, self.shape, self.dtype = read, shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._get)

    def _get(self, key: Key) -> NDArray[Any]:
        # An open end stops at our own shape, since the file may have gained steps.
        key = tuple(
            slice(*k.indices(n)) if isinstance(k, slice) else k for k, n in zip(key, self.shape, strict=True)
        )
        dropped = [axis for axis, part in enumerate(key) if isinstance(part, int | np.integer)]
        kept = [slice(part, part + 1 or None) if axis in dropped else part for axis, part in enumerate(key)]
        return np.asarray(self.read(tuple(kept))).squeeze(tuple(dropped))


def lazy_variable(read: Read, sizes: Mapping[Any, int], dtype: DTypeLike, attrs: Any = None) -> xr.Variable:
    """A variable whose blocks come from `read`. It pickles if `read` does."""
    return xr.Variable(tuple(sizes), _lazy_data(read, tuple(sizes.values()), dtype), attrs)


def lazy_like(like: xr.Variable, read: Read, dtype: DTypeLike | None = None) -> xr.Variable:
    """The same with the axes, attrs and encoding of another, and by default its dtype."""
    data = _lazy_data(read, like.shape, like.dtype if dtype is None else dtype)
    return xr.Variable(like.dims, data, like.attrs, like.encoding)


def _lazy_data(read: Read, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    data: Any = indexing.LazilyIndexedArray(_LazyArray(read, shape, dtype))
    return indexing.CopyOnWriteArray(data)


def is_in_memory(variable: xr.Variable) -> bool:
    return bool(variable._in_memory)


def map_entries(
    function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, dtype: DTypeLike
) -> xr.Variable:
    """Apply an entrywise function lazily."""
    if variable.chunks is not None:
        return variable.copy(deep=False, data=variable.data.map_blocks(function, dtype=dtype))
    return lazy_like(variable, partial(_read_mapped, function, variable), dtype)


def _read_mapped(function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, key: Key) -> Any:
    return function(variable[key].values)


def stacked(parts: Sequence[xr.Variable], sizes: Mapping[Any, int], at: int, attrs: Any) -> xr.Variable:
    """Like variables, lazily, in row-major order along new axes that come before their axis `at`."""
    own, dtype = list(parts[0].sizes.items()), np.result_type(*{part.dtype for part in parts})
    read = partial(_read_stacked, parts, tuple(sizes.values()), at, dtype)
    variable = lazy_variable(read, dict([*own[:at], *sizes.items(), *own[at:]]), dtype, attrs)
    variable.encoding[STACKED] = stored_chunks(parts[0])
    return variable


def _read_stacked(parts: Sequence[xr.Variable], shape: tuple[int, ...], at: int, dtype: Any, key: Key) -> Any:
    own = key[:at] + key[at + len(shape) :]
    wanted = pick(np.arange(len(parts)).reshape(shape), key[at : at + len(shape)])
    sizes = parts[0][own].shape
    block = np.empty((*wanted.shape, *sizes), dtype)
    for place, number in np.ndenumerate(wanted):
        block[place] = parts[number][own].values
    return np.moveaxis(block, range(len(shape)), range(at, at + len(shape)))


def unindexed(variables: Mapping[Any, xr.Variable], attrs: Mapping[Any, Any]) -> xr.Dataset:
    """A Dataset of these variables that has not even read its labels."""
    labels = {name: variable for name, variable in variables.items() if variable.dims == (name,)}
    fields = {name: variable for name, variable in variables.items() if name not in labels}
    return xr.Dataset(fields, xr.Coordinates(labels, indexes={}), attrs)


def pick(array: NDArray[Any], key: Key) -> NDArray[Any]:
    """The block of an array in memory that a key stands for."""
    for axis, part in enumerate(key):
        array = array[(slice(None),) * axis + (part,)]
    return array


def stored_chunks(variable: xr.Variable) -> dict[Hashable, int]:
    """The size of the pieces in which a variable lies in its file, by dimension."""
    preferred = variable.encoding.get("preferred_chunks") or variable.encoding.get(STACKED, {})
    return {dim: size for dim, size in preferred.items() if dim in variable.dims and isinstance(size, int)}


def chunks_touched(variable: xr.Variable, key: Key) -> list[Any]:
    """The numbers of the stored chunks that a block lies in, along each axis."""
    chunks, touched = stored_chunks(variable), list[Any]()
    for dim, size, part in zip(variable.dims, variable.shape, key, strict=True):
        side, at = chunks.get(dim, size or 1), range(size)[part] if isinstance(part, slice) else part
        if isinstance(at, range) and at and 0 < at.step <= side:
            touched.append(range(at[0] // side, at[-1] // side + 1))
        else:
            touched.append(np.unique(np.array(at, int) // side))
    return touched


def check_block_count(sizes: Mapping[Any, int], sides: Iterable[int]) -> None:
    count = math.prod(-(-size // max(1, side)) for size, side in zip(sizes.values(), sides, strict=True))
    if count > _MOST_BLOCKS:
        raise MemoryError(
            f"an array of sizes {dict(sizes)} would be cut into {count:,} chunks, and the limit is "
            f"{_MOST_BLOCKS:,}. Open it without chunks= and select a part, or give larger chunks."
        )


def block_shape(sizes: Mapping[Any, int], limit: int, multiples: Mapping[Any, int]) -> tuple[int, ...]:
    """The most contiguous block of up to `limit` entries whose sides are multiples of those given."""
    block = [max(1, min(multiples.get(dim, 1), size)) for dim, size in sizes.items()]
    for axis, size in reversed(list(enumerate(sizes.values()))):
        block[axis] = max(1, min(block[axis] * max(1, limit // math.prod(block)), size))
    return tuple(block)


def blocks(sizes: Mapping[Any, int], limit: int, multiples: Mapping[Any, int]) -> Iterator[dict[Any, slice]]:
    """The selections that tile an array with such blocks, in storage order."""
    check_block_count(sizes, block := block_shape(sizes, limit, multiples))
    sides = zip(sizes.values(), block, strict=True)
    cuts = [[slice(start, min(start + step, size)) for start in range(0, size, step)] for size, step in sides]
    return (dict(zip(sizes, key, strict=True)) for key in itertools.product(*cuts))
