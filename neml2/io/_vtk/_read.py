"""Reads a VTK result as a lazy Dataset, with cell data on `element` and point data on `node`."""

import itertools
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
from ..._mesh import ELEMENT_TYPES, Block, PointRule, Topology, as_indices, is_plane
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
from ...axes import Labels
from .._errors import explained
from .._gather import KNOWN_ORDER, known_order, order_by_names, suffixes_of
from ._index import HDF, Source, Steps, child_block, kind_of, steps_in
from ._notes import VTK_NOTES, VtkNotes
from ._piece import GRID_NOTES, NOTES, POINTS, Name, time_of, times_in
from ._series import Header, Series

_SUFFIXES = (".pvd", ".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtu")
_PLACES = ("element", "node", "global")  # if arrays share a name, the earlier place keeps it
_FLAT = 1e-12  # relative to the mesh's size
# Further VTK cell types that match our elements: polygons, pixels, voxels, and from 68 Lagrange cells.
_ALSO = {2: "point1", 4: "bar2", 7: "tri3 quad4", 8: "quad4", 11: "hex8", 68: "bar2 bar3"}
_ALSO |= {69: "tri3 tri6 tri7", 70: "quad4 quad9", 71: "tet4 tet10", 72: "hex8 hex27", 73: "wedge6 wedge18"}
# Our element type for each VTK cell type and number of points.
_NAMES = {(x.vtk_cell, x.vtk_nodes): x.name for x in ELEMENT_TYPES.values() if x.vtk_nodes == len(x.nodes)}
_NAMES |= {(cell, len(ELEMENT_TYPES[x].nodes)): x for cell, names in _ALSO.items() for x in names.split()}
_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6]}  # the order of nodes of pixels and voxels


class _Field(NamedTuple):
    """A field made of VTK arrays side by side, whose columns fill the axes in `sizes`."""

    name: str
    place: str
    arrays: list[str]
    sizes: dict[str, int]
    has_time: bool = True
    attrs: Any = None
    dtype: Any = None
    columns: list[int] | None = None  # the column for each component, if they need reordering
    labels: tuple[str, ...] = ()  # the names of the components, if they have a plain axis
    order: str | None = None  # the order of unnamed components, if the program that wrote them is known


def recognises(path: Path, head: bytes) -> bool:
    """A file truncated within its first line is recognised by its suffix, so that it gets a clear error."""
    return kind_of(head) is not None or (0 < len(head) < 256 and path.suffix.lower() in _SUFFIXES)


def read(path: Path, blocks: str | Collection[str] | None = None, ends_only: bool = True) -> xr.Dataset:
    import_extra("pyvista", f"Reading {path}", "vtk")
    return _read(Series(path, _steps(path), [blocks] if isinstance(blocks, str) else blocks, ends_only))


def read_grid(title: Path, grid: Any) -> xr.Dataset:
    """Like `read`, for a PyVista data set or multiblock in memory."""
    if not (sources := list(_leaves(Source(title, grid=grid)))):
        raise ValueError(f"{title} has no blocks.")
    return _read(Series(title, (None, [sources]), None, True))


def _leaves(source: Source) -> Iterator[Source]:
    if not (grid := source.grid).IsA("vtkMultiBlockDataSet"):
        yield source
        return
    for number in range(grid.GetNumberOfBlocks()):
        if (child := grid.GetBlock(number)) is not None:
            block = child_block(source.block, grid.GetMetaData(number).Get(grid.NAME()))
            yield from _leaves(source._replace(grid=child, block=block))


def _steps(path: Path) -> Steps:
    times, steps = steps_in(path, lambda source: None if source.kind == HDF else time_of(source))
    own = [times_in(source) for sources in steps for source in sources if source.kind == HDF]
    if times or steps[1:] or steps[0][1:] or not any(own):
        return times, steps
    order = sorted(range(len(own[0])), key=own[0].__getitem__)
    return sorted(own[0]), [[steps[0][0]._replace(step=step)] for step in order]


