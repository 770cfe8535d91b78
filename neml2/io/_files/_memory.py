"""Refusing, before anything is allocated, to read more than fits in memory."""

from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from ..._resources import require_available

# What is read whole may take this much memory, plus a multiple of the file's size beyond any compression.
_ALLOWANCE, _EXPANSION = 2**29, 10_000


def require_memory(path: Path, nbytes: int, what: str) -> None:
    """Raise unless a part of a file that cannot be read lazily is believable, and fits."""
    if nbytes > _ALLOWANCE:
        size = sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
        if nbytes > _ALLOWANCE + _EXPANSION * size:
            raise MemoryError(
                f"{path} has {size:,} bytes, but declares {nbytes / 1e9:,.2f} GB for {what}. The limit is "
                f"{_ALLOWANCE >> 20} MiB plus {_EXPANSION:,} times the file's size. It may be damaged."
            )
    require_available(path, nbytes, what, "They are read whole, whatever chunks= says.")


def bytes_to_read(variables: Iterable[xr.Variable]) -> int:
    """The size of these variables, with a working copy of the largest."""
    sizes = [variable.nbytes for variable in variables]
    return sum(sizes) + max(sizes, default=0)
