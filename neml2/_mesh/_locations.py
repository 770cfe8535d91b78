"""Locations: elements, and local coordinates in them. Any field can be evaluated there.

Integration points, an element's own nodes, probes, boundaries and sections are all such sets.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._compat import any_true
from ..axes import Labels
from ._geometry import ElementBatch, Geometry
from ._reference import (
    PYRAMID,
    ElementType,
    Integrals,
    PointRule,
    collapsed,
    combined,
    duals,
    fit_functions,
    newton_step,
    node_points,
    shape_functions,
)
from ._rows import FieldRows
from ._topology import OWN_NODES, POINTS, Indices, rule_of

_NIL = 1e-12  # a weight that is 0 but for rounding
_INWARD = 1e-8  # the way to the centre at which a collapsed corner has a gradient

Evaluator = Callable[[FieldRows[Any], ElementBatch, Tensor], Tensor]


class Locations(NamedTuple):
    """Some points in each of some elements.

    Attributes:
        elements: in the order of their blocks, or None for all.
        axis: the name of the points' axis, whose size is `size`.
        coordinates: for a batch, (point, element, direction), with one element if all share them.
    """

    elements: Indices | None
    axis: str
    size: int
    coordinates: Callable[[ElementBatch], Tensor]

    def labels(self) -> tuple[str, Labels]:
        return self.axis, Labels(np.arange(1, self.size + 1))


def at_points(mesh: Geometry, elements: Indices | None) -> Locations:
    def coordinates(batch: ElementBatch) -> Tensor:
        return batch.nodes.new_tensor(rule_of(batch.block).points, dtype=torch.float64)[:, None]

    return Locations(elements, POINTS, mesh._topology.most_points, coordinates)


def at_own_nodes(mesh: Geometry, elements: Indices | None) -> Locations:
    """An element with fewer nodes than the others repeats them, so that the axis has no gaps."""
    count = mesh._topology.most_nodes

    def coordinates(batch: ElementBatch) -> Tensor:
        points = node_points(batch.kind)[np.arange(count) % len(batch.nodes)]
        return batch.nodes.new_tensor(points, dtype=torch.float64)[:, None]

    return Locations(elements, OWN_NODES, count, coordinates)


def collect(table: FieldRows[Any], locations: Locations, columns: int, of: Evaluator) -> Tensor:
    """What a function gives at all the locations, as (..., element, point, column). The rest is NaN."""
    mesh, elements, count = table.mesh, locations.elements, locations.size
    rows = len(mesh._topology.element_ids if elements is None else elements)
    result: Tensor = table.zeros(rows, count * columns).fill_(math.nan).unflatten(-1, (count, columns))
    for batch in mesh._batches(elements, table.copies):
        found = of(table, batch, locations.coordinates(batch)).transpose(-1, -3)
        result[..., batch.places, : found.shape[-2], :] = found
    return result


def values_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor) -> Tensor:
    """A field as (..., column, point, element). A gap spoils only the points at which it has weight."""
    numbers = table.within(batch)
    if table.axis == "element" and table.inner is None:
        return numbers.expand(*numbers.shape[:-2], len(coordinates), -1)
    weights = weights_at(table, batch, coordinates, table.mesh._position._data)

    def weighted(weights: Tensor, numbers: Tensor) -> Tensor:
        if weights.ndim > 3:  # each state of the mesh has its own
            return torch.einsum("...per,...cre->...cpe", weights.to(numbers.dtype), numbers)
        return combined(weights[:, :, None], numbers)[..., 0, :, :, :]

    if not any_true(is_gap := numbers.isnan()):
        return weighted(weights, numbers)
    is_spoilt = weighted((weights.abs() > _NIL).double(), is_gap.double()) > 0
    return weighted(weights, numbers.masked_fill(is_gap, 0)).masked_fill(is_spoilt, math.nan)


def weights_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor, position: Tensor) -> Tensor:
    """The shares of an element's rows in the field at some coordinates: (..., point, element, row)."""
    kind = batch.kind
    if table.axis == "node" or table.inner == OWN_NODES:
        return shape_functions(kind, coordinates)[..., 0, :]
    if table.inner is None:
        return coordinates.new_ones(*coordinates.shape[:-1], 1)
    rule = rule_of(batch.block)
    functions = fit_functions(kind.shape, rule, coordinates)
    if not _misses_curvature(kind, rule):
        return functions[..., 0, :]
    # The polynomial takes the element for a straighter one, so we go on to where that has the point.
    nodes = batch.gather(position)
    points, targets = [
        combined(shape_functions(kind, x)[..., :1, :], nodes - nodes[..., :1, :])[..., 0, :, :, :]
        for x in (coordinates.new_tensor(rule.points)[:, None], coordinates)
    ]
    step = newton_step(combined(functions, points), targets)
    return functions[..., 0, :] + (step[..., None] * functions[..., 1:, :]).sum(-2)


