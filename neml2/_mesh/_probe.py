"""Evaluates fields at arbitrary points."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import BETWEEN, as_array
from .._engines import fill_unless, take
from .._units import unit_attrs
from ..axes import AxisError
from ..types import Vec
from ._locations import weights_at
from ._reference import with_derivatives
from ._rows import FieldRows, V
from ._search import Places, locate
from ._topology import Indices


class Stencils:
    """For each point, the element that holds it, and the rows and weights that interpolate a field there."""

    def __init__(self, table: FieldRows[Any], points: Tensor) -> None:
        self.table, self.points, topology = table, points, table.mesh._topology
        shape = len(points), max(topology.most_nodes, 1) if table.axis == "node" else table.width
        self.holders = np.full(len(points), -1)
        self.rows = torch.zeros(shape, dtype=torch.int64, device=points.device)
        self.weights = points.new_zeros(shape)

    def add(self, which: Indices, position: Tensor, places: Places) -> None:
        """Fill in the points `which`, given where they lie in one state of the mesh."""
        self.holders[which] = places.elements
        order = np.argsort(places.elements)[np.count_nonzero(places.elements < 0) :]
        for batch in self.table.mesh._batches(places.elements[order]):
            here, rows = which[chosen := order[batch.places]], self.table.rows_of(batch)
            found = self.points.new_tensor(places.coordinates[None, chosen, : batch.kind.shape.dimension])
            found = with_derivatives(batch.kind, batch.gather(position), self.points[here].T[:, None], found)
            self.weights[here, : len(rows)] = weights_at(self.table, batch, found, position)[0]
            # The padding has weight 0, but must not point to another element's node, which may be NaN.
            self.rows[here, : len(rows)], self.rows[here, len(rows) :] = rows.T, rows[0, :, None]

    def apply(self, data: Tensor, shape: tuple[int, ...]) -> Tensor:
        """The weighted sums. The points have this `shape`, which broadcasts with the leading axes."""
        if data[..., :1, :1].numel() == 1 and self.rows.numel() > data.shape[-2]:  # one field at many points
            table = data.reshape(data.shape[-2:]).contiguous()
            terms = (table.index_select(0, row).view(*shape, -1) for row in self.rows.T)
        else:
            terms = (take(data, [row.reshape(shape)]) for row in self.rows.T)
        products = (x * weight.reshape(*shape, 1) for x, weight in zip(terms, self.weights.T, strict=True))
        total: Tensor = sum(products, next(products))
        return total


def probe(table: FieldRows[V], fill_value: Any, tolerance: float | None) -> V:
    """The field at the points in `table.others`, in each state of the mesh."""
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
    mesh._refuse_degenerate(stencils.holders[is_inside])
    result = table.result(BETWEEN, stencils.apply(table.in_mesh_order, shape))
    if is_inside.all():
        return result
    mesh._topology.warn_of_unknown(elements, "hold no point")
    if fill_value is None:
        point = ", ".join([f"{coordinate:g}" for coordinate in as_array(points)[is_inside.argmin()]])
        region = "the mesh" if elements is None else "the elements that the field covers"
        raise ValueError(
            f"the point ({point}) is outside {region}; in all, {np.count_nonzero(~is_inside):,} of "
            f"{len(points):,} points are. Give tolerance=, a distance within which the nearest value is "
            "taken, or a fill_value such as math.nan."
        )
    mask = table.in_layout_order(torch.tensor(is_inside).view(shape))
    return fill_unless("probe", result, mask, fill_value)


def line_points(first: Tensor, last: Tensor, count: int, unit: str | None) -> Vec:
    """Evenly spaced points, on the axis `distance`."""
    if not isinstance(count, int | np.integer) or count < 2:
        raise ValueError(f"line: n is the number of points, and must be at least 2, not {count!r}.")
    last = last.to(first := first.double())
    distance = np.linspace(0, np.linalg.norm(as_array(last - first)), count), unit_attrs(unit)
    points = torch.lerp(first, last, first.new_tensor(np.linspace(0, 1, count))[:, None])
    return Vec(points, dims="distance", coords={"distance": distance})


def refuse_shared_axes(field: Any, points: Any) -> None:
    """Raise if the name that we gave the points' axis would pair them with the entries of the field."""
    for name in set(points.dims[:-1]) & set(getattr(field, "dims", ())):
        raise AxisError(
            f"the points would lie along {name!r}, which the field has too. Rename its axis, or give the "
            "points as a Vec with your own dims."
        )
