"""The outside of a mesh as flat triangles and straight segments."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import Patch, node_points, shape_functions
from ._raster import Array

_MOST_CELLS = 20_000
_MOST_DIVISIONS = 16
_CREASE = np.cos(np.radians(35))


class Surface:
    """Patches in one state, cut finely enough for curved edges and interpolated fields to look smooth.

    Attributes:
        triangles: (triangle, corner, 3), with `triangle_values` at their corners.
        bars: (segment, end, 3), with one of `bar_values` each. A point is a segment of no length.
    """

    def __init__(self, patches: Sequence[Patch], position: Array, values: Array, axis: str) -> None:
        is_nodal = axis != "element"
        count = sum([len(patch.nodes) for patch in patches])
        is_curved = any([len(patch.kind.nodes) > len(patch.kind.shape.corners) for patch in patches])
        self.divisions = int(np.clip(np.sqrt(_MOST_CELLS / count), 1 + is_curved, _MOST_DIVISIONS))
        self.divisions = self.divisions if is_nodal or is_curved else 1
        self.position, self.faces = position, [patch for patch in patches if patch.kind.shape.dimension == 2]
        triangles, bars = [np.zeros((0, 3, 4))], [np.zeros((0, 2, 4))]
        for patch in patches:
            nodal = (
                values[patch.nodes]
                if axis == "node"
                else values[patch.elements[:, None], patch.places]
                if is_nodal
                else values[patch.elements, None].repeat(patch.nodes.shape[1], 1)
            )
            cells = _cells(patch.kind.shape.name, self.divisions)
            pieces = _at(patch, cells, np.dstack([position[patch.nodes], nodal]))
            if not is_nodal:  # exactly, and not as a sum of shape functions
                pieces[..., 3] = values[patch.elements, None, None]
            (triangles if cells.shape[1] == 3 else bars).append(pieces.reshape(-1, cells.shape[1], 4))
        every, lines = np.concatenate(triangles), np.concatenate(bars)
        self.triangles, self.triangle_values = every[..., :3], every[..., 3]
        self.bars, self.bar_values = lines[..., :3], lines[..., 3].mean(1)

    def edges(self) -> tuple[Array, NDArray[np.bool_]]:
        """The segments of each edge of a face, and which are on the outline as seen along z.

        The outline is where a surface ends, has a crease or folds out of sight.
        """
        ends, curves, inward = (
            [np.zeros((0, 2), int)],
            [np.zeros((0, self.divisions + 1, 3))],
            [np.zeros((0, 3))],
        )
        for patch in self.faces:
            nodes, reference = self.position[patch.nodes], node_points(patch.kind)
            for side in patch.kind.shape.sides:
                ends.append(np.sort(patch.nodes[:, side]))
                start, end = reference[list(side)]
                curves.append(_at(patch, np.linspace(start, end, self.divisions + 1), nodes))
                middle = (start + end) / 2
                within = _at(patch, np.array([middle, 0.99 * middle + 0.01 * reference.mean(0)]), nodes)
                inward.append(within[:, 1] - within[:, 0])
        pairs, curve = np.concatenate(ends).astype(np.int64), np.concatenate(curves)
        keys = pairs @ [len(self.position), 1]
        order = np.argsort(keys)
        _, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
        one, other = order[first], order[first + counts - 1]
        along = self.position[pairs[one, 1]] - self.position[pairs[one, 0]]
        # Faces may have either hand, so normals come from the edge. Those of a smooth surface are opposed.
        a, b = [np.cross(along, np.concatenate(inward)[face]) for face in (one, other)]
        is_smooth = -(a * b).sum(1) >= _CREASE * np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        is_outline = (counts != 2) | ~is_smooth | (a[:, 2] * b[:, 2] > 0)
        segments = np.stack([curve[one, :-1], curve[one, 1:]], 2).reshape(-1, 2, 3)
        return segments, is_outline.repeat(self.divisions)


def _at(patch: Patch, points: Array, nodal: Array) -> Array:
    """Numbers on the nodes, (element, node, column), at points of the reference element."""
    weights = shape_functions(patch.kind, torch.tensor(points, device="cpu"))[..., 0, :].numpy()
    return np.moveaxis(np.tensordot(weights, nodal, (-1, 1)), -2, 0)


def _cells(shape: str, divisions: int) -> Array:
    """The corners of the triangles or the segments into which a reference element is cut."""
    if shape in ("point", "bar"):
        ends = np.array(list(itertools.pairwise(np.linspace(0, 1, divisions + 1))))[..., None]
        return ends if shape == "bar" else ends[:1, :, :0]
    halves = np.array([[[0, 0], [1, 0], [0, 1]], [[1, 0], [1, 1], [0, 1]]])
    cells = np.concatenate([halves + origin for origin in np.ndindex(divisions, divisions)])
    return np.compress((cells.sum(2).max(1) <= divisions) | (shape == "quad"), cells / divisions, 0)
