"""A plane's cut through a mesh as a surface.

An element is divided into cells of its own shape. Each is treated as a collapsed cube, and cut as in marching
cubes. Neighbours divide their common face alike, so that their polygons meet without a gap or an overlap.
Where the plane lies between two elements, the face belongs to the one behind it. The elements in front
are used only if nothing lies behind.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core import as_array, moved
from ...axes import AxisError, Labels
from .._geometry import ElementBatch, Geometry
from .._reference import (
    ELEMENT_TYPES,
    Array,
    ElementType,
    Integrals,
    Shape,
    clamped,
    degree,
    face_rule,
    from_cube,
    interpolated,
    invert,
    node_points,
    shape_functions,
    shape_values,
    walls,
    weighted_sums,
    with_derivatives,
)
from .._topology import Indices
from ._surface import Faces, Surface

_IN_PLANE, _MOST_ROUNDED = 1e-3, 0.1  # distances from the plane, as fractions of an element's depth
_ROUNDING = 2e-5  # the relative error of a distance between points that were written with six digits
_SAME_POINT = 1e-9  # points closer than this fraction of an element's size are one
_STEPS = 5  # of Newton's method
# Curved elements are subdivided. The fewer of them there are, the finer the division.
_MOST_CELLS, _MOST_DIVISIONS = 4000, 6
_CUBES = [ELEMENT_TYPES[name] for name in ("point1", "bar2", "quad4", "hex8")]


class Cut(NamedTuple):
    """The flat faces of a cut through one batch. `owners` gives each face's element within the batch."""

    batch: ElementBatch
    owners: Indices
    nodes: Tensor  # the elements' positions and heights: (4, node, face)
    coordinates: Tensor  # (node, face, direction)
    position: Tensor  # (3, node, face)


def section(mesh: Geometry, elements: Indices | None, origin: Tensor, normal: Tensor) -> Surface:
    for name in mesh._states:
        raise AxisError(
            f"the mesh changes along {name!r}, and with it the elements that a plane cuts. Select one entry "
            f"first, as with .isel({name}=-1)."
        )
    position = mesh._position._data
    unit = normal.to(position.device)
    if not mesh._topology.common_dimension(elements):
        raise ValueError("section: the fields have no element with a length, an area or a volume.")
    heights = (origin.to(unit) @ unit) - position.double() @ unit
    near, snapped = near_plane(mesh, elements, as_array(heights))
    mesh._refuse_degenerate(near)
    heights = heights.index_put((torch.from_numpy(snapped),), (heights - heights.detach())[snapped])
    cuts = list(_cuts_through(mesh, near, heights, unit)) or list(_cuts_through(mesh, near, -heights, unit))
    if not cuts:
        through, along = [", ".join([f"{x:g}" for x in vector.tolist()]) for vector in (origin, normal)]
        raise ValueError(
            f"the plane through ({through}) with the normal ({along}) misses the fields' elements."
        )
    return _surface(mesh, cuts, unit)


def near_plane(mesh: Geometry, elements: Indices | None, heights: Array) -> tuple[Indices, Indices]:
    """The elements near the plane, and the nodes of those of their faces that lie in the plane.

    A face also counts as in the plane if the rounding of a text file explains its scatter to both sides.
    """
    near, snapped, scattered = [[np.zeros(0, np.intp)] for _ in range(3)]
    rough, position = heights.astype(np.float32), as_array(mesh._position._data)
    for whole in mesh._topology.whole_elements(elements):
        kind, is_near = whole.kind, np.empty(len(whole.rows), bool)
        margin = _MOST_ROUNDED if kind == kind.linear else 1  # a curved element may bulge
        for start in range(0, len(is_near), 10_000):
            ends = rough.take(whole.picked(rows := np.s_[start : start + 10_000]).nodes())
            low, high = ends.min(0), ends.max(0)
            is_near[rows] = np.maximum(low, -high) <= margin * (high - low)
        nodes = (whole := whole.picked(is_near)).nodes()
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
    """Project the midpoint of each side onto the plane, keeping it on any element face that it lies on."""
    kind, found = cut.batch.kind, cut.coordinates[sides].mean(1)
    rows, bounds = [found.new_tensor(part) for part in walls(kind.shape)]
    held = torch.einsum("pew,wi,wj->peij", (found @ rows.T - bounds > -1e-9).double(), rows, rows)
    for _ in range(_STEPS):
        local = weighted_sums(shape_functions(kind, found), cut.nodes).permute(2, 3, 0, 1)
        tangents, slopes = local[..., 1:, :3], local[..., 1:, 3:]
        metric = tangents @ tangents.mT
        size = metric.diagonal(0, -2, -1).sum(-1)[..., None, None]
        matrix = slopes * slopes.mT + 1e-7 * metric + size * (1e3 * held + 1e-12 * rows.T @ rows)
        found = clamped(kind.shape, found - torch.linalg.solve(matrix, slopes * local[..., :1, 3:])[..., 0])
    middles, ends = interpolated(kind, found, cut.nodes), cut.position[:, sides]
    has_arrived = middles[3].abs() <= 1e-7 * (ends[:, :, 0] - ends[:, :, 1]).abs().sum(0)
    return torch.where(has_arrived, middles[:3], ends.mean(2))


