"""The table of formats, and how the format of a file is found."""

import mmap
import os
import re
from collections.abc import Collection
from pathlib import Path

from ..axes import did_you_mean
from . import _calculix, _damask, _exodus, _netcdf, _table, _torch, _vtk, _xdmf, _xlsx, _zarr
from ._errors import FileFormatError
from ._format import Format

# Formats that we do not read, by suffix: what each is, and how to get at its data.
_PYVISTA = "Use neml2.Fields(pyvista.read(path))"
_MESHIO = "If meshio knows its elements, use neml2.Fields(pyvista.read_meshio(path))"  # VTK misreads .inp
_EXPORT = "Export its results as VTK, Exodus or CSV"
_SAVE_AS = "Save it as .xlsx, without a password, or as .csv"
_UNPACK = "Unpack it first"
_UNSUPPORTED = {
    ".inp": ("an input deck of Abaqus or CalculiX", _MESHIO),
    ".msh": ("a mesh of Gmsh or Fluent", _MESHIO),
    ".bdf": ("an input deck of Nastran", _MESHIO),
    ".mdpa": ("a model of Kratos", _MESHIO),
    ".med": ("a MED file", _MESHIO),
    ".rmed": ("a MED file", "Export it as VTK, from Salome's ParaVis for instance"),
    ".cgns": ("a CGNS file", _PYVISTA),
    ".case": ("a case of EnSight", _PYVISTA),
    ".ply": ("a PLY surface", _PYVISTA),
    ".stl": ("an STL surface", _PYVISTA),
    ".odb": ("an output database of Abaqus", "Write a field report of it"),
    ".rst": ("a result of ANSYS", _EXPORT),
    ".op2": ("a result of Nastran", _EXPORT),
    ".xls": ("a workbook in Excel's old format", _SAVE_AS),
    ".xlsb": ("a workbook in Excel's binary format", _SAVE_AS),
    ".xlsx": ("a workbook with a password, or none at all", _SAVE_AS),
    ".ods": ("an OpenDocument spreadsheet", _SAVE_AS),
    ".mat": ("a file of MATLAB", "Load it with scipy.io.loadmat, or from version 7.3 with h5py"),
    ".npy": ("a file of numpy", "Load it with numpy.load"),
    ".npz": ("a file of numpy", "Load it with numpy.load"),
    ".parquet": ("a Parquet file", "Use neml2.Fields(pandas.read_parquet(path).to_xarray())"),
    ".gz": ("compressed", _UNPACK),
    ".zip": ("an archive", _UNPACK),
}
# Keywords that tell an input deck or a mesh from a table, which its rows of numbers may resemble.
_KEYWORD = re.compile(rb"^\s{0,8}(?:[*$][A-Za-z]|(?:BEGIN|Begin|GRID|1C|end_header)\b)", re.MULTILINE)
# The first match reads a file. NetCDF would also match any HDF5 or Exodus file, and tables any text.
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

# NetCDF is never written under these suffixes, which would mislead whoever opens the file.
NOT_NETCDF = {
    *[suffix for x in FORMATS if x is not _netcdf.FORMAT for suffix in x.writers],
    *(".frd", ".json", ".pkl", ".pt", ".pth", ".tsv", ".txt", ".xdmf", ".xmf"),
    *(".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtp", ".vtr", ".vts"),
    *_UNSUPPORTED,
}
_HEAD_BYTES = 2**20 + 8  # HDF5's signature may follow a block of 1 MiB


def _advice_on_tables(head: bytes) -> str:
    """For an unrecognised file that seems to be text, the option with which to read it as a table."""
    if b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return " If it is a table, give its columns' names=."
    for zeros, encoding in [(head[1:64:2], "utf-16-le"), (head[:64:2], "utf-16-be")]:
        if zeros.count(0) == head[:64].count(0) > 0.8 * len(zeros) > 0:
            return f" If it is a table, give encoding={encoding!r}."
    return ""


def find_format(path: Path, options: Collection[str] = ()) -> Format:
    """The format of a file, from its content. An option of tables marks an unrecognised file as one."""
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
    if found in (None, _netcdf.FORMAT, _table.FORMAT) and head and (b"\0" in head or not is_table):
        kind, remedy = _UNSUPPORTED.get(path.suffix.lower(), ("", ""))
        if kind and (found is not _table.FORMAT or _KEYWORD.search(head)):
            raise FileFormatError(f"{path} is by its name {kind}, which cannot be read. {remedy}.")
    if found:
        return found
    if path.is_dir():
        raise FileFormatError(f"{path} is a folder, and not a Zarr store: it has no zarr.json or .zgroup.")
    if is_table:
        return _table.FORMAT
    names, advice = ", ".join(x.name for x in FORMATS), _advice_on_tables(head)
    raise FileFormatError(f"{path} is in none of the formats that can be read: {names}.{advice}")


def format_to_write(path: Path) -> Format:
    """The format for a path's suffix, which is NetCDF for an unknown suffix."""
    suffix = path.suffix.lower()
    if (found := next((x for x in FORMATS if suffix in x.writers), None)) is None and suffix in NOT_NETCDF:
        raise ValueError(f"cannot write {path}: save writes {listing(writers())}.")
    return found or _netcdf.FORMAT


def refuse_foreign(path: Path, own_mark: bytes = b"") -> None:
    """Raise if `path` holds a file that another program wrote, such as a solver's results."""
    if (own_mark or format_to_write(path).own_mark) and path.is_file() and path.stat().st_size:
        marks = own_mark or b"|".join(x.own_mark for x in FORMATS if x.own_mark)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            if not re.search(marks, contents):
                remedy = "Choose another name, or give overwrite=True to replace it."
                raise FileExistsError(f"{path} exists, and another program wrote it. {remedy}")


def writers(option: str | None = None) -> list[Format]:
    """The formats that can be written, or only those whose writers take an option."""
    return [x for x in FORMATS if x.writers and option in (None, *x.write_options)]


def listing(formats: list[Format]) -> str:
    return ", ".join(f"{x.name} ({', '.join(list(x.writers)[:2])})" for x in formats)
