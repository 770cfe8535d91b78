"""Checks a file's declared sizes before VTK reads it, since VTK crashes on absurd or truncated ones."""

import base64
import math
import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from .._files import require_memory

_BYTES_PER_POINT, _DEEPEST = 64, 16
_APPENDED = re.compile(rb"<AppendedData([^>]*)>\s*_?")
# Fortran's spellings of numbers, which VTK misreads.
_UNLIKE_C = re.compile(r"[-+Dd#*,](?:(?<![-+])|(?<=[\d.].)\d{3}(?![\d.]))")
_TOUCHING = re.compile(r"-(?<=[\d.]-)")  # a minus sign directly after the previous number
_CELL_TAGS = ("Cells", "Verts", "Lines", "Strips", "Polys")
_COUNTED = {"NumberOfPoints": "Points", "NumberOfCells": "Offsets", "NumberOfConnectivityIds": "Connectivity"}
_LEGACY_HEAD = re.compile(rb"(?i)(.*\n.*\n\s*(ASCII|BINARY))\s+DATASET\s+(\w+)")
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
_LONGEST_TEXT = 2**31 - 2**12  # the longest string that VTK's readers accept


def points_in(path: Path, sides: Any) -> int:
    """The number of points of a structured grid, if they fit. A few bytes can declare a huge image."""
    count = math.prod([max(int(side), 0) for side in sides])
    require_memory(path, _BYTES_PER_POINT * count, "its points")
    return count


def check_xml(path: Path, data: mmap.mmap) -> set[tuple[str, str]]:
    """Raise unless each array has as many values as its piece declares.

    Binary fields with too many values are returned instead. Akantu writes them, and VTK would truncate them.
    """
    end = _APPENDED.search(data)
    root = ElementTree.fromstring(data[: end.start()] + b"</VTKFile>" if end else data[:])
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for element in level for child in element]
    if level:
        raise ValueError(f"its XML is nested more than {_DEEPEST} deep")
    overlong = set[tuple[str, str]]()

    def check(array: Any, rows: Any, place: str = "", wants_last: bool = False) -> int:
        name, width = array.get("Name", "Points"), int(array.get("NumberOfComponents", 1))
        held, last = _count_values(path, root, end, array, wanted := int(rows or 0) * width, wants_last)
        if place and 0 < wanted < held and array.get("format") != "ascii":
            overlong.add((place, name))
        elif rows is not None and (width < 1 or wanted != held):
            raise ValueError(f"{name!r} has {held:,} values for {rows} rows of {width}")
        return last

    for array in root.findall("*/FieldData/*"):
        check(array, array.get("NumberOfTuples"))
    for piece in root.findall("*/Piece"):
        counts = {tag: int(piece.get(f"NumberOf{tag}", 0)) for tag in _CELL_TAGS}
        points, cells = int(piece.get("NumberOfPoints", 0)), sum(counts.values())
        if sides := _sides(piece.get("Extent", "").split()):
            points = points_in(path, sides)
            cells = points and math.prod([max(side - 1, 1) for side in sides])
        for array, side in zip(piece.findall("Coordinates/*"), sides, strict=False):
            check(array, side)
        for tag, place in [("Points", ""), ("PointData", "node"), ("CellData", "element")]:
            for array in piece.findall(f"{tag}/*"):
                check(array, cells if place == "element" else points, place)
        for tag, rows in counts.items():
            arrays = {array.get("Name", ""): array for array in piece.findall(f"{tag}/*")}
            last = check(arrays["offsets"], rows, wants_last=True) if rows or "offsets" in arrays else 0
            for name, array in arrays.items():
                check(array, {"connectivity": last, "types": rows}.get(name))
    for grid in root.findall("*[@WholeExtent]"):
        parts = np.array([piece.attrib["Extent"].split() for piece in grid.findall("Piece")], int)
        sides = _sides(np.c_[parts.min(0)[::2], parts.max(0)[1::2]].ravel())
        if points_in(path, sides) and sides != _sides(grid.attrib["WholeExtent"].split()):
            raise ValueError("its pieces do not fill its WholeExtent")
    return overlong


