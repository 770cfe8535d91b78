"""Writes one step as a `.vtu`, or a series as a `.pvd` that lists a `.vtu` for each step."""

import contextlib
import os
import re
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._mesh import AXES
from ..._resources import progress_bar
from ..._xarray import read_fields
from ...axes import AxisError
from ...types import Value, Vec
from .._files import OnMesh, as_json, check_destination, flush_to_disk, is_result, on_mesh, replacing
from .._format import Output
from ._notes import VTK_NOTES, VtkNotes
from ._piece import GHOSTS, GRID_NOTES

_TYPES = {"f": "Float", "i": "Int", "u": "UInt", "b": "UInt"}
_STEP_FILE = r"(_[0-9a-f]+)?/step_[0-9]+\.vtu"
_RESERVED = ("TimeValue", GHOSTS, "vtkGhostLevels", VTK_NOTES, GRID_NOTES[1])


def write_vtu(path: Path, output: Output) -> None:
    source = _checked_on_mesh(path, output)
    if source.times is not None and len(source.times) != 1:
        raise AxisError(
            f"a .vtu holds one state, but axis 'time' has {len(source.times):,} entries. Select one, as with "
            "isel(time=-1), or write .pvd or .e."
        )
    with replacing(path) as temporary:
        _write_step(temporary, source, 0, _notes(source), output.compression)


def write_pvd(path: Path, output: Output) -> None:
    """The steps go in a new folder, so that the old series stays intact until the `.pvd` is replaced."""
    source = _checked_on_mesh(path, output)
    times = [source.instant or 0.0] if source.times is None else source.times.tolist()
    if not times:
        raise AxisError("a .pvd needs a step, but axis 'time' is empty. Select some.")
    if len(set(times)) < len(times):
        raise AxisError(
            "a .pvd needs steps at distinct times, or ParaView would show them together. Label the axis "
            "'time' with assign_coords, or use drop_duplicates('time')."
        )
    check_destination(path)
    notes, target = _notes(source), Path(os.path.realpath(path))
    index = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    steps, size = ElementTree.SubElement(index, "Collection"), source.dataset.nbytes // len(times)
    # The name is random, so that a copy of an old .pvd can never point to new numbers.
    (folder := target.with_name(f"{target.stem}_steps_{secrets.token_hex(4)}")).mkdir()
    try:
        with (
            contextlib.ExitStack() as lock,
            replacing(path) as temporary,
            progress_bar(size * len(times), path.name, bool(output.progress)) as advance,
        ):
            for step, time in enumerate(times):
                name = f"step_{step:0{len(str(len(times)))}}.vtu"
                _write_step(folder / name, source, step, notes, output.compression)
                if target.exists():
                    flush_to_disk(folder / name)
                ElementTree.SubElement(steps, "DataSet", timestep=repr(time), file=f"{folder.name}/{name}")
                advance(size)
            ElementTree.indent(index)
            ElementTree.ElementTree(index).write(temporary, "utf-8", xml_declaration=True)
            lock.enter_context(_locked(target.parent))
            old = _saved_steps(target)
    except BaseException:
        if folder not in {
            file.parent for file in _saved_steps(target)
        }:  # unless the .pvd is already replaced
            shutil.rmtree(folder, ignore_errors=True)
        raise
    for file in old:
        with contextlib.suppress(OSError):
            file.unlink()
            file.parent.rmdir()  # succeeds once it is empty


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes writers replace a `.pvd` one at a time, so that each removes the steps that it replaced."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some file systems have no locks
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _saved_steps(path: Path) -> list[Path]:
    """The step files of an earlier save to this path."""
    try:
        names = [entry.get("file", "") for entry in ElementTree.parse(path).iter("DataSet")]
    except (OSError, ElementTree.ParseError):
        return []
    ours = re.compile(re.escape(f"{path.stem}_steps") + _STEP_FILE)
    return [path.parent / name for name in names if ours.fullmatch(name)]


def _checked_on_mesh(path: Path, output: Output) -> OnMesh:
    source = on_mesh(output, "VTK")
    import_extra("pyvista", f"Writing {path}", "vtk")
    for block in source.mesh.topology.blocks:
        if len(block.connectivity) and not (block.type and block.type.vtk_nodes == len(block.type.nodes)):
            kind = block.type.name if block.type else block.spelling
            raise ValueError(
                f"block {block.name or block.id!r} has elements of type {kind!r}, for which no "
                "VTK cell is known. Select the elements of the other blocks, or write .e or .nc."
            )
    for name in source.dataset.variables.keys() & _RESERVED:
        raise ValueError(f"VTK cannot hold the name {name!r}, which is reserved. Rename it.")
    for name in source.dataset.data_vars:
        field = source.dataset.variables[name]  # `dataset[name]` would scan all the variables
        if field.dtype == np.float16:
            raise TypeError(f"VTK cannot hold the field {name!r}, which is float16. Convert it to float32.")
        if not is_result(source.dataset, name) and field.dims not in [(place,) for place in AXES]:
            raise TypeError(
                f"VTK cannot hold the field {name!r}, which is neither numeric nor one string for each "
                "element or node. Leave it out, or write .e or .nc."
            )
    return source


