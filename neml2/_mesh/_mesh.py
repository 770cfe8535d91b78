"""The mesh that users see."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._core import Core, axis_labels, moved, relabelled
from ..axes import Labels
from ..types import Vec
from ..types.verbs import positions_of
from ._inputs import as_blocks, as_node_sets, as_position
from ._matching import AXES, positions_in
from ._topology import Topology


class Mesh:
    """Nodes, and the elements between them.

    Examples:
        >>> Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]}).position.dims
        ('node', 'vec')
    """

    _topology: Topology
    _position: Vec
    _axis: Literal["x", "y"] | None

    def __init__(
        self,
        position: Vec | ArrayLike,
        elements: Mapping[str | int, Any],
        *,
        element_ids: ArrayLike | None = None,
        node_sets: Mapping[str | int, ArrayLike] | None = None,
    ) -> None:
        position, dimension = as_position(position)
        blocks = as_blocks(elements, dimension)
        count = sum([len(block.connectivity) for block in blocks])
        topology = Topology(
            dimension,
            position._labels.get("node") or Labels(np.arange(1, position.sizes["node"] + 1)),
            axis_labels("element", np.arange(1, count + 1) if element_ids is None else element_ids),
            blocks,
            as_node_sets(node_sets or {}),
        )
        self.__setstate__((topology, moved(position, position._data.clone()), None))

    @classmethod
    def _of(cls, topology: Topology, position: Vec, axis: Literal["x", "y"] | None = None) -> Mesh:
        """A mesh from parts that are known to fit, which it shares. `axis` is that of revolution."""
        mesh = object.__new__(cls)
        mesh.__setstate__((topology, position, axis))
        return mesh

    def __getstate__(self) -> tuple[Any, ...]:
        return self._topology, self._position, self._axis

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._topology, position, self._axis = state
        self._position = relabelled(position, {**position._labels, "node": self._topology.node_ids})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mesh):
            return NotImplemented
        ours, theirs = self._position, other._position
        return self is other or (
            (self._axis, ours.dims, self._topology) == (other._axis, theirs.dims, other._topology)
            and ours._labels.keys() == theirs._labels.keys()
            and all([labels.equals(theirs._labels[name]) for name, labels in ours._labels.items()])
            and np.array_equal(ours.to_numpy(), theirs.to_numpy(), equal_nan=True)
        )

    def __hash__(self) -> int:
        return hash(self._position.shape)

    @property
    def position(self) -> Vec:
        """Where each node is. The coordinates that a mesh in 1 or 2 dimensions lacks are 0.

        Examples:
            >>> Mesh([[0], [2]], {"bar2": [[0, 1]]}).position.sel(node=2).data.tolist()
            [2.0, 0.0, 0.0]
        """
        return self._position

    def _part(self, element_ids: ArrayLike) -> Mesh:
        """The mesh of some elements and their nodes, both in this mesh's order."""
        elements = positions_of("element", self._topology.element_ids, np.ravel(element_ids), None, None)
        topology, nodes = self._topology.part(elements)
        return Mesh._of(topology, self._position.isel(node=nodes), self._axis)

    def _check_field(self, name: str, value: Core) -> None:
        """Raise unless whatever elements and nodes the value has are this mesh's."""
        for axis in AXES:
            if axis in value._layout.lead:
                positions_in(self._topology, value, axis, f"field {name!r}")
