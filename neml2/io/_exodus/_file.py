"""The tables of an open Exodus II file: sizes, names, ids and coordinates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._netcdf import default_fill, stored

_TRUE_IDS = "original_global_id_map"


def size_of(file: Any, dim: str) -> int:
    """The size of a dimension, or 0 if it is absent, since Exodus leaves out empty dimensions."""
    return len(file.dimensions.get(dim, ()))


def fill_value(variable: Any) -> Any:
    return getattr(variable, "_FillValue", default_fill(variable.dtype))


def read_lines(file: Any, name: str, count: int = 0) -> list[str]:
    """The rows of a table of text, or `count` empty ones if it is absent."""
    rows = stored(file, name)[:] if name in file.variables else np.zeros((count, 1), "S1")
    # Writers leave stray bytes after the terminating NUL, and Fortran ones pad with spaces.
    return [row.tobytes().partition(b"\0")[0].decode(errors="replace").strip() for row in rows]


def map_of(file: Any, kind: str) -> str:
    """The name of the table of "node" or "elem" ids. In nem_spread's files the usual one holds positions."""
    names = [name.lower() for name in read_lines(file, f"{kind[0]}map_names")]
    return f"{kind}_map{names.index(_TRUE_IDS) + 1}" if _TRUE_IDS in names else f"{kind}_num_map"


def read_ids(file: Any, name: str, count: int) -> NDArray[np.int64]:
    """The ids in a table. They count from 1 if it is absent, has another size, or was never written."""
    if name in file.variables and file[name].shape == (count,):
        variable = stored(file, name)
        if ((ids := variable[:]) != fill_value(variable)).any():
            return np.asarray(ids, np.int64)
    return np.arange(1, count + 1, dtype=np.int64)


def read_coordinates(file: Any) -> Iterator[NDArray[Any]]:
    """The nodes' x, and their y and z if they have them."""
    if "coord" in file.variables:
        yield from stored(file, "coord")[:]
    else:
        yield from (stored(file, f"coord{axis}")[:] for axis in "xyz" if f"coord{axis}" in file.variables)
