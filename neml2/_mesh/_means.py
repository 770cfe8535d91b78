"""Means and integrals of fields."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import BETWEEN, INTEGRAL, PRODUCT, labels_without, named_after, with_unit, wrap
from .._engines import refuse_rotations
from .._kernels import statistics
from .._units import LOST
from ..axes import SCALARS, AxisError, layout_of
from ..types import Scalar
from ._geometry import Geometry
from ._lengths import measure_factor, measure_unit
from ._locations import point_measures
from ._reference import Integrals
from ._rows import FieldRows, V
from ._topology import OWN_NODES, POINTS, Indices

_Integrator = Callable[[Integrals, Tensor], Tensor]  # from nodal numbers to (..., column, element)


def mean(table: FieldRows[V], skipna: bool) -> V:
    data, measures, _ = _weighted(table)
    return table.result(BETWEEN, statistics.mean(data, (data.ndim - 2,), measures, skipna))


def integral(table: FieldRows[V], skipna: bool) -> V:
    refuse_rotations(table.value, "integrate")
    data, measures, dimension = _weighted(table)
    if dimension == 0 and table.inner != POINTS:
        raise AxisError("points have no length, area or volume. Add up their values with .sum('element').")
    total = statistics.total(data, (data.ndim - 2,), measures, skipna, None)
    result = table.result(INTEGRAL, total, factors=[measure_factor(table.mesh, dimension or 0)])
    return named_after("integrate", [table.value], result)


def element_volumes(mesh: Geometry) -> Scalar:
    """`Mesh.volume`. It has no unit if the elements have several dimensions."""
    topology, position = mesh._topology, mesh._position
    topology.warn_of_unknown(None, "are NaN")
    measures = mesh._measures().clone()
    for block, places, _ in topology.by_block(None):
        if block.type and not block.type.shape.dimension:
            measures[..., places] = 0
    layout = position._layout.with_base(()).renamed([*mesh._states, "element"])
    labels = {**labels_without(position, ["node"]), "element": topology.element_ids}
    volume: Scalar = PRODUCT.result([position], measures, layout, labels, Scalar)
    dimensions = {block.type.shape.dimension for block in topology.blocks if block.type} - {0}
    return with_unit(volume, measure_unit(mesh, dimensions.pop()) if len(dimensions) == 1 else LOST)


def volumes(mesh: Geometry, value: Any) -> Scalar:
    """The sizes of a field's elements or integration points, on those axes and the mesh's states."""
    table = FieldRows("weights", mesh, value, "element")
    if table.inner == OWN_NODES:
        raise AxisError("an element's nodes have no volume. Use mesh.mean(x) or mesh.integrate(x).")
    of_points = table.inner == POINTS
    mesh, names = table.mesh, ["element", POINTS] if of_points else ["element"]
    dimension = mesh._topology.common_dimension(None if table.rows is None else np.unique(table.rows))
    data = _point_weights(table, table.rows) if of_points else mesh._measures(table.rows)
    layout = layout_of([(name, "batch") for name in (*mesh._states, *names)])
    labels = labels_without(mesh._position, ["node", SCALARS]) | {"element": value._labels["element"]}
    if of_points and POINTS in value._labelled:
        data = data[..., np.argsort(np.argsort(value._labelled[POINTS].values))]
    unit = measure_unit(mesh, dimension) if dimension else None
    roles = {name: value.roles[value.dims.index(name)] for name in names}
    return wrap(Scalar, data, layout, labels, unit=unit).retag(roles)


def element_means(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """The mean over each element of a field on the nodes or on the integration points."""

    def integrate(integrals: Integrals, nodal: Tensor) -> Tensor:
        return (nodal * integrals.of_values().unsqueeze(-3)).sum(-2)

    if table.inner != POINTS:
        return means_of(table, elements, table.data.shape[-1], integrate)
    data = table.in_mesh_order.unflatten(-2, (-1, table.width))
    data = data if elements is None else data[..., elements, :, :]
    data, weights = _without_padding(data, _point_weights(table, elements))
    return statistics.mean(data, (data.ndim - 2,), weights, False)


def _point_weights(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """The volumes of the integration points, padded with 0 where an element has fewer than the axis."""
    measures = point_measures(table.mesh, elements)
    return torch.nn.functional.pad(measures, (0, table.width - measures.shape[-1]))


def _without_padding(data: Tensor, measures: Tensor) -> tuple[Tensor, Tensor]:
    """Return the data with 0 in place of the NaN at padded points, and the weights."""
    weights = _as_weights(measures, data)
    return torch.where(weights == 0, 0, data), weights


def _as_weights(measures: Tensor, data: Tensor) -> Tensor:
    """Give sizes the rank of the data, whose last axis holds the columns."""
    return measures[(*[None] * (data.ndim - measures.ndim - 1), ..., None)]


def means_of(table: FieldRows[V], elements: Indices | None, columns: int, integrate: _Integrator) -> Tensor:
    """Integrate over each element with `integrate`, and divide by the element's size."""
    mesh = table.mesh
    count = len(mesh._topology.element_ids if elements is None else elements)
    means = table.zeros(count, columns).fill_(math.nan)
    for batch, integrals in mesh._integrals(elements, table.copies):
        totals = integrate(integrals, table.within(batch))
        means[..., batch.places, :] = (totals / integrals.measure.unsqueeze(-2)).mT
    return means


def _weighted(table: FieldRows[V]) -> tuple[Tensor, Tensor, int | None]:
    """Return the numbers to sum, per integration point or per element, their weights and the dimension."""
    elements = table.covered()
    dimension = table.mesh._topology.common_dimension(elements)
    if table.inner == POINTS:
        return *_without_padding(table.data, _point_weights(table, table.rows).flatten(-2)), dimension
    is_nodal = table.axis == "node" or table.inner is not None
    measures = table.mesh._measures(elements if is_nodal else table.rows)
    data = element_means(table, elements) if is_nodal else table.data
    return data, _as_weights(measures, data), dimension
