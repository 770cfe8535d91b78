"""The formats that can be read, told apart by their content.

A reader is a module with two functions. `recognises(path, head)` is given the first bytes of the file, and
none of a folder. `read(path, *, ...)` gives a `Dataset` in our convention, and its keywords are its options.
Its `Format` below says what gathering needs to know of it.
If the file may have a mesh, `read` also calls `offer_mesh` with a function that reads it.
"""

import os
from collections.abc import Collection
from pathlib import Path

from ...axes import did_you_mean
from .._errors import FileFormatError
from ._format import Format
from ._gathering import read_gathered
from ._meshes import MeshReader, no_mesh, take_mesh
from ._pieces import join_pieces

_EXODUS = Format("Exodus II", "._exodus", plain_shears="all")
# NEML2's tables and results hold Mandel stresses.
_TABLE = Format("CSV", "._csv", plain_shears="none", shares_shears=True)
# The first that recognises a file reads it: NetCDF takes any HDF5 or Exodus file, and text has no signature.
_FORMATS = [
    Format("VTK", "._vtk", shares_shears=True),
    Format("DAMASK", "._damask"),
    _EXODUS,
    Format("NEML2's result.pt, torch.save", "._result", plain_shears="none"),
    Format("NetCDF, Zarr", "._arrays"),
    _TABLE,
]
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
    for candidate in _FORMATS:
        if candidate.recognises(path, head):
            return candidate
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder, and not a Zarr store: it has no zarr.json or .zgroup.")
    if any(option in _TABLE.options and option != "shear" for option in options):
        return _TABLE
    raise FileFormatError(
        f"{path} is in none of the formats that can be read: {', '.join(x.name for x in _FORMATS)}. "
        "If it is a table, give its columns' names=."
    )


def is_exodus(path: Path) -> bool:
    return find_format(path) is _EXODUS
