"""A plane's cut through a mesh as a surface.

Its faces belong to the elements behind the plane, out of which the normal points. Only where the body ends at
the plane do those in front give theirs.
"""

import numpy as np
import torch
from torch import Tensor

from ..._core import as_array, moved
from ..._kernels.basics import direction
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
from .._search import locate
from .._topology import Indices
from ._cuts import SAME_POINT, STEPS, Cut, cuts_through, mapped_at
from ._outside import nodes_of, wholes
from ._surface import Faces, Surface

_IN_PLANE = 1e-3  # a face that is within this share of its element's depth lies in the plane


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
    cuts = list(cuts_through(mesh, near, heights, unit))
    behind = np.unique(np.concatenate([near[:0], *[x.batch.elements[x.owners] for x in cuts]]))
    for cut in cuts_through(mesh, facing, -heights, unit):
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
