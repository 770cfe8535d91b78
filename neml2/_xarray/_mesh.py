"""A mesh as coordinates of a Dataset, which xarray selects and saves along with the fields.

Nodes and elements refer to each other by number, which is the position in the whole mesh. Two coordinates
hold those numbers, so the mesh stays correct however xarray selects, sorts or relabels.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._mesh import (
    AXES,
    ELEMENT_TYPES,
    Block,
    Mesh,
    MeshParts,
    NodeSet,
    PointRule,
    SideSet,
    Topology,
    as_indices,
)
from .._units import units_differ
from ..axes import MESH, XYZ, AxisError, Labels, MeshLink, warn
from ..types import Vec
from ..types.verbs import WEIGHTS_ATTR
from ._convention import (
    base_coords,
    distinct_names,
    mesh_variables,
    read_notes,
    with_notes,
    with_renamed_axes,
)
from ._from_xarray import ValueReader, field_variables, own_coordinates, user_attrs
from ._lazy import load_stepwise
from ._to_xarray import as_dataset
from ._units import XarrayT, without_stale_units

_SETS = {"set_nodes": "node_entry", "set_elements": "side_entry", "set_sides": "side_entry"}  # and their axes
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
    """Add a mesh to a Dataset, in place. `position` has the axis `vec` last, and may be lazy.

    The mesh uses the Dataset's axes, such as `node` or `time`. Where the labels differ it gets `mesh_node`.
    """
    ids = {dim: xr.Variable(dim, topology.ids(dim).values, topology.ids(dim).attrs) for dim in AXES}
    states = {x: position[x].variable for x in position.coords if x not in ("node", "vec")}
    sizes = {**position.sizes, "element": len(topology.element_ids)}
    del sizes["vec"]
    arrays, coords = _mesh_arrays(topology, position, axis), ids | states
    own = [x for x in {**sizes, **coords} if not _is_shared(dataset, x, sizes.get(x), coords.get(x))]
    own += [*arrays, *{dim: None for x in arrays.values() for dim in x.dims if dim not in sizes}]
    taken = [*dataset.variables, *dataset.dims, *sizes]
    names = dict(zip(own, distinct_names([(f"mesh_{x}", "") for x in own], taken), strict=True))
    original_names = {names.get(x, x): x for x in {**sizes, **states}}
    arrays["x"].attrs = with_notes(arrays["x"].attrs, states=original_names)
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


def _mesh_arrays(topology: Topology, position: xr.DataArray, axis: str | None) -> dict[Hashable, xr.Variable]:
    """The mesh's variables. Sets are concatenated, since thousands of variables would be slow to open."""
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
            _group_entry(x, x.connectivity)
            | {"type": x.type and x.type.name, "exodus": x.spelling}
            | ({"rule": x.rule} if x.rule else {})
            for x in blocks
        ],
        "node_sets": [_group_entry(group, group.nodes) for group in node_sets],
        "side_sets": [_group_entry(group, group.sides) for group in side_sets],
    }
    arrays: dict[Hashable, xr.Variable] = {
        "connectivity": xr.Variable(("element", "corner"), rows, with_notes({}, topology=description)),
        "element_numbers": xr.Variable("element", elements, {WEIGHTS_ATTR: "volume"}),
        "node_numbers": xr.Variable("node", nodes),
    }
    arrays |= {label: position.variable[..., at] for at, label in enumerate(XYZ)}
    members = [x.nodes for x in node_sets], [x.elements for x in side_sets], [x.sides for x in side_sets]
    for (name, dim), parts in zip(_SETS.items(), members, strict=True):
        if sum(map(len, parts)):
            arrays[name] = xr.Variable(dim, np.concatenate(parts))
    return arrays


def _group_entry(group: Block | NodeSet | SideSet, members: NDArray[Any]) -> dict[str, Any]:
    return {"id": int(group.id), "name": group.name, "shape": members.shape}


