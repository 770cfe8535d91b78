"""Finds where a field's entries lie in a mesh."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
import torch

from .._compat import is_compiler_on
from .._core import Core, entry_point, values_in
from ..axes import MESH_SIZE, AxisError, LabelError, show_label
from ..types.verbs import find_labels
from ._topology import AXES, Indices, Topology

P = ParamSpec("P")
T = TypeVar("T")


def by_label(method: Callable[P, T]) -> Callable[P, T]:
    """Mark an operation of a mesh. `torch.compile` steps around it, but what that computed has no ids."""

    def uncompiled(*args: P.args, **kwargs: P.kwargs) -> T:
        for value in values_in([args, kwargs]):
            if any([axis in value.dims and axis not in value._labelled for axis in AXES]):
                raise AxisError(
                    "a mesh finds entries by label, and what torch.compile has computed has none. "
                    "Use the mesh outside the compiled function, after assign_coords."
                )
        return method(*args, **kwargs)

    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        chosen: Callable[P, T] = torch.compiler.disable(uncompiled) if is_compiler_on() else method
        return chosen(*args, **kwargs)

    return entry_point()(call)


def axis_of(verb: str, value: object, wanted: str | None = None) -> str:
    """Whether a field lies on the elements or on the nodes."""
    if not isinstance(value, Core):
        raise TypeError(f"{verb} takes one value, such as run['stress'], not a {type(value).__name__}.")
    axes = [axis for axis in AXES if axis in value._layout.lead]
    if len(axes) != 1:
        raise AxisError(
            f"a field has the axis 'element' or 'node', but this has {'both' if axes else 'neither'}. "
            "Name its axes with named or rename; to keep one entry, select it with a list."
        )
    if wanted not in (None, axes[0]):
        raise AxisError(
            f"this takes a field on the {wanted}s, not on the {axes[0]}s. mesh.to_{wanted}s(x) gives one."
        )
    return axes[0]


def positions_in(topology: Topology, value: Core, axis: str, field: str = "the field") -> Indices | None:
    """The position in the mesh of each entry of an axis. None if they are the whole mesh's, in order."""
    ids, size = topology.ids(axis), value.sizes[axis]
    labels = value._labels[axis] if axis in value._labelled else None
    if size == len(ids) and (labels is None or labels.equals(ids)):
        return None
    if labels is None or (size := labels.origin.get(MESH_SIZE, len(ids))) != len(ids):
        raise AxisError(
            f"{field} is for {size:,} {axis}s and the mesh has {len(ids):,}, so it is from another mesh. "
            f"If it is a selection of this one, say so with .assign_coords({axis}=ids)."
        )
    positions = find_labels(axis, ids, labels.values)
    if len(absent := labels.values[positions < 0]):
        raise LabelError(
            f"{field} is from another mesh: this one has no {axis} {show_label(absent[0])}, and lacks "
            f"{len(absent):,} of its {len(labels):,}. Use the mesh that it came with."
        )
    return positions


def refuse_repeats(topology: Topology, axis: str, rows: Indices | None) -> None:
    if rows is not None and (counts := np.bincount(rows)).max(initial=0) > 1:
        raise AxisError(
            f"the field has {axis} {show_label(topology.ids(axis).values[counts.argmax()])} more than once. "
            f"Keep one of each with .drop_duplicates({axis!r})."
        )
