"""A surface within a mesh: a mesh of its own, whose integration points are locations in the first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core import BETWEEN, as_array, relabelled, with_unit
from ...axes import Labels
from ...types import Vec
from .._geometry import ElementBatch, Geometry
from .._locations import Evaluator, Locations, collect, values_at
from .._reference import ElementType, PointRule, combined, duals, shape_functions, walls
from .._rows import FieldRows, V
from .._topology import POINTS, Block, Indices, Topology, as_indices
from .._transfer import to_points


class Faces(NamedTuple):
    """Faces of one type, or the lines of a plane mesh.

    Attributes:
        connectivity: rows of the surface's nodes.
        parents: the element that each lies in.
        coordinates: of their integration points there, (point, face, direction).
    """

    kind: ElementType
    rule: PointRule
    connectivity: Indices
    parents: Indices
    coordinates: Tensor


class Surface:
    """Some faces, on nodes with these positions and ids.

    They are sides of elements, unless they lie in a plane with the normal `plane`.

    Attributes:
        mesh: with a block for each of the body's, and each type of face.
    """

    def __init__(
        self,
        body: Geometry,
        faces: Sequence[Faces],
        position: Vec,
        node_ids: Labels,
        plane: Tensor | None = None,
    ) -> None:
        faces = [_off_the_axis(body, x, position._data) for x in faces]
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
            blocks.append(
                Block(
                    block.id, block.name, kind, as_indices(rows[chosen, : len(kind.nodes)]), rule=kinds[kind]
                )
            )
        self._body, self._plane, self.parents = body, plane, parents[order]
        ids = Labels(np.arange(1, len(self.parents) + 1))
        topology = Topology(body._topology.dimension, node_ids, ids, tuple(blocks))
        topology, nodes = topology.part(np.arange(len(ids)))
        self.mesh = body._of(topology, position.isel(node=nodes), body._axis)
        coordinates = torch.cat([x.coordinates for x in faces], 1)[:, order]
        self._locations = Locations(
            self.parents, POINTS, len(coordinates), lambda x: coordinates[:, x.places]
        )

    def position(self) -> Vec:
        return to_points(FieldRows("position", self.mesh, self.mesh._position))

    def normal(self) -> Vec:
        """Of length 1. On the edge of a shell it lies within the shell."""

        def normals(table: FieldRows[Vec], batch: ElementBatch, coordinates: Tensor) -> Tensor:
            if self._plane is not None and batch.kind.shape.dimension == 3:
                return self._plane[:, None, None].expand(3, *coordinates.shape[:2])
            tangents = combined(shape_functions(batch.kind, coordinates)[..., 1:, :], table.within(batch))
            if self._plane is None:
                rows, bounds = [tangents.new_tensor(part) for part in walls(batch.kind.shape)]
                slopes = rows[(coordinates.mean(0) @ rows.T - bounds).argmax(-1)].T[:, None, None]
            else:
                slopes = (tangents * self._plane[:, None, None]).sum(-3, keepdim=True)
            found = (duals(tangents) * slopes).sum(-4)
            return found / found.square().sum(-3, keepdim=True).sqrt()

        return self._result(FieldRows("normal", self._body, with_unit(self._body._position, None)), normals)

    def field(self, table: FieldRows[V], value: Any) -> V:
        """At the integration points. Whole numbers on the elements, such as ids, stay as they are."""
        if table.axis == "node" or table.inner or value.dtype.is_floating_point or value.dtype.is_complex:
            return self._result(table, values_at)
        picked: V = value.isel(element=self.rows_in(table))
        return relabelled(picked, picked._labels | {"element": self.mesh._topology.element_ids})

    def rows_in(self, table: FieldRows[Any]) -> Indices:
        """Each face's element among those of a field."""
        if table.rows is None:
            return self.parents
        order = np.argsort(table.rows)
        return order[np.searchsorted(table.rows, self.parents, sorter=order)]

    def _result(self, table: FieldRows[V], of: Evaluator) -> V:
        data = collect(table, self._locations, table.data.shape[-1], of)
        axes = [("element", self.mesh._topology.element_ids), self._locations.labels()]
        return table.result(BETWEEN, data, axes)


def _off_the_axis(body: Geometry, faces: Faces, position: Tensor) -> Faces:
    """A line on the axis of revolution sweeps out no surface."""
    if body._axis not in ("x", "y") or not len(faces.parents):
        return faces
    radii = as_array(position[..., body._radial]).reshape(-1, position.shape[-2]).max(0)
    kept = radii[faces.connectivity].max(1) > 1e-7 * as_array(body._position._data[..., body._radial].amax())
    return faces._replace(
        connectivity=faces.connectivity[kept],
        parents=faces.parents[kept],
        coordinates=faces.coordinates[:, kept],
    )
