"""VTK out: one state as a `.vtu`, or a `.pvd` that lists one for each step."""

import contextlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._mesh import AXES
from ..._resources import progress_bar
from ..._xarray import read_fields
from ...axes import AxisError
from ...types import Value, Vec
from .._files import OnMesh, check_destination, flush_to_disk, is_result, on_mesh, replacing
from .._format import Output
from ._notes import VTK_NOTES, VtkNotes
from ._piece import GHOSTS, OF_GRID
from ._vtu import write_grid

_STEP_FILE = r"(_[0-9a-f]+)?/step_[0-9]+\.vtu"
_RESERVED = ("TimeValue", GHOSTS, "vtkGhostLevels", VTK_NOTES, OF_GRID[1])


def write_vtu(path: Path, output: Output) -> None:
    source = _checked(path, output)
    if source.times is not None and len(source.times) != 1:
        raise AxisError(
            f"a .vtu holds one state, but axis 'time' has {len(source.times):,} entries. Select one, as with "
            "isel(time=-1), or write .pvd or .e."
        )
    with replacing(path) as temporary:
        _write_step(temporary, source, 0, _notes(source), output.compression)


def write_pvd(path: Path, output: Output) -> None:
    """The steps go in a new folder, so that the old series stays whole until the `.pvd` is replaced."""
    source = _checked(path, output)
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
    # No name comes again, or else a copy of an old .pvd would list new numbers.
    (folder := target.with_name(f"{target.stem}_steps_{secrets.token_hex(4)}")).mkdir()
    try:
        with (
            contextlib.ExitStack() as turn,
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
            turn.enter_context(_turn_in(target.parent))
            old = _steps_of(target)
    except BaseException:
        if folder not in {file.parent for file in _steps_of(target)}:  # an interrupt may come just too late
            shutil.rmtree(folder, ignore_errors=True)
        raise
    for file in old:
        with contextlib.suppress(OSError):
            file.unlink()
            file.parent.rmdir()  # once it is empty


@contextlib.contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    """Writers replace a `.pvd` one at a time, so that each sees whose steps it has to remove."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some file systems have no locks
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _steps_of(path: Path) -> list[Path]:
    """The files of an earlier save to this path."""
    try:
        names = [entry.get("file", "") for entry in ElementTree.parse(path).iter("DataSet")]
    except (OSError, ElementTree.ParseError):
        return []
    ours = re.compile(re.escape(f"{path.stem}_steps") + _STEP_FILE)
    return [path.parent / name for name in names if ours.fullmatch(name)]


def _checked(path: Path, output: Output) -> OnMesh:
    source = on_mesh(output, "VTK")
    import_extra("pyvista", f"Writing {path}", "vtk")
    for block in source.mesh.topology.blocks:
        if len(block.connectivity) and not (block.type and block.type.vtk_nodes == len(block.type.nodes)):
            kind = block.type.name if block.type else block.spelling
            raise ValueError(
                f"block {block.name or block.id!r} has elements of type {kind!r}, for which no "
                "cell of VTK is known. Select the elements of the other blocks, or write .e or .nc."
            )
    for name in source.dataset.variables.keys() & _RESERVED:
        raise ValueError(f"VTK cannot hold the name {name!r}, which has a meaning there. Rename it.")
    for name in source.dataset.data_vars:
        field = source.dataset.variables[name]  # a DataArray is built by going through them all
        if field.dtype == np.float16:
            raise TypeError(f"VTK cannot hold the field {name!r}, which is float16. Convert it to float32.")
        if not is_result(source.dataset, name) and field.dims not in [(place,) for place in AXES]:
            raise TypeError(
                f"VTK cannot hold the field {name!r}, which is not numbers, and not one text for each "
                "element or node. Leave it out, or write .e or .nc."
            )
    return source


def _notes(source: OnMesh) -> str:
    return VtkNotes.of(source, _values(source, 0, element=slice(1), node=slice(1))).encoded()


def _values(source: OnMesh, step: int, **where: slice) -> dict[str, Value]:
    dataset = source.dataset if source.times is None else source.dataset.isel(time=step)
    dataset = dataset.isel(where, missing_dims="ignore")
    results = [name for name in source.dataset.variables if is_result(source.dataset, name)]
    numbers = dataset.reset_coords([name for name in results if name in dataset.coords])[results]
    return read_fields(numbers, None)


def _write_step(path: Path, source: OnMesh, step: int, notes: str, level: int) -> None:
    grid = source.mesh._replace(position=_position_at(source, step)).mesh().to_pyvista(_values(source, step))
    grid.field_data[VTK_NOTES] = [notes]
    time = source.instant if source.times is None else source.times[step]
    if time is not None:
        grid.field_data["TimeValue"] = np.array([time])
    write_grid(path, grid, {place: _texts(source, place) for place in AXES}, level)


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
    """What lies on elements or nodes and is not numbers, such as the names of phases."""
    texts, rows = {}, source.nodes if place == "node" and source.nodes is not None else slice(None)
    for name, variable in source.dataset.variables.items():
        if variable.dims == (place,) != (name,) and not is_result(source.dataset, name):
            texts[str(name)] = entries = np.full(len(source.mesh.topology.ids(place)), "", object)
            entries[rows] = np.where(variable.notnull(), variable.values.astype(str), "")
    return texts
