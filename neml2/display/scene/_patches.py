"""Faces and bars as flat triangles and straight segments."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import ElementType, Patch, shape_functions

Array = NDArray[np.float64]

_MOST_CELLS = 20_000
_MOST_DIVISIONS = 16


def divisions_for(patches: Sequence[Patch], is_nodal: bool) -> int:
    """How finely to divide each side, for curved edges and interpolated fields to look smooth."""
    count = sum([len(patch.nodes) for patch in patches])
    is_curved = any([len(patch.kind.nodes) > len(patch.kind.shape.corners) for patch in patches])
    divisions = int(np.clip(np.sqrt(_MOST_CELLS / max(count, 1)), 1 + is_curved, _MOST_DIVISIONS))
    return divisions if is_nodal or is_curved else 1


def cells_of(kind: ElementType, divisions: int) -> Array:
    """The corners of the triangles or the segments into which a reference element is cut."""
    shape = kind.shape.name
    if shape in ("point", "bar"):
        ends = np.array(list(itertools.pairwise(np.linspace(0, 1, divisions + 1))))[..., None]
        return ends if shape == "bar" else ends[:1, :, :0]
    halves = np.array([[[0, 0], [1, 0], [0, 1]], [[1, 0], [1, 1], [0, 1]]])
    cells = np.concatenate([halves + origin for origin in np.ndindex(divisions, divisions)])
    return np.compress((cells.sum(2).max(1) <= divisions) | (shape == "quad"), cells / divisions, 0)


def weights_at(kind: ElementType, points: Array) -> Array:
    """The share of each node at some points of the reference element: (..., node)."""
    return shape_functions(kind, torch.tensor(points, device="cpu"))[..., 0, :].numpy()


def interpolated(kind: ElementType, points: Array, nodal: Array) -> Array:
    """Numbers on the nodes, (element, node, column), at points of the reference element."""
    return np.moveaxis(np.tensordot(weights_at(kind, points), nodal, (-1, 1)), -2, 0)
