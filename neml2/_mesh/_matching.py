"""Finds where a field's entries lie in a mesh."""

import numpy as np

from .._core import Core
from ..axes import AxisError, LabelError, show_label
from ..types.verbs import find_labels
from ._topology import Indices, Topology

AXES = ("element", "node")


def positions_in(topology: Topology, value: Core, axis: str, field: str = "the field") -> Indices | None:
    """The position in the mesh of each entry of an axis. None if they are the whole mesh's, in order."""
    ids, labels, size = topology.ids(axis), value._labels.get(axis), value.sizes[axis]
    if labels is None and size != len(ids):
        raise AxisError(
            f"{field} has {size:,} {axis}s and the mesh has {len(ids):,}, so it is from another mesh. "
            f"If it is a selection, label its axis {axis!r} with their ids."
        )
    if labels is None or labels.equals(ids):
        return None
    positions = find_labels(axis, ids, labels.values)
    if (is_absent := positions < 0).any():
        first = show_label(labels.values[is_absent][0])
        raise LabelError(
            f"{field} is from another mesh: this one has no {axis} {first}, "
            f"and lacks {np.count_nonzero(is_absent):,} of its {size:,}. Use the mesh that it came with."
        )
    return positions