@contextlib.contextmanager
def warning_if_damaged(owner: object) -> Iterator[None]:
    """Turn an error in reading a mesh into a warning, since the fields are still right without it."""
    try:
        yield
    except Warning:
        raise
    except Exception as error:
        cause = str(error).partition(". ")[0].removesuffix(".")  # drop the remedy, which is for Mesh(...)
        warn(f"the mesh of {owner} cannot be read, so its fields come without one: {cause}.")


def read_mesh(dataset: xr.Dataset, owner: object = "the Dataset") -> Mesh | None:
    """The Dataset's mesh, or None if some of its variables are gone, as after a reduction over an axis."""
    parts = {part: dataset.variables[name] for part, name in mesh_variables(dataset).items()}
    needed = "connectivity", "element_numbers", "node_numbers", *XYZ
    if not all(part in parts and parts[part].ndim for part in needed):
        return None
    with warning_if_damaged(owner):
        mesh = _mesh_parts(dataset := with_link(dataset, None), parts)
        for axis in AXES:
            rows_in(mesh, dataset, axis)
        return mesh.mesh()
    return None


def _mesh_parts(dataset: xr.Dataset, parts: dict[str, xr.Variable]) -> MeshParts:
    if (parts["connectivity"].ndim, parts["element_numbers"].ndim, parts["node_numbers"].ndim) != (2, 1, 1):
        raise ValueError("it is a join of meshes with different elements")
    description = read_notes(parts["connectivity"].attrs)["topology"]
    [element], [node] = parts["element_numbers"].dims, parts["node_numbers"].dims
    elements, nodes = (as_indices(_integers(parts[f"{axis}_numbers"])) for axis in AXES)
    shapes = [block["shape"] for block in description["blocks"]]
    count = sum(length for length, _ in shapes)
    rows = _scattered(_integers(parts["connectivity"].transpose(element, ...)), elements, count)
    ids = [
        Labels(_scattered(dataset[dim].values, numbers, size), user_attrs(dataset[dim].attrs))
        for dim, numbers, size in [(node, nodes, description["nodes"]), (element, elements, count)]
    ]
    sets = [_integers(parts[name]) if name in parts else np.zeros(0, np.int32) for name in _SETS]
    by_block = zip(
        np.split(rows, np.cumsum([length for length, _ in shapes], dtype=int)), shapes, strict=False
    )
    topology = described_topology(description, ids, [x[:, :width] for x, (_, width) in by_block], sets)
    position = _position(dataset, parts, node)
    if not np.array_equal(nodes, np.arange(len(topology.node_ids))):
        nodes, firsts = np.unique(nodes, return_index=True)
        elements = np.intersect1d(elements, topology.elements_among(nodes))
        position = position.isel(node=firsts)
    if len(nodes) < len(topology.node_ids) or not np.bincount(elements, minlength=count).all():
        topology = topology.part(elements, nodes)[0]
    return MeshParts(topology, position, description["axis"])


def _integers(variable: xr.Variable) -> NDArray[Any]:
    """The values of an integer variable, which xarray turns into floats if it pads an axis with NaN."""
    values = variable.values
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise ValueError("some of its nodes or elements are missing")
    return values


def _scattered(values: NDArray[Any], numbers: NDArray[Any], count: int) -> NDArray[Any]:
    """Put the selected rows at their positions in the whole mesh. The other rows are zero."""
    if len(numbers) == count and np.array_equal(numbers, np.arange(count)):
        return values
    whole = np.zeros((count, *values.shape[1:]), values.dtype)
    whole[numbers] = values
    if not np.array_equal(whole[numbers], values):
        raise ValueError("it is a join of different meshes")
    return whole


