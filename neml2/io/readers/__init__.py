"""Readers of other programs' files. Each gives a `Dataset` in our convention and takes its own options."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import xarray as xr

from ._csv import read_csv
from ._exodus import is_exodus, read_exodus
from ._result import read_result
from ._table import decode, looks_like_table
from ._torch_archive import is_torch_archive

_HEAD_BYTES = 2**20
_NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def find_reader(path: Path) -> Callable[..., xr.Dataset] | None:
    """The reader that a file's content calls for; None for plain NetCDF, Zarr and anything foreign."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(_NETCDF_SIGNATURES):
        return read_exodus if is_exodus(path) else None
    if head.startswith(b"PK\x03\x04"):
        return read_result if is_torch_archive(path, head) else None
    # Text has no signature, so a file named like a table goes to the reader that can say what it lacks.
    if path.suffix.lower() in (".csv", ".tsv") or looks_like_table(decode(head, whole=False) or ""):
        return read_csv
    return None
