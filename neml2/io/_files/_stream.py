"""Moving variables into a file block by block, in bounded memory.

Only this process writes. Dask's workers compute and hand over, so losing one cannot damage the file.
"""

import collections
import heapq
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._resources import progress_bar
from ..._xarray import BLOCK_BYTES, Key, block_shape, blocks, is_stepwise, stored_chunks

Write = Callable[[Key, NDArray[Any]], None]

_LARGEST_STORED_CHUNK = 2**28


class Transfer(NamedTuple):
    """A variable, and the function that puts one of its blocks in the file."""

    variable: xr.Variable
    write: Write
    contiguous: bool = False  # whether the file is unchunked, so that a block of any size needs no copy


def write_block_shape(variable: xr.Variable) -> tuple[int, ...]:
    """The shape of the blocks in which a variable is written, and so of the chunks of a chunked file."""
    sizes, itemsize = variable.sizes, variable.dtype.itemsize
    if is_stepwise(variable):
        block = block_shape({**sizes, "time": 1}, BLOCK_BYTES // itemsize, {})
    elif variable.chunks is None:
        block = block_shape(sizes, BLOCK_BYTES // itemsize, stored_chunks(variable))
    else:
        block = tuple(max(1, *lengths) for lengths in variable.chunks)
    if math.prod(block) * itemsize > _LARGEST_STORED_CHUNK:
        return block_shape(sizes, _LARGEST_STORED_CHUNK // 4 // itemsize, {})
    return block


def stream(transfers: Sequence[Transfer], progress: bool | None, title: str) -> None:
    """Write all blocks, one at a time. With `progress=None`, only Dask's work may get a progress bar."""
    chunked = [transfer for transfer in transfers if transfer.variable.chunks and transfer.variable.size]
    total = sum(transfer.variable.nbytes for transfer in transfers)
    lock, is_open = threading.Lock(), True

    def put(write: Write, key: Key, block: Any) -> None:
        with lock:
            if is_open and (block := np.asarray(block)).size:
                write(key, block)
                advance(block.nbytes)

    with progress_bar(total, title, progress if chunked else bool(progress)) as advance:
        try:
            _copy([transfer for transfer in transfers if not transfer.variable.chunks], put)
            if chunked:
                _compute([x.variable for x in chunked], [_Target(partial(put, x.write)) for x in chunked])
        finally:
            with lock:
                is_open = False  # after an error, Dask's threads run on and must not write


class _Target:
    """What `dask.array.store` assigns blocks to."""

    def __init__(self, write: Write) -> None:
        self.write = write

    def __setitem__(self, key: Key, block: Any) -> None:
        self.write(key, block)

    def __dask_tokenize__(self) -> int:
        return id(self)


def _copy(transfers: Sequence[Transfer], put: Callable[[Write, Key, Any], None]) -> None:
    """Read and scale each block while a second thread writes the one before."""
    with ThreadPoolExecutor(1) as writer:
        pending: list[Future[None]] = []
        for _, transfer, where in heapq.merge(*map(_blocks_of, transfers), key=lambda block: block[0]):
            key, block = tuple(where.values()), transfer.variable[where].values
            # Queued before the last one is awaited, so that the writer never sleeps between blocks.
            try:
                pending.append(writer.submit(put, transfer.write, key, block))
            except RuntimeError:  # Python starts no threads while it exits, but a last save must work
                put(transfer.write, key, block)
            if len(pending) > 1:
                pending.pop(0).result()
        for last in pending:
            last.result()


def _blocks_of(transfer: Transfer) -> Iterator[tuple[int, Transfer, dict[Any, slice]]]:
    """Each block with its sort key, by which stepwise variables are written together, step by step."""
    variable, by_step = transfer.variable, is_stepwise(transfer.variable)
    unit = dict(zip(variable.dims, write_block_shape(variable), strict=True))
    # Each write has a fixed cost, so an unchunked file gets a large variable up to three blocks at a time.
    nbytes = min(3 * BLOCK_BYTES, variable.nbytes // 4) if transfer.contiguous and not by_step else 0
    for where in blocks(variable.sizes, nbytes // variable.dtype.itemsize, unit):
        yield where["time"].start if by_step else 0, transfer, where


def _compute(variables: list[xr.Variable], targets: list[_Target]) -> None:
    dask, dask_array = (import_extra(module, "Saving chunked data") for module in ("dask", "dask.array"))
    scheduler = dask.base.get_scheduler()
    if scheduler in (None, dask.get, dask.threaded.get):
        dask_array.store([variable.data for variable in variables], targets, lock=False)
        return
    # Other processes get a few blocks per thread at a time, so that results never pile up ahead of the disk.
    client: Any = getattr(scheduler, "__self__", None)
    is_cluster = hasattr(client, "gather")
    request = partial(scheduler, sync=False) if is_cluster else scheduler
    size = 2 * max(1, sum(client.nthreads().values()) if is_cluster else os.cpu_count() or 1)
    places, pending = _blocks_by_place(variables, targets), collections.deque[tuple[_Target, Key, Any]]()
    graph = dask.highlevelgraph.HighLevelGraph.merge(*[variable.data.dask for variable in variables])
    try:
        for start in range(0, len(places), size):
            owners, keys, names = zip(*itertools.chain(*places[start : start + size]), strict=True)
            # Culled here, or the whole graph would travel with each request.
            results = request(graph.cull(set(names)), list(names))
            pending.extend(zip(owners, keys, results, strict=True))
            del results
            while len(pending) > (len(names) if start + size < len(places) else 0):
                target, key, result = pending.popleft()
                target[key] = result.result() if is_cluster else result
    finally:
        pending.clear()  # which releases the futures


def _blocks_by_place(variables: list[xr.Variable], targets: list[_Target]) -> list[list[Any]]:
    """Each block's target, key and Dask name, grouped by position. A group often comes from one task."""
    dims = dict.fromkeys(dim for variable in variables for dim in variable.dims)
    places = collections.defaultdict(list)
    for variable, target in zip(variables, targets, strict=True):
        edges = [list(itertools.accumulate(lengths, initial=0)) for lengths in variable.data.chunks]
        for index in np.ndindex(variable.data.numblocks):
            key = {dim: slice(*at[i : i + 2]) for dim, at, i in zip(variable.dims, edges, index, strict=True)}
            place = tuple(key[dim].start if dim in key else 0 for dim in dims)
            places[place].append((target, tuple(key.values()), (variable.data.name, *index)))
    return [places[place] for place in sorted(places)]
