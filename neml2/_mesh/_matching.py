"""Finds where a field's entries lie in a mesh."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray

from .._compat import is_compiler_on, read_numbers
from .._core import Core, CoreT, entry_point, relabelled, values_in
from .._units import UNCHANGED, conversion
from ..axes import MESH, AxisError, LabelError, MeshLink, show_label
from ..types.verbs import find_labels
from ._geometry import Geometry
from ._topology import AXES, Indices, Topology

P = ParamSpec("P")
T = TypeVar("T")


def mesh_operation(method: Callable[P, T]) -> Callable[P, T]:
    """Decorate a method of `Mesh`. It runs outside `torch.compile`, and its result is linked to the mesh."""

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
        result = chosen(*args, **kwargs)
        is_ours = isinstance(result, Core) and method.__name__ != "probe"  # which has the points' axes
        return cast(T, linked(args[0], cast(Core, result))) if is_ours else result

    return entry_point()(call)


def field_operation(method: Callable[P, T]) -> Callable[P, T]:
    """Decorate a method of `Mesh` that takes a field, so that it also accepts `Fields`."""
    on_one: Any = mesh_operation(method)
    argument = list(inspect.signature(method).parameters)[1]

    @functools.wraps(method)
    def call(mesh: Any, /, *args: Any, **kwargs: Any) -> Any:
        args = args or ((kwargs.pop(argument),) if argument in kwargs else ())
        if not (args and isinstance(args[0], mesh._FIELDS)):
            return on_one(mesh, *args, **kwargs)
        name, average = method.__name__, kwargs.get("average", True)
        return args[0]._through(mesh, name, lambda x: on_one(mesh, x, *args[1:], **kwargs), average)

    return cast(Callable[P, T], call)


def linked(mesh: Any, value: CoreT) -> CoreT:
    """The value, with the labels of `element` and `node` linked to this mesh."""
    link, labels = MeshLink(mesh), value._labelled
    new = {
        axis: labels[axis].on_mesh(link)
        for axis in AXES
        if axis in labels and getattr(labels[axis].origin.get(MESH), "source", None) is not mesh
    }
    return relabelled(value, value._labels | new) if new else value


def axis_of(verb: str, value: object, wanted: str | None = None) -> str:
    """The mesh axis of a field: "element" or "node". Raises unless it has exactly one of them."""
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


def positions_in(mesh: Geometry, value: Core, axis: str, field: str = "the field") -> Indices | None:
    """The index in the mesh of each entry of an axis, or None if the axis is the whole mesh in order."""
    ids, size, labels = mesh._topology.ids(axis), value.sizes[axis], value._labelled.get(axis)
    if labels is not None and (theirs := labels.mesh) is not None and not is_same_body(mesh, theirs):
        raise AxisError(
            f"{field} is from another mesh, whose elements or node positions differ. Use the mesh "
            f"that it came with, or if its ids are those of this one, use .assign_coords({axis}=ids)."
        )
    if size == len(ids) and (labels is None or labels.equals(ids)):
        return None
    if labels is None:
        raise AxisError(
            f"{field} is for {size:,} {axis}s and the mesh has {len(ids):,}, so it is from another mesh. "
            f"If it is a selection of this one, say so with .assign_coords({axis}=ids)."
        )
    positions = find_labels(axis, ids, labels.values)
    if len(absent := labels.values[positions < 0]):
        raise LabelError(
            f"{field} is from another mesh: this one has no {axis} {show_label(absent[0])}, and lacks "
            f"{len(absent):,} of the field's {len(labels):,} ids. Use the mesh that it came with."
        )
    return positions


def is_same_body(ours: Geometry, theirs: Geometry) -> bool:
    """Whether one mesh derives from the other, as a displaced one does, or they agree on all shared ids."""
    if ours._topology is theirs._topology:
        return True
    key = f"same body as {id(theirs)}"
    if key not in ours._cache or ours._cache[key]() is not theirs:
        ids = [mesh._topology.node_ids.values for mesh in (ours, theirs)]
        _, our_nodes, their_nodes = np.intersect1d(ids[0], ids[1], return_indices=True)
        a, b = _shapes(ours, our_nodes, ours), _shapes(theirs, their_nodes, ours)
        margin = 1e-5 * np.abs(np.nan_to_num(a[0])).max(initial=0)
        pairs = [*[(a[0], each) for each in b], *[(each, b[0]) for each in a[1:]]]
        has_a_shape = any(np.allclose(x, y, 0, margin, equal_nan=True) for x, y in pairs)
        if not (has_a_shape and ours._topology.has_elements_of(theirs._topology)):
            return False
        ours._cache[key] = weakref.ref(theirs)
    return True


def _shapes(mesh: Geometry, nodes: Indices, other: Geometry) -> list[NDArray[Any]]:
    """The positions of some nodes, undeformed and then in each state, in the unit of the other mesh."""
    position = mesh._position
    units = position._unit, other._position._unit
    change = conversion(units[0], units[1]) if units[0] and units[1] else UNCHANGED
    tensors = [
        x.reshape(-1, *position.shape[-2:]) for x in (mesh._undeformed, position._data) if x is not None
    ]
    return [change.of(state[nodes]) for tensor in tensors for state in read_numbers(tensor)]


def refuse_repeats(topology: Topology, axis: str, rows: Indices | None) -> None:
    if rows is not None and (counts := np.bincount(rows)).max(initial=0) > 1:
        raise AxisError(
            f"the field has {axis} {show_label(topology.ids(axis).values[counts.argmax()])} more than once. "
            f"Keep one of each with .drop_duplicates({axis!r})."
        )
