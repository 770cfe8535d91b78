"""Integrals of fields, and their passage between nodes and elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import types
from .._core import BETWEEN, DERIVATIVE, INTEGRAL, is_scalar, labels_without, wrap
from .._engines import refuse_rotations
from .._kernels import statistics
from ..axes import INPUT_SUFFIX, SCALARS, AxisError, Labels, layout_of, warn
from ..types import R2, Vec
from ._geometry import Geometry
from ._lengths import length_factor, measure_factor, measure_unit
from ._locations import (
    Evaluator,
    Locations,
    at_own_nodes,
    at_points,
    collect,
    gradients_at,
    point_measures,
    values_at,
)
from ._matching import axis_of
from ._reference import Integrals, collapsed, is_first
from ._rows import FieldRows, V
from ._topology import OWN_NODES, POINTS, Indices, Topology, title, unknown_type

_MEASURES = ("points", "lengths", "areas", "volumes")
_Placed = tuple[Tensor, list[tuple[str, Labels]]]  # numbers, and the axes of their rows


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


def volumes(mesh: Geometry, value: Any, of_points: bool = False) -> types.Scalar:
    """The measures of a field's elements or of their points, on its axes and those of the mesh's states."""
    inner = [name for name in (POINTS, OWN_NODES) if name in value.dims]
    table = FieldRows("weights", mesh, value if of_points else value.isel(dict.fromkeys(inner, 0)), "element")
    mesh, names = table.mesh, ["element", POINTS][: 1 + of_points]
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


def to_elements(table: FieldRows[V]) -> V:
    if table.inner is None:
        axis_of("to_elements", table.value, "node")
    warn_of_unknown(table.mesh._topology, elements := table.covered(), "are NaN")
    return table.result(BETWEEN, element_means(table, elements), [along(table.mesh, "element", elements)])


def to_points(table: FieldRows[V]) -> V:
    locations = at_points(table.mesh, table.covered())
    return table.result(BETWEEN, *_at(table, locations, table.data.shape[-1], values_at))


def to_nodes(table: FieldRows[V], average: bool) -> V:
    if average:
        axis_of("to_nodes", table.value, "element")
    return table.result(BETWEEN, *_at_nodes(table, average, table.data.shape[-1], values_at))


def gradient(table: FieldRows[V], at: str, average: bool) -> Any:
    mesh, value, elements = table.mesh, table.value, table.covered()
    if at not in ("element", POINTS, "node"):
        raise ValueError(f"gradient: at is 'element', 'qp' or 'node', not {at!r}.")
    if table.inner != OWN_NODES:
        axis_of("gradient", value, "node")
    refuse_rotations(value, "gradient")
    radial = None if is_scalar(value) else mesh._radial
    if radial is not None and not isinstance(value, Vec):
        raise TypeError(
            f"on an axisymmetric mesh, gradient takes a Scalar or a Vec, not {type(value).__name__}. "
            "Take the gradient of a .component(...)."
        )

    def integrate(integrals: Integrals, nodal: Tensor) -> Tensor:
        slopes = torch.einsum("...ine,...jne->...ije", nodal, integrals.of_gradients().to(nodal.dtype))
        if radial is not None:  # z is the hoop direction, along which the vector turns with the body
            turned = (nodal * integrals.of_values_over_radius().unsqueeze(-3)).sum(-2)
            slopes[..., 2, 2, :], slopes[..., radial, 2, :] = turned[..., radial, :], -turned[..., 2, :]
        return slopes.flatten(-3, -2)

    warn_of_unknown(mesh._topology, elements, "are NaN")
    columns = 3 * table.data.shape[-1]
    if at == "element":
        data, axes = _means(table, elements, columns, integrate), [along(mesh, "element", elements)]
    else:
        mesh._measures(elements)  # which refuses degenerate elements
        data, axes = (
            _at_nodes(table, average, columns, gradients_at)
            if at == "node"
            else _at(table, at_points(mesh, elements), columns, gradients_at)
        )
    cls: Any = Vec if is_scalar(value) else R2 if isinstance(value, Vec) else types.Tensor
    names = getattr(cls, "BASE_DIMS", (*value._layout.base, "vec" + INPUT_SUFFIX))
    return table.result(DERIVATIVE, data, axes, [length_factor(mesh)], (cls, names, (*value.base_shape, 3)))


def element_means(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """The mean of a field on the nodes or the points over each of some ascending elements."""

    def integrate(integrals: Integrals, nodal: Tensor) -> Tensor:
        return (nodal * integrals.of_values().unsqueeze(-3)).sum(-2)

    if table.inner != POINTS:
        return _means(table, elements, table.data.shape[-1], integrate)
    data = table.in_mesh_order.unflatten(-2, (-1, table.width))
    data, weights = _without_padding(
        data if elements is None else data[..., elements, :, :], _point_weights(table, elements)
    )
    return statistics.mean(data, (data.ndim - 2,), weights, False)


def warn_of_unknown(topology: Topology, elements: Indices | None, fate: str) -> None:
    for block, _, _ in topology.by_block(elements):
        if block.type is None:
            warn(str(unknown_type(block, f"so they {fate}")))


def along(mesh: Geometry, axis: str, positions: Indices | None) -> tuple[str, Labels]:
    ids = mesh._topology.ids(axis)
    return axis, ids if positions is None else ids[positions]


def _at(table: FieldRows[V], locations: Locations, columns: int, of: Evaluator) -> _Placed:
    axes = [along(table.mesh, "element", locations.elements), locations.labels()]
    return collect(table, locations, columns, of), axes


def _at_nodes(table: FieldRows[V], average: bool, columns: int, of: Evaluator) -> _Placed:
    """Each element's numbers at its own nodes, or at each node the mean of those by volume."""
    mesh, locations = table.mesh, at_own_nodes(table.mesh, elements := table.covered())
    if not average:
        return _at(table, locations, columns, of)
    common_dimension(mesh._topology, elements)
    measures, count = mesh._measures(elements), len(mesh._topology.node_ids)
    # A row for each column, since torch scatters several times faster along the last axis.
    sums, shares = table.zeros(columns, count), measures.new_zeros(*measures.shape[:-1], 1, count)
    points = 1 if table.axis == "element" and not table.inner else None
    for batch in mesh._batches(elements, table.copies // 8):
        weights = measures[..., None, batch.places]
        found = of(table, batch, locations.coordinates(batch)[: points or len(batch.nodes)])
        terms = (weights.unsqueeze(-2) * found).unbind(-2)
        repeats = len(collapsed(batch.kind, batch.indices))
        firsts = weights.new_tensor(is_first(batch.indices)) if repeats else None
        for at, nodes in enumerate(batch.nodes):
            for total, parts in ((sums, terms[at % len(terms)]), (shares, weights)):
                parts = parts if firsts is None else parts * firsts[at]  # an element counts once at a node
                total.scatter_add_(-1, nodes.expand_as(parts), parts)
    used = None if elements is None else mesh._topology.nodes_in(elements)
    if used is not None:
        sums, shares = sums[..., used], shares[..., used]
    is_alone = shares == 0
    means = sums.div_(shares.masked_fill(is_alone, 1)).masked_fill_(is_alone, math.nan)
    return means.mT, [along(mesh, "node", used)]


def _point_weights(table: FieldRows[V], elements: Indices | None) -> Tensor:
    measures = point_measures(table.mesh, elements)
    return torch.nn.functional.pad(measures, (0, table.width - measures.shape[-1]))


def _without_padding(data: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Data (..., element, point, column) with 0 for the points that an element lacks, and weights alike."""
    weights = weights[(*[None] * (data.ndim - weights.ndim - 1), ..., None)]
    return torch.where(weights == 0, 0, data), weights


def _means(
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
        pair = _without_padding(
            table.data.unflatten(-2, (-1, table.width)), _point_weights(table, table.rows)
        )
        return pair[0].flatten(-3, -2), pair[1].flatten(-3, -2), dimension
    is_nodal = table.axis == "node" or table.inner is not None
    measures = table.mesh._measures(elements if is_nodal else table.rows)
    data = element_means(table, elements) if is_nodal else table.data
    return data, measures[(*[None] * (data.ndim - measures.ndim - 1), ..., None)], dimension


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
