"""The sizes that a file declares, against what it holds. VTK allocates first, and aborts if it cannot."""

import base64
import math
import mmap
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from .._files import require_memory

_BYTES_PER_POINT, _DEEPEST = 64, 16
_APPENDED = re.compile(rb"<AppendedData([^>]*)>\s*_?")
_UNLIKE_C = re.compile(r"[-+Dd#*,](?:(?<![-+])|(?<=[\d.].)\d{3}(?![\d.]))")
_TOUCHING = re.compile(r"-(?<=[\d.]-)")
_COUNTED = {"NumberOfPoints": "Points", "NumberOfCells": "Offsets", "NumberOfConnectivityIds": "Connectivity"}


def points_in(path: Path, sides: Any) -> int:
    """An image has no cells in its file, so a few bytes may declare any number."""
    count = math.prod([max(int(side), 0) for side in sides])
    require_memory(path, _BYTES_PER_POINT * count, "its points")
    return count


def check_xml(path: Path, data: mmap.mmap) -> set[tuple[str, str]]:
    """Raise unless each array has as many values as its piece declares, or is a binary field with more.

    Those are returned. Akantu writes such fields beside sound ones, and VTK would cut them short.
    """
    end = _APPENDED.search(data)
    root = ElementTree.fromstring(data[: end.start()] + b"</VTKFile>" if end else data[:])
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for element in level for child in element]
    if level:
        raise ValueError(f"its XML is nested more than {_DEEPEST} deep")
    overlong = set[tuple[str, str]]()

    def check(array: Any, rows: Any, place: str = "", gives_last: bool = False) -> int:
        name, width = array.get("Name", "Points"), int(array.get("NumberOfComponents", 1))
        held, last = _count(path, root, end, array, wanted := int(rows or 0) * width, gives_last)
        if place and 0 < wanted < held and array.get("format") != "ascii":
            overlong.add((place, name))
        elif rows is not None and (width < 1 or wanted != held):
            raise ValueError(f"{name!r} has {held:,} values for {rows} rows of {width}")
        return last

    for array in root.findall("*/FieldData/*"):
        check(array, array.get("NumberOfTuples"))
    for piece in root.findall("*/Piece"):
        counts = {
            x: int(piece.get(f"NumberOf{x}", 0)) for x in ("Cells", "Verts", "Lines", "Strips", "Polys")
        }
        points, cells = int(piece.get("NumberOfPoints", 0)), sum(counts.values())
        if sides := _sides(piece.get("Extent", "").split()):
            points = points_in(path, sides)
            cells = points and math.prod([max(side - 1, 1) for side in sides])
        for array, side in zip(piece.findall("Coordinates/*"), sides, strict=False):
            check(array, side)
        for tag, rows, place in [
            ("Points", points, ""),
            ("PointData", points, "node"),
            ("CellData", cells, "element"),
        ]:
            for array in piece.findall(f"{tag}/*"):
                check(array, rows, place)
        for tag, rows in counts.items():
            arrays = {array.get("Name", ""): array for array in piece.findall(f"{tag}/*")}
            last = check(arrays["offsets"], rows, gives_last=True) if rows or "offsets" in arrays else 0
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


def _count(path: Path, root: Any, end: Any, array: Any, wanted: int, gives_last: bool) -> tuple[int, int]:
    """How many values an array holds, and on request the last. Texts and bits only have to have room."""
    kind, text = array.get("type", ""), array.text or ""
    is_numbers = kind[-1:].isdigit()
    if array.get("format") == "ascii":
        if odd := _UNLIKE_C.search(text):  # VTK would read `0.15-101` as two numbers and `1.5D+03` as 1.5
            number = text[: odd.end()].rsplit(None, 1)[-1] + re.split(r"\s", text[odd.end() :][:40])[0]
            raise ValueError(f"VTK misreads the number {number!r}. Write it as in 1.5E-101")
        is_word = np.frombuffer(f" {text}".encode(), np.uint8) > 32
        held = int((is_word[1:] > is_word[:-1]).sum()) + len(_TOUCHING.findall(text))
        last: Any = text.rsplit(None, 1)[-1:] if gives_last else []
    else:
        dtype = np.dtype(kind.lower() if is_numbers else "u1").newbyteorder(root.get("byte_order", "=")[0])
        nbytes, tail = _binary(path, root, end, array, wanted * dtype.itemsize, gives_last)
        held, last = nbytes * (8 if kind == "Bit" else 1) // dtype.itemsize, np.frombuffer(tail, dtype)[-1:]
    return wanted if 0 < wanted < held and not is_numbers else held, int(last[0]) if len(last) else 0


def _binary(path: Path, root: Any, end: Any, array: Any, wanted: int, gives_last: bool) -> tuple[int, bytes]:
    """An array's number of bytes by its header, and on request its last block."""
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
        return first, take(start, word.itemsize + first)[0][word.itemsize :] if first and gives_last else b""
    header, start = take(start, word.itemsize * (3 + first))
    _, block, rest, *packed = np.frombuffer(header, word).tolist()
    take(start + sum(packed) if 0 < block >= rest else -1, 0)
    require_memory(path, nbytes := (first - 1) * block + (rest or block), "an array")
    if plain := bytearray((rest or block) * gives_last):
        source = take(start, sum(packed))[0][-packed[-1] :]
        getattr(vtkIOCore, root.get("compressor"))().Uncompress(source, len(source), plain, len(plain))
    return nbytes, bytes(plain)


def check_hdf(path: Path, root: Any) -> None:
    """Raise unless each count and offset lies within the file's arrays, and one state's counts fill them."""
    names: list[str] = []
    root.visit(names.append)
    arrays = {name: root[name] for name in names if hasattr(root[name], "shape")}
    require_memory(path, sum(x.nbytes for x in arrays.values() if not x.id.get_storage_size()), "its arrays")
    points_in(path, _sides(root.attrs.get("WholeExtent", [])))
    steps = np.ravel(root["Steps"].attrs["NSteps"])[0] if "Steps" in root else 1
    if not 0 < steps <= len(arrays.get("Steps/Values", [0])):
        raise ValueError(f"it declares {steps:,} steps, but has not so many times")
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
