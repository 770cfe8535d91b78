"""Fields at points."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import SAME, as_array
from .._engines import fill_unless, take
from ._geometry import Geometry
from ._reference import shape_functions
from ._search import Places, locate, newton_step
from ._table import Table, V
from ._topology import Indices
from ._transfer import covered, warn_of_unknown


def probe(table: Table[V], fill_value: Any) -> V:
    """The field at the points that are the table's other operand, in each state of the mesh."""
    mesh, is_allowed = table.mesh, None
    if (elements := covered(table)) is not None:
        is_allowed = np.zeros(len(mesh._topology.element_ids), bool)
        is_allowed[elements] = True
    states = mesh._position._data.reshape(-1, *mesh._position.shape[-2:])
    state_of = np.arange(len(states)).reshape(mesh._position.shape[:-2])
    shape = np.broadcast_shapes(state_of.shape, table.others[0].shape[:-1])
    points = table.others[0].to(states.device, torch.float64).expand(*shape, 3).reshape(-1, 3)
    # Each point takes a weighted sum of rows: one element's, or those of its nodes.
    widths = [len(block.type.nodes) for block in mesh._topology.blocks if block.type and table.axis == "node"]
    rows = torch.zeros(len(points), max(widths, default=1), dtype=torch.int64, device=states.device)
    weights, holders = (points[:, :1] * states[:0].sum()).new_zeros(rows.shape), np.full(len(points), -1)
    for state, position in enumerate(states):
        which = np.flatnonzero(np.broadcast_to(state_of, shape) == state)
        places = locate(mesh, position, as_array(points)[which], is_allowed)
        holders[which] = places.elements
        if table.axis == "node":
            _interpolate(mesh, position, points, which, places, rows, weights)
    if table.axis == "element":
        rows[:, 0], weights[:, 0] = rows.new_tensor(holders.clip(0)), 1
    is_inside = holders >= 0
    mesh._measures(holders[is_inside])  # which refuses degenerate elements
    if not is_inside.all():
        warn_of_unknown(mesh._topology, elements, "hold no point")
        if fill_value is None:
            raise _outside(as_array(points), is_inside, elements)
    data = table.in_mesh_order()
    columns = zip(
        rows.T.reshape(rows.shape[1], *shape), weights.T.reshape(rows.shape[1], *shape, 1), strict=True
    )
    terms = (take(data, [row]) * weight for row, weight in columns)
    result = table.result(SAME, sum(terms, next(terms)))
    keep = table.in_layout_order(torch.from_numpy(is_inside).reshape(shape))
    return result if is_inside.all() else fill_unless("probe", result, keep, fill_value)


def _interpolate(
    mesh: Geometry,
    position: Tensor,
    points: Tensor,
    which: Indices,
    places: Places,
    rows: Tensor,
    weights: Tensor,
) -> None:
    """Fill in the nodes and the weights of the points that have a place."""
    order = np.argsort(places.elements)[np.count_nonzero(places.elements < 0) :]
    for batch in mesh._batches(places.elements[order]):
        kind, here = batch.kind, order[batch.places]
        found = points.new_tensor(places.coordinates[here, : kind.shape.dimension])
        # A last step, which is nil, gives the coordinates their derivatives by the points and the nodes.
        step = newton_step(
            shape_functions(kind, found), position[batch.nodes.T].double(), points[which[here]]
        )
        weights[which[here], : len(kind.nodes)] = shape_functions(kind, found + (step - step.detach()))[:, 0]
        rows[which[here]] = batch.nodes[0, :, None]  # so that no other node's NaN meets the spare weights
        rows[which[here], : len(kind.nodes)] = batch.nodes.T


def _outside(points: NDArray[Any], is_inside: NDArray[np.bool_], elements: Indices | None) -> ValueError:
    place = ", ".join([f"{coordinate:g}" for coordinate in points[is_inside.argmin()]])
    region = "the mesh" if elements is None else "the elements that the field covers"
    return ValueError(
        f"the point ({place}) is outside {region}, as are {np.count_nonzero(~is_inside):,} of "
        f"{len(points):,} in all. Give fill_value, such as math.nan, to stand for the field there."
    )