def gradients_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor) -> Tensor:
    """Those of a nodal field, as (..., 3 × column, point, element)."""
    kind, radial = batch.kind, table.mesh._radial
    if kind.shape == PYRAMID or len(collapsed(kind, batch.indices)):
        coordinates = coordinates.lerp(coordinates.new_tensor(node_points(kind).mean(0)), _INWARD)
    functions = shape_functions(kind, coordinates)
    nodes, nodal = batch.gather(table.mesh._position._data), table.within(batch)
    tangents, slopes = [combined(functions[..., 1:, :], x - x[..., :1, :]) for x in (nodes, nodal)]
    gradients = (slopes.unsqueeze(-3) * duals(tangents).unsqueeze(-4)).sum(-5)
    if radial is not None and nodal.shape[-3] == 3:  # z is the hoop direction, along which a vector turns
        value, position = [combined(functions[..., :1, :], x)[..., 0, :, :, :] for x in (nodal, nodes)]
        radius = position[..., [radial], :, :]
        on_axis = radius <= 1e-6 * nodes[..., [radial], :, :].amax(-2, keepdim=True)
        turned = torch.where(on_axis, gradients[..., radial, :, :], value / radius.masked_fill(on_axis, 1))
        gradients = gradients.clone()
        gradients[..., 2, 2, :, :], gradients[..., radial, 2, :, :] = (
            turned[..., radial, :, :],
            -turned[..., 2, :, :],
        )
    return gradients.flatten(-4, -3) if kind.shape.dimension else gradients.flatten(-4, -3) * math.nan


def point_measures(mesh: Geometry, elements: Indices | None) -> Tensor:
    """What each integration point stands for, in any elements: (..., element, point), with 0 for padding."""
    ascending, places = (None, slice(None)) if elements is None else np.unique(elements, return_inverse=True)
    wholes = mesh._measures(ascending)
    measures = wholes.new_zeros(*wholes.shape, mesh._topology.most_points)
    for batch in mesh._batches(ascending):
        if len((rule := rule_of(batch.block)).weights) == 1:
            measures[..., batch.places, 0] = wholes[..., batch.places]
        else:
            integrals = Integrals(batch.kind, batch.gather(mesh._position._data), False, mesh._radial, rule)
            measures[..., batch.places, : len(rule.weights)] = integrals.density.mT * integrals.weights
    return measures[..., places, :]


@functools.cache
def _misses_curvature(kind: ElementType, rule: PointRule) -> bool:
    """Whether the polynomial through the points has a gradient, but is not exact for the position.

    Quadrilaterals and hexahedra with reduced integration stay as the solvers extrapolate them.
    """
    nodes, points = [
        torch.tensor(x, dtype=torch.float64, device="cpu") for x in (node_points(kind), rule.points)
    ]
    fit = fit_functions(kind.shape, rule, nodes)[:, 0]
    is_exact = torch.allclose(
        fit @ shape_functions(kind, points)[:, 0], torch.eye(len(nodes)).to(fit), atol=1e-9
    )
    return bool(kind.shape.simplex) and not is_exact and torch.allclose(fit @ points, nodes, atol=1e-9)
