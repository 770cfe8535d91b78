"""Writing fields and their mesh to NetCDF. A Zarr store gets the same contents."""

from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import AXES, Block, MeshParts
from ..._xarray import add_mesh, distinct_names, mesh_variables, part_with, with_added, with_notes
from .._files import replacing, stream
from .._format import Output
from ._encode import FACE_NODES, Container, Contents, encode
from ._file import create_netcdf
from ._split import split_components


def write(path: Path, output: Output) -> None:
    with replacing(path) as temporary:
        contents = contents_of(output, "NetCDF-4")
        with create_netcdf(temporary, contents, output.compression) as transfers:
            stream(transfers, output.progress, path.name)


def contents_of(output: Output, container: Container) -> Contents:
    dataset = split_components(output.dataset) if output.split else output.dataset.copy()
    if output.mesh is not None:
        add_mesh(dataset, mesh := part_with(output.mesh, output.dataset))
        _add_ugrid(dataset, mesh)
    return encode(dataset, container, output.split)


def _add_ugrid(dataset: xr.Dataset, mesh: MeshParts) -> None:
    """Describe a fixed plane mesh by the UGRID convention, for xugrid, QGIS and VTK. We never read this."""
    blocks = [block for block in mesh.topology.blocks if len(block.connectivity)]
    if not blocks or mesh.states or not all(x.type and x.type.shape.dimension == 2 for x in blocks):
        return
    if (position := mesh.position.to_numpy())[:, 2].any():
        return
    parts = mesh_variables(dataset)
    [element], [node] = (dataset[parts[f"{axis}_numbers"]].dims for axis in AXES)
    wishes = [("mesh", "_topology"), ("mesh_face_nodes", ""), ("mesh_face_corner", "")]
    name, faces, corner = distinct_names(wishes, [*dataset.variables, *dataset.dims])
    for field in dataset.data_vars:
        variable = dataset.variables[field]
        if len(places := [x for dim, x in [(element, "face"), (node, "node")] if dim in variable.dims]) == 1:
            variable.attrs = with_added(variable.attrs, mesh=name, location=places[0])
    for axis in "xy":
        variable = dataset.variables[parts[axis]]
        variable.attrs = with_added(variable.attrs, standard_name=f"projection_{axis}_coordinate")
    rings = [_rings(block, position) for block in blocks]
    width = max(rows.shape[1] for rows in rings)
    rows = np.concatenate([np.pad(x, [(0, 0), (0, width - x.shape[1])], constant_values=-1) for x in rings])
    attrs = {"cf_role": FACE_NODES, "start_index": np.int32(0), "long_name": "nodes round each face"}
    dataset.coords[faces] = (element, corner), rows, with_notes(attrs, mesh="ugrid_faces")
    attrs = {
        "cf_role": "mesh_topology",
        "long_name": "topology of the mesh",
        "topology_dimension": np.int32(2),
        "node_coordinates": f"{parts['x']} {parts['y']}",
        "face_node_connectivity": faces,
        "face_dimension": element,
    }
    dataset[name] = (), np.int32(0), with_notes(attrs, mesh="ugrid")


def _rings(block: Block, position: NDArray[np.float64]) -> NDArray[np.signedinteger]:
    """The nodes around each element's boundary, anticlockwise."""
    assert block.type is not None
    ring = [x for side in block.type.shape.sides for x in block.type.nodes_on(side) if x != side[1]]
    rows = block.connectivity[:, ring]
    x, y = np.moveaxis(position[rows, :2] - position[rows[:, :1], :2], -1, 0)
    is_clockwise = (x * np.roll(y, -1, 1) - y * np.roll(x, -1, 1)).sum(1) < 0
    return np.where(is_clockwise[:, None], rows[:, ::-1], rows)
