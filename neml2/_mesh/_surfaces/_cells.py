"""Where a plane cuts elements, in their local coordinates.

An element is divided into cells of its own shape, each of which counts as a cube that has collapsed onto it.
Neighbours divide their common face alike, so that their polygons meet without a gap or an overlap.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import torch

from ..._core import as_array
from .._reference import ELEMENT_TYPES, Array, ElementType, Shape, from_cube, node_points, shape_functions
from .._topology import Indices

_CUBES = [ELEMENT_TYPES[name] for name in ("point1", "bar2", "quad4", "hex8")]


def crossings(kind: ElementType, heights: Array, divisions: int) -> Iterator[tuple[Indices, Array, Array]]:
    """The polygons, for each number of corners. A plane element has pairs of points, and a bar single ones.

    Args:
        heights: the nodes' distances behind the plane, (node, element).
        divisions: the number of cells along an edge.

    Yields:
        Each polygon's element, and for its corners (corner, polygon, direction) the two ends of the edge that
        they lie on: that behind the plane, and that on it or in front.
    """
    points = cubes_in(kind.shape, divisions)
    is_behind = _at(kind, points, heights) > 1e-12 * np.ptp(heights, axis=0)
    cases = np.packbits(is_behind, 0, "little").ravel()
    for loop_cases, edges in polygons(kind.shape.dimension):
        bounds = np.searchsorted(loop_cases, np.arange(257))
        if len(found := np.repeat(np.arange(len(cases)), np.diff(bounds)[cases])):
            ends = edges[bounds[cases[found]] + np.arange(len(found)) - np.searchsorted(found, found)].T
            cells, elements = np.divmod(found, heights.shape[1])
            yield elements, points[ends[0], cells], points[ends[1], cells]


def is_bent(kind: ElementType, heights: Array) -> bool:
    """Whether the heights in some element are far from those that its corners alone would give."""
    corners = len(kind.shape.corners)
    straight = _at(
        ELEMENT_TYPES[f"{kind.shape.name}{corners}"], node_points(kind)[corners:], heights[:corners]
    )
    return bool((abs(heights[corners:] - straight) > 1e-3 * np.ptp(heights, axis=0)).any())


def _at(kind: ElementType, points: Array, heights: Array) -> Array:
    return as_array(shape_functions(kind, torch.from_numpy(points))[..., 0, :] @ torch.from_numpy(heights))


@functools.cache
def cubes_in(shape: Shape, divisions: int) -> Array:
    """Their corners, (corner, cell, direction). A simplex is where a cube's coordinates ascend."""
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
        # Going round a face, the plane leads from the edge where we pass behind it to that where we return.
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
