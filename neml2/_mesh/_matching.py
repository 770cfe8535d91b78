"""Finds where a field's entries lie in a mesh."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
import torch

from .._compat import is_compiler_on
from .._core import Core, as_array, entry_point, values_in, wrap
from ..axes import AxisError, LabelError, Labels, Layout, show_label
from ..types import Scalar
from ._topology import Indices, Topology

P = ParamSpec("P")
T = TypeVar("T")

AXES = ("element", "node")


def by_label(method: Callable[P, T]) -> Callable[P, T]:
    """Mark an operation of a mesh. `torch.compile` steps around it, but what that computed has lost its ids."""

    def uncompiled(*args: P.args, **kwargs: P.kwargs) -> T:
        for value in values_in([args, kwargs]):
            if any([axis in value.dims and axis not in value.coords for axis in AXES]):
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
    ids, labels, size = topology.ids(axis), value._labels.get(axis), value.sizes[axis]
    if labels is None and size != len(ids):
        raise AxisError(
            f"{field} has {size:,} {axis}s and the mesh has {len(ids):,}, so it is from another mesh. "
            f"If it is a selection, label its axis {axis!r} with their ids."
        )
    if labels is None or labels.equals(ids):
        return None
    try:
        return find(axis, ids, labels.values)
    except LabelError:
        absent = labels.values[~np.isin(labels.values, ids.values)]
        raise LabelError(
            f"{field} is from another mesh: this one has no {axis} {show_label(absent[0])}, and lacks "
            f"{len(absent):,} of its {size:,}. Use the mesh that it came with."
        ) from None


def find(axis: str, ids: Labels, wanted: object) -> Indices:
    """The positions of some ids."""
    positions = wrap(Scalar, torch.arange(len(ids), device="cpu"), Layout(batch=(axis,)), {axis: ids})
    return as_array(positions.sel({axis: np.ravel(np.asarray(wanted))})._data)


def refuse_repeats(topology: Topology, axis: str, rows: Indices | None) -> None:
    if rows is not None and (counts := np.bincount(rows)).max(initial=0) > 1:
        raise AxisError(
            f"the field has {axis} {show_label(topology.ids(axis).values[counts.argmax()])} more than once. "
            f"Keep one of each with .drop_duplicates({axis!r})."
        )
