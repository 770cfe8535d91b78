"""The parts of a mesh, for the code that converts it to xarray and to files."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from .._core import relabelled
from ..axes import Labels
from ..types import Scalar, Vec
from ._geometry import Revolution
from ._matching import positions_in
from ._mesh import Mesh
from ._topology import Indices, Topology


class MeshParts(NamedTuple):
    """Everything that makes up a mesh. `position` has the axes of the mesh's states, if any, and `node`."""

    topology: Topology
    position: Vec
    axis_of_revolution: Revolution = None

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        return cls(mesh._topology, mesh._position, mesh._axis)

    def mesh(self) -> Mesh:
        return Mesh._of(*self)

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.position.sizes)[:-2]

    def at(self, labels: Mapping[str, Any]) -> Self:
        """Select one state, such as `{"time": 4.0}`."""
        return self.of(self.mesh()._at_states_of(Scalar(0, coords=labels)))

    def part(self, elements: Indices, nodes: Indices | None = None) -> Self:
        """Keep some elements and nodes, as `Topology.part` does."""
        topology, nodes = self.topology.part(elements, nodes)
        return self._replace(topology=topology, position=self.position.isel(node=nodes))

    def rows(self, axis: str, size: int, ids: Labels | None, owner: str) -> Indices | None:
        """The index in the mesh of each entry of `element` or `node`, or None for the whole mesh in order."""
        all_ids = self.topology.ids(axis).values
        if ids is not None and ids.mesh is None and np.array_equal(all_ids, ids.values):
            return None
        field = Scalar(torch.zeros(()).expand(size), dims=axis)
        field = field if ids is None else relabelled(field, {axis: ids})
        return positions_in(self.mesh(), field, axis, owner)