def _sides(extent: Any) -> list[int]:
    return [int(last) - int(first) + 1 for first, last in zip(extent[::2], extent[1::2], strict=True)]


def _count_values(
    path: Path, root: Any, end: Any, array: Any, wanted: int, wants_last: bool
) -> tuple[int, int]:
    """The number of values in an array, and the last one if asked. Strings and bits only need enough room."""
    kind, text = array.get("type", ""), array.text or ""
    is_numbers = kind[-1:].isdigit()
    if array.get("format") == "ascii":
        if odd := _UNLIKE_C.search(text):  # VTK would read `0.15-101` as two numbers and `1.5D+03` as 1.5
            number = text[: odd.end()].rsplit(None, 1)[-1] + re.split(r"\s", text[odd.end() :][:40])[0]
            raise ValueError(f"VTK misreads the number {number!r}. Write it as in 1.5E-101")
        is_word = np.frombuffer(f" {text}".encode(), np.uint8) > 32
        held = int((is_word[1:] > is_word[:-1]).sum()) + len(_TOUCHING.findall(text))
        last: Any = text.rsplit(None, 1)[-1:] if wants_last else []
    else:
        dtype = np.dtype(kind.lower() if is_numbers else "u1").newbyteorder(root.get("byte_order", "=")[0])
        nbytes, tail = _binary_size(path, root, end, array, wanted * dtype.itemsize, wants_last)
        held, last = nbytes * (8 if kind == "Bit" else 1) // dtype.itemsize, np.frombuffer(tail, dtype)[-1:]
    return wanted if 0 < wanted < held and not is_numbers else held, int(last[0]) if len(last) else 0


