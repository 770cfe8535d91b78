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
from .._core import as_array
from .._engines import refuse_codes
from ..axes import Labels
from ._geometry import ElementBatch, Geometry
from ._reference import (
    PYRAMID,
    ElementType,
    Integrals,
    PointRule,
    collapsed,
    duals,
    fit_functions,
    interpolated,
    newton_step,
    node_points,
    shape_functions,
    shape_values,
    weighted_sums,
)
from ._rows import FieldRows
from ._topology import OWN_NODES, POINTS, Indices, rule_of

_NIL = 1e-12  # a weight below this is round-off
_INWARD = 1e-8  # a collapsed corner has no gradient, so points move this far towards the centre

Evaluator = Callable[[FieldRows[Any], ElementBatch, Tensor], Tensor]


class Locations(NamedTuple):
    """The same number of points in each of some elements."""

    elements: Indices | None  # in the order of their blocks, or None for all
    axis: str  # the name of the points' axis
    size: int
    coordinates: Callable[[ElementBatch], Tensor]  # (point, element, direction), or one element for all

    def labels(self) -> tuple[str, Labels]:
        return self.axis, Labels(np.arange(1, self.size + 1))


def at_points(mesh: Geometry, elements: Indices | None) -> Locations:
    def coordinates(batch: ElementBatch) -> Tensor:
        return batch.nodes.new_tensor(rule_of(batch.block).points, dtype=torch.float64)[:, None]

    return Locations(elements, POINTS, mesh._topology.most_points, coordinates)


def at_own_nodes(mesh: Geometry, elements: Indices | None) -> Locations:
    """The locations of each element's nodes. Smaller elements repeat theirs, to fill the axis."""
    count = mesh._topology.most_nodes

    def coordinates(batch: ElementBatch) -> Tensor:
        points = node_points(batch.kind)[np.arange(count) % len(batch.nodes)]
        return batch.nodes.new_tensor(points, dtype=torch.float64)[:, None]

    return Locations(elements, OWN_NODES, count, coordinates)


def evaluate(table: FieldRows[Any], locations: Locations, columns: int, of: Evaluator) -> Tensor:
    """Evaluate `of` at all the locations: (..., element, point, column). Unused entries are NaN."""
    mesh, elements, count = table.mesh, locations.elements, locations.size
    rows = len(mesh._topology.element_ids if elements is None else elements)
    result: Tensor = table.zeros(rows, count * columns).fill_(math.nan).unflatten(-1, (count, columns))
    for batch in mesh._batches(elements, table.copies):
        found = of(table, batch, locations.coordinates(batch)).transpose(-1, -3)
        result[..., batch.places, : found.shape[-2], :] = found
    return result


def values_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor) -> Tensor:
    """Interpolate a field: (..., column, point, element). A NaN spoils only points where it has weight."""
    numbers = table.within(batch)
    if table.axis == "element" and table.inner is None:
        return numbers.expand(*numbers.shape[:-2], len(coordinates), -1)
    weights = weights_at(table, batch, coordinates, table.mesh._position._data)

    def weighted(weights: Tensor, numbers: Tensor) -> Tensor:
        if weights.ndim > 3:  # each state of the mesh has its own
            return torch.einsum("...per,...cre->...cpe", weights.to(numbers.dtype), numbers)
        return weighted_sums(weights[:, :, None], numbers)[..., 0, :, :, :]

    if not any_true(is_gap := numbers.isnan()):
        return weighted(weights, numbers)
    is_spoilt = weighted((weights.abs() > _NIL).double(), is_gap.double()) > 0
    return weighted(weights, numbers.masked_fill(is_gap, 0)).masked_fill(is_spoilt, math.nan)


def weights_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor, position: Tensor) -> Tensor:
    """The weights of an element's nodes or points at some local coordinates: (..., point, element, row)."""
    if table.axis == "node" or table.inner:  # an element's single value is only picked
        refuse_codes(table.value, "interpolation")
    kind = batch.kind
    if table.axis == "node" or table.inner == OWN_NODES:
        return shape_functions(kind, coordinates)[..., 0, :]
    if table.inner is None:
        return coordinates.new_ones(*coordinates.shape[:-1], 1)
    rule = rule_of(batch.block)
    functions = fit_functions(kind.shape, rule, coordinates)
    if not _ignores_curvature(kind, rule):
        return functions[..., 0, :]
    # The fitted polynomial treats the element as straighter than it is, so correct the coordinates for that.
    nodes = batch.gather(position)
    offsets = nodes - nodes[..., :1, :]
    points = interpolated(kind, coordinates.new_tensor(rule.points)[:, None], offsets)
    step = newton_step(weighted_sums(functions, points), interpolated(kind, coordinates, offsets))
    return functions[..., 0, :] + (step[..., None] * functions[..., 1:, :]).sum(-2)


def gradients_at(table: FieldRows[Any], batch: ElementBatch, coordinates: Tensor) -> Tensor:
    """The gradients of a nodal field: (..., 3 × column, point, element)."""
    kind, radial = batch.kind, table.mesh._radial
    if kind.shape == PYRAMID or len(collapsed(kind, batch.indices)):
        coordinates = coordinates.lerp(coordinates.new_tensor(node_points(kind).mean(0)), _INWARD)
    functions = shape_functions(kind, coordinates)
    nodes, nodal = batch.gather(table.mesh._position._data), table.within(batch)
    tangents, slopes = [weighted_sums(functions[..., 1:, :], x - x[..., :1, :]) for x in (nodes, nodal)]
    gradients = (slopes.unsqueeze(-3) * duals(tangents).unsqueeze(-4)).sum(-5)
    if radial is not None and nodal.shape[-3] == 3:  # z is the hoop direction, along which a vector turns
        value, radius = [interpolated(kind, coordinates, x) for x in (nodal, nodes[..., [radial], :, :])]
        on_axis = radius <= 1e-6 * nodes[..., [radial], :, :].amax(-2, keepdim=True)
        turned = torch.where(on_axis, gradients[..., radial, :, :], value / radius.masked_fill(on_axis, 1))
        gradients = gradients.clone()
        gradients[..., 2, 2, :, :] = turned[..., radial, :, :]
        gradients[..., radial, 2, :, :] = -turned[..., 2, :, :]
    return gradients.flatten(-4, -3) if kind.shape.dimension else gradients.flatten(-4, -3) * math.nan


def point_measures(mesh: Geometry, elements: Indices | None) -> Tensor:
    """The volume of each integration point, for unsorted elements: (..., element, point). Padding is 0."""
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
def _ignores_curvature(kind: ElementType, rule: PointRule) -> bool:
    """Whether the polynomial through the points is at least linear, but cannot fit a curved element.

    Quadrilaterals and hexahedra with reduced integration are exempt, to match how solvers extrapolate.
    """
    nodes, points = node_points(kind), np.array(rule.points)
    fit = as_array(fit_functions(kind.shape, rule, torch.from_numpy(nodes))[:, 0])
    is_exact = np.allclose(fit @ shape_values(kind, points), np.eye(len(nodes)), atol=1e-9)
    return bool(kind.shape.simplex) and not is_exact and np.allclose(fit @ points, nodes, atol=1e-9)
