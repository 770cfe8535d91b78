"""A surface within a mesh. It is a mesh itself, whose integration points are locations in the original."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core import BETWEEN, as_array, relabelled, with_unit
from ...axes import Labels
from ...types import Vec
from .._geometry import ElementBatch, Geometry
from .._locations import Evaluator, Locations, evaluate, values_at
from .._reference import ElementType, PointRule, duals, shape_functions, walls, weighted_sums
from .._rows import FieldRows, V
from .._topology import POINTS, Block, Indices, Topology, as_indices
from .._transfer import to_points


class Faces(NamedTuple):
    """Faces of one type, or the lines of a plane mesh."""

    kind: ElementType
    rule: PointRule
    connectivity: Indices  # rows of the surface's nodes
    parents: Indices  # the element that each face lies in
    coordinates: Tensor  # of the integration points, within the parent: (point, face, direction)


class Surface:
    """A surface made of `faces` of the mesh `body`, on nodes with the given positions and ids.

    The faces are sides of elements, or if `plane` is given, they lie in a plane with that normal.

    Attributes:
        mesh: the faces as a mesh, with a block for each block of the body and each type of face.
    """

    def __init__(
        self,
        body: Geometry,
        faces: Sequence[Faces],
        position: Vec,
        node_ids: Labels,
        plane: Tensor | None = None,
    ) -> None:
        faces = [_without_lines_on_axis(body, x, position._data) for x in faces]
        kinds = {x.kind: x.rule for x in faces}
        parents = np.concatenate([x.parents for x in faces])
        if not len(parents):
            raise ValueError("these sides lie on the axis of revolution, and so have no area.")
        width = max([len(kind.nodes) for kind in kinds])
        rows = np.concatenate([x.connectivity[:, np.arange(width) % len(x.kind.nodes)] for x in faces])
        groups = (np.searchsorted(body._topology.starts, parents, "right") - 1) * len(kinds)
        groups += np.repeat([list(kinds).index(x.kind) for x in faces], [len(x.parents) for x in faces])
        order, blocks = np.lexsort((parents, groups)), []
        for chosen in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            number, at = divmod(int(groups[chosen[0]]), len(kinds))
            block, kind = body._topology.blocks[number], list(kinds)[at]
            connectivity = as_indices(rows[chosen, : len(kind.nodes)])
            blocks.append(Block(block.id, block.name, kind, connectivity, rule=kinds[kind]))
        self._body, self._plane, self.parents = body, plane, parents[order]
        ids = Labels(np.arange(1, len(self.parents) + 1))
        topology = Topology(body._topology.dimension, node_ids, ids, tuple(blocks))
        topology, nodes = topology.part(np.arange(len(ids)))
        self.mesh = body._of(topology, position.isel(node=nodes), body._axis)
        points = torch.cat([x.coordinates for x in faces], 1)[:, order]
        self._locations = Locations(self.parents, POINTS, len(points), lambda x: points[:, x.places])

    def position(self) -> Vec:
        return to_points(FieldRows("position", self.mesh, self.mesh._position))

    def normal(self) -> Vec:
        """The unit normal at the integration points. On the edge of a shell it is tangent to the shell."""

        def normals(table: FieldRows[Vec], batch: ElementBatch, coordinates: Tensor) -> Tensor:
            if self._plane is not None and batch.kind.shape.dimension == 3:
                return self._plane[:, None, None].expand(3, *coordinates.shape[:2])
            derivatives = shape_functions(batch.kind, coordinates)[..., 1:, :]
            tangents = weighted_sums(derivatives, table.within(batch))
            if self._plane is None:
                rows, bounds = [tangents.new_tensor(part) for part in walls(batch.kind.shape)]
                slopes = rows[(coordinates.mean(0) @ rows.T - bounds).argmax(-1)].T[:, None, None]
            else:
                slopes = (tangents * self._plane[:, None, None]).sum(-3, keepdim=True)
            found = (duals(tangents) * slopes).sum(-4)
            return found / found.square().sum(-3, keepdim=True).sqrt()

        return self._result(FieldRows("normal", self._body, with_unit(self._body._position, None)), normals)

    def field(self, table: FieldRows[V], value: Any) -> V:
        """Evaluate a field at the integration points. Integer element data, such as ids, stays per face."""
        if table.axis == "node" or table.inner or value.dtype.is_floating_point or value.dtype.is_complex:
            return self._result(table, values_at)
        picked: V = value.isel(element=self.rows_in(table))
        return relabelled(picked, picked._labels | {"element": self.mesh._topology.element_ids})

    def rows_in(self, table: FieldRows[Any]) -> Indices:
        """For each face, the index of its parent element along the field's axis `element`."""
        if table.rows is None:
            return self.parents
        order = np.argsort(table.rows)
        return order[np.searchsorted(table.rows, self.parents, sorter=order)]

    def _result(self, table: FieldRows[V], of: Evaluator) -> V:
        data = evaluate(table, self._locations, table.data.shape[-1], of)
        axes = [("element", self.mesh._topology.element_ids), self._locations.labels()]
        return table.result(BETWEEN, data, axes)


def _without_lines_on_axis(body: Geometry, faces: Faces, position: Tensor) -> Faces:
    """Drop the lines that lie on the axis of revolution, since they sweep out no area."""
    if body._axis not in ("x", "y") or not len(faces.parents):
        return faces
    radii = as_array(position[..., body._radial]).reshape(-1, position.shape[-2]).max(0)
    kept = radii[faces.connectivity].max(1) > 1e-7 * as_array(body._position._data[..., body._radial].amax())
    kind, rule, connectivity, parents, coordinates = faces
    return Faces(kind, rule, connectivity[kept], parents[kept], coordinates[:, kept])