def _binary_size(
    path: Path, root: Any, end: Any, array: Any, wanted: int, wants_last: bool
) -> tuple[int, bytes]:
    """An array's size in bytes according to its header, and its last compressed block if asked."""
    from vtkmodules import vtkIOCore

    data: Any = (array.text or "").strip()
    start, is_raw = 0, False
    if array.get("format") == "appended":
        data, start, is_raw = end.string, end.end() + int(array.get("offset")), b"raw" in end[1]

    def take(at: int, size: int) -> tuple[bytes, int]:
        if not 0 <= at <= (stop := at + (size if is_raw else -(-size // 3) * 4)) <= len(data):
            raise ValueError(f"{array.get('Name', 'Points')!r} declares more bytes than the file has")
        return (data[at:stop] if is_raw else base64.b64decode(data[at:stop]))[:size], stop

    word = np.dtype(root.get("header_type", "UInt32").lower()).newbyteorder(root.get("byte_order", "=")[0])
    first = int(np.frombuffer(take(start, word.itemsize)[0], word)[0]) if len(data) else 0
    if not (first and root.get("compressor")):
        if first == wanted + word.itemsize and (wanted or len(data) <= 8):  # Akantu counts the header too
            first = wanted
        take(start + first, 0)
        return first, take(start, word.itemsize + first)[0][word.itemsize :] if first and wants_last else b""
    header, start = take(start, word.itemsize * (3 + first))
    _, block, rest, *packed = np.frombuffer(header, word).tolist()
    take(start + sum(packed) if 0 < block >= rest else -1, 0)
    require_memory(path, nbytes := (first - 1) * block + (rest or block), "an array")
    if plain := bytearray((rest or block) * wants_last):
        source = take(start, sum(packed))[0][-packed[-1] :]
        getattr(vtkIOCore, root.get("compressor"))().Uncompress(source, len(source), plain, len(plain))
    return nbytes, bytes(plain)


def check_hdf(path: Path, root: Any) -> None:
    """Raise unless all counts and offsets lie within the arrays. With one step, they must match exactly."""
    names: list[str] = []
    root.visit(names.append)
    arrays = {name: root[name] for name in names if hasattr(root[name], "shape")}
    require_memory(path, sum(x.nbytes for x in arrays.values() if not x.id.get_storage_size()), "its arrays")
    points_in(path, _sides(root.attrs.get("WholeExtent", [])))
    steps = np.ravel(root["Steps"].attrs["NSteps"])[0] if "Steps" in root else 1
    if not 0 < steps <= len(arrays.get("Steps/Values", [0])):
        raise ValueError(f"it declares {steps:,} steps, but has fewer times")
    largest = max([x.size for x in arrays.values()], default=0)
    for name, array in arrays.items():
        if (array.ndim and len(array)) > 10_000 * path.stat().st_size:
            raise ValueError(f"{name} declares {len(array):,} rows")
        folder, _, own = name.rpartition("/")
        if own in _COUNTED or (folder.startswith("Steps") and own != "Values"):
            if (counts := array[()]).size and not 0 <= counts.min() <= counts.max() <= largest:
                raise ValueError(f"{name} lies beyond its arrays")
            held = arrays.get(name.removesuffix(own) + _COUNTED.get(own, "/")) if steps == 1 else None
            if held is not None and counts.sum() + counts.size * (own == "NumberOfCells") != len(held):
                raise ValueError(f"{name} does not match the length of {_COUNTED[own]}")


def read_legacy(path: Path, check: Callable[[], None]) -> Any:
    """Read a legacy file with all its arrays. `check` raises if VTK has logged an error."""
    from vtkmodules import vtkCommonDataModel, vtkIOLegacy

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        head, names = _LEGACY_HEAD.match(data[: 2**12]), {name.upper().encode(): name for name in _GRIDS}
        if not head or not (name := names.get(head[3].upper().replace(b"_", b""))):
            raise ValueError("its DATASET is not a mesh")
        for line in _SIZES.finditer(data, head.end()):
            _check_legacy_sizes(path, line, head[2].upper() == b"ASCII")
        reader, whole = getattr(vtkIOLegacy, f"vtk{name}Reader")(), b""
        is_bare_image = name == "StructuredPoints" and not re.search(rb"(?i)_DATA", data)
        if (head[2].upper() == b"ASCII" or is_bare_image) and data[-1:] != b"\n":
            _with_input(reader, whole := data[:] + b"\n")  # without it, VTK does not notice missing numbers
        # A grid's reader crashes on damaged field data, so a plain reader tries that first.
        for contents in _field_data(whole or data, head.end()):
            probe = _with_input(vtkIOLegacy.vtkDataReader(), head[1] + b"\n" + contents)
            is_whole = probe.OpenVTKFile() and probe.ReadHeader() and probe.ReadFieldData() is not None
            probe.CloseVTKFile()
            check()
            if not is_whole:
                raise ValueError("its field data is cut short")
    for kind in _KINDS:
        getattr(reader, f"ReadAll{kind}On")()
    # Update() would first scan the file, and could crash on any word that begins with "field".
    reader.ReadMeshSimple(str(path), grid := getattr(vtkCommonDataModel, f"vtk{name}")())
    return grid


def _check_legacy_sizes(path: Path, line: re.Match[bytes], is_text: bool) -> None:
    """Raise if a declared size exceeds the file, or if a list of cells does not have its declared length."""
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
    """The bytes after each FIELD keyword that comes before the cell data and the point data."""
    starts, end = [], len(data)
    for section in _SECTION.finditer(data, start):
        if not section[1]:
            end = section.end()
            break
        starts.append(section.end())
    return (data[start : min(end, start + _LONGEST_TEXT)] for start in starts)


def _with_input(reader: Any, contents: bytes) -> Any:
    reader.SetBinaryInputString(contents, len(contents))
    reader.ReadFromInputStringOn()
    return reader
