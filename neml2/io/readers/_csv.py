"""Tables of numbers in text files."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...axes import MANDEL_WEIGHTS, did_you_mean, warn
from ...types import MRP, SR2, Vec
from .._errors import FileFormatError
from .._storage import is_missing, is_number, parse_numbers, require_memory, unescape_text
from .._xarray import base_coords
from ._grouping import Group, distinct_names, group_components, loose_shears
from ._table import Row, Table, decode, find_table, is_time, looks_like_table

# What a file's shear column is, as a multiple of the tensor component.
_SHEAR_FACTORS = {"tensor": 1.0, "mandel": MANDEL_WEIGHTS[-1], "engineering": 2.0}
_MEMORY_PER_BYTE = 12  # every cell is a Python string for a while
_MARK = re.compile("[.,]")
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")


class _Column(NamedTuple):
    name: str
    units: str
    values: NDArray[Any]


def recognises(path: Path, head: bytes) -> bool:
    """Text has no signature, so a file named like a table comes here, to be told what it lacks."""
    is_named_so = path.is_file() and path.suffix.lower() in (".csv", ".tsv")
    return is_named_so or looks_like_table(decode(head, whole=False) or "")


def read(
    path: Path,
    *,
    shear: str | Mapping[str, str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
) -> xr.Dataset:
    """A table as fields on the axis `time`, or on `row` if no column has that name."""
    _check_options(shear, sep, decimal, skiprows)
    require_memory(path, _MEMORY_PER_BYTE * path.stat().st_size, "its rows")
    text = decode(path.read_bytes())
    if text is None:
        raise FileFormatError(f"{path} holds NULs or other bytes that are not text, so it is not CSV.")
    table = find_table(path, text, sep, skiprows)
    # People leave out the last line end but type short numbers. Programs leave it out when cut short.
    *above, last = [row.cells[-1] for row in table.rows[-10:]]
    if text[-1] not in "\r\n" and min(map(len, filter(is_number, above)), default=0) > max(7, len(last)):
        warn(f"{path}: the last line has no line end, so {last!r} may be cut short. End it if it is whole.")
    table = table._replace(rows=_without_footer(path, table))
    columns = _parse_columns(path, table, decimal)

    time = next((column for column in columns if is_time(column.name)), None)
    dim = "row" if time is None else "time"
    columns = [column for column in columns if column is not time]
    found = group_components([column.name for column in columns])
    groups = _apply_shear(path, list(map(_as_rotation, found)), columns, shear)
    names = distinct_names([(group.name, "_column") for group, _ in groups], taken=[dim])
    fields = {
        name: _field(path, dim, group, columns, factor)
        for name, (group, factor) in zip(names, groups, strict=True)
    }
    coords = base_coords([base for group, _ in groups for base in group.base_dims])
    if time is not None:
        if time.values.dtype.kind == "f" and (gaps := np.flatnonzero(np.isnan(time.values))).size:
            warn(f"{path}: line {table.rows[gaps[0]].line} has no time, so its row is labelled NaN.")
        coords[dim] = xr.Variable(dim, _as_dates(time.values), {"units": time.units} if time.units else {})
    return xr.Dataset(fields, coords)


def _check_options(shear: object, sep: object, decimal: object, skiprows: object) -> None:
    if isinstance(shear, Mapping):
        for name, scaling in shear.items():
            if scaling not in list(_SHEAR_FACTORS):
                raise ValueError(
                    f"shear= gives {scaling!r} for {name!r}, but takes 'tensor', 'mandel' or 'engineering'."
                )
    elif shear == "engineering":
        raise ValueError(
            "only strains have engineering shears, so say which fields do: "
            "shear={'strain': 'engineering', 'stress': 'tensor'}."
        )
    elif shear not in (None, "tensor", "mandel"):
        raise ValueError(f"shear= takes 'tensor', 'mandel' or a mapping from fields to these, not {shear!r}.")
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep not in '"\r\n'):
        raise ValueError(f"sep= takes one character, such as ';', or ' ' for any white space, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= takes '.' or ',', not {decimal!r}.")
    if skiprows is not None and not (isinstance(skiprows, int) and skiprows >= 0):
        raise ValueError(f"skiprows= takes the number of lines above the header, not {skiprows!r}.")


def _without_footer(path: Path, table: Table) -> list[Row]:
    """The rows without the totals and notes at the end, which have words where the numbers start."""
    rows = table.rows
    end = len(rows)
    if is_number(rows[0].cells[0]):
        while not is_number(first := next(filter(None, rows[end - 1].cells))) and not is_missing(first):
            end -= 1
    if 2 * end < len(rows) and not is_time(table.names[0]):  # text that happens to start with a number
        end = len(rows)
    if end < len(rows):
        warn(
            f"{path}: the table ends before line {rows[end].line}, which starts with "
            f"{next(filter(None, rows[end].cells))!r}. That line and any after it are left out."
        )
    elif _SUMMARY.fullmatch(label := rows[-1].cells[0]):
        warn(f"{path}: line {rows[-1].line} starts with {label!r}, but is read as a row like any other.")
    return rows[:end]


def _parse_columns(path: Path, table: Table, decimal: str | None) -> list[_Column]:
    width = len(table.names)
    named = max(column + 1 for column, name in enumerate(table.names) if name)
    for line, cells in table.rows:
        if len(cells) < named or any(cells[width:]):
            raise FileFormatError(
                f"{path}: line {line} has {len(cells)} cells where the header has {width}. Mend the line, or "
                f"give sep= if the separator is not {table.sep!r}, or skiprows= if the header is elsewhere."
            )
        cells.extend([""] * (width - len(cells)))
    by_column = list(zip(*(row.cells for row in table.rows), strict=False))
    decimal = decimal or _find_decimal(path, table)

    columns = []
    for number, (name, units, texts) in enumerate(
        zip(_in_plain_case(table.names), table.units, by_column, strict=False), 1
    ):
        if not name and not any(texts):
            continue
        name = unescape_text(name) or f"column_{number}"
        values, words = parse_numbers(texts, decimal)
        # A few words among numbers are a mistake, and so is a number with the other decimal mark.
        is_text = len(words) > np.count_nonzero(~np.isnan(values))
        if wrong := [row for row in words if not is_text or is_number(texts[row])]:
            remedy = (
                "Use one mark throughout, or give decimal="
                if is_number(texts[wrong[0]])
                else "Mend or empty it"
            )
            raise FileFormatError(
                f"{path}: {texts[wrong[0]]!r} on line {table.rows[wrong[0]].line}, in column {name!r}, is "
                f"not a number with the decimal mark {decimal!r}. {remedy}."
            )
        columns.append(_Column(name, units, np.array(list(map(unescape_text, texts))) if words else values))
    return columns


def _find_decimal(path: Path, table: Table) -> str:
    """The decimal mark, from the first number that can have only one of them."""
    doubtful: tuple[int, str] | None = None
    for line, cells in table.rows:
        for cell in filter(_MARK.search, cells):
            marks = [mark for mark in ".," if is_number(cell, mark)]
            if len(marks) == 1:
                return marks[0]
            # Points group thousands only where commas are decimal marks, and such files use semicolons.
            if marks and doubtful is None and ("," in cell or table.sep == ";"):
                doubtful = line, cell
    if doubtful is not None:
        raise FileFormatError(
            f"{path}: in {doubtful[1]!r} on line {doubtful[0]}, the mark could be decimal or could group "
            "thousands, and no other number settles it. Give decimal='.' or decimal=','."
        )
    return "."


def _in_plain_case(names: list[str]) -> list[str]:
    """Undo a header style such as `TIME,STRESS_XX` or `Time,Stress_xx`. Symbols such as `T` stay."""
    plain = [name.lower() if len(name) > 1 else name for name in names]
    styled = any(map(is_time, names)) and not any(name[:1].islower() for name in names)
    return plain if styled and len(set(plain)) == len(set(names)) else names


def _as_rotation(group: Group) -> Group:
    """`r_mrp_x`, `r_mrp_y` and `r_mrp_z` are how `save` tells an MRP from a Vec."""
    [axis] = map(str, MRP.BASE_DIMS)
    if group.base_dims == Vec.BASE_DIMS and group.name.endswith(f"_{axis}"):
        return group._replace(name=group.name.removesuffix(f"_{axis}"), base_dims=(axis,))
    return group


def _apply_shear(
    path: Path, groups: list[Group], columns: Sequence[_Column], shear: str | Mapping[str, str] | None
) -> list[tuple[Group, float]]:
    """Each field with its shear factor. Six columns whose scaling is not stated fall apart again."""
    symmetric = [group.name for group in groups if group.base_dims == SR2.BASE_DIMS]
    scalings = dict.fromkeys(symmetric, shear) if isinstance(shear, str) else {}
    if shear == "mandel" and (loose := loose_shears(groups)):
        raise ValueError(
            f"shear='mandel' cannot be applied to {loose[0]!r}, since {path} lacks some of that tensor's six "
            "columns. Add them, or name only whole tensors in shear= and divide this one by √2 yourself."
        )
    if shear == "mandel" and not symmetric:
        warn(f"{path}: shear='mandel' has no effect, since no six columns end in xx yy zz yz xz xy.")
    if isinstance(shear, Mapping):
        for key, scaling in shear.items():
            matches = [key] if key in symmetric else [n for n in symmetric if n.lower() == str(key).lower()]
            if len(matches) != 1:
                raise ValueError(
                    f"shear= names {key!r}, but the fields of {path} with the six columns xx yy zz yz xz xy "
                    f"are: {', '.join(map(repr, symmetric)) or 'none'}.{did_you_mean(str(key), symmetric)}"
                )
            scalings[matches[0]] = scaling

    unstated = [name for name in symmetric if name not in scalings]
    if unstated:
        warn(
            f"{path}: the six columns of {', '.join(map(repr, unstated))} stay Scalars, since a header does "
            "not say how shears are scaled. To get an SR2, give shear='tensor' (plain components), "
            f"shear='mandel' (times √2), or one for each field, as in shear={{{unstated[0]!r}: 'tensor'}}, "
            "which also takes 'engineering' (times 2)."
        )
    fields: list[tuple[Group, float]] = []
    for group in groups:
        if group.name in unstated:
            fields += [(Group(columns[member].name, (member,)), 1.0) for member in group.members]
        else:
            fields.append((group, _SHEAR_FACTORS[scalings.get(group.name, "tensor")]))
    return fields


def _field(
    path: Path, dim: str, group: Group, columns: Sequence[_Column], shear_factor: float
) -> xr.Variable:
    members = [columns[member] for member in group.members]
    if group.base_dims and (text := [column.name for column in members if column.values.dtype.kind == "U"]):
        raise FileFormatError(
            f"{path}: column {text[0]!r} holds text, so it cannot be a component of {group.name!r}. "
            "Mend or rename the column."
        )
    units = sorted({column.units for column in members} - {""})
    if len(units) > 1:
        raise FileFormatError(
            f"{path}: the components of {group.name!r} are in different units, {units[0]!r} and "
            f"{units[1]!r}. Bring them to one unit, or rename the columns."
        )
    values = np.stack([column.values for column in members], axis=-1).reshape(-1, *group.base_shape)
    if shear_factor != 1.0:
        values = values / [1, 1, 1, shear_factor, shear_factor, shear_factor]
    return xr.Variable((dim, *group.base_dims), values, {"units": units[0]} if units else {})


def _as_dates(labels: NDArray[Any]) -> NDArray[Any]:
    """ISO dates as dates. Other text stays text, since 01/02/2024 can be read in two ways."""
    if labels.dtype.kind == "U" and all(map(_ISO_DATE.fullmatch, labels)):
        with contextlib.suppress(ValueError):
            return labels.astype("datetime64")
    return labels
