"""Writes a Dataset as one CSV table, with a row for each entry and a column for each component."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._resources import progress_bar
from ..._units import ONE
from ..._xarray import blocks, read_roles, recorded_unit
from ...axes import AxisError, as_texts, flatten, warn
from ...types import MRP, Vec
from .._files import replacing
from .._format import Output
from ._text import escape_text

_CELLS_AT_A_TIME = 2**18
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]|^\s|\s$')


def write(path: Path, output: Output) -> None:
    """A field that lacks an axis of the table is repeated along it."""
    dataset = output.dataset
    base = {dim for dim, role in read_roles(dataset).items() if role == "base"}
    fields = {name: v for name, v in dataset.variables.items() if name not in dataset.dims}
    sizes = {dim: dataset.sizes[dim] for dim in _row_axes(fields, base)}
    # For an axis without labels, `dataset[dim]` gives the positions.
    variables = {dim: dataset[dim].variable for dim in sizes} | fields
    variables = {name: v.transpose(..., *_base_axes(v, base)) for name, v in variables.items()}
    columns = [(x, v) for name, v in variables.items() for x in _column_names(dataset, name, v, base)]
    _check(variables, [name for name, _ in columns])
    header = [name + _units(variable) for name, variable in columns]
    # Excel needs a byte-order mark to read UTF-8, but the mark troubles other programs, so ASCII gets none.
    texts: list[Iterable[object]] = [
        header,
        *(v.values.flat for v in variables.values() if v.dtype.kind in "OUT"),
        [v.attrs.get("flag_meanings") for v in variables.values()],
    ]
    encoding = "utf-8" if all(str(text).isascii() for some in texts for text in some) else "utf-8-sig"
    row_bytes = sum(variable.dtype.itemsize for _, variable in columns)
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding=encoding, newline="") as file,
        progress_bar(row_bytes * math.prod(sizes.values()), path.name, bool(output.progress)) as advance,
    ):
        file.write(",".join(_text_cell(name, always_quote=False) for name in header) + "\n")
        for where in blocks(sizes, _CELLS_AT_A_TIME // len(header), {}):
            shape = {dim: part.stop - part.start for dim, part in where.items()}
            cells = [x for v in variables.values() for x in _columns(v, where, shape)]
            file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))
            advance(row_bytes * math.prod(shape.values()))


def _row_axes(fields: dict[Hashable, xr.Variable], base: set[Hashable]) -> list[Hashable]:
    if not fields:
        raise ValueError("there are no fields to write to a CSV file.")
    axes = {name: [dim for dim in v.dims if dim not in base] for name, v in fields.items()}
    widest = max(axes, key=lambda name: len(axes[name]))
    for name, dims in axes.items():
        if not set(dims) <= set(axes[widest]):
            raise AxisError(
                f"a CSV file is one table, but {widest!r} is on the axes {tuple(axes[widest])} and {name!r} "
                f"on {tuple(dims)}. Save these fields to separate files, or use NetCDF."
            )
    return axes[widest]


def _base_axes(variable: xr.Variable, base: set[Hashable]) -> list[Hashable]:
    """The base axes, with rows before columns even if xarray has swapped them."""
    dims = [dim for dim in variable.dims if dim in base]
    return sorted(dims, key=lambda dim: str(dim).endswith(("_j", "_in")))


def _column_names(dataset: xr.Dataset, name: Hashable, field: xr.Variable, base: set[Hashable]) -> list[str]:
    dims = _base_axes(field, base)
    if tuple(dims) == MRP.BASE_DIMS:  # plain x y z would be read as a Vec
        name = f"{name}_{dims[0]}"
    labels = [dataset[dim].values.tolist() for dim in dims]
    return [column.name for column in flatten(str(name), labels, "" if dims == ["r2_i", "r2_j"] else "_")]


def _units(variable: xr.Variable) -> str:
    unit = recorded_unit(variable.attrs)
    if unit is None or variable.dtype.kind not in "iuf":
        return ""
    return " [-]" if unit == ONE else f" [{unit}]"  # `[1]` would be read as part of the name


def _check(variables: dict[Hashable, xr.Variable], header: list[str]) -> None:
    for name, variable in variables.items():
        if variable.dtype.kind in "cV":
            raise ValueError(
                f"{name!r} has the dtype {variable.dtype}, which a CSV file cannot hold. Save its parts as "
                "separate fields, or use NetCDF."
            )
        if variable.dims[-1:] == Vec.BASE_DIMS:
            for fourth in sorted({f"{name}_w", f"{name}_q"} & variables.keys()):
                warn(
                    f"beside {fourth!r}, the columns of {name!r} look like a quaternion's, so they will not "
                    "be read back as a Vec. Rename one of the two, or use NetCDF."
                )
    for name, count in Counter(header).items():
        if count > 1:
            raise ValueError(f"{count} columns would be named {name!r}. Rename one of the fields.")


def _columns(
    variable: xr.Variable, where: dict[Hashable, slice], shape: dict[Hashable, int]
) -> Iterator[list[str]]:
    """The cells of each component in a block of rows."""
    part = variable.isel(where, missing_dims="ignore").compute()
    sizes = shape | {dim: size for dim, size in part.sizes.items() if dim not in shape}
    values = part.set_dims(sizes).values  # type: ignore[no-untyped-call]
    return map(_cells, as_texts(values, variable.attrs).reshape(math.prod(shape.values()), -1).T)


def _cells(values: NDArray[Any]) -> list[str]:
    match values.dtype.kind:
        case "f":
            return [repr(number) if number == number else "" for number in values.astype(float).tolist()]
        case "b" | "i" | "u":
            return [str(int(number)) for number in values.tolist()]
        case "M":
            return [text.replace("NaT", "") for text in np.datetime_as_string(values).tolist()]
        case "S":
            return [_text_cell(text.decode(errors="replace")) for text in values.tolist()]
    return [_text_cell(str(text)) if text == text else "" for text in values]


def _text_cell(text: str, *, always_quote: bool = True) -> str:
    text = escape_text(text)
    return '"' + text.replace('"', '""') + '"' if always_quote or _NEEDS_QUOTES.search(text) else text
