"""Fields at points."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import BETWEEN, as_array
from .._engines import fill_unless, take
from ..axes import AxisError
from ._locations import weights_at
from ._reference import with_derivatives
from ._rows import FieldRows, V
from ._search import Places, locate
from ._topology import Indices
from ._transfer import warn_of_unknown


class Stencils:
    """For each point, the element that holds it, and the rows of a field whose weighted sum it takes."""

    def __init__(self, table: FieldRows[Any], points: Tensor) -> None:
        self.table, self.points, topology = table, points, table.mesh._topology
        shape = len(points), max(topology.most_nodes, 1) if table.axis == "node" else table.width
        self.holders = np.full(len(points), -1)
        self.rows = torch.zeros(shape, dtype=torch.int64, device=points.device)
        self.weights = points.new_zeros(shape)

    def add(self, which: Indices, position: Tensor, places: Places) -> None:
        """Fill in some of the points, given their places in one state of the mesh."""
        self.holders[which] = places.elements
        order = np.argsort(places.elements)[np.count_nonzero(places.elements < 0) :]
        for batch in self.table.mesh._batches(places.elements[order]):
            here, rows = which[order[batch.places]], self.table.rows_of(batch)
            found = self.points.new_tensor(
                places.coordinates[None, order[batch.places], : batch.kind.shape.dimension]
            )
            found = with_derivatives(batch.kind, batch.gather(position), self.points[here].T[:, None], found)
            self.weights[here, : len(rows)] = weights_at(self.table, batch, found, position)[0]
            # The spare weights are 0, and must not meet the NaN of some other element's node.
            self.rows[here, : len(rows)], self.rows[here, len(rows) :] = rows.T, rows[0, :, None]

    def apply(self, data: Tensor, shape: tuple[int, ...]) -> Tensor:
        """The sums, for points that lie along the leading axes of `data` in this shape."""
        if data[..., :1, :1].numel() == 1 and self.rows.numel() > data.shape[-2]:  # one field at many points
            table = data.reshape(data.shape[-2:]).contiguous()
            terms = (table.index_select(0, row).view(*shape, -1) for row in self.rows.T)
        else:
            terms = (take(data, [row.reshape(shape)]) for row in self.rows.T)
        products = (
            term * weight.reshape(*shape, 1) for term, weight in zip(terms, self.weights.T, strict=True)
        )
        total: Tensor = sum(products, next(products))
        return total


def probe(table: FieldRows[V], fill_value: Any, tolerance: float | None) -> V:
    """The field at the points that are the table's other operand, in each state of the mesh."""
    mesh, elements, (points,) = table.mesh, table.covered(), table.others
    states = mesh._position._data.reshape(-1, *mesh._position.shape[-2:])
    numbers = np.arange(len(states)).reshape(mesh._position.shape[:-2])
    shape = np.broadcast_shapes(numbers.shape, points.shape[:-1])
    points = points.to(states.device, torch.float64).expand(*shape, 3).reshape(-1, 3)
    stencils = Stencils(table, points)
    for number, position in enumerate(states):
        which = np.flatnonzero(np.broadcast_to(numbers, shape) == number)
        stencils.add(which, position, locate(mesh, position, as_array(points)[which], elements, tolerance))
    is_inside = stencils.holders >= 0
    mesh._cartesian()._measures(stencils.holders[is_inside])  # which refuses degenerate elements
    result = table.result(BETWEEN, stencils.apply(table.in_mesh_order, shape))
    if is_inside.all():
        return result
    warn_of_unknown(mesh._topology, elements, "hold no point")
    if fill_value is None:
        raise _outside(as_array(points), is_inside, elements)
    return fill_unless(
        "probe", result, table.in_layout_order(torch.tensor(is_inside).view(shape)), fill_value
    )


def refuse_shared_axes(field: Any, points: Any) -> None:
    """An axis that we have named must not pair the points with a field's entries."""
    for name in set(points.dims[:-1]) & set(getattr(field, "dims", ())):
        raise AxisError(
            f"the points would lie along {name!r}, which the field has too. Rename its axis, or give the "
            "points as a Vec with your own dims."
        )


def _outside(points: NDArray[Any], is_inside: NDArray[np.bool_], elements: Indices | None) -> ValueError:
    place = ", ".join([f"{coordinate:g}" for coordinate in points[is_inside.argmin()]])
    region = "the mesh" if elements is None else "the elements that the field covers"
    return ValueError(
        f"the point ({place}) is outside {region}; in all, {np.count_nonzero(~is_inside):,} of "
        f"{len(points):,} are. Give tolerance=, a distance within which the nearest point is taken, or "
        "fill_value, such as math.nan, to stand for the field there."
    )
