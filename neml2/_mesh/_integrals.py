"""Integrals over a batch of elements of one type, on plain tensors.

Vectors are (..., 3, point, element) or (..., 3, node, element), so that every step runs over long rows.
"""

import math

import torch
from torch import Tensor

from .._kernels.basics import root
from ._elements import ElementType
from ._reference import quadrature

Components = tuple[Tensor, ...]


class Integrals:
    """Elements at their quadrature points.

    Args:
        nodes: their positions.
        is_flat: whether the elements lie along just as many coordinate axes as they have dimensions.
        radial: which coordinate is the radius, if they stand for bodies of revolution.
    """

    def __init__(self, kind: ElementType, nodes: Tensor, is_flat: bool, radial: int | None) -> None:
        self.weights, self.values, self.slopes = map(nodes.new_tensor, quadrature(kind, is_flat))
        offsets = nodes - nodes[..., :1, :]  # or small elements far from the origin would lose digits
        # One product of matrices, and of equal ranks, is twice as fast as the plain way to write this.
        slopes = self.slopes.flatten(0, 1).expand(*nodes.shape[:-2], -1, -1)
        self.jacobian = (slopes @ offsets).unflatten(-2, self.slopes.shape[:2])
        self.tangents = self.jacobian.unbind(-3)
        # The volume, normal or tangent that a unit of the reference element maps to; if flat, just a number.
        match self.tangents:
            case [a, b, c]:
                self.oriented = _dot(_cross(a, b), c.unbind(-3)).unsqueeze(-3)
            case [a, b]:
                self.oriented = torch.stack(_cross(a, b)[2 * is_flat :], -3)
            case [a]:
                self.oriented = a[..., :1, :, :] if is_flat else a
            case _:
                self.oriented = torch.ones_like(nodes[..., :1, :, :])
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
        """The integral of each shape function's gradient along the element, which a point does not have."""
        match self.tangents:  # the basis that is dual to them, times the square of the stretch
            case [a, b, c]:
                duals = [self.oriented * torch.stack(_cross(*pair), -3) for pair in [(b, c), (c, a), (a, b)]]
            case [a, b]:
                normal = torch.stack(_cross(a, b), -3)
                duals = [torch.stack(_cross(*pair), -3) for pair in [(b, normal), (normal, a)]]
            case [a]:
                duals = [a]
            case _:
                return torch.cat([self.oriented * math.nan] * 3, -3)
        # Where an element has collapsed at a point of the rule, the duals vanish too.
        scale = (self.density / self.stretch.masked_fill(self.stretch == 0, 1) ** 2).unsqueeze(-3)
        terms: list[Tensor] = [
            (dn.T * self.weights) @ (scale * d) for dn, d in zip(self.slopes, duals, strict=True)
        ]
        return sum(terms[1:], terms[0])

    def flaws(self, undeformed: "Integrals | None") -> dict[str, Tensor]:
        """What may be wrong with an element, and with which it is. Either hand is sound, if it is kept."""
        size = self.measure if self.radius is None else self.weights @ self.stretch
        noise = 1e-13 * self.jacobian[..., 0, :].abs().flatten(-3, -2).sum(-2) ** len(self.tangents)
        components = self.oriented.unbind(-3)
        net = tuple([(self.weights @ component).unsqueeze(-2) for component in components])
        flaws = {
            "has no size, or a node that is not finite": ~(size > noise),
            "is tangled, so that its Jacobian changes sign": (
                net[0][..., 0, :].abs() < (1 - 1e-9) * size
                if len(net) == 1
                else _dot(components, net).amin(-2) <= 0
            ),
        }
        if undeformed is not None:
            flaws["has been turned inside out"] = (net[0] * undeformed.oriented[0]).sum(-2) < 0
        if self.radius is not None:
            flaws["reaches a negative radius"] = self.radius.amin(-2) < -1e-6 * self.radius.amax(-2)
        return flaws


def _cross(a: Tensor, b: Tensor) -> Components:
    (ax, ay, az), (bx, by, bz) = a.unbind(-3), b.unbind(-3)
    products = [(ay * bz, az, by), (az * bx, ax, bz), (ax * by, ay, bx)]
    return tuple([torch.addcmul(*terms, value=-1) for terms in products])


def _dot(a: Components, b: Components) -> Tensor:
    total = a[0] * b[0]
    for x, y in zip(a[1:], b[1:], strict=True):
        total = torch.addcmul(total, x, y)
    return total


def _length(vector: Tensor) -> Tensor:
    components = vector.unbind(-3)
    return components[0].abs() if len(components) == 1 else root(_dot(components, components))
