"""The geometry to draw: the visible faces as flat triangles, their edges, and the direction of view."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import ElementType, Patch, Topology, is_plane, node_points, outside, shape_values

Array = NDArray[np.float64]

_MOST_CELLS = 20_000
_MOST_DIVISIONS = 16
_CREASE = np.cos(np.radians(35))
_OBLIQUE = np.array([1.0, -1.6, 1.2])


def visible_part(verb: str, topology: Topology, elements: Any, position: Array) -> tuple[list[Patch], Array]:
    """The outside of some elements, and the positions (..., node, 3) of its nodes."""
    if not (patches := outside(topology, elements)):
        raise ValueError(f"{verb}: there is no element to draw. Select some of a type that neml2 supports.")
    points = position[..., np.unique(np.concatenate([patch.nodes.ravel() for patch in patches])), :]
    if not np.isfinite(points).all():
        raise ValueError(f"{verb}: some nodes are not at finite positions. Check the displacement.")
    return patches, points


def divisions_for(patches: Sequence[Patch], is_nodal: bool) -> int:
    """How finely to divide each side, for curved edges and interpolated fields to look smooth."""
    count = sum([len(patch.nodes) for patch in patches])
    is_curved = any([patch.kind != patch.kind.linear for patch in patches])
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


def interpolated(kind: ElementType, points: Array, nodal: Array) -> Array:
    """Interpolate numbers on the nodes, (element, node, column), at some local coordinates."""
    return np.moveaxis(np.tensordot(shape_values(kind, points), nodal, (-1, 1)), -2, 0)


class Edges(NamedTuple):
    """Each side of each face, in the order (patch, side, face)."""

    twin: NDArray[np.intp]  # another face's side on the same edge, or the side itself if there is none
    is_crease: NDArray[np.bool_]  # the surface ends, branches or has a sharp corner there
    is_fold: NDArray[np.bool_]  # the surface turns out of sight there, as seen along z


def edges_of(faces: Sequence[Patch], position: Array, bodies: NDArray[Any] | None = None) -> Edges:
    """Match the sides of faces. `bodies` numbers the elements, and different bodies share no edge."""
    keys, normals = [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    for patch in faces:
        nodes, reference = position[patch.nodes], node_points(patch.kind)
        body = 0 if bodies is None else bodies[patch.elements].astype(np.int64)
        for side in patch.kind.shape.sides:
            first, last = np.sort(patch.nodes[:, side]).astype(np.int64).T
            keys.append((body * len(position) + first) * len(position) + last)
            middle = reference[list(side)].mean(0)
            inward = np.array([middle, 0.99 * middle + 0.01 * reference.mean(0)])
            within = interpolated(patch.kind, inward, nodes)
            # Faces may be numbered either way round, so normals come from the edge. If smooth, they oppose.
            normals.append(np.cross(position[last] - position[first], within[:, 1] - within[:, 0]))
    key, normal = np.concatenate(keys), np.concatenate(normals)
    order = np.argsort(key)
    _, starts, counts = np.unique(key[order], return_index=True, return_counts=True)
    twin, count = np.empty_like(order), np.empty_like(order)
    twin[order], count[order] = order[starts + counts - 1].repeat(counts), counts.repeat(counts)
    twin[order[starts + counts - 1]] = order[starts]
    length = np.linalg.norm(normal, axis=1)
    is_smooth = -(normal * normal[twin]).sum(1) >= _CREASE * length * length[twin]
    return Edges(twin, (count != 2) | ~is_smooth, normal[:, 2] * normal[twin, 2] > 0)


def camera_for(position: Array, view: Any = None, cut_normal: Array | None = None) -> Array | None:
    """The unit vectors to the right, up and towards the eye. None for a plane mesh without a `view`.

    The default view is oblique, and from the open side of any cut.
    """
    if view is None:
        if is_plane(torch.from_numpy(position - position[..., :1, :])):
            return None
        normal = np.zeros(3) if cut_normal is None else cut_normal
        view = _OBLIQUE + normal * max(1.2 - _OBLIQUE @ normal, -2 * _OBLIQUE @ normal, 0)
    eye = np.array(view, dtype=float) if np.asarray(view).dtype.kind in "iuf" else np.zeros(0)
    if eye.shape != (3,) or not eye.any() or not np.isfinite(eye).all():
        raise ValueError(f"view is the direction towards the eye, such as (1, -1, 1), not {view!r}.")
    right = np.cross([0, 0, 1] if eye[:2].any() else [0, 1, 0], eye)
    frame = np.array([right, np.cross(eye, right), eye])
    return np.asarray(frame / np.linalg.norm(frame, axis=1, keepdims=True))
