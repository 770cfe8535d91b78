"""A table as a Dataset with a variable for each column."""

import codecs
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..._xarray import distinct_names
from ...axes import warn
from .._errors import FileFormatError
from .._files import require_memory
from ._body import Body, read_body
from ._cells import is_number, unescape_text
from ._columns import Column, as_dates, find_decimal, parse_column, with_units_of_cells
from ._grid import Grid, find_index
from ._header import HeaderError, Table, find_table, looks_like_table
from ._headings import is_time, split_close_units, split_units
from ._text import Row, cells_up_to, decode

_MEMORY_PER_BYTE = 10


class _Options(NamedTuple):
    """Those that turn a text into columns."""

    sep: str | None
    decimal: str | None
    skiprows: int | None
    encoding: str | None
    names: Sequence[str] | None
    axes: Sequence[str]


def recognises(path: Path, head: bytes) -> bool:
    """Text has no signature, so a file named like a table comes here, to be told what it lacks."""
    is_named_so = path.is_file() and path.suffix.lower() in (".csv", ".tsv")
    with cells_up_to(len(head)):
        return is_named_so or looks_like_table(decode(head, whole=False) or "")


def read(
    path: Path,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    encoding: str | None = None,
    names: Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
) -> xr.Dataset:
    """A table as fields on the axes in `index`, or else on `time`, or on `row` if no column has that name."""
    given = None if names is None else _as_names("names", names)
    keys = [] if index is None else _as_names("index", index)
    options = _Options(sep, decimal, skiprows, encoding, given, keys)
    _check_options(options)
    require_memory(path, _MEMORY_PER_BYTE * path.stat().st_size, "its rows")
    try:
        columns, axes, lines = _read_columns(path, options)
    except HeaderError as error:
        raise FileFormatError(f"{error}{_advice(path, options, error.skips)}") from None

    grid = Grid(path, axes, lines, len(columns)) if axes else None
    coords = grid.coords if grid else _take_time(path, columns, lines)
    taken = list(coords) if any([labels.ndim for labels in coords.values()]) else ["row", *coords]
    fields, own = {}, distinct_names([(column.name, "") for column in columns])
    for name in distinct_names([(name, "_column") for name in own], taken):
        column = columns.pop(0)  # so that only one at a time is held twice
        field = xr.Variable(taken[0], column.values, column.attrs)
        fields[name] = grid.spread(name, field) if grid else field
    return xr.Dataset(fields, coords)


def _as_names(option: str, given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, set | frozenset | Mapping) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option}= takes a list of the names of columns, not {given!r}.")
    return names


def _check_options(options: _Options) -> None:
    sep, decimal, skiprows, encoding, *_ = options
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep not in '"\r\n'):
        raise ValueError(f"sep= takes one character, such as ';', or ' ' for any white space, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= takes '.' or ',', not {decimal!r}.")
    if skiprows is not None and not (isinstance(skiprows, int) and skiprows >= 0):
        raise ValueError(f"skiprows= takes the number of lines above the header, not {skiprows!r}.")
    try:
        if encoding is not None:
            "".encode(codecs.lookup(encoding).name)
    except (LookupError, TypeError):
        raise ValueError(
            f"encoding= takes a name such as 'cp1250' or 'shift_jis', not {encoding!r}."
        ) from None


def _advice(path: Path, options: _Options, skips: Sequence[int]) -> str:
    """The values of `skiprows=` that have been seen to read the file."""
    working, fault = [], ""
    for skip in skips:
        try:
            with warnings.catch_warnings(action="ignore"):
                _read_columns(path, options._replace(skiprows=skip))
            working.append(f"skiprows={skip} for the header on line {skip + 1}")
        except ValueError as error:
            fault = f" With the header on line {skip + 1}: {str(error).removeprefix(str(path)).lstrip(': ')}"
    if working:
        return f" Give {', or '.join(working)}."
    return fault if len(skips) > 1 else ""


