"""Finds the element that holds a point, or is nearest to it, and the point's place there."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._core import as_array
from ._boxes import ON_ELEMENT, Boxes, reach
from ._geometry import Geometry
from ._reference import Array, clamped, distances, invert, nearest, node_points
from ._topology import Indices

# A point this near to an element, as a share of its size, counts as inside by default.
_NEAR = 0.01
_POINTS_AT_ONCE = 8192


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
        which, elements = boxes.around(points[chosen])
        search.choose_holders(chosen[which], elements)
        if len(left := chosen[search.places.elements[chosen] < 0]):
            which, elements = boxes.near(points[left], tolerance, _NEAR)
            search.choose(left[which], elements, None, is_outside=True)
    return search.places


class _Search:
    def __init__(self, mesh: Geometry, position: Tensor, points: Array, tolerance: float | None) -> None:
        self.mesh, self.position, self.points, self.tolerance = mesh, position, points, tolerance
        self.places = Places(np.full(len(points), -1), np.zeros((len(points), 3)))

    def choose_holders(self, which: Indices, elements: Indices) -> None:
        """From the centre of a badly distorted element, Newton's method may miss what a corner finds."""
        for corner in [None, *range(8)]:
            if len(which):
                self.choose(which, elements, corner, is_outside=False)
            which, elements = which[is_left := self.places.elements[which] < 0], elements[is_left]

    def choose(self, which: Indices, elements: Indices, corner: int | None, is_outside: bool) -> None:
        """Of each point's elements, note the nearest, then that of most dimensions, then the first."""
        which, elements = which[order := np.argsort(elements)], elements[order]
        coordinates, gaps, dimensions = (
            np.zeros((len(which), 3)),
            np.full(len(which), np.inf),
            np.zeros(len(which)),
        )
        for batch in self.mesh._batches(elements):
            kind, reference = batch.kind, node_points(batch.kind)
            if corner is not None and (
                len(reference) == kind.shape.dimension + 1 or corner >= len(kind.shape.corners)
            ):
                continue
            nodes = batch.gather(self.position)
            points = nodes.new_tensor(self.points[which[batch.places]].T[:, None].copy())
            start = reference.mean(0) if corner is None else 0.8 * reference[corner] + 0.2 * reference.mean(0)
            found = clamped(
                kind.shape,
                invert(kind, nodes, points, nodes.new_tensor(start)[None, None], gives_up=corner is None),
            )
            found, gap = (
                nearest(kind, nodes, points, found)
                if is_outside
                else (found, distances(kind, nodes, points, found))
            )
            box = nodes.amin(1), nodes.amax(1)
            limit = reach(
                *box, self.position.dtype, _NEAR if is_outside and self.tolerance is None else ON_ELEMENT
            )
            limit = limit + (self.tolerance or 0) * is_outside
            gaps[batch.places] = as_array(
                torch.where(
                    gap <= limit,
                    gap if is_outside else (gap / limit).nan_to_num().round(decimals=4),
                    torch.inf,
                )
            )
            coordinates[batch.places, : kind.shape.dimension] = as_array(found[0])
            dimensions[batch.places] = kind.shape.dimension
        held = np.flatnonzero(np.isfinite(gaps))
        ranked = held[np.lexsort((-dimensions[held], gaps[held].astype(np.float32), which[held]))]
        best = ranked[np.unique(which[ranked], return_index=True)[1]]
        self.places.elements[which[best]], self.places.coordinates[which[best]] = (
            elements[best],
            coordinates[best],
        )
