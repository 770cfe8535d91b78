"""The transfer of fields between nodes, elements and integration points, and their gradients."""

import math
from typing import Any

import torch
from torch import Tensor

from .. import types
from .._core import BETWEEN, DERIVATIVE, is_scalar, named_after
from .._engines import refuse_codes, refuse_rotations
from ..axes import INPUT_SUFFIX, Labels
from ..types import R2, Vec
from ._geometry import Geometry
from ._lengths import length_factor
from ._locations import Evaluator, Locations, at_own_nodes, at_points, evaluate, gradients_at, values_at
from ._matching import axis_of
from ._means import element_means, means_of
from ._reference import Integrals, collapsed, is_first
from ._rows import FieldRows, V
from ._topology import OWN_NODES, POINTS, Indices

_Placed = tuple[Tensor, list[tuple[str, Labels]]]  # numbers, and the axes of their rows


def to_elements(table: FieldRows[V]) -> V:
    refuse_codes(table.value, "interpolation")
    if table.inner is None:
        axis_of("to_elements", table.value, "node")
    table.mesh._topology.warn_of_unknown(elements := table.covered(), "are NaN")
    return table.result(BETWEEN, element_means(table, elements), [_ids(table.mesh, "element", elements)])


def to_points(table: FieldRows[V]) -> V:
    locations = at_points(table.mesh, table.covered())
    return table.result(BETWEEN, *_at(table, locations, table.data.shape[-1], values_at))


def to_nodes(table: FieldRows[V], average: bool) -> V:
    if average:
        refuse_codes(table.value, "interpolation")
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

    mesh._topology.warn_of_unknown(elements, "are NaN")
    columns = 3 * table.data.shape[-1]
    if at == "element":
        data, axes = means_of(table, elements, columns, integrate), [_ids(mesh, "element", elements)]
    else:
        mesh._measures(elements)  # which refuses degenerate elements
        if at == "node":
            data, axes = _at_nodes(table, average, columns, gradients_at)
        else:
            data, axes = _at(table, at_points(mesh, elements), columns, gradients_at)
    cls: Any = Vec if is_scalar(value) else R2 if isinstance(value, Vec) else types.Tensor
    names = getattr(cls, "BASE_DIMS", (*value._layout.base, "vec" + INPUT_SUFFIX))
    result = table.result(DERIVATIVE, data, axes, [length_factor(mesh)], (cls, names, (*value.base_shape, 3)))
    return named_after("gradient", [value], result)


def _ids(mesh: Geometry, axis: str, positions: Indices | None) -> tuple[str, Labels]:
    ids = mesh._topology.ids(axis)
    return axis, ids if positions is None else ids[positions]


def _at(table: FieldRows[V], locations: Locations, columns: int, of: Evaluator) -> _Placed:
    axes = [_ids(table.mesh, "element", locations.elements), locations.labels()]
    return evaluate(table, locations, columns, of), axes


def _at_nodes(table: FieldRows[V], average: bool, columns: int, of: Evaluator) -> _Placed:
    """Evaluate `of` at each element's own nodes. With `average`, take the mean by volume at each node."""
    mesh, locations = table.mesh, at_own_nodes(table.mesh, elements := table.covered())
    if not average:
        return _at(table, locations, columns, of)
    mesh._topology.common_dimension(elements)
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
    return means.mT, [_ids(mesh, "node", used)]
