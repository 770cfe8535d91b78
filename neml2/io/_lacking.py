"""Formats that people bring and that we do not read, with a way to their data."""

import re
from pathlib import Path

from ._errors import FileFormatError

_PYVISTA = "Use neml2.Fields(pyvista.read(path))"
_MESHIO = "If meshio knows its elements, use neml2.Fields(pyvista.read_meshio(path))"  # to VTK, .inp is AVS's
_EXPORT = "Export its results as VTK, Exodus or CSV"
_SAVE_AS = "Save it as .xlsx, without a password, or as .csv"
_UNPACK = "Unpack it first"
LACKING = {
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
# The lines of a deck or a mesh, which make more of it than the table that it may seem to be.
_KEYWORD = re.compile(rb"^\s{0,8}(?:[*$][A-Za-z]|(?:BEGIN|Begin|GRID|1C|end_header)\b)", re.MULTILINE)


def refuse_lacking(path: Path, head: bytes, *, is_like_table: bool) -> None:
    if (found := LACKING.get(path.suffix.lower())) and head and (not is_like_table or _KEYWORD.search(head)):
        raise FileFormatError(f"{path} is by its name {found[0]}, which cannot be read. {found[1]}.")


def advice_on_tables(head: bytes) -> str:
    """What makes a table of a file that nothing recognises, if it is text."""
    if b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return " If it is a table, give its columns' names=."
    for zeros, encoding in [(head[1:64:2], "utf-16-le"), (head[:64:2], "utf-16-be")]:
        if zeros.count(0) == head[:64].count(0) > 0.8 * len(zeros) > 0:
            return f" If it is a table, give encoding={encoding!r}."
    return ""
