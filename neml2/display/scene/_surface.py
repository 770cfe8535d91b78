"""A field on the visible part of a mesh, as triangles and segments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import OWN_NODES, FieldRows, Mesh, Patch, Topology, near_plane, node_points, outside, section
from ...types import Scalar, Vec
from ._patches import Array, cells_of, divisions_for, edges_of, interpolated


class Skin(NamedTuple):
    """The visible patches of a mesh in one state, and a field on them."""

    patches: Sequence[Patch]
    position: Array
    values: Array  # (node or element, local node, component)
    axis: str  # where the field lies: "node", "element" or "local_node"
    parents: NDArray[Any] | None = None  # for the faces of a section, the element that each lies in

    def at_nodes(self, patch: Patch) -> Array:
        """The positions and then the field: (face, node, column)."""
        rows = patch.nodes if self.axis == "node" else patch.elements[:, None]
        places = patch.places if self.axis == OWN_NODES else np.zeros_like(patch.places)
        return np.dstack([self.position[patch.nodes], self.values[rows, places]])

    def cap(self, topology: Topology, solids: NDArray[Any], origin: Array, normal: Array) -> list["Skin"]:
        """The field on a plane's section through some solid elements. Empty if the plane misses them."""
        body = Mesh._of(topology, Vec(torch.tensor(self.position), dims="node"))
        if not len(near_plane(body, solids, (origin - self.position) @ normal)[0]):
            return []
        cut = section(body, solids, torch.tensor(origin), torch.tensor(normal))
        faces: Any = cut.mesh
        if self.axis == "element":
            values = self.values[cut.parents]
        else:
            field = Scalar(self.values, 2, dims=("element", OWN_NODES, "component"))
            if self.axis == "node":
                field = Scalar(self.values[:, 0], 1, dims=("node", "component"))
            own = faces.to_nodes(cut.field(FieldRows("plot", body, field), field), average=False)
            values = own.transpose("element", OWN_NODES, "component").to_numpy()
        patches = outside(faces._topology, None)
        axis = "element" if self.axis == "element" else OWN_NODES
        return [Skin(patches, faces._position.to_numpy(), values, axis, cut.parents)]


class Surface:
    """A skin cut into flat cells, without what lies in front of a plane. Columns are x, y, z and the field.

    Attributes:
        triangles: (triangle, corner, 4).
        bars: (segment, end, 4). A point is a segment of no length.
    """

    def __init__(self, skin: Skin, plane: tuple[Array, Array] | None = None) -> None:
        self.skin, self.plane = skin, plane
        self.divisions = divisions_for(skin.patches, skin.axis != "element")
        triangles, bars = [np.zeros((0, 3, 4))], [np.zeros((0, 2, 4))]
        for patch in skin.patches:
            cells, nodal = cells_of(patch.kind, self.divisions), skin.at_nodes(patch)[..., :4]
            pieces = interpolated(patch.kind, cells, nodal)
            if skin.axis == "element":  # exactly, and not as a sum of shape functions
                pieces[..., 3] = nodal[:, :1, None, 3]
            (triangles if cells.shape[1] == 3 else bars).append(pieces.reshape(-1, cells.shape[1], 4))
        self.triangles, self.bars = [self._behind(np.concatenate(x)) for x in (triangles, bars)]

    def samples(self) -> Array:
        """A row of the position and all components for each node, or else for the middle of each face."""
        parts = [self.skin.at_nodes(patch) for patch in self.skin.patches]
        is_nodal = self.skin.axis == "node"
        rows = np.concatenate([x.reshape(-1, x.shape[-1]) if is_nodal else x.mean(1) for x in parts])
        return self._behind(rows[:, None])[:, 0]

    def lines(self) -> tuple[Array, Array]:
        """The segments of the outline as seen along z, and those of the elements' other edges."""
        skin, empty = self.skin, np.zeros((0, self.divisions + 1, 3))
        faces = [patch for patch in skin.patches if patch.kind.shape.dimension == 2]
        sides = [(patch, list(side)) for patch in faces for side in patch.kind.shape.sides]
        edges, curves, owners = edges_of(faces, skin.position), [empty], [np.zeros(0, int)]
        for patch, side in sides:
            start, end = node_points(patch.kind)[side]
            points = np.linspace(start, end, self.divisions + 1)
            curves.append(interpolated(patch.kind, points, skin.position[patch.nodes]))
            owners.append(patch.elements if skin.parents is None else skin.parents[patch.elements])
        curve, owner = np.concatenate(curves), np.concatenate(owners)
        segments = np.stack([curve[:, :-1], curve[:, 1:]], 2)
        is_first, is_outline = np.arange(len(owner)) >= edges.twin, edges.is_crease | edges.is_fold
        outline = segments[is_first & is_outline].reshape(-1, 2, 3)
        others = segments[is_first & ~is_outline & (owner != owner[edges.twin])].reshape(-1, 2, 3)
        return self._behind(outline), self._behind(others)

    def _behind(self, cells: Array) -> Array:
        """The parts of some triangles, segments or points that lie behind the plane."""
        if self.plane is None:
            return cells
        heights = (self.plane[0] - cells[..., :3]) @ self.plane[1]
        order = np.argsort(-heights, 1)
        cells, heights = np.take_along_axis(cells, order[..., None], 1), np.take_along_axis(heights, order, 1)
        count, size = (heights > 0).sum(1), cells.shape[1]

        def piece(behind: int, *corners: tuple[int, int]) -> Array:
            """Cut the cells that have so many corners behind. (a, b) is where that edge meets the plane."""
            points, own = cells[count == behind], heights[count == behind, :, None]
            ends = []
            for a, b in corners:
                share = 0 if a == b else own[:, a] / (own[:, a] - own[:, b])
                ends.append(points[:, a] + share * (points[:, b] - points[:, a]))
            return np.stack(ends, 1)

        parts = [cells[count == size]]
        if size > 1:
            parts.append(piece(1, *[(0, corner) for corner in range(size)]))
        if size == 3:
            parts += [piece(2, (0, 0), (1, 1), (1, 2)), piece(2, (0, 0), (1, 2), (0, 2))]
        return np.concatenate(parts)
