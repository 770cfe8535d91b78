"""A plane's cut through a mesh as a surface.

Its faces belong to the elements behind the plane, out of which the normal points. Only where the body ends at
the plane do those in front give theirs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core import as_array, moved
from ..._kernels.basics import direction
from ...axes import AxisError, Labels
from .._geometry import ElementBatch, Geometry
from .._reference import (
    ELEMENT_TYPES,
    Array,
    ElementType,
    Integrals,
    clamped,
    combined,
    degree,
    face_rule,
    invert,
    shape_functions,
    walls,
    with_derivatives,
)
from .._search import locate
from .._topology import Indices
from .._transfer import common_dimension
from ._cells import crossings, is_bent
from ._outside import nodes_of, wholes
from ._surface import Faces, Surface

# As shares of an element's depth and of its size: a face so near lies in the plane, and points are one.
_IN_PLANE, _SAME_POINT = 1e-3, 1e-9
_STEPS = 5
# Curved elements are divided, the more finely the fewer they are.
_MOST_CELLS, _MOST_DIVISIONS = 4000, 6


class _Cut(NamedTuple):
    """Straight faces within a batch: their elements there, and their corners' coordinates and positions."""

    batch: ElementBatch
    owners: Indices
    nodes: Tensor  # the elements' positions and heights: (4, node, face)
    coordinates: Tensor  # (node, face, direction)
    position: Tensor  # (3, node, face)

    def picked(self, key: Indices) -> "_Cut":
        return _Cut(
            self.batch,
            self.owners[key],
            self.nodes[..., key],
            self.coordinates[:, key],
            self.position[..., key],
        )


def section(mesh: Geometry, elements: Indices | None, origin: Tensor, normal: Tensor) -> Surface:
    for name in mesh._states:
        raise AxisError(
            f"the mesh changes along {name!r}, and with it the elements that a plane cuts. Select one entry "
            f"first, as with .isel({name}=-1)."
        )
    position = mesh._position._data
    if not (unit := direction(normal.to(position.device, torch.float64))).isfinite().all():
        raise ValueError("section: normal has no direction. Give a vector that is not zero.")
    if not common_dimension(mesh._topology, elements):
        raise ValueError(
            "section: points have no section. Select elements with a length, an area or a volume."
        )
    heights = (origin.to(unit) @ unit) - position.double() @ unit
    near, snapped, facing = _near(mesh, elements, as_array(heights))
    mesh._cartesian()._measures(near)  # which refuses degenerate elements
    heights = heights.index_put((torch.from_numpy(snapped),), (heights - heights.detach())[snapped])
    cuts = list(_cuts(mesh, near, heights, unit))
    behind = np.unique(np.concatenate([near[:0], *[x.batch.elements[x.owners] for x in cuts]]))
    for cut in _cuts(mesh, facing, -heights, unit):
        holders = locate(mesh, position, as_array(cut.position.mean(1).T), behind, 0).elements
        cuts.append(cut.picked(np.flatnonzero(holders < 0)))
    if not (cuts := [cut for cut in cuts if len(cut.owners)]):
        through, along = [", ".join([f"{x:g}" for x in vector.tolist()]) for vector in (origin, normal)]
        raise ValueError(
            f"the plane through ({through}) with the normal ({along}) misses the fields' elements."
        )
    return _surface(mesh, cuts, unit)


