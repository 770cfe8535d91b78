"""Moving variables into a file block by block, in bounded memory.

Only this process writes. Dask's workers compute and hand over, so losing one cannot damage the file.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._errors import import_extra
from .._xarray import BLOCK_BYTES, Key, block_keys, block_shape, stored_chunks

Write = Callable[[Key, NDArray[Any]], None]

_LARGEST_STORED_CHUNK = 2**28


class Transfer(NamedTuple):
    """A variable, and the function that puts one of its blocks in the file."""

    variable: xr.Variable
    write: Write
    contiguous: bool = False  # whether the file takes a write of any size without a copy


def write_block_shape(variable: xr.Variable) -> tuple[int, ...]:
    """The shape of the blocks in which a variable is written, and so of the chunks of a chunked file."""
    sizes, itemsize = variable.sizes, variable.dtype.itemsize
    if variable.chunks is None:
        block = block_shape(sizes, BLOCK_BYTES // itemsize, stored_chunks(variable))
    else:
        block = tuple(max(1, *lengths) for lengths in variable.chunks)
    if math.prod(block) * itemsize > _LARGEST_STORED_CHUNK:
        return block_shape(sizes, _LARGEST_STORED_CHUNK // 4 // itemsize, {})
    return block


def stream(transfers: Sequence[Transfer], progress: bool | None, title: str) -> None:
    """Write all blocks, one at a time. With `progress=None` Dask's work gets a bar if someone is watching."""
    chunked = [transfer for transfer in transfers if transfer.variable.chunks and transfer.variable.size]
    total = sum(transfer.variable.nbytes for transfer in transfers)
    with progress_bar(total, title, progress if chunked else bool(progress)) as advance:
        gate = _Gate(advance)
        try:
            _copy([transfer for transfer in transfers if not transfer.variable.chunks], gate)
            if chunked:
                _compute([t.variable.data for t in chunked], [_Target(t.write, gate) for t in chunked])
        finally:
            gate.close()


def _copy_shape(variable: xr.Variable, contiguous: bool) -> tuple[int, ...]:
    """One block, or up to three of a large variable where that is free, since each write has a fixed cost."""
    block = write_block_shape(variable)
    limit = min(3 * BLOCK_BYTES, variable.nbytes // 4) // variable.dtype.itemsize if contiguous else 0
    return block_shape(variable.sizes, limit, dict(zip(variable.dims, block, strict=True)))


def _copy(transfers: Sequence[Transfer], gate: _Gate) -> None:
    """Read and scale each block while a second thread writes the one before."""
    with ThreadPoolExecutor(1) as writer:
        pending: list[Future[None]] = []
        for variable, write, contiguous in transfers:
            for key in block_keys(variable.shape, _copy_shape(variable, contiguous)):
                block = variable[key].values
                # Queued before the last one is awaited, so that the writer never sleeps between blocks.
                try:
                    pending.append(writer.submit(gate.admit, write, key, block))
                except RuntimeError:  # Python starts no threads while it exits, but a last save must work
                    gate.admit(write, key, block)
                if len(pending) > 1:
                    pending.pop(0).result()
        for last in pending:
            last.result()


class _Gate:
    """Lets one thread write at a time, and none once closed: after an error, Dask's threads run on."""

    def __init__(self, advance: Callable[[int], object]) -> None:
        self._advance = advance
        self._lock = threading.Lock()
        self._is_open = True

    def admit(self, write: Write, key: Key, block: NDArray[Any]) -> None:
        with self._lock:
            if self._is_open:
                write(key, block)
                self._advance(block.nbytes)

    def close(self) -> None:
        with self._lock:
            self._is_open = False


class _Target:
    def __init__(self, write: Write, gate: _Gate) -> None:
        self._write, self._gate = write, gate

    def __setitem__(self, key: Key, block: Any) -> None:
        block = np.asarray(block)
        if block.size:
            self._gate.admit(self._write, key, block)

    def __dask_tokenize__(self) -> int:
        return id(self)


def _compute(arrays: list[Any], targets: list[_Target]) -> None:
    dask, dask_array = (import_extra(module, "Saving chunked data") for module in ("dask", "dask.array"))
    scheduler = dask.base.get_scheduler()
    client = getattr(scheduler, "__self__", None)
    if hasattr(client, "gather"):
        _compute_on_cluster(client, arrays, targets)
    else:
        is_serial = scheduler is dask.local.get_sync
        dask_array.store(arrays, targets, lock=False, scheduler="synchronous" if is_serial else "threads")


def _compute_on_cluster(client: Any, arrays: list[Any], targets: list[_Target]) -> None:
    """Ask for a few blocks per thread at a time, so that results never pile up ahead of the disk."""
    dask = import_extra("dask", "Saving chunked data")
    places = collections.defaultdict(list)
    for array, target in zip(arrays, targets, strict=True):
        numbers = itertools.product(*map(range, array.numblocks))
        for number, key in zip(numbers, dask.array.core.slices_from_chunks(array.chunks), strict=True):
            places[(array.name, *number)].append((target, key))
    graph = dask.highlevelgraph.HighLevelGraph.merge(*[array.__dask_graph__() for array in arrays])
    graph = dict(arrays[0].__dask_optimize__(graph, list(places)))
    # Dask's own order keeps together the blocks that come from one task.
    names = sorted(places, key=dask.order.order(graph).__getitem__)
    window = 2 * max(1, sum(client.nthreads().values())) * len(arrays)
    pending: collections.deque[tuple[Any, Any]] = collections.deque()
    try:
        for start in range(0, len(names), window):
            batch = names[start : start + window]
            futures = client.get(dask.optimization.cull(graph, batch)[0], batch, sync=False)
            pending.extend(zip(batch, futures, strict=True))
            del futures
            while len(pending) > (window if start + window < len(names) else 0):
                name, future = pending.popleft()
                block = future.result()
                for target, key in places[name]:
                    target[key] = block
    finally:
        pending.clear()  # which releases the futures


def _is_watched() -> bool:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(total: int, title: str, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    tqdm = None
    if wanted or (wanted is None and _is_watched()):
        # Without ipywidgets tqdm warns, and then draws its bar as text, which is good enough.
        with contextlib.suppress(*[] if wanted else [ImportError]), warnings.catch_warnings(action="ignore"):
            tqdm = import_extra("tqdm.auto", "progress=True").tqdm
    if tqdm is None:
        yield lambda nbytes: None
    else:
        with tqdm(total=total, desc=title, unit="B", unit_scale=True) as bar:
            yield bar.update
