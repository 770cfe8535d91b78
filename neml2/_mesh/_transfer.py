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
from ._matching import refuse_repeats
from ._reference import Integrals, collapsed, is_first
from ._rows import FieldRows, V
from ._topology import Indices, Topology, title, unknown_type

_MEASURES = ("points", "lengths", "areas", "volumes")


def mean(table: FieldRows[V], skipna: bool) -> V:
    data, measures, _ = _weighted(table)
    return table.result(BETWEEN, statistics.mean(data, (data.ndim - 2,), measures, skipna))


def integral(table: FieldRows[V], skipna: bool) -> V:
    refuse_rotations(table.value, "integrate")
    data, measures, dimension = _weighted(table)
    if dimension == 0:
        raise AxisError("points have no length, area or volume. Add up their values with .sum('element').")
    total = statistics.total(data, (data.ndim - 2,), measures, skipna, None)
    return table.result(INTEGRAL, total, factors=[measure_factor(table.mesh, dimension or 0)])


def volumes(table: FieldRows[Any]) -> types.Scalar:
    """The measures of a field's elements, on its axes and those of the mesh's states."""
    mesh, value = table.mesh, table.value
    ascending = None if table.rows is None else np.unique(table.rows)
    dimension = _common_dimension(mesh._topology, ascending)
    states = mesh._position._layout.batch[:-1]
    layout = layout_of(
        [*[(name, "batch") for name in states], ("element", value.roles[value.dims.index("element")])]
    )
    labels = labels_without(mesh._position, ["node", SCALARS]) | {"element": value._labels["element"]}
    unit = measure_unit(mesh, dimension) if dimension else None
    return wrap(types.Scalar, mesh._measures(table.rows), layout, labels, unit=unit)


def to_elements(table: FieldRows[V]) -> V:
    elements = covered_elements(table)
    warn_of_unknown(table.mesh._topology, elements, "are NaN")
    return table.result(BETWEEN, element_means(table, elements), _along(table.mesh, "element", elements))


def to_nodes(table: FieldRows[V]) -> V:
    mesh, elements = table.mesh, covered_elements(table)
    _common_dimension(mesh._topology, elements)
    data = table.data if table.rows is None else table.data[..., np.argsort(table.rows), :]
    measures, count = mesh._measures(elements), len(mesh._topology.node_ids)
    # A row for each column, since torch scatters several times faster along the last axis.
    sums, shares = table.zeros(data.shape[-1], count), measures.new_zeros(*measures.shape[:-1], 1, count)
    for batch in mesh._batches(elements, table.copies // 8):
        weights = measures[..., None, batch.places]
        terms = (weights * data[..., batch.places, :].mT).contiguous()
        repeats = len(collapsed(batch.kind, batch.indices))
        firsts = weights.new_tensor(is_first(batch.indices)) if repeats else None
        for at, nodes in enumerate(batch.nodes):
            for total, parts in ((sums, terms), (shares, weights)):  # an element counts once at each node
                parts = parts if firsts is None else parts * firsts[at]
                total.scatter_add_(-1, nodes.expand_as(parts), parts)
    used = None if elements is None else mesh._topology.nodes_in(elements)
    if used is not None:
        sums, shares = sums[..., used], shares[..., used]
    is_alone = shares == 0
    means = sums.div_(shares.masked_fill(is_alone, 1)).masked_fill_(is_alone, math.nan)
    return table.result(BETWEEN, means.mT, _along(mesh, "node", used))


def gradient(table: FieldRows[V]) -> Any:
    mesh, value, elements = table.mesh, table.value, covered_elements(table)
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
    cls: Any = Vec if is_scalar(value) else R2 if isinstance(value, Vec) else types.Tensor
    names = getattr(cls, "BASE_DIMS", (*value._layout.base, "vec" + INPUT_SUFFIX))
    data = _means(table, elements, 3 * table.data.shape[-1], integrate)
    along = _along(mesh, "element", elements)
    return table.result(DERIVATIVE, data, along, [length_factor(mesh)], (cls, names, (*value.base_shape, 3)))


def element_means(table: FieldRows[V], elements: Indices | None) -> Tensor:
    """The mean of a nodal field over each of some ascending elements."""

    def integrate(integrals: Integrals, nodal: Tensor) -> Tensor:
        return (nodal * integrals.of_values().unsqueeze(-3)).sum(-2)

    return _means(table, elements, table.data.shape[-1], integrate)


def covered_elements(table: FieldRows[V]) -> Indices | None:
    """The elements that a field has, or of which it has every node, in ascending order. None for all."""
    topology, rows = table.mesh._topology, table.rows
    refuse_repeats(topology, table.axis, rows)
    if rows is None or table.axis == "element":
        return None if rows is None else np.sort(rows)
    if not len(elements := topology.elements_among(rows)):
        raise AxisError(
            f"the field's {len(rows):,} nodes make up no whole element, so it has no extent in the mesh. "
            "Select more of them, or take a plain mean or sum over 'node'."
        )
    return elements


def warn_of_unknown(topology: Topology, elements: Indices | None, fate: str) -> None:
    for block, _, _ in topology.by_block(elements):
        if block.type is None:
            warn(str(unknown_type(block, f"so they {fate}")))


def _means(
    table: FieldRows[V],
    elements: Indices | None,
    columns: int,
    integrate: Callable[[Integrals, Tensor], Tensor],
) -> Tensor:
    """From an integral of nodal values that is (..., column, element), its mean over each element."""
    mesh, data = table.mesh, table.in_mesh_order()
    means = table.zeros(len(mesh._topology.element_ids if elements is None else elements), columns)
    means.fill_(math.nan)
    for batch, integrals in mesh._integrals(elements, table.copies):
        totals = integrate(integrals, batch.gather(data))
        means[..., batch.places, :] = (totals / integrals.measure.unsqueeze(-2)).mT
    return means


def _weighted(table: FieldRows[V]) -> tuple[Tensor, Tensor, int | None]:
    """A field's mean on each element, their measures with as many axes, and their dimension."""
    elements = covered_elements(table)
    dimension = _common_dimension(table.mesh._topology, elements)
    is_nodal = table.axis == "node"
    measures = table.mesh._measures(elements if is_nodal else table.rows)
    data = element_means(table, elements) if is_nodal else table.data
    return data, measures[(*[None] * (data.ndim - measures.ndim - 1), ..., None)], dimension


def _common_dimension(topology: Topology, elements: Indices | None) -> int | None:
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


def _along(mesh: Geometry, axis: str, positions: Indices | None) -> tuple[str, Labels]:
    ids = mesh._topology.ids(axis)
    return axis, ids if positions is None else ids[positions]
