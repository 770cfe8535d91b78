"""The table of formats, and finding a file's."""

import mmap
import os
import re
from collections.abc import Collection
from pathlib import Path

from ..axes import did_you_mean
from . import _calculix, _damask, _exodus, _netcdf, _table, _torch, _vtk, _xdmf, _xlsx, _zarr
from ._errors import FileFormatError
from ._format import Format
from ._lacking import LACKING, advice_on_tables, refuse_lacking

# The first that recognises a file reads it: NetCDF takes any HDF5 or Exodus file, and text has no signature.
FORMATS = [
    _vtk.FORMAT,
    _damask.FORMAT,
    _exodus.FORMAT,
    _torch.FORMAT,
    _netcdf.FORMAT,
    _zarr.FORMAT,
    _xdmf.FORMAT,
    _xlsx.FORMAT,
    _calculix.FORMAT,
    _table.FORMAT,
]

# NetCDF under one of these names would mislead whoever opens it next.
NOT_NETCDF = {
    *[suffix for x in FORMATS if x is not _netcdf.FORMAT for suffix in x.writers],
    *(".frd", ".json", ".pkl", ".pt", ".pth", ".tsv", ".txt", ".xdmf", ".xmf"),
    *(".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtp", ".vtr", ".vts"),
    *LACKING,
}
_HEAD_BYTES = 2**20 + 8  # HDF5's signature may follow a block of 1 MiB


def find_format(path: Path, options: Collection[str] = ()) -> Format:
    """The one that a file's content calls for. Failing that, an option that only tables take says so."""
    if not path.exists():
        neighbours = os.listdir(path.parent)[:1000] if path.parent.is_dir() else []
        raise FileNotFoundError(f"there is no file {path}.{did_you_mean(path.name, neighbours)}")
    head = b""
    if path.is_file():
        with path.open("rb") as file:
            if not (head := file.read(_HEAD_BYTES)):
                raise FileFormatError(f"{path} is empty (0 bytes).")
    elif not path.is_dir():
        raise FileFormatError(f"{path} is not an ordinary file. Copy its contents to one first.")
    is_table = any(option.name in options for option in _table.FORMAT.options)
    found = next((x for x in FORMATS if x.recognises(path, head)), None)
    if found in (None, _netcdf.FORMAT, _table.FORMAT) and (b"\0" in head or not is_table):
        refuse_lacking(path, head, is_like_table=found is _table.FORMAT)
    if found:
        return found
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder, and not a Zarr store: it has no zarr.json or .zgroup.")
    if is_table:
        return _table.FORMAT
    raise FileFormatError(
        f"{path} is in none of the formats that can be read: {', '.join(x.name for x in FORMATS)}."
        + advice_on_tables(head)
    )


def format_to_write(path: Path) -> Format:
    """The one that a path's suffix calls for, which by default is NetCDF."""
    suffix = path.suffix.lower()
    if (found := next((x for x in FORMATS if suffix in x.writers), None)) is None and suffix in NOT_NETCDF:
        raise ValueError(f"cannot write {path}: save writes {listing(writers())}.")
    return found or _netcdf.FORMAT


def refuse_foreign(path: Path, own_mark: bytes = b"") -> None:
    """Raise if the file at a path that is about to be written may be a solver's, or a colleague's."""
    if (own_mark or format_to_write(path).own_mark) and path.is_file() and path.stat().st_size:
        marks = own_mark or b"|".join(x.own_mark for x in FORMATS if x.own_mark)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            if not re.search(marks, contents):
                raise FileExistsError(
                    f"{path} exists, and another program wrote it. Choose another name, or give "
                    "overwrite=True to replace it."
                )


def writers(option: str | None = None) -> list[Format]:
    """The formats that can be written, or only those whose writers take an option."""
    return [x for x in FORMATS if x.writers and option in (None, *x.write_options)]


def listing(formats: list[Format]) -> str:
    return ", ".join(f"{x.name} ({', '.join(list(x.writers)[:2])})" for x in formats)