def _near(mesh: Geometry, elements: Indices | None, heights: Array) -> tuple[Indices, Indices, Indices]:
    """The elements near the plane, the nodes of their faces in it, and the elements in front of those."""
    near, snapped, facing = [[np.zeros(0, np.intp)] for _ in range(3)]
    rough = heights.astype(np.float32)
    for whole in wholes(mesh._topology, elements):
        kind, is_near = whole.kind, np.empty(len(whole.rows), bool)
        margin = _IN_PLANE if len(kind.nodes) == len(kind.shape.corners) else 1  # for a bulge
        for start in range(0, len(is_near), 10_000):
            ends = rough.take(nodes_of(whole.picked(rows := np.s_[start : start + 10_000])))
            low, high = ends.min(0), ends.max(0)
            is_near[rows] = np.maximum(low, -high) <= margin * (high - low)
        found = heights[nodes := nodes_of(whole := whole.picked(is_near))]
        near.append(whole.elements)
        is_close = abs(found) <= _IN_PLANE * np.ptp(found, axis=0)
        for places in [kind.nodes_on(side) for side in kind.shape.sides]:
            lies_in = is_close[places].all(0)
            snapped.append(nodes[places][:, lies_in].ravel())
            facing.append(whole.elements[lies_in & ((found < 0) | is_close).all(0)])
    return np.concatenate(near), np.unique(np.concatenate(snapped)), np.unique(np.concatenate(facing))


def _cuts(mesh: Geometry, elements: Indices, heights: Tensor, normal: Tensor) -> Iterator[_Cut]:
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
            corners = _on_edges(
                kind, own := nodes[..., owners], nodes.new_tensor(behind), nodes.new_tensor(ahead)
            )
            position = _mapped(kind, corners, own)[0, :3]
            rows, which = _simplices(as_array(position), as_array(normal), sizes[owners], dimension)
            parts.append((owners[which], corners[rows, which], position[:, rows, which]))
        if any([len(owners) for owners, _, _ in parts]):
            rows_of, coordinates, positions = zip(*parts, strict=True)
            owners = np.concatenate(rows_of)
            yield _Cut(batch, owners, nodes[..., owners], torch.cat(coordinates, 1), torch.cat(positions, 2))


def _mapped(kind: ElementType, coordinates: Tensor, nodes: Tensor, rows: int = 1) -> Tensor:
    return combined(shape_functions(kind, coordinates)[..., :rows, :], nodes)