def _read_columns(path: Path, options: _Options) -> tuple[list[Column], list[Column], Sequence[int]]:
    """The columns of the fields, those of the index, and the line of each row."""
    table, body = _read_cells(path, options)
    names, units = _names_and_units(path, table, options)
    decimal = options.decimal or find_decimal(path, body, len(names), table.sep)
    titles = [unescape_text(name) or f"column_{number}" for number, name in enumerate(names, 1)]
    axes, columns = find_index(path, options.axes, titles), {}
    for at, title in enumerate(titles):
        if names[at] or at in axes or any(body.cells(at)):
            columns[at] = Column(title, units[at], parse_column(path, body, at, title, decimal, at in axes))
            if columns[at].is_text and at not in axes:
                columns[at] = with_units_of_cells(path, columns[at], body.blocks(at), decimal)
        body.forget(at)
    index = [columns.pop(at) for at in axes]
    index = [x._replace(name="time") if is_time(x.name) and x.name not in options.axes else x for x in index]
    return list(columns.values()), index, body.lines


def _read_cells(path: Path, options: _Options) -> tuple[Table, Body]:
    text = decode(path.read_bytes(), options.encoding)
    if text is None and options.encoding:
        raise FileFormatError(f"{path} is not text in {options.encoding!r}. Give another encoding=.")
    if text is None:
        raise FileFormatError(f"{path} holds NULs or other bytes that are not text, so it is not CSV.")
    with cells_up_to(len(text)):
        table = find_table(path, text, options.sep, options.skiprows, options.names is not None)
        body = read_body(path, text, table)
    if not table.heading:
        _doubt_first_row(path, table, body, options)
    return table, body


def _doubt_first_row(path: Path, table: Table, body: Body, options: _Options) -> None:
    """Without a header, nothing marks where the rows start."""
    width, line = len(table.names), body.lines[0]
    above = next((cells for cells in reversed(table.preamble) if not Row(0, cells).is_comment), [])
    if len(above) <= width and any(map(is_number, above)):
        warn(
            f"{path}: the rows start on line {line}, and one above, which starts with "
            f"{above[0][:80]!r}, is left out. Mend it if it is a row, or else give skiprows={line - 1}."
        )
    elif options.skiprows is None and width > 1 and all(next(body.cells(n)) == str(n) for n in range(width)):
        remedy = f"skiprows={line - 1 if options.names is None else line}"
        warn(
            f"{path}: line {line} is read as a row, but counts the columns from 0, as the header of pandas "
            f"does. Give {remedy} if it is a header, or names= and skiprows={line - 1} if it is a row."
        )


def _names_and_units(path: Path, table: Table, options: _Options) -> tuple[list[str], list[str]]:
    names, given = table.names, options.names
    if given is not None:
        count = len(given)
        if count > len(names) or any(names[count:]) or (count < len(names) and not table.heading):
            raise ValueError(f"names= has {count} names, but {path} has {len(names)} columns.")
        names = [*given, *names[count:]]
    found = []
    for whole, beside, below in zip(names, table.units, table.units_below, strict=True):
        name, units = (whole, "") if given is None else split_units(whole)
        if not units:
            name, units = split_close_units(name)
        if given is None or not units:  # those in names= are the last word
            beside = units or beside
            if beside and below and beside != below:
                warn(
                    f"{path}: column {name!r} is in {beside!r} by its name, but in {below!r} by the row of "
                    f"units, which is taken. Mend the header, or give names= with the right units."
                )
            units = below or beside
        found.append((name, units))
    names, all_units = map(list, zip(*found, strict=True))
    return names if given is not None else _in_plain_case(names, options.axes), all_units


def _in_plain_case(names: list[str], axes: Sequence[str]) -> list[str]:
    """Undo a header style such as `TIME,STRESS_XX` or `Time,Stress_xx`. Symbols such as `T` stay.

    An axis that is asked for in that style shows that it is meant.
    """
    plain = [name.lower() if len(name) > 1 else name for name in names]
    styled = any(map(is_time, names)) and not any(name[:1].islower() for name in names)
    is_meant = any(axis in names and axis not in plain for axis in axes)
    return plain if styled and not is_meant and len(set(plain)) == len(set(names)) else names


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
