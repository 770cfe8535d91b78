"""A mesh in a NetCDF file or a Zarr store: a group of its own, beside the fields."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import ELEMENT_TYPES, Block, Mesh, NodeSet, SideSet, Topology, as_indices
from ...axes import Labels
from ...types import Vec
from .._xarray import as_dataset, read_fields
from ._encode import Contents, Format, encode
from ._on_mesh import part_with

MESH_GROUP = "neml2_mesh"


def with_mesh(contents: Contents, dataset: xr.Dataset, mesh: Mesh, file_format: Format) -> Contents:
    """The contents of a Dataset, and the part of the mesh that it lies on."""
    if MESH_GROUP in map(str.lower, [*contents.variables, *map(str, contents.sizes)]):
        raise ValueError(
            f"the name {MESH_GROUP!r} is that of the mesh in a file. Rename the field or the axis."
        )
    part, nodes, has_node = part_with(mesh, dataset)
    if nodes is not None and has_node is not None:
        part = _with_all_nodes(part, as_indices(nodes), mesh)
    return contents._replace(groups={MESH_GROUP: encode(_as_dataset(part), file_format)})


def _with_all_nodes(part: Mesh, nodes: NDArray[Any], whole: Mesh) -> Mesh:
    """Nodal fields are saved as they are, so their nodes stay, though no element has them."""
    topology = part._topology
    blocks = tuple(block._replace(connectivity=nodes[block.connectivity]) for block in topology.blocks)
    topology = dataclasses.replace(
        topology, node_ids=whole._topology.node_ids, blocks=blocks, node_sets=whole._topology.node_sets
    )
    return Mesh._of(topology, whole.position, whole._axis)


def _as_dataset(mesh: Mesh) -> xr.Dataset:
    """Blocks and sets lie end to end, since a variable for each of thousands would slow every opening."""
    topology = mesh._topology
    blocks, node_sets, side_sets = topology.blocks, topology.node_sets, topology.side_sets
    dataset = as_dataset({"position": mesh.position}, "physical")
    dataset = dataset.assign_coords(
        element=("element", topology.element_ids.values, topology.element_ids.attrs)
    )
    dataset["connectivity"] = "block_entry", _end_to_end([block.connectivity for block in blocks])
    dataset["set_nodes"] = "node_set_entry", _end_to_end([group.nodes for group in node_sets])
    dataset["set_elements"] = "side_set_entry", _end_to_end([group.elements for group in side_sets])
    dataset["set_sides"] = "side_set_entry", _end_to_end([group.sides for group in side_sets])
    description = {
        "dimension": topology.dimension,
        "axis": mesh._axis,
        "blocks": [
            _entry(block, block.connectivity)
            | {"type": block.type and block.type.name, "exodus": block.spelling}
            for block in blocks
        ],
        "node_sets": [_entry(group, group.nodes) for group in node_sets],
        "side_sets": [_entry(group, group.sides) for group in side_sets],
    }
    return dataset.assign_attrs(mesh=json.dumps(description))


def _end_to_end(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, np.int32), *[array.ravel() for array in arrays]])


def _entry(group: Block | NodeSet | SideSet, members: NDArray[Any]) -> dict[str, Any]:
    return {"id": int(group.id), "name": group.name, "shape": members.shape}


def mesh_from_dataset(dataset: xr.Dataset) -> Mesh:
    description = json.loads(dataset.attrs["mesh"])

    def groups(kind: str, *names: str) -> list[tuple[Any, ...]]:
        """The entry of each block or set, and its part of these variables."""
        entries = description[kind]
        ends = np.cumsum([np.prod(entry["shape"]) for entry in entries], dtype=int)
        parts = [np.split(as_indices(dataset[name].values), ends) for name in names]
        return [
            (entry, *[part[at].reshape(entry["shape"]) for part in parts]) for at, entry in enumerate(entries)
        ]

    position = read_fields(dataset[["position"]], None, take=True)["position"]
    if not isinstance(position, Vec) or description["axis"] not in (None, "x", "y"):
        raise ValueError("its positions or its axis of revolution are not those of a mesh")
    topology = Topology(
        description["dimension"],
        position._labels["node"],
        Labels(dataset["element"].values, dataset["element"].attrs),
        tuple(_block(*group) for group in groups("blocks", "connectivity")),
        tuple(NodeSet(x["id"], x["name"], nodes) for x, nodes in groups("node_sets", "set_nodes")),
        tuple(
            SideSet(x["id"], x["name"], *rest)
            for x, *rest in groups("side_sets", "set_elements", "set_sides")
        ),
    )
    return Mesh._of(topology, position, description["axis"])


def _block(entry: dict[str, Any], rows: NDArray[Any]) -> Block:
    kind = entry["type"] and ELEMENT_TYPES.get(entry["type"])
    if entry["type"] and (kind is None or len(kind.nodes) != rows.shape[1]):
        raise ValueError(f"this release has no type {entry['type']!r} of {rows.shape[1]} nodes")
    return Block(entry["id"], entry["name"], kind, rows, entry["exodus"])