def _on_edges(kind: ElementType, nodes: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """Where the height, which is the nodes' last column, is 0 between two points."""
    first, last = [_mapped(kind, x, nodes[3:])[0, 0] for x in (start, end)]
    share = (first / (first - last)).clamp(0, 1)
    for _ in range(_STEPS * (degree(kind) > 1)):
        found = _mapped(kind, start.lerp(end, share[..., None]), nodes[3:], 4)[:, 0]
        slope = (found[1:].movedim(0, -1) * (end - start)).sum(-1)
        share = (share - found[0] / torch.where(slope < 0, slope, last - first)).clamp(0, 1)
    return start.lerp(end, share[..., None])


def _simplices(position: Array, normal: Array, sizes: Array, dimension: int) -> tuple[Indices, Indices]:
    """Of polygons (3, corner, polygon), the corners and the polygons of triangles that have an area.

    They fan out from the corner that leaves the smallest one largest, since a polygon need not be convex.
    """
    count, least = position.shape[1], 4 * _SAME_POINT * sizes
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
    best = (smallest >= smallest.max(0) - 0.01 * abs(smallest.max(0))).argmax(
        0
    )  # so that rounding breaks no tie
    which, triangles = np.nonzero(areas[best, :, polygons] > (least * sizes)[:, None])
    rows = fans[best[which], triangles].T
    return np.where(hand[which] > 0, rows, rows[::-1]), which


def _middles(cut: _Cut, sides: Indices) -> Tensor:
    """The middle of each side goes the shortest way to the plane, but not off its element's face."""
    kind, found = cut.batch.kind, cut.coordinates[sides].mean(1)
    rows, bounds = [found.new_tensor(part) for part in walls(kind.shape)]
    held = torch.einsum("pew,wi,wj->peij", (found @ rows.T - bounds > -1e-9).double(), rows, rows)
    for _ in range(_STEPS):
        mapped = _mapped(kind, found, cut.nodes, 4).permute(2, 3, 0, 1)
        tangents, slopes = mapped[..., 1:, :3], mapped[..., 1:, 3:]
        metric = tangents @ tangents.mT
        size = metric.diagonal(0, -2, -1).sum(-1)[..., None, None]
        matrix = slopes * slopes.mT + 1e-7 * metric + size * (1e3 * held + 1e-12 * rows.T @ rows)
        found = clamped(kind.shape, found - torch.linalg.solve(matrix, slopes * mapped[..., :1, 3:])[..., 0])
    mapped, ends = _mapped(kind, found, cut.nodes)[0], cut.position[:, sides]
    has_arrived = mapped[3].abs() <= 1e-7 * (ends[:, :, 0] - ends[:, :, 1]).abs().sum(0)
    return torch.where(has_arrived, mapped[:3], ends.mean(2))


def _curved(
    face: ElementType, cuts: list[_Cut], position: Tensor, corners: Indices
) -> tuple[Tensor, Indices]:
    """With a node in the middle of each side. A sliver that would tangle keeps straight sides."""
    sides = np.array(face.nodes[len(corners) :])
    ends = np.sort(corners[sides], 1)
    _, firsts, numbers = np.unique(ends[:, 0] * position.shape[1] + ends[:, 1], True, True)
    curved = torch.cat([_middles(cut, sides) for cut in cuts], 2).flatten(1)[:, firsts]
    straight, is_straight = position[:, ends].mean(2).flatten(1)[:, firsts], np.zeros(len(firsts), bool)
    nodes = np.concatenate([corners, numbers + position.shape[1]])
    flat = Integrals(face, torch.cat([position, straight], 1).detach()[:, nodes], False, None)
    while True:
        whole = torch.cat(
            [position, straight.where(torch.from_numpy(is_straight).to(position.device), curved)], 1
        )
        flaws = Integrals(face, whole.detach()[:, nodes], False, None).flaws(position.new_ones(()), flat)
        tangled = numbers[:, as_array(torch.stack([has_it for _, has_it in flaws]).any(0))]
        if is_straight[tangled].all():
            return whole, nodes
        is_straight[tangled] = True


def _merged(cuts: list[_Cut]) -> tuple[Tensor, Indices]:
    """The distinct corners, (3, node), and those of each face, (corner, face)."""
    position = torch.cat([cut.position for cut in cuts], 2)
    width = min([np.ptp(as_array(cut.nodes[:3]), axis=1).max(0).min() for cut in cuts])
    cells = np.floor(as_array(position - position[:, :1, :1]) / (_SAME_POINT * width) + 0.37).astype(np.int64)
    keys = (cells * np.random.default_rng(0).integers(0, 2**63, (3, 1, 1))).sum(0)
    _, firsts, numbers = np.unique(keys, True, True)
    return position.flatten(1)[:, firsts], numbers


def _surface(mesh: Geometry, cuts: list[_Cut], normal: Tensor) -> Surface:
    position, nodes = _merged(cuts)
    face = straight = ELEMENT_TYPES[("point1", "bar2", "tri3")[len(nodes) - 1]]
    if len(nodes) > 1 and any([degree(cut.batch.kind) > 1 for cut in cuts]):
        position, nodes = _curved(
            face := ELEMENT_TYPES[("bar3", "tri6")[len(nodes) - 2]], cuts, position, nodes
        )
    rule, faces = face_rule(face, 1), []
    points = position.new_tensor(rule.points)[:, None]
    for cut, rows in zip(cuts, np.split(nodes, np.cumsum([len(x.owners) for x in cuts]), 1), strict=False):
        kind, own, targets = cut.batch.kind, cut.nodes[:3], _mapped(face, points, position[:, rows])[0]
        start = _mapped(straight, points, cut.coordinates.detach().permute(2, 0, 1))[0].permute(1, 2, 0)
        found = with_derivatives(kind, own, targets, invert(kind, own.detach(), targets.detach(), start))
        faces.append(Faces(face, rule, rows.T, cut.batch.elements[cut.owners], found))
    ids = Labels(np.arange(1, position.shape[1] + 1))
    placed = moved(mesh._position, position.T.contiguous(), None, mesh._position._labels | {"node": ids})
    return Surface(mesh, faces, placed, ids, normal)
