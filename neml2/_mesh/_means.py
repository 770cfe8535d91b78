"""Means and integrals of fields."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import types
from .._core import BETWEEN, INTEGRAL, labels_without, wrap
from .._engines import refuse_rotations
from .._kernels import statistics
from ..axes import SCALARS, AxisError, layout_of
from ._geometry import Geometry
from ._lengths import measure_factor, measure_unit
from ._locations import point_measures
from ._reference import Integrals
from ._rows import FieldRows, V
from ._topology import OWN_NODES, POINTS, Indices, Topology, title, unknown_type

_MEASURES = ("points", "lengths", "areas", "volumes")


def mean(table: FieldRows[V], skipna: bool) -> V:
    data, measures, _ = _weighted(table)
    return table.result(BETWEEN, statistics.mean(data, (data.ndim - 2,), measures, skipna))


def integral(table: FieldRows[V], skipna: bool) -> V:
    refuse_rotations(table.value, "integrate")
    data, measures, dimension = _weighted(table)
    if dimension == 0 and table.inner != POINTS:
        raise AxisError("points have no length, area or volume. Add up their values with .sum('element').")
    total = statistics.total(data, (data.ndim - 2,), measures, skipna, None)
    return table.result(INTEGRAL, total, factors=[measure_factor(table.mesh, dimension or 0)])


def volumes(mesh: Geometry, value: Any) -> types.Scalar:
    """The measures of a field's elements or of their points, on its axes and those of the mesh's states."""
    table = FieldRows("weights", mesh, value, "element")
    if table.inner == OWN_NODES:
        raise AxisError("an element's nodes have no volume. Use mesh.mean(x) or mesh.integrate(x).")
    of_points = table.inner == POINTS
    mesh, names = table.mesh, ["element", POINTS] if of_points else ["element"]
    dimension = common_dimension(mesh._topology, None if table.rows is None else np.unique(table.rows))
    data = _point_weights(table, table.rows) if of_points else mesh._measures(table.rows)
    states = mesh._position._layout.batch[:-1]
    layout = layout_of([(name, "batch") for name in (*states, *names)])
    labels = labels_without(mesh._position, ["node", SCALARS]) | {"element": value._labels["element"]}
    if of_points and POINTS in value._labelled:
        data = data[..., np.argsort(np.argsort(value._labelled[POINTS].values))]
    unit = measure_unit(mesh, dimension) if dimension else None
    return wrap(types.Scalar, data, layout, labels, unit=unit).retag(
        {x: value.roles[value.dims.index(x)] for x in names}
    )


def element_means(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """The mean of a field on the nodes or the points over each of some ascending elements."""

    def integrate(integrals: Integrals, nodal: Tensor) -> Tensor:
        return (nodal * integrals.of_values().unsqueeze(-3)).sum(-2)

    if table.inner != POINTS:
        return means_of(table, elements, table.data.shape[-1], integrate)
    data = table.in_mesh_order.unflatten(-2, (-1, table.width))
    data = data if elements is None else data[..., elements, :, :]
    data, weights = _without_padding(data, _point_weights(table, elements))
    return statistics.mean(data, (data.ndim - 2,), weights, False)


def _point_weights(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """They are 0 for the points that an element lacks, at which the field is NaN."""
    measures = point_measures(table.mesh, elements)
    return torch.nn.functional.pad(measures, (0, table.width - measures.shape[-1]))


def _without_padding(data: Tensor, measures: Tensor) -> tuple[Tensor, Tensor]:
    """The data with 0 for the points that weigh nothing, and their weights."""
    weights = _as_weights(measures, data)
    return torch.where(weights == 0, 0, data), weights


def _as_weights(measures: Tensor, data: Tensor) -> Tensor:
    """With as many axes as the data, whose last is that of the columns."""
    return measures[(*[None] * (data.ndim - measures.ndim - 1), ..., None)]


def means_of(
    table: FieldRows[V],
    elements: Indices | None,
    columns: int,
    integrate: Callable[[Integrals, Tensor], Tensor],
) -> Tensor:
    """From an integral of nodal values that is (..., column, element), its mean over each element."""
    mesh = table.mesh
    means = table.zeros(len(mesh._topology.element_ids if elements is None else elements), columns)
    means.fill_(math.nan)
    for batch, integrals in mesh._integrals(elements, table.copies):
        totals = integrate(integrals, table.within(batch))
        means[..., batch.places, :] = (totals / integrals.measure.unsqueeze(-2)).mT
    return means


def _weighted(table: FieldRows[V]) -> tuple[Tensor, Tensor, int | None]:
    """A field on its points or its means on the elements, their measures alike, and their dimension."""
    elements = table.covered()
    dimension = common_dimension(table.mesh._topology, elements)
    if table.inner == POINTS:
        return *_without_padding(table.data, _point_weights(table, table.rows).flatten(-2)), dimension
    is_nodal = table.axis == "node" or table.inner is not None
    measures = table.mesh._measures(elements if is_nodal else table.rows)
    data = element_means(table, elements) if is_nodal else table.data
    return data, _as_weights(measures, data), dimension


def common_dimension(topology: Topology, elements: Indices | None) -> int | None:
    """The dimension of some elements whose measures are to be added."""
    examples = {}
    for block, _, _ in topology.by_block(elements):
        if block.type is None:
            raise unknown_type(block, "so their size is not known. Select other blocks with mesh.elements")
        examples[block.type.shape.dimension] = f"{title(block)} ({block.type.name})"
    if len(examples) > 1:
        low, high = min(examples), max(examples)
        raise AxisError(
            f"the field covers {examples[high]} and {examples[low]}, and {_MEASURES[high]} are never added "
            f"to {_MEASURES[low]}. Select one kind, as in x.sel(element=mesh.elements(dimension={high})); "
            "for a field on the nodes, do so after mesh.to_elements(x)."
        )
    return next(iter(examples), None)