def _notes(source: OnMesh) -> str:
    return as_json(VtkNotes.of(source, _values(source, 0, element=slice(1), node=slice(1)))._asdict())


def _values(source: OnMesh, step: int, **where: slice) -> dict[str, Value]:
    dataset = source.dataset if source.times is None else source.dataset.isel(time=step)
    dataset = dataset.isel(where, missing_dims="ignore")
    results = [name for name in source.dataset.variables if is_result(source.dataset, name)]
    numbers = dataset.reset_coords([name for name in results if name in dataset.coords])[results]
    return read_fields(numbers, None)


def _write_step(path: Path, source: OnMesh, step: int, notes: str, level: int) -> None:
    """We write the XML ourselves, since VTK's writer does not escape names and crashes on a full disk."""
    grid = source.mesh._replace(position=_position_at(source, step)).mesh().to_pyvista(_values(source, step))
    grid.field_data[VTK_NOTES] = [notes]
    time = source.instant if source.times is None else source.times[step]
    if time is not None:
        grid.field_data["TimeValue"] = np.array([time])
    ends = np.asarray(grid.GetCells().GetOffsetsArray())[1:]
    cells = {"connectivity": grid.cell_connectivity, "offsets": ends, "types": grid.celltypes}
    compressor = ' compressor="vtkZLibDataCompressor"' if level else ""
    appended: list[bytes] = []  # raw numbers after the XML, since readers scan inline ones several times

    def section(tag: str, arrays: Mapping[str, Any], table: Any = None) -> str:
        tags = [_append_array(appended, name, np.asarray(x), table, level) for name, x in arrays.items()]
        return f"<{tag}>\n{''.join(tags)}</{tag}>\n"

    xml = [
        '<?xml version="1.0" encoding="UTF-8"?>\n<VTKFile type="UnstructuredGrid" version="1.0" ',
        f'byte_order="LittleEndian" header_type="UInt64"{compressor}>\n<UnstructuredGrid>\n',
        section("FieldData", {**grid.field_data}, grid.field_data),
        f'<Piece NumberOfPoints="{grid.n_points}" NumberOfCells="{grid.n_cells}">\n',
        section("PointData", {**grid.point_data, **_texts(source, "node")}, grid.point_data),
        section("CellData", {**grid.cell_data, **_texts(source, "element")}, grid.cell_data),
        section("Points", {"Points": grid.points}),
        section("Cells", cells),
        '</Piece>\n</UnstructuredGrid>\n<AppendedData encoding="raw">\n_',
    ]
    with path.open("wb") as file:
        file.writelines(["".join(xml).encode(), *appended, b"\n</AppendedData>\n</VTKFile>\n"])


def _append_array(appended: list[bytes], name: str, array: NDArray[Any], table: Any, level: int) -> str:
    """Append an array's bytes, and return its XML tag. PyVista's `table` has the names of its components."""
    if not name.isprintable():
        raise ValueError(f"VTK cannot hold the name {name!r}. Choose a printable one.")
    if array.dtype.kind in _TYPES:
        tag, kind = "DataArray", f"{_TYPES[array.dtype.kind]}{8 * array.itemsize}"
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    else:
        tag, kind = "Array", "String"
        data = "".join([text.replace("\0", " ") + "\0" for text in array.tolist()]).encode()
    width = array.shape[1] if array.ndim > 1 else 1
    attributes = {"type": kind, "Name": name, "format": "appended", "NumberOfTuples": len(array)}
    attributes |= {"offset": sum(map(len, appended)), "NumberOfComponents": width}
    stored = None if table is None else table.VTKObject.GetAbstractArray(name)
    if stored is not None and stored.HasAComponentName():
        attributes |= {f"ComponentName{at}": stored.GetComponentName(at) for at in range(width)}
    packed = zlib.compress(data, level) if level else data
    header = [1, len(data), len(data), len(packed)] if level else [len(data)]  # compressed as a single block
    appended += [np.array(header, "<u8").tobytes(), packed]
    return f"<{tag} {' '.join(f'{key}={quoteattr(str(x))}' for key, x in attributes.items())}/>\n"


def _position_at(source: OnMesh, step: int) -> Vec:
    position = source.mesh.position
    if source.times is None or "time" not in position.dims:
        return position
    if "time" in position.coords:
        return position.sel(time=source.times[step])
    if position.sizes["time"] != len(source.times):
        raise AxisError(
            "the mesh and the fields differ in their number of times. Label the axis 'time' of both."
        )
    return position.isel(time=step)


def _texts(source: OnMesh, place: str) -> dict[str, NDArray[Any]]:
    """The strings on elements or nodes, such as names of phases. PyVista would accept only ASCII."""
    texts, rows = {}, source.nodes if place == "node" and source.nodes is not None else slice(None)
    for name, variable in source.dataset.variables.items():
        if variable.dims == (place,) != (name,) and not is_result(source.dataset, name):
            texts[str(name)] = entries = np.full(len(source.mesh.topology.ids(place)), "", object)
            entries[rows] = np.where(variable.notnull(), variable.values.astype(str), "")
    return texts
