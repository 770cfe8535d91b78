"""What can be seen of a mesh: the outer faces of its solids, and all its other elements."""

from typing import Any, NamedTuple

import numpy as np

from .._reference import ElementType
from .._rows import FieldRows
from .._topology import Indices
from .._transfer import warn_of_unknown


class Patch(NamedTuple):
    """Faces, bars or points of one type, each with its row of nodes and the element that it belongs to."""

    kind: ElementType
    nodes: Indices
    elements: Indices


def outside(table: FieldRows[Any]) -> list[Patch]:
    """The outside of the elements that a field covers."""
    topology, elements = table.mesh._topology, table.covered()
    warn_of_unknown(topology, elements, "are not drawn")
    # A face is known by the sum of a random number for each corner. Two in 10¹⁹ have the same by chance.
    marks = np.random.default_rng(0).integers(0, 2**64, len(topology.node_ids), np.uint64)
    patches, sides, keys = [], [], []
    for block, places, rows in topology.by_block(elements):
        if (kind := block.type) is None:
            continue
        nodes = block.connectivity[rows]
        owners = np.arange(places.start, places.stop) if elements is None else elements[places]
        if kind.shape.dimension < 3:
            patches.append(Patch(kind, nodes, owners))
            continue
        for corners in kind.shape.sides:
            sides.append((*kind.side(corners), nodes, owners))
            keys.append(marks[nodes[:, corners]].sum(1))
    if sides:
        _, which, counts = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
        are_outer = np.split(counts[which] == 1, np.cumsum([len(part) for part in keys])[:-1])
        for (face, columns, nodes, owners), is_outer in zip(sides, are_outer, strict=True):
            patches.append(Patch(face, nodes[is_outer][:, columns], owners[is_outer]))
    return _joined(patches)


def _joined(patches: list[Patch]) -> list[Patch]:
    """One patch for each type, since a polycrystal has thousands of blocks."""
    by_kind: dict[ElementType, list[Patch]] = {}
    for patch in patches:
        by_kind.setdefault(patch.kind, []).append(patch)
    return [
        Patch(
            kind,
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([part.elements for part in parts]),
        )
        for kind, parts in by_kind.items()
    ]
