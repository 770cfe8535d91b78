"""Integrals over a batch of elements of one type, on plain tensors.

Elements lie along the last axis, and points or nodes before it, so that every step runs over long rows.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..._compat import any_true
from ..._kernels.basics import root
from ._elements import ElementType
from ._functions import quadrature, sampled
from ._rules import PointRule

Vector = Sequence[Tensor]  # by components

# A volume below this fraction of the cube of the element's extent is round-off. Likewise for an area.
_NOISE = 1e-12


class Integrals:
    """Elements at their quadrature points.

    Args:
        nodes: their positions, as (..., 3, node, element).
        is_flat: whether the elements lie along just as many coordinate axes as they have dimensions.
        radial: the index of the radial coordinate, if the mesh is axisymmetric.
        points: a solver's integration points, to use in place of the exact rule.
    """

    def __init__(
        self,
        kind: ElementType,
        nodes: Tensor,
        is_flat: bool,
        radial: int | None,
        points: PointRule | None = None,
    ) -> None:
        self.rule = rule = (
            quadrature(kind, is_flat)
            if points is None
            else sampled(kind, np.array(points.points), np.array(points.weights), (len(points.weights),))
        )
        self.weights, self.values = nodes.new_tensor(rule.weights), nodes.new_tensor(rule.values)
        self.offsets = nodes - nodes[..., :1, :]  # or small elements far from the origin would lose digits
        # A single product of tensors of equal rank is twice as fast as one that broadcasts.
        rows = nodes.new_tensor(rule.distinct_slopes).expand(*nodes.shape[:-2], -1, -1) @ self.offsets
        parts = rows.split([math.prod(grid) for grid in rule.grids], -2)
        self.tangents = [
            [component.unflatten(-2, grid) for component in part.unbind(-3)]
            for part, grid in zip(parts, rule.grids, strict=True)
        ]
        # The signed Jacobian, which for a shell or a bar that is not flat is the normal or the tangent.
        match self.tangents:
            case [a, b, c]:
                oriented: Vector = [dot(_cross(a, b), c)]
            case [a, b]:
                oriented = _cross(a, b)[2:] if is_flat else _cross(a, b)
            case [a]:
                oriented = a[:1] if is_flat else a
            case _:
                oriented = [torch.ones_like(nodes[..., 0, 0, :] if points is None else nodes[..., 0, :, :])]
        self.oriented = self._at_every_point(oriented)
        self.stretch = _length(self.oriented)
        self.radius = None if radial is None or not self.tangents else self.values @ nodes[..., radial, :, :]
        self.density = self.stretch if self.radius is None else math.tau * self.radius * self.stretch
        self.measure = self.weights @ self.density  # a point counts as 1

    def of_values(self) -> Tensor:
        """The integral of each shape function: (..., node, element)."""
        return (self.values.T * self.weights) @ self.density

    def of_values_over_radius(self) -> Tensor:
        return (self.values.T * self.weights) @ (math.tau * self.stretch)

    def of_gradients(self) -> Tensor:
        """The integral of each shape function's gradient along the element: (..., 3, node, element)."""
        # Where an element has collapsed at a point of the rule, the duals vanish too, so any divisor will do.
        scale = self.density / self.stretch.masked_fill(self.stretch == 0, 1) ** 2
        if not self.tangents:
            return torch.stack([scale * math.nan] * 3, -3)
        duals = dual_directions(self.tangents)
        scale = scale * self.oriented[0] if len(duals) == 3 else scale
        weighted = self.values.new_tensor(self.rule.slopes * self.rule.weights[:, None]).flatten(0, 1).T
        components = zip(*map(self._at_every_point, duals), strict=True)
        return torch.stack([weighted @ torch.cat([scale * x for x in each], -2) for each in components], -3)

    def flaws(self, extent: Tensor, undeformed: "Integrals | None") -> Iterator[tuple[str, Tensor]]:
        """Yield each possible defect, with a mask of the elements that have it.

        A negative Jacobian is fine if it never changes sign. `extent` bounds the size of any element.
        """
        dimension = len(self.tangents)
        # Most batches pass this one cheap test, which saves a fifth of the time.
        if len(self.oriented) > 1 or any_true(~(self.oriented[0].amin() > _NOISE * extent**dimension)):
            size, noise = self.weights @ self.stretch, _NOISE * self.offsets.abs().amax((-3, -2)) ** dimension
            yield "has no size, or a node that is not finite", ~(size > noise)
            net = [self.weights[None] @ component for component in self.oriented]
            is_reversed = dot(self.oriented, net).amin(-2) < -1e-9 * size**2
            is_cancelled = _length(net)[..., 0, :] < 1e-9 * size
            yield "is tangled, so that its Jacobian changes sign", is_reversed | is_cancelled
        if undeformed is not None:
            yield "has been turned inside out", dot(self.oriented, undeformed.oriented).sum(-2) < 0
        if self.radius is not None:
            yield "reaches a negative radius", self.radius.amin(-2) < -1e-6 * self.radius.amax(-2)

    def _at_every_point(self, vector: Vector) -> Vector:
        """Broadcast components over the grid of points, and flatten the grid: (..., point, element)."""
        *states, _, _, count = self.offsets.shape
        return [x.expand(*states, *self.rule.grid, count).reshape(*states, -1, count) for x in vector]


def dual_directions(tangents: Sequence[Vector]) -> Sequence[Vector]:
    """The dual basis of the tangents, up to a common factor."""
    match tangents:
        case [a, b, c]:
            return [_cross(b, c), _cross(c, a), _cross(a, b)]
        case [a, b]:
            return [_cross(b, normal := _cross(a, b)), _cross(normal, a)]
    return tangents


def _cross(a: Vector, b: Vector) -> list[Tensor]:
    return [torch.addcmul(a[i] * b[j], a[j], b[i], value=-1) for i, j in [(1, 2), (2, 0), (0, 1)]]


def dot(a: Vector, b: Vector) -> Tensor:
    total = a[0] * b[0]
    for x, y in zip(a[1:], b[1:], strict=True):
        total = torch.addcmul(total, x, y)
    return total


def _length(vector: Vector) -> Tensor:
    return vector[0].abs() if len(vector) == 1 else root(dot(vector, vector))
