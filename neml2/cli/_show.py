"""What a file holds, as text."""

import numpy as np
import xarray as xr

from .._report import Cell, counted, text_table
from .._xarray import read_roles, repack
from ..axes import show_label
from ._fields import fields_of, parts, type_name

_LISTED_LABELS = 6


def summary(file: str, dataset: xr.Dataset, *, stats: bool) -> list[str]:
    """A table of axes and one of fields. No field is read unless `stats` asks for its range."""
    roles, fields = read_roles(dataset), fields_of(dataset)
    axes = [
        [str(dim), roles[dim], str(size), *(_labels(dataset[dim]) if dim in dataset.variables else ("", ""))]
        for dim, size in sorted(dataset.sizes.items(), key=lambda axis: roles[axis[0]] == "base")
    ]
    physical = fields_of(repack(dataset, "physical")) if stats else {}
    rows = [
        [
            name,
            type_name(variable, roles),
            ", ".join(map(str, variable.dims)),
            str(variable.dtype),
            str(variable.attrs.get("units", "")),
            *(_range(physical[name]) if stats else ["", "", ""]),
        ]
        for name, variable in fields.items()
    ]
    lines = [f"{file}: {counted(len(fields), 'field')}, {_size(dataset.nbytes)} in memory"]
    if axes:
        lines += ["", *_table(["axis", "role", "size", "labels", "units"], axes)]
    if rows:
        lines += ["", *_table(["field", "type", "axes", "dtype", "units", "min", "max", "NaN"], rows)]
    return lines


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    """Format a table, leaving out the columns that are empty in every row."""
    filled = [at for at in range(len(header)) if any([row[at] for row in rows])]
    return text_table([[Cell(row[at]) for at in filled] for row in (header, *rows)])


def _labels(axis: xr.DataArray) -> tuple[str, str]:
    """An axis's labels, or the first and the last of many, and their units."""
    labels, units = axis.values, str(axis.attrs.get("units", ""))
    if len(labels) <= _LISTED_LABELS:
        return " ".join(label if isinstance(label, str) else show_label(label) for label in labels), units
    return f"{show_label(labels[0])} ... {show_label(labels[-1])}", units


def _range(variable: xr.Variable) -> list[str]:
    """The minimum and the maximum, ignoring NaN, and the number of NaN."""
    if variable.dtype.kind not in "biuf" or not variable.size:
        return ["", "", ""]
    extremes, gaps = [], 0
    for block in parts(variable):
        values = variable.isel(block).values
        extremes += [np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)]
        gaps += int(np.isnan(values).sum())
    number = ".6g" if variable.dtype.kind == "f" else "d"
    return [*(format(end.reduce(extremes).item(), number) for end in (np.fmin, np.fmax)), str(gaps)]


def _size(nbytes: int) -> str:
    units = ("B", "kB", "MB", "GB", "TB")
    power = min((len(str(nbytes)) - 1) // 3, len(units) - 1)
    return f"{nbytes / 1000**power:.{1 if power else 0}f} {units[power]}"
