"""A table as a Dataset with a variable for each column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..._xarray import distinct_names
from ...axes import warn
from .._errors import FileFormatError
from .._files import require_memory
from ._body import Body, find_body, other_table
from ._cells import is_number, unescape_text
from ._columns import Column, as_dates, decimal_of, parse_columns
from ._grid import Grid, find_index
from ._header import find_table, looks_like_table
from ._headings import in_plain_case, is_time, names_and_units
from ._text import WHITESPACE, TableError, cells_up_to, decode, rows

_MEMORY_PER_BYTE = 12
_EXTREMES = ("minimum", "maximum")  # with which Abaqus and ANSYS end every listing


def recognises(path: Path, head: bytes) -> bool:
    """Text has no signature, so a file named like a table comes here, to be told what it lacks."""
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        return True
    try:
        with cells_up_to(len(head)):
            return looks_like_table(decode(head))
    except TableError:
        return False


def read(path: Path, *, encoding: str | None = None, **options: Any) -> xr.Dataset:
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError):
        raise ValueError(f"encoding= takes a name such as 'cp1250', not {encoding!r}.") from None
    require_memory(path, _MEMORY_PER_BYTE * path.stat().st_size, "its rows")
    try:
        data = decode(path.read_bytes(), encoding)
        with cells_up_to(len(data)):
            return read_table(path, data, **options)
    except TableError as error:
        raise FileFormatError(f"{path}: {error}") from None


def read_table(
    path: Path,
    data: bytes,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    skipfooter: int | None = None,
    names: Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
) -> xr.Dataset:
    """A table as fields on the axes in `index`, or else on `time`, or on `row` if no column has that name."""
    given = None if names is None else _as_names("names", names)
    keys = [] if index is None else _as_names("index", index)
    _check_options(sep, decimal, skiprows=skiprows, skipfooter=skipfooter)
    if skipfooter:
        data = data.removesuffix(b"\n").rsplit(b"\n", skipfooter)[0] + b"\n"
    table = find_table(data, sep, skiprows, given is not None)
    body = find_body(data, table, has_footer=skipfooter is None, is_named=given is not None)
    if given is not None and (
        len(given) > len(table.names)
        or any(table.names[len(given) :])
        or (table.names[len(given) :] and not table.heading)
    ):
        raise ValueError(f"names= has {len(given)} names, but {path} has {len(table.names)} columns.")
    found, units = names_and_units(table.names, table.units, given or [])
    found = found if given else in_plain_case(found, keys)
    titles = [unescape_text(name) or f"column_{number}" for number, name in enumerate(found, 1)]
    places, decimal = find_index(path, keys, titles), decimal or decimal_of(body, table.sep)
    columns = list(parse_columns(body, table.sep, decimal, list(zip(titles, units, strict=True)), places))
    if len(keys) < 2:
        _refuse_restart(columns, body)
    _report_footer(path, body, table.sep)
    if not (data.endswith(b"\n") or body.left_out or skipfooter == 0):
        _doubt_last_number(path, body, table.sep)
    axes = [
        x._replace(name="time") if is_time(x.name) and x.name not in keys else x
        for x in map(columns.__getitem__, places)
    ]
    columns = [x for at, x in enumerate(columns) if at not in places and (found[at] or not x.is_blank)]
    return _dataset(path, columns, axes, body.lines)


def _as_names(option: str, given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, set | frozenset | Mapping) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option}= takes a list of the names of columns, not {given!r}.")
    return names


def _check_options(sep: object, decimal: object, **counts: object) -> None:
    if sep is not None and not (isinstance(sep, str) and re.fullmatch(r'(?!["\r\n])[\x01-\x7f]', sep)):
        raise ValueError(f"sep= takes one character of ASCII, or ' ' for any white space, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= takes '.' or ',', not {decimal!r}.")
    for option, count in counts.items():
        if count is not None and not (isinstance(count, int) and count >= 0):
            raise ValueError(f"{option}= takes a number of lines, not {count!r}.")


def _refuse_restart(columns: Sequence[Column], body: Body) -> None:
    """Below a repeated header, time must go on. Without one, the first column must not start again."""
    clocks = [column for column in columns if "time" in column.name.lower().split()]
    column = (clocks or columns)[0]
    values = as_dates(column.values) if body.pages.size else column.values
    for row in body.pages if values.dtype.kind not in "UO" else ():
        if values[row] < values[row - 1] and (clocks or values[row] == values[0]):
            raise other_table(body.lines[row], f"follows a repeated header, and {column.name!r} starts again")


def _report_footer(path: Path, body: Body, sep: str) -> None:
    if body.left_out:
        line, cells = body.left_out[0]
        if sep != WHITESPACE or cells[0].lower() not in _EXTREMES:
            warn(
                f"{path}: totals or notes are left out, first on line {line}, which starts with "
                f"{next(filter(None, cells))[:80]!r}. To say where the table ends, give skipfooter=."
            )


def _doubt_last_number(path: Path, body: Body, sep: str) -> None:
    """People leave out the last line end but type short numbers. Programs leave it out when cut short."""
    *above, last = [row.cells[-1] for row in rows(b"\n".join(body.data.rsplit(b"\n", 11)[1:]), sep)]
    if min(map(len, filter(is_number, above)), default=0) > max(7, len(last)):
        doubt = (
            f"the last line has no line end, so {last!r} may be cut short. Give skipfooter=1, or 0 if not."
        )
        if len(above) > 2 and len({len(re.split("[.,]", cell)[-1]) for cell in above}) == 1:
            raise TableError(doubt)  # all the others have one format
        warn(f"{path}: {doubt}")


def _dataset(path: Path, columns: list[Column], axes: list[Column], lines: Any) -> xr.Dataset:
    grid = Grid(path, axes, lines, len(columns)) if axes else None
    coords = grid.coords if grid else _take_time(path, columns, lines)
    taken = list(coords) if any([labels.ndim for labels in coords.values()]) else ["row", *coords]
    fields, own = {}, distinct_names([(column.name, "") for column in columns])
    for name, column in zip(distinct_names([(x, "_column") for x in own], taken), columns, strict=True):
        field = xr.Variable(taken[0], column.values, column.attrs)
        fields[name] = grid.spread(name, field) if grid else field
    return xr.Dataset(fields, coords)


def _take_time(path: Path, columns: list[Column], lines: Sequence[int]) -> dict[Any, xr.Variable]:
    """The labels of the axis `time`, or one time for all rows. That column leaves the others."""
    at = next((at for at, column in enumerate(columns) if is_time(column.name)), None)
    if at is None:
        return {}
    time = columns.pop(at)
    if time.values.dtype.kind == "f" and (gaps := np.flatnonzero(np.isnan(time.values))).size:
        warn(f"{path}: line {lines[gaps[0]]} has no time, so its row is labelled NaN.")
    labels = xr.Variable("time", as_dates(time.values), time.attrs)
    return {"time": labels[0] if len(labels) > 1 and (labels == labels[0]).all() else labels}
