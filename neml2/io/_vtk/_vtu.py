"""A grid as the XML of a `.vtu`. VTK's own writer does not escape names, and crashes on a full disk."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np
from numpy.typing import NDArray

_TYPES = {"f": "Float", "i": "Int", "u": "UInt", "b": "UInt"}


def write_grid(path: Path, grid: Any, texts: Mapping[str, Mapping[str, NDArray[Any]]], level: int) -> None:
    """`texts` has further arrays for each of "element" and "node"; PyVista takes only ASCII."""
    compressor = ' compressor="vtkZLibDataCompressor"' if level else ""
    ends = np.asarray(grid.GetCells().GetOffsetsArray())[1:]
    cells = {"connectivity": grid.cell_connectivity, "offsets": ends, "types": grid.celltypes}
    appended: list[bytes] = []  # raw, at the end: readers would scan numbers within the XML several times
    with path.open("wb") as file:

        def section(tag: str, arrays: Mapping[str, Any], table: Any = None) -> None:
            file.write(f"<{tag}>\n".encode())
            for name, array in arrays.items():
                _write_array(file, name, np.asarray(array), _component_names(table, name), level, appended)
            file.write(f"</{tag}>\n".encode())

        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<VTKFile type="UnstructuredGrid" version="1.0" '
            f'byte_order="LittleEndian" header_type="UInt64"{compressor}>\n<UnstructuredGrid>\n'.encode()
        )
        section("FieldData", {**grid.field_data}, grid.field_data)
        file.write(f'<Piece NumberOfPoints="{grid.n_points}" NumberOfCells="{grid.n_cells}">\n'.encode())
        section("PointData", {**grid.point_data, **texts["node"]}, grid.point_data)
        section("CellData", {**grid.cell_data, **texts["element"]}, grid.cell_data)
        section("Points", {"Points": grid.points})
        section("Cells", cells)
        file.write(b'</Piece>\n</UnstructuredGrid>\n<AppendedData encoding="raw">\n_')
        file.writelines([*appended, b"\n</AppendedData>\n</VTKFile>\n"])


def _component_names(table: Any, name: str) -> list[str]:
    array = None if table is None else table.VTKObject.GetAbstractArray(name)
    if array is None or not array.HasAComponentName():
        return []
    return [array.GetComponentName(number) for number in range(array.GetNumberOfComponents())]


def _write_array(
    file: BinaryIO,
    name: str,
    array: NDArray[Any],
    components: Sequence[str],
    level: int,
    appended: list[bytes],
) -> None:
    if not name.isprintable():
        raise ValueError(f"VTK cannot hold the name {name!r}. Choose a printable one.")
    if array.dtype.kind in _TYPES:
        tag, kind = "DataArray", f"{_TYPES[array.dtype.kind]}{8 * array.itemsize}"
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    else:
        tag, kind = "Array", "String"
        data = "".join([text.replace("\0", " ") + "\0" for text in array.tolist()]).encode()
    attributes = {"type": kind, "Name": name, "format": "appended", "NumberOfTuples": len(array)}
    attributes["offset"] = sum(map(len, appended))
    attributes["NumberOfComponents"] = array.shape[1] if array.ndim > 1 else 1
    attributes |= {f"ComponentName{number}": label for number, label in enumerate(components)}
    file.write(
        f"<{tag} {' '.join(f'{key}={quoteattr(str(x))}' for key, x in attributes.items())}/>\n".encode()
    )
    if level:  # as one block
        packed = zlib.compress(data, level)
        appended += [_header(1, len(data), len(data), len(packed)), packed]
    else:
        appended += [_header(len(data)), data]


def _header(*sizes: int) -> bytes:
    return np.array(sizes, "<u8").tobytes()
