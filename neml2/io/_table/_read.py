"""Reads a table as a Dataset with a variable for each column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..._xarray import distinct_names
from ...axes import did_you_mean, warn
from .._errors import FileFormatError
from .._files import require_memory
from ._body import Body, find_body, second_table_error
from ._columns import Column, as_dates, decimal_of, parse_columns
from ._grid import Grid
from ._header import find_table, looks_like_table
from ._headings import is_time, lowercase_if_styled, names_and_units
from ._text import WHITESPACE, TableError, cell_length_limit, decode, is_number, rows, unescape_text

_MEMORY_PER_BYTE = 12
_EXTREMES = ("minimum", "maximum")  # Abaqus and ANSYS end every listing with these, so they get no warning


def recognises(path: Path, head: bytes) -> bool:
    """A .csv or .tsv always counts as a table, so that a faulty one gets a specific error."""
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        return True
    try:
        with cell_length_limit(len(head)):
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
        with cell_length_limit(len(data)):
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
    """The fields lie on the axes in `index`; by default on `time`, or on `row` without such a column."""
    given = None if names is None else _as_names("names", names)
    keys = [] if index is None else _as_names("index", index)
    _check_options(sep, decimal, skiprows=skiprows, skipfooter=skipfooter)
    if skipfooter:
        data = data.removesuffix(b"\n").rsplit(b"\n", skipfooter)[0] + b"\n"
    table = find_table(data, sep, skiprows, given is not None)
    body = find_body(data, table, has_footer=skipfooter is None, is_named=given is not None)
    rest = table.names[len(given or ()) :]  # names= may leave out only the empty cells that end a header
    if given is not None and (len(given) > len(table.names) or any(rest) or (rest and not table.heading)):
        raise ValueError(f"names= has {len(given)} names, but {path} has {len(table.names)} columns.")
    found, units = names_and_units(table.names, table.units, given or [])
    found = found if given else lowercase_if_styled(found, keys)
    titles = [unescape_text(name) or f"column_{number}" for number, name in enumerate(found, 1)]
    places, decimal = _find_index(path, keys, titles), decimal or decimal_of(body, table.sep)
    columns = list(parse_columns(body, table.sep, decimal, list(zip(titles, units, strict=True)), places))
    if len(keys) < 2:
        _refuse_restart(columns, body)
    for line, cells in body.left_out[:1]:
        if table.sep != WHITESPACE or cells[0].lower() not in _EXTREMES:
            warn(
                f"{path}: totals or notes are left out, first on line {line}, which starts with "
                f"{next(filter(None, cells))[:80]!r}. To say where the table ends, give skipfooter=."
            )
    if not (data.endswith(b"\n") or body.left_out or skipfooter == 0):
        _check_last_number(path, body, table.sep)
    axes = [columns[at] for at in places]
    axes = [x._replace(name="time") if is_time(x.name) and x.name not in keys else x for x in axes]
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


def _find_index(path: Path, index: Sequence[str], names: Sequence[str]) -> list[int]:
    """The positions of the `index=` columns. Letter case is ignored if there is no exact match."""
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


def _refuse_restart(columns: Sequence[Column], body: Body) -> None:
    """Raise if, after a repeated header, time goes back or (without a time) the first column restarts."""
    clocks = [column for column in columns if "time" in column.name.lower().split()]
    column = (clocks or columns)[0]
    values = as_dates(column.values) if body.pages.size else column.values
    for row in body.pages if values.dtype.kind not in "UO" else ():
        if values[row] < values[row - 1] and (clocks or values[row] == values[0]):
            raise second_table_error(
                body.lines[row], f"follows a repeated header, and {column.name!r} starts again"
            )


def _check_last_number(path: Path, body: Body, sep: str) -> None:
    """Report a last number that is shorter than the long ones above it, since the file may be truncated."""
    *above, last = [row.cells[-1] for row in rows(b"\n".join(body.data.rsplit(b"\n", 11)[1:]), sep)]
    if min(map(len, filter(is_number, above)), default=0) > max(7, len(last)):
        doubt = f"the last line has no line end, so {last!r} may be cut short. "
        doubt += "Give skipfooter=1 to leave that line out, or skipfooter=0 to keep it."
        if len(above) > 2 and len({len(re.split("[.,]", cell)[-1]) for cell in above}) == 1:
            raise TableError(doubt)  # the numbers above it all have the same format
        warn(f"{path}: {doubt}")


def _dataset(path: Path, columns: list[Column], axes: list[Column], lines: Any) -> xr.Dataset:
    grid = Grid(path, axes, lines, len(columns)) if axes else None
    coords = grid.coords if grid else _pop_time(path, columns, lines)
    taken = list(coords) if any([labels.ndim for labels in coords.values()]) else ["row", *coords]
    fields, own = {}, distinct_names([(column.name, "") for column in columns])
    for name, x in zip(distinct_names([(name, "_column") for name in own], taken), columns, strict=True):
        fields[name] = grid.spread(name, x) if grid else xr.Variable(taken[0], x.values, x.attrs)
    return xr.Dataset(fields, coords)


def _pop_time(path: Path, columns: list[Column], lines: Sequence[int]) -> dict[Any, xr.Variable]:
    """Remove the time column from `columns`, and return it as labels, or as a scalar if it is constant."""
    at = next((at for at, column in enumerate(columns) if is_time(column.name)), None)
    if at is None:
        return {}
    time = columns.pop(at)
    if time.values.dtype.kind == "f" and (gaps := np.flatnonzero(np.isnan(time.values))).size:
        warn(f"{path}: line {lines[gaps[0]]} has no time, so its row is labelled NaN.")
    labels = xr.Variable("time", as_dates(time.values), time.attrs)
    return {"time": labels[0] if len(labels) > 1 and (labels == labels[0]).all() else labels}
