"""Telling a NetCDF file that has only gained steps from one that was rewritten."""

import contextlib
import math
import zlib
from collections.abc import Mapping
from typing import Any

from ..._xarray import block_shape

_SAMPLE_BYTES = 32 * 2**20
_ENTRIES = 2**17  # from one variable, unless a chunk has more


def checksum(group: Any, steps: Mapping[str, int]) -> int:
    """Of a NetCDF group's variables, and of their numbers at both ends of these steps, but no later."""
    outline, samples = [], []
    for name, variable in group.variables.items():
        sizes = {dim.name: steps[dim.name] if dim.isunlimited() else dim.size for dim in variable.get_dims()}
        outline.append((name, str(variable.dtype), sizes))
        if getattr(variable.datatype, "kind", "O") in "iuf" and len(sizes) == variable.ndim:
            chunk = dict(zip(sizes, c, strict=True)) if isinstance(c := variable.chunking(), list) else {}
            # Each chunk, or each step of a classic file, costs a read.
            limit = min(_ENTRIES, 256 * math.prod(chunk.values() or list(sizes.values())[1:]))
            block = block_shape(sizes, limit, chunk)
            last = tuple(
                slice(size - min(n, size), size) for size, n in zip(sizes.values(), block, strict=True)
            )
            first = tuple(slice(0, part.stop - part.start) for part in last)
            cost = 8 * max(2**14, math.prod(block), math.prod(chunk.values()))
            samples += [(cost, name, key) for key in ([last] if first == last else [last, first])]
    total, left = zlib.crc32(repr(outline).encode()), _SAMPLE_BYTES
    for cost, name, key in sorted(samples, key=lambda sample: sample[:2]):
        if (left := left - cost) >= 0:
            with contextlib.suppress(RuntimeError):  # damage is reported when the variable is used
                total = zlib.crc32(stored(group, name)[key].tobytes(), total)
    return total


def stored(group: Any, name: str) -> Any:
    """A NetCDF variable that gives its entries as they are stored."""
    variable = group.variables[name]
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    return variable
