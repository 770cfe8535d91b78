"""Finds the element that holds a point, or is nearest to it, and the point's local coordinates there."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import as_array
from ._geometry import ElementBatch, Geometry
from ._reference import (
    Array,
    ElementType,
    clamped,
    distances,
    duals,
    invert,
    nearest,
    node_points,
    shape_functions,
    shape_values,
    walls,
    weighted_sums,
)
from ._topology import Indices

# By default, a point counts as inside if it is within these fractions of an element's size and thickness.
_NEAR, _NEAR_IF_THIN = 0.01, 0.05
_POINTS_AT_ONCE = 15_000

_Found = tuple[Tensor, Tensor]  # local coordinates, and distances that are infinite for a rejected element
_Finder = Callable[[ElementType, Tensor, Tensor], _Found]
_ON_ELEMENT = 1e-6  # a distance below this fraction of an element's size counts as 0
# An upper bound, for all element types, on the sum of the absolute shape functions of the non-corner nodes.
OVERSHOOT = 5
_BRANCHES = 4  # per node of the tree, so that their four booleans can be read as one uint32
_BITS = 16


class Places(NamedTuple):
    elements: Indices  # -1 for a point in none
    coordinates: Array  # in the reference element, and 0 beyond its dimension


def locate(
    mesh: Geometry, position: Tensor, points: Array, allowed: Indices | None, tolerance: float | None = None
) -> Places:
    """Find points in one state of a mesh, searching only the `allowed` elements, or all."""
    position = position.detach()
    if allowed is None and not mesh._states:
        boxes = mesh._cached("boxes", lambda: _Boxes(mesh, position, None))
    else:
        boxes = _Boxes(mesh, position, allowed)
    search = _Search(mesh, position, points, tolerance)
    order = boxes.order_of(points)  # so that one point's elements are still in the cache for the next
    for chosen in np.split(order, range(_POINTS_AT_ONCE, len(order), _POINTS_AT_ONCE)):
        which, elements, is_likeliest = boxes.around(points[chosen])
        search.choose_holders(chosen[which], elements, is_likeliest)
        if len(left := chosen[search.places.elements[chosen] < 0]):
            which, elements = boxes.near(points[left], tolerance, _NEAR)
            search.choose(left[which], elements, search.nearest)
    return search.places


class _Search:
    def __init__(self, mesh: Geometry, position: Tensor, points: Array, tolerance: float | None) -> None:
        self.mesh, self.position, self.points, self.tolerance = mesh, position, points, tolerance
        self.places = Places(np.full(len(points), -1), np.zeros((len(points), 3)))

    def choose_holders(self, which: Indices, elements: Indices, is_likeliest: NDArray[np.bool_]) -> None:
        """Find the element that holds each point. If it is well inside the likeliest, try no other.

        From the centre of a badly distorted element, Newton's method may miss what it finds from a corner.
        """
        self.choose(which[is_likeliest], elements[is_likeliest], self.well_within)
        for corner in [None, *range(8)]:
            which, elements = which[is_left := self.places.elements[which] < 0], elements[is_left]
            if len(which):
                self.choose(which, elements, functools.partial(self.within, corner=corner))

    def choose(self, which: Indices, elements: Indices, find: _Finder) -> None:
        """Record each point's nearest element. Ties go to the highest dimension, then to the lowest index."""
        which, elements, count = which[order := np.argsort(elements)], elements[order], len(which)
        coordinates, gaps, dimensions = np.zeros((count, 3)), np.full(count, np.inf), np.zeros(count)
        for batch in self.mesh._batches(elements):
            nodes, dimension = batch.gather(self.position), batch.kind.shape.dimension
            points = nodes.new_tensor(self.points[which[batch.places]].T[:, None].copy())
            found, gap = find(batch.kind, nodes, points)
            coordinates[batch.places, :dimension], gaps[batch.places] = as_array(found[0]), as_array(gap[0])
            dimensions[batch.places] = dimension
        held = np.flatnonzero(np.isfinite(gaps))
        ranked = held[np.lexsort((-dimensions[held], gaps[held].astype(np.float32), which[held]))]
        best = ranked[np.unique(which[ranked], return_index=True)[1]]
        self.places.elements[which[best]] = elements[best]
        self.places.coordinates[which[best]] = coordinates[best]

    def within(self, kind: ElementType, nodes: Tensor, points: Tensor, corner: int | None = None) -> _Found:
        found = _inverse(kind, nodes, points, corner)
        gap = distances(kind, nodes, points, found) / self._reach(nodes, _ON_ELEMENT)
        return found, gap.nan_to_num().round(decimals=4).masked_fill(gap > 1, math.inf)

    def well_within(self, kind: ElementType, nodes: Tensor, points: Tensor) -> _Found:
        found, gap = self.within(kind, nodes, points)
        rows, bounds = [nodes.new_tensor(part) for part in walls(kind.shape)]
        is_full = kind.shape.dimension == self.mesh._topology.dimension
        return found, gap.where((found @ rows.T < bounds - 1e-4).all(-1) & is_full & (gap == 0), math.inf)

    def nearest(self, kind: ElementType, nodes: Tensor, points: Tensor) -> _Found:
        found, gap = nearest(kind, nodes, points, _inverse(kind, nodes, points, None))
        limit = self._reach(nodes, _ON_ELEMENT) + (self.tolerance or 0)
        if self.tolerance is None and kind.shape.dimension:
            centre = shape_functions(kind, nodes.new_tensor(node_points(kind).mean(0))[None, None])
            thickness = duals(weighted_sums(centre[..., 1:, :], nodes)).square().sum(1).amax(0).rsqrt()
            limit = limit + torch.minimum(self._reach(nodes, _NEAR), _NEAR_IF_THIN * thickness)
        return found, gap.where(gap <= limit, math.inf)

    def _reach(self, nodes: Tensor, share: float) -> Tensor:
        return _box_margin(nodes.amin(1), nodes.amax(1), self.position.dtype, share)


