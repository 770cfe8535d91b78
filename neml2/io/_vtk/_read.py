"""VTK results, read lazily: one grid, the pieces of one, or a series of either."""

import json
import math
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._fields import components_of
from ..._mesh import is_plane
from ..._xarray import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    add_topology,
    base_coords,
    component_axis,
    distinct_names,
    stepwise_variable,
    warning_if_damaged,
    with_notes,
    write_roles,
)
from .._errors import explained
from .._gather import KNOWN_ORDER, known_order, order_by_names, suffixes_of
from ._index import HDF, Source, Steps, kind_of, steps_in, within
from ._mesh import topology_of
from ._notes import VTK_NOTES, VtkNotes
from ._piece import NOTES, OF_GRID, POINTS, Name, time_of, times_in
from ._series import Header, Series

_SUFFIXES = (".pvd", ".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtu")
_PLACES = ("element", "node", "global")  # in the order in which their arrays may claim a name
_FLAT = 1e-12  # of the mesh's size


class _Field(NamedTuple):
    """Some arrays side by side, whose columns fill the axes in `sizes`.

    Attributes:
        columns: the one for each entry of those axes, unless they are in order.
        labels: of a plain axis of components.
        order: of such components, if the program that wrote them is known.
    """

    name: str
    place: str
    arrays: list[str]
    sizes: dict[str, int]
    has_time: bool = True
    attrs: Any = None
    dtype: Any = None
    columns: list[int] | None = None
    labels: tuple[str, ...] = ()
    order: str | None = None


def recognises(path: Path, head: bytes) -> bool:
    """A file that is cut inside its first line comes here by its name, to be told so."""
    return kind_of(head) is not None or (0 < len(head) < 256 and path.suffix.lower() in _SUFFIXES)


def read(path: Path, blocks: str | Collection[str] | None = None, ends_only: bool = True) -> xr.Dataset:
    """Cell data on `element`, point data on `node`, and a series on `time`. Only its ends are read now."""
    import_extra("pyvista", f"Reading {path}", "vtk")
    return _read(Series(path, _steps(path), [blocks] if isinstance(blocks, str) else blocks, ends_only))


def read_grid(title: Path, grid: Any) -> xr.Dataset:
    """As `read`, for a data set or blocks of them in memory."""
    if not (sources := list(_leaves(Source(title, grid=grid)))):
        raise ValueError(f"{title} has no blocks.")
    return _read(Series(title, (None, [sources]), None, True))


def _leaves(source: Source) -> Iterator[Source]:
    if not (grid := source.grid).IsA("vtkMultiBlockDataSet"):
        yield source
        return
    for number in range(grid.GetNumberOfBlocks()):
        if (child := grid.GetBlock(number)) is not None:
            block = within(source.block, grid.GetMetaData(number).Get(grid.NAME()))
            yield from _leaves(source._replace(grid=child, block=block))


def _steps(path: Path) -> Steps:
    times, steps = steps_in(path, lambda source: None if source.kind == HDF else time_of(source))
    own = [times_in(source) for sources in steps for source in sources if source.kind == HDF]
    if times or steps[1:] or steps[0][1:] or not any(own):
        return times, steps
    order = sorted(range(len(own[0])), key=own[0].__getitem__)
    return sorted(own[0]), [[steps[0][0]._replace(step=step)] for step in order]


def _read(series: Series) -> xr.Dataset:
    labels, of_labels = _labels(series)
    with explained(f"{series.path} has a damaged array {VTK_NOTES!r} or {OF_GRID[1]!r}"):
        notes, steps = VtkNotes(0, {}, {}, {}, [], {}, {}), len(series.steps)
        notes = VtkNotes.parse(series.read(0, [NOTES])[0].item()) if NOTES in series.headers else notes
        of_grid = json.loads(series.read(0, [OF_GRID])[0].item()) if OF_GRID in series.headers else {}
        if steps != notes.steps:  # others have made a series of our files
            notes.labels.pop("time", None)
        series.moves |= notes.moves and steps > 1
        arrays = _without(series.headers, [POINTS, NOTES, *of_labels])
        noted = list(_noted_fields(notes, arrays, steps))
        others = _without(arrays, [(field.place, name) for field in noted for name in field.arrays])
        foreign = list(_foreign_fields(series, others, of_grid.get("bases", {})))

    position = _Field("position", "node", [POINTS[1]], {"vec": 3}, series.moves, notes.position_attrs)
    dataset = _dataset(series, noted + foreign, position, labels, notes)
    dataset = write_roles(
        dataset, {x: "sub" for field in foreign for x in field.sizes if not component_axis(x)}
    )
    dataset.set_close(series.close)
    if noted and not foreign:
        dataset.attrs[FORMAT_ATTR] = FORMAT_VERSION
    with warning_if_damaged(series.path):
        nodes = _variable(series, position._replace(dtype=np.float64), labels)
        times = {dim: dataset.variables[dim] for dim in nodes.dims[:-2] if dim in dataset.variables}
        topology = topology_of(series, labels, notes.rules or {})
        # PyVista's filters pass the axis on, even those that take the mesh out of its plane.
        if (axis := of_grid.get("axis")) in ("x", "y") and not is_plane(
            torch.tensor(series.read(0, [POINTS])[0])
        ):
            axis = None
        add_topology(dataset, topology, xr.Dataset({"position": nodes}, times)["position"], axis)
    return dataset


def _without(headers: dict[Name, Header], names: list[Name]) -> dict[Name, Header]:
    taken = set(names)
    return {name: header for name, header in headers.items() if name not in taken}