def _read(series: Series) -> xr.Dataset:
    labels, label_arrays = _labels(series)
    with explained(f"{series.path} has a damaged array {VTK_NOTES!r} or {GRID_NOTES[1]!r}"):
        notes, steps = VtkNotes(0, {}, {}, {}, [], {}, {}), len(series.steps)
        notes = VtkNotes.parse(series.read(0, [NOTES])[0].item()) if NOTES in series.headers else notes
        grid_notes = (
            json.loads(series.read(0, [GRID_NOTES])[0].item()) if GRID_NOTES in series.headers else {}
        )
        if steps != notes.steps:  # our files have been put into another series
            notes.labels.pop("time", None)
        series.moves |= notes.moves and steps > 1
        arrays = _without(series.headers, [POINTS, NOTES, *label_arrays])
        saved = list(_saved_fields(notes, arrays, steps))
        others = _without(arrays, [(field.place, name) for field in saved for name in field.arrays])
        foreign = list(_foreign_fields(series, others, grid_notes.get("bases", {})))

    position = _Field("position", "node", [POINTS[1]], {"vec": 3}, series.moves, notes.position_attrs)
    dataset = _dataset(series, saved + foreign, position, labels, notes)
    plain = [dim for field in foreign for dim in field.sizes if not component_axis(dim)]
    dataset = write_roles(dataset, dict.fromkeys(plain, "sub"))
    dataset.set_close(series.close)
    if saved and not foreign:
        dataset.attrs[FORMAT_ATTR] = FORMAT_VERSION
    with warning_if_damaged(series.path):
        nodes = _variable(series, position._replace(dtype=np.float64), labels)
        times = {dim: dataset.variables[dim] for dim in nodes.dims[:-2] if dim in dataset.variables}
        blocks = tuple(_blocks(series, notes.rules or {}))
        dimension = max([series.dimension, *[block.type.shape.dimension for block in blocks if block.type]])
        node_ids, element_ids = Labels(labels["node"].values), Labels(labels["element"].values)
        topology = Topology(dimension, node_ids, element_ids, blocks)
        # PyVista's filters keep the axis of revolution, even those that move the mesh out of its plane.
        axis = grid_notes.get("axis")
        if axis in ("x", "y") and not is_plane(torch.tensor(series.read(0, [POINTS])[0])):
            axis = None
        add_topology(dataset, topology, xr.Dataset({"position": nodes}, times)["position"], axis)
    return dataset


def _without(headers: dict[Name, Header], names: list[Name]) -> dict[Name, Header]:
    taken = set(names)
    return {name: header for name, header in headers.items() if name not in taken}


def _labels(series: Series) -> tuple[dict[str, xr.Variable], list[Name]]:
    """The labels of time, elements and nodes, and the arrays that supplied them. Default ids count from 1."""
    labels, times, used = {}, series.times, []
    if (name := series.pieces(0, [])[0].time_array()) and name in series.headers:
        times = times or (None if series.steps[1:] else series.read(0, [name])[0][0].tolist())
        used += [name] if times and name[1] == "TimeValue" else []
    if times or series.steps[1:]:  # integers stand for steps without times, and `_dataset` drops them
        labels["time"] = xr.Variable("time", np.array(times, float) if times else range(len(series.steps)))
    for axis in ("element", "node"):
        ids = series.joint.numbers(axis)
        if (header := series.headers.get((axis, axis))) and header.width == 1 and header.dtype.kind != "f":
            given = series.read(0, [(axis, axis)])[0][:, 0]
            if len(np.unique(given)) == len(given):
                ids = given.copy()
                used.append((axis, axis))
        labels[axis] = xr.Variable(axis, ids)
    return labels, used


def _saved_fields(notes: VtkNotes, present: dict[Name, Header], steps: int) -> Iterator[_Field]:
    """The fields that `save` wrote, if their arrays still match the notes."""
    for name, entry in notes.fields.items():
        place, arrays, sizes = entry["place"], entry["arrays"], entry["sizes"]
        headers = [present[place, array] for array in arrays if (place, array) in present]
        if 0 < len(headers) == len(arrays) and sum(x.width for x in headers) == math.prod(sizes.values()):
            order = order_by_names(headers[0].components)
            columns = order and [order.columns.index(x) for x in components_of(order.kind)]
            dtype = bool if entry["is_bool"] and headers[0].dtype.kind != "f" else None
            has_time = entry["has_time"] or steps != notes.steps  # as when our files form another series
            yield _Field(name, place, arrays, sizes, has_time, notes.attrs_of[name], dtype, columns)


def _foreign_fields(series: Series, headers: dict[Name, Header], bases: dict[str, Any]) -> Iterator[_Field]:
    """A field for each other array. Its components get a plain axis, unless `to_pyvista` gave `bases`."""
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
    coords |= {name: xr.Variable(dim, x) for name, (dim, x) in notes.labels.items() if dim in [*dims, []]}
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


def _blocks(series: Series, rules: dict[str, Any]) -> Iterator[Block]:
    """A block for each sequence of cells that have the same type and lie in the same block of the file."""
    pieces = series.pieces(0, [])
    cells, kinds = series.joint.cells(pieces), series.joint.kinds(pieces)
    bounds = [*np.flatnonzero(np.diff(kinds, prepend=-1)).tolist(), len(kinds)]
    runs = [divmod(int(kinds[start]) % 2**40, 256) for start in bounds[:-1]]
    types = [ELEMENT_TYPES.get(_NAMES.get((cell, width), "")) for width, cell in runs]
    given = [pieces[kinds[start] >> 40].name for start in bounds[:-1]]
    wishes = [name or (kind.name if kind else "") for name, kind in zip(given, types, strict=True)]
    names = iter(distinct_names([(wish, "") for wish in wishes if wish], []))
    for at, (start, stop) in enumerate(itertools.pairwise(bounds)):
        (width, cell), kind = runs[at], types[at]
        rows = cells.points[cells.offsets[start] : cells.offsets[stop]].reshape(stop - start, width)
        rows = as_indices(rows[:, _ORDERS[cell]] if kind and cell in _ORDERS else rows)
        spelling, rule = "" if kind else f"VTK cell {cell}", PointRule.of(kind and rules.get(kind.name))
        yield Block(at + 1, wishes[at] and next(names), kind, rows, spelling, rule)