def _inverse(kind: ElementType, nodes: Tensor, points: Tensor, corner: int | None) -> Tensor:
    """Find local coordinates by Newton's method, starting from the centre or from near a corner."""
    reference = node_points(kind)
    start = reference.mean(0)
    if corner is not None:
        start = 0.8 * reference[corner % len(kind.shape.corners)] + 0.2 * start
    found = invert(kind, nodes, points, nodes.new_tensor(start)[None, None], gives_up=corner is None)
    return clamped(kind.shape, found)


class _Boxes:
    """A tree of the elements' bounding boxes. Elements that are neighbours on a Z curve share a branch.

    Attributes:
        levels: arrays (branch, 6, box), leaves first. A box is its lower corner and its negated upper one.
    """

    def __init__(self, mesh: Geometry, position: Tensor, elements: Indices | None) -> None:
        # Single precision is enough for boxes, if they are measured from a point nearby and are padded.
        sample = position[:: len(position) // 1000 + 1] if len(position) else position.new_zeros(1, 3)
        self.origin = as_array(sample.nanmedian(0).values).astype(float)
        chosen = np.arange(len(mesh._topology.element_ids)) if elements is None else elements
        boxes = np.full((6, len(chosen)), np.nan, np.float32)
        for batch in mesh._batches(elements):
            low, high = _bounds(batch, position)
            padding = 2 * _box_margin(low, high, position.dtype, _ON_ELEMENT)
            box = as_array(torch.cat([low, -high]) - padding) - np.r_[self.origin, -self.origin][:, None]
            boxes[:, batch.places] = box - 4e-7 * np.abs(box)
        centres = (boxes[:3] - boxes[3:]) / 2
        # The curve fills the cube in which most elements lie, so that a few distant ones do not coarsen it.
        some = np.nan_to_num(centres[:, :: len(chosen) // 1000 + 1], posinf=0, neginf=0)
        ends = np.quantile(some, [0.01, 0.99], 1) if some.size else np.zeros((2, 3))
        self.low, self.width = ends[0], (ends[1] - ends[0]).max() or 1
        order = self._along_curve(centres)
        self.elements, boxes = chosen[order], boxes.take(order, -1)
        self.levels: list[Array] = []
        while not self.levels or boxes.shape[1] > 1:
            spare = -boxes.shape[1] % _BRANCHES or _BRANCHES * (not boxes.size)
            grouped = np.pad(boxes, [(0, 0), (0, spare)], constant_values=np.nan).reshape(6, -1, _BRANCHES)
            self.levels.append(np.ascontiguousarray(grouped.transpose(1, 0, 2)))
            boxes = functools.reduce(np.fmin, grouped.transpose(2, 0, 1))

    def order_of(self, points: Array) -> Indices:
        return self._along_curve((points - self.origin).T)

    def around(self, points: Array) -> tuple[Indices, Indices, NDArray[np.bool_]]:
        """Return the points and elements whose box holds them, in pairs, and which box is best centred."""
        corners = self._as_boxes(points).astype(np.float32).repeat(_BRANCHES, -1)
        which, boxes = np.arange(len(points)), np.zeros(len(points), np.intp)
        for level in reversed(self.levels):
            verdicts = (level.take(boxes, 0) <= corners.take(which, 0)).view(np.uint32)[..., 0]
            holds = np.flatnonzero(functools.reduce(np.bitwise_and, verdicts.T).view(bool))
            which, boxes = which[rows := holds // _BRANCHES], _BRANCHES * boxes[rows] + holds % _BRANCHES
        margins = self.levels[0][boxes // _BRANCHES, :, boxes % _BRANCHES] - corners[which, :, 0]
        offsets = functools.reduce(np.add, np.square(margins[:, :3] - margins[:, 3:]).T)
        least = np.full(len(points), np.inf, np.float32)
        np.minimum.at(least, which, offsets)
        return which, self.elements[boxes], offsets == least[which]

    def near(self, points: Array, distance: float | None, share: float) -> tuple[Indices, Indices]:
        """Pair points with the elements that may be nearest, within `distance` or a `share` of their size."""
        corners, bound = self._as_boxes(points), np.full(len(points), np.inf)
        which, boxes = np.arange(len(points)), np.zeros(len(points), np.intp)
        for level in reversed(self.levels):
            found = level.take(boxes, 0)
            beyond = (found - corners[which]).reshape(-1, 2, 3, _BRANCHES)
            least, most = np.linalg.norm(beyond.max(1).clip(0), axis=1), np.linalg.norm(beyond.min(1), axis=1)
            np.fmin.at(bound, which, np.fmin.reduce(most, 1))
            limit = -share * (found[:, :3] + found[:, 3:]).min(1) if distance is None else distance
            rows, branches = np.nonzero(least <= np.minimum(bound[which, None], limit))
            which, boxes = which[rows], _BRANCHES * boxes[rows] + branches
        return which, self.elements[boxes]

    def _as_boxes(self, points: Array) -> Array:
        return np.hstack([points - self.origin, self.origin - points])[..., None]

    def _along_curve(self, points: NDArray[np.floating]) -> Indices:
        """The order in which the curve passes some points, (3, point)."""
        shares = (points - self.low[:, None].astype(points.dtype)) / float(2 * self.width) + 0.25
        cells = (np.fmin(np.fmax(shares, 0), 1) * (2**_BITS - 1)).astype(np.uint16)
        return np.argsort(sum([_spread_bits()[row] << axis for axis, row in enumerate(cells)]))


def _box_margin(low: Tensor, high: Tensor, dtype: torch.dtype, share: float) -> Tensor:
    """A fraction of the size of some boxes (3, element), plus the round-off of their coordinates."""
    rounding = 2 * torch.finfo(dtype).eps * torch.maximum(-low, high).amax(0)
    return share * (high - low).amax(0) + rounding


@functools.cache
def _spread_bits() -> Indices:
    """Each integer with two zeros inserted after every bit, so that three of them can be interleaved."""
    return np.asarray(np.sum([((np.arange(2**_BITS) >> bit) & 1) << (3 * bit) for bit in range(_BITS)], 0))


def _bounds(batch: ElementBatch, position: Tensor) -> tuple[Tensor, Tensor]:
    """The bounding box of each element, allowing for a curved one to bulge beyond its nodes."""
    nodes, kind = batch.gather(position), batch.kind
    corners = nodes[:, : len(kind.shape.corners)]
    low, high = corners.amin(1), corners.amax(1)
    if kind == kind.linear:
        return low, high
    straight = nodes.new_tensor(shape_values(kind.linear, node_points(kind))) @ corners
    bulge = OVERSHOOT * (nodes - straight).abs().amax(1)
    return low - bulge, high + bulge
