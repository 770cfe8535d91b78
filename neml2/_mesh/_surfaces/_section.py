"""A plane's cut through a mesh as a surface.

It bounds the elements behind the plane. Only if there are none do those in front give their faces.
"""

import numpy as np
import torch
from torch import Tensor

from ..._core import as_array, moved
from ...axes import AxisError, Labels
from .._geometry import Geometry
from .._means import common_dimension
from .._reference import (
    ELEMENT_TYPES,
    Array,
    ElementType,
    Integrals,
    clamped,
    degree,
    face_rule,
    invert,
    walls,
    with_derivatives,
)
from .._topology import Indices
from ._cuts import SAME_POINT, STEPS, Cut, cuts_through, mapped_at
from ._outside import nodes_of, wholes
from ._surface import Faces, Surface

_IN_PLANE, _MOST_ROUNDED = 1e-3, 0.1  # distances from the plane, as shares of an element's depth
_ROUNDING = 2e-5  # of a node and of the origin, with six digits in each of three coordinates


def section(mesh: Geometry, elements: Indices | None, origin: Tensor, normal: Tensor) -> Surface:
    for name in mesh._states:
        raise AxisError(
            f"the mesh changes along {name!r}, and with it the elements that a plane cuts. Select one entry "
            f"first, as with .isel({name}=-1)."
        )
    position = mesh._position._data
    unit = normal.to(position.device)
    if not common_dimension(mesh._topology, elements):
        raise ValueError("section: the fields have no element with a length, an area or a volume.")
    heights = (origin.to(unit) @ unit) - position.double() @ unit
    near, snapped = near_plane(mesh, elements, as_array(heights))
    mesh._cartesian()._measures(near)  # which refuses degenerate elements
    heights = heights.index_put((torch.from_numpy(snapped),), (heights - heights.detach())[snapped])
    cuts = list(cuts_through(mesh, near, heights, unit)) or list(cuts_through(mesh, near, -heights, unit))
    if not cuts:
        through, along = [", ".join([f"{x:g}" for x in vector.tolist()]) for vector in (origin, normal)]
        raise ValueError(
            f"the plane through ({through}) with the normal ({along}) misses the fields' elements."
        )
    return _surface(mesh, cuts, unit)


def near_plane(mesh: Geometry, elements: Indices | None, heights: Array) -> tuple[Indices, Indices]:
    """The elements near the plane, and the nodes of their faces that lie in it.

    Faces further off than is negligible lie in it too, if only a text file's rounding scatters them about it.
    """
    near, snapped, scattered = [[np.zeros(0, np.intp)] for _ in range(3)]
    rough, position = heights.astype(np.float32), as_array(mesh._position._data)
    for whole in wholes(mesh._topology, elements):
        kind, is_near = whole.kind, np.empty(len(whole.rows), bool)
        margin = _MOST_ROUNDED if len(kind.nodes) == len(kind.shape.corners) else 1  # for a bulge
        for start in range(0, len(is_near), 10_000):
            ends = rough.take(nodes_of(whole.picked(rows := np.s_[start : start + 10_000])))
            low, high = ends.min(0), ends.max(0)
            is_near[rows] = np.maximum(low, -high) <= margin * (high - low)
        nodes = nodes_of(whole := whole.picked(is_near))
        near.append(whole.elements)
        offsets, depths = abs(heights[nodes]), np.ptp(heights[nodes], axis=0)
        rounding = np.minimum(_ROUNDING * abs(position[nodes[0]]).max(1), _MOST_ROUNDED * depths)
        for places in [kind.nodes_on(side) for side in kind.shape.sides]:
            furthest = offsets[places].max(0)
            snapped.append(nodes[places][:, furthest <= _IN_PLANE * depths].ravel())
            scattered.append(nodes[places][:, furthest <= rounding].ravel())
    scatter = heights[np.concatenate(scattered)]
    if len(scatter) and scatter.min() <= 0 <= scatter.max():
        snapped += scattered
    return np.concatenate(near), np.unique(np.concatenate(snapped))


def _middles(cut: Cut, sides: Indices) -> Tensor:
    """The middle of each side goes the shortest way to the plane, but not off its element's face."""
    kind, found = cut.batch.kind, cut.coordinates[sides].mean(1)
    rows, bounds = [found.new_tensor(part) for part in walls(kind.shape)]
    held = torch.einsum("pew,wi,wj->peij", (found @ rows.T - bounds > -1e-9).double(), rows, rows)
    for _ in range(STEPS):
        mapped = mapped_at(kind, found, cut.nodes, 4).permute(2, 3, 0, 1)
        tangents, slopes = mapped[..., 1:, :3], mapped[..., 1:, 3:]
        metric = tangents @ tangents.mT
        size = metric.diagonal(0, -2, -1).sum(-1)[..., None, None]
        matrix = slopes * slopes.mT + 1e-7 * metric + size * (1e3 * held + 1e-12 * rows.T @ rows)
        found = clamped(kind.shape, found - torch.linalg.solve(matrix, slopes * mapped[..., :1, 3:])[..., 0])
    mapped, ends = mapped_at(kind, found, cut.nodes)[0], cut.position[:, sides]
    has_arrived = mapped[3].abs() <= 1e-7 * (ends[:, :, 0] - ends[:, :, 1]).abs().sum(0)
    return torch.where(has_arrived, mapped[:3], ends.mean(2))


def _curved(face: ElementType, cuts: list[Cut], position: Tensor, corners: Indices) -> tuple[Tensor, Indices]:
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


def _merged(cuts: list[Cut]) -> tuple[Tensor, Indices]:
    """The distinct corners, (3, node), and those of each face, (corner, face)."""
    position = torch.cat([cut.position for cut in cuts], 2)
    width = min([np.ptp(as_array(cut.nodes[:3]), axis=1).max(0).min() for cut in cuts])
    cells = np.floor(as_array(position - position[:, :1, :1]) / (SAME_POINT * width) + 0.37).astype(np.int64)
    keys = (cells * np.random.default_rng(0).integers(0, 2**63, (3, 1, 1))).sum(0)
    _, firsts, numbers = np.unique(keys, True, True)
    return position.flatten(1)[:, firsts], numbers


def _surface(mesh: Geometry, cuts: list[Cut], normal: Tensor) -> Surface:
    position, nodes = _merged(cuts)
    face = straight = ELEMENT_TYPES[("point1", "bar2", "tri3")[len(nodes) - 1]]
    if len(nodes) > 1 and any([degree(cut.batch.kind) > 1 for cut in cuts]):
        face = ELEMENT_TYPES[("bar3", "tri6")[len(nodes) - 2]]
        position, nodes = _curved(face, cuts, position, nodes)
    rule, faces = face_rule(face, 1), []
    points = position.new_tensor(rule.points)[:, None]
    for cut, rows in zip(cuts, np.split(nodes, np.cumsum([len(x.owners) for x in cuts]), 1), strict=False):
        kind, own, targets = cut.batch.kind, cut.nodes[:3], mapped_at(face, points, position[:, rows])[0]
        start = mapped_at(straight, points, cut.coordinates.detach().permute(2, 0, 1))[0].permute(1, 2, 0)
        found = with_derivatives(kind, own, targets, invert(kind, own.detach(), targets.detach(), start))
        faces.append(Faces(face, rule, rows.T, cut.batch.elements[cut.owners], found))
    ids = Labels(np.arange(1, position.shape[1] + 1))
    placed = moved(mesh._position, position.T.contiguous(), None, mesh._position._labels | {"node": ids})
    return Surface(mesh, faces, placed, ids, normal)
