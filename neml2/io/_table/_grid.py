"""A table whose rows are the entries of a grid, which some of its columns label."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import distinct_names
from ...axes import did_you_mean
from .._errors import FileFormatError
from .._files import require_memory
from ._columns import Column, as_dates


def find_index(path: Path, index: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where the columns of `index=` are. Letter case counts only between names that differ in it."""
    found = []
    for key in index:
        matches = [at for at, name in enumerate(names) if name == key]
        matches = matches or [at for at, name in enumerate(names) if name.lower() == key.lower()]
        if len(matches) != 1 or matches[0] in found:
            raise ValueError(
                f"index= needs distinct columns of {path}, and {key!r} is not one. They are "
                f"{', '.join(map(repr, names[:20]))}{'...' * (len(names) > 20)}.{did_you_mean(key, names)}"
            )
        found += matches
    return found


class Grid:
    """The axes that some columns span, and the place of each row in them."""

    def __init__(self, path: Path, index: Sequence[Column], lines: Sequence[int], width: int) -> None:
        self._path, self._rows = path, len(lines)
        names = distinct_names([(column.name, "_column") for column in index])
        found = [_labels(path, column, lines) for column in index]
        self._shape = tuple(len(labels) for labels, _, _ in found)
        self._require_room(8 * (width + 1))  # with a working copy of one column
        # Rows that run through the whole grid give its order. Otherwise a late row may hold an early time.
        orders = [np.argsort(firsts) for _, firsts, _ in found]
        codes = [np.argsort(order)[code] for order, (_, _, code) in zip(orders, found, strict=True)]
        if not _run_in_order(codes, self._shape):
            for axis in range(len(index)):
                if found[axis][0].dtype.kind not in "UO":
                    orders[axis], codes[axis] = np.arange(self._shape[axis]), found[axis][2]
        self._codes, self._places = codes, np.ravel_multi_index(codes, self._shape)
        self.coords = {
            name: xr.Variable(name, labels[order], column.attrs)
            for name, column, (labels, _, _), order in zip(names, index, found, orders, strict=True)
        }
        self._refuse_repeats(lines)

    def spread(self, name: str, variable: xr.Variable) -> xr.Variable:
        """A variable along the rows, on the grid. Numbers that no row gives are NaN."""
        values = variable.values
        if values.dtype.kind in "UO":
            for axis, (dim, codes) in enumerate(zip(self.coords, self._codes, strict=True)):
                along = np.empty(self._shape[axis], values.dtype)
                along[codes] = values
                if (along[codes] == values).all():  # so that it can be a coordinate
                    return xr.Variable(dim, along, variable.attrs)
            self._require_room(values.itemsize)
        grid = np.empty((math.prod(self._shape), *values.shape[1:]), values.dtype)
        if len(grid) > len(values):
            if values.dtype.kind in "iu":
                raise FileFormatError(
                    f"{self._path}: column {name!r} has integers too long for float64, so it cannot hold NaN "
                    "where index= finds no row. Add the missing rows."
                )
            grid[...] = np.nan if values.dtype.kind == "f" else ""
        grid[self._places] = values
        dims = (*self.coords, *variable.dims[1:])
        return xr.Variable(dims, grid.reshape(*self._shape, *values.shape[1:]), variable.attrs)

    def _require_room(self, entry_bytes: int) -> None:
        nbytes = entry_bytes * math.prod(self._shape)
        try:
            require_memory(self._path, nbytes, "a grid")
        except MemoryError:
            raise MemoryError(
                f"{self._path}: index= spreads {self._rows:,} rows over a grid of the shape {self._shape}, "
                f"which would take {nbytes / 1e9:,.2f} GB. Give index= fewer columns, or none."
            ) from None

    def _refuse_repeats(self, lines: Sequence[int]) -> None:
        ordered = np.sort(self._places)
        for place in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
            first, second = np.flatnonzero(self._places == place)[:2]
            entry = [
                f"{dim}={labels.values[codes[first]]}"
                for (dim, labels), codes in zip(self.coords.items(), self._codes, strict=True)
            ]
            raise FileFormatError(
                f"{self._path}: lines {lines[first]} and {lines[second]} both have {', '.join(entry)}. "
                "Add the column that tells them apart to index=, or remove one."
            )


def _labels(path: Path, column: Column, lines: Sequence[int]) -> tuple[NDArray[Any], ...]:
    """The distinct labels in rising order, the first row of each, and which one each row has."""
    if (gaps := np.flatnonzero(column.values == "" if column.is_text else np.isnan(column.values))).size:
        raise FileFormatError(
            f"{path}: line {lines[gaps[0]]} has no {column.name!r}, which index= needs. Mend or remove it."
        )
    return np.unique(as_dates(column.values), return_index=True, return_inverse=True)


def _run_in_order(codes: Sequence[NDArray[Any]], shape: tuple[int, ...]) -> bool:
    if len(codes[0]) != math.prod(shape):
        return False
    slowest_first = np.argsort([np.count_nonzero(np.diff(code)) for code in codes], kind="stable")
    places = np.ravel_multi_index([codes[axis] for axis in slowest_first], [shape[x] for x in slowest_first])
    return bool((np.diff(places) == 1).all())
