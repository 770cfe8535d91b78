"""A tree of boxes, with one around each element, that tells which elements a point may be in or near."""

import functools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import as_array
from ._geometry import ElementBatch, Geometry
from ._reference import ELEMENT_TYPES, Array, node_points, shape_functions
from ._topology import Indices

ON_ELEMENT = 1e-6  # as a share of an element's size, a distance that is none
# Above the greatest sum of the absolute shape functions of any type's nodes other than corners.
OVERSHOOT = 5
_BRANCHES = 4  # whose verdicts, a byte each, make up one integer
_BITS = 16


class Boxes:
    """Neighbours along a Z curve share a branch.

    Attributes:
        levels: from the elements up, (branch, 6, box). A box is its lower corner and its upper one negated.
    """

    def __init__(self, mesh: Geometry, position: Tensor, elements: Indices | None) -> None:
        # Single precision is enough for boxes, if they are measured from a point nearby and are padded.
        sample = position[:: len(position) // 1000 + 1] if len(position) else position.new_zeros(1, 3)
        self.origin = as_array(sample.nanmedian(0).values).astype(float)
        chosen = np.arange(len(mesh._topology.element_ids)) if elements is None else elements
        boxes = np.full((6, len(chosen)), np.nan, np.float32)
        for batch in mesh._batches(elements):
            low, high = _bounds(batch, position)
            padding = 2 * reach(low, high, position.dtype, ON_ELEMENT)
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
        """Every pair of a point and an element whose box holds it, and whether its middle is the nearest."""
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
        """The pairs with elements that may be the nearest, within a distance or a share of their size."""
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


def reach(low: Tensor, high: Tensor, dtype: torch.dtype, share: float) -> Tensor:
    """For boxes (3, element), a share of their size, with the rounding of the nodes allowed for."""
    rounding = 2 * torch.finfo(dtype).eps * torch.maximum(-low, high).amax(0)
    return share * (high - low).amax(0) + rounding


@functools.cache
def _spread_bits() -> Indices:
    """Each number with two zeros after every bit, so that three of them interleave."""
    return np.asarray(np.sum([((np.arange(2**_BITS) >> bit) & 1) << (3 * bit) for bit in range(_BITS)], 0))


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
