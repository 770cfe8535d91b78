"""VTK out: one state as a `.vtu`, or a `.pvd` that lists one for each step."""

import contextlib
import itertools
import re
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._mesh import AXES
from ..._xarray import read_fields
from ...axes import AxisError
from ...types import Value, Vec
from .._files import OnMesh, check_destination, flush_to_disk, is_result, on_mesh, progress_bar, replacing
from .._format import Output
from ._notes import VTK_NOTES, VtkNotes
from ._vtu import write_grid

_STEP_FILE = r"(_[0-9]+)?/step_[0-9]+\.vtu"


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
    notes = _notes(source)
    old, index = _steps_of(path), ElementTree.Element("VTKFile", type="Collection", version="0.1")
    steps, folder = ElementTree.SubElement(index, "Collection"), _new_folder(path)
    size = source.dataset.nbytes // len(times)
    try:
        with (
            replacing(path) as temporary,
            progress_bar(size * len(times), path.name, bool(output.progress)) as advance,
        ):
            for step, time in enumerate(times):
                name = f"step_{step:0{len(str(len(times)))}}.vtu"
                _write_step(folder / name, source, step, notes, output.compression)
                if old:
                    flush_to_disk(folder / name)
                ElementTree.SubElement(steps, "DataSet", timestep=repr(time), file=f"{folder.name}/{name}")
                advance(size)
            ElementTree.indent(index)
            ElementTree.ElementTree(index).write(temporary, "utf-8", xml_declaration=True)
    except BaseException:
        if folder not in {file.parent for file in _steps_of(path)}:  # an interrupt may come just too late
            shutil.rmtree(folder, ignore_errors=True)
        raise
    for file in old:
        if file.parent != folder:
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()  # once it is empty


def _new_folder(path: Path) -> Path:
    for number in itertools.count(1):
        folder = path.with_name(f"{path.stem}_steps" + f"_{number}" * (number > 1))
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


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
        if block.type is None and len(block.connectivity):
            raise ValueError(
                f"block {block.name or block.id!r} has elements of type {block.spelling!r}, for which no "
                "cell of VTK is known. Select the elements of the other blocks, or write .e or .nc."
            )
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
    if time is not None and "TimeValue" not in grid.field_data:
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
