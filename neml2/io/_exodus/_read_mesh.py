"""The mesh of an Exodus II file."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, PointRule, Revolution, SideSet, Topology, as_indices, is_plane
from ..._xarray import add_mesh, user_attrs
from ...axes import Labels, warn
from ...types import Vec
from ...types.verbs import WEIGHTS_ATTR
from .._netcdf import stored
from ._elements import exodus_order, from_exodus
from ._file import fill_value, read_coordinates, read_ids, read_lines, size_of

DAMAGED_SETS = "damaged_sets"  # a key in `encoding`, by which a parallel run drops such a set in all pieces
_CONNECTIVITY = re.compile(r"(connect|facconn)\d+")
# MOOSE lists its settings, those left at their defaults too, and may leave stray bytes after a value.
_SYSTEMS = re.compile(r"""(?im)^coord_type *= *['"]?((?:(?:XYZ|RZ|RSPHERICAL|OTHER) *)+)""")
_ABOUT_X = re.compile(r"""(?im)^rz_coord_axis *= *['"]?X""")
_ABOUT_ANY_LINE = re.compile(r"""(?m)^rz_coord_origins *= *['"(xyz,)= ]*[-+.\d]""")


def add_mesh_of(path: Path, file: Any, dataset: xr.Dataset, given: Mapping[str, Any], attrs: Any) -> None:
    """Add the file's mesh to a Dataset, unless it has no nodes or no connectivity. `given` has the ids."""
    is_connected = any(map(_CONNECTIVITY.fullmatch, file.variables)) or not size_of(file, "num_elem")
    if not size_of(file, "num_nodes") or not is_connected:
        return
    attrs_of_elements = dataset.variables["element"].attrs if "element" in dataset.variables else {}
    attrs_of_elements[WEIGHTS_ATTR] = "volume"  # which stays if the mesh turns out to be damaged
    nodes = Labels(given["node"].values)
    elements = Labels(given["element"].values if "element" in given else np.zeros(0, int))
    dimension, position = size_of(file, "num_dim"), torch.from_numpy(_position(file))
    blocks = [_block(file, *group, dimension) for group in _groups(file, "eb", "num_el_blk")]
    sets: dict[str, list[Any]] = {"node": [], "side": []}
    for kind, prefix, count in [("node", "ns", len(nodes)), ("side", "ss", len(elements))]:
        for number, id, name in _groups(file, prefix, f"num_{kind}_sets"):
            if group := _set(file, kind, number, id, name, count):
                sets[kind].append(group)
            else:
                warn(f"{kind} set {name or id!r} of {path} is left out: its members are not all in the mesh.")
                dataset.encoding.setdefault(DAMAGED_SETS, []).append((kind, id))
    axis = _axis_of_revolution("\n".join(read_lines(file, "info_records")), position)
    topology = Topology(dimension, nodes, elements, tuple(blocks), tuple(sets["node"]), tuple(sets["side"]))
    del attrs_of_elements[WEIGHTS_ATTR]
    add_mesh(dataset, MeshParts(topology, Vec(position, dims="node", attrs=user_attrs(attrs)), axis))


def _position(file: Any) -> NDArray[Any]:
    """The nodes' positions in 3-D, in double precision like all mesh geometry."""
    position, count = np.zeros((size_of(file, "num_nodes"), 3)), 0
    for count, values in enumerate(read_coordinates(file), 1):
        if (values == fill_value(values)).any():
            raise ValueError("the positions of some nodes were never written")
        position[:, count - 1] = values
    if not 0 < count == (dimension := size_of(file, "num_dim")):
        raise ValueError(f"its nodes have {count} coordinates in {dimension} dimensions")
    return position


def _groups(file: Any, prefix: str, dim: str) -> Iterator[tuple[int, int, str]]:
    """The number in the file, the id and the name of each block or set."""
    count = size_of(file, dim)
    ids, names = read_ids(file, f"{prefix}_prop1", count), read_lines(file, f"{prefix}_names", count)
    return zip(range(1, count + 1), ids.tolist(), names, strict=True)


def _block(file: Any, number: int, id: int, name: str, dimension: int) -> Block:
    count, variable = size_of(file, f"num_el_in_blk{number}"), f"connect{number}"
    table = file.variables.get(variable, file.variables.get(f"facconn{number}"))
    if table is None and count:
        raise ValueError(f"block {name or id!r} has no connectivity")
    spelling = str(getattr(table, "elem_type", "")).strip()
    if table is None or table.ndim == 1:  # polygons and polyhedra, whose elements differ in length
        return Block(id, name, None, np.zeros((count, 0), np.int32), spelling)
    if len(rows := _positions(file, variable)) != count:
        raise ValueError(f"block {name or id!r} has {count:,} elements, but {len(rows):,} rows of nodes")
    kind = from_exodus(spelling, rows.shape[1], dimension)
    order = exodus_order(kind) if kind else []
    rule = PointRule.of(json.loads(getattr(table, "neml2_rule", "null")))
    return Block(id, name, kind, rows if order == sorted(order) else rows.take(order, 1), spelling, rule)


def _set(file: Any, kind: str, number: int, id: int, name: str, count: int) -> NodeSet | SideSet | None:
    """Read a node set or a side set. Returns None if it is damaged."""
    dim, *tables = ["num_nod_ns", "node_ns"] if kind == "node" else ["num_side_ss", "elem_ss", "side_ss"]
    members, *sides = columns = [_positions(file, f"{table}{number}") for table in tables]
    shapes = {(size_of(file, f"{dim}{number}"),), *[column.shape for column in columns]}
    if len(shapes) > 1 or ((members < 0) | (members >= count)).any():
        return None
    return SideSet(id, name, members, sides[0] + 1) if sides else NodeSet(id, name, members)


def _positions(file: Any, name: str) -> NDArray[Any]:
    """Read a table of positions that count from 1, and count them from 0. An absent table is empty."""
    numbers = stored(file, name)[:] if name in file.variables else np.zeros(0, np.int32)
    positions: NDArray[Any] = numbers if numbers.dtype == np.int32 else as_indices(numbers)
    positions -= 1
    return positions


def _axis_of_revolution(records: str, position: torch.Tensor) -> Revolution:
    settings = [set(words.upper().split()) for words in _SYSTEMS.findall(records)]
    systems = {system for words in settings if words != {"XYZ"} for system in words}
    if systems == {"RZ"} and not _ABOUT_ANY_LINE.search(records) and is_plane(position):
        return "x" if _ABOUT_X.search(records) else "y"
    return "other" if systems else None
