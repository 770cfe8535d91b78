"""A legacy file through VTK's readers, by a way on which one that is cut short cannot crash them."""

import math
import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ._sizes import points_in

_HEAD = re.compile(rb"(?i)(.*\n.*\n\s*(ASCII|BINARY))\s+DATASET\s+(\w+)")
_SECTION = re.compile(rb"(?i)\n[ \t]*(?:(FIELD)(?=(?:[ \t]+\S+){0,2}\s*(?:\n|\Z))|(?:CELL|POINT)_DATA\s)")
# A keyword or an array's name with its sizes.
_SIZES = re.compile(
    rb"(?i)\n[ \t]*(POINTS|CELLS|VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS|CELL_TYPES|(?:CELL|POINT)_DATA|"
    rb"DIMENSIONS|[XYZ]_COORDINATES|(?:FIELD|\w*SCALARS|LOOKUP_TABLE(?! +default)|TEXTURE_COORDINATES)"
    rb"(?: +\S+){1,2}?|"
    rb"\S++(?=(?: +-?\d++){2} +(?:bit|char|double|float|int|long|short|signed|string|unsigned|vtk)))"
    rb"((?:[ \t]+-?\d++){1,3})(?=(.*\n?)(\s*OFFSETS)?)"
)
_LISTS = (b"CELLS", b"VERTICES", b"LINES", b"POLYGONS", b"TRIANGLE_STRIPS")
_GRIDS = ("PolyData", "RectilinearGrid", "StructuredGrid", "StructuredPoints", "UnstructuredGrid")
_KINDS = ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields")
_LONGEST_TEXT = 2**31 - 2**12  # that a reader takes


def read_legacy(path: Path, check: Callable[[], None]) -> Any:
    """The grid with all its arrays. `check` raises if VTK has complained."""
    from vtkmodules import vtkCommonDataModel, vtkIOLegacy

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        head, names = _HEAD.match(data[: 2**12]), {name.upper().encode(): name for name in _GRIDS}
        if not head or not (name := names.get(head[3].upper().replace(b"_", b""))):
            raise ValueError("its DATASET is no mesh")
        for line in _SIZES.finditer(data, head.end()):
            _check_sizes(path, line, head[2].upper() == b"ASCII")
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


def _check_sizes(path: Path, line: re.Match[bytes], is_text: bool) -> None:
    """No size may exceed the file, and a list of cells, each after its number of points, must end evenly."""
    key, sizes, data = line[1].upper(), [int(size) for size in line[2].split()], line.string
    if key == b"DIMENSIONS":
        fits = points_in(path, sizes) > 0
    elif key not in _LISTS:
        fits = min(sizes) >= 0 and math.prod([size or 1 for size in sizes]) <= 8 * len(data)
    elif (fits := 0 <= min(sizes) <= max(sizes) <= len(data)) and len(sizes) == 2 and not line[4]:
        text, at = data[line.end(3) : line.end(3) + (32 if is_text else 4) * sizes[1]], 0
        entries = text.split(None, sizes[1]) if is_text else np.frombuffer(text, ">i4").astype(int).data
        for _ in range(sizes[0]):
            at += 1 + int(entries[at]) if at < sizes[1] and int(entries[at]) >= 0 else len(data)
        fits = at == sizes[1]
    if not fits:
        raise ValueError(f"it does not hold what {line[0].strip()[:80].decode('latin-1')!r} declares")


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