def _position(dataset: xr.Dataset, parts: dict[str, xr.Variable], node: Hashable) -> Vec:
    columns: dict[Hashable, xr.Variable] = {label: parts[label] for label in XYZ}
    arrays = [xr.DataArray(column) for column in (columns | load_stepwise(columns)).values()]
    position = xr.concat(xr.broadcast(*arrays), "vec").variable
    position.attrs = parts["x"].attrs
    states = {**read_notes(position.attrs).get("states", {}), node: "node"}
    names = [name for name in (*states, *position.dims) if name in dataset.coords and name != node]
    labels = {
        x: dataset[x].variable.to_base_variable() for x in names if {*dataset[x].dims} <= {*position.dims}
    }
    for name, variable in labels.items():
        is_auxiliary = variable.ndim == 1 and name not in position.dims
        variable.attrs = with_notes(variable.attrs, mesh=None, of=None, auxiliary=is_auxiliary)
    array = xr.DataArray(position.transpose(..., node, "vec"), labels | base_coords(["vec"]))
    array = array.rename({x: own for x, own in states.items() if x != own and x in {*array.dims, *labels}})
    array.attrs = with_renamed_axes(array.attrs, states)
    value = ValueReader(array, None, own_coordinates(array)).value("position", array.variable, take=True)
    assert isinstance(value, Vec)
    return value


