"""Lazy variables, which are read or computed one block at a time, with or without Dask."""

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

# Selects a block: a slice or an array of positions for each axis, applied independently (outer indexing).
Key = tuple[Any, ...]
Read = Callable[[Key], NDArray[Any]]

# Large enough to hide the cost of a call, and for numpy to ask for huge pages.
BLOCK_BYTES = 16 * 2**20
_MOST_BLOCKS = 2**22
# Keys in a variable's `encoding`.
_STACKED = "neml2_stacked"  # `stacked` made the variable
STEPWISE = "neml2_stepwise"  # reading a step costs about the same for one variable as for all of them


class _LazyArray(BackendArray):
    def __init__(self, read: Read, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.read, self.shape, self.dtype = read, shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._get)

    def _get(self, key: Key) -> NDArray[Any]:
        # Open-ended slices must stop at the size that the file had when opened, since it may have grown.
        key = tuple(
            slice(*k.indices(n)) if isinstance(k, slice) else k for k, n in zip(key, self.shape, strict=True)
        )
        dropped = [axis for axis, part in enumerate(key) if isinstance(part, int | np.integer)]
        kept = [slice(part, part + 1 or None) if axis in dropped else part for axis, part in enumerate(key)]
        return np.asarray(self.read(tuple(kept))).squeeze(tuple(dropped))


def lazy_variable(read: Read, sizes: Mapping[Any, int], dtype: DTypeLike, attrs: Any = None) -> xr.Variable:
    """A variable whose blocks come from `read(key)`. It can be pickled if `read` can."""
    return xr.Variable(tuple(sizes), _lazy_data(read, tuple(sizes.values()), dtype), attrs)


def lazy_like(like: xr.Variable, read: Read, dtype: DTypeLike | None = None) -> xr.Variable:
    """A lazy variable with the axes, attrs and encoding of `like`, and by default its dtype."""
    data = _lazy_data(read, like.shape, like.dtype if dtype is None else dtype)
    return xr.Variable(like.dims, data, like.attrs, like.encoding)


