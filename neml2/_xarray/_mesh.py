"""The mesh that a Dataset has or knows, and the part of it on which the fields lie."""

import functools
from collections.abc import Hashable

import numpy as np
import xarray as xr

from .._mesh import (
    AXES,
    Mesh,
    MeshParts,
)
from ..axes import MESH, XYZ, AxisError
from ..types.verbs import WEIGHTS_ATTR
from ._convention import (
    mesh_variables,
    read_notes,
)
from ._read_mesh import read_mesh, rows_in, with_link
from ._units import XarrayT, without_stale_units


def without_mesh(dataset: xr.Dataset) -> xr.Dataset:
    names = list(mesh_variables(dataset).values())
    return dataset.drop_vars(names) if names else dataset


def without_lost_mesh(obj: XarrayT) -> XarrayT:
    """For an object with only some of its mesh's variables. Its elements still say that they need weights."""
    parts = mesh_variables(obj)
    numbers = obj[parts["element_numbers"]] if "element_numbers" in parts else xr.DataArray()
    obj = obj.drop_vars(parts.values()) if parts else obj
    for dim in numbers.dims if WEIGHTS_ATTR in numbers.attrs else ():
        if dim in obj.coords and MESH not in obj[dim].encoding:
            obj = obj.assign_coords({dim: obj[dim].assign_attrs({WEIGHTS_ATTR: "volume"}).variable})
    return obj


def split_mesh(dataset: xr.Dataset) -> tuple[xr.Dataset, Mesh | None]:
    """The fields of a user's Dataset, and its mesh."""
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
    """The mesh that a Dataset's axes know, if its fields still lie on it."""
    links = [dataset.variables[axis].encoding.get(MESH) for axis in AXES if axis in dataset.indexes]
    mesh: Mesh | None = next((link.mesh for link in links if link), None)
    return mesh if mesh is not None and lies_on(MeshParts.of(mesh), dataset) else None


def mesh_dimension(dataset: xr.Dataset) -> int | None:
    name = mesh_variables(dataset).get("connectivity")
    return (
        None
        if name is None
        else read_notes(dataset.variables[name].attrs).get("topology", {}).get("dimension")
    )


def state_dims(dataset: xr.Dataset) -> set[Hashable]:
    """The axes along which the mesh's nodes move."""
    parts = mesh_variables(dataset)
    return {dim for x in XYZ if x in parts for dim in dataset[parts[x]].dims} - {*AXES}


def part_with(mesh: MeshParts, dataset: xr.Dataset, spare_nodes: bool = True) -> MeshParts:
    """The mesh at a Dataset's state, with only its elements.

    With `spare_nodes`, all nodes stay if the Dataset has one that those elements lack.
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
    """Whether a mesh has a Dataset's ids, and its times."""
    try:
        for axis in AXES:
            rows_in(mesh, dataset, axis)
        mesh.position.sel({x: dataset[x].values for x in mesh.states if x in dataset.coords})
    except AxisError:
        return False
    return True
