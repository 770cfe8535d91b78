"""Keeping a mesh that has an axis, such as `time` or a sweep over shapes, in step with its fields.

A state of the mesh is the positions of its nodes at one entry of that axis. Before a verb, the fields get a
hidden coordinate, the mark, which numbers the states. The verb treats it like any coordinate, so afterwards
it shows which states are left, in which order, and on which axis.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from .._core import relabelled
from ..axes import Labels, with_coordinates, with_entry, without_coordinates
from ..types import Scalar, Value
from ._mapping import FieldMapping

P = ParamSpec("P")
F = TypeVar("F", bound=FieldMapping)


def _mark(dim: str) -> str:
    return f"<state along {dim}>"


def mesh_follows(verb: Callable[Concatenate[F, P], F]) -> Callable[Concatenate[F, P], F]:
    @functools.wraps(verb)
    def method(fields: F, /, *args: P.args, **kwargs: P.kwargs) -> F:
        before = with_state_numbers(fields)
        result = verb(before, *args, **kwargs)
        return result if before is fields else with_followed_mesh(result)

    return method


def with_state_numbers(fields: F) -> F:
    """Add the marks, unless the fields have them already or their mesh has only one state."""
    mesh = fields.mesh
    dims = [] if mesh is None else [dim for dim in mesh._states if dim in fields.sizes]
    if mesh is None or not dims or _mark(dims[0]) in fields.coords:
        return fields
    frame = fields._frame(dims)
    mesh = mesh._at_states_of(frame)
    frame.broadcast_like(mesh._position)  # raises if the sizes differ
    marks = {
        dim: Labels.blank(size).with_auxiliary({_mark(dim): Labels(np.arange(size))})
        for dim, size in frame.sizes.items()
    }

    def marked(_: str, value: Value) -> Value:
        own = {dim: marks[dim] for dim in value.dims if dim in marks}
        return relabelled(value, with_coordinates(value._labels, own))

    result = fields._each(marked)
    result._mesh = mesh
    return result


def with_followed_mesh(fields: F) -> F:
    """Remove the marks after a verb, and bring the mesh to the states that they show."""
    mesh = fields.mesh
    if mesh is None or not mesh._states:
        return fields
    marks = [_mark(dim) for dim in mesh._states]
    if not all([_is_untouched(fields, dim) for dim in mesh._states]):
        mesh = mesh._with_states(_position_after(fields, marks))
    return fields._each(lambda _, value: value.drop_vars(marks, errors="ignore"))._link(mesh)


def _position_after(fields: Any, marks: list[str]) -> Any:
    """The positions of the nodes in the states that the marks show, with the fields' labels."""
    position = fields.mesh._position
    for dim, mark in zip(fields.mesh._states, marks, strict=True):
        axes = fields._axes_of(mark) if mark in fields.coords else None
        if axes is None or set(axes) & {"element", "node"}:  # it was reduced, or each point has its own state
            continue
        states = Scalar(fields.coords[mark].copy(), dims=axes)
        position = _at(position.drop_vars(dim, errors="ignore").rename({dim: mark}), mark, states)
        labels = position._labels | {axis: fields._labels[axis].with_auxiliary({}) for axis in axes}
        if not axes and dim in fields._scalars:
            labels = with_entry(labels, dim, fields._scalars[dim], 0)
        position = relabelled(position, without_coordinates(labels, marks))
    return position.transpose(..., "node")


def _is_untouched(fields: Any, dim: str) -> bool:
    """Whether the verb left an axis as it was, so that the mesh and its caches can be kept."""
    if _mark(dim) not in fields.coords:
        return True
    position, axis = fields.mesh._position, fields._labels.get(dim)
    ours, theirs = position._labels.get(dim, Labels.blank(position.sizes[dim])), fields.coords[_mark(dim)]
    return axis is not None and axis.equals(ours) and np.array_equal(theirs, np.arange(len(ours)))


def _at(position: Any, dim: str, states: Scalar) -> Any:
    """The positions in some states. A fractional state is interpolated, and a NaN state gives NaN."""
    if not states.dtype.is_floating_point:
        return position.isel({dim: states}, drop=True)
    numbered = position.assign_coords({dim: np.arange(position.sizes[dim])})
    return numbered.interp({dim: states}, fill_value="extrapolate" if position.sizes[dim] > 1 else np.nan)
