"""The straight triangles, lines or points in which a plane cuts elements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core import as_array
from .._geometry import ElementBatch, Geometry
from .._reference import (
    Array,
    ElementType,
    combined,
    degree,
    shape_functions,
)
from .._topology import Indices
from ._cells import crossings, is_bent

SAME_POINT = 1e-9  # as a share of an element's size
STEPS = 5  # of Newton's method
# Curved elements are divided, the more finely the fewer they are.
_MOST_CELLS, _MOST_DIVISIONS = 4000, 6


class Cut(NamedTuple):
    """Straight faces within a batch: their elements there, and their corners' coordinates and positions."""

    batch: ElementBatch
    owners: Indices
    nodes: Tensor  # the elements' positions and heights: (4, node, face)
    coordinates: Tensor  # (node, face, direction)
    position: Tensor  # (3, node, face)


def cuts_through(mesh: Geometry, elements: Indices, heights: Tensor, normal: Tensor) -> Iterator[Cut]:
    batches = list(mesh._batches(elements, 4))  # each element has several faces, with several points
    divisions = 1
    if any([degree(x.kind) > 1 and is_bent(x.kind, as_array(heights[x.nodes])) for x in batches]):
        divisions = int(np.clip(np.sqrt(_MOST_CELLS / len(elements)), 1, _MOST_DIVISIONS))
    for batch in batches:
        kind, dimension = batch.kind, batch.kind.shape.dimension
        nodes = torch.cat([batch.gather(mesh._position._data), heights[None, batch.nodes]])
        sizes = as_array(nodes[:3].amax(1) - nodes[:3].amin(1)).max(0)
        parts = []
        for owners, behind, ahead in crossings(kind, as_array(nodes[3]), divisions):
            own = nodes[..., owners]
            corners = _on_edges(kind, own, nodes.new_tensor(behind), nodes.new_tensor(ahead))
            position = mapped_at(kind, corners, own)[0, :3]
            rows, which = _simplices(as_array(position), as_array(normal), sizes[owners], dimension)
            parts.append((owners[which], corners[rows, which], position[:, rows, which]))
        if any([len(owners) for owners, _, _ in parts]):
            rows_of, coordinates, positions = zip(*parts, strict=True)
            owners = np.concatenate(rows_of)
            yield Cut(batch, owners, nodes[..., owners], torch.cat(coordinates, 1), torch.cat(positions, 2))


def mapped_at(kind: ElementType, coordinates: Tensor, nodes: Tensor, rows: int = 1) -> Tensor:
    return combined(shape_functions(kind, coordinates)[..., :rows, :], nodes)


def _on_edges(kind: ElementType, nodes: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """Where the height, which is the nodes' last column, is 0 between two points."""
    first, last = [mapped_at(kind, x, nodes[3:])[0, 0] for x in (start, end)]
    share = (first / (first - last)).clamp(0, 1)
    for _ in range(STEPS * (degree(kind) > 1)):
        found = mapped_at(kind, start.lerp(end, share[..., None]), nodes[3:], 4)[:, 0]
        slope = (found[1:].movedim(0, -1) * (end - start)).sum(-1)
        share = (share - found[0] / torch.where(slope < 0, slope, last - first)).clamp(0, 1)
    return start.lerp(end, share[..., None])


def _simplices(position: Array, normal: Array, sizes: Array, dimension: int) -> tuple[Indices, Indices]:
    """Of polygons (3, corner, polygon), the corners and the polygons of triangles that have an area.

    They fan out from the corner that leaves the smallest one largest, since a polygon need not be convex.
    """
    count, least = position.shape[1], 4 * SAME_POINT * sizes
    if dimension < 3:
        lengths = np.linalg.norm(position[:, 0] - position[:, -1], axis=0)
        which = np.flatnonzero((lengths > least) | (dimension == 1))
        return np.arange(dimension)[:, None], which
    fans = (np.arange(count)[:, None, None] + [[0, x, x + 1] for x in range(1, count - 1)]) % count
    first = np.cross(normal, np.eye(3)[abs(normal).argmin()])
    plane = np.tensordot((first + 1j * np.cross(normal, first)) / np.linalg.norm(first), position, 1)
    a, b = [plane[fans[..., x]] - plane[fans[..., 0]] for x in (1, 2)]
    areas = (a.conj() * b).imag
    areas *= (hand := np.sign(areas[0].sum(0)))
    smallest, polygons = areas.min(1), np.arange(len(sizes))
    most = smallest.max(0)
    best = (smallest >= most - 0.01 * abs(most)).argmax(0)  # so that rounding breaks no tie
    which, triangles = np.nonzero(areas[best, :, polygons] > (least * sizes)[:, None])
    rows = fans[best[which], triangles].T
    return np.where(hand[which] > 0, rows, rows[::-1]), which
