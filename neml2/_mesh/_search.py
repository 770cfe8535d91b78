"""Finds the element that holds a point, and the point's place in it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import as_array
from ._geometry import ElementBatch, Geometry
from ._reference import ELEMENT_TYPES, Array, ElementType, clamped, node_points, shape_functions
from ._topology import Indices

# A point this near to an element, as a share of its size, is taken to lie on it.
TOLERANCE = 1e-6
# Above the greatest sum of the absolute shape functions of any type's nodes other than corners.
OVERSHOOT = 5
_BRANCHES = 4
_POINTS_AT_ONCE = 4096
_NEWTON_STEPS = 30


class Places(NamedTuple):
    """Where some points are."""

    elements: Indices  # -1 for a point in none
    coordinates: Array  # in the reference element, and 0 beyond its dimension


class Boxes:
    """A tree of boxes, with one around each element. Neighbours along a Z curve share a branch."""

    def __init__(self, mesh: Geometry, position: Tensor) -> None:
        # Single precision is enough for boxes, if they are measured from a point nearby and are padded.
        self.origin = as_array(position.nanmean(0)).astype(float)
        boxes = np.full((2, 3, len(mesh._topology.element_ids)), np.nan, np.float32)
        for batch in mesh._batches(None):
            low, high = _bounds(batch, position)
            padding = 2 * _tolerance(low, high, position.dtype)
            box = as_array(torch.stack([low - padding, high + padding])) - self.origin[:, None]
            boxes[..., batch.places] = box + np.abs(box) * [[[-2e-7]], [[2e-7]]]
        self.order = _z_order(boxes.mean(0))
        self.levels = [boxes.take(self.order, -1)]
        while self.levels[-1].shape[-1] > 1:
            below = self.levels[-1]
            level = below[..., ::_BRANCHES].copy()
            for branch in range(1, _BRANCHES):
                low_ends, high_ends = below[..., branch::_BRANCHES]
                ours = level[..., : low_ends.shape[-1]]
                np.fmin(ours[0], low_ends, out=ours[0])
                np.fmax(ours[1], high_ends, out=ours[1])
            self.levels.append(level)

    def around(self, points: Array) -> tuple[Indices, Indices]:
        """Every pair of a point and an element whose box holds it."""
        coordinates = (points - self.origin).T
        which, boxes = np.arange(len(points)), np.zeros(len(points), np.intp)
        for level in reversed(self.levels):
            which, boxes = (
                which.repeat(_BRANCHES),
                (_BRANCHES * boxes[:, None] + np.arange(_BRANCHES)).ravel(),
            )
            which, boxes = which[exists := boxes < level.shape[-1]], boxes[exists]
            for low, high, coordinate in zip(*level, coordinates, strict=True):
                holds = (low[boxes] <= (at := coordinate[which])) & (at <= high[boxes])
                which, boxes = which[holds], boxes[holds]
        return which, self.order[boxes]


def locate(mesh: Geometry, position: Tensor, points: Array, allowed: Indices | None) -> Places:
    """The places of points, among some elements or all, in one state of a mesh."""
    position = position.detach()
    boxes = (
        Boxes(mesh, position) if mesh._states else mesh._remembered("boxes", lambda: Boxes(mesh, position))
    )
    places = Places(np.full(len(points), -1), np.zeros((len(points), 3)))
    for start in range(0, len(points), _POINTS_AT_ONCE):
        which, elements = boxes.around(points[start : start + _POINTS_AT_ONCE])
        order = np.argsort(elements)
        order = order if allowed is None else order[np.isin(elements[order], allowed)]
        which, elements = which[order] + start, elements[order]
        # From the centre of a badly distorted element, Newton's method may miss what it finds from a corner.
        for corner in [None, *range(8)]:
            _choose(mesh, position, points, which, elements, corner, places)
            which, elements = which[is_left := places.elements[which] < 0], elements[is_left]
    return places


def newton_step(functions: Tensor, nodes: Tensor, points: Tensor) -> Tensor:
    """The change of reference coordinates that comes closest to the points, to first order.

    Args:
        functions: the shape functions and their slopes at the present coordinates.
        nodes: (point, node, 3).
    """
    mapped = functions @ (nodes - points[:, None])
    gap, tangents = mapped[:, 0, :, None], mapped[:, 1:]
    metric = tangents @ tangents.mT
    # At the apex of a pyramid, and where an element has collapsed, some directions lead nowhere.
    squares = metric.diagonal(0, -2, -1)
    damping = torch.diag_embed(1e-14 * squares + 1e-26 * squares.sum(-1, keepdim=True))
    step: Tensor = torch.linalg.solve_ex(metric + damping, -tangents @ gap).result
    return step[..., 0]


def _choose(
    mesh: Geometry,
    position: Tensor,
    points: Array,
    which: Indices,
    elements: Indices,
    corner: int | None,
    places: Places,
) -> None:
    """Of the candidates that hold a point, note that of most dimensions, then the nearest, then the first."""
    coordinates, gaps, dimensions = (
        np.zeros((len(which), 3)),
        np.full(len(which), np.inf),
        np.zeros(len(which)),
    )
    for batch in mesh._batches(elements):
        shape, reference = batch.kind.shape, node_points(batch.kind)
        is_affine = len(reference) == shape.dimension + 1
        if corner is not None and (is_affine or corner >= len(shape.corners)):
            continue
        start = reference.mean(0) if corner is None else 0.8 * reference[corner] + 0.2 * reference.mean(0)
        nodes = position[batch.nodes.T].double()
        found, gap = _invert(batch.kind, nodes, nodes.new_tensor(points[which[batch.places]]), start)
        gap = gap / _tolerance(nodes.amin(1).T, nodes.amax(1).T, position.dtype)
        coordinates[batch.places, : shape.dimension], gaps[batch.places] = as_array(found), as_array(gap)
        dimensions[batch.places] = shape.dimension
    ranked = np.lexsort((gaps.round(4), -dimensions, which))
    ranked = ranked[gaps[ranked] <= 1]
    best = ranked[np.unique(which[ranked], return_index=True)[1]]
    places.elements[which[best]], places.coordinates[which[best]] = elements[best], coordinates[best]


def _invert(kind: ElementType, nodes: Tensor, points: Tensor, start: Array) -> tuple[Tensor, Tensor]:
    """For each element, the coordinates within it that come nearest to its point, and the distance left."""
    found = nodes.new_tensor(start).repeat(len(nodes), 1)
    moving = torch.arange(len(nodes), device=nodes.device)
    for _ in range(_NEWTON_STEPS):
        before = found[moving]
        step = newton_step(shape_functions(kind, before), nodes[moving], points[moving])
        found[moving] = after = clamped(kind.shape, before + step.nan_to_num())
        if not len(moving := moving[(after - before).abs().sum(-1) > 1e-11]):
            break
    gap = shape_functions(kind, found)[:, :1] @ (nodes - points[:, None])
    return found, gap[:, 0].norm(dim=-1)


def _bounds(batch: ElementBatch, position: Tensor) -> tuple[Tensor, Tensor]:
    """The least and the greatest coordinates in each element. A curved one bulges beyond its nodes."""
    nodes, shape = batch.gather(position), batch.kind.shape
    corners = nodes[:, : len(shape.corners)]
    low, high = corners.amin(1), corners.amax(1)
    if len(batch.kind.nodes) == len(shape.corners):
        return low, high
    linear = ELEMENT_TYPES[f"{shape.name}{len(shape.corners)}"]
    straight = shape_functions(linear, nodes.new_tensor(node_points(batch.kind)))[:, 0] @ corners
    bulge = OVERSHOOT * (nodes - straight).abs().amax(1)
    return low - bulge, high + bulge


def _tolerance(low: Tensor, high: Tensor, dtype: torch.dtype) -> Tensor:
    """For boxes (3, element), how far outside a point may lie, with the rounding of the nodes allowed for."""
    rounding = 2 * torch.finfo(dtype).eps * torch.maximum(-low, high).amax(0)
    return (TOLERANCE * (high - low).amax(0) + rounding).clamp(min=1e-300)


def _z_order(centres: NDArray[np.floating]) -> Indices:
    """The order in which a Z curve passes some points, (3, point)."""
    centres = np.nan_to_num(centres, posinf=0, neginf=0)
    centres -= centres.min(1, keepdims=True, initial=0)
    centres *= 65535 / (centres.max(initial=0) or 1)
    spread = np.sum([((np.arange(65536) >> bit) & 1) << (3 * bit) for bit in range(16)], 0)
    return np.argsort(sum([spread[row.astype(np.uint16)] << axis for axis, row in enumerate(centres)]))