def described_topology(
    description: Any, ids: Sequence[Labels], rows: Sequence[NDArray[Any]], sets: Sequence[NDArray[Any]]
) -> Topology:
    """Build a topology from the node and element ids, each block's rows, and the three arrays of sets."""

    def groups(kind: str, *arrays: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
        entries = description[kind]
        ends = np.cumsum([0, *[entry["shape"][0] for entry in entries]])
        if any(len(array) != ends[-1] for array in arrays):
            raise ValueError(f"its {kind.replace('_', ' ')} are incomplete")
        for entry, start, end in zip(entries, ends, ends[1:], strict=False):
            yield entry["id"], entry["name"], *[as_indices(array[start:end]) for array in arrays]

    if description["axis"] not in (None, "x", "y", "other"):
        raise ValueError(f"its axis of revolution is {description['axis']!r}")
    blocks = tuple(map(_block, description["blocks"], rows))
    node_sets = tuple(NodeSet(*group) for group in groups("node_sets", sets[0]))
    side_sets = tuple(SideSet(*group) for group in groups("side_sets", *sets[1:]))
    return Topology(description["dimension"], ids[0], ids[1], blocks, node_sets, side_sets)


def _block(entry: dict[str, Any], rows: NDArray[Any]) -> Block:
    kind, rows = entry["type"] and ELEMENT_TYPES.get(entry["type"]), rows.reshape(entry["shape"])
    if entry["type"] and (kind is None or len(kind.nodes) != rows.shape[1]):
        raise ValueError(f"this release has no type {entry['type']!r} of {rows.shape[1]} nodes")
    rule = PointRule.of(entry.get("rule"))
    return Block(entry["id"], entry["name"], kind, as_indices(rows), entry["exodus"], rule)


def rows_in(mesh: MeshParts, dataset: xr.Dataset, axis: str) -> NDArray[Any] | None:
    """The mesh's position of each element or node of the fields. None if they have all in order, or none."""
    name = next((name for name, x in field_variables(dataset).items() if axis in x.dims), None)
    if name is None:
        return None
    labels = dataset.variables.get(axis)
    ids = None if labels is None else Labels(labels.values).on_mesh(labels.encoding.get(MESH))
    return mesh.rows(axis, dataset.sizes[axis], ids, f"field {name!r}")


def with_link(dataset: xr.Dataset, mesh: Mesh | Callable[[], Mesh | None] | None) -> xr.Dataset:
    """A copy whose axes `element` and `node` refer to a mesh, since a DataArray cannot hold its variables."""
    dataset, link = dataset.copy(), mesh and MeshLink(mesh)
    for axis in {*AXES} & {*dataset.coords}:
        encoding = {key: x for key, x in dataset.variables[axis].encoding.items() if key != MESH}
        dataset.variables[axis].encoding = encoding | ({MESH: link} if link else {})
    return dataset


def without_mesh(dataset: xr.Dataset) -> xr.Dataset:
    names = list(mesh_variables(dataset).values())
    return dataset.drop_vars(names) if names else dataset


def without_lost_mesh(obj: XarrayT) -> XarrayT:
    """Drop what is left of an incomplete mesh, but remember that a mean over elements needs weights."""
    parts = mesh_variables(obj)
    numbers = obj[parts["element_numbers"]] if "element_numbers" in parts else xr.DataArray()
    obj = obj.drop_vars(parts.values()) if parts else obj
    for dim in numbers.dims if WEIGHTS_ATTR in numbers.attrs else ():
        if dim in obj.coords and MESH not in obj[dim].encoding:
            obj = obj.assign_coords({dim: obj[dim].assign_attrs({WEIGHTS_ATTR: "volume"}).variable})
    return obj


def split_mesh(dataset: xr.Dataset) -> tuple[xr.Dataset, Mesh | None]:
    """Separate a user's Dataset into its fields and its mesh."""
    fields = without_stale_units(dataset)
    if (mesh := read_mesh(dataset) or linked_mesh(dataset)) is None:
        return without_lost_mesh(fields), None
    return with_link(without_mesh(fields), mesh), mesh


class LazyMesh:
    """Builds a Dataset's mesh when it is first needed."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self._variables = dataset[list(mesh_variables(dataset).values())]

    def __call__(self) -> Mesh | None:
        return self._mesh

    @functools.cached_property
    def _mesh(self) -> Mesh | None:
        return read_mesh(self._variables)


def linked_mesh(dataset: xr.Dataset) -> Mesh | None:
    """The mesh to which `with_link` made the axes refer, if the fields still lie on it."""
    links = [dataset.variables[axis].encoding.get(MESH) for axis in AXES if axis in dataset.indexes]
    mesh: Mesh | None = next((link.mesh for link in links if link), None)
    return mesh if mesh is not None and lies_on(MeshParts.of(mesh), dataset) else None


def mesh_dimension(dataset: xr.Dataset) -> int | None:
    name = mesh_variables(dataset).get("connectivity")
    notes = {} if name is None else read_notes(dataset.variables[name].attrs)
    return notes["topology"].get("dimension") if "topology" in notes else None


def state_dims(dataset: xr.Dataset) -> set[Hashable]:
    """The axes along which the mesh's nodes move."""
    parts = mesh_variables(dataset)
    return {dim for x in XYZ if x in parts for dim in dataset[parts[x]].dims} - {*AXES}


def part_with(mesh: MeshParts, dataset: xr.Dataset, spare_nodes: bool = True) -> MeshParts:
    """The part of a mesh that has a Dataset's elements, at the Dataset's time if the mesh moves.

    With `spare_nodes`, all nodes are kept if the Dataset has a node that those elements do not use.
    """
    if single := {x: dataset[x] for x in mesh.states if x in dataset.coords and x not in dataset.dims}:
        mesh = mesh.at(single)
    elements, nodes = (rows_in(mesh, dataset, axis) for axis in AXES)
    if elements is None or len(elements := np.unique(elements)) == len(mesh.topology.element_ids):
        return mesh
    kept = mesh.topology.nodes_in(elements)
    nodes = np.arange(dataset.sizes.get("node", 0)) if nodes is None else nodes
    needs_all = spare_nodes and not np.isin(nodes, kept).all()
    return mesh.part(elements, np.arange(len(mesh.topology.node_ids)) if needs_all else kept)


def lies_on(mesh: MeshParts, dataset: xr.Dataset) -> bool:
    """Whether a mesh has all of a Dataset's element ids, node ids and times."""
    try:
        for axis in AXES:
            rows_in(mesh, dataset, axis)
        mesh.position.sel({x: dataset[x].values for x in mesh.states if x in dataset.coords})
    except AxisError:
        return False
    return True
