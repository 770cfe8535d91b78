"""Reads XDMF results as a lazy Dataset, with cell data on `element` and node data on `node`."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import ELEMENT_TYPES, Block, NodeSet, Topology, as_indices
from ..._xarray import (
    add_topology,
    base_coords,
    distinct_names,
    stepwise_variable,
    warning_if_damaged,
    write_roles,
)
from ...axes import Labels
from .._errors import FileFormatError, explained
from .._gather import KNOWN_ORDER, known_order, named_apart
from ._grids import PLACES, Grid, Item, grids_in

_START = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(?>\s+|<!--.*?-->|<[?!][^>]*>)*+<Xdmf\b")

_Steps = dict[float | None, tuple[Grid, Item]]
# For each cell type: its code in a mixed topology, our name, and XDMF's.
_CELLS = re.findall(
    r"(\d+) (\w+) ([\w ]+)",
    """1 point1 polyvertex, 2 bar2 polyline, 4 tri3 triangle, 5 quad4 quadrilateral, 6 tet4 tetrahedron,
    7 pyramid5 pyramid, 8 wedge6 wedge, 9 hex8 hexahedron, 34 bar3 edge_3, 35 quad9 quadrilateral_9 quad_9,
    36 tri6 triangle_6 tri_6, 37 quad8 quadrilateral_8 quad_8, 38 tet10 tetrahedron_10 tet_10,
    39 pyramid13 pyramid_13, 40 wedge15 wedge_15, 41 wedge18 wedge_18, 48 hex20 hexahedron_20 hex_20,
    50 hex27 hexahedron_27 hex_27""",
)
_TYPES = {word: ELEMENT_TYPES[ours] for _, ours, words in _CELLS for word in words.split()}
_MIXED = {int(code): words.split()[0] for code, _, words in _CELLS}


def recognises(path: Path, head: bytes) -> bool:
    return bool(_START.match(head) or (head and path.suffix.lower() in (".xdmf", ".xmf")))


def read(path: Path, grids: str | Sequence[str] | None = None) -> xr.Dataset:
    """Reads the mesh and its tags now, and the arrays of each step when they are needed."""
    found = grids_in(path, [grids] if isinstance(grids, str) else grids)
    main = next((grid for grid in found if grid.time is not None), found[0])
    times = sorted({grid.time for grid in found if grid.time is not None})
    with explained(f"{path} is damaged"):
        blocks, position = _blocks(main), _position(main.geometry)
        counts = {"element": sum(len(x.connectivity) for x in blocks), "node": len(position)}
        series: dict[tuple[str, str, bool], _Steps] = {}
        sets: list[NodeSet] = []
        for grid in found:
            if grid.time is None and not grid.topology.equals(main.topology):
                grid = _place_tags(path, grid, main, blocks, sets)
            if grid.time is None or not grid.arrays or grid.geometry.shape != main.geometry.shape:
                _require_mesh(path, grid, main)  # other steps are checked when they are read
            for name, axis, item in grid.arrays:
                if grid.time in (steps := series.setdefault((name, axis, grid.time is None), {})):
                    raise FileFormatError(f"{path} has {name!r} twice at the time {grid.time}. Remove one.")
                steps[grid.time] = grid, item

    coords = {axis: xr.Variable(axis, np.arange(1, count + 1)) for axis, count in counts.items()}
    coords |= {"time": xr.Variable("time", times)} if times else {}
    is_plane, names = not np.ptp(position[:, 2]), {name for name, _, _ in series}
    fields = []
    for axis in PLACES.values():
        for name, steps in [(key[0], steps) for key, steps in series.items() if key[1] == axis]:
            variable = _variable(path, main, name, steps, times, axis, counts[axis])
            _, last = [*steps.values()][-1]
            may_be_vector = _may_be_vector(last, is_plane)
            variable.encoding[KNOWN_ORDER] = known_order(name, last.shape[1:], names, may_be_vector)
            fields.append((name, f"_{axis}", variable))
    plain = {str(dim) for _, _, x in fields for dim in x.dims if dim not in coords}
    fields.append(("position", "_mesh", nodes := xr.Variable(("node", "vec"), position)))
    dataset = xr.Dataset(named_apart(fields, [*coords, *plain]), coords | base_coords(["vec"]))
    dataset = write_roles(dataset, dict.fromkeys(plain, "sub"))
    with warning_if_damaged(path):
        ids = Labels(coords["node"].values), Labels(coords["element"].values)
        is_solid = position[:, 2].any() or any(x.type and x.type.shape.dimension > 2 for x in blocks)
        topology = Topology(3 if is_solid else 2, *ids, tuple(blocks), tuple(sets))
        add_topology(dataset, topology, xr.DataArray(nodes.copy()))
    return dataset


def _position(geometry: Item) -> NDArray[np.float64]:
    if geometry.shape[1:] not in ((), (width := len(geometry.kind or "xyz"),)):
        raise ValueError(f"its geometry {geometry.kind.upper()} has the shape {geometry.shape}")
    return np.pad(geometry.read().astype(np.float64).reshape(-1, width), [(0, 0), (0, 3 - width)])


def _require_mesh(path: Path, grid: Grid, main: Grid) -> None:
    if not (grid.geometry.equals(main.geometry) and grid.topology.equals(main.topology)):
        raise _mesh_error(path, grid, main)


def _mesh_error(path: Path, grid: Grid, main: Grid) -> FileFormatError:
    ours, theirs = (repr(x.name) + ("" if x.time is None else f" at the time {x.time}") for x in (main, grid))
    return FileFormatError(
        f"{path} has another mesh in grid {theirs} than in {ours}. Name the grids of one mesh with grids=, "
        "or write each mesh to a file of its own, and read those with along= and preprocess=."
    )


def _place_tags(path: Path, grid: Grid, main: Grid, blocks: list[Block], sets: list[NodeSet]) -> Grid:
    """Spread tags on some cells over all cells. Tags on facets, edges or vertices are added to `sets`."""
    (ours, *more), (theirs, *others) = blocks, _blocks(grid)
    rows, arrays = theirs.connectivity, []
    if more or others or not grid.arrays or not ours.type or not theirs.type:
        raise _mesh_error(path, grid, main)
    for name, axis, item in grid.arrays:
        tags = item.read().ravel()
        if axis != "element" or len(tags) != len(rows):
            raise _mesh_error(path, grid, main)
        if theirs.type.shape.dimension < ours.type.shape.dimension and not (tags % 1).any():
            for tag in np.unique(tags):
                nodes = as_indices(np.unique(rows[tags == tag]))
                sets.append(NodeSet(len(sets) + 1, f"{name}_{int(tag)}", nodes))
        elif theirs.type == ours.type and (at := _find_cells(rows, ours.connectivity)) is not None:
            values = np.full(len(ours.connectivity), np.nan)
            values[at] = tags
            arrays.append((name, axis, Item(item.kind, values.shape, values.dtype, values)))
        else:
            raise _mesh_error(path, grid, main)
    return grid._replace(topology=main.topology, arrays=arrays)


def _variable(
    path: Path, main: Grid, name: str, steps: _Steps, times: list[float], axis: str, count: int
) -> xr.Variable:
    """The array is NaN at the times at which only other arrays were written."""
    shapes = {item.shape for _, item in steps.values()}
    if len(shapes) > 1 or min(shapes)[0] != count:
        raise FileFormatError(
            f"{path} has {count:,} {axis}s, but {name!r} has the shapes {sorted(shapes)}. It needs a row for "
            f"each {axis}, of one width at all times. Name the file's other grids with grids=."
        )
    width, entries = math.prod(min(shapes)[1:]), [steps.get(x) for x in ([None] if None in steps else times)]
    sizes = {axis: count} | ({f"component_{width}": width} if width > 1 else {})
    dtype = np.result_type(*{x[1].dtype if x else np.float32 for x in entries})
    read_step = partial(_read_step, path, main._replace(arrays=[]), entries, tuple(sizes.values()))
    return stepwise_variable(read_step, ({} if None in steps else {"time": len(times)}) | sizes, dtype)


def _read_step(
    path: Path, main: Grid, entries: list[tuple[Grid, Item] | None], shape: tuple[int, ...], step: int
) -> NDArray[Any]:
    if (entry := entries[step]) is None:
        return np.full(shape, np.nan)
    _require_mesh(path, entry[0], main)
    return entry[1].read().reshape(shape)


def _may_be_vector(item: Item, is_plane: bool) -> bool:
    """The declared kind is not enough: FEniCSx pads what it stores, and meshio guesses from the shape."""
    if item.kind == "vector" and item.shape[1:] == (3,):
        return not (is_plane and item.read()[:, 2].any())  # in a plane, a third number may be a shear
    return item.kind == "vector" and is_plane and item.shape[1:] == (2,)


def _blocks(grid: Grid) -> list[Block]:
    """A block for each sequence of cells of one type. XDMF has VTK's order of nodes, as we do."""
    numbers, word = grid.topology.read(), grid.topology.kind
    if numbers.dtype.kind not in "iu":
        raise ValueError(f"the cells of grid {grid.name!r} are not integers")
    if word == "mixed":
        runs = list(_mixed_cells(numbers.ravel()))
    else:
        width = len(_TYPES[word].nodes) if word in _TYPES else numbers.shape[-1]
        stated = int(grid.counts.get("NodesPerElement", width))
        if numbers.shape[1:] not in ((), (stated,)) or stated != width:
            raise ValueError(f"grid {grid.name!r} has {numbers.shape} nodes for a {word} of {stated}")
        runs = [(word, numbers.reshape(-1, width))]
    count = sum(len(rows) for _, rows in runs)
    if (stated := int(grid.counts.get("NumberOfElements", count))) != count:
        raise ValueError(f"grid {grid.name!r} declares {stated:,} cells, but has {count:,}")
    names = distinct_names([(_TYPES[word].name if word in _TYPES else word, "") for word, _ in runs])
    return [
        Block(at + 1, names[at], _TYPES.get(word), as_indices(rows), "" if word in _TYPES else word)
        for at, (word, rows) in enumerate(runs)
    ]


