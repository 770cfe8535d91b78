"""A mesh as coordinates of a Dataset, which xarray selects and saves along with the fields.

Nodes and elements refer to each other by their numbers, which are their positions in the whole mesh. Two
coordinates hold those numbers, so the mesh stays right however xarray selects, sorts or relabels.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._mesh import (
    AXES,
    Block,
    MeshParts,
    NodeSet,
    SideSet,
    Topology,
    as_indices,
)
from .._units import units_differ
from ..axes import XYZ
from ..types.verbs import WEIGHTS_ATTR
from ._convention import (
    distinct_names,
    with_notes,
    with_renamed_axes,
)
from ._to_xarray import as_dataset

SETS = ("set_nodes", "set_elements", "set_sides")
_LONG_NAMES = {
    "connectivity": "numbers of each element's nodes, padded with -1",
    "element_numbers": "position of each element in the mesh, from 0",
    "node_numbers": "position of each node in the mesh, from 0",
    "set_nodes": "numbers of the nodes in the node sets",
    "set_elements": "numbers of the elements in the side sets",
    "set_sides": "sides in the side sets, as Exodus numbers them",
}


def add_mesh(dataset: xr.Dataset, mesh: MeshParts) -> None:
    position = as_dataset({"position": mesh.position}, "physical")["position"].compute()
    add_topology(dataset, mesh.topology, position, mesh.axis_of_revolution)


def add_topology(
    dataset: xr.Dataset, topology: Topology, position: xr.DataArray, axis: str | None = None
) -> None:
    """Add a mesh to a Dataset, in place. `position` has `vec` last, and may be lazy.

    The mesh shares each axis, such as `node` or `time`, unless the Dataset has other entries there.
    """
    ids = {dim: xr.Variable(dim, topology.ids(dim).values, topology.ids(dim).attrs) for dim in AXES}
    states = {x: position[x].variable for x in position.coords if x not in ("node", "vec")}
    sizes = {**position.sizes, "element": len(topology.element_ids)}
    del sizes["vec"]
    arrays, coords = _arrays(topology, position, axis), ids | states
    own = [x for x in {**sizes, **coords} if not _is_shared(dataset, x, sizes.get(x), coords.get(x))]
    own += [*arrays, *{dim: None for x in arrays.values() for dim in x.dims if dim not in sizes}]
    taken = [*dataset.variables, *dataset.dims, *sizes]
    names = dict(zip(own, distinct_names([(f"mesh_{x}", "") for x in own], taken), strict=True))
    arrays["x"].attrs = with_notes(
        arrays["x"].attrs, states={names.get(x, x): x for x in {**sizes, **states}}
    )
    added = {}
    for name, variable in (coords | arrays).items():
        if name in names or name not in dataset.variables:
            attrs = with_renamed_axes(variable.attrs, names)
            attrs = with_notes(attrs, mesh=name, auxiliary=False) if name in names else attrs
            attrs = attrs | ({"long_name": _LONG_NAMES[str(name)]} if name in _LONG_NAMES else {})
            added[names.get(name, name)] = variable = variable.to_base_variable()
            variable.dims, variable.attrs = tuple(names.get(dim, dim) for dim in variable.dims), attrs
    dataset.coords.update(added)


def _is_shared(dataset: xr.Dataset, name: Hashable, size: int | None, labels: xr.Variable | None) -> bool:
    theirs = dataset.variables.get(name)
    if theirs is None or labels is None:
        return size is not None and dataset.sizes.get(name, size if theirs is None else None) == size
    return bool(theirs.equals(labels)) and not units_differ(theirs.attrs, labels.attrs)  # type: ignore[no-untyped-call]


def _arrays(topology: Topology, position: xr.DataArray, axis: str | None) -> dict[Hashable, xr.Variable]:
    """Sets lie end to end, since a variable for each of thousands would slow every opening."""
    blocks, node_sets, side_sets = topology.blocks, topology.node_sets, topology.side_sets
    nodes, elements = (as_indices(np.arange(len(topology.ids(dim)))) for dim in ("node", "element"))
    rows = np.full((len(elements), max([1, *[x.connectivity.shape[1] for x in blocks]])), -1, nodes.dtype)
    for block, start in zip(blocks, topology.starts, strict=False):
        rows[start : start + len(block.connectivity), : block.connectivity.shape[1]] = block.connectivity
    description = {
        "dimension": topology.dimension,
        "axis": axis,
        "nodes": len(nodes),
        "blocks": [
            _entry(x, x.connectivity)
            | {"type": x.type and x.type.name, "exodus": x.spelling}
            | ({"rule": x.rule} if x.rule else {})
            for x in blocks
        ],
        "node_sets": [_entry(group, group.nodes) for group in node_sets],
        "side_sets": [_entry(group, group.sides) for group in side_sets],
    }
    arrays: dict[Hashable, xr.Variable] = {
        "connectivity": xr.Variable(("element", "corner"), rows, with_notes({}, topology=description)),
        "element_numbers": xr.Variable("element", elements, {WEIGHTS_ATTR: "volume"}),
        "node_numbers": xr.Variable("node", nodes),
    }
    arrays |= {label: position.variable[..., at] for at, label in enumerate(XYZ)}
    members = [x.nodes for x in node_sets], [x.elements for x in side_sets], [x.sides for x in side_sets]
    for name, parts in zip(SETS, members, strict=True):
        if sum(map(len, parts)):
            arrays[name] = xr.Variable(
                f"{'node' if name == 'set_nodes' else 'side'}_entry", np.concatenate(parts)
            )
    return arrays


def _entry(group: Block | NodeSet | SideSet, members: NDArray[Any]) -> dict[str, Any]:
    return {"id": int(group.id), "name": group.name, "shape": members.shape}