def _curved(face: ElementType, cuts: list[Cut], position: Tensor, corners: Indices) -> tuple[Tensor, Indices]:
    """Add a node in the middle of each side. A sliver that would then be tangled keeps straight sides."""
    sides = np.array(face.nodes[len(corners) :])
    ends = np.sort(corners[sides], 1)
    _, firsts, numbers = np.unique(ends[:, 0] * position.shape[1] + ends[:, 1], True, True)
    curved = torch.cat([_middles(cut, sides) for cut in cuts], 2).flatten(1)[:, firsts]
    straight, is_straight = position[:, ends].mean(2).flatten(1)[:, firsts], np.zeros(len(firsts), bool)
    nodes = np.concatenate([corners, numbers + position.shape[1]])
    flat = Integrals(face, torch.cat([position, straight], 1).detach()[:, nodes], False, None)
    while True:
        middles = straight.where(torch.from_numpy(is_straight).to(position.device), curved)
        whole = torch.cat([position, middles], 1)
        flaws = Integrals(face, whole.detach()[:, nodes], False, None).flaws(position.new_ones(()), flat)
        tangled = numbers[:, as_array(torch.stack([has_it for _, has_it in flaws]).any(0))]
        if is_straight[tangled].all():
            return whole, nodes
        is_straight[tangled] = True


def _merged(cuts: list[Cut]) -> tuple[Tensor, Indices]:
    """Merge coincident corners. Returns their positions (3, node) and the connectivity (corner, face)."""
    position = torch.cat([cut.position for cut in cuts], 2)
    width = min([np.ptp(as_array(cut.nodes[:3]), axis=1).max(0).min() for cut in cuts])
    cells = np.floor(as_array(position - position[:, :1, :1]) / (_SAME_POINT * width) + 0.37).astype(np.int64)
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
        kind, own, targets = cut.batch.kind, cut.nodes[:3], interpolated(face, points, position[:, rows])
        start = interpolated(straight, points, cut.coordinates.detach().permute(2, 0, 1)).permute(1, 2, 0)
        found = with_derivatives(kind, own, targets, invert(kind, own.detach(), targets.detach(), start))
        faces.append(Faces(face, rule, rows.T, cut.batch.elements[cut.owners], found))
    ids = Labels(np.arange(1, position.shape[1] + 1))
    placed = moved(mesh._position, position.T.contiguous(), None, mesh._position._labels | {"node": ids})
    return Surface(mesh, faces, placed, ids, normal)


def _cuts_through(mesh: Geometry, elements: Indices, heights: Tensor, normal: Tensor) -> Iterator[Cut]:
    batches = list(mesh._batches(elements, 4))  # each element has several faces, with several points
    divisions = 1
    if any([degree(x.kind) > 1 and _is_bent(x.kind, as_array(heights[x.nodes])) for x in batches]):
        divisions = int(np.clip(np.sqrt(_MOST_CELLS / len(elements)), 1, _MOST_DIVISIONS))
    for batch in batches:
        kind, dimension = batch.kind, batch.kind.shape.dimension
        nodes = torch.cat([batch.gather(mesh._position._data), heights[None, batch.nodes]])
        sizes = as_array(nodes[:3].amax(1) - nodes[:3].amin(1)).max(0)
        parts = []
        for owners, behind, ahead in _crossings(kind, as_array(nodes[3]), divisions):
            own = nodes[..., owners]
            corners = _on_edges(kind, own, nodes.new_tensor(behind), nodes.new_tensor(ahead))
            position = interpolated(kind, corners, own[:3])
            rows, which = _simplices(as_array(position), as_array(normal), sizes[owners], dimension)
            parts.append((owners[which], corners[rows, which], position[:, rows, which]))
        if any([len(owners) for owners, _, _ in parts]):
            rows_of, coordinates, positions = zip(*parts, strict=True)
            owners = np.concatenate(rows_of)
            yield Cut(batch, owners, nodes[..., owners], torch.cat(coordinates, 1), torch.cat(positions, 2))


