"""Preparing a Dataset for Exodus or VTK, which both hold steps of numbers on elements and nodes."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import AXES, MeshParts
from ..._xarray import (
    check_distinct_dims,
    component_axis,
    file_unit_attrs,
    known_positions,
    part_with,
    read_roles,
    rows_in,
)
from ...axes import AxisError, show_label
from .._format import Output


class OnMesh(NamedTuple):
    """A Dataset with its elements and nodes in the mesh's order, and its components in their type's."""

    dataset: xr.Dataset
    mesh: MeshParts
    nodes: NDArray[np.intp] | None  # the positions in the mesh of the Dataset's nodes; None if it has all
    times: NDArray[np.float64] | None  # 0, 1, 2... if the axis has no labels; None if there is no axis

    @property
    def position_attrs(self) -> dict[str, Any]:
        position = self.mesh.position
        return {**position.attrs, **file_unit_attrs(position._unit)}

    @property
    def instant(self) -> float | None:
        """The scalar coordinate `time`, if the fields have one that is a finite number."""
        time = self.dataset.coords.get("time")
        is_number = time is not None and time.ndim == 0 and time.dtype.kind in "iuf"
        return float(time) if time is not None and is_number and np.isfinite(time) else None


def on_mesh(output: Output, file_format: str) -> OnMesh:
    """Sort the fields into the mesh's order and drop unused nodes. Raises if neither format can hold them."""
    dataset, mesh = output.dataset, output.mesh
    assert mesh is not None
    _check_fields(dataset, file_format)
    part, nodes = part_with(mesh, dataset, spare_nodes=False), rows_in(mesh, dataset, "node")
    if "node" in dataset.dims and len(part.topology.node_ids) < len(ids := mesh.topology.node_ids.values):
        ids = ids if nodes is None else ids[nodes]
        dataset = dataset.isel(node=np.isin(ids, part.topology.node_ids.values))
    for axis in AXES:
        if dataset.sizes.get(axis) == 0:
            raise AxisError(f"the fields have no {axis} of the mesh that would be saved. Select some.")
        if (positions := rows_in(part, dataset, axis)) is not None:
            positions, order, counts = np.unique(positions, return_index=True, return_counts=True)
            if counts.max() > 1:
                raise AxisError(
                    f"the fields have {axis} {show_label(dataset[axis].values[order[counts.argmax()]])} more "
                    f"than once, and {file_format} has one place for it. Use drop_duplicates({axis!r})."
                )
            dataset = _in_order(dataset, axis, order)
    for dim, base in [(dim, base) for dim in dataset.dims if (base := component_axis(dim))]:
        if sorted(components := known_positions(dataset, dim)) != list(range(base.size)):
            raise AxisError(f"axis {dim!r} needs each of {' '.join(base.labels)} once. Select all, or one.")
        dataset = _in_order(dataset, dim, np.argsort(components))
    return OnMesh(dataset, part, rows_in(part, dataset, "node"), _times(dataset, file_format))


def place_of(variable: xr.Variable) -> str:
    return next((axis for axis in AXES if axis in variable.dims), "global")


def is_result(dataset: xr.Dataset, name: Hashable) -> bool:
    """Whether a variable is a numeric field, or a numeric auxiliary coordinate of elements or nodes."""
    variable = dataset.variables[name]
    is_field = name in dataset.data_vars or (name not in dataset.dims and place_of(variable) != "global")
    return is_field and variable.dtype.kind in "biufc"


def _in_order(dataset: xr.Dataset, dim: Hashable, order: NDArray[np.intp]) -> xr.Dataset:
    return dataset.isel({dim: order}) if (np.diff(order) < 0).any() else dataset


def _check_fields(dataset: xr.Dataset, file_format: str) -> None:
    roles = read_roles(dataset)
    for name, variable in dataset.variables.items():
        if not isinstance(name, str):
            raise TypeError(f"the name {name!r} cannot go in a file, as it is not a string. Rename it.")
        check_distinct_dims(variable.dims, f"variable {name!r}")
        if not is_result(dataset, name):
            continue
        problem = f"{file_format} cannot hold the field {name!r}, which"
        if variable.dtype.kind == "c":
            raise TypeError(f"{problem} is complex. Keep its real and imaginary parts as two fields.")
        if set(AXES) <= set(variable.dims):
            raise AxisError(f"{problem} is on both elements and nodes. Leave it out, or write .nc.")
        for dim in variable.dims:
            if dim not in ("time", *AXES) and roles[dim] in ("k", "batch"):
                raise AxisError(
                    f"{problem} has the {roles[dim]} axis {dim!r}. Select one entry of it, rename it 'time', "
                    f"or write a variable for each entry with retag({{{dim!r}: 'sub'}})."
                )


def _times(dataset: xr.Dataset, file_format: str) -> NDArray[Any] | None:
    is_used = any("time" in dataset.variables[name].dims for name in dataset.data_vars)
    if not (is_used or dataset.sizes.get("time")):  # a file with a mesh alone has an empty axis
        return None
    labels = dataset["time"].values  # xarray gives an axis without labels its positions
    is_finite = labels.dtype.kind in "iuf" and np.isfinite(labels).all()
    if is_finite and (times := labels.astype(np.float64)).tolist() == labels.tolist():
        return times
    raise AxisError(
        f"the times in {file_format} are finite floats, but axis 'time' has other labels, of dtype "
        f"{labels.dtype}. Give it numbers with assign_coords(time=...), or write .nc."
    )
