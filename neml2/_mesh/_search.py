"""Finds the element that holds a point, or is nearest to it, and the point's place there."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import as_array
from ._boxes import ON_ELEMENT, Boxes, reach
from ._geometry import Geometry
from ._reference import (
    Array,
    ElementType,
    clamped,
    combined,
    distances,
    duals,
    invert,
    nearest,
    node_points,
    shape_functions,
    walls,
)
from ._topology import Indices

# A point this near to an element, as shares of its size and of its thickness, counts as inside by default.
_NEAR, _NEAR_IF_THIN = 0.01, 0.05
_POINTS_AT_ONCE = 15_000

_Found = tuple[Tensor, Tensor]  # coordinates, and gaps that are infinite where the element will not do
_Finder = Callable[[ElementType, Tensor, Tensor], _Found]


class Places(NamedTuple):
    """Where some points are."""

    elements: Indices  # -1 for a point in none
    coordinates: Array  # in the reference element, and 0 beyond its dimension


def locate(
    mesh: Geometry, position: Tensor, points: Array, allowed: Indices | None, tolerance: float | None = None
) -> Places:
    """The places of points, among some ascending elements or all, in one state of a mesh."""
    position = position.detach()
    if allowed is None and not mesh._states:
        boxes = mesh._remembered("boxes", lambda: Boxes(mesh, position, None))
    else:
        boxes = Boxes(mesh, position, allowed)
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
        """A point that is well within its likeliest element needs no other tried.

        From the centre of a badly distorted element, Newton's method may miss what it finds from a corner.
        """
        self.choose(which[is_likeliest], elements[is_likeliest], self.well_within)
        for corner in [None, *range(8)]:
            which, elements = which[is_left := self.places.elements[which] < 0], elements[is_left]
            if len(which):
                self.choose(which, elements, functools.partial(self.within, corner=corner))

    def choose(self, which: Indices, elements: Indices, find: _Finder) -> None:
        """Of each point's elements, note the nearest, then that of most dimensions, then the first."""
        which, elements, count = which[order := np.argsort(elements)], elements[order], len(which)
        coordinates, gaps, dimensions = np.zeros((count, 3)), np.full(count, np.inf), np.zeros(count)
        for batch in self.mesh._batches(elements):
            nodes, dimension = batch.gather(self.position), batch.kind.shape.dimension
            found, gap = find(
                batch.kind, nodes, nodes.new_tensor(self.points[which[batch.places]].T[:, None].copy())
            )
            coordinates[batch.places, :dimension], gaps[batch.places] = as_array(found[0]), as_array(gap[0])
            dimensions[batch.places] = dimension
        held = np.flatnonzero(np.isfinite(gaps))
        ranked = held[np.lexsort((-dimensions[held], gaps[held].astype(np.float32), which[held]))]
        best = ranked[np.unique(which[ranked], return_index=True)[1]]
        self.places.elements[which[best]] = elements[best]
        self.places.coordinates[which[best]] = coordinates[best]

    def within(self, kind: ElementType, nodes: Tensor, points: Tensor, corner: int | None = None) -> _Found:
        found = _inverse(kind, nodes, points, corner)
        gap = distances(kind, nodes, points, found) / self._reach(nodes, ON_ELEMENT)
        return found, gap.nan_to_num().round(decimals=4).masked_fill(gap > 1, math.inf)

    def well_within(self, kind: ElementType, nodes: Tensor, points: Tensor) -> _Found:
        found, gap = self.within(kind, nodes, points)
        rows, bounds = [nodes.new_tensor(part) for part in walls(kind.shape)]
        is_sure = (found @ rows.T < bounds - 1e-4).all(-1) & (
            kind.shape.dimension == self.mesh._topology.dimension
        )
        return found, gap.where(is_sure & (gap == 0), math.inf)

    def nearest(self, kind: ElementType, nodes: Tensor, points: Tensor) -> _Found:
        found, gap = nearest(kind, nodes, points, _inverse(kind, nodes, points, None))
        limit = self._reach(nodes, ON_ELEMENT) + (self.tolerance or 0)
        if self.tolerance is None and kind.shape.dimension:
            centre = shape_functions(kind, nodes.new_tensor(node_points(kind).mean(0))[None, None])
            thickness = duals(combined(centre[..., 1:, :], nodes)).square().sum(1).amax(0).rsqrt()
            limit = limit + torch.minimum(self._reach(nodes, _NEAR), _NEAR_IF_THIN * thickness)
        return found, gap.where(gap <= limit, math.inf)

    def _reach(self, nodes: Tensor, share: float) -> Tensor:
        return reach(nodes.amin(1), nodes.amax(1), self.position.dtype, share)


def _inverse(kind: ElementType, nodes: Tensor, points: Tensor, corner: int | None) -> Tensor:
    """Coordinates within the elements, sought from the centre or from near a corner."""
    reference = node_points(kind)
    start = reference.mean(0)
    if corner is not None:
        start = 0.8 * reference[corner % len(kind.shape.corners)] + 0.2 * start
    return clamped(
        kind.shape, invert(kind, nodes, points, nodes.new_tensor(start)[None, None], gives_up=corner is None)
    )
