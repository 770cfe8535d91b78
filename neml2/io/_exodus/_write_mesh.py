"""A mesh as the variables of an Exodus II file."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, SideSet
from ..._xarray import distinct_names
from ...axes import AxisError, show_label
from ._elements import exodus_name, exodus_order

_LONGEST_NAME = 255
LINE_BYTES = 80


def mesh_tables(mesh: MeshParts) -> dict[str, xr.Variable]:
    """The mesh's variables. Empty ones are left out, as Exodus requires."""
    topology, position = mesh.topology, _position(mesh)
    axes = "xyz"[: topology.dimension]
    variables = {f"coord{axis}": xr.Variable("num_nodes", position[:, at]) for at, axis in enumerate(axes)}
    variables["coor_names"] = name_table("num_dim", list(axes))
    variables["node_num_map"] = xr.Variable("num_nodes", _ids(mesh, "node"))
    variables["elem_num_map"] = xr.Variable("num_elem", _ids(mesh, "element"))
    variables |= _listing("eb", "num_el_blk", topology.blocks, [x.connectivity for x in topology.blocks])
    variables |= _listing("ns", "num_node_sets", topology.node_sets, [x.nodes for x in topology.node_sets])
    variables |= _listing("ss", "num_side_sets", topology.side_sets, [x.sides for x in topology.side_sets])
    for number, block in enumerate(topology.blocks, 1):
        variables[f"connect{number}"] = _connectivity(number, block, topology.dimension)
    for number, node_set in enumerate(topology.node_sets, 1):
        variables[f"node_ns{number}"] = xr.Variable(f"num_nod_ns{number}", node_set.nodes + 1)
    for number, side_set in enumerate(topology.side_sets, 1):
        variables[f"elem_ss{number}"] = xr.Variable(f"num_side_ss{number}", side_set.elements + 1)
        variables[f"side_ss{number}"] = xr.Variable(f"num_side_ss{number}", side_set.sides)
    if axis := (mesh.axis_of_revolution or "").upper().encode():  # as MOOSE records it
        lines = [b"coord_type = RZ", b"rz_coord_axis = " + axis]
        lines = [b"coord_type = OTHER"] if axis == b"OTHER" else lines
        variables["info_records"] = xr.Variable(("num_info", "len_line"), _characters(lines, LINE_BYTES + 1))
    return {name: variable for name, variable in variables.items() if variable.size}


def name_table(dim: str, names: Sequence[str]) -> xr.Variable:
    for name in names:
        if not name.isprintable() or name != name.strip() or len(name.encode()) > _LONGEST_NAME:
            raise ValueError(
                f"Exodus cannot hold the name {name!r}. Choose a printable one of at most {_LONGEST_NAME} "
                "bytes, with no spaces at its ends."
            )
    return xr.Variable((dim, "len_name"), _characters([name.encode() for name in names], _LONGEST_NAME + 1))


def _characters(rows: Sequence[bytes], width: int) -> NDArray[Any]:
    return np.array(rows, f"S{width}").view("S1").reshape(len(rows), width)


def _position(mesh: MeshParts) -> NDArray[np.float64]:
    remedy = "Save the undeformed mesh with its displacement as a field, or write .pvd."
    if (axis := mesh.position.dims[0]) != "node":
        raise AxisError(f"Exodus holds one position per node, but this mesh moves along {axis!r}. {remedy}")
    position, dimension = np.asarray(mesh.position.to_numpy(), np.float64), mesh.topology.dimension
    if position[:, dimension:].any():
        raise ValueError(
            f"Exodus cannot hold a {dimension}-D mesh that has left its {dimension} axes. {remedy}"
        )
    return position


def _ids(mesh: MeshParts, axis: str) -> NDArray[Any]:
    ids = mesh.topology.ids(axis).values
    unfit = ids[(ids < 1) | (ids >= 2**63)] if ids.dtype.kind in "iu" else ids
    if len(unfit):
        raise ValueError(
            f"ids in Exodus are integers from 1, but the mesh has the {axis} {show_label(unfit[0])}. "
            "Build it with other ids, or write .vtu or .nc."
        )
    return ids.astype(np.int64)


def _listing(
    prefix: str, dim: str, groups: Sequence[Block | NodeSet | SideSet], members: Sequence[NDArray[Any]]
) -> dict[str, xr.Variable]:
    """The ids, status and names of blocks or sets. Repeats, which a surface may have, are made unique."""
    ids = np.array([group.id for group in groups], np.int64)
    repeats = np.delete(np.arange(len(ids)), np.unique(ids, return_index=True)[1])
    ids[repeats] = ids.max(initial=0) + 1 + np.arange(len(repeats))
    names = iter(distinct_names([(group.name, "") for group in groups if group.name], []))
    return {
        f"{prefix}_prop1": xr.Variable(dim, ids, {"name": "ID"}),
        f"{prefix}_status": xr.Variable(dim, np.array([len(rows) > 0 for rows in members], np.int32)),
        f"{prefix}_names": name_table(dim, [group.name and next(names) for group in groups]),
    }


def _connectivity(number: int, block: Block, dimension: int) -> xr.Variable:
    rows, spelling = block.connectivity + 1, block.spelling
    if block.type is not None:
        order, spelling = exodus_order(block.type), spelling or exodus_name(block.type, dimension)
        rows = rows if order == sorted(order) else rows.take(np.argsort(order), 1)
    elif len(rows) and not rows.size:
        raise ValueError(
            f"block {block.name or block.id!r} has elements of type {spelling!r}, whose nodes were not read. "
            "Select the elements of the other blocks, or write .nc."
        )
    attrs = {"elem_type": spelling} | ({"neml2_rule": json.dumps(block.rule)} if block.rule else {})
    return xr.Variable((f"num_el_in_blk{number}", f"num_nod_per_el{number}"), rows, attrs)
