"""Components in a cylindrical frame."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import SAME, wrong_types
from .._kernels.basics import cross, direction, length
from ..types import R2, SR2, WR2, Scalar, Value, Vec, r2_from_sr2, r2_from_wr2
from ._geometry import Geometry
from ._inputs import as_direction, as_point
from ._locations import at_own_nodes, at_points, evaluate, values_at
from ._matching import axis_of
from ._means import element_means
from ._rows import FieldRows
from ._topology import POINTS

_COMPONENTS = {Vec: "r t z", SR2: "rr tt zz tz rz rt", WR2: "zt rz tr", R2: "rr rt rz tr tt tz zr zt zz"}


def cylindrical(mesh: Geometry, value: Any, axis: Any, origin: Any) -> dict[str, Value]:
    axis_of("cylindrical", value)
    names = next((names.split() for cls, names in _COMPONENTS.items() if isinstance(value, cls)), None)
    if names is None:
        raise wrong_types("cylindrical", ["a Vec", "an SR2", "a WR2", "an R2"], [value])
    if isinstance(value, SR2 | WR2):
        value = r2_from_sr2(value) if isinstance(value, SR2) else r2_from_wr2(value)
    table = FieldRows("cylindrical", mesh, value)
    places = _places(table)
    frame = _frame(places - as_point(origin, "origin").to(places), as_direction(axis, "axis").to(places))
    along = [(table.axis, value._labels.get(table.axis))]
    along += [(table.inner, table.inner_labels)] if table.inner else []
    components = {}
    for name in names:
        first, *second = [frame["rtz".index(letter)] for letter in name]
        weights = (first[..., :, None] * second[0][..., None, :]).flatten(-2) if second else first
        is_needless = (weights == 0) & table.data.isnan()  # so that a NaN in zz does not spoil rr
        data = (torch.where(is_needless, 0, table.data) * weights).sum(-1, keepdim=True)
        data = data.unflatten(-2, (-1, table.width)) if table.inner else data
        components[name] = table.result(SAME, data, along, base=(Scalar, (), ()))
    return components


def _places(table: FieldRows[Any]) -> Tensor:
    """The position for each row of the field: a node, an integration point or a centroid."""
    mesh, rows = table.mesh, table.rows
    if table.axis == "node":
        return mesh._position._data[..., slice(None) if rows is None else rows, :].double()
    ascending, places = (None, slice(None)) if rows is None else np.unique(rows, return_inverse=True)
    nodes = FieldRows("cylindrical", mesh, mesh._position)
    if table.inner is None:
        return element_means(nodes, ascending)[..., places, :]
    locations = (at_points if table.inner == POINTS else at_own_nodes)(mesh, ascending)
    points = evaluate(nodes, locations._replace(size=table.width), 3, values_at)
    return points[..., places, :, :].flatten(-3, -2)


def _frame(offsets: Tensor, axial: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The radial, tangential and axial directions. On the axis, r is the x, y or z most normal to it."""
    across = torch.eye(3).to(axial) - axial[:, None] * axial
    radial = offsets @ across
    is_on_axis = (length(radial) <= 1e-12 * length(offsets))[..., None]
    radial = direction(torch.where(is_on_axis, across[axial.abs().argmin()], radial))
    return radial, cross(axial.expand_as(radial), radial), axial.expand_as(radial)