def _labels(series: Series) -> tuple[dict[str, xr.Variable], list[Name]]:
    """Those of time, elements and nodes, and the arrays that gave them. Without ids, entries count from 1."""
    labels, times, used = {}, series.times, []
    if (clock := series.pieces(0, [])[0].clock()) in series.headers and clock:
        times = times or (None if series.steps[1:] else series.read(0, [clock])[0][0].tolist())
        used += [clock] if times and clock[1] == "TimeValue" else []
    if times or series.steps[1:]:  # `_dataset` takes whole numbers for no labels
        labels["time"] = xr.Variable(
            "time", np.array(times, np.float64) if times else range(len(series.steps))
        )
    for axis in ("element", "node"):
        ids = series.joint.numbers(axis)
        if (header := series.headers.get((axis, axis))) and header.width == 1 and header.dtype.kind != "f":
            given = series.read(0, [(axis, axis)])[0][:, 0]
            if len(np.unique(given)) == len(given):
                ids = given.copy()
                used.append((axis, axis))
        labels[axis] = xr.Variable(axis, ids)
    return labels, used


def _noted_fields(notes: VtkNotes, present: dict[Name, Header], steps: int) -> Iterator[_Field]:
    """The fields that `save` wrote, if their arrays are still as it wrote them."""
    for name, entry in notes.fields.items():
        place, arrays, sizes = entry["place"], entry["arrays"], entry["sizes"]
        headers = [present[place, array] for array in arrays if (place, array) in present]
        if 0 < len(headers) == len(arrays) and sum(x.width for x in headers) == math.prod(sizes.values()):
            order = order_by_names(headers[0].components)
            columns = order and [order.columns.index(x) for x in components_of(order.kind)]
            dtype = bool if entry["is_bool"] and headers[0].dtype.kind != "f" else None
            has_time = entry["has_time"] or steps != notes.steps  # others may make a series of our files
            yield _Field(name, place, arrays, sizes, has_time, notes.attrs_of[name], dtype, columns)


def _foreign_fields(series: Series, headers: dict[Name, Header], bases: dict[str, Any]) -> Iterator[_Field]:
    """Each array as it is, with its components on a plain axis unless `to_pyvista` gave their `bases`."""
    names, sides = {name for _, name in series.names}, np.ptp(series.read(0, [POINTS])[0], 0)
    for (place, name), (width, labels, dtype) in headers.items():
        if dtype.kind == "U":
            if place != "global" and width == 1:
                yield _Field(name, place, [name], {}, False, with_notes({}, auxiliary=True))
        elif width == 1:
            yield _Field(name, place, [name], {})
        elif labels and math.prod(bases.get(name, {}).values()) == width:
            yield _Field(name, place, [name], bases[name])
        elif suffixes_of(labels):
            yield _Field(name, place, [name], {f"{name}_component": width}, labels=labels)
        else:
            is_flat = place != "global" and sides[2] <= _FLAT * sides.max()
            order = known_order(name, (width,), names, dtype.kind in "fi" and width in (3, 2 * is_flat))
            yield _Field(name, place, [name], {f"component_{width}": width}, order=order)


def _dataset(
    series: Series, fields: list[_Field], position: _Field, labels: dict[str, xr.Variable], notes: VtkNotes
) -> xr.Dataset:
    fields = sorted(fields, key=lambda field: _PLACES.index(field.place))
    if not any((field.name, field.place) == (position.name, position.place) for field in fields):
        fields.append(position)
    dims = [dim for field in fields for dim in field.sizes]
    coords: dict[Any, xr.Variable] = {axis: ids for axis, ids in labels.items() if ids.size}
    if "time" in coords and coords["time"].dtype.kind != "f":
        del coords["time"]
    coords |= {
        name: xr.Variable(dim, values) for name, (dim, values) in notes.labels.items() if dim in [*dims, []]
    }
    for name in coords.keys() & notes.attrs_of.keys():
        coords[name].attrs = notes.attrs_of[name]
    coords |= {dim: xr.Variable(dim, list(x.labels)) for x in fields if x.labels for dim in x.sizes}
    coords |= base_coords(dims)
    wishes = [(field.name, "_mesh" if field is position else f"_{field.place}") for field in fields]
    variables: dict[str, xr.Variable] = {}
    for name, field in zip(distinct_names(wishes, [*labels, *coords, *dims]), fields, strict=True):
        variable = _variable(series, field, labels)
        is_text = variable.dtype.kind == "U"
        (coords if is_text or name in notes.coordinates else variables)[name] = variable
    pieces = series.pieces(0, [])
    if pieces[0].block and fields[0].place == "element" and "block" not in variables | coords:
        blocks = np.array([piece.name for piece in pieces])[series.joint.blocks(pieces)]
        coords["block"] = xr.Variable("element", blocks, with_notes({}, auxiliary=True))
    return xr.Dataset(variables, coords, notes.attrs)


def _variable(series: Series, field: _Field, labels: dict[str, xr.Variable]) -> xr.Variable:
    outer = [axis for axis in ("time" if field.has_time else "", field.place) if axis in labels]
    sizes = {axis: labels[axis].size for axis in outer} | field.sizes
    dtype = field.dtype or np.result_type(*[series.headers[field.place, name].dtype for name in field.arrays])
    shape = [size for dim, size in sizes.items() if dim != "time"]
    variable = stepwise_variable(partial(_read_step, series, field, shape), sizes, dtype, field.attrs)
    variable.encoding[KNOWN_ORDER] = field.order
    return variable


def _read_step(series: Series, field: _Field, shape: list[int], step: int) -> NDArray[Any]:
    arrays = series.read(step, [(field.place, name) for name in field.arrays])
    return np.hstack([x if field.columns is None else x[:, field.columns] for x in arrays]).reshape(shape)
