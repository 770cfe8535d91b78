"""The map from local coordinates to positions, and back.

As in the integrals, elements lie along the last axis. Coordinates are (point, element, direction), with a
single element if all share them, and numbers on the nodes are (..., column, node, element).
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..._compat import is_plain
from ._elements import ElementType, Shape
from ._functions import Array, clamped, from_cube, shape_functions, walls
from ._integrals import Vector, dot, dual_directions

_NEWTON_STEPS, _FEW_STEPS = 30, 8
_SETTLED = 1e-6  # a Newton step this small ends the search, since the error left is about its square


def weighted_sums(functions: Tensor, nodal: Tensor) -> Tensor:
    """Sum functions (point, element, row, node) times nodal numbers: (..., row, column, point, element)."""
    functions = functions.to(nodal.dtype)
    if functions.shape[1] == 1:
        return functions[:, 0].transpose(0, 1)[:, None] @ nodal.unsqueeze(-4)
    pairs = zip(
        functions.permute(3, 2, 0, 1)[:, :, None], nodal[..., None, :, None, :, :].unbind(-2), strict=True
    )
    total = torch.mul(*next(pairs))
    for function, numbers in pairs:
        total = torch.addcmul(total, function, numbers)
    return total


def interpolated(kind: ElementType, coordinates: Tensor, nodal: Tensor) -> Tensor:
    """Interpolate numbers on the nodes at some local coordinates: (..., column, point, element)."""
    return weighted_sums(shape_functions(kind, coordinates)[..., :1, :], nodal)[..., 0, :, :, :]


def duals(tangents: Tensor) -> Tensor:
    """The gradients of the local coordinates, (..., direction, 3, point, element), from the tangents.

    In a shell or a bar they are tangent to the element. They stay finite at a collapsed corner.
    """
    if not tangents.shape[-4]:
        return tangents
    rows, size = _adjugate([x.unbind(-3) for x in tangents.unbind(-4)])
    return torch.stack([torch.stack(list(row), -3) for row in rows], -4) / size[..., None, None, :, :]


def newton_step(local: Tensor, points: Tensor) -> Tensor:
    """One Newton step in the local coordinates, towards points of shape (..., 3, point, element).

    `local` has the positions and then the tangents, as `weighted_sums` gives them.
    """
    (position, *tangents), steps = [x.unbind(-3) for x in local.unbind(-4)], [local[..., :0, 0, :, :]]
    gap = [x - y for x, y in zip(points.unbind(-3), position, strict=True)]
    if tangents:
        rows, size = _adjugate(tangents)
        steps = [(dot(row, gap) / size).unsqueeze(-3) for row in rows]
    return torch.cat(steps, -3).movedim(-3, -1)


def invert(
    kind: ElementType, nodes: Tensor, points: Tensor, start: Tensor, *, gives_up: bool = False
) -> Tensor:
    """The local coordinates of points (3, point, element). They may lie a little outside the element.

    With `gives_up`, the search ends for a point that converges outside its element, or converges slowly.
    """
    points, nodes = points - nodes[:, :1], nodes - nodes[:, :1]
    found, moving = start.new_empty(*points.shape[1:], start.shape[-1]), torch.arange(nodes.shape[-1])
    for _ in range(_FEW_STEPS if gives_up else _NEWTON_STEPS):
        step = newton_step(weighted_sums(shape_functions(kind, start), nodes), points)
        found[:, moving] = after = (start + step.nan_to_num()).clamp(-0.3, 1.3)
        change, start = (after - start).abs().sum((0, -1)), after
        is_moving = change > _SETTLED
        if gives_up:
            is_moving &= (after - clamped(kind.shape, after)).abs().sum((0, -1)) < 2 * change
        if is_moving.sum() <= 0.8 * len(moving):
            kept = is_moving.nonzero()[:, 0]
            moving, start = moving[kept.cpu()], start[:, kept]
            nodes, points = nodes[..., kept], points[..., kept]
        if not len(moving):
            break
    return found


def nearest(kind: ElementType, nodes: Tensor, points: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
    """The local coordinates nearest to the points, among `found` and the boundary, and the distances."""
    least = distances(kind, nodes, points, found)
    for centre, directions in _facets(kind.shape):
        place, along = nodes.new_tensor(centre).expand_as(found), nodes.new_tensor(directions)
        for _ in range(_FEW_STEPS if len(along) else 0):
            local = weighted_sums(shape_functions(kind, before := place), nodes)
            local = torch.cat([local[:1], torch.tensordot(along, local[1:], 1)])
            place = (place + newton_step(local, points).nan_to_num() @ along).clamp(-0.01, 1.01)
            if (place - before).abs().max() < _SETTLED:
                break
        gaps = distances(kind, nodes, points, place := clamped(kind.shape, place))
        found, least = torch.where((gaps < least)[..., None], place, found), torch.fmin(gaps, least)
    return found, least


def distances(kind: ElementType, nodes: Tensor, points: Tensor, coordinates: Tensor) -> Tensor:
    """For one point per element, its distance from the position at the given local coordinates."""
    return interpolated(kind, coordinates, nodes - points).square().sum(0).sqrt()


def with_derivatives(kind: ElementType, nodes: Tensor, points: Tensor, found: Tensor) -> Tensor:
    """Make `found` differentiable in the points and the nodes, by adding a Newton step whose value is 0."""
    if is_plain(nodes) and is_plain(points):
        return found
    step = newton_step(weighted_sums(shape_functions(kind, found), nodes), points)
    return found + (step - step.detach())


@functools.cache
def _facets(shape: Shape) -> list[tuple[Array, Array]]:
    """The faces, edges and corners of a reference element, each as its centre and the directions along it."""
    rows, bounds = walls(shape)
    corners = np.unique(from_cube(shape, np.array(list(np.ndindex(*[2] * shape.dimension)), float)), axis=0)
    facets = []
    for count in range(1, shape.dimension + 1):
        for chosen in map(list, itertools.combinations(range(len(rows)), count)):
            if (is_on := np.all(corners @ rows[chosen].T == bounds[chosen], 1)).any():
                facets.append((corners[is_on].mean(0), np.linalg.svd(rows[chosen])[2][count:]))
    return facets


def _adjugate(tangents: Sequence[Vector]) -> tuple[Sequence[Vector], Tensor]:
    """The unscaled dual basis and its divisor. A divisor of 0 is replaced by 1."""
    rows = dual_directions(tangents)
    size = dot(tangents[0], rows[0])
    return rows, size.masked_fill(size == 0, 1)
