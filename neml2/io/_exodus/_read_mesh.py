"""The mesh of an Exodus II file."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, SideSet, Topology, as_indices
from ..._xarray import user_attrs
from ...axes import Labels, warn
from ...types import Vec
from .._files import require_memory
from .._netcdf import stored
from ._elements import exodus_order, from_exodus
from ._file import block_sizes, fill_value, read_coordinates, read_ids, read_lines, size_of

_MOST_SETS = 10**6
_CONNECTIVITY = re.compile(r"(connect|facconn)\d+")
_READ_WHOLE = re.compile(r"(connect|node_ns|elem_ss|side_ss)\d+|(eb|ns|ss)_(names|prop1)|info_records")
# MOOSE lists its settings, those left at their defaults too, and may leave stray bytes after a value.
_SYSTEMS = re.compile(r"""(?im)^coord_type *= *['"]?((?:(?:XYZ|RZ|RSPHERICAL) *)+)""")
_ABOUT_X = re.compile(r"""(?im)^rz_coord_axis *= *['"]?X""")
_ABOUT_ANY_LINE = re.compile(r"""(?m)^rz_coord_origins *= *['"(xyz,)= ]*[-+.\d]""")


def mesh_in(path: Path, file: Any, attrs: Mapping[str, Any]) -> MeshParts | None:
    """None if the file has no nodes, or does not say which of them its elements have."""
    is_connected = any(map(_CONNECTIVITY.fullmatch, file.variables)) or not size_of(file, "num_elem")
    if not size_of(file, "num_nodes") or not is_connected:
        return None
    tables = [file[name] for name in filter(_READ_WHOLE.fullmatch, file.variables)]
    require_memory(path, sum(math.prod(table.shape) * table.dtype.itemsize for table in tables), "its mesh")
    element_ids = Labels(read_ids(file, "elem_num_map", sum(block_sizes(file))))
    node_ids = Labels(read_ids(file, "node_num_map", size_of(file, "num_nodes")))
    dimension, position = size_of(file, "num_dim"), _position(file)
    blocks = [_block(file, *group, dimension) for group in _groups(file, "eb", "num_el_blk")]
    node_sets = [
        NodeSet(id, name, _positions(file, f"node_ns{number}"))
        for number, id, name in _groups(file, "ns", "num_node_sets")
    ]
    side_sets = [_side_set(file, *group) for group in _groups(file, "ss", "num_side_sets")]
    axis = _axis_of_revolution(path, "\n".join(read_lines(file, "info_records")), position)
    topology = Topology(dimension, node_ids, element_ids, tuple(blocks), tuple(node_sets), tuple(side_sets))
    nodes = Vec(torch.from_numpy(position), dims="node", attrs=user_attrs(attrs))
    return MeshParts(topology, nodes, axis)


def _position(file: Any) -> NDArray[Any]:
    """In double precision, as the mesh's geometry is."""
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
    if count > _MOST_SETS:
        raise ValueError(f"its {dim} is {count:,}; the limit is {_MOST_SETS:,}")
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
    return Block(id, name, kind, rows if order == sorted(order) else rows.take(order, 1), spelling)


def _side_set(file: Any, number: int, id: int, name: str) -> SideSet:
    elements, sides = _positions(file, f"elem_ss{number}"), _positions(file, f"side_ss{number}") + 1
    if elements.shape != sides.shape:
        raise ValueError(f"side set {name or id!r} has {len(elements):,} elements, but {len(sides):,} sides")
    return SideSet(id, name, elements, sides)


def _positions(file: Any, name: str) -> NDArray[Any]:
    """A table of numbers that count from 1, counted from 0. An empty one is absent."""
    numbers = stored(file, name)[:] if name in file.variables else np.zeros(0, np.int32)
    positions: NDArray[Any] = numbers if numbers.dtype == np.int32 else as_indices(numbers)
    positions -= 1
    return positions


def _axis_of_revolution(path: Path, records: str, position: NDArray[Any]) -> Literal["x", "y"] | None:
    settings = [set(words.upper().split()) for words in _SYSTEMS.findall(records)]
    systems = {system for words in settings if words != {"XYZ"} for system in words}
    if systems == {"RZ"} and not _ABOUT_ANY_LINE.search(records) and not position[:, 2].any():
        return "x" if _ABOUT_X.search(records) else "y"
    if systems:
        warn(
            f"{path} has coord_type = {' '.join(sorted(systems))}, but a mesh can only revolve as a whole, "
            "about x or y. Its volumes and means are those of a Cartesian mesh, and not the solver's."
        )
    return None