def _on_edges(kind: ElementType, nodes: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """The point between `start` and `end` at which the height, the last column of `nodes`, is 0."""
    first, last = [interpolated(kind, x, nodes[3:])[0] for x in (start, end)]
    share = (first / (first - last)).clamp(0, 1)
    for _ in range(_STEPS * (degree(kind) > 1)):
        found = weighted_sums(shape_functions(kind, start.lerp(end, share[..., None])), nodes[3:])[:, 0]
        slope = (found[1:].movedim(0, -1) * (end - start)).sum(-1)
        share = (share - found[0] / torch.where(slope < 0, slope, last - first)).clamp(0, 1)
    return start.lerp(end, share[..., None])


def _simplices(position: Array, normal: Array, sizes: Array, dimension: int) -> tuple[Indices, Indices]:
    """Triangulate polygons (3, corner, polygon). Returns the corners and the polygon of each triangle.

    A polygon need not be convex, so the triangles fan out from the corner that maximises the smallest area.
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
    most = smallest.max(0)
    best = (smallest >= most - 0.01 * abs(most)).argmax(0)  # so that rounding breaks no tie
    which, triangles = np.nonzero(areas[best, :, polygons] > (least * sizes)[:, None])
    rows = fans[best[which], triangles].T
    return np.where(hand[which] > 0, rows, rows[::-1]), which


def _crossings(kind: ElementType, heights: Array, divisions: int) -> Iterator[tuple[Indices, Array, Array]]:
    """Cut elements into polygons, grouped by their number of corners. In 2-D they are lines, in 1-D points.

    Args:
        heights: the nodes' distances behind the plane, (node, element).
        divisions: the number of cells along an edge.

    Yields:
        The element of each polygon, and the two ends of the edge that each corner lies on, as (corner,
        polygon, direction). The first end is behind the plane, and the second is on it or in front.
    """
    points = cubes_in(kind.shape, divisions)
    is_behind = _interpolated(kind, points, heights) > 1e-12 * np.ptp(heights, axis=0)
    cases = np.packbits(is_behind, 0, "little").ravel()
    for loop_cases, edges in polygons(kind.shape.dimension):
        bounds = np.searchsorted(loop_cases, np.arange(257))
        if len(found := np.repeat(np.arange(len(cases)), np.diff(bounds)[cases])):
            ends = edges[bounds[cases[found]] + np.arange(len(found)) - np.searchsorted(found, found)].T
            cells, elements = np.divmod(found, heights.shape[1])
            yield elements, points[ends[0], cells], points[ends[1], cells]


def _is_bent(kind: ElementType, heights: Array) -> bool:
    """Whether the nodes' distances from the plane are far from linear in some element."""
    corners = len(kind.shape.corners)
    straight = _interpolated(kind.linear, node_points(kind)[corners:], heights[:corners])
    return bool((abs(heights[corners:] - straight) > 1e-3 * np.ptp(heights, axis=0)).any())


def _interpolated(kind: ElementType, points: Array, heights: Array) -> Array:
    return as_array(torch.from_numpy(shape_values(kind, points)) @ torch.from_numpy(heights))


@functools.cache
def cubes_in(shape: Shape, divisions: int) -> Array:
    """The corners of the cells, (corner, cell, direction). A simplex is tiled by ordering the coordinates."""
    size, corners, cells = shape.simplex, from_cube(shape, node_points(_CUBES[shape.dimension])), []
    for origin in np.ndindex(*[divisions] * shape.dimension):
        for order in itertools.permutations(range(size)):
            steps = np.eye(size)[list(order)].cumsum(0)
            if not size or (np.diff(origin[:size] + steps.mean(0)) > 0).all():
                ascending = origin[:size] + corners[:, :size] @ steps
                cells.append(np.hstack([np.diff(ascending, prepend=0), origin[size:] + corners[:, size:]]))
    return np.asarray(np.stack(cells, 1) / divisions)


@functools.cache
def polygons(dimension: int) -> list[tuple[Indices, Indices]]:
    """For each number of corners, the cases that have such a polygon, and its edges (polygon, corner, 2).

    A case has a bit for each corner of the cube that is behind the plane.
    """
    shape, found = _CUBES[dimension].shape, dict[int, list[tuple[int, list[tuple[int, int]]]]]()
    faces = shape.sides if dimension == 3 else [tuple(range(2**dimension))]
    for case in range(1, 2**2**dimension - 1):
        # Walking round a face, the cut joins the edge where we go behind the plane to that where we return.
        following = {}
        for face in faces:
            steps = [(a, b) for a, b in itertools.pairwise([*face, face[0]]) if (case >> a ^ case >> b) & 1]
            for (a, b), back in itertools.pairwise([*steps, *steps[:1]]):
                if case >> b & 1:
                    following[b, a] = back
        while following:
            loop = [next(iter(following))]
            while loop[-1] in following and (edge := following.pop(loop[-1])) != loop[0]:
                loop.append(edge)
            found.setdefault(len(loop), []).append((case, loop))
    return [(np.array([x[0] for x in loops]), np.array([x[1] for x in loops])) for loops in found.values()]
