"""The edges of faces, and which of them give a body its outline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._mesh import Patch, node_points
from ._patches import Array, interpolated

_CREASE = np.cos(np.radians(35))


class Edges(NamedTuple):
    """Each side of each face, in the order (patch, side, face).

    Attributes:
        twin: the side of another face that lies on the same edge, or its own number if there is none.
        is_crease: whether the surface ends, branches or has a corner there.
        is_fold: whether it turns out of sight there, as seen along z.
    """

    twin: NDArray[np.intp]
    is_crease: NDArray[np.bool_]
    is_fold: NDArray[np.bool_]


def edges_of(faces: Sequence[Patch], position: Array, bodies: NDArray[Any] | None = None) -> Edges:
    """`bodies` has a number for each element, and faces with different ones share no edge."""
    keys, normals = [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    for patch in faces:
        nodes, reference = position[patch.nodes], node_points(patch.kind)
        body = 0 if bodies is None else bodies[patch.elements].astype(np.int64)
        for side in patch.kind.shape.sides:
            first, last = np.sort(patch.nodes[:, side]).astype(np.int64).T
            keys.append((body * len(position) + first) * len(position) + last)
            middle = reference[list(side)].mean(0)
            within = interpolated(
                patch.kind, np.array([middle, 0.99 * middle + 0.01 * reference.mean(0)]), nodes
            )
            # Faces may have either hand, so normals come from the edge. Where it is smooth they oppose.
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
