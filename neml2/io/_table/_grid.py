"""Spreads the rows of a table over a grid, whose axes are the columns that `index=` names."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import distinct_names
from .._files import require_memory
from ._columns import Column, as_dates
from ._text import TableError


class Grid:
    """The axes that the index columns span, and the position of each row on them."""

    def __init__(self, path: Path, index: Sequence[Column], lines: Sequence[int], width: int) -> None:
        self._path, self._rows = path, len(lines)
        names = distinct_names([(column.name, "_column") for column in index])
        labels, firsts, sorted_codes = zip(*[_distinct_labels(x, lines) for x in index], strict=True)
        self._shape = tuple(map(len, labels))
        self._require_room(8 * (width + 1))  # with a working copy of one column
        # Labels keep the file's order if the rows run through the whole grid. Otherwise numbers are sorted,
        # since a late row may hold an early time.
        orders = [np.argsort(rows) for rows in firsts]
        self._codes = [np.argsort(order)[code] for order, code in zip(orders, sorted_codes, strict=True)]
        if not self._is_in_order():
            for axis in [axis for axis, x in enumerate(labels) if x.dtype.kind not in "UO"]:
                orders[axis], self._codes[axis] = np.arange(self._shape[axis]), sorted_codes[axis]
        self._places = np.ravel_multi_index(self._codes, self._shape)
        self.coords = {x: xr.Variable(x, labels[i][orders[i]], index[i].attrs) for i, x in enumerate(names)}
        ordered = np.sort(self._places)
        for place in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
            first, second = np.flatnonzero(self._places == place)[:2]
            entry = [f"{x}={labels[i][sorted_codes[i][first]]}" for i, x in enumerate(names)]
            raise TableError(
                f"lines {lines[first]} and {lines[second]} both have {', '.join(entry)}. "
                "Add the column that tells them apart to index=, or remove one."
            )

    def spread(self, name: str, column: Column) -> xr.Variable:
        """Put a column on the grid, with NaN where there is no row. Text lies on a single axis if it can."""
        values = column.values
        if column.is_text:
            for dim, size, codes in zip(self.coords, self._shape, self._codes, strict=True):
                along = np.empty(size, values.dtype)
                along[codes] = values
                if (along[codes] == values).all():
                    return xr.Variable(dim, along, column.attrs)
            self._require_room(values.itemsize)
        grid = np.empty(math.prod(self._shape), values.dtype)
        if len(grid) > len(values):
            if values.dtype.kind in "iu":
                raise TableError(
                    f"column {name!r} has integers too long for float64, so it cannot hold NaN "
                    "where index= finds no row. Add the missing rows."
                )
            grid[...] = "" if column.is_text else np.nan
        grid[self._places] = values
        return xr.Variable(list(self.coords), grid.reshape(self._shape), column.attrs)

    def _require_room(self, entry_bytes: int) -> None:
        nbytes = entry_bytes * math.prod(self._shape)
        try:
            require_memory(self._path, nbytes, "a grid")
        except MemoryError:
            raise MemoryError(
                f"{self._path}: index= spreads {self._rows:,} rows over a grid of the shape {self._shape}, "
                f"which would take {nbytes / 1e9:,.2f} GB. Give index= fewer columns, or none."
            ) from None

    def _is_in_order(self) -> bool:
        """Whether the rows run through the whole grid as nested loops would, in any order of nesting."""
        if self._rows != math.prod(self._shape):
            return False
        nesting = np.argsort([np.count_nonzero(np.diff(code)) for code in self._codes], kind="stable")
        places = np.ravel_multi_index([self._codes[x] for x in nesting], [self._shape[x] for x in nesting])
        return bool((np.diff(places) == 1).all())


def _distinct_labels(column: Column, lines: Sequence[int]) -> tuple[NDArray[Any], ...]:
    """The sorted distinct labels, the first row that has each, and the index of each row's label."""
    if (gaps := np.flatnonzero(column.values == "" if column.is_text else np.isnan(column.values))).size:
        raise TableError(f"line {lines[gaps[0]]} has no {column.name!r}, which index= needs. Fill it in.")
    return np.unique(as_dates(column.values), return_index=True, return_inverse=True)
