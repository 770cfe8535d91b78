"""A legacy file through VTK's readers, by a way on which one that is cut short cannot crash them."""

import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_HEAD = re.compile(rb"(?i)(.*\n.*\n\s*(ASCII|BINARY))\s+DATASET\s+(\w+)")
_SECTION = re.compile(rb"(?i)\n[ \t]*(?:(FIELD)(?=(?:[ \t]+\S+){0,2}\s*(?:\n|\Z))|(?:CELL|POINT)_DATA\s)")
_GRIDS = {
    b"POLYDATA": "PolyData",
    b"RECTILINEAR_GRID": "RectilinearGrid",
    b"STRUCTURED_GRID": "StructuredGrid",
    b"STRUCTURED_POINTS": "StructuredPoints",
    b"UNSTRUCTURED_GRID": "UnstructuredGrid",
}
_KINDS = ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields")
_LONGEST_TEXT = 2**31 - 2**12  # that a reader takes


def read_legacy(path: Path, check: Callable[[], None]) -> Any:
    """The grid with all its arrays. `check` raises if VTK has complained."""
    from vtkmodules import vtkCommonDataModel, vtkIOLegacy

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if not (head := _HEAD.match(data[: 2**12])) or not (name := _GRIDS.get(head[3].upper())):
            raise ValueError("its DATASET is no mesh")
        reader, whole = getattr(vtkIOLegacy, f"vtk{name}Reader")(), b""
        is_bare_image = name == "StructuredPoints" and not re.search(rb"(?i)_DATA", data)
        if (head[2].upper() == b"ASCII" or is_bare_image) and data[-1:] != b"\n":
            _given(reader, whole := data[:] + b"\n")  # or else it does not miss the numbers that text lacks
        # The reader of a grid crashes on field data that it cannot read, so that is tried apart.
        for contents in _field_data(whole or data, head.end()):
            probe = _given(vtkIOLegacy.vtkDataReader(), head[1] + b"\n" + contents)
            is_whole = probe.OpenVTKFile() and probe.ReadHeader() and probe.ReadFieldData() is not None
            probe.CloseVTKFile()
            check()
            if not is_whole:
                raise ValueError("its field data is cut short")
    for kind in _KINDS:
        getattr(reader, f"ReadAll{kind}On")()
    # Update would first skim the file, and crash likewise on any word that begins with "field".
    reader.ReadMeshSimple(str(path), grid := getattr(vtkCommonDataModel, f"vtk{name}")())
    return grid


def _field_data(data: mmap.mmap | bytes, start: int) -> Iterator[bytes]:
    """What follows each keyword FIELD that belongs to neither the cells nor the points."""
    starts, end = [], len(data)
    for section in _SECTION.finditer(data, start):
        if not section[1]:
            end = section.end()
            break
        starts.append(section.end())
    return (data[start : min(end, start + _LONGEST_TEXT)] for start in starts)


def _given(reader: Any, contents: bytes) -> Any:
    reader.SetBinaryInputString(contents, len(contents))
    reader.ReadFromInputStringOn()
    return reader
