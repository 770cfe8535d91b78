"""The table of formats, and finding a file's."""

import mmap
import os
import re
from collections.abc import Collection
from pathlib import Path

from ..axes import did_you_mean
from . import _damask, _exodus, _netcdf, _table, _torch, _vtk, _xdmf, _zarr
from ._errors import FileFormatError
from ._format import Format
from ._netcdf import is_hdf5_with

# The first that recognises a file reads it: NetCDF takes any HDF5 or Exodus file, and text has no signature.
FORMATS = [
    _vtk.FORMAT,
    _damask.FORMAT,
    _exodus.FORMAT,
    _torch.FORMAT,
    _netcdf.FORMAT,
    _zarr.FORMAT,
    _xdmf.FORMAT,
    _table.FORMAT,
]

_BY_PYVISTA = "neml2.Fields(pyvista.read(path))"
# Formats that cannot be read, and a way that works. Their suffixes are never those of a table.
_LACKING = {
    (".inp",): (
        "an input file of Abaqus or CalculiX",
        f"{_BY_PYVISTA} reads its mesh, if meshio is installed",
    ),
    (".msh",): ("a mesh of Gmsh or Fluent", f"{_BY_PYVISTA} reads Gmsh's, if meshio is installed"),
    (".med", ".rmed"): ("a MED file", f"{_BY_PYVISTA} reads it, if meshio is installed"),
    (".frd",): ("a result of CalculiX", "Convert one step to .vtu with ccx2paraview"),
    (".odb",): ("a result of Abaqus", "Write a field report or a CSV file in Abaqus, and read that"),
    (".rst", ".rth"): ("a result of ANSYS", "Write a listing or a CSV file in ANSYS, and read that"),
    (".op2",): ("a result of Nastran", "Write a CSV file with pyNastran, and read that"),
    (".case", ".cgns", ".ply", ".stl"): ("a mesh that PyVista reads", f"Use {_BY_PYVISTA}"),
    (".xls", ".ods"): ("a spreadsheet in another format than .xlsx", "Save it as .xlsx or .csv"),
    (".npy", ".npz"): ("numpy's", "Wrap what numpy.load gives, as in neml2.Scalar(array, dims=...)"),
    (".mat",): ("MATLAB's", "Wrap what scipy.io.loadmat gives, as in neml2.Scalar(array, dims=...)"),
    (".parquet",): ("a Parquet table", "Use neml2.Fields(pandas.read_parquet(path).to_xarray())"),
    (".gz", ".zip"): ("an archive", "Unpack it first"),
}
# NetCDF under one of these names would mislead whoever opens it next.
NOT_NETCDF = {
    *[suffix for x in FORMATS if x is not _netcdf.FORMAT for suffix in x.writers],
    *[suffix for suffixes in _LACKING for suffix in suffixes],
    *(".json", ".pkl", ".pt", ".pth", ".tsv", ".txt", ".xlsx", ".xdmf", ".xmf"),
    *(".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtp", ".vtr", ".vts"),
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
    found = next((candidate for candidate in FORMATS if candidate.recognises(path, head)), None)
    is_table = any(option.name in options for option in _table.FORMAT.options)
    # Text and HDF5 are the containers of many formats, which these two readers would take for their own.
    if not is_table and (found in (None, _table.FORMAT) or is_hdf5_with(head, b"")):
        for what, way in [x for suffixes, x in _LACKING.items() if path.suffix.lower() in suffixes]:
            raise FileFormatError(f"{path} seems to be {what}, which neml2 does not read. {way}.")
    if found is not None:
        return found
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder, and not a Zarr store: it has no zarr.json or .zgroup.")
    if is_table:
        return _table.FORMAT
    raise FileFormatError(
        f"{path} is in none of the formats that can be read: {', '.join(x.name for x in FORMATS)}."
        + (" If it is a table, give its columns' names=." if b"\0" not in head[:1000] else "")
    )


def format_to_write(path: Path) -> Format:
    """The one that a path's suffix calls for, which by default is NetCDF."""
    suffix = path.suffix.lower()
    if (found := next((x for x in FORMATS if suffix in x.writers), None)) is None and suffix in NOT_NETCDF:
        raise ValueError(f"cannot write {path}: save writes {listing(writers())}.")
    return found or _netcdf.FORMAT


def refuse_foreign(path: Path) -> None:
    """Raise if the file at a path that is about to be written may be a solver's, or a colleague's."""
    if format_to_write(path).own_mark and path.is_file() and path.stat().st_size:
        marks = b"|".join(x.own_mark for x in FORMATS if x.own_mark)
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
