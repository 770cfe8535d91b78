"""A mesh from the coordinates of a Dataset, however xarray has selected them."""

import contextlib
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
from ..axes import MESH, XYZ, Labels, MeshLink, warn
from ..types import Vec
from ._add_mesh import SETS
from ._convention import (
    base_coords,
    mesh_variables,
    read_notes,
    with_notes,
    with_renamed_axes,
)
from ._from_xarray import ValueReader, field_variables, own_coordinates, user_attrs
from ._stepwise import load_stepwise


@contextlib.contextmanager
def warning_if_damaged(owner: object) -> Iterator[None]:
    """For a block that reads a mesh, without which the fields are still right."""
    try:
        yield
    except Warning:
        raise
    except Exception as error:
        cause = str(error).partition(". ")[0].removesuffix(".")  # the remedies are for meshes built by hand
        warn(f"the mesh of {owner} cannot be read, so its fields come without one: {cause}.")


def read_mesh(dataset: xr.Dataset, owner: object = "the Dataset") -> Mesh | None:
    """None if xarray has dropped some of its variables, as it does when a whole axis goes."""
    names = mesh_variables(dataset)
    parts = {part: dataset.variables[name] for part, name in names.items()}
    if not all(
        x in parts and parts[x].ndim for x in ("connectivity", "element_numbers", "node_numbers", *XYZ)
    ):
        return None
    with warning_if_damaged(owner):
        mesh = _read(dataset := with_link(dataset, None), parts)
        for axis in AXES:
            rows_in(mesh, dataset, axis)
        return mesh.mesh()
    return None


def _read(dataset: xr.Dataset, parts: dict[str, xr.Variable]) -> MeshParts:
    if (parts["connectivity"].ndim, parts["element_numbers"].ndim, parts["node_numbers"].ndim) != (2, 1, 1):
        raise ValueError("it is a join of meshes with different elements")
    description = read_notes(parts["connectivity"].attrs)["topology"]
    [element], [node] = parts["element_numbers"].dims, parts["node_numbers"].dims
    elements, nodes = (as_indices(_integers(parts[f"{axis}_numbers"])) for axis in AXES)
    count = sum(block["shape"][0] for block in description["blocks"])
    rows = _in_whole(_integers(parts["connectivity"].transpose(element, ...)), elements, count)
    ids = [
        Labels(_in_whole(dataset[dim].values, numbers, size), user_attrs(dataset[dim].attrs))
        for dim, numbers, size in [(node, nodes, description["nodes"]), (element, elements, count)]
    ]
    sets = [_integers(parts[name]) if name in parts else np.zeros(0, np.int32) for name in SETS]
    ends = np.cumsum([block["shape"][0] for block in description["blocks"]], dtype=int)
    pairs = zip(description["blocks"], np.split(rows, ends), strict=False)
    topology = described_topology(description, ids, [x[:, : block["shape"][1]] for block, x in pairs], sets)
    position = _position(dataset, parts, node)
    if not np.array_equal(nodes, np.arange(len(topology.node_ids))):
        nodes, firsts = np.unique(nodes, return_index=True)
        elements, position = (
            np.intersect1d(elements, topology.elements_among(nodes)),
            position.isel(node=firsts),
        )
    if len(nodes) < len(topology.node_ids) or not np.bincount(elements, minlength=count).all():
        topology = topology.part(elements, nodes)[0]
    return MeshParts(topology, position, description["axis"])


def _integers(variable: xr.Variable) -> NDArray[Any]:
    """xarray makes floats of them when it pads an axis."""
    values = variable.values
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise ValueError("some of its nodes or elements are missing")
    return values


def _in_whole(values: NDArray[Any], numbers: NDArray[Any], count: int) -> NDArray[Any]:
    """The rows of a selection at their places in the whole mesh. The others are zero."""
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
    labels = {
        x: dataset.variables[x].to_base_variable() for x in (*states, *position.dims) if x in dataset.coords
    }
    labels = {name: x for name, x in labels.items() if name != node and {*x.dims} <= {*position.dims}}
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
    """From the ids of nodes and elements, each block's rows, and the three arrays of the sets."""

    def groups(kind: str, *arrays: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
        entries = description[kind]
        ends = np.cumsum([0, *[entry["shape"][0] for entry in entries]])
        if any(len(array) != ends[-1] for array in arrays):
            raise ValueError(f"its {kind.replace('_', ' ')} are incomplete")
        for entry, start, end in zip(entries, ends, ends[1:], strict=False):
            yield entry["id"], entry["name"], *[as_indices(array[start:end]) for array in arrays]

    if description["axis"] not in (None, "x", "y", "other"):
        raise ValueError(f"its axis of revolution is {description['axis']!r}")
    return Topology(
        description["dimension"],
        ids[0],
        ids[1],
        tuple(map(_block, description["blocks"], rows)),
        tuple(NodeSet(*group) for group in groups("node_sets", sets[0])),
        tuple(SideSet(*group) for group in groups("side_sets", *sets[1:])),
    )


def _block(entry: dict[str, Any], rows: NDArray[Any]) -> Block:
    kind, rows = entry["type"] and ELEMENT_TYPES.get(entry["type"]), rows.reshape(entry["shape"])
    if entry["type"] and (kind is None or len(kind.nodes) != rows.shape[1]):
        raise ValueError(f"this release has no type {entry['type']!r} of {rows.shape[1]} nodes")
    return Block(
        entry["id"], entry["name"], kind, as_indices(rows), entry["exodus"], PointRule.of(entry.get("rule"))
    )


def rows_in(mesh: MeshParts, dataset: xr.Dataset, axis: str) -> NDArray[Any] | None:
    """Where in the mesh the entries of the fields' axis lie. None for all of them in order, or for none."""
    name = next((name for name, x in field_variables(dataset).items() if axis in x.dims), None)
    if name is None:
        return None
    labels = dataset.variables.get(axis)
    ids = None if labels is None else Labels(labels.values).on_mesh(labels.encoding.get(MESH))
    return mesh.rows(axis, dataset.sizes[axis], ids, f"field {name!r}")


def with_link(dataset: xr.Dataset, mesh: Mesh | Callable[[], Mesh | None] | None) -> xr.Dataset:
    """A copy whose `element` and `node` know a mesh, as a value's do. A DataArray has no other way."""
    dataset, link = dataset.copy(), mesh and MeshLink(mesh)
    for axis in {*AXES} & {*dataset.coords}:
        encoding = {key: x for key, x in dataset.variables[axis].encoding.items() if key != MESH}
        dataset.variables[axis].encoding = encoding | ({MESH: link} if link else {})
    return dataset
