"""Choosing chunk sizes that are the same in all variables of a Dataset."""

import math
import numbers
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import xarray as xr

from .._lazy import CHUNK_BYTES
from .._mesh import AXES
from ..axes import AxisError, did_you_mean
from ._convention import read_roles
from ._lazy import block_shape, check_block_count, stored_chunks


def check_dims(dataset: xr.Dataset | xr.DataArray, dims: Collection[Hashable], argument: str) -> None:
    for dim in dims:
        if dim not in dataset.dims:
            known = [str(name) for name in dataset.dims]
            listing, hint = ", ".join(map(repr, known)), did_you_mean(str(dim), known)
            raise AxisError(f"{argument} names {dim!r}, but the axes are {listing}.{hint}")


def auto_chunks(dataset: xr.Dataset, fixed: Mapping[Hashable, int]) -> dict[Hashable, int]:
    """A chunk size for every axis. Those that are not in `fixed` are chosen to suit the largest fields."""
    sizes = dict(fixed)
    for variable in sorted(dataset.variables.values(), key=lambda variable: -variable.nbytes):
        free = {dim: size for dim, size in variable.sizes.items() if dim not in sizes}
        entry = variable.dtype.itemsize * math.prod(sizes[dim] for dim in variable.dims if dim in sizes)
        block = block_shape(free, CHUNK_BYTES // max(1, entry), stored_chunks(variable))
        sizes |= zip(free, block, strict=True)
        check_block_count(variable.sizes, [sizes[dim] for dim in variable.sizes])
    return sizes


def requested_chunks(dataset: xr.Dataset, chunks: Any, has_mesh: bool = False) -> dict[Hashable, Any]:
    """The chunk sizes for every axis that the argument `chunks=` asks for.

    Only batch axes are cut, unless others are named. "auto" also leaves a mesh's elements and nodes whole,
    because the mesh is in memory anyway and its operations need all of them.
    """
    uncut = AXES if has_mesh and chunks in ("auto", {}) else ()
    batch = [dim for dim, role in read_roles(dataset).items() if role == "batch" and dim not in uncut]
    if isinstance(chunks, Mapping):
        check_dims(dataset, chunks, "chunks")
        wanted = dict(chunks) or dict.fromkeys(batch, "auto")
    else:
        wanted = dict.fromkeys(batch, chunks)
    exact: dict[Hashable, Any] = {}
    for dim, whole in dataset.sizes.items():
        size = wanted.get(dim)
        if size is None or size == -1:
            exact[dim] = max(1, whole)
        elif isinstance(size, tuple | list) and sum(size) == whole:
            exact[dim] = tuple(size)
        elif isinstance(size, numbers.Integral) and not isinstance(size, bool) and int(size) > 0:
            exact[dim] = max(1, min(int(size), whole))
        elif size != "auto":
            raise ValueError(
                "chunks must be 'auto', a positive size, sizes that add up to the length of an axis, -1 for "
                f"a whole axis, or a dict of these by axis, not {chunks!r}."
            )
    largest = {dim: max(size) if isinstance(size, tuple) else size for dim, size in exact.items()}
    return auto_chunks(dataset, largest) | exact