def _mixed_cells(numbers: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """A cell is stored as its code and its nodes. A polyvertex or polyline has a count between the two."""
    cells, at, listed = list[tuple[str, int]](), 0, numbers.tolist()
    while at < len(listed):
        word = _MIXED.get(code := listed[at], "")
        width, at = len(_TYPES[word].nodes) if word else 0, at + 1 + (code < 3)
        if not word or at + width > len(listed) or (code < 3 and listed[at - 1] != width):
            raise ValueError(f"cell {len(cells) + 1:,} is cut short, or we lack its type {code}")
        cells.append((word, at))
        at += width
    for word, run in itertools.groupby(cells, lambda cell: cell[0]):
        yield word, numbers[np.add.outer([at for _, at in run], np.arange(len(_TYPES[word].nodes)))]


def _find_cells(rows: NDArray[Any], among: NDArray[Any]) -> NDArray[Any] | None:
    """The row of `among` with the same nodes as each cell, in any order. None unless each has its own."""
    codes = np.unique(np.sort(np.concatenate([among, rows])), axis=0, return_inverse=True)[1].ravel()
    places = np.full(len(codes), -1)
    places[codes[: len(among)]] = np.arange(len(among))
    found = places[codes[len(among) :]]
    return found if found.min() >= 0 and len(np.unique(found)) == len(found) else None