def _lazy_data(read: Read, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    data: Any = indexing.LazilyIndexedArray(_LazyArray(read, shape, dtype))
    return indexing.CopyOnWriteArray(data)


def map_entries(
    function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, dtype: DTypeLike
) -> xr.Variable:
    """Apply an entrywise function lazily."""
    if variable.chunks is not None:
        return variable.copy(deep=False, data=variable.data.map_blocks(function, dtype=dtype))
    return lazy_like(variable, partial(_read_mapped, function, variable), dtype)


def cast(variable: xr.Variable, dtype: DTypeLike) -> xr.Variable:
    """A lazy `astype`. xarray's own would read the variable."""
    return map_entries(partial(np.asarray, dtype=dtype), variable, dtype)


def _read_mapped(function: Callable[[NDArray[Any]], NDArray[Any]], variable: xr.Variable, key: Key) -> Any:
    return function(variable[key].values)


def stacked(parts: Sequence[xr.Variable], sizes: Mapping[Any, int], at: int, attrs: Any) -> xr.Variable:
    """Lazily stack variables of one shape, in row-major order, on new axes inserted before axis `at`."""
    own, dtype = list(parts[0].sizes.items()), np.result_type(*{part.dtype for part in parts})
    read = partial(_read_stacked, parts, tuple(sizes.values()), at, dtype)
    variable = lazy_variable(read, dict([*own[:at], *sizes.items(), *own[at:]]), dtype, attrs)
    variable.encoding = {_STACKED: True, "preferred_chunks": stored_chunks(parts[0])}
    return variable


def is_stacked(variable: xr.Variable) -> bool:
    """Whether each read gives a new array, which may be changed in place, with its parts not interleaved."""
    data: Any = variable._data
    while hasattr(data, "array"):  # xarray's wrappers hold a numpy array once it is loaded or assigned to
        data = data.array
    return _STACKED in variable.encoding and isinstance(data, _LazyArray)


def _read_stacked(parts: Sequence[xr.Variable], shape: tuple[int, ...], at: int, dtype: Any, key: Key) -> Any:
    own = key[:at] + key[at + len(shape) :]
    wanted = pick(np.arange(len(parts)).reshape(shape), key[at : at + len(shape)])
    block = np.empty((*wanted.shape, *key_shape(own, parts[0].shape)), dtype)
    for place, number in np.ndenumerate(wanted):
        block[place] = parts[number][own].values
    return np.moveaxis(block, range(len(shape)), range(at, at + len(shape)))


def unindexed(variables: Mapping[Any, xr.Variable], attrs: Mapping[Any, Any]) -> xr.Dataset:
    """A Dataset of these variables without indexes, so that not even the labels are read yet."""
    labels = {name: variable for name, variable in variables.items() if variable.dims == (name,)}
    fields = {name: variable for name, variable in variables.items() if name not in labels}
    return xr.Dataset(fields, xr.Coordinates(labels, indexes={}), attrs)


def pick(array: NDArray[Any], key: Key) -> NDArray[Any]:
    """Apply a `Key` to an array in memory."""
    for axis, part in enumerate(key):
        array = array[(slice(None),) * axis + (part,)]
    return array


def stored_chunks(variable: xr.Variable) -> dict[Hashable, int]:
    """The chunk size of a variable in its file, by axis."""
    preferred = variable.encoding.get("preferred_chunks") or {}
    return {dim: size for dim, size in preferred.items() if dim in variable.dims and isinstance(size, int)}


def chunks_touched(variable: xr.Variable, key: Key) -> list[Any]:
    """For each axis, the numbers of the stored chunks that a block overlaps."""
    chunks, touched = stored_chunks(variable), list[Any]()
    for dim, size, part in zip(variable.dims, variable.shape, key, strict=True):
        side, at = chunks.get(dim, size or 1), range(size)[part] if isinstance(part, slice) else part
        if isinstance(at, range) and at and 0 < at.step <= side:
            touched.append(range(at[0] // side, at[-1] // side + 1))
        else:
            touched.append(np.unique(np.array(at, int) // side))
    return touched


def key_shape(key: Key, shape: Iterable[int]) -> list[int]:
    """The shape of the block that a key selects from an array of this shape."""
    return [
        len(range(n)[part] if isinstance(part, slice) else part) for part, n in zip(key, shape, strict=True)
    ]


def check_block_count(sizes: Mapping[Any, int], sides: Iterable[int]) -> None:
    count = math.prod(-(-size // max(1, side)) for size, side in zip(sizes.values(), sides, strict=True))
    if count > _MOST_BLOCKS:
        raise MemoryError(
            f"an array of sizes {dict(sizes)} would be cut into {count:,} chunks, and the limit is "
            f"{_MOST_BLOCKS:,}. Open it without chunks= and select a part, or give larger chunks."
        )


def block_shape(sizes: Mapping[Any, int], limit: int, multiples: Mapping[Any, int]) -> tuple[int, ...]:
    """The most contiguous block of about `limit` entries at most, with sides that are `multiples`."""
    block = [max(1, min(multiples.get(dim, 1), size)) for dim, size in sizes.items()]
    for axis, size in reversed(list(enumerate(sizes.values()))):
        block[axis] = max(1, min(block[axis] * max(1, limit // math.prod(block)), size))
    return tuple(block)


def blocks(sizes: Mapping[Any, int], limit: int, multiples: Mapping[Any, int]) -> Iterator[dict[Any, slice]]:
    """The selections that tile an array with blocks of `block_shape`, in storage order."""
    check_block_count(sizes, block := block_shape(sizes, limit, multiples))
    sides = zip(sizes.values(), block, strict=True)
    cuts = [[slice(start, min(start + step, size)) for start in range(0, size, step)] for size, step in sides]
    return (dict(zip(sizes, key, strict=True)) for key in itertools.product(*cuts))


def stepwise_variable(
    read_step: Callable[[int], NDArray[Any]], sizes: Mapping[Any, int], dtype: DTypeLike, attrs: Any = None
) -> xr.Variable:
    """A lazy variable that is read one step at a time. Its first axis is `time`, or else step 0 is read."""
    variable = lazy_variable(partial(_read_steps, read_step, sizes, dtype), sizes, dtype, attrs)
    variable.encoding[STEPWISE] = True
    return variable


def _read_steps(
    read_step: Callable[[int], NDArray[Any]], sizes: Mapping[Any, int], dtype: DTypeLike, key: Key
) -> NDArray[Any]:
    block = np.empty(key_shape(key, sizes.values()), dtype)
    if "time" not in sizes:
        block[...] = pick(read_step(0), key)
        return block
    for row, step in enumerate(np.arange(sizes["time"])[key[0]].tolist()):
        block[row] = pick(read_step(step), key[1:])
    return block


def is_stepwise(variable: xr.Variable) -> bool:
    return bool(variable.encoding.get(STEPWISE)) and variable.dims[:1] == ("time",) and not variable.chunks


def load_stepwise(variables: Mapping[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
    """Load the stepwise ones of these variables together, so that each step of the file is read once."""
    chosen = {name: variable for name, variable in variables.items() if is_stepwise(variable)}
    arrays = {name: np.empty(variable.shape, variable.dtype) for name, variable in chosen.items()}
    for step in range(max(map(len, arrays.values()), default=0)):
        for name, variable in chosen.items():
            arrays[name][step] = variable[step].values
    return {name: variable.copy(deep=False, data=arrays[name]) for name, variable in chosen.items()}
